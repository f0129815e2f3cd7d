/* Collectives on NCCL, and faults in each of their steps. On hardware, or with TEST_DEATHS, the
 * faults are kills by a timer. With TEST_NCCL_IS_UNUSABLE no collective may run on it. */
#include "device.h"
#include "mock/nccl/mock.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum {
    COUNT = 1 << 14,
    SIZE = COUNT * sizeof(int) /* the default threshold */
};

#define NCCL(function) ((__typeof__(function) *)dlsym(dlopen("libnccl.so.2", RTLD_NOW), #function))

/* Checks how many collectives NCCL has run since the last check. */
static void check_launches(long expected)
{
    static long before;
    long now = on_mock() ? NCCL(mock_nccl_collectives)() : 0;

    if (on_mock() && expected >= 0)
        CHECK_EQ(now - before, getenv("TEST_NCCL_IS_UNUSABLE") != NULL ? 0 : expected);
    before = now;
}

static void await_aborts(void)
{
    while (on_mock() && NCCL(mock_nccl_open_communicators)() > 0)
        test_sleep(0.001);
}

static void hint(MPI_Comm comm, const char *value)
{
    MPI_Info info;

    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "bulkhead_nccl", value));
    CHECK_OK(MPI_Comm_set_info(comm, info));
    CHECK_OK(MPI_Info_free(&info));
}

static void begin(void)
{
    int rank;

    CHECK_OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    device_select(rank);
    if (getenv("BULKHEAD_NCCL") == NULL)
        hint(test_comm, "true");
    check_launches(-1);
}

static int *numbers(enum place place, int count, int first)
{
    int *values = test_alloc((size_t)count * sizeof *values), *copy;

    for (int i = 0; i < count; i++)
        values[i] = first + i;
    copy = place_alloc_copy(place, values, (size_t)count * sizeof *values);
    free(values);
    return copy;
}

static void check_numbers(const int *memory, int count, int first, int step)
{
    int *values = place_read(memory, (size_t)count * sizeof *values);

    for (int i = 0; i < count; i++)
        if (values[i] != first + i * step)
            FAIL("element %d is %d, not %d", i, values[i], first + i * step);
    free(values);
}

static int sum_of_ranks(void)
{
    return test_size * (test_size - 1) / 2;
}

/* After an error the buffer must be the application's again. */
static int sum_on(MPI_Comm comm, enum place place, int count)
{
    int *buffer = numbers(place, count, test_rank);
    int error = MPI_Allreduce(MPI_IN_PLACE, buffer, count, MPI_INT, MPI_SUM, comm);

    if (error == MPI_SUCCESS) {
        check_numbers(buffer, count, sum_of_ranks(), test_size);
    } else {
        /* The call may fail before the application's own copy, which is all that this runs. */
        CU(cuStreamSynchronize, NULL);
        CHECK_MOCK(DRIVER(mock_pending_work)() == 0);
    }
    place_free(place, buffer);
    return error;
}

static int sum(void)
{
    return sum_on(test_comm, DEVICE, COUNT);
}

static void each_collective(void)
{
    int *in, *out, last = test_size - 1;

    begin();
    in = numbers(DEVICE, test_size * COUNT, test_rank);
    out = numbers(DEVICE, test_size * COUNT, -1);
    CHECK_OK(sum());
    CHECK_OK(MPI_Allreduce(in, out, COUNT, MPI_INT, MPI_MAX, test_comm));
    check_numbers(out, COUNT, last, 1);
    CHECK_OK(MPI_Reduce(in, test_rank == 1 ? out : NULL, COUNT, MPI_INT, MPI_MIN, 1, test_comm));
    check_numbers(out, COUNT, test_rank == 1 ? 0 : last, 1);
    CHECK_OK(MPI_Reduce_scatter_block(in, out, COUNT, MPI_INT, MPI_SUM, test_comm));
    check_numbers(out, COUNT, sum_of_ranks() + test_size * test_rank * COUNT, test_size);
    CHECK_OK(MPI_Allgather(in, COUNT, MPI_INT, out, SIZE, MPI_BYTE, test_comm));
    for (int rank = 0; rank < test_size; rank++)
        check_numbers(out + rank * COUNT, COUNT, rank, 1);
    CHECK_OK(MPI_Allgather(MPI_IN_PLACE, 0, MPI_INT, in, COUNT, MPI_INT, test_comm));
    for (int rank = 0; rank < test_size; rank++)
        check_numbers(in + rank * COUNT, COUNT, rank + rank * COUNT, 1);
    CHECK_OK(MPI_Bcast(test_rank == last ? out + COUNT : in, COUNT, MPI_INT, last, test_comm));
    check_numbers(in, COUNT, test_rank == last ? 0 : 1, 1);
    check_launches(7);
    place_free(DEVICE, in);
    place_free(DEVICE, out);
}

/* Integers have both signs; the others are positive and finite. */
static void each_type(void)
{
    const MPI_Datatype types[] = {MPI_INT8_T,    MPI_UINT8_T,   MPI_INT32_T, MPI_UINT32_T,
                                  MPI_INT64_T,   MPI_UINT64_T,  MPI_FLOAT,   MPI_DOUBLE,
                                  MPIX_BFLOAT16, MPIX_C_FLOAT16};

    begin();
    for (size_t i = 0; i < TEST_COUNT_OF(types); i++) {
        unsigned char *host = test_alloc_pattern(SIZE, 100 * i + (size_t)test_rank), *device;
        int size;

        for (int j = 0; j < SIZE && i >= 6; j++)
            host[j] = (host[j] & 0x2f) | 0x10;
        device = place_alloc_copy(DEVICE, host, SIZE);
        CHECK_OK(MPI_Type_size(types[i], &size));
        CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, device, SIZE / size, types[i], MPI_MAX, test_comm));
        CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, host, SIZE / size, types[i], MPI_MAX, test_comm));
        CHECK_PLACE_EQUALS(device, host, SIZE);
        check_launches(1);
        place_free(DEVICE, device);
        free(host);
    }
}

static void what_nccl_cannot_take_runs_without_it(void)
{
    MPI_Datatype gaps;
    int *buffer;

    begin();
    buffer = numbers(DEVICE, test_size * COUNT, test_rank);
    CHECK_OK(sum_on(test_comm, DEVICE, COUNT - 1));
    CHECK_OK(sum_on(test_comm, test_rank == 1 ? HOST : DEVICE, COUNT));
    CHECK_OK(MPI_Reduce_scatter_block(MPI_IN_PLACE, buffer, COUNT, MPI_INT, MPI_SUM, test_comm));
    check_numbers(buffer, COUNT, sum_of_ranks() + test_size * test_rank * COUNT, test_size);
    CHECK_OK(MPI_Type_vector(COUNT, 1, 2, MPI_INT, &gaps));
    CHECK_OK(MPI_Type_commit(&gaps));
    CHECK_OK(MPI_Bcast(buffer, test_rank == 1 ? 1 : COUNT, test_rank == 1 ? gaps : MPI_INT, 0,
                       test_comm));
    CHECK_OK(MPI_Type_free(&gaps));
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, buffer, COUNT, MPI_INT, MPI_BXOR, test_comm));
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, buffer, 2 * COUNT, MPI_UINT16_T, MPI_MAX, test_comm));
    check_launches(0);
    CHECK_OK(sum());
    check_launches(1);
    hint(test_comm, "false");
    await_aborts();
    CHECK_OK(sum());
    check_launches(0);
    place_free(DEVICE, buffer);
}

static void *sum_often(void *comm)
{
    int rank;

    CHECK_OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    device_select(rank);
    for (int i = 0; i < 5; i++) {
        int *buffer = numbers(POOLED, COUNT, test_rank);

        CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, buffer, COUNT, MPI_INT, MPI_SUM, *(MPI_Comm *)comm));
        check_numbers(buffer, COUNT, sum_of_ranks(), test_size);
    }
    return NULL;
}

static void two_threads_take_turns(void)
{
    MPI_Comm other;
    pthread_t thread;

    begin();
    CHECK_OK(MPI_Comm_dup(test_comm, &other));
    hint(other, "true");
    CHECK_EQ(pthread_create(&thread, NULL, sum_often, &other), 0);
    sum_often(&test_comm);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    CHECK_OK(MPI_Comm_free(&other));
}

/* The old communicator is aborted before it is freed, and the new one needs no new hint. */
static void shrink_and_go_on(int size)
{
    MPI_Comm old = test_comm, survivors;

    await_aborts();
    CHECK_OK(MPIX_Comm_shrink(old, &survivors));
    CHECK_OK(MPI_Comm_free(&old));
    test_use_comm(survivors);
    CHECK_EQ(test_size, size);
    check_launches(-1);
    CHECK_OK(sum());
    check_launches(1);
}

static void connect_before(enum mock_nccl_point point)
{
    begin();
    if (point > MOCK_NCCL_CONNECTING)
        CHECK_OK(sum());
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){0}));
}

/* Nobody revokes, so each rank must find its own way out. */
static void lose(int victim, enum mock_nccl_point point, enum mock_nccl_fault fault)
{
    bool by_timer = !on_mock() || getenv("TEST_DEATHS") != NULL;
    int size = test_size, error;

    connect_before(point);
    if (test_rank == victim) {
        test_expect_death();
        if (!by_timer)
            NCCL(mock_nccl_arm)(point, fault);
        else
            test_signal_after(SIGKILL,
                              0.001 * (on_mock() ? getpid() % 16 + 1 : 50 + 3 * (int)point));
    }
    do
        error = sum();
    while (error == MPI_SUCCESS && by_timer);
    CHECK_CLASS(error, MPIX_ERR_PROC_FAILED);
    shrink_and_go_on(size - 1);
}

static void death_while_making_the_id(void)
{
    lose(0, MOCK_NCCL_ID, MOCK_NCCL_DIE);
}

static void death_while_connecting(void)
{
    lose(1, MOCK_NCCL_CONNECTING, MOCK_NCCL_DIE);
}

static void death_while_launching(void)
{
    lose(0, MOCK_NCCL_LAUNCHING, MOCK_NCCL_DIE);
}

static void death_in_the_kernel(void)
{
    lose(test_size - 1, MOCK_NCCL_KERNEL, MOCK_NCCL_DIE);
}

static void death_before_the_confirmation(void)
{
    lose(2, MOCK_NCCL_KERNEL_END, MOCK_NCCL_DIE);
}

static void death_that_nccl_notices_first(void)
{
    lose(2, MOCK_NCCL_KERNEL, MOCK_NCCL_DISCONNECT);
}

static void frozen_in_the_kernel(void)
{
    if (getenv("BULKHEAD_FAILURE_TIMEOUT") != NULL)
        lose(1, MOCK_NCCL_KERNEL, MOCK_NCCL_FREEZE);
}

static void *revoke_once_stuck(void *unused)
{
    while (!NCCL(mock_nccl_is_hanging)())
        test_sleep(0.001);
    CHECK_OK(MPIX_Comm_revoke(test_comm));
    return unused;
}

static void revoke_ends_each_step(void)
{
    for (int point = MOCK_NCCL_ID; point <= MOCK_NCCL_KERNEL_END && on_mock(); point++) {
        pthread_t thread;
        bool is_stuck = test_rank == point % test_size;

        begin();
        hint(test_comm, "false");
        await_aborts();
        hint(test_comm, "true");
        connect_before(point);
        if (is_stuck) {
            NCCL(mock_nccl_arm)(point, MOCK_NCCL_HANG);
            CHECK_EQ(pthread_create(&thread, NULL, revoke_once_stuck, NULL), 0);
        }
        CHECK_CLASS(sum(), MPIX_ERR_REVOKED);
        if (is_stuck) {
            CHECK_EQ(pthread_join(thread, NULL), 0);
            NCCL(mock_nccl_arm)(point, MOCK_NCCL_NONE);
        }
        shrink_and_go_on(test_size);
    }
}

/* The pause only makes it likely that the others are waiting by then. */
static void revoke_behind_a_stuck_kernel(void)
{
    int *buffer;

    connect_before(MOCK_NCCL_KERNEL);
    buffer = numbers(DEVICE, COUNT, 0);
    device_spin(NULL);
    check_launches(-1);
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){0}));
    if (test_rank == 0) {
        test_sleep(0.02);
        CHECK_OK(MPIX_Comm_revoke(test_comm));
    }
    CHECK_CLASS(MPI_Bcast(buffer, COUNT, MPI_INT, 0, test_comm), MPIX_ERR_REVOKED);
    check_launches(0);
    device_end_spin();
    shrink_and_go_on(test_size);
    place_free(DEVICE, buffer);
}

static void a_slow_abort_holds_up_no_call(void)
{
    if (!on_mock())
        return;
    connect_before(MOCK_NCCL_KERNEL);
    NCCL(mock_nccl_arm)
    (test_rank == 0 ? MOCK_NCCL_KERNEL_END : MOCK_NCCL_ABORTED,
     test_rank == 0 ? MOCK_NCCL_FAIL : MOCK_NCCL_HANG);
    CHECK_CLASS(sum(), MPI_ERR_OTHER);
    while (test_rank != 0 && !NCCL(mock_nccl_is_hanging)())
        test_sleep(0.001);
    CHECK_OK(sum());
    NCCL(mock_nccl_arm)(MOCK_NCCL_ABORTED, MOCK_NCCL_NONE);
}

static void an_error_reaches_all_and_the_next_call_reconnects(void)
{
    for (int point = MOCK_NCCL_LAUNCHING; point <= MOCK_NCCL_KERNEL_END && on_mock(); point++) {
        connect_before(point);
        if (test_rank == (test_size + MOCK_NCCL_LAUNCHING - 1 - point) % test_size)
            NCCL(mock_nccl_arm)(point, MOCK_NCCL_FAIL);
        CHECK_CLASS(sum(), MPI_ERR_OTHER);
        check_launches(2);
    }
}

static void all_do_without_if_one_cannot_connect(void)
{
    if (!on_mock())
        return;
    begin();
    if (test_rank == 2)
        NCCL(mock_nccl_arm)(MOCK_NCCL_CONNECTING, MOCK_NCCL_FAIL);
    CHECK_OK(sum());
    CHECK_OK(sum());
    check_launches(0);
    await_aborts();
}

static void off_unless_asked_for(void)
{
    device_select(0);
    if (getenv("BULKHEAD_NCCL") != NULL)
        return;
    CHECK_OK(sum());
    CHECK(dlopen("libnccl.so.2", RTLD_NOW | RTLD_NOLOAD) == NULL);
}

/* With ten ranks or more, those that run on all have a tree of two levels. */
static const struct test_case cases[] = {
    TEST_CASE_ON(2, off_unless_asked_for),
    TEST_CASE_ON(3, each_collective),
    TEST_CASE_ON(2, each_type),
    TEST_CASE_ON(3, what_nccl_cannot_take_runs_without_it),
    TEST_CASE_ON(2, two_threads_take_turns),
    TEST_CASE(an_error_reaches_all_and_the_next_call_reconnects),
    TEST_CASE_ON(3, all_do_without_if_one_cannot_connect),
    TEST_CASE_ON(3, a_slow_abort_holds_up_no_call),
    TEST_CASE_ON(3, revoke_ends_each_step),
    TEST_CASE_ON(3, revoke_behind_a_stuck_kernel),
    TEST_CASE(death_in_the_kernel),
    TEST_CASE_ON(3, death_while_making_the_id),
    TEST_CASE_ON(3, death_while_connecting),
    TEST_CASE_ON(3, death_while_launching),
    TEST_CASE_ON(3, death_before_the_confirmation),
    TEST_CASE_ON(3, death_that_nccl_notices_first),
    TEST_CASE_ON(3, frozen_in_the_kernel)};

int main(int argc, char **argv)
{
    char host[32];

    /* NCCL refuses two ranks on one GPU, unless it takes them for two hosts. */
    snprintf(host, sizeof host, "process-%d", getpid());
    if (getenv("TEST_SHARED_GPU") != NULL)
        setenv("NCCL_HOSTID", host, 1);
    return test_main_pool(argc, argv, cases, TEST_COUNT_OF(cases));
}
