/* The inside of the detector's state machine, shared by its parts: overlay.c keeps the links,
 * flood.c the events, suspicion.c the suspicions, quorum.c decides whom to exclude, view.c
 * commits that, and echo.c finds out when all know of an abort.
 *
 * Times are on the detector's own clock, which stands still while the process does not run. So a
 * process that was stopped, or waited for a core, suspects nobody for what it did not hear. */
#ifndef BH_FT_DETECTOR_STATE_H
#define BH_FT_DETECTOR_STATE_H

#include "ft/detector/detector.h"
#include "ft/detector/members.h"

/* A link is *monitored* if this process chose it. Otherwise the other end did, and it expires when
 * that end stops asking for it. Events and heartbeats go over both kinds. */
struct bh_neighbor {
    bh_peer_id id;
    int64_t heard_at;   /* its last message */
    int64_t two_way_at; /* its last message that showed that it hears us */
    int64_t wanted_at;
    int64_t delayed_at; /* when it was last seen to be only delayed */
    uint64_t signed_view;
    uint32_t round; /* of its latest quorum round */
    bool is_monitored, was_monitored;
    bool is_established; /* it has been heard */
    bool is_suspect;
    bool is_leaving;
    bool has_echoed, is_owed_echo;
    bool needs_replay, needs_heartbeat;
};

struct bh_suspicion {
    struct bh_suspicion_key {
        bh_peer_id monitor, subject;
    } key;
    enum bh_suspicion_kind kind;
    uint64_t serial;
    int64_t since;
    UT_hash_handle hh;
};

/* A broken link that is not announced yet, since most are followed by a FAILURE event. */
struct bh_broken_link {
    bh_peer_id id;
    int64_t at;
};

enum bh_quorum_stage {
    BH_QUORUM_CLOSED,
    BH_QUORUM_OPEN,
    BH_QUORUM_EXEMPTED,
    BH_QUORUM_FENCED,
    BH_QUORUM_DECIDED
};

struct bh_quorum_round {
    uint32_t round;
    enum bh_quorum_stage stage;
    int64_t opened_at;
    uint64_t *reachable; /* by position on the ring; NULL before the first quorum round */
    bool has_grown;      /* since it was last sent */
};

struct bh_view {
    uint64_t digest; /* names it to the others */
    uint32_t number; /* how many changes of the membership this process had seen */
};

struct bh_views {
    struct bh_view proposed, committed;
    enum {
        BH_VIEW_CHANGED,
        BH_VIEW_SIGNED,
        BH_VIEW_COLLECTED, /* the whole subtree has signed */
        BH_VIEW_COMMITTED
    } stage; /* of the proposed one */
    bh_peer_id parent;
    struct bh_view *signatures; /* since the committed one */
    int signature_count;
    int unsettled; /* members that are excluded and not settled */
    bool is_urgent, needs_fencing;
};

enum {
    /* Revokes kept for new links. See "Limits" in doc/failures.md. */
    BH_REVOKE_MEMORY = 1024,
    /* For this many new events, a neighbor is not sent those that it has sent itself. */
    BH_TRACKED_EVENTS = 8
};

struct bh_detector {
    struct bh_detector_config config;
    int64_t suspicion_timeout;  /* silence that makes a neighbor unresponsive */
    int64_t heartbeat_interval; /* between heartbeats */
    int64_t round_length;       /* for which a quorum round is open */
    int64_t clock, real_clock, last_heartbeat, periodic_heartbeat;

    struct bh_membership members;
    struct bh_neighbor *neighbors;
    int neighbor_count;
    bool needs_repair;

    uint64_t serial;
    struct bh_ft_event_list new_events;        /* since the last flush */
    uint64_t received_from[BH_TRACKED_EVENTS]; /* for each, a mask of indices into `neighbors` */
    struct bh_ft_event_list history;           /* replayed to each new link, in order of arrival */
    struct bh_ft_event_list revokes;           /* a ring, once it is full */
    size_t oldest_revoke;

    struct bh_suspicion *suspicions;
    int active_suspicions; /* suspicions that are not withdrawn */
    struct bh_broken_link *broken_links;
    int broken_link_count;
    struct bh_quorum_round quorum;
    struct bh_views views;

    bool is_leaving, is_aborting;
    bool must_exit, has_exited;
    enum bh_exit_reason exit_reason;
};

static inline bool bh_suspicion_is_final(const struct bh_suspicion *suspicion)
{
    return suspicion->kind == BH_SUSPICION_BROKEN || suspicion->kind == BH_SUSPICION_PARTITIONED;
}

static inline bool bh_detector_is_finalizing(const struct bh_detector *detector)
{
    return bh_membership_job(&detector->members, bh_job_of(detector->config.self))->is_finalizing;
}

static inline uint64_t bh_detector_node_of(const struct bh_detector *detector, bh_peer_id id)
{
    return detector->config.callbacks->node_of(detector->config.context, id);
}

static inline bool bh_detector_shares_node(const struct bh_detector *detector, bh_peer_id id)
{
    return bh_detector_node_of(detector, id) ==
           bh_detector_node_of(detector, detector->config.self);
}

static inline bool bh_detector_sees_delayed(const struct bh_detector *detector, bh_peer_id id)
{
    return bh_detector_shares_node(detector, id) &&
           detector->config.callbacks->is_delayed(detector->config.context, id);
}

static inline void bh_detector_must_exit(struct bh_detector *detector, enum bh_exit_reason reason)
{
    if (!detector->must_exit)
        detector->exit_reason = reason;
    detector->must_exit = true;
}

/* NULL if there is no link. Pointers and indices hold until a link is added or the next flush. */
struct bh_neighbor *bh_overlay_find(const struct bh_detector *detector, bh_peer_id id);
/* Returns the link that the message came over, or NULL. */
struct bh_neighbor *bh_overlay_on_message(struct bh_detector *detector, bh_peer_id from,
                                          const struct bh_heartbeat_header *header);
void bh_overlay_start(struct bh_detector *detector);
void bh_overlay_tick(struct bh_detector *detector);
void bh_overlay_heartbeat_all(struct bh_detector *detector);
void bh_overlay_repair(struct bh_detector *detector);
/* In a spanning tree of monitored links: the lowest neighbor, or at the root this process. */
bh_peer_id bh_overlay_parent(const struct bh_detector *detector);
void bh_overlay_flush(struct bh_detector *detector);

/* `from` may be NULL. */
void bh_flood_learn(struct bh_detector *detector, const struct bh_ft_event *event,
                    const struct bh_neighbor *from);
void bh_flood_originate(struct bh_detector *detector, enum bh_ft_event_kind kind, uint64_t subject,
                        int detail);
/* Aborts this process's job, because `origin` has called for it. */
void bh_flood_abort(struct bh_detector *detector, bh_peer_id origin, int status);
/* Appends what the neighbor has not been told. */
void bh_flood_collect(const struct bh_detector *detector, const struct bh_neighbor *neighbor,
                      struct bh_ft_event_list *events);
void bh_flood_deliver(struct bh_detector *detector);

/* During an abort. The overlay must be repaired. */
void bh_echo_advance(struct bh_detector *detector);
bool bh_echo_has_returned(const struct bh_detector *detector);

/* Returns whether the event is new. */
bool bh_suspicion_learn(struct bh_detector *detector, const struct bh_ft_event *event);
void bh_suspicion_on_broken_link(struct bh_detector *detector, bh_peer_id id);
void bh_suspicion_on_partition(struct bh_detector *detector, bh_peer_id id);
const struct bh_suspicion *bh_suspicion_find(const struct bh_detector *detector, bh_peer_id monitor,
                                             bh_peer_id subject);
void bh_suspicion_collect(const struct bh_detector *detector, struct bh_ft_event_list *events);
/* Drops the suspicions by and of processes that are gone, and old withdrawals. */
void bh_suspicion_sweep(struct bh_detector *detector);
void bh_suspicion_tick(struct bh_detector *detector);
void bh_suspicion_release(struct bh_detector *detector);

void bh_quorum_on_message(struct bh_detector *detector, const struct bh_heartbeat *message);
void bh_quorum_on_quit(struct bh_detector *detector, const struct bh_ft_event *event);
void bh_quorum_tick(struct bh_detector *detector);
/* When the next stage is due; INT64_MAX if none is. */
int64_t bh_quorum_deadline(const struct bh_detector *detector);
void bh_quorum_cancel(struct bh_detector *detector);
/* The quorum rule, for the processes that are not gone, and are in `reachable` unless that is NULL.
 */
bool bh_quorum_is_held(const struct bh_detector *detector, const uint64_t *reachable);
void bh_quorum_quit(struct bh_detector *detector, enum bh_exit_reason reason);
/* Excludes the process, if it is on this node and can be killed. */
void bh_quorum_fence(struct bh_detector *detector, bh_peer_id id);

void bh_view_start(struct bh_detector *detector);
/* A process is gone (FAILURE), or a job has joined or is finalizing. Returns the number of the
 * first view to show it. */
uint32_t bh_view_change(struct bh_detector *detector, enum bh_ft_event_kind kind, uint64_t subject);
/* `link` may be NULL. */
void bh_view_on_message(struct bh_detector *detector, struct bh_neighbor *link,
                        const struct bh_heartbeat_header *header);
void bh_view_tick(struct bh_detector *detector);
/* Kills the excluded processes on this node. */
void bh_view_fence(struct bh_detector *detector);
/* Signs, passes on or commits the proposed view if it is time. The overlay must be repaired. */
void bh_view_advance(struct bh_detector *detector);
/* The `signed_view` of a heartbeat to that neighbor. */
uint64_t bh_view_shown_to(const struct bh_detector *detector, const struct bh_neighbor *link);

#endif
