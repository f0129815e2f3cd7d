/* Adds findings to a report, for the classifier's passes. Any thread. */
#ifndef BH_RAS_ANALYSIS_FINDING_H
#define BH_RAS_ANALYSIS_FINDING_H

#include "ras/analysis/classify.h"

/* Takes over `culprits`, which is sorted. The finding is valid until the next is added. */
struct bh_ras_finding *bh_ras_add_finding(struct bh_ras_report *report,
                                          enum bh_ras_finding_kind kind, struct bh_ras_set culprits,
                                          const char *message);

#endif
