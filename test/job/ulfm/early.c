/* A rank freezes before the failure detector runs, and must be evicted by the launcher.
 *
 *   in-connect     just after it has connected to the PMIx server
 *   without-main   before MPI_Init, in a program whose main thread has exited */
#include "scenario.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_bool freezes_in_connect;

/* Stands in for the C library's. */
int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t length)
{
    int result = (int)syscall(SYS_connect, fd, address, length), family = AF_UNIX;

    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    if (freezes_in_connect && result == 0 && family != AF_UNIX)
        test_freeze();
    return result;
}

static bool is_victim(void)
{
    const char *rank = getenv("PMIX_RANK");

    return rank != NULL && strcmp(rank, "0") == 0;
}

static int survive(void)
{
    MPI_Comm survivors;
    int has_command;

    test_init(NULL, NULL);
    CHECK_OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors));
    check_usable(survivors, test_size - 1);
    CHECK_OK(MPI_Comm_free(&survivors));
    CHECK_OK(MPI_Info_get_string(MPI_INFO_ENV, "command", &(int){0}, NULL, &has_command));
    CHECK(has_command);
    return test_finalize();
}

static void *run_without_main(void *unused)
{
    char link[1];

    (void)unused;
    /* A join returns before the kernel is done with the thread. */
    while (readlink("/proc/self/ns/net", link, sizeof link) > 0)
        test_sleep(0.001);
    if (is_victim())
        test_freeze();
    _exit(survive());
}

int main(int argc, char **argv)
{
    pthread_t thread;

    CHECK(argc == 2);
    if (strcmp(argv[1], "in-connect") == 0) {
        freezes_in_connect = is_victim();
        return survive();
    }
    CHECK(pthread_create(&thread, NULL, run_without_main, NULL) == 0);
    pthread_exit(NULL);
}
