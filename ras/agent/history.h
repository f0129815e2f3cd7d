/* The latest events that this process knows of. Recording one is cheap; a little later the service
 * thread passes it to the watchers, and on the node leader to the journal. */
#ifndef BH_RAS_AGENT_HISTORY_H
#define BH_RAS_AGENT_HISTORY_H

#include "ras/model/event.h"
#include "ras/model/wire.h"

typedef void bh_ras_event_sink(const struct bh_ras_event *event, void *argument);

/* Before bh_control_start. `poll` records the events that are pending at their
 * source, before each scheduled flush. It and `watchers` run on the service thread. */
void bh_ras_history_init(const struct bh_ras_event *start, void (*poll)(void),
                         bh_ras_event_sink *watchers);

/* Any thread. An event that is known already is dropped. The caller sees to a flush. With
 * `announce` all other processes are told of it. */
void bh_ras_history_record(const struct bh_ras_event *event, bool announce);

/* Any thread, also inside the detector: sets the timer for a flush, unless it is set already. */
void bh_ras_history_schedule(void);

/* Any thread, also inside the detector: the process is about to exit, so the events go to the
 * journal now. With `force` this process writes one even if it is not the node leader. */
void bh_ras_history_save(bool force);

/* The rest is for the service thread. */

/* Passes on what is new, without the usual delay. */
void bh_ras_history_flush(void);

/* Calls `sink` for the events that the watchers have been given so far. */
void bh_ras_history_replay(bh_ras_event_sink *sink, void *argument);

/* Appends all events as the record of a snapshot. */
void bh_ras_history_put(struct evbuffer *out);

void bh_ras_history_fini(void);

#endif
