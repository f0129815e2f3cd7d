#include "ras/format/render.h"

#include <event2/util.h>

bool bh_ras_parse_format(const char *name, enum bh_ras_format *format)
{
    static const char *const names[BH_RAS_FORMATS] = {"text", "json", "prometheus"};

    for (int i = 0; i < BH_RAS_FORMATS; i++) {
        if (evutil_ascii_strcasecmp(name, names[i]) == 0) {
            *format = i;
            return true;
        }
    }
    return false;
}

void bh_ras_render(FILE *out, const struct bh_ras_report *report, struct bh_ras_style style)
{
    if (style.format == BH_RAS_JSON)
        bh_ras_render_json(out, report, style);
    else if (style.format == BH_RAS_PROMETHEUS)
        bh_ras_render_prometheus(out, report);
    else
        bh_ras_render_text(out, report, style);
}
