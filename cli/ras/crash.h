/* From a rank's crash record (ras/model/crash.h) to its event. */
#ifndef BH_CLI_RAS_CRASH_H
#define BH_CLI_RAS_CRASH_H

#include "ras/model/event.h"

/* Reads the record from standard input. NULL if it is malformed. */
json_t *bh_crash_explain(bh_peer_id id, const char *name);

#endif
