/* What `bulkhead doctor` finds. Its agents on the hosts print findings as lines, and the command
 * merges those that are alike. Main thread. */
#ifndef BH_CLI_DOCTOR_FINDING_H
#define BH_CLI_DOCTOR_FINDING_H

#include "runtime/util/util.h"

enum bh_doctor_level {
    BH_DOCTOR_OK,
    BH_DOCTOR_WARNING, /* jobs run, but slower or not at every size */
    BH_DOCTOR_PROBLEM  /* jobs fail */
};

/* For an agent. The text of a warning or a problem says what to do. */
void bh_doctor_report(enum bh_doctor_level level, const char *topic, const char *format, ...)
    BH_PRINTF(3);

/* `host` may be NULL. */
void bh_doctor_add(enum bh_doctor_level level, const char *topic, const char *host,
                   const char *text);

/* Adds the finding if an agent has printed that line, which it may change. */
bool bh_doctor_add_line(char *line);

/* The number of different findings on a topic. */
int bh_doctor_count(const char *topic);

/* Prints and forgets the findings, and adds them to the count of each level. */
void bh_doctor_print(int counts[BH_DOCTOR_PROBLEM + 1]);

#endif
