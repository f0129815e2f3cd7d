/* The waits for a device that give up after the failure timeout, on the mock only. Each rank has a
 * wait of its own, so that the timeout passes only once. */
#include "device.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum role {
    /* Behind a stuck kernel, with a failure that is not acknowledged. */
    SCAN,
    EXSCAN,
    BUFFERED_SEND,
    REPLACE,
    ENQUEUED_RECEIVE,
    /* Without progress, while a failure is pending. */
    WINDOW_COPY,
    LOCAL_COPY,
    /* For an aborted kernel. With TEST_NCCL only. */
    NCCL,
    /* In both scans. */
    PARTNER,
    /* The first dies once the scans have begun, and the others in the wait of their name. */
    VICTIM,
    WINDOW_COPY_VICTIM,
    LOCAL_COPY_VICTIM,
    NCCL_VICTIM,
    ROLES
};

enum {
    SIZE = 64,
    NCCL_SIZE = 64 << 10
};

static int pids[ROLES];
static void *buffer;
static double began;

static void check_given_up(int error, int expected)
{
    const char *seconds = getenv("BULKHEAD_FAILURE_TIMEOUT");

    CHECK_CLASS(error, expected);
    CHECK(seconds != NULL && MPI_Wtime() - began >= strtod(seconds, NULL));
    device_end_spin();
    CHECK_PLACE_PATTERN(buffer, SIZE, 1);
}

static void get_stuck(void)
{
    device_spin(NULL);
    began = MPI_Wtime();
}

/* The other end of each message is this rank, which lives. */
static void send_behind_kernel(void)
{
    static char attached[SIZE + MPI_BSEND_OVERHEAD];
    int error, self = test_rank;

    CHECK_OK(MPI_Buffer_attach(attached, sizeof attached));
    test_await_death(test_comm, VICTIM);
    get_stuck();
    if (self == BUFFERED_SEND)
        error = MPI_Bsend(buffer, SIZE, MPI_BYTE, self, 0, test_comm);
    else
        error = MPI_Sendrecv_replace(buffer, SIZE, MPI_BYTE, self, 0, self, 0, test_comm,
                                     MPI_STATUS_IGNORE);
    check_given_up(error, MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPI_Buffer_detach(&(void *){NULL}, &(int){0}));
}

static void receive_behind_kernel(MPI_Comm comm)
{
    test_await_death(test_comm, VICTIM);
    get_stuck();
    CHECK_CLASS_EITHER(
        MPIX_Recv_enqueue(buffer, SIZE, MPI_BYTE, test_rank, 0, comm, MPI_STATUS_IGNORE),
        MPI_SUCCESS, MPIX_ERR_PROC_FAILED);
    check_given_up(MPIX_Stream_comm_synchronize(comm), MPIX_ERR_PROC_FAILED);
}

static MPI_Request start_scan(enum role first, void *in, void *out, MPI_Comm comm)
{
    MPI_Request request;

    CHECK_OK((first == SCAN ? MPI_Iscan : MPI_Iexscan)(in, out, SIZE, MPI_BYTE, MPI_BXOR, comm,
                                                       &request));
    CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, VICTIM, 0, test_comm));
    return request;
}

/* The scan waits in a local copy, and the exclusive one in a send to the partner. */
static void scan_behind_kernel(MPI_Comm comm)
{
    void *result = place_alloc(DEVICE, SIZE);
    MPI_Request request;

    get_stuck();
    request = start_scan(test_rank, buffer, result, comm);
    check_given_up(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    place_free(DEVICE, result);
}

static void be_partner(MPI_Comm scanning, MPI_Comm exscanning)
{
    char in[SIZE] = "", out[2][SIZE];
    MPI_Request scan = start_scan(SCAN, in, out[0], scanning);
    MPI_Request exscan = start_scan(EXSCAN, in, out[1], exscanning);

    CHECK_CLASS(MPI_Wait(&scan, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_CLASS(MPI_Wait(&exscan, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
}

/* A collective that begins after the failure would end at once. */
static void die_in_scans(void)
{
    const enum role starters[] = {SCAN, EXSCAN, PARTNER, PARTNER};

    for (size_t i = 0; i < TEST_COUNT_OF(starters); i++)
        CHECK_OK(MPI_Recv(NULL, 0, MPI_BYTE, starters[i], 0, test_comm, MPI_STATUS_IGNORE));
    test_die();
}

struct trigger {
    const char *function;
    long calls;
    enum role victim;
};

static void *kill_after_call(void *argument)
{
    const struct trigger *trigger = argument;

    while (DRIVER(mock_calls)(trigger->function) == trigger->calls)
        test_sleep(0.001);
    CHECK_EQ(kill(pids[trigger->victim], SIGKILL), 0);
    return NULL;
}

/* The driver's next call of that function shows that this rank has stopped its progress. */
static pthread_t kill_in_wait(const char *function, enum role victim)
{
    static struct trigger trigger;
    pthread_t thread;

    trigger = (struct trigger){function, DRIVER(mock_calls)(function), victim};
    CHECK_EQ(pthread_create(&thread, NULL, kill_after_call, &trigger), 0);
    return thread;
}

static void put_behind_kernel(void)
{
    pthread_t killer;
    void *memory;
    MPI_Win win;

    CHECK_OK(MPI_Win_allocate(SIZE, 1, MPI_INFO_NULL, MPI_COMM_SELF, &memory, &win));
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
    get_stuck();
    killer = kill_in_wait("cuEventQuery", WINDOW_COPY_VICTIM);
    check_given_up(MPI_Put(buffer, SIZE, MPI_BYTE, 0, 0, SIZE, MPI_BYTE, win), MPI_ERR_OTHER);
    CHECK_EQ(pthread_join(killer, NULL), 0);
    CHECK_OK(MPI_Win_unlock(0, win));
    CHECK_OK(MPI_Win_free(&win));
}

static void pack_on_stalled_device(void)
{
    char packed[SIZE];

    test_expect_death();
    DRIVER(mock_stall)(0, false);
    kill_in_wait("cuMemcpyAsync", LOCAL_COPY_VICTIM);
    FAIL("the call has returned %d with work in the stream",
         MPI_Pack(buffer, SIZE, MPI_BYTE, packed, SIZE, &(int){0}, test_comm));
}

/* The first broadcast connects. */
static void run_nccl_on_stalled_device(MPI_Comm pair)
{
    void *data = place_alloc_pattern(DEVICE, NCCL_SIZE, 1);
    MPI_Info info;

    test_expect_death();
    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "bulkhead_nccl", "true"));
    CHECK_OK(MPI_Comm_set_info(pair, info));
    CHECK_OK(MPI_Bcast(data, NCCL_SIZE, MPI_BYTE, 0, pair));
    if (test_rank == NCCL) {
        DRIVER(mock_stall)(0, false);
        kill_in_wait("cuStreamWaitValue32", NCCL_VICTIM);
    }
    FAIL("the call has returned %d with work in the stream",
         MPI_Bcast(data, NCCL_SIZE, MPI_BYTE, 0, pair));
}

static MPI_Comm split(bool is_member)
{
    MPI_Comm part;

    CHECK_OK(MPI_Comm_split(test_comm, is_member, 0, &part));
    return part;
}

static void each_wait_gives_up(void)
{
    bool uses_nccl = getenv("TEST_NCCL") != NULL && (test_rank == NCCL || test_rank == NCCL_VICTIM);
    bool is_killed = test_rank == WINDOW_COPY_VICTIM || test_rank == LOCAL_COPY_VICTIM;
    MPIX_Stream stream = MPIX_STREAM_NULL;
    MPI_Comm streamed, scanning, exscanning, pair, survivors;

    CHECK_EQ(test_size, ROLES);
    device_warm_up();
    buffer = place_alloc_pattern(DEVICE, SIZE, 1);
    CU(cuCtxSynchronize, );
    if (test_rank == ENQUEUED_RECEIVE)
        stream = device_mpi_stream(NULL);
    if (is_killed)
        test_expect_death();
    CHECK_OK(MPI_Allgather(&(int){getpid()}, 1, MPI_INT, pids, 1, MPI_INT, test_comm));
    CHECK_OK(MPIX_Stream_comm_create(test_comm, stream, &streamed));
    scanning = split(test_rank == SCAN || test_rank == PARTNER || test_rank == VICTIM);
    exscanning = split(test_rank == EXSCAN || test_rank == PARTNER || test_rank == VICTIM);
    pair = split(uses_nccl);
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
    if (is_killed)
        test_await_own_death();
    else if (uses_nccl)
        run_nccl_on_stalled_device(pair);
    else if (test_rank == VICTIM)
        die_in_scans();
    else if (test_rank == PARTNER)
        be_partner(scanning, exscanning);
    else if (test_rank <= EXSCAN)
        scan_behind_kernel(test_rank == SCAN ? scanning : exscanning);
    else if (test_rank <= REPLACE)
        send_behind_kernel();
    else if (test_rank == ENQUEUED_RECEIVE)
        receive_behind_kernel(streamed);
    else if (test_rank == WINDOW_COPY)
        put_behind_kernel();
    else if (test_rank == LOCAL_COPY)
        pack_on_stalled_device();
    test_await_death(test_comm, LOCAL_COPY);
    CHECK_OK(MPIX_Comm_shrink(test_comm, &survivors));
    CHECK_OK(MPI_Comm_free(&survivors));
    CHECK_OK(MPI_Comm_free(&streamed));
    CHECK_OK(MPI_Comm_free(&scanning));
    CHECK_OK(MPI_Comm_free(&exscanning));
    CHECK_OK(MPI_Comm_free(&pair));
    if (stream != MPIX_STREAM_NULL)
        CHECK_OK(MPIX_Stream_free(&stream));
    place_free(DEVICE, buffer);
}

static const struct test_case cases[] = {TEST_CASE(each_wait_gives_up)};

TEST_MAIN(cases)
