/* Connections to a running job, through whichever of its ranks answers. */
#ifndef BH_CLI_RAS_CONNECT_H
#define BH_CLI_RAS_CONNECT_H

#include "cli/ras/options.h"
#include "ras/journal/state_dir.h"

#include <sys/socket.h>

struct bh_job_address {
    struct sockaddr_storage address;
    socklen_t length;
    int rank; /* -1 for a TCP address or the launcher's relay, behind which any rank may answer */
    bool is_taken; /* by an earlier bh_connect_to_job, so that the next reaches another rank */
};

struct bh_job_addresses {
    int job_dir;                 /* -1 for a job that is reached over TCP */
    struct bh_ras_job_dir entry; /* of that directory */
    struct bh_job_address *at;
    int count;
    struct bh_ras_string name;
};

/* Ends the command if the options name no job. */
struct bh_job_addresses bh_job_addresses_find(const struct bh_ras_options *options);

/* For the job with that id. There are none unless it runs. */
struct bh_job_addresses bh_job_addresses_try(const char *id);

/* Looks again, since spawned processes may have replaced the ranks. False if the job has ended. */
bool bh_job_addresses_renew(struct bh_job_addresses *addresses);

void bh_job_addresses_free(struct bh_job_addresses *addresses);

/* A socket on which a rank has completed the handshake within `timeout` (0 for no limit), or -1
 * with errno. */
int bh_connect_to_job(struct bh_job_addresses *addresses, int64_t timeout);

/* Says why bh_connect_to_job has just failed, and ends the command. */
_Noreturn void bh_connect_fail(const struct bh_job_addresses *addresses);

/* Sends a line, and unless `reply` is NULL reads one. False, with errno, unless it is `reply`. */
bool bh_send_command(int fd, const char *line, const char *reply, int64_t deadline);

/* Reads a line, without its end. False with errno. */
bool bh_read_line(int fd, int64_t deadline, struct bh_ras_string *line);

/* The timeout for a poll() that is to end at `deadline` (INT64_MAX for never). */
int bh_poll_timeout(int64_t deadline);

/* Waits until there is input, or the time on bh_now() has come (INT64_MAX for never). */
bool bh_await_input(int fd, int64_t deadline);

static inline int64_t bh_deadline_after(int64_t timeout)
{
    return timeout > 0 ? bh_now() + timeout : INT64_MAX;
}

#endif
