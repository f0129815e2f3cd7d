/* Finds where the recorded calls of the ranks to blame part from those of the rest. Any thread. */
#ifndef BH_RAS_ANALYSIS_DIVERGENCE_H
#define BH_RAS_ANALYSIS_DIVERGENCE_H

#include "ras/analysis/classify.h"

/* The index of the process's first call that the other side did not make: the count of its calls if
 * it has only stopped short, and -1 if the two have no collective on record in common, or do not
 * differ. It goes by the first finding that blames a rank whose calls are known. */
int bh_ras_divergence(const struct bh_ras_report *report, int process);

#endif
