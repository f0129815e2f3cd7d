/* Writes a report for people or programs. It analyzes nothing. Any thread. */
#ifndef BH_RAS_FORMAT_RENDER_H
#define BH_RAS_FORMAT_RENDER_H

#include "ras/analysis/classify.h"

enum bh_ras_format {
    BH_RAS_TEXT,
    BH_RAS_JSON,
    BH_RAS_PROMETHEUS,
    BH_RAS_FORMATS
};

struct bh_ras_style {
    enum bh_ras_format format;
    bool verbose, color;
    bool has_nccl_members; /* in JSON */
};

/* In any letter case. */
bool bh_ras_parse_format(const char *name, enum bh_ras_format *format);

void bh_ras_render(FILE *out, const struct bh_ras_report *report, struct bh_ras_style style);

/* What bh_ras_render chooses among. */
void bh_ras_render_text(FILE *out, const struct bh_ras_report *report, struct bh_ras_style style);
void bh_ras_render_json(FILE *out, const struct bh_ras_report *report, struct bh_ras_style style);
void bh_ras_render_prometheus(FILE *out, const struct bh_ras_report *report);

#endif
