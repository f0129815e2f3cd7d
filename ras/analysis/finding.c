#include "ras/analysis/finding.h"

#include "runtime/util/assert.h"

struct bh_ras_finding *bh_ras_add_finding(struct bh_ras_report *report,
                                          enum bh_ras_finding_kind kind, struct bh_ras_set culprits,
                                          const char *message)
{
    struct bh_ras_finding *finding = bh_ras_push(report->findings, report->finding_count);

    bh_assert(culprits.count > 0);
    *finding = (struct bh_ras_finding){kind, culprits, -1, 0, bh_strdup(bh_ras_safe(message).text)};
    return finding;
}
