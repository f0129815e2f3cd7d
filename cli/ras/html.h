/* A timeline as one HTML page, which has no script and loads nothing. */
#ifndef BH_CLI_RAS_HTML_H
#define BH_CLI_RAS_HTML_H

#include "cli/ras/timeline.h"

void bh_html_write(FILE *out, const struct bh_timeline *timeline);

#endif
