/* The interposed send(2) hides a closed peer only from the progress thread of an affected PMIx. */
#include "cli/run/local/pmix_compat.h"

#include "runtime/util/assert.h"

#include <errno.h>
#include <pmix_server.h>
#include <semaphore.h>
#include <sys/socket.h>
#include <unistd.h>

struct attempt {
    int fd, error;
    sem_t done;
};

static int send_error(int fd)
{
    return send(fd, "x", 1, MSG_NOSIGNAL) == 1 ? 0 : errno;
}

static void on_progress_thread(pmix_status_t status BH_UNUSED, void *context)
{
    struct attempt *attempt = context;

    attempt->error = send_error(attempt->fd);
    sem_post(&attempt->done);
}

static int send_error_in_pmix(int fd)
{
    struct attempt attempt = {fd};

    sem_init(&attempt.done, 0, 0);
    PMIx_server_deregister_client(&(pmix_proc_t){"unknown"}, on_progress_thread, &attempt);
    sem_wait(&attempt.done);
    return attempt.error;
}

static void check_versions(void)
{
    static const char *const affected[] = {"OpenPMIx 4.1.0",
                                           "OpenPMIx 4.2.2rc2 (PMIx Standard: 4.2)",
                                           "OpenPMIx 4.2.9",
                                           "OpenPMIx 5.0.7, repo rev: v5.0.7",
                                           "9.9",
                                           ""};
    static const char *const fixed[] = {"OpenPMIx 5.0.8 (PMIx Standard: 5.1)", "OpenPMIx 5.0.10",
                                        "OpenPMIx 6.0.0", "OpenPMIx 10.0.0"};

    for (size_t i = 0; i < BH_COUNT_OF(affected); i++)
        bh_check(bh_pmix_compat_is_affected(affected[i]));
    for (size_t i = 0; i < BH_COUNT_OF(fixed); i++)
        bh_check(!bh_pmix_compat_is_affected(fixed[i]));
}

int main(void)
{
    static pmix_server_module_t module;
    int ends[2];

    check_versions();
    bh_check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    close(ends[1]);
    setenv("PMIX_MCA_gds", "hash", 1);
    bh_check(PMIx_server_init(&module, NULL, 0) == PMIX_SUCCESS);

    bh_pmix_compat_init("OpenPMIx 5.0.8");
    bh_check(send_error_in_pmix(ends[0]) == EPIPE);

    bh_pmix_compat_init("OpenPMIx 5.0.7");
    bh_check(send_error_in_pmix(ends[0]) == 0);
    bh_check(send_error_in_pmix(-1) == EBADF);
    bh_check(send_error(ends[0]) == EPIPE);
    return PMIx_server_finalize() != PMIX_SUCCESS;
}
