/* Threads run collectives and constructors at once, each on a communicator of its own. */
#include "trial.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    THREADS = 3
};

struct worker {
    pthread_t thread;
    MPI_Comm comm;
    uint64_t state;
};

static void *run_kinds(void *argument)
{
    struct worker *worker = argument;
    MPI_Comm ring = trial_ring(worker->comm, MPI_INFO_NULL), inter;

    trial_run_kinds(ring, KINDS, &worker->state);
    inter = trial_intercomm(ring, 1);
    trial_run_kinds(inter, SCAN, &worker->state);
    CHECK_OK(MPI_Comm_free(&inter));
    CHECK_OK(MPI_Comm_free(&ring));
    return NULL;
}

static void *await_the_last_rank(void *argument)
{
    const struct worker *worker = argument;

    CHECK_CLASS(MPI_Barrier(worker->comm), MPIX_ERR_PROC_FAILED);
    return NULL;
}

static void run_threads(void *(*run)(void *), bool last_rank_fails)
{
    struct worker workers[THREADS];

    for (int i = 0; i < THREADS; i++) {
        workers[i].state = (uint64_t)i + 1;
        CHECK_OK(MPI_Comm_dup(test_comm, &workers[i].comm));
    }
    if (last_rank_fails && test_rank == test_size - 1)
        test_die();
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&workers[i].thread, NULL, run, &workers[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        CHECK_EQ(pthread_join(workers[i].thread, NULL), 0);
        CHECK_OK(MPI_Comm_free(&workers[i].comm));
    }
}

static void side_by_side(void)
{
    run_threads(run_kinds, false);
}

static MPI_Datatype doomed_type;
static MPI_Op doomed_op;

/* Does what another thread might, at a moment when the call is surely under way. */
static void add_and_free(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < 2 * *count; i++)
        ((int *)inout)[i] += ((const int *)in)[i];
    if (doomed_op != MPI_OP_NULL) {
        CHECK_OK(MPI_Op_free(&doomed_op));
        CHECK_OK(MPI_Type_free(&doomed_type));
    }
}

static void handles_freed_during_a_call(void)
{
    int values[2] = {1, 2};

    CHECK_OK(MPI_Type_contiguous(2, MPI_INT, &doomed_type));
    CHECK_OK(MPI_Type_commit(&doomed_type));
    CHECK_OK(MPI_Op_create(add_and_free, 1, &doomed_op));
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, values, 1, doomed_type, doomed_op, test_comm));
    CHECK(values[0] == test_size && values[1] == 2 * test_size);
    add_and_free(NULL, NULL, &(int){0}, NULL);
}

static atomic_int callbacks;

static void *call_mpi(void *unused)
{
    int flag;

    CHECK_OK(MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE));
    return unused;
}

/* As a callback does that needs a lock whose holder is about to call MPI. */
static int await_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    CHECK_EQ(pthread_create(&thread, NULL, run, argument), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    callbacks++;
    return MPI_SUCCESS;
}

static void add_with_help(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    await_thread(call_mpi, NULL);
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((const int *)in)[i];
}

static void *reduce_in_every_form(void *argument)
{
    const struct worker *worker = argument;
    int one = 1, sums[4] = {1};
    MPI_Request requests[2];
    MPI_Op op;

    CHECK_OK(MPI_Op_create(add_with_help, 1, &op));
    CHECK_OK(MPI_Reduce_local(&one, &sums[0], 1, MPI_INT, op));
    CHECK_OK(MPI_Allreduce_init(&one, &sums[1], 1, MPI_INT, op, worker->comm, MPI_INFO_NULL,
                                &requests[0]));
    for (int round = 0; round < 5; round++) {
        sums[1] = sums[2] = sums[3] = 0;
        CHECK_OK(MPI_Start(&requests[0]));
        CHECK_OK(MPI_Iallreduce(&one, &sums[2], 1, MPI_INT, op, worker->comm, &requests[1]));
        CHECK_OK(MPI_Allreduce(&one, &sums[3], 1, MPI_INT, op, worker->comm));
        CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
        CHECK(sums[0] == 2 && sums[1] == test_size && sums[2] == test_size && sums[3] == test_size);
    }
    CHECK_OK(MPI_Request_free(&requests[0]));
    CHECK_OK(MPI_Op_free(&op));
    return NULL;
}

static void operators_let_other_threads_in(void)
{
    run_threads(reduce_in_every_form, false);
}

static _Thread_local bool is_reducing;

static void add_on_own_thread(void *in, void *inout, int *count, MPI_Datatype *type)
{
    CHECK(is_reducing);
    add_with_help(in, inout, count, type);
}

static void *await_message(void *unused)
{
    CHECK_OK(MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE));
    return unused;
}

/* The other thread could be holding a lock that the operator needs. */
static void blocking_reduction_keeps_its_thread(void)
{
    pthread_t thread;
    MPI_Op op;

    is_reducing = true;
    CHECK_OK(MPI_Op_create(add_on_own_thread, 1, &op));
    CHECK_EQ(pthread_create(&thread, NULL, await_message, NULL), 0);
    for (int round = 0; round < 20; round++) {
        int sum = 1;

        CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, test_comm));
        CHECK_EQ(sum, test_size);
    }
    CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_SELF));
    CHECK_EQ(pthread_join(thread, NULL), 0);
    CHECK_OK(MPI_Op_free(&op));
}

static int key, deletions[3];
static MPI_Comm keyed;

static void *set_second_value(void *unused)
{
    CHECK_OK(MPI_Comm_set_attr(keyed, key, &deletions[1]));
    return unused;
}

static int copy_value(MPI_Comm comm, int keyval, void *state, void *in, void *out, int *keep)
{
    (void)comm, (void)keyval, (void)state;
    *(void **)out = in;
    *keep = 1;
    return await_thread(call_mpi, NULL);
}

static int delete_value(MPI_Comm comm, int keyval, void *value, void *state)
{
    (void)comm, (void)keyval, (void)state;
    ++*(int *)value;
    return await_thread(value == &deletions[0] ? set_second_value : call_mpi, NULL);
}

/* Two threads set one key at once, and each value is deleted once for each of its holders. */
static void attribute_callbacks_let_other_threads_in(void)
{
    MPI_Comm copy;

    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &keyed));
    CHECK_OK(MPI_Comm_create_keyval(copy_value, delete_value, &key, NULL));
    CHECK_OK(MPI_Comm_set_attr(keyed, key, &deletions[0]));
    CHECK_OK(MPI_Comm_set_attr(keyed, key, &deletions[2]));
    CHECK(deletions[0] == 1 && deletions[1] == 1 && deletions[2] == 0);
    CHECK_OK(MPI_Comm_dup(keyed, &copy));
    CHECK_OK(MPI_Comm_free(&copy));
    CHECK_OK(MPI_Comm_free(&keyed));
    CHECK(deletions[0] == 1 && deletions[1] == 1 && deletions[2] == 2);
    CHECK_OK(MPI_Comm_free_keyval(&key));
}

static int query_request(void *request, MPI_Status *status)
{
    (void)request, (void)status;
    return await_thread(call_mpi, NULL);
}

static int free_request(void *request)
{
    return query_request(request, NULL);
}

static void *finish_request(void *request)
{
    CHECK_OK(MPI_Grequest_complete(*(MPI_Request *)request));
    CHECK_OK(MPI_Wait(request, MPI_STATUS_IGNORE));
    return NULL;
}

static int cancel_request(void *request, int complete)
{
    CHECK(!complete);
    return await_thread(finish_request, request);
}

/* The request is gone before its cancel callback returns. */
static void request_callbacks_let_other_threads_in(void)
{
    MPI_Request request;

    callbacks = 0;
    CHECK_OK(MPI_Grequest_start(query_request, free_request, cancel_request, &request, &request));
    CHECK_OK(MPI_Cancel(&request));
    CHECK(request == MPI_REQUEST_NULL && callbacks == 3);
}

static void a_failure_wakes_all(void)
{
    run_threads(await_the_last_rank, true);
}

static const struct test_case cases[] = {
    TEST_CASE(side_by_side),
    TEST_CASE(handles_freed_during_a_call),
    TEST_CASE(operators_let_other_threads_in),
    TEST_CASE(blocking_reduction_keeps_its_thread),
    TEST_CASE(attribute_callbacks_let_other_threads_in),
    TEST_CASE(request_callbacks_let_other_threads_in),
    TEST_CASE(a_failure_wakes_all),
};

TEST_MAIN(cases)
