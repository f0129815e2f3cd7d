/* What moves while a rank is outside MPI. Such a rank waits for a signal, so no case depends on
 * time; one that fails hangs. */
#include "check.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LONG = 4 << 20
};

static const int sizes[] = {20000, 100000, LONG};

/* Returns the process id of the other one of ranks 0 and 1. */
static int meet(sigset_t *awaited)
{
    int own = getpid(), other;

    test_block_signal(awaited);
    CHECK_OK(MPI_Sendrecv(&own, 1, MPI_INT, !test_rank, 9, &other, 1, MPI_INT, !test_rank, 9,
                          test_comm, MPI_STATUS_IGNORE));
    return other;
}

/* Rank 0 begins its side and leaves MPI, until rank 1 has finished the other side. */
static void transfer_beside_absent_rank(int sender, int bytes, int gap)
{
    char *buffer = test_alloc_pattern(2 * (size_t)bytes, test_rank);
    int half = bytes / 2, signal;
    MPI_Datatype halves;
    MPI_Request request;
    sigset_t awaited;
    int other = meet(&awaited);

    CHECK_OK(MPI_Type_vector(2, half, half + gap, MPI_BYTE, &halves));
    CHECK_OK(MPI_Type_commit(&halves));
    if (test_rank == sender)
        CHECK_OK(MPI_Isend(buffer, bytes, MPI_BYTE, !sender, 0, test_comm, &request));
    else
        CHECK_OK(MPI_Irecv(buffer, 1, halves, sender, 0, test_comm, &request));
    if (test_rank == 0)
        CHECK(sigwait(&awaited, &signal) == 0);
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (test_rank == 1)
        CHECK(kill(other, SIGUSR1) == 0);
    if (test_rank != sender)
        memmove(buffer + half, buffer + half + gap, half);
    CHECK_PATTERN(buffer, bytes, sender);
    CHECK_OK(MPI_Type_free(&halves));
    free(buffer);
}

static void sender_is_absent(void)
{
    for (size_t i = 0; test_rank < 2 && i < 2 * TEST_COUNT_OF(sizes); i++)
        transfer_beside_absent_rank(0, sizes[i / 2], (int)i % 2 * 24);
}

/* As long a message as goes unsolicited with UCX_TCP_SNDBUF=2M. */
static void sender_is_absent_over_tcp(void)
{
    FILE *file = fopen("/proc/sys/net/core/wmem_max", "r");
    char text[32] = "200000";
    long half;

    CHECK(file == NULL || (fgets(text, sizeof text, file) != NULL && fclose(file) == 0));
    half = strtol(text, NULL, 10) / 2 & ~1L;
    for (int i = 0; test_rank < 2 && i < 2; i++)
        transfer_beside_absent_rank(0, half < 1 << 20 ? (int)half : 1 << 20, i * 24);
}

static void short_send_passes_long_ones_to_an_absent_rank(void)
{
    char *buffer = test_alloc(LONG);
    MPI_Request requests[4];
    sigset_t awaited;
    int other, signal;

    other = test_rank < 2 ? meet(&awaited) : 0;
    if (test_rank == 0) {
        for (int i = 0; i < 4; i++)
            CHECK_OK(MPI_Isend(buffer, LONG, MPI_BYTE, 1, 0, test_comm, &requests[i]));
        CHECK_OK(MPI_Send(buffer, 1, MPI_BYTE, 1, 0, test_comm));
        CHECK(kill(other, SIGUSR1) == 0);
        CHECK_OK(MPI_Waitall(4, requests, MPI_STATUSES_IGNORE));
    } else if (test_rank == 1) {
        CHECK(sigwait(&awaited, &signal) == 0);
        for (int i = 0; i < 5; i++)
            CHECK_OK(MPI_Recv(buffer, LONG, MPI_BYTE, 0, 0, test_comm, MPI_STATUS_IGNORE));
    }
    free(buffer);
}

/* Rank 2's acknowledgement of the burst reaches rank 0 outside MPI, and must hold up no send. */
static void sends_leave_after_a_burst(void)
{
    enum {
        BURST = 13,
        BYTES = 128 << 10
    };
    char *burst = test_alloc(BYTES);
    int values[2] = {1, 2}, other = 0, signal;
    MPI_Request requests[2];
    sigset_t awaited;

    if (test_rank < 2)
        other = meet(&awaited);
    for (int i = 0; test_rank == 0 && i < BURST; i++)
        CHECK_OK(MPI_Send(burst, BYTES, MPI_BYTE, 2, 0, test_comm));
    for (int i = 0; test_rank == 2 && i < BURST; i++)
        CHECK_OK(MPI_Recv(burst, BYTES, MPI_BYTE, 0, 0, test_comm, MPI_STATUS_IGNORE));
    if (test_rank == 0) {
        test_sleep(0.05);
        for (int i = 0; i < 2; i++)
            CHECK_OK(MPI_Isend(&values[i], 1, MPI_INT, 1, 0, test_comm, &requests[i]));
        CHECK(sigwait(&awaited, &signal) == 0);
        CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    } else if (test_rank == 1) {
        for (int i = 0; i < 2; i++)
            CHECK_OK(MPI_Recv(values, 1, MPI_INT, 0, 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_EQ(values[0], 2);
        CHECK(kill(other, SIGUSR1) == 0);
    }
    free(burst);
}

/* Rank 1 leaves MPI once it has the first of two messages, and the second fills the sockets. */
static void received_send_ends_before_a_stalled_one(void)
{
    static const int lengths[] = {200000, 16 * LONG};
    char *buffers[2];
    MPI_Request requests[2];
    sigset_t awaited;
    int other, signal;

    if (test_rank >= 2)
        return;
    other = meet(&awaited);
    for (int i = 0; i < 2; i++) {
        buffers[i] = test_alloc((size_t)lengths[i]);
        if (test_rank == 0)
            CHECK_OK(MPI_Isend(buffers[i], lengths[i], MPI_BYTE, 1, i, test_comm, &requests[i]));
    }
    /* So that both CTS go before any data comes, and acknowledge none. */
    if (test_rank == 1) {
        CHECK_OK(MPI_Probe(0, 1, test_comm, MPI_STATUS_IGNORE));
        for (int i = 0; i < 2; i++)
            CHECK_OK(MPI_Irecv(buffers[i], lengths[i], MPI_BYTE, 0, i, test_comm, &requests[i]));
    }
    CHECK_OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    CHECK(test_rank == 0 ? kill(other, SIGUSR1) == 0 : sigwait(&awaited, &signal) == 0);
    CHECK_OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
    free(buffers[0]);
    free(buffers[1]);
}

/* The sender takes the third exchange for a resend, though a byte has changed. */
static void resent_buffer_arrives_as_it_is(void)
{
    enum {
        BYTES = 40000,
        CHANGED = 1000
    };
    char *out = test_alloc_pattern(BYTES, test_rank), *in = test_alloc(BYTES);

    for (int i = 0; test_rank < 2 && i < 3; i++) {
        out[CHANGED] = (char)(out[CHANGED] ^ i / 2);
        CHECK_OK(MPI_Sendrecv(out, BYTES, MPI_BYTE, !test_rank, 0, in, BYTES, MPI_BYTE, !test_rank,
                              0, test_comm, MPI_STATUS_IGNORE));
        in[CHANGED] = (char)(in[CHANGED] ^ i / 2);
        CHECK_PATTERN(in, BYTES, !test_rank);
    }
    free(out);
    free(in);
}

/* The remaining cases need the progress thread. */

static void receiver_is_absent(void)
{
    for (size_t i = 0; test_rank < 2 && i < TEST_COUNT_OF(sizes); i++)
        transfer_beside_absent_rank(1, sizes[i], 0);
}

/* No call asks for the thread here, and it has had time to fall into its longest sleep. */
static void small_synchronous_send_ends(void)
{
    int value = test_rank, signal;
    MPI_Request request;
    sigset_t awaited;

    if (test_rank >= 2)
        return;
    int other = meet(&awaited);

    if (test_rank == 1) {
        test_sleep(0.02);
        CHECK_OK(MPI_Ssend(&value, 1, MPI_INT, 0, 0, test_comm));
        CHECK(kill(other, SIGUSR1) == 0);
        return;
    }
    CHECK_OK(MPI_Irecv(&value, 1, MPI_INT, 1, 0, test_comm, &request));
    CHECK(sigwait(&awaited, &signal) == 0);
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQ(value, 1);
}

static pthread_t main_thread;

static void add_on_main_thread(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    CHECK(pthread_equal(pthread_self(), main_thread));
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((const int *)in)[i];
}

/* Rank 0 stays away until rank 1 has the first sum. The application's operator waits for it. */
static void collectives_go_on(void)
{
    enum {
        COUNT = 300000
    };
    int *values = test_alloc(2 * sizeof(int) * COUNT), other = 0, signal;
    MPI_Request requests[2];
    sigset_t awaited;
    MPI_Op add;

    main_thread = pthread_self();
    if (test_rank < 2)
        other = meet(&awaited);
    for (int i = 0; i < 2 * COUNT; i++)
        values[i] = i;
    CHECK_OK(MPI_Op_create(add_on_main_thread, 1, &add));
    CHECK_OK(
        MPI_Iallreduce(MPI_IN_PLACE, values + COUNT, COUNT, MPI_INT, add, test_comm, &requests[1]));
    CHECK_OK(MPI_Iallreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, test_comm, requests));
    if (test_rank == 0)
        CHECK(sigwait(&awaited, &signal) == 0);
    CHECK_OK(MPI_Wait(requests, MPI_STATUS_IGNORE));
    if (test_rank == 1)
        CHECK(kill(other, SIGUSR1) == 0);
    CHECK_OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
    for (int i = 0; i < 2 * COUNT; i++)
        CHECK_EQ(values[i], i * test_size);
    CHECK_OK(MPI_Op_free(&add));
    free(values);
}

static const struct test_case cases[] = {
    TEST_CASE(sender_is_absent),
    TEST_CASE(sender_is_absent_over_tcp),
    TEST_CASE(short_send_passes_long_ones_to_an_absent_rank),
    TEST_CASE(sends_leave_after_a_burst),
    TEST_CASE(received_send_ends_before_a_stalled_one),
    TEST_CASE(resent_buffer_arrives_as_it_is),
    TEST_CASE(receiver_is_absent),
    TEST_CASE(small_synchronous_send_ends),
    TEST_CASE(collectives_go_on),
};

TEST_MAIN(cases)
