/* The draining state, on the mock only: a revoke or a process failure ends an operation of the
 * subject while its device is stalled. Fragments are 64 KiB.
 * usage: drain [stuck] [CASE...]; with `stuck` the device never resumes. */
#include "device.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum role {
    SUBJECT,
    PEER,
    BYSTANDER
};

enum operation {
    SEND,
    RECEIVE,
    ALLREDUCE
};

enum form {
    NONBLOCKING,
    BLOCKING
};

enum {
    SIZE = 2 << 20,
    COUNT = SIZE / sizeof(int),
    PIPELINE_DEPTH = 4,
    /* The peer's device stalls after these. */
    PEER_FRAGMENTS = 2,
    ROUND_TRIPS = 20,
    UNSENT_TAG = 1
};

/* The operation of the subject or the peer, on a communicator of these two. */
struct call {
    enum operation operation;
    enum form form;
    MPI_Comm pair;
    void *buffer;
    MPI_Request request;
    pthread_t thread; /* in which a blocking call runs */
    atomic_bool has_returned;
    int error;
    long work_at_return;
};

static long pending_work(void)
{
    return DRIVER(mock_pending_work)();
}

static void signal_to(enum role role)
{
    CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, role, 0, test_comm));
}

static void await_signal(enum role role)
{
    CHECK_OK(MPI_Recv(NULL, 0, MPI_BYTE, role, 0, test_comm, MPI_STATUS_IGNORE));
}

static void *run_blocking(void *argument)
{
    struct call *call = argument;

    if (call->operation == ALLREDUCE)
        call->error =
            MPI_Allreduce(MPI_IN_PLACE, call->buffer, COUNT, MPI_INT, MPI_BXOR, call->pair);
    else if (call->operation == SEND)
        call->error = MPI_Send(call->buffer, COUNT, MPI_INT, PEER, 0, call->pair);
    else
        call->error =
            MPI_Recv(call->buffer, COUNT, MPI_INT, PEER, 0, call->pair, MPI_STATUS_IGNORE);
    call->work_at_return = pending_work();
    call->has_returned = true;
    return NULL;
}

/* A blocking collective matches only a blocking one. */
static bool blocks(const struct call *call)
{
    return call->form == BLOCKING && (test_rank == SUBJECT || call->operation == ALLREDUCE);
}

static void start(struct call *call)
{
    int other = test_rank == SUBJECT ? PEER : SUBJECT;

    if (blocks(call))
        CHECK_EQ(pthread_create(&call->thread, NULL, run_blocking, call), 0);
    else if (call->operation == ALLREDUCE)
        CHECK_OK(MPI_Iallreduce(MPI_IN_PLACE, call->buffer, COUNT, MPI_INT, MPI_BXOR, call->pair,
                                &call->request));
    else if ((call->operation == SEND) == (test_rank == SUBJECT))
        CHECK_OK(MPI_Isend(call->buffer, COUNT, MPI_INT, other, 0, call->pair, &call->request));
    else
        CHECK_OK(MPI_Irecv(call->buffer, COUNT, MPI_INT, other, 0, call->pair, &call->request));
}

static int finish(struct call *call)
{
    if (blocks(call)) {
        CHECK_EQ(pthread_join(call->thread, NULL), 0);
    } else {
        call->error = MPI_Wait(&call->request, MPI_STATUS_IGNORE);
        call->work_at_return = pending_work();
    }
    return call->error;
}

/* MPI_Waitall must notice an error that completes behind a request which never does. */
static int finish_in_waitall(struct call *call)
{
    MPI_Request requests[] = {MPI_REQUEST_NULL, call->request};
    MPI_Status statuses[2];

    CHECK_OK(MPI_Irecv(NULL, 0, MPI_BYTE, BYSTANDER, UNSENT_TAG, test_comm, &requests[0]));
    CHECK_CLASS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    call->work_at_return = pending_work();
    CHECK_OK(MPI_Cancel(&requests[0]));
    CHECK_OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    return statuses[1].MPI_ERROR;
}

static void check_incomplete(struct call *call)
{
    int is_done = call->has_returned;

    if (!blocks(call))
        CHECK_OK(MPI_Test(&call->request, &is_done, MPI_STATUS_IGNORE));
    CHECK(!is_done);
}

static void open_call(struct call *call)
{
    CHECK_OK(MPI_Comm_split(test_comm, test_rank == BYSTANDER, 0, &call->pair));
    device_warm_up();
    call->buffer = place_alloc_pattern(DEVICE, SIZE, test_rank);
    CU(cuCtxSynchronize, );
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
}

static void close_call(struct call *call)
{
    place_free(DEVICE, call->buffer);
    CHECK_OK(MPI_Comm_free(&call->pair));
}

/* Starts the subject's call, and has the peer end it once all possible work is in the streams. */
static void start_and_interrupt(struct call *call, int error)
{
    long work = (call->operation != RECEIVE ? PIPELINE_DEPTH : 0) +
                (call->operation != SEND ? PEER_FRAGMENTS : 0);

    DRIVER(mock_stall)(0, false);
    start(call);
    PROGRESS_UNTIL(pending_work() >= work);
    CHECK_EQ(pending_work(), work);
    signal_to(PEER);
    if (error == MPIX_ERR_REVOKED)
        test_await_revoke(call->pair);
    else
        test_await_death(test_comm, PEER);
}

static void be_peer(struct call *call, int error)
{
    DRIVER(mock_stall)(PEER_FRAGMENTS, false);
    start(call);
    await_signal(SUBJECT);
    if (error == MPIX_ERR_PROC_FAILED)
        test_die();
    CHECK_OK(MPIX_Comm_revoke(call->pair));
    DRIVER(mock_resume)();
    CHECK_CLASS(finish(call), MPIX_ERR_REVOKED);
}

static void be_subject(struct call *call, int error)
{
    start_and_interrupt(call, error);
    for (int i = 0; i < ROUND_TRIPS; i++) {
        signal_to(BYSTANDER);
        await_signal(BYSTANDER);
        check_incomplete(call);
    }
    DRIVER(mock_resume)();
    CHECK_CLASS(blocks(call) ? finish(call) : finish_in_waitall(call), error);
    CHECK_EQ(call->work_at_return, 0);
    place_fill(call->buffer, SIZE, 7);
    signal_to(BYSTANDER);
    await_signal(BYSTANDER);
    CU(cuCtxSynchronize, );
    CHECK_PLACE_PATTERN(call->buffer, SIZE, 7);
}

static void drain(enum operation operation, enum form form, int error)
{
    struct call call = {operation, form};

    test_context("operation %d, form %d", operation, form);
    open_call(&call);
    if (test_rank == SUBJECT)
        be_subject(&call, error);
    else if (test_rank == PEER)
        be_peer(&call, error);
    for (int i = 0; test_rank == BYSTANDER && i <= ROUND_TRIPS; i++) {
        await_signal(SUBJECT);
        signal_to(SUBJECT);
    }
    close_call(&call);
}

static void revoke_drains(void)
{
    for (enum operation operation = SEND; operation <= ALLREDUCE; operation++) {
        drain(operation, NONBLOCKING, MPIX_ERR_REVOKED);
        drain(operation, BLOCKING, MPIX_ERR_REVOKED);
    }
}

#define FAILURE_CASE(name, operation, form)                                                        \
    static void name(void)                                                                         \
    {                                                                                              \
        drain(operation, form, MPIX_ERR_PROC_FAILED);                                              \
    }
FAILURE_CASE(failure_drains_isend, SEND, NONBLOCKING)
FAILURE_CASE(failure_drains_send, SEND, BLOCKING)
FAILURE_CASE(failure_drains_irecv, RECEIVE, NONBLOCKING)
FAILURE_CASE(failure_drains_recv, RECEIVE, BLOCKING)
FAILURE_CASE(failure_drains_iallreduce, ALLREDUCE, NONBLOCKING)
FAILURE_CASE(failure_drains_allreduce, ALLREDUCE, BLOCKING)

/* The request and its communicator must outlive their handles. */
static void freed_request_drains(void)
{
    struct call call = {SEND};

    open_call(&call);
    if (test_rank == SUBJECT) {
        start_and_interrupt(&call, MPIX_ERR_REVOKED);
        CHECK_OK(MPI_Request_free(&call.request));
        CHECK_OK(MPI_Comm_free(&call.pair));
        CHECK_EQ(pending_work(), PIPELINE_DEPTH);
        DRIVER(mock_resume)();
        PROGRESS_UNTIL(pending_work() == 0);
        place_free(DEVICE, call.buffer);
        return;
    }
    if (test_rank == PEER)
        be_peer(&call, MPIX_ERR_REVOKED);
    close_call(&call);
}

/* A long kernel that the application launches after the transfer's own work must not delay the
 * error, or it could cost a healthy rank its life. */
static void later_work_is_not_awaited(void)
{
    struct call call = {RECEIVE};
    void *other = place_alloc(DEVICE, 1);

    open_call(&call);
    if (test_rank == SUBJECT) {
        DRIVER(mock_stall)(0, false);
        start(&call);
        PROGRESS_UNTIL(pending_work() >= PEER_FRAGMENTS);
        DRIVER(mock_resume)();
        CU(cuCtxSynchronize, );
        DRIVER(mock_stall)(0, false);
        place_fill(other, 1, 0);
        CHECK_OK(MPIX_Comm_revoke(call.pair));
        CHECK_CLASS(finish(&call), MPIX_ERR_REVOKED);
        CHECK_EQ(call.work_at_return, 1);
        DRIVER(mock_resume)();
        signal_to(PEER);
    } else if (test_rank == PEER) {
        be_peer(&call, MPIX_ERR_REVOKED);
    }
    place_free(DEVICE, other);
    close_call(&call);
}

static void stay_stuck(enum operation operation, enum form form)
{
    struct call call = {operation, form};
    int other = test_rank == PEER ? BYSTANDER : PEER, received = -1;

    open_call(&call);
    if (test_rank == SUBJECT) {
        test_expect_death();
        start_and_interrupt(&call, MPIX_ERR_REVOKED);
        FAIL("the call has returned %d with work in the stream", finish(&call));
    }
    if (test_rank == PEER)
        be_peer(&call, MPIX_ERR_REVOKED);
    test_await_death(test_comm, SUBJECT);
    CHECK_OK(MPI_Sendrecv(&test_rank, 1, MPI_INT, other, 0, &received, 1, MPI_INT, other, 0,
                          test_comm, MPI_STATUS_IGNORE));
    CHECK_EQ(received, other);
    close_call(&call);
}

static void stuck_send_exits(void)
{
    stay_stuck(SEND, BLOCKING);
}

static void stuck_irecv_exits(void)
{
    stay_stuck(RECEIVE, NONBLOCKING);
}

static void stuck_allreduce_exits(void)
{
    stay_stuck(ALLREDUCE, BLOCKING);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {TEST_CASE_ON(3, revoke_drains),
                                             TEST_CASE_ON(3, freed_request_drains),
                                             TEST_CASE_ON(3, later_work_is_not_awaited),
                                             TEST_CASE_ON(3, failure_drains_isend),
                                             TEST_CASE_ON(3, failure_drains_send),
                                             TEST_CASE_ON(3, failure_drains_irecv),
                                             TEST_CASE_ON(3, failure_drains_recv),
                                             TEST_CASE_ON(3, failure_drains_iallreduce),
                                             TEST_CASE_ON(3, failure_drains_allreduce)};
    static const struct test_case stuck[] = {TEST_CASE_ON(3, stuck_send_exits),
                                             TEST_CASE_ON(3, stuck_irecv_exits),
                                             TEST_CASE_ON(3, stuck_allreduce_exits)};

    if (argc > 1 && strcmp(argv[1], "stuck") == 0)
        return test_main_pool(argc - 1, argv + 1, stuck, TEST_COUNT_OF(stuck));
    return test_main_pool(argc, argv, cases, TEST_COUNT_OF(cases));
}
