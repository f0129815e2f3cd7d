/* Stored schedules, which progress runs: the non-blocking and persistent collectives.
 * Under the library lock. */
#ifndef BH_COLL_ENGINE_STORED_H
#define BH_COLL_ENGINE_STORED_H

#include "coll/engine/schedule.h"

/* Gets the final outcome just before the request completes, and returns the one to report. It runs
 * on a thread of the application. */
typedef int bh_epilogue(void *state, int error);

/* Issue steps to the result, then pass it to one of the two functions below. */
struct bh_schedule *bh_stored_schedule_create(struct bh_comm *comm, struct bh_op *op);

/* For steps that depend on data: whenever those issued so far have run without an error, `more`
 * gets the epilogue's state, and issues further ones or returns false. It may drop the lock. Their
 * types are not retained, and the last of all must be a wait-all. Not for a persistent schedule. */
void bh_stored_schedule_continue_with(struct bh_schedule *schedule, bool (*more)(void *state));

/* Runs it once. `epilogue` may be NULL. */
struct bh_request *bh_stored_schedule_start(struct bh_schedule *schedule,
                                            const struct bh_coll_signature *signature,
                                            bh_epilogue *epilogue, void *state);

/* Makes it an inactive persistent request. */
struct bh_request *bh_stored_schedule_init_persistent(struct bh_schedule *schedule,
                                                      const struct bh_coll_signature *signature);

#endif
