/* The event source: turns the entries of the failure log and of the event log into events of the
 * history. */
#ifndef BH_RAS_AGENT_EVENT_SOURCE_H
#define BH_RAS_AGENT_EVENT_SOURCE_H

#include "ras/model/event.h"

/* The job's first and last event. */
struct bh_ras_event bh_ras_start_event(void);
struct bh_ras_event bh_ras_finalize_event(void);

/* Any thread: records what is new in the event log (ft/event_log.h). */
void bh_ras_record_event_log(void);

/* Any thread: the same, after what is new in the failure log. Not for right after a failure: its
 * first report is often indirect, and the true detection source replaces that a moment later. */
void bh_ras_record_events(void);

void bh_ras_event_source_fini(void);

#endif
