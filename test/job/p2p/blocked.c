/* Every blocking call ends when its peer dies or its communicator is revoked, whether that happens
 * during the call or before it. Each call has a thread of its own with TEST_THREADS, and otherwise
 * a rank of its own. All wait for rank 0, which never answers. */
#include "ring.h"

#include <pthread.h>

static const char large[LARGE];

#define FROM_ROOT NULL, 0, MPI_BYTE, 0, 0, test_comm
#define LARGE_TO_ROOT large, LARGE, MPI_BYTE, 0, 0, test_comm

static int call_send(void)
{
    return MPI_Send(LARGE_TO_ROOT);
}

static int call_ssend(void)
{
    return MPI_Ssend(large, 1, MPI_BYTE, 0, 0, test_comm);
}

static int call_recv(void)
{
    return MPI_Recv(FROM_ROOT, MPI_STATUS_IGNORE);
}

static int call_probe(void)
{
    return MPI_Probe(0, 0, test_comm, MPI_STATUS_IGNORE);
}

static int call_mprobe(void)
{
    MPI_Message message;

    return MPI_Mprobe(MPI_ANY_SOURCE, 0, test_comm, &message, MPI_STATUS_IGNORE);
}

/* Only the send can fail. */
static int call_sendrecv(void)
{
    return MPI_Sendrecv(large, LARGE, MPI_BYTE, 0, 0, NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0,
                        test_comm, MPI_STATUS_IGNORE);
}

/* Only the receive can fail. */
static int call_sendrecv_replace(void)
{
    int value = 0;

    return MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 0, 0, 0, test_comm,
                                MPI_STATUS_IGNORE);
}

static int call_wait(void)
{
    MPI_Request request;

    CHECK_OK(MPI_Isendrecv(large, LARGE, MPI_BYTE, 0, 0, FROM_ROOT, &request));
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int call_waitany(void)
{
    MPI_Request request;
    int index, error;

    CHECK_OK(MPI_Send_init(LARGE_TO_ROOT, &request));
    CHECK_OK(MPI_Start(&request));
    error = MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE);
    CHECK_OK(MPI_Request_free(&request));
    return error;
}

static int call_waitall(void)
{
    MPI_Request request;
    MPI_Status status;

    CHECK_OK(MPI_Irecv(FROM_ROOT, &request));
    CHECK_CLASS(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
    return status.MPI_ERROR;
}

static int call_waitsome(void)
{
    MPI_Request request;
    MPI_Status status;
    int count, index;

    CHECK_OK(MPI_Issend(LARGE_TO_ROOT, &request));
    CHECK_CLASS(MPI_Waitsome(1, &request, &count, &index, &status), MPI_ERR_IN_STATUS);
    return status.MPI_ERROR;
}

static int (*const calls[])(void) = {
    call_send,
    call_ssend,
    call_recv,
    call_probe,
    call_mprobe,
    call_sendrecv,
    call_sendrecv_replace,
    call_wait,
    call_waitany,
    call_waitall,
    call_waitsome,
};

enum {
    CALLS = TEST_COUNT_OF(calls)
};

static int expected_class;

static void *make_call(void *entry)
{
    int (*const *call)(void) = entry;

    test_context("call %d", (int)(call - calls));
    CHECK_CLASS((*call)(), expected_class);
    CHECK_CLASS((*call)(), expected_class);
    return NULL;
}

static void make_calls(int class)
{
    pthread_t threads[CALLS];
    int level;

    expected_class = class;
    CHECK_OK(MPI_Query_thread(&level));
    if (level < MPI_THREAD_MULTIPLE) {
        CHECK_EQ(test_size, CALLS + 1);
        make_call((void *)&calls[test_rank - 1]);
        return;
    }
    for (int i = 0; i < CALLS; i++)
        CHECK(pthread_create(&threads[i], NULL, make_call, (void *)&calls[i]) == 0);
    for (int i = 0; i < CALLS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

/* A buffered send has succeeded already, so the detach may or may not report its outcome. */
static void check_calls_end(int class)
{
    static char attached[LARGE + MPI_BSEND_OVERHEAD];
    void *address = NULL;
    int size;

    CHECK_OK(MPI_Buffer_attach(attached, sizeof attached));
    if (test_rank != 0)
        CHECK_OK(MPI_Bsend(LARGE_TO_ROOT));
    meet();
    if (test_rank == 0) {
        test_sleep(20e-3);
        if (class == PROC_FAILED)
            test_die();
        CHECK_OK(MPIX_Comm_revoke(test_comm));
    } else {
        make_calls(class);
    }
    CHECK_CLASS_EITHER(MPI_Buffer_detach(&address, &size), MPI_SUCCESS, class);
    CHECK(address == attached);
}

/* Each of the four flush calls has a rank of its own. The loss of the message is not reported. */
static void check_flushes_end(int class)
{
    bool of_comm = test_rank > 2;
    MPI_Request request = MPI_REQUEST_NULL;
    void *address;
    int size, done = 0;

    CHECK_OK(of_comm ? MPI_Comm_attach_buffer(test_comm, MPI_BUFFER_AUTOMATIC, 0)
                     : MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    if (test_rank != 0)
        CHECK_OK(MPI_Bsend(LARGE_TO_ROOT));
    if (test_rank % 2 == 1) {
        CHECK_OK(of_comm ? MPI_Comm_iflush_buffer(test_comm, &request)
                         : MPI_Buffer_iflush(&request));
        CHECK_OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
        CHECK(!done);
    }
    meet();
    if (test_rank == 0) {
        let_others_block();
        if (class == PROC_FAILED)
            test_die();
        CHECK_OK(MPIX_Comm_revoke(test_comm));
    } else if (test_rank % 2 == 1) {
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    } else {
        CHECK_OK(of_comm ? MPI_Comm_flush_buffer(test_comm) : MPI_Buffer_flush());
    }
    /* Nothing else could have ended the flush, so its cause is known here. */
    CHECK_CLASS(MPI_Send(NULL, 0, MPI_BYTE, 0, 0, test_comm), class);
    CHECK_OK(of_comm ? MPI_Comm_detach_buffer(test_comm, &address, &size)
                     : MPI_Buffer_detach(&address, &size));
}

static void revoke_ends_every_flush(void)
{
    check_flushes_end(REVOKED);
}

static void death_ends_every_flush(void)
{
    check_flushes_end(PROC_FAILED);
}

static void revoke_ends_every_call(void)
{
    check_calls_end(REVOKED);
}

static void death_ends_every_call(void)
{
    check_calls_end(PROC_FAILED);
}

static const struct test_case cases[] = {
    TEST_CASE(revoke_ends_every_call),
    TEST_CASE(death_ends_every_call),
    TEST_CASE_ON(5, revoke_ends_every_flush),
    TEST_CASE_ON(5, death_ends_every_flush),
};

TEST_MAIN_POOL(cases)
