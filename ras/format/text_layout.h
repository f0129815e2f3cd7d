/* The parts of the text report, and the rules that keep it to one screen: ranks are listed only
 * when they are outliers, and each section shows its first few entries. Any thread. */
#ifndef BH_RAS_FORMAT_TEXT_LAYOUT_H
#define BH_RAS_FORMAT_TEXT_LAYOUT_H

#include "ras/format/render.h"
#include "ras/model/describe.h"

enum {
    BH_RAS_MAX_SQUEEZE = 2
};

struct bh_ras_text_output {
    FILE *out;
    const struct bh_ras_report *report;
    const struct bh_ras_snapshot *snapshot;
    bool verbose, color;

    int squeeze; /* how often the room of each part is halved */

    const char *heading; /* not yet printed: a section without entries has none */
    int room, left_out;  /* entries of the section */
    int rank_lines;      /* that are left for listing outliers */
    bool *is_listed;     /* for each process */
};

/* Whether `count` of `whole` are few enough to list one by one. */
bool bh_ras_are_outliers(int count, int whole, bool verbose);

/* Without `verbose` the section shows `room` entries, and counts the rest. */
void bh_ras_section_begin(struct bh_ras_text_output *output, const char *heading, int room);
void bh_ras_section_end(struct bh_ras_text_output *output);

/* Prints the heading, for a section that is never empty. */
void bh_ras_section_open(struct bh_ras_text_output *output);

/* Whether the caller should print the next entry. */
bool bh_ras_section_admit(struct bh_ras_text_output *output);

/* One line for each of the processes, if they are outliers among `whole`. Without `verbose` none is
 * listed twice. */
void bh_ras_list_outliers(struct bh_ras_text_output *output, const struct bh_ras_set *processes,
                          int whole, int indent);

/* "was killed by SIGKILL at ...; the kernel released its mutex; handled" */
struct bh_ras_string bh_ras_format_failure(const struct bh_ras_process *process);

void bh_ras_print_code(struct bh_ras_text_output *output);
void bh_ras_print_team(struct bh_ras_text_output *output);
void bh_ras_print_summary(struct bh_ras_text_output *output);
void bh_ras_print_groups(struct bh_ras_text_output *output);
void bh_ras_print_errors(struct bh_ras_text_output *output);
void bh_ras_print_warnings(struct bh_ras_text_output *output);

#endif
