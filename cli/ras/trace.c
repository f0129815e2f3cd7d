/* `bulkhead trace`. All ranks are asked at once, so frozen ones share one timeout. The times of
 * their records come from the node's monotonic clock, and so can be compared. */
#include "cli/ras/commands.h"
#include "cli/ras/connect.h"
#include "ras/server/protocol.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static const char help[] =
    "Usage: bulkhead trace [OPTION]... [JOB]\n\n"
    "Prints the recent trace records of a running job's ranks on this node, the oldest "
    "first.\n" BH_HELP_JOB "It is not needed while only one job runs.\n\n"
    "      --rank N             only this rank of MPI_COMM_WORLD\n"
    "  -t, --timeout TIME       how long to wait for silent ranks (default 5s; 0: for ever)\n\n"
    "Exit status: 0 if every rank answered, 1 if only some did, 2 if none did.\n";

/* The request to one rank. */
struct request {
    int rank;
    struct evbuffer *input;
    bool is_complete;
    struct bh_ras_string error; /* why it is not, once its socket is closed */
};

struct record {
    int64_t microseconds;
    int arrival; /* keeps the order of a rank's records within one microsecond */
    char *line;
};

struct collection {
    struct request *requests;
    struct pollfd *polls; /* one for each request; fd is -1 once that has ended */
    int count, pending;
    struct record *records;
    int record_count;
};

/* A node can have more ranks than the usual soft limit allows sockets. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void end_request(struct collection *all, int index, const char *error)
{
    all->requests[index].error = bh_ras_safe(error);
    if (all->requests[index].input != NULL)
        evbuffer_free(all->requests[index].input);
    if (all->polls[index].fd >= 0)
        close(all->polls[index].fd);
    all->polls[index].fd = -1;
    all->pending--;
}

/* The kernel accepts the connection and the command for a frozen rank too, so nothing blocks. */
static void send_request(struct collection *all, const struct bh_job_address *target)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), index = all->count++;

    all->requests[index] = (struct request){target->rank, fd >= 0 ? evbuffer_new() : NULL};
    all->polls[index] = (struct pollfd){fd, POLLIN};
    all->pending++;
    if (all->requests[index].input == NULL ||
        connect(fd, (const struct sockaddr *)&target->address, target->length) != 0 ||
        !bh_send_command(fd, "TRACE", NULL, 0))
        end_request(all, index, errno == ECONNREFUSED ? "it has ended" : bh_explain_errno(errno));
}

/* Of a line like "rank 3 [512.000071 tid 4121] ..."; -1 for any other. */
static int64_t time_of(const char *line)
{
    const char *bracket = strchr(line, '[');
    char *end;
    long long seconds = bracket != NULL ? strtoll(bracket + 1, &end, 10) : -1;

    if (seconds < 0 || seconds > INT32_MAX || *end != '.')
        return -1;
    return seconds * (BH_SECOND / BH_MICROSECOND) + (strtol(end + 1, NULL, 10) & INT32_MAX);
}

static void read_records(struct collection *all, int index)
{
    struct request *request = &all->requests[index];
    int got = evbuffer_read(request->input, all->polls[index].fd, -1);

    for (char *line; (line = evbuffer_readln(request->input, NULL, EVBUFFER_EOL_LF)) != NULL;) {
        const struct record record = {time_of(line), all->record_count, line};

        if (record.microseconds < 0) {
            request->is_complete = strcmp(line, BH_RAS_TRACE_END) == 0;
            end_request(all, index, "its library is of another version");
            free(line);
            return;
        }
        *bh_ras_push(all->records, all->record_count) = record;
    }
    if (got <= 0)
        end_request(all, index, "it has closed the connection");
}

static void collect(struct collection *all, int64_t deadline)
{
    while (all->pending > 0 && bh_now() < deadline) {
        int ready = poll(all->polls, (nfds_t)all->count, bh_poll_timeout(deadline));

        if (ready < 0 && errno != EINTR)
            bh_ras_fail("cannot wait for the ranks: %s", bh_explain_errno(errno));
        for (int i = 0; i < all->count && ready > 0; i++)
            if (all->polls[i].revents != 0)
                read_records(all, i);
    }
    for (int i = 0; i < all->count; i++)
        if (all->polls[i].fd >= 0)
            end_request(all, i, "it may be frozen, or a longer --timeout may reach it");
}

static int by_time(const void *left, const void *right)
{
    const struct record *a = left, *b = right;

    if (a->microseconds != b->microseconds)
        return a->microseconds > b->microseconds ? 1 : -1;
    return a->arrival - b->arrival;
}

static void print_records(struct collection *all)
{
    if (all->record_count > 0)
        qsort(all->records, (size_t)all->record_count, sizeof *all->records, by_time);
    for (int i = 0; i < all->record_count; i++) {
        puts(all->records[i].line);
        free(all->records[i].line);
    }
    free(all->records);
}

/* Names the ranks that did not answer, and returns the exit status. */
static int report_missing(const struct collection *all)
{
    int missing = 0;

    for (int i = 0; i < all->count; i++) {
        if (!all->requests[i].is_complete) {
            bh_log("rank %d did not send its trace: %s", all->requests[i].rank,
                   all->requests[i].error.text);
            missing++;
        }
    }
    if (missing == all->count)
        return BH_EXIT_NO_ANSWER;
    return missing > 0 ? BH_EXIT_FINDINGS : 0;
}

int bh_command_trace(int argc, char **argv)
{
    const struct bh_ras_options options =
        bh_ras_options_parse(argc, argv, BH_TAKES_JOB | BH_TAKES_TIMEOUT | BH_TAKES_RANK, help);
    struct bh_job_addresses addresses = bh_job_addresses_find(&options);
    struct collection all = {bh_alloc((size_t)addresses.count * sizeof *all.requests),
                             bh_alloc((size_t)addresses.count * sizeof *all.polls)};
    int status, write_error;

    raise_descriptor_limit();
    for (int i = 0; i < addresses.count; i++)
        if (options.rank < 0 ? addresses.at[i].rank >= 0 : addresses.at[i].rank == options.rank)
            send_request(&all, &addresses.at[i]);
    collect(&all, bh_deadline_after(options.timeout));
    print_records(&all);
    write_error = fflush(stdout) != 0 || ferror(stdout) ? errno : 0;
    status = report_missing(&all);
    free(all.requests);
    free(all.polls);
    bh_job_addresses_free(&addresses);
    if (write_error != 0)
        bh_ras_fail("cannot write the trace: %s", bh_explain_errno(write_error));
    if (all.count == 0 && options.rank >= 0)
        bh_ras_fail(
            "the job has no running rank %d on this node; `bulkhead status --verbose` shows "
            "where its ranks are",
            options.rank);
    if (all.count == 0)
        bh_ras_fail("the job has no running rank on this node; it may be starting or ending");
    return status;
}
