/* The detector's one message, the heartbeat: a header, then any events for the whole job, then
 * perhaps the bitmap of a quorum round. Any thread. */
#ifndef BH_FT_DETECTOR_WIRE_H
#define BH_FT_DETECTOR_WIRE_H

#include "runtime/proc/peer.h"

enum bh_ft_event_kind {
    BH_FT_EVENT_FAILURE,   /* subject: the process; detail: enum bh_detection_source */
    BH_FT_EVENT_REVOKE,    /* subject: the context; detail: 0, or 1 + the rank that it is taken over
                              from */
    BH_FT_EVENT_SUSPICION, /* subject: the process; detail: enum bh_suspicion_kind */
    BH_FT_EVENT_QUIT,      /* subject: the origin; detail: enum bh_exit_reason */
    BH_FT_EVENT_ABORT,     /* subject: rank 0 of the job that ends; detail: the status */
    BH_FT_EVENT_FINALIZED, /* subject: a process that has finalized */
    BH_FT_EVENT_JOIN,      /* subject: rank 0 of the job; detail: the job's size */
    BH_FT_EVENT_EXCLUSION, /* subject: a process to be evicted by the next view */
    BH_FT_EVENT_KINDS
};

enum bh_suspicion_kind {
    BH_SUSPICION_WITHDRAWN,
    BH_SUSPICION_SILENT,
    BH_SUSPICION_BROKEN,      /* messages between the two were lost; never withdrawn */
    BH_SUSPICION_PARTITIONED, /* the monitor cannot reach its node; never withdrawn */
    BH_SUSPICION_KINDS
};

enum bh_exit_reason {
    BH_EXIT_EVICTED,     /* the others have declared it failed */
    BH_EXIT_MINORITY,    /* it cannot reach a quorum */
    BH_EXIT_PARTITIONED, /* its node cannot reach another one that stays */
    BH_EXIT_BROKEN,      /* it lost messages to or from a process that stays */
    BH_EXIT_REASONS
};

struct bh_ft_event {
    uint32_t kind;
    int32_t detail;
    uint64_t subject;
    bh_peer_id origin;
    uint64_t serial; /* grows with each event of its origin */
};

struct bh_ft_event_list {
    struct bh_ft_event *items;
    size_t count, capacity;
};

enum {
    BH_HEARTBEAT_WANTS_LINK = 1, /* the sender monitors the receiver, and needs its heartbeats */
    BH_HEARTBEAT_HEARS_YOU = 2,  /* the other direction works too */
    BH_HEARTBEAT_LEAVING = 4,    /* the sender has finalized or is aborting */
    BH_HEARTBEAT_ECHO = 8        /* of an abort; see echo.c */
};

struct bh_heartbeat_header {
    uint32_t flags;
    uint32_t event_count;
    uint32_t round;                       /* of the sender's latest quorum round */
    uint32_t bitmap_bits;                 /* bits in the bitmap; 0 if there is none */
    uint64_t signed_view, committed_view; /* digests; see view.c */
};

/* Decoded, it points into the bytes. */
struct bh_heartbeat {
    struct bh_heartbeat_header header;
    const struct bh_ft_event *events;
    const uint64_t *bitmap;
};

static inline size_t bh_bitmap_words(size_t bits)
{
    return (bits + 63) / 64;
}

static inline bool bh_bitmap_has(const uint64_t *bitmap, int position)
{
    return position >= 0 && (bitmap[position / 64] >> (position % 64) & 1) != 0;
}

void bh_ft_event_list_append(struct bh_ft_event_list *events, struct bh_ft_event event);

size_t bh_heartbeat_size(const struct bh_heartbeat_header *header);
void bh_heartbeat_encode(const struct bh_heartbeat *message, void *bytes);

/* `bytes` is aligned to 8. Returns false unless they are one whole, valid message. */
bool bh_heartbeat_decode(const void *bytes, size_t size, struct bh_heartbeat *message);

#endif
