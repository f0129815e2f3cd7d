/* Sizes, order, wildcards, probes and cancellation. */
#include "ring.h"

#include <string.h>

enum {
    GUARD = 64
};

/* The buffers are misaligned, the receive has room to spare, and that room must stay untouched. */
static void pass_round(int bytes, bool posted_first)
{
    char *out = test_alloc(bytes + 1), *in = test_alloc(bytes + GUARD + 3);
    MPI_Request send, receive;
    MPI_Status status;

    test_context("%d bytes, %s", bytes, posted_first ? "posted first" : "unexpected");
    test_fill(out + 1, bytes, seed_of(test_rank, bytes));
    test_fill(in + 3 + bytes, GUARD, 0);
    if (posted_first) {
        CHECK_OK(MPI_Irecv(in + 3, bytes + GUARD, MPI_BYTE, left(), 7, test_comm, &receive));
        barrier();
        CHECK_OK(MPI_Send(out + 1, bytes, MPI_BYTE, right(), 7, test_comm));
        CHECK_OK(MPI_Wait(&receive, &status));
    } else {
        CHECK_OK(MPI_Isend(out + 1, bytes, MPI_BYTE, right(), 7, test_comm, &send));
        CHECK_OK(MPI_Probe(left(), 7, test_comm, &status));
        CHECK_STATUS(status, left(), 7, bytes);
        CHECK_OK(MPI_Recv(in + 3, bytes + GUARD, MPI_BYTE, left(), 7, test_comm, &status));
        CHECK_OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
    }
    CHECK_STATUS(status, left(), 7, bytes);
    CHECK_PATTERN(in + 3, bytes, seed_of(left(), bytes));
    CHECK_PATTERN(in + 3 + bytes, GUARD, 0);
    free(in);
    free(out);
}

/* Limits lie at powers of two, less a header. */
static void every_size(void)
{
    static const int offsets[] = {-64, -33, -32, -1, 0, 1};

    for (int posted_first = 0; posted_first <= 1; posted_first++) {
        for (int bytes = 0; bytes <= 130; bytes++)
            pass_round(bytes, posted_first);
        for (int power = 256; power <= 1 << 19; power *= 2)
            for (size_t i = 0; i < TEST_COUNT_OF(offsets); i++)
                pass_round(power + offsets[i], posted_first);
        pass_round((5 << 20) + 3, posted_first);
    }
}

static void messages_do_not_overtake(void)
{
    enum {
        MESSAGES = 200
    };
    MPI_Request sends[MESSAGES];
    char *outs[MESSAGES], *in = test_alloc(LONGEST);
    int sizes[MESSAGES];
    uint64_t state = 1;
    MPI_Status status;

    for (int i = 0; i < MESSAGES; i++) {
        sizes[i] = (int)(test_random(&state) % path_sizes[test_random(&state) % PATHS]);
        outs[i] = test_alloc_pattern(sizes[i], seed_of(test_rank, i));
        CHECK_OK(MPI_Isend(outs[i], sizes[i], MPI_BYTE, right(), i % 3, test_comm, &sends[i]));
    }
    for (int i = 0; i < MESSAGES; i++) {
        CHECK_OK(MPI_Recv(in, LONGEST, MPI_BYTE, i & 1 ? MPI_ANY_SOURCE : left(),
                          i & 2 ? MPI_ANY_TAG : i % 3, test_comm, &status));
        CHECK_STATUS(status, left(), i % 3, sizes[i]);
        CHECK_PATTERN(in, sizes[i], seed_of(left(), i));
    }
    CHECK_OK(MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE));
    for (int i = 0; i < MESSAGES; i++)
        free(outs[i]);
    free(in);
    barrier();
}

static void receives_match_in_order_of_posting(void)
{
    enum {
        RECEIVES = 64
    };
    MPI_Request requests[RECEIVES];
    int values[RECEIVES];
    uint64_t state = 2;

    for (int i = 0; i < RECEIVES; i++) {
        uint64_t wild = test_random(&state);

        CHECK_OK(MPI_Irecv(&values[i], 1, MPI_INT, wild & 1 ? MPI_ANY_SOURCE : left(),
                           wild & 2 ? MPI_ANY_TAG : 5, test_comm, &requests[i]));
    }
    barrier();
    for (int i = 0; i < RECEIVES; i++)
        send_int(i, right(), 5);
    CHECK_OK(MPI_Waitall(RECEIVES, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < RECEIVES; i++)
        CHECK_EQ(values[i], i);
    barrier();
}

static void tags_and_communicators_select(void)
{
    int *upper_bound, found, value = -1;
    MPI_Comm other;

    CHECK_OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &upper_bound, &found));
    CHECK(found && *upper_bound >= 32767);
    CHECK_OK(MPI_Comm_split(test_comm, 0, -test_rank, &other));
    CHECK_OK(MPI_Send(&test_rank, 1, MPI_INT, test_size - 1 - right(), 0, other));
    send_int(100, right(), 0);
    send_int(101, right(), *upper_bound);
    send_int(102, right(), 65536);
    CHECK_EQ(receive_int(left(), 65536), 102);
    CHECK_EQ(receive_int(MPI_ANY_SOURCE, *upper_bound), 101);
    CHECK_EQ(receive_int(left(), MPI_ANY_TAG), 100);
    CHECK_OK(MPI_Recv(&value, 1, MPI_INT, test_size - 1 - left(), 0, other, MPI_STATUS_IGNORE));
    CHECK_EQ(value, left());
    CHECK_OK(MPI_Comm_free(&other));
    barrier();
}

static void wildcard_keeps_each_senders_order(void)
{
    int *next = test_alloc(test_size * sizeof(int)), value;
    MPI_Status status;

    for (int i = 0; i < 100; i++)
        send_int(i, 0, i);
    for (int i = 0; test_rank == 0 && i < 100 * test_size; i++) {
        CHECK_OK(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, test_comm, &status));
        CHECK_EQ(value, next[status.MPI_SOURCE]++);
        CHECK_EQ(status.MPI_TAG, value);
    }
    free(next);
    barrier();
}

static void matched_probe_takes_the_message(void)
{
    for (int path = 0; path < PATHS; path++) {
        int bytes = path_sizes[path], found = 0;
        char *out = test_alloc_pattern(bytes + 1, test_rank), *in = test_alloc(bytes + 1);
        MPI_Request sends[2], receive;
        MPI_Message first, second;
        MPI_Status status;

        CHECK_OK(MPI_Isend(out, bytes, MPI_BYTE, right(), 1, test_comm, &sends[0]));
        CHECK_OK(MPI_Isend(out, bytes + 1, MPI_BYTE, right(), 1, test_comm, &sends[1]));
        CHECK_OK(MPI_Mprobe(MPI_ANY_SOURCE, 1, test_comm, &first, &status));
        CHECK_STATUS(status, left(), 1, bytes);
        while (!found)
            CHECK_OK(MPI_Improbe(left(), MPI_ANY_TAG, test_comm, &found, &second, &status));
        CHECK_STATUS(status, left(), 1, bytes + 1);
        CHECK_OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, test_comm, &found, &status));
        CHECK(!found);

        CHECK_OK(MPI_Imrecv(in, bytes + 1, MPI_BYTE, &second, &receive));
        CHECK_OK(MPI_Wait(&receive, &status));
        CHECK_STATUS(status, left(), 1, bytes + 1);
        CHECK_PATTERN(in, bytes + 1, left());
        memset(in, 0, bytes);
        CHECK_OK(MPI_Mrecv(in, bytes, MPI_BYTE, &first, &status));
        CHECK_STATUS(status, left(), 1, bytes);
        CHECK_PATTERN(in, bytes, left());
        CHECK(first == MPI_MESSAGE_NULL && second == MPI_MESSAGE_NULL);
        CHECK_OK(MPI_Waitall(2, sends, MPI_STATUSES_IGNORE));
        free(in);
        free(out);
        barrier();
    }
}

static void cancelled_receive_takes_nothing(void)
{
    MPI_Request request;
    MPI_Status status;
    int value = -1;

    CHECK_OK(MPI_Irecv(&value, 1, MPI_INT, left(), 0, test_comm, &request));
    CHECK_OK(MPI_Cancel(&request));
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK(was_cancelled(&status));
    barrier();
    send_int(1, right(), 0);
    CHECK_EQ(receive_int(left(), 0), 1);
    CHECK_EQ(value, -1);

    test_context("too late");
    CHECK_OK(MPI_Irecv(&value, 1, MPI_INT, left(), 0, test_comm, &request));
    send_int(2, right(), 0);
    send_int(3, right(), 1);
    CHECK_EQ(receive_int(left(), 1), 3);
    CHECK_OK(MPI_Cancel(&request));
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK(!was_cancelled(&status));
    CHECK_EQ(value, 2);
}

/* A send is either cancelled or delivered, and its wait returns without a receive. */
static void cancelled_send_is_all_or_nothing(void)
{
    char *buffer = test_alloc(LONGEST);

    for (int i = 0; i < 2 * PATHS; i++) {
        int bytes = path_sizes[i / 2], found;
        MPI_Request request;
        MPI_Status status;
        bool cancelled;

        test_context("%d bytes, %s", bytes, i % 2 ? "synchronous" : "standard");
        CHECK_OK((i % 2 ? MPI_Issend : MPI_Isend)(buffer, bytes, MPI_BYTE, right(), 0, test_comm,
                                                  &request));
        CHECK_OK(MPI_Cancel(&request));
        CHECK_OK(MPI_Wait(&request, &status));
        send_int(was_cancelled(&status), right(), 1);
        cancelled = receive_int(left(), 1);
        CHECK(cancelled || i % 2 == 0);
        if (!cancelled)
            CHECK_OK(MPI_Recv(buffer, bytes, MPI_BYTE, left(), 0, test_comm, &status));
        CHECK_OK(MPI_Iprobe(left(), 0, test_comm, &found, &status));
        CHECK(!found);
        barrier();
    }
    free(buffer);
}

static void null_process(void)
{
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    int value = 5, found = 0;

    CHECK_OK(MPI_Ssend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, test_comm));
    CHECK_OK(MPI_Bsend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, test_comm));
    CHECK_OK(MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, test_comm, &status));
    CHECK_STATUS(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    CHECK_OK(MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, test_comm, &request));
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK_STATUS(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    CHECK_OK(MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, test_comm,
                                  &status));
    CHECK_STATUS(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    CHECK_OK(MPI_Iprobe(MPI_PROC_NULL, 0, test_comm, &found, &status));
    CHECK(found);
    CHECK_STATUS(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    CHECK_OK(MPI_Mprobe(MPI_PROC_NULL, 0, test_comm, &message, &status));
    CHECK(message == MPI_MESSAGE_NO_PROC);
    CHECK_OK(MPI_Mrecv(&value, 1, MPI_INT, &message, &status));
    CHECK(message == MPI_MESSAGE_NULL);
    CHECK_STATUS(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    CHECK_EQ(value, 5);
}

static MPI_Datatype strided(int blocks, int length, int stride)
{
    MPI_Datatype type;

    CHECK_OK(MPI_Type_vector(blocks, length, stride, MPI_INT, &type));
    CHECK_OK(MPI_Type_commit(&type));
    return type;
}

/* Blocks of 3 meet blocks of 2, and each type is freed while its operation is pending. */
static void layouts_may_differ(void)
{
    for (int ints = 6; ints <= 600000; ints *= 10) {
        int *out = test_alloc(sizeof(int) * ints * 2), *in = test_alloc(sizeof(int) * ints * 2);
        MPI_Datatype threes = strided(ints / 3, 3, 5), twos = strided(ints / 2, 2, 4);
        MPI_Request requests[2];

        test_context("%d ints", ints);
        for (int i = 0; i < ints; i++)
            out[i / 3 * 5 + i % 3] = i + 1 + test_rank;
        CHECK_OK(MPI_Isend(out, 1, threes, right(), 0, test_comm, &requests[0]));
        CHECK_OK(MPI_Irecv(in, 1, twos, left(), 0, test_comm, &requests[1]));
        CHECK_OK(MPI_Type_free(&threes));
        CHECK_OK(MPI_Type_free(&twos));
        CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
        for (int i = 0; i < 2 * ints; i++)
            CHECK_EQ(in[i], i % 4 < 2 ? i / 4 * 2 + i % 4 + 1 + left() : 0);
        free(in);
        free(out);
    }
}

static void message_may_end_within_an_element(void)
{
    int out[5] = {1, 2, 3, 4, 5}, in[12] = {0}, count;
    MPI_Datatype type = strided(2, 2, 4);
    MPI_Status status;

    CHECK_OK(MPI_Sendrecv(out, 5, MPI_INT, right(), 0, in, 2, type, left(), 0, test_comm, &status));
    CHECK(memcmp(in, (int[12]){1, 2, 0, 0, 3, 4, 5}, sizeof in) == 0);
    CHECK_OK(MPI_Get_count(&status, type, &count));
    CHECK_EQ(count, MPI_UNDEFINED);
    CHECK_OK(MPI_Get_elements(&status, type, &count));
    CHECK_EQ(count, 5);
    CHECK_OK(MPI_Type_free(&type));
}

/* Of three short messages with one envelope, the first is matched and the second is not. */
static void short_send_is_cancelled_unless_matched(void)
{
    static const int values[] = {10, 11, 12};
    MPI_Request requests[3];
    MPI_Status statuses[3];

    for (int i = 0; i < 3; i++)
        CHECK_OK(MPI_Isend(&values[i], 1, MPI_INT, right(), 5, test_comm, &requests[i]));
    CHECK_EQ(receive_int(left(), 5), 10);
    CHECK_OK(MPI_Barrier(test_comm));
    CHECK_OK(MPI_Cancel(&requests[0]));
    CHECK_OK(MPI_Cancel(&requests[1]));
    CHECK_OK(MPI_Waitall(2, requests, statuses));
    CHECK(!was_cancelled(&statuses[0]) && was_cancelled(&statuses[1]));
    CHECK_OK(MPI_Barrier(test_comm));
    CHECK_EQ(receive_int(left(), 5), 12);
    CHECK_OK(MPI_Wait(&requests[2], MPI_STATUS_IGNORE));
}

static void exchange_that_has_received_is_not_cancelled(void)
{
    MPI_Request request;
    MPI_Status status;
    int got = 0;

    CHECK_OK(MPI_Send(&(int){1}, 1, MPI_INT, left(), 6, test_comm));
    CHECK_OK(MPI_Probe(right(), 6, test_comm, &status));
    CHECK_OK(MPI_Isendrecv(&(int){2}, 1, MPI_INT, right(), 7, &got, 1, MPI_INT, right(), 6,
                           test_comm, &request));
    CHECK_OK(MPI_Cancel(&request));
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK(!was_cancelled(&status) && got == 1);
    barrier();
    CHECK_EQ(receive_int(left(), 7), 2);
}

static void cancel_turns_no_success_into_an_error(void)
{
    MPI_Request request;
    MPI_Comm comm;

    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
    CHECK_OK(MPI_Isend(NULL, 0, MPI_INT, 0, 0, comm, &request));
    CHECK_OK(MPI_Cancel(&request));
    CHECK_OK(MPIX_Comm_revoke(comm));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Comm_free(&comm));
}

static const struct test_case cases[] = {
    TEST_CASE(every_size),
    TEST_CASE(messages_do_not_overtake),
    TEST_CASE(receives_match_in_order_of_posting),
    TEST_CASE(tags_and_communicators_select),
    TEST_CASE(wildcard_keeps_each_senders_order),
    TEST_CASE(matched_probe_takes_the_message),
    TEST_CASE(cancelled_receive_takes_nothing),
    TEST_CASE(cancelled_send_is_all_or_nothing),
    TEST_CASE(short_send_is_cancelled_unless_matched),
    TEST_CASE(exchange_that_has_received_is_not_cancelled),
    TEST_CASE(cancel_turns_no_success_into_an_error),
    TEST_CASE(null_process),
    TEST_CASE(layouts_may_differ),
    TEST_CASE(message_may_end_within_an_element),
};

TEST_MAIN(cases)
