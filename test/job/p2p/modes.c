/* The send modes in their blocking, non-blocking and persistent forms, and the exchanges. */
#include "ring.h"

#include <string.h>

typedef int blocking_send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int request_send(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static const struct mode {
    const char *name;
    blocking_send *blocking;
    request_send *immediate, *persistent;
} modes[] = {
    {"standard", MPI_Send, MPI_Isend, MPI_Send_init},
    {"synchronous", MPI_Ssend, MPI_Issend, MPI_Ssend_init},
    {"ready", MPI_Rsend, MPI_Irsend, MPI_Rsend_init},
    {"buffered", MPI_Bsend, MPI_Ibsend, MPI_Bsend_init},
};

static char out[LONGEST], in[LONGEST];
static char attached[4 * (LONGEST + MPI_BSEND_OVERHEAD)];

static void detach(const void *expected, int expected_size)
{
    void *address = NULL;
    int size = -1;

    CHECK_OK(MPI_Buffer_detach(&address, &size));
    CHECK(address == expected);
    CHECK_EQ(size, expected_size);
}

/* One persistent receive takes a blocking, a non-blocking and two persistent sends. */
static void check_mode(const struct mode *mode, int bytes)
{
    MPI_Request receive, persistent, immediate = MPI_REQUEST_NULL;
    MPI_Status status;

    CHECK_OK(MPI_Recv_init(in, bytes, MPI_BYTE, left(), 3, test_comm, &receive));
    CHECK_OK(mode->persistent(out, bytes, MPI_BYTE, right(), 3, test_comm, &persistent));
    for (int round = 0; round < 4; round++) {
        test_context("%s, %d bytes, round %d", mode->name, bytes, round);
        test_fill(out, bytes, seed_of(test_rank, round));
        CHECK_OK(MPI_Start(&receive));
        barrier();
        if (round == 0)
            CHECK_OK(mode->blocking(out, bytes, MPI_BYTE, right(), 3, test_comm));
        else if (round == 1)
            CHECK_OK(mode->immediate(out, bytes, MPI_BYTE, right(), 3, test_comm, &immediate));
        else
            CHECK_OK(MPI_Startall(1, &persistent));
        CHECK_OK(MPI_Wait(round == 1 ? &immediate : &persistent, MPI_STATUS_IGNORE));
        memset(out, 0, bytes);
        CHECK_OK(MPI_Wait(&receive, &status));
        CHECK_STATUS(status, left(), 3, bytes);
        CHECK_PATTERN(in, bytes, seed_of(left(), round));
    }
    CHECK(immediate == MPI_REQUEST_NULL);
    CHECK_OK(MPI_Request_free(&persistent));
    CHECK_OK(MPI_Request_free(&receive));
    CHECK(persistent == MPI_REQUEST_NULL && receive == MPI_REQUEST_NULL);
}

static void every_mode_and_form(void)
{
    CHECK_OK(MPI_Buffer_attach(attached, sizeof attached));
    for (size_t mode = 0; mode < TEST_COUNT_OF(modes); mode++) {
        check_mode(&modes[mode], 0);
        for (int path = 0; path < PATHS; path++)
            check_mode(&modes[mode], path_sizes[path]);
    }
    detach(attached, sizeof attached);
}

static void synchronous_send_waits_for_its_receive(void)
{
    for (int bytes = 0; bytes <= 3000; bytes += 1500) {
        MPI_Request request;
        int done = 1;

        CHECK_OK(MPI_Issend(out, bytes, MPI_BYTE, right(), 0, test_comm, &request));
        CHECK_OK(MPI_Probe(left(), 0, test_comm, MPI_STATUS_IGNORE));
        barrier();
        CHECK_OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
        CHECK(!done);
        barrier();
        CHECK_OK(MPI_Recv(in, bytes, MPI_BYTE, left(), 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
}

static void send_buffered(int messages)
{
    for (int i = 0; i < messages; i++) {
        test_fill(out, LONGEST, seed_of(test_rank, i));
        CHECK_OK(MPI_Bsend(out, LONGEST, MPI_BYTE, right(), 0, test_comm));
    }
}

static void receive_buffered(int messages)
{
    barrier();
    for (int i = 0; i < messages; i++) {
        CHECK_OK(MPI_Recv(in, LONGEST, MPI_BYTE, left(), 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_PATTERN(in, LONGEST, seed_of(left(), i));
    }
}

static void buffered_send_is_local(void)
{
    CHECK_CLASS(MPI_Bsend(out, LONGEST, MPI_BYTE, right(), 0, test_comm), MPI_ERR_BUFFER);
    CHECK_OK(MPI_Buffer_attach(attached, sizeof attached));
    CHECK_CLASS(MPI_Buffer_attach(in, sizeof in), MPI_ERR_BUFFER);
    for (int round = 0; round < 2; round++) {
        send_buffered(4);
        CHECK_CLASS(MPI_Bsend(out, LONGEST, MPI_BYTE, right(), 0, test_comm), MPI_ERR_BUFFER);
        receive_buffered(4);
        CHECK_OK(MPI_Buffer_flush());
    }
    detach(attached, sizeof attached);
}

static void automatic_and_communicator_buffers(void)
{
    MPI_Request flush;
    void *address;
    int size;

    CHECK_OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    send_buffered(6);
    CHECK_OK(MPI_Buffer_iflush(&flush));
    receive_buffered(6);
    CHECK_OK(MPI_Wait(&flush, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Buffer_detach(&address, &size));
    CHECK(address == MPI_BUFFER_AUTOMATIC);

    CHECK_OK(MPI_Comm_attach_buffer(test_comm, attached, sizeof attached));
    send_buffered(4);
    CHECK_OK(MPI_Comm_iflush_buffer(test_comm, &flush));
    receive_buffered(4);
    CHECK_OK(MPI_Wait(&flush, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Comm_flush_buffer(test_comm));
    CHECK_OK(MPI_Comm_detach_buffer(test_comm, &address, &size));
    CHECK(address == attached && size == sizeof attached);
}

static void exchange(int form, int bytes, MPI_Status *status)
{
    MPI_Request request;

    if (form == 0)
        CHECK_OK(MPI_Sendrecv(out, bytes, MPI_BYTE, right(), test_rank, in, LONGEST, MPI_BYTE,
                              left(), MPI_ANY_TAG, test_comm, status));
    else if (form == 1)
        CHECK_OK(MPI_Sendrecv_replace(out, bytes, MPI_BYTE, right(), test_rank, left(), left(),
                                      test_comm, status));
    else if (form == 2)
        CHECK_OK(MPI_Isendrecv(out, bytes, MPI_BYTE, right(), test_rank, in, LONGEST, MPI_BYTE,
                               MPI_ANY_SOURCE, left(), test_comm, &request));
    else
        CHECK_OK(MPI_Isendrecv_replace(out, bytes, MPI_BYTE, right(), test_rank, left(), left(),
                                       test_comm, &request));
    if (form >= 2)
        CHECK_OK(MPI_Wait(&request, status));
}

static void every_exchange(void)
{
    for (int i = 0; i < 4 * PATHS; i++) {
        int form = i / PATHS, bytes = path_sizes[i % PATHS];
        MPI_Status status;

        test_context("form %d, %d bytes", form, bytes);
        test_fill(out, bytes, seed_of(test_rank, i));
        exchange(form, bytes, &status);
        CHECK_STATUS(status, left(), left(), bytes);
        CHECK_PATTERN(form % 2 ? out : in, bytes, seed_of(left(), i));
    }
}

static void operations_outlive_their_handles(void)
{
    MPI_Request send, receive;
    MPI_Comm comm;

    CHECK_OK(MPI_Comm_dup(test_comm, &comm));
    test_fill(out, LONGEST, test_rank);
    CHECK_OK(MPI_Isend(out, LONGEST, MPI_BYTE, right(), 0, comm, &send));
    CHECK_OK(MPI_Request_free(&send));
    CHECK_OK(MPI_Recv_init(in, LONGEST, MPI_BYTE, left(), 0, comm, &receive));
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK_OK(MPI_Start(&receive));
    CHECK_OK(MPI_Wait(&receive, MPI_STATUS_IGNORE));
    CHECK_PATTERN(in, LONGEST, left());
    CHECK_OK(MPI_Request_free(&receive));
    barrier();
}

/* The fragments of an earlier message take the room in which a blocked send has packed its first.
 */
static void fragments_pass_a_blocked_send(void)
{
    enum {
        BLOCK = 16 << 10,
        BYTES = 16 * BLOCK, /* keeps the fragments aligned in the ring */
        FEWEST = 130,       /* more than the outbox holds */
        MOST = FEWEST + 16
    };
    char *blocks = test_alloc((size_t)2 * MOST * BLOCK);

    for (int count = FEWEST; count < MOST && test_size > 1 && test_rank < 2; count++) {
        MPI_Datatype strided;
        MPI_Request earlier;

        CHECK_OK(MPI_Type_vector(count, BLOCK, 2 * BLOCK, MPI_BYTE, &strided));
        CHECK_OK(MPI_Type_commit(&strided));
        if (test_rank == 0) {
            test_fill(in, BYTES, count);
            CHECK_OK(MPI_Isend(blocks, 1, strided, 1, 0, test_comm, &earlier));
            CHECK_OK(MPI_Send(in, BYTES, MPI_BYTE, 1, 1, test_comm));
            CHECK_OK(MPI_Wait(&earlier, MPI_STATUS_IGNORE));
        } else {
            CHECK_OK(MPI_Probe(0, 1, test_comm, MPI_STATUS_IGNORE));
            CHECK_OK(MPI_Recv(blocks, 1, strided, 0, 0, test_comm, MPI_STATUS_IGNORE));
            CHECK_OK(MPI_Recv(in, BYTES, MPI_BYTE, 0, 1, test_comm, MPI_STATUS_IGNORE));
            CHECK_PATTERN(in, BYTES, count);
        }
        CHECK_OK(MPI_Type_free(&strided));
    }
    free(blocks);
}

/* Last, because MPI_Finalize must deliver what rank 0 has only buffered. */
static void finalize_delivers_buffered_sends(void)
{
    if (test_rank == 0 && test_size > 1) {
        CHECK_OK(MPI_Buffer_attach(attached, sizeof attached));
        send_buffered(1);
    } else if (test_rank == 1) {
        let_others_block();
        CHECK_OK(MPI_Recv(in, LONGEST, MPI_BYTE, 0, 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_PATTERN(in, LONGEST, seed_of(0, 0));
    }
}

static const struct test_case cases[] = {
    TEST_CASE(every_mode_and_form),
    TEST_CASE(synchronous_send_waits_for_its_receive),
    TEST_CASE(buffered_send_is_local),
    TEST_CASE(automatic_and_communicator_buffers),
    TEST_CASE(every_exchange),
    TEST_CASE(operations_outlive_their_handles),
    TEST_CASE(fragments_pass_a_blocked_send),
    TEST_CASE(finalize_delivers_buffered_sends),
};

TEST_MAIN(cases)
