/* Events in the life of a job, and their forms in the journal and in `bulkhead watch`.
 * Any thread. */
#ifndef BH_RAS_MODEL_EVENT_H
#define BH_RAS_MODEL_EVENT_H

#include "ras/model/string.h"

/* Causes come before their effects, which orders the events of one millisecond. */
enum bh_ras_event_kind {
    BH_RAS_EVENT_START,
    BH_RAS_EVENT_UNRESPONSIVE,
    BH_RAS_EVENT_RESPONSIVE,
    BH_RAS_EVENT_DEAD,
    BH_RAS_EVENT_EXIT_CAUSE, /* of a failed process, from the launcher */
    BH_RAS_EVENT_CRASH,      /* where or why it failed */
    BH_RAS_EVENT_REVOKE,
    BH_RAS_EVENT_SHRINK,
    BH_RAS_EVENT_CRASH_LOOP,
    BH_RAS_EVENT_HANG,
    BH_RAS_EVENT_DIAGNOSIS, /* of a job that the launcher is about to end */
    BH_RAS_EVENT_ABORT,
    BH_RAS_EVENT_FINALIZE,

    BH_RAS_EVENT_EXIT,
    BH_RAS_EVENT_LOST, /* made by `bulkhead watch`: its ranks ended without a last event */
    BH_RAS_EVENT_KINDS
};

enum {
    BH_RAS_SCHEMA = 1, /* of the JSON report, the events and the journal */
    BH_RAS_MAX_EVENT_TEXT = 60 << 10
};

/* It travels between processes as it stands. */
struct bh_ras_event {
    uint64_t id; /* the same in every process that records the event */
    int64_t wall_time;
    bh_peer_id subject; /* in the events of a job or a communicator only its job counts */
    uint64_t context;   /* REVOKE: the communicator; SHRINK: the new one */
    bh_peer_id parent;  /* START: the process that spawned the job, or 0 */
    uint64_t slurm_job; /* START: its id, or 0 */
    uint32_t kind;
    int32_t value; /* START, SHRINK: ranks; DEAD: the detection source; ABORT, EXIT: the status */
    char detail[104]; /* START: the program; EXIT_CAUSE: the cause */
    char message[240];
};

/* An event that happens now. `episode` tells apart those that are otherwise alike. */
struct bh_ras_event bh_ras_event_make(enum bh_ras_event_kind kind, bh_peer_id subject,
                                      uint64_t episode, int value, const char *message);

void bh_ras_event_set_detail(struct bh_ras_event *event, const char *detail);

bool bh_ras_event_is_valid(const struct bh_ras_event *event);

json_t *bh_ras_event_to_json(const struct bh_ras_event *event);

/* NULL unless the line is a whole event of this schema. */
json_t *bh_ras_event_parse(const char *line, size_t length);

/* A text member of such an object, or "". */
const char *bh_ras_event_field(const json_t *event, const char *name);

/* BH_RAS_EVENT_KINDS for a kind that this version does not know. */
enum bh_ras_event_kind bh_ras_event_kind_of(const json_t *event);

/* Sets the member `text`, for what takes several lines, to the start of `text`. */
void bh_ras_event_set_text(json_t *event, const char *text);

/* Calls `visit` with each line of `text`, made safe for a terminal. */
void bh_ras_visit_lines(const char *text, void (*visit)(const char *line, void *argument),
                        void *argument);

/* The ids of the latest events, for a reader that gets each from several processes. Zero it. */
struct bh_ras_seen {
    json_t *latest, *earlier;
};

/* Whether the event is new; from now on it is not. */
bool bh_ras_seen_add(struct bh_ras_seen *seen, const json_t *event);
void bh_ras_seen_free(struct bh_ras_seen *seen);

/* Writes one line; in the form for people, the event's text follows it. */
void bh_ras_event_print(FILE *out, json_t *event, bool as_json);

#endif
