#include "cli/ras/connect.h"

#include "cli/ras/job_list.h"
#include "ras/server/protocol.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The kernel accepts connections for a frozen rank too. After this long without a handshake the
 * next rank is tried as well, and whichever answers first is used. */
#define STAGGER (100 * BH_MILLISECOND)

enum {
    MAX_PENDING = 256,
    RELAY_ATTEMPTS = 16 /* each reaches another rank */
};

struct attempts {
    struct pollfd polls[MAX_PENDING];
    struct bh_job_address *at[MAX_PENDING];
    int count;
    int error; /* of the latest that failed */
};

static void add_address(struct bh_job_addresses *addresses, const void *address, socklen_t length,
                        int rank)
{
    struct bh_job_address *target = bh_ras_push(addresses->at, addresses->count);

    *target = (struct bh_job_address){.length = length, .rank = rank};
    memcpy(&target->address, address, length);
}

static void add_rank(int job_dir BH_UNUSED, const char *name, void *ranks)
{
    bh_ras_set_add(ranks, (int)(strtol(name, NULL, 10) & INT32_MAX));
}

static void list_ranks(struct bh_job_addresses *addresses)
{
    struct bh_ras_set ranks = {0};

    bh_ras_job_dir_visit(addresses->job_dir, "[0-9]*.sock", add_rank, &ranks);
    bh_ras_set_sort(&ranks);
    for (int i = 0; i < ranks.count; i++) {
        struct sockaddr_un address = bh_ras_socket_address(addresses->job_dir, ranks.at[i]);

        add_address(addresses, &address, sizeof address, ranks.at[i]);
    }
    free(ranks.at);
    if (faccessat(addresses->job_dir, BH_RAS_RELAY ".sock", F_OK, 0) == 0) {
        struct sockaddr_un address = bh_ras_relay_address(addresses->job_dir);

        for (int i = 0; i < RELAY_ATTEMPTS; i++)
            add_address(addresses, &address, sizeof address, -1);
    }
}

static void open_job(struct bh_job_addresses *addresses, const struct bh_listed_job *job)
{
    int state = bh_job_list_open_state();

    addresses->entry = job->answering;
    addresses->job_dir = bh_ras_job_dir_open(state, job->answering.id);
    close(state);
    if (addresses->job_dir >= 0)
        list_ranks(addresses);
}

static void resolve(struct bh_job_addresses *addresses, const char *host, const char *port)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    size_t length = strlen(host);
    bool bracketed = length > 2 && host[0] == '[' && host[length - 1] == ']';
    struct addrinfo *found;
    int error =
        getaddrinfo(bh_ras_format("%.*s", (int)length - 2 * bracketed, host + bracketed).text, port,
                    &hints, &found);

    if (error != 0)
        bh_ras_fail("--host %s names no known host: %s", host, gai_strerror(error));
    for (const struct addrinfo *at = found; at != NULL; at = at->ai_next)
        add_address(addresses, at->ai_addr, at->ai_addrlen, -1);
    freeaddrinfo(found);
}

struct bh_job_addresses bh_job_addresses_find(const struct bh_ras_options *options)
{
    struct bh_job_addresses addresses = {-1};

    if (options->host != NULL) {
        addresses.name = bh_ras_format("%s, port %s", options->host, options->port);
        resolve(&addresses, options->host, options->port);
    } else {
        struct bh_listed_job job = bh_job_list_choose(options, true);

        open_job(&addresses, &job);
        if (addresses.job_dir < 0)
            bh_ras_fail("cannot open the directory of job %s: %s", job.id, bh_explain_errno(errno));
    }
    return addresses;
}

struct bh_job_addresses bh_job_addresses_try(const char *id)
{
    struct bh_job_addresses addresses = {-1};
    struct bh_listed_job job;

    if (bh_job_list_find(id, true, &job).text[0] == '\0')
        open_job(&addresses, &job);
    return addresses;
}

bool bh_job_addresses_renew(struct bh_job_addresses *addresses)
{
    struct bh_job_addresses fresh;

    if (addresses->job_dir < 0)
        return true;
    fresh = bh_job_addresses_try(bh_ras_job_id(addresses->entry.root).text);
    if (fresh.job_dir < 0)
        return false;
    bh_job_addresses_free(addresses);
    *addresses = fresh;
    return true;
}

void bh_job_addresses_free(struct bh_job_addresses *addresses)
{
    if (addresses->job_dir >= 0)
        close(addresses->job_dir);
    free(addresses->at);
}

int bh_poll_timeout(int64_t deadline)
{
    int64_t left = BH_MAX(deadline - bh_now(), 0) / BH_MILLISECOND;

    return deadline == INT64_MAX ? -1 : (int)BH_MIN(left + 1, INT32_MAX);
}

bool bh_await_input(int fd, int64_t deadline)
{
    struct pollfd input = {fd, POLLIN};

    while (bh_now() < deadline)
        if (poll(&input, 1, bh_poll_timeout(deadline)) > 0)
            return true;
    errno = ETIMEDOUT;
    return false;
}

/* Byte by byte, since what follows the line is the caller's. */
bool bh_read_line(int fd, int64_t deadline, struct bh_ras_string *line)
{
    for (char *at = line->text; at < line->text + sizeof line->text; at++) {
        ssize_t got = bh_await_input(fd, deadline) ? read(fd, at, 1) : -1;

        if (got == 0)
            errno = at == line->text ? ECONNRESET : EPROTO;
        if (got != 1)
            return false;
        if (*at == '\n') {
            *at = '\0';
            return true;
        }
    }
    errno = EPROTO;
    return false;
}

static bool expect(int fd, const char *reply, int64_t deadline)
{
    struct bh_ras_string line;

    if (!bh_read_line(fd, deadline, &line))
        return false;
    errno = EPROTO;
    return strcmp(line.text, reply) == 0;
}

bool bh_send_command(int fd, const char *line, const char *reply, int64_t deadline)
{
    struct bh_ras_string whole = bh_ras_format("%s\n", line);

    return send(fd, whole.text, strlen(whole.text), MSG_NOSIGNAL) > 0 &&
           (reply == NULL || expect(fd, reply, deadline));
}

static void start_connect(struct attempts *attempts, struct bh_job_address *target)
{
    int fd = socket(target->address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0 && (connect(fd, (const struct sockaddr *)&target->address, target->length) == 0 ||
                    errno == EINPROGRESS)) {
        attempts->polls[attempts->count] = (struct pollfd){fd, POLLOUT};
        attempts->at[attempts->count++] = target;
        return;
    }
    attempts->error = errno;
    if (fd >= 0)
        close(fd);
}

static void remove_attempt(struct attempts *attempts, int index)
{
    attempts->polls[index] = attempts->polls[--attempts->count];
    attempts->at[index] = attempts->at[attempts->count];
}

/* The socket of the first attempt whose handshake completes before `until`, or -1. */
static int await_handshake(struct attempts *attempts, int64_t until)
{
    while (attempts->count > 0 && bh_now() < until &&
           poll(attempts->polls, (nfds_t)attempts->count, bh_poll_timeout(until)) >= 0) {
        for (int i = attempts->count - 1; i >= 0; i--) {
            struct pollfd attempt = attempts->polls[i];

            if (attempt.revents == 0)
                continue;
            if (attempt.events == POLLOUT &&
                bh_send_command(attempt.fd, "CLIENT PROTOCOL 2", NULL, 0)) {
                attempts->polls[i].events = POLLIN;
                continue;
            }
            if (attempt.events == POLLIN &&
                expect(attempt.fd, BH_RAS_HANDSHAKE, bh_now() + BH_SECOND)) {
                attempts->at[i]->is_taken = attempts->at[i]->address.ss_family == AF_UNIX;
                remove_attempt(attempts, i);
                return attempt.fd;
            }
            attempts->error = errno;
            close(attempt.fd);
            remove_attempt(attempts, i);
        }
    }
    return -1;
}

int bh_connect_to_job(struct bh_job_addresses *addresses, int64_t timeout)
{
    int64_t deadline = bh_deadline_after(timeout);
    int64_t stagger = BH_MIN(STAGGER, (deadline - bh_now()) / (2 * (int64_t)addresses->count + 1));
    struct attempts attempts = {.error = ECONNREFUSED};
    int fd = -1;

    for (int i = 0; i < addresses->count && fd < 0 && attempts.count < MAX_PENDING; i++) {
        if (addresses->at[i].is_taken)
            continue;
        start_connect(&attempts, &addresses->at[i]);
        fd = await_handshake(&attempts, bh_now() + stagger);
    }
    if (fd < 0)
        fd = await_handshake(&attempts, deadline);
    for (int i = 0; i < attempts.count; i++)
        close(attempts.polls[i].fd);
    errno = attempts.count > 0 ? ETIMEDOUT : attempts.error;
    return fd;
}

void bh_connect_fail(const struct bh_job_addresses *addresses)
{
    int error = errno;

    if (addresses->job_dir < 0 && error == EPROTO)
        bh_ras_fail("what answers at %s is not a Bulkhead job", addresses->name.text);
    if (addresses->job_dir < 0)
        bh_ras_fail("no job answers at %s: %s; was it started with BULKHEAD_RAS_ADDR?",
                    addresses->name.text, bh_explain_errno(error));
    if (error == ETIMEDOUT)
        bh_ras_fail(
            "none of the job's ranks on this node answers; it may be suspended, or a longer "
            "--timeout may reach it");
    bh_ras_fail("cannot reach a rank of the job: %s; it may be starting, ending or on another node",
                bh_explain_errno(error));
}
