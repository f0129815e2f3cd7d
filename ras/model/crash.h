/* What follows BH_NOTIFY_CRASH: this header, and then either a STACK record's body (wire.h) or,
 * from bulkhead_report_crash, a text. Any thread. */
#ifndef BH_RAS_MODEL_CRASH_H
#define BH_RAS_MODEL_CRASH_H

#include "runtime/util/util.h"

struct bh_ras_crash {
    int32_t signal; /* 0: a text follows */
    int32_t code;   /* of its siginfo_t */
    uint64_t address;
    uint64_t has_handler; /* of the program, which may have survived the signal */
    char summary[200];    /* with a text */
};

#endif
