#include "cli/ras/fetch.h"

#include "runtime/util/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Beyond the timeout, for a rank to finish the collections before this one and to send it. */
#define SLACK (3 * BH_SECOND)

/* Finding a rank that answers takes a moment, however short the timeout. */
#define MIN_CONNECT_TIMEOUT (2 * BH_SECOND)

enum {
    ATTEMPTS = 3, /* the rank that is asked may itself fail or freeze meanwhile */
    MAX_SNAPSHOT = 1 << 30
};

static bool read_reply(int fd, int64_t timeout, struct bh_reply *reply)
{
    size_t capacity = 0;

    for (reply->size = 0; bh_await_input(fd, bh_deadline_after(timeout));) {
        ssize_t got;

        if (reply->size == MAX_SNAPSHOT) {
            errno = EMSGSIZE;
            return false;
        }
        if (reply->size == capacity) {
            capacity = BH_MAX(2 * capacity, 1 << 16);
            reply->bytes = bh_realloc(reply->bytes, capacity);
        }
        got = read(fd, reply->bytes + reply->size, capacity - reply->size);
        if (got <= 0)
            return got == 0;
        reply->size += (size_t)got;
    }
    return false;
}

static bool ask(int fd, int64_t timeout, const char *command, struct bh_reply *reply)
{
    int64_t reply_timeout = timeout > 0 ? timeout + SLACK : 0;
    struct bh_ras_string setting =
        bh_ras_format("TIMEOUT %" PRId64 ".%09" PRId64, timeout / BH_SECOND, timeout % BH_SECOND);

    return bh_send_command(fd, setting.text, "OK", bh_deadline_after(reply_timeout)) &&
           bh_send_command(fd, command, NULL, 0) && read_reply(fd, reply_timeout, reply);
}

static struct bh_ras_string explain(const struct bh_reply *reply)
{
    static const char error_text[] = "ERROR: ";
    size_t skip = sizeof error_text - 1;

    if (reply->size > skip && memcmp(reply->bytes, error_text, skip) == 0)
        return bh_ras_format("%.*s", (int)BH_MIN(reply->size - skip - 1, 200), reply->bytes + skip);
    return bh_ras_format("%s", reply->size == 0
                                   ? "the rank that was asked has ended"
                                   : "its answer was cut short, or is of another version; use the "
                                     "`bulkhead` of the library that the job runs on");
}

/* Sets the snapshot, or else `why`. */
static void try_once(int fd, int64_t timeout, const char *command, struct bh_reply *reply)
{
    if (ask(fd, timeout, command, reply)) {
        reply->snapshot = bh_ras_snapshot_decode(reply->bytes, reply->size);
        reply->why = explain(reply);
    } else {
        reply->why = bh_ras_format("%s", bh_explain_errno(errno));
    }
    close(fd);
}

struct bh_reply bh_fetch(struct bh_job_addresses *addresses, int64_t timeout, const char *command,
                         bool is_required)
{
    struct bh_reply reply = {0};

    for (int i = 0; i < addresses->count; i++)
        addresses->at[i].is_taken = false;
    for (int attempt = 0; attempt < ATTEMPTS && reply.snapshot == NULL; attempt++) {
        int fd =
            bh_connect_to_job(addresses, timeout > 0 ? BH_MAX(timeout, MIN_CONNECT_TIMEOUT) : 0);

        if (fd < 0 && attempt == 0 && is_required)
            bh_connect_fail(addresses);
        if (fd < 0)
            break;
        try_once(fd, timeout, command, &reply);
    }
    if (reply.snapshot == NULL && is_required)
        bh_ras_fail("the job gave no report: %s", reply.why.text);
    return reply;
}

void bh_reply_free(struct bh_reply *reply)
{
    if (reply->snapshot != NULL)
        bh_ras_snapshot_free(reply->snapshot);
    free(reply->bytes);
}
