/* What a rank sends to `bulkhead run`: one packet for each notification, on a connection to a Unix
 * socket in the abstract namespace. BULKHEAD_LAUNCHER holds "NAME:SECRET", to which a rank's proxy
 * on another host adds " proxy". Any thread. */
#ifndef BH_RUNTIME_PROC_NOTIFY_WIRE_H
#define BH_RUNTIME_PROC_NOTIFY_WIRE_H

#include "runtime/proc/peer.h"

#include <sys/socket.h>
#include <sys/un.h>

enum bh_notify_kind {
    BH_NOTIFY_STARTED = 1,
    BH_NOTIFY_FINALIZED,
    BH_NOTIFY_ABORT,
    BH_NOTIFY_HANDLED,
    BH_NOTIFY_FATAL_FAILURE,
    BH_NOTIFY_EVICTED,
    /* Under a proxy, on a connection of its own; records follow the notification. The answer is the
     * new job's number in hexadecimal, or "!" and why not. A second one says that it has ended. */
    BH_NOTIFY_SPAWN,
    BH_NOTIFY_CRASH, /* a record of ras/model/crash.h follows */
    BH_NOTIFY_EVENTS /* struct bh_ras_event[] follows; `failed` is the salt of the job directory */
};

/* A record is one of these and a terminated text. Those of an application begin with COUNT and end
 * with HOSTS, which is its hint `host` or empty. */
enum bh_spawn_record {
    BH_SPAWN_COUNT = 'n',
    BH_SPAWN_ARGUMENT = 'a',
    BH_SPAWN_VARIABLE = 'e',
    BH_SPAWN_DIRECTORY = 'd',
    BH_SPAWN_HOSTS = 'h'
};

/* As a variable: an operator has named the hosts, so one that was lost is tried again. */
#define BH_TRY_LOST_HOST "_BULKHEAD_TRY_LOST_HOST=1"

enum {
    BH_NOTIFY_SECRET_CHARS = 32
};

struct bh_notification {
    char secret[BH_NOTIFY_SECRET_CHARS];
    bh_peer_id sender, failed;
    int32_t kind;
    int32_t value; /* ABORT: the status; from SPAWN on: the bytes that follow. STARTED: the process
                      id, which the receiver fills in */
    char reason[200];
};

/* How many bytes follow it. */
static inline size_t bh_notification_payload(const struct bh_notification *notification)
{
    return notification->kind >= BH_NOTIFY_SPAWN ? (size_t)notification->value : 0;
}

struct bh_notify_address {
    struct sockaddr_un socket;
    socklen_t length;
    char secret[BH_NOTIFY_SECRET_CHARS];
};

bool bh_notify_parse_address(const char *text, struct bh_notify_address *address);

#endif
