/* Receives the notifications that ranks on this node send through runtime/proc/notify.h. Main
 * thread. */
#ifndef BH_CLI_RUN_JOB_NOTIFY_H
#define BH_CLI_RUN_JOB_NOTIFY_H

#include "runtime/proc/notify_wire.h"

/* Returns the assignment of BULKHEAD_LAUNCHER for the ranks' environment, which the caller frees.
 */
char *bh_notify_server_init(void (*on_notification)(const struct bh_notification *notification));

/* Delivers all pending notifications. Call it before handling a rank's exit, which they explain. */
void bh_notify_server_drain(void);

/* The records of BH_NOTIFY_SPAWN follow it in memory, and its `failed` is a token for the answers.
 * They are dropped if the rank no longer waits. */
void bh_notify_server_answer(bh_peer_id token, const char *text);

/* Writes `length` random hexadecimal digits and a terminator. */
void bh_secret_make(char *text, size_t length);

/* Compares in constant time. */
bool bh_secret_matches(const char *left, const char *right, size_t length);

#endif
