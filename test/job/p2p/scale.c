/* Long queues, many communicators, floods and huge messages, on two ranks. Matching that searched
 * a queue from its head would not finish within the time limit. */
#include "ring.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MANY = 100000,
    COMMUNICATORS = 10000
};

static void many_pending_receives(void)
{
    MPI_Request *requests = test_alloc(MANY * sizeof(MPI_Request));
    int *values = test_alloc(MANY * sizeof(int));

    for (int tag = 0; test_rank == 0 && tag < MANY; tag++)
        CHECK_OK(MPI_Irecv(&values[tag], 1, MPI_INT, tag % 2 ? MPI_ANY_SOURCE : 1, tag, test_comm,
                           &requests[tag]));
    barrier();
    for (int tag = MANY - 1; test_rank == 1 && tag >= 0; tag--)
        send_int(tag, 0, tag);
    if (test_rank == 0)
        CHECK_OK(MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE));
    for (int tag = 0; test_rank == 0 && tag < MANY; tag++)
        CHECK_EQ(values[tag], tag);
    free(values);
    free(requests);
}

/* More than the credit limit: the barrier must be able to pass the messages that are held back. */
static void many_unexpected_messages(void)
{
    MPI_Request *requests = test_alloc(MANY * sizeof(MPI_Request));
    int *values = test_alloc(MANY * sizeof(int));

    for (int tag = 0; test_rank == 1 && tag < MANY; tag++) {
        values[tag] = tag;
        CHECK_OK(MPI_Isend(&values[tag], 1, MPI_INT, 0, tag, test_comm, &requests[tag]));
    }
    barrier();
    for (int tag = MANY - 1; test_rank == 0 && tag >= 0; tag--)
        CHECK_OK(MPI_Irecv(&values[tag], 1, MPI_INT, 1, tag, test_comm, &requests[tag]));
    CHECK_OK(MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE));
    for (int tag = 0; tag < MANY; tag++)
        CHECK_EQ(values[tag], tag);
    free(values);
    free(requests);
}

/* The two sides make theirs in opposite orders. */
static void many_partitioned_requests(void)
{
    MPI_Request *requests = test_alloc(MANY * sizeof(MPI_Request));
    int *values = test_alloc(MANY * sizeof(int));

    for (int tag = MANY - 1; test_rank == 0 && tag >= 0; tag--)
        CHECK_OK(MPI_Precv_init(&values[tag], 1, 1, MPI_INT, 1, tag, test_comm, MPI_INFO_NULL,
                                &requests[tag]));
    for (int tag = 0; test_rank == 1 && tag < MANY; tag++) {
        values[tag] = tag;
        CHECK_OK(MPI_Psend_init(&values[tag], 1, 1, MPI_INT, 0, tag, test_comm, MPI_INFO_NULL,
                                &requests[tag]));
    }
    CHECK_OK(MPI_Startall(MANY, requests));
    for (int tag = 0; test_rank == 1 && tag < MANY; tag++)
        CHECK_OK(MPI_Pready(0, requests[tag]));
    CHECK_OK(MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE));
    for (int tag = 0; tag < MANY; tag++) {
        CHECK_EQ(values[tag], tag);
        CHECK_OK(MPI_Request_free(&requests[tag]));
    }
    free(values);
    free(requests);
}

static void many_communicators(void)
{
    MPI_Comm *comms = test_alloc(COMMUNICATORS * sizeof(MPI_Comm));

    for (int i = 0; i < COMMUNICATORS; i++)
        CHECK_OK(MPI_Comm_dup(test_comm, &comms[i]));
    for (int i = 0; i < COMMUNICATORS; i++)
        CHECK_OK(MPI_Send(&i, 1, MPI_INT, right(), 0, comms[i]));
    for (int i = COMMUNICATORS - 1, value; i >= 0; i--) {
        CHECK_OK(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[i], MPI_STATUS_IGNORE));
        CHECK_EQ(value, i);
        CHECK_OK(MPI_Comm_free(&comms[i]));
    }
    free(comms);
}

/* The receiver makes progress for a while without receiving; the sender has 128 MiB to send. */
static void flood_is_held_back(void)
{
    enum {
        BYTES = 16 << 10,
        MESSAGES = 8 << 10
    };
    static char buffer[BYTES];
    size_t before = test_resident_bytes();
    double start;

    barrier();
    start = MPI_Wtime();
    for (int found; test_rank == 0 && MPI_Wtime() - start < 0.15;)
        CHECK_OK(MPI_Iprobe(1, 1, test_comm, &found, MPI_STATUS_IGNORE));
    for (int i = 0; i < MESSAGES; i++) {
        if (test_rank == 1) {
            test_fill(buffer, BYTES, i);
            CHECK_OK(MPI_Send(buffer, BYTES, MPI_BYTE, 0, 0, test_comm));
            continue;
        }
        if (i == 0)
            CHECK(test_resident_bytes() < before + (24 << 20));
        CHECK_OK(MPI_Recv(buffer, BYTES, MPI_BYTE, 1, 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_PATTERN(buffer, BYTES, i);
    }
}

/* The sender stays outside MPI from the end of its last send until the receiver, which is slow
 * enough to fill any buffer between them, signals that all has come. */
static void send_and_leave(int pieces)
{
    enum {
        BYTES = 1 << 20,
        MAX_PIECES = 16
    };
    char *buffer = test_alloc_pattern(BYTES, test_rank);
    int sender = getpid(), signal, done = 0;
    MPI_Request requests[MAX_PIECES];
    sigset_t awaited;

    test_block_signal(&awaited);
    CHECK_OK(MPI_Bcast(&sender, 1, MPI_INT, 1, test_comm));
    for (int bytes = BYTES; bytes > BYTES / 2; bytes -= 70001) {
        int length = bytes / pieces;

        for (int i = 0; i < pieces; i++) {
            char *piece = buffer + (size_t)i * length;

            requests[i] = MPI_REQUEST_NULL;
            if (test_rank == 0)
                CHECK_OK(MPI_Irecv(piece, length, MPI_BYTE, 1, 0, test_comm, &requests[i]));
            else if (pieces > 1)
                CHECK_OK(MPI_Isend(piece, length, MPI_BYTE, 0, 0, test_comm, &requests[i]));
            else
                CHECK_OK(MPI_Send(piece, length, MPI_BYTE, 0, 0, test_comm));
        }
        if (test_rank == 1) {
            CHECK_OK(MPI_Waitall(pieces, requests, MPI_STATUSES_IGNORE));
            CHECK(sigwait(&awaited, &signal) == 0);
            continue;
        }
        for (done = 0; !done; test_sleep(1e-3))
            CHECK_OK(MPI_Testall(pieces, requests, &done, MPI_STATUSES_IGNORE));
        CHECK_PATTERN(buffer, (size_t)length * pieces, 1);
        CHECK(kill(sender, SIGUSR1) == 0);
    }
    free(buffer);
}

static void finished_send_needs_no_more_progress(void)
{
    send_and_leave(1);
    send_and_leave(16);
}

enum {
    WINDOW = 64 << 20,
    WINDOWS = 33
};

/* Over 2 GiB of addresses on 128 MiB of memory: every window but the last is the same pages. */
static char *map_windows(void)
{
    int file = memfd_create("windows", 0);
    char *base = mmap(NULL, (size_t)WINDOWS * WINDOW, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    CHECK(base != MAP_FAILED && file >= 0 && ftruncate(file, WINDOW) == 0);
    for (size_t i = 0; i < WINDOWS - 1; i++)
        CHECK(mmap(base + i * WINDOW, WINDOW, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != MAP_FAILED);
    close(file);
    return base;
}

static void count_past_2_gib(void)
{
    const MPI_Count tail = 1000003, bytes = (MPI_Count)(WINDOWS - 1) * WINDOW + tail;
    char *base = map_windows();
    MPI_Status status;
    MPI_Count large_count;
    int count;

    if (test_rank == 0) {
        test_fill(base, WINDOW, 1);
        test_fill(base + bytes - tail, tail, 2);
        CHECK_OK(MPI_Send_c(base, bytes, MPI_BYTE, 1, 0, test_comm));
    } else {
        CHECK_OK(MPI_Recv_c(base, bytes + 1, MPI_BYTE, 0, 0, test_comm, &status));
        CHECK_PATTERN(base, WINDOW, 1);
        CHECK_PATTERN(base + bytes - tail, tail, 2);
        CHECK_OK(MPI_Get_count_c(&status, MPI_BYTE, &large_count));
        CHECK_EQ(large_count, bytes);
        CHECK_OK(MPI_Get_count(&status, MPI_BYTE, &count));
        CHECK_EQ(count, MPI_UNDEFINED);
    }
    CHECK(munmap(base, (size_t)WINDOWS * WINDOW) == 0);
}

static const struct test_case cases[] = {
    TEST_CASE(flood_is_held_back),       TEST_CASE(many_pending_receives),
    TEST_CASE(many_unexpected_messages), TEST_CASE(many_partitioned_requests),
    TEST_CASE(many_communicators),       TEST_CASE(finished_send_needs_no_more_progress),
    TEST_CASE(count_past_2_gib),
};

TEST_MAIN(cases)
