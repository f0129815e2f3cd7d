/* The line protocol of the status sockets, which extends that of NCCL's RAS. No input or output
 * happens here. Any thread. */
#ifndef BH_RAS_SERVER_PROTOCOL_H
#define BH_RAS_SERVER_PROTOCOL_H

#include "ras/format/render.h"

#define BH_RAS_HANDSHAKE "SERVER PROTOCOL 2"
#define BH_RAS_TRACE_END "END" /* the line after the last trace record */
#define BH_RAS_DEFAULT_PORT "28028"

/* NCCL's default, and half of the time after which a silent rank is evicted. */
#define BH_RAS_DEFAULT_TIMEOUT (5 * BH_SECOND)

enum {
    BH_RAS_MAX_LINE = 1024
};

enum bh_ras_action {
    BH_RAS_REPLY,
    BH_RAS_SEND_REPORT,
    BH_RAS_SEND_SNAPSHOT, /* the wire form, for the command to classify */
    BH_RAS_SEND_TRACE,    /* of this process alone */
    BH_RAS_MONITOR        /* after the reply */
};

/* What a client has asked for so far. */
struct bh_ras_session {
    int64_t timeout;
    struct bh_ras_style style;
    struct bh_ras_stack_request stacks;
    bool wants_history;
    bool is_owner;     /* it came through a Unix socket, which only the job's owner can reach */
    bh_peer_id server; /* the process that it has reached */
};

#define BH_RAS_NEW_SESSION ((struct bh_ras_session){.timeout = BH_RAS_DEFAULT_TIMEOUT})

/* Interprets one line, without its end. `reply` is a line without its end too, or empty. */
enum bh_ras_action bh_ras_interpret(struct bh_ras_session *session, const char *line, size_t length,
                                    struct bh_ras_string *reply);

struct bh_ras_endpoint {
    char host[256], port[8];
};

/* Reads HOST:PORT or [IPV6]:PORT. */
bool bh_ras_parse_endpoint(const char *text, struct bh_ras_endpoint *endpoint);
bool bh_ras_is_port(const char *text);

#endif
