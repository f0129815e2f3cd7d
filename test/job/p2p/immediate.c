/* Blocking receives whose message may be the next frame in its sender's ring. Each case repeats,
 * since some receives never look there. */
#include "ring.h"

#include <signal.h>
#include <string.h>

enum {
    ROUNDS = 300,
    TAG = 5,
    OTHER_TAG
};

static void send_right(int value, int tag, MPI_Comm comm)
{
    CHECK_OK(MPI_Send(&value, 1, MPI_INT, right(), tag, comm));
}

/* One in three is a wildcard, which only that rank's messages match. */
static int receive_left(int tag, int expected_tag, MPI_Comm comm)
{
    static int calls;
    int source = calls++ % 3 == 0 ? MPI_ANY_SOURCE : left(), value = -1;
    MPI_Status status;

    CHECK_OK(MPI_Recv(&value, 1, MPI_INT, source, tag, comm, &status));
    CHECK_STATUS(status, left(), expected_tag, sizeof value);
    return value;
}

static void other_messages_are_passed_over(void)
{
    MPI_Comm other;

    CHECK_OK(MPI_Comm_dup(test_comm, &other));
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm comm = round % 2 == 0 ? test_comm : other;
        int tag = round % 2 == 0 ? OTHER_TAG : TAG;

        send_right(-round, tag, comm);
        send_right(round, TAG, test_comm);
        CHECK_EQ(receive_left(TAG, TAG, test_comm), round);
        CHECK_EQ(receive_left(MPI_ANY_TAG, tag, comm), -round);
    }
    CHECK_OK(MPI_Comm_free(&other));
}

static void any_tag_takes_no_message_of_a_collective(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        int value = test_rank == 0 ? -round : 1;
        MPI_Request request;

        if (test_rank == 1)
            CHECK_EQ(receive_left(MPI_ANY_TAG, round, test_comm), round);
        CHECK_OK(MPI_Ibcast(&value, 1, MPI_INT, 0, test_comm, &request));
        if (test_rank == 0)
            send_right(round, round, test_comm);
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_EQ(value, -round);
        barrier();
    }
}

static void an_earlier_receive_goes_first(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request request;
        int first = -1;

        CHECK_OK(MPI_Irecv(&first, 1, MPI_INT, MPI_ANY_SOURCE, TAG, test_comm, &request));
        send_right(round, TAG, test_comm);
        send_right(-round, TAG, test_comm);
        CHECK_EQ(receive_left(TAG, TAG, test_comm), -round);
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_EQ(first, round);
    }
}

static void wildcard_reports_each_sender(void)
{
    int *counts = test_alloc((size_t)test_size * sizeof *counts);

    memset(counts, 0, (size_t)test_size * sizeof *counts);
    barrier();
    for (int round = 0; test_rank > 0 && round < ROUNDS; round++)
        CHECK_OK(MPI_Send((int[]){test_rank, round}, 2, MPI_INT, 0, round, test_comm));
    for (int i = 0; test_rank == 0 && i < ROUNDS * (test_size - 1); i++) {
        MPI_Status status;
        int in[2];

        CHECK_OK(MPI_Recv(in, 2, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, test_comm, &status));
        CHECK_STATUS(status, in[0], in[1], sizeof in);
        CHECK_EQ(in[1], counts[in[0]]++);
    }
    barrier();
    free(counts);
}

static void a_long_message_is_truncated(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        int out[2] = {round, round}, in[2] = {-1, -1};

        CHECK_CLASS(MPI_Sendrecv(out, 2, MPI_INT, right(), TAG, in, 1, MPI_INT, left(), TAG,
                                 test_comm, MPI_STATUS_IGNORE),
                    MPI_ERR_TRUNCATE);
        CHECK(in[0] == round && in[1] == -1);
    }
}

/* With a core for each rank, the receiver spins on the ring and the sender may use streaming
 * stores; else the receiver yields between its looks. It must be the last case. */
static void a_killed_sender_leaves_only_whole_messages(void)
{
    static const int sizes[] = {8, 5000, 16000, LONGEST};
    int error = MPI_SUCCESS;
    char *pattern, *in;

    if (test_rank > 1)
        return;
    pattern = test_alloc_pattern(LONGEST + ROUNDS, 1);
    in = test_alloc(LONGEST);
    for (size_t i = 0; error == MPI_SUCCESS; i++) {
        int size = sizes[i % TEST_COUNT_OF(sizes)];
        const char *message = pattern + i % ROUNDS;

        if (test_rank == 1 && i == ROUNDS)
            test_signal_after(SIGKILL, 2e-3);
        if (test_rank == 1) {
            CHECK_OK(MPI_Send(message, size, MPI_BYTE, 0, TAG, test_comm));
            continue;
        }
        error = MPI_Recv(in, size, MPI_BYTE, 1, TAG, test_comm, MPI_STATUS_IGNORE);
        CHECK(error == MPI_SUCCESS ? memcmp(in, message, (size_t)size) == 0 : i >= ROUNDS);
    }
    CHECK_CLASS(error, PROC_FAILED);
    free(in);
    free(pattern);
}

static const struct test_case cases[] = {
    TEST_CASE(other_messages_are_passed_over),
    TEST_CASE(any_tag_takes_no_message_of_a_collective),
    TEST_CASE(an_earlier_receive_goes_first),
    TEST_CASE(wildcard_reports_each_sender),
    TEST_CASE(a_long_message_is_truncated),
    TEST_CASE(a_killed_sender_leaves_only_whole_messages),
};
TEST_MAIN(cases)
