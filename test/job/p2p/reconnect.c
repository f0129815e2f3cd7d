/* TCP connections that break between living ranks cost no message and no rank. */
#include "check.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_DESCRIPTOR = 256,
    MESSAGES = 24,
    LONGEST = 3 << 20,
    LONGEST_EAGER = 128 << 10,
    BEYOND_SOCKETS = 64 << 20,
    PUT_BYTES = 20000 /* a socket takes it whole */
};

static bool is_tcp(int fd, struct sockaddr_in *own)
{
    struct sockaddr_in other = {0};

    return getpeername(fd, (struct sockaddr *)&other, &(socklen_t){sizeof other}) == 0 &&
           other.sin_family == AF_INET &&
           getsockname(fd, (struct sockaddr *)own, &(socklen_t){sizeof *own}) == 0;
}

/* Of all TCP sockets, those to the launcher's PMIx server have no TCP_NODELAY. Connecting to
 * nothing resets a connection, and drops what is in its buffers, as a firewall that has lost its
 * state. The shutdown makes the socket readable, as a reset from outside does. */
static int reset_connections(void)
{
    int count = 0;

    for (int fd = 0; fd < MAX_DESCRIPTOR; fd++) {
        struct sockaddr_in own;
        int no_delay = 0;

        if (is_tcp(fd, &own) &&
            getsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &no_delay, &(socklen_t){sizeof no_delay}) ==
                0 &&
            no_delay) {
            count += connect(fd, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr)) == 0;
            shutdown(fd, SHUT_RDWR);
        }
    }
    return count;
}

static int size_of(int number)
{
    return number % 8 == 7 ? LONGEST : number * number * 101;
}

/* A ring, in which `breaker` resets its connections with messages on their way in and out. */
static void exchange(int breaker, int polls)
{
    int next = (test_rank + 1) % test_size, previous = (test_rank + test_size - 1) % test_size,
        done;
    void *in[MESSAGES], *out[MESSAGES];
    MPI_Request requests[2 * MESSAGES];

    for (int i = 0; i < MESSAGES; i++) {
        in[i] = test_alloc((size_t)size_of(i));
        out[i] = test_alloc_pattern((size_t)size_of(i), (uint64_t)(i + polls));
        CHECK_OK(MPI_Irecv(in[i], size_of(i), MPI_BYTE, previous, 0, test_comm, &requests[i]));
    }
    CHECK_OK(MPI_Barrier(test_comm));
    for (int i = 0; i < MESSAGES; i++)
        CHECK_OK(
            MPI_Isend(out[i], size_of(i), MPI_BYTE, next, 0, test_comm, &requests[MESSAGES + i]));
    for (int i = 0; i < polls; i++)
        CHECK_OK(MPI_Testall(2 * MESSAGES, requests, &done, MPI_STATUSES_IGNORE));
    if (test_rank == breaker)
        CHECK(reset_connections() > 0);
    CHECK_OK(MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < MESSAGES; i++) {
        CHECK_PATTERN(in[i], (size_t)size_of(i), (uint64_t)(i + polls));
        free(in[i]);
        free(out[i]);
    }
}

static void resets_lose_nothing(void)
{
    int flag = 1;

    for (int round = 0; round < 6; round++)
        exchange(round % test_size, round);
    CHECK_OK(MPIX_Comm_agree(test_comm, &flag));
}

/* In a job of 7, ranks 0 and 2 have not met at start-up. Rank 0 opens their connection, and resets
 * it while rank 2 is outside MPI, whose next call is its first send on it. */
static void first_answer_meets_a_reset(void)
{
    int own = getpid(), other = 0, signal;
    sigset_t awaited;

    test_block_signal(&awaited);
    if (test_rank == 0) {
        CHECK_OK(MPI_Recv(&other, 1, MPI_INT, 1, 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Send(&own, 1, MPI_INT, 2, 0, test_comm));
        CHECK(sigwait(&awaited, &signal) == 0 && reset_connections() > 0);
        CHECK(kill(other, SIGUSR1) == 0);
        CHECK_OK(MPI_Recv(&own, 1, MPI_INT, 2, 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_EQ(own, other);
    } else if (test_rank == 1) {
        CHECK_OK(MPI_Recv(&other, 1, MPI_INT, 2, 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Send(&other, 1, MPI_INT, 0, 0, test_comm));
    } else if (test_rank == 2) {
        CHECK_OK(MPI_Send(&own, 1, MPI_INT, 1, 0, test_comm));
        CHECK_OK(MPI_Recv(&other, 1, MPI_INT, 0, 0, test_comm, MPI_STATUS_IGNORE));
        CHECK(kill(other, SIGUSR1) == 0 && sigwait(&awaited, &signal) == 0);
        CHECK_OK(MPI_Send(&own, 1, MPI_INT, 0, 0, test_comm));
    }
    CHECK_OK(MPI_Barrier(test_comm));
}

/* Rank 1 answers the RTS, if there is one, and stays outside MPI until rank 0's send has ended. */
static MPI_Request receive_and_leave(char *in, int bytes, MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int own = getpid(), signal;
    sigset_t awaited;

    test_block_signal(&awaited);
    if (bytes > LONGEST_EAGER) {
        CHECK_OK(MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Send(&own, 1, MPI_INT, 0, 0, comm));
        CHECK_OK(MPI_Irecv(in, bytes, MPI_BYTE, 0, 0, comm, &request));
    } else {
        CHECK_OK(MPI_Irecv(in, bytes, MPI_BYTE, 0, 0, comm, &request));
        CHECK_OK(MPI_Send(&own, 1, MPI_INT, 0, 0, comm));
    }
    CHECK(sigwait(&awaited, &signal) == 0);
    return request;
}

/* Rank 0 unmaps the buffer once its send has ended, and rank 1 then resets with the data unread. */
static void send_from_memory_that_goes(int bytes, bool revokes)
{
    char *buffer =
        mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Request request = MPI_REQUEST_NULL;
    int receiver = 0;
    MPI_Comm comm;

    CHECK(buffer != MAP_FAILED);
    CHECK_OK(MPI_Comm_dup(test_comm, &comm));
    CHECK_OK(MPI_Barrier(test_comm));
    if (test_rank == 0) {
        test_fill(buffer, (size_t)bytes, 1);
        if (bytes > LONGEST_EAGER)
            CHECK_OK(MPI_Isend(buffer, bytes, MPI_BYTE, 1, 0, comm, &request));
        CHECK_OK(MPI_Recv(&receiver, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE));
        if (bytes <= LONGEST_EAGER)
            CHECK_OK(MPI_Isend(buffer, bytes, MPI_BYTE, 1, 0, comm, &request));
        for (int i = 0, done; revokes && i < 20; i++, test_sleep(1e-3))
            CHECK_OK(MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE));
        if (revokes)
            CHECK_OK(MPIX_Comm_revoke(comm));
        CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE),
                    revokes ? MPIX_ERR_REVOKED : MPI_SUCCESS);
    } else if (test_rank == 1) {
        request = receive_and_leave(buffer, bytes, comm);
        CHECK(reset_connections() > 0);
        CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE),
                    revokes ? MPIX_ERR_REVOKED : MPI_SUCCESS);
        if (!revokes)
            CHECK_PATTERN(buffer, (size_t)bytes, 1);
    }
    CHECK(munmap(buffer, (size_t)bytes) == 0);
    CHECK(test_rank != 0 || kill(receiver, SIGUSR1) == 0);
    CHECK_OK(MPI_Barrier(test_comm));
    CHECK_OK(MPI_Comm_free(&comm));
}

static void a_message_is_sent_again_as_it_was(void)
{
    send_from_memory_that_goes(PUT_BYTES, false);
    send_from_memory_that_goes(LONGEST_EAGER + 1, false);
    send_from_memory_that_goes(BEYOND_SOCKETS, true);
}

/* Rank 0 resets before it completes its put. Rank 1 resets later, with the put unread and its
 * origin's buffer changed. */
static void put(MPI_Win win, const char *memory, int breaker)
{
    char *out = test_alloc_pattern(PUT_BYTES, (uint64_t)breaker);
    MPI_Group all, other;

    CHECK_OK(MPI_Comm_group(test_comm, &all));
    CHECK_OK(MPI_Group_incl(all, 1, (int[]){test_rank == 0}, &other));
    if (test_rank == 0) {
        CHECK_OK(MPI_Win_start(other, 0, win));
        CHECK_OK(MPI_Put(out, PUT_BYTES, MPI_BYTE, 1, 0, PUT_BYTES, MPI_BYTE, win));
        CHECK(breaker != 0 || reset_connections() > 0);
        CHECK_OK(MPI_Win_complete(win));
        test_fill(out, PUT_BYTES, UINT64_MAX);
    } else if (test_rank == 1) {
        CHECK_OK(MPI_Win_post(other, 0, win));
        test_sleep(20e-3); /* so that the put has usually come; no check relies on it */
        CHECK(breaker != 1 || reset_connections() > 0);
        CHECK_OK(MPI_Win_wait(win));
        CHECK_PATTERN(memory, PUT_BYTES, (uint64_t)breaker);
    }
    CHECK_OK(MPI_Barrier(test_comm));
    CHECK_OK(MPI_Group_free(&other));
    CHECK_OK(MPI_Group_free(&all));
    free(out);
}

static void a_put_is_sent_again_as_it_was(void)
{
    MPI_Info without_thread;
    MPI_Win win;
    char *memory;

    CHECK_OK(MPI_Info_create(&without_thread));
    CHECK_OK(MPI_Info_set(without_thread, "no_locks", "true"));
    CHECK_OK(MPI_Win_allocate(PUT_BYTES, 1, without_thread, test_comm, &memory, &win));
    for (int breaker = 0; breaker < 2; breaker++)
        put(win, memory, breaker);
    CHECK_OK(MPI_Win_free(&win));
    CHECK_OK(MPI_Info_free(&without_thread));
}

static const struct test_case cases[] = {
    TEST_CASE(first_answer_meets_a_reset), TEST_CASE(resets_lose_nothing),
    TEST_CASE(a_message_is_sent_again_as_it_was), TEST_CASE(a_put_is_sent_again_as_it_was)};
TEST_MAIN(cases)
