/* The link to one peer: its stream, on the path that works. This drives the state machine of path.h
 * with UCX's errors and with control messages. Under the library lock. */
#ifndef BH_RUNTIME_TRANSPORT_UCX_LINK_H
#define BH_RUNTIME_TRANSPORT_UCX_LINK_H

#include "runtime/transport/ops.h"
#include "runtime/transport/ucx/path.h"
#include "runtime/transport/ucx/rail.h"
#include "runtime/transport/ucx/stream.h"
#include "runtime/util/list.h"

/* It lives until the transport stops, since UCX may call back for a closed one. */
struct bh_link {
    struct bh_stream stream;
    struct bh_path path;
    struct bh_rail *rail;
    uint32_t
        proof_volume; /* the end of the last ping, or 0; the path works once that is acknowledged */
    void *offered_address;  /* the peer's since a repair; else NULL */
    unsigned postponements; /* of its connections */
    const char *cause;      /* of the last failure */
    bool owes_ack, has_had_ping;
    bool is_being_proved; /* its loss is then an error of start-up, and is not reported */
    bool has_gap;         /* a packet was lost, so no later one may be delivered */
    struct bh_list busy_link, timed_link;
};

void bh_links_init(const struct bh_transport_callbacks *callbacks);

/* Before and after the rails close. */
void bh_links_close(void);
void bh_links_fini(void);

/* NULL if there is none yet. */
struct bh_link *bh_link_find(const struct bh_peer *peer);
struct bh_link *bh_link_to(struct bh_peer *peer);

/* Appends the reserved payload to the stream; bh_link_push sends it. */
void bh_link_append(struct bh_link *link, const struct bh_frame *frame);

/* Sends a packet that tries the path. */
void bh_link_ping(struct bh_link *link);

/* Sends what the stream has to send: now, or in later polls. */
void bh_link_push(struct bh_link *link);

/* For the packet that was due. */
void bh_link_accept(struct bh_link *link, const struct bh_ucx_header *header);

/* For good. The first reports it, once. */
void bh_link_lose(struct bh_link *link, const char *cause);
void bh_link_close(struct bh_link *link);

/* New links begin on the fallback from now on. */
void bh_links_prefer_fallback(void);

/* Progresses the rails, all links that have work, and RDMA. */
bool bh_links_poll(void);

/* Until a link has work without any event; negative if none will. */
int64_t bh_links_idle_time(void);

#endif
