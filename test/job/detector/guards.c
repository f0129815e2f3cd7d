/* Each rank abuses its own control sockets, and the job goes on. */
#include "steps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    MAX_DESCRIPTOR = 256,
    SILENT_CLIENTS = 300
};

struct endpoint {
    struct sockaddr_storage address;
    socklen_t size;
};

static bool is_listening(int fd)
{
    int listens = 0;
    socklen_t size = sizeof listens;

    return getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens;
}

static struct endpoint own_end(int fd)
{
    struct endpoint end = {.size = sizeof end.address};

    if (getsockname(fd, (struct sockaddr *)&end.address, &end.size) != 0)
        end.size = 0;
    return end;
}

static bool is_control(const struct endpoint *end)
{
    static const char prefix[] = "\0bulkhead-control-";
    const struct sockaddr_un *local = (const void *)&end->address;

    return local->sun_family == AF_UNIX && memcmp(local->sun_path, prefix, sizeof prefix - 1) == 0;
}

/* Without UCX, the only TCP listener of the process is the one for control, on loopback. */
static struct endpoint find_listener(bool is_tcp)
{
    for (int fd = 0; fd < MAX_DESCRIPTOR; fd++) {
        struct endpoint end = own_end(fd);

        if (is_listening(fd) && (is_tcp ? end.address.ss_family == AF_INET : is_control(&end)))
            return end;
    }
    FAIL("there is no control listener");
}

static int connect_to(const struct endpoint *listener)
{
    int fd = socket(listener->address.ss_family, SOCK_STREAM, 0);

    CHECK(fd >= 0);
    CHECK_EQ(connect(fd, (const struct sockaddr *)&listener->address, listener->size), 0);
    return fd;
}

/* An unauthenticated client is told nothing. */
static void await_drop(int fd)
{
    char byte;
    ssize_t got = recv(fd, &byte, 1, 0);

    CHECK(got == 0 || (got < 0 && errno == ECONNRESET));
    close(fd);
}

static void send_junk(const struct endpoint *listener, const void *bytes, size_t size)
{
    int fd = connect_to(listener);

    CHECK(send(fd, bytes, size, MSG_NOSIGNAL) > 0);
    await_drop(fd);
}

static void send_bad_handshakes(const struct endpoint *listener, int *silent)
{
    static const char http[] = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
    char junk[4096];
    int before = test_open_descriptors();

    send_junk(listener, http, sizeof http - 1);
    test_fill(junk, sizeof junk, 1);
    send_junk(listener, junk, sizeof junk);
    snprintf(junk, sizeof junk, "BLKHEAD1"); /* with the wrong key */
    send_junk(listener, junk, sizeof junk);
    memset(junk + 8, 0xff, 64); /* and the largest length */
    send_junk(listener, junk, sizeof junk);
    close(connect_to(listener));

    for (int i = 0; i < SILENT_CLIENTS; i++)
        silent[i] = connect_to(listener);
    send_junk(listener, http, sizeof http - 1);
    CHECK(test_open_descriptors() - before < SILENT_CLIENTS + 40);
}

static void unauthenticated_are_dropped(void)
{
    struct endpoint listener = find_listener(test_rank == 0);
    int silent[SILENT_CLIENTS];

    send_bad_handshakes(&listener, silent);
    check_survivors(3);
    for (int i = 0; i < SILENT_CLIENTS; i++)
        await_drop(silent[i]);
    check_survivors(3);
}

/* The overlay is repaired, and carries a revoke, with the reserved descriptors. Unauthenticated
 * clients that cannot even be accepted make no rank look failed. */
static void no_descriptors_left(void)
{
    struct endpoint listener = find_listener(false);
    struct rlimit limit;
    int hoard[MAX_DESCRIPTOR], count = 0, size = test_size;

    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = MAX_DESCRIPTOR;
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    while (count < 20)
        hoard[count++] = socket(AF_UNIX, SOCK_STREAM, 0);
    /* The data plane needs a descriptor for a moment when two ranks first talk. */
    for (int step = 1; step < size; step++)
        CHECK_OK(MPI_Sendrecv(NULL, 0, MPI_INT, (test_rank + step) % size, 0, NULL, 0, MPI_INT,
                              MPI_ANY_SOURCE, 0, test_comm, MPI_STATUS_IGNORE));
    meet();
    while ((hoard[count] = open("/dev/null", O_RDONLY)) >= 0)
        count++;
    for (int i = 0; i < 20; i++)
        CHECK_EQ(connect(hoard[i], (struct sockaddr *)&listener.address, listener.size), 0);
    meet();

    /* That leaves ranks 0 and 3, which were no neighbors. */
    if (test_rank % 3 != 0)
        test_die();
    for (int rank = 0; rank < size; rank++)
        if (rank % 3 != 0)
            test_await_death(test_comm, rank);
    if (test_rank == 0)
        CHECK_OK(MPIX_Comm_revoke(test_comm));
    test_await_revoke(test_comm);
    test_sleep(2 * TIMEOUT);
    while (count > 0)
        close(hoard[--count]);
    check_survivors(2);
}

static bool leads_to(int fd, int pid)
{
    struct endpoint own = own_end(fd), other = {.size = sizeof other.address};
    struct ucred peer;
    socklen_t size = sizeof peer;

    return getpeername(fd, (struct sockaddr *)&other.address, &other.size) == 0 &&
           (is_control(&own) || is_control(&other)) &&
           getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == pid;
}

/* Both ends live, so the connection is opened again, and nobody is evicted. */
static void reset_connection_costs_nobody(void)
{
    struct pids pids = gather_pids();

    test_sleep(TIMEOUT / 4); /* a connection that was never answered is simply opened again */
    for (int fd = 0; fd < MAX_DESCRIPTOR && test_rank == 0; fd++)
        if (leads_to(fd, pids.of[2]))
            shutdown(fd, SHUT_RDWR);
    test_sleep(3 * TIMEOUT);
    CHECK_OK(MPI_Barrier(test_comm));
    check_survivors(3);
}

static const struct test_case cases[] = {TEST_CASE(unauthenticated_are_dropped),
                                         TEST_CASE(no_descriptors_left),
                                         TEST_CASE(reset_connection_costs_nobody)};
TEST_MAIN_POOL(cases)
