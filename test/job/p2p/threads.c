/* MPI_THREAD_MULTIPLE without failures; blocked.c has those. */
#include "ring.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    THREADS = 4,
    ROUNDS = 30
};

static void (*thread_body)(int thread);

static void *enter_thread(void *number)
{
    thread_body(*(int *)number);
    return NULL;
}

static void in_threads(void (*body)(int thread))
{
    pthread_t threads[THREADS];
    int numbers[THREADS];

    thread_body = body;
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        CHECK(pthread_create(&threads[i], NULL, enter_thread, &numbers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    barrier();
}

/* Even threads send and odd ones receive, so a blocked thread must let the others run. */
static void stream(int thread)
{
    char *buffer = test_alloc(LONGEST);
    int tag = thread / 2, is_main = 1;

    CHECK_OK(MPI_Is_thread_main(&is_main));
    CHECK(!is_main);
    for (int round = 0; round < ROUNDS; round++) {
        int bytes = path_sizes[round % PATHS];

        if (thread % 2 == 0) {
            test_fill(buffer, bytes, seed_of(test_rank, round * THREADS + tag));
            CHECK_OK((round % 2 ? MPI_Ssend : MPI_Send)(buffer, bytes, MPI_BYTE, right(), tag,
                                                        test_comm));
        } else {
            CHECK_OK(MPI_Recv(buffer, bytes, MPI_BYTE, left(), tag, test_comm, MPI_STATUS_IGNORE));
            CHECK_PATTERN(buffer, bytes, seed_of(left(), round * THREADS + tag));
        }
    }
    free(buffer);
}

static void blocking_calls_overlap(void)
{
    in_threads(stream);
}

static atomic_int deliveries[THREADS * ROUNDS];

static void compete_for_messages(int thread)
{
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Message message;
        MPI_Status status;
        int value;

        send_int(thread * ROUNDS + round, right(), thread * ROUNDS + round);
        CHECK_OK(MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, test_comm, &message, &status));
        CHECK_OK(MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE));
        CHECK_EQ(value, status.MPI_TAG);
        deliveries[value]++;
    }
}

static void each_message_is_matched_once(void)
{
    in_threads(compete_for_messages);
    for (int i = 0; i < THREADS * ROUNDS; i++)
        CHECK_EQ(deliveries[i], 1);
}

static MPI_Comm parents[THREADS];

static void construct_and_reduce(int thread)
{
    for (int round = 0; round < ROUNDS / 3; round++) {
        int sum = thread + round, flag = ~(1 << thread);
        MPI_Comm comm;

        CHECK_OK((round % 2 ? MPI_Comm_dup : MPIX_Comm_shrink)(parents[thread], &comm));
        CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm));
        CHECK_EQ(sum, (thread + round) * test_size);
        CHECK_OK(MPIX_Comm_agree(comm, &flag));
        CHECK_EQ(flag, ~(1 << thread));
        CHECK_OK(MPI_Comm_free(&comm));
    }
}

static void communicators_are_built_concurrently(void)
{
    for (int i = 0; i < THREADS; i++)
        CHECK_OK(MPI_Comm_dup(test_comm, &parents[i]));
    in_threads(construct_and_reduce);
    for (int i = 0; i < THREADS; i++)
        CHECK_OK(MPI_Comm_free(&parents[i]));
}

static MPI_Comm doomed;
static MPI_Request awaited;

/* No message arrives that could wake the sleepers. */
static void sleep_or_wake(int thread)
{
    MPI_Request request = awaited;
    MPI_Status status;

    if (thread == 0) {
        test_sleep(20e-3);
        CHECK_OK(MPI_Cancel(&request));
        CHECK_OK(MPIX_Comm_revoke(doomed));
    } else if (thread == 1) {
        CHECK_OK(MPI_Wait(&request, &status));
        CHECK(was_cancelled(&status));
    } else {
        CHECK_CLASS(MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, doomed, &status), REVOKED);
    }
}

static void local_events_wake_other_threads(void)
{
    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &doomed));
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_BYTE, left(), 0, test_comm, &awaited));
    in_threads(sleep_or_wake);
    CHECK_OK(MPI_Comm_free(&doomed));
}

/* The wait has passed the complete send when the cancel makes that active again. */
static void wait_or_cancel(int thread)
{
    MPI_Request requests[2] = {awaited};
    MPI_Status statuses[2];

    if (thread == 0) {
        test_sleep(20e-3);
        CHECK_OK(MPI_Cancel(&requests[0]));
        CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF));
    } else if (thread == 1) {
        CHECK_OK(MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, &requests[1]));
        CHECK_OK(MPI_Waitall(2, requests, statuses));
        CHECK(was_cancelled(&statuses[0]));
    }
}

static void send_is_cancelled_during_a_wait(void)
{
    barrier();
    CHECK_OK(MPI_Isend(NULL, 0, MPI_BYTE, right(), 9, test_comm, &awaited));
    in_threads(wait_or_cancel);
    barrier();
}

static const struct test_case cases[] = {
    TEST_CASE(blocking_calls_overlap),
    TEST_CASE(each_message_is_matched_once),
    TEST_CASE(communicators_are_built_concurrently),
    TEST_CASE(local_events_wake_other_threads),
    TEST_CASE(send_is_cancelled_during_a_wait),
};

TEST_MAIN(cases)
