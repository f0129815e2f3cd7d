/* Long messages, whole and under faults. On verbs they move by RDMA; the cases that read a port's
 * counters run only there. TEST_SEED varies the faults. */
#include "check.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MIB = 1 << 20,
    LONG = 4 * MIB,
    GUARD = 0xa5
};

static long long counter(const char *adapter, const char *name)
{
    char path[128], text[32];
    FILE *file;

    snprintf(path, sizeof path, "/sys/class/infiniband/%s/ports/1/hw_counters/%s", adapter, name);
    file = fopen(path, "r");
    CHECK(file != NULL && fgets(text, sizeof text, file) != NULL);
    fclose(file);
    return strtoll(text, NULL, 10);
}

/* From rank 0 to rank 1. */
static void pass(void *buffer, int size, uint64_t seed)
{
    if (test_rank == 0) {
        test_fill(buffer, (size_t)size, seed);
        CHECK_OK(MPI_Send(buffer, size, MPI_BYTE, 1, 0, test_comm));
    } else if (test_rank == 1) {
        CHECK_OK(MPI_Recv(buffer, size, MPI_BYTE, 0, 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_PATTERN(buffer, (size_t)size, seed);
    }
}

/* Each from new memory, which often has the address of the last. */
static void pass_several(int count)
{
    for (int i = 0; i < count; i++) {
        void *buffer = test_alloc(LONG);

        pass(buffer, LONG, (uint64_t)i);
        free(buffer);
    }
    CHECK_OK(MPI_Barrier(test_comm));
}

/* The receives that a MiB costs on the port, which both ranks share; the first message connects. */
static void few_receives(void)
{
    enum {
        COUNT = 4
    };
    long long before;
    double per_mib;

    pass_several(1);
    before = counter("rxe0", "rdma_recvs");
    pass_several(COUNT);
    per_mib = (double)(counter("rxe0", "rdma_recvs") - before) * MIB / (COUNT * LONG);
    if (test_rank == 1)
        printf("%.1f receives a MiB\n", per_mib);
    CHECK(per_mib < 16);
}

static void both_ports_carry(void)
{
    long long first = counter("rxe0", "sent_pkts"), second = counter("rxe1", "sent_pkts");

    pass_several(2);
    first = counter("rxe0", "sent_pkts") - first;
    second = counter("rxe1", "sent_pkts") - second;
    CHECK(first < 4 * second && second < 4 * first);
}

/* Rank 0 stays outside MPI until rank 1 signals that it has the message. */
static void arrives_while_the_sender_computes(void)
{
    char *buffer = test_alloc_pattern(LONG, (uint64_t)test_rank);
    int pid = getpid();
    MPI_Request request;

    CHECK_OK(MPI_Bcast(&pid, 1, MPI_INT, 0, test_comm));
    pass_several(1);
    if (test_rank == 0) {
        CHECK_OK(MPI_Isend(buffer, LONG, MPI_BYTE, 1, 0, test_comm, &request));
        raise(SIGSTOP);
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    } else if (test_rank == 1) {
        CHECK_OK(MPI_Recv(buffer, LONG, MPI_BYTE, 0, 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_PATTERN(buffer, LONG, 0);
        CHECK_OK(MPI_Ibarrier(test_comm, &request));
        for (int done = 0; !done; test_sleep(0.01)) {
            kill(pid, SIGCONT);
            CHECK_OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
        }
    }
    if (test_rank != 1) {
        CHECK_OK(MPI_Ibarrier(test_comm, &request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    free(buffer);
}

static void any_size_and_alignment(void)
{
    static const int sizes[] = {MIB / 4 - 1, MIB / 4, MIB, MIB + 1, 5 * MIB + 4097};
    char *buffer = test_alloc((size_t)6 * MIB);

    for (size_t i = 0; i < TEST_COUNT_OF(sizes); i++)
        pass(buffer + i + test_rank, sizes[i], i);
    free(buffer);
}

/* Cached registrations end with their memory, and read-only memory may have none. */
static void any_memory(void)
{
    char *buffer;

    for (uint64_t round = 0; round < 2; round++) {
        CHECK_OK(MPI_Alloc_mem(MIB, MPI_INFO_NULL, &buffer));
        pass(buffer, MIB, round);
        pass(buffer + 4099, MIB / 2, round + 2);
        CHECK_OK(MPI_Free_mem(buffer));
    }
    buffer = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(buffer != MAP_FAILED);
    if (test_rank == 0) {
        test_fill(buffer, MIB, 9);
        CHECK_EQ(mprotect(buffer, MIB, PROT_READ), 0);
    }
    CHECK_OK(MPI_Bcast(buffer, MIB, MPI_BYTE, 0, test_comm));
    CHECK_PATTERN(buffer, MIB, 9);
    munmap(buffer, MIB);
}

static void unpacked_truncated_and_reduced(void)
{
    enum {
        COUNT = 5 * MIB / sizeof(int)
    };
    int *values = test_alloc(2 * sizeof(int) * COUNT);
    MPI_Datatype spaced;

    for (int i = 0; i < COUNT; i++)
        values[i] = i + test_rank;
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_MAX, test_comm));
    for (int i = 0; i < COUNT; i++)
        CHECK_EQ(values[i], i + test_size - 1);
    CHECK_OK(MPI_Type_vector(COUNT / 64, 64, 128, MPI_INT, &spaced));
    CHECK_OK(MPI_Type_commit(&spaced));
    for (int i = 0; i < 2 && test_rank == 0; i++)
        CHECK_OK(MPI_Send(values, COUNT, MPI_INT, 1, 0, test_comm));
    if (test_rank == 1) {
        memset(values, 0, 2 * sizeof(int) * COUNT);
        CHECK_OK(MPI_Probe(0, 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Recv(values, 1, spaced, 0, 0, test_comm, MPI_STATUS_IGNORE));
        for (int i = 0; i < 2 * COUNT; i++)
            CHECK_EQ(values[i], i % 128 < 64 ? i / 128 * 64 + i % 128 + test_size - 1 : 0);
        values[COUNT / 8] = -1;
        CHECK_CLASS(MPI_Recv(values, COUNT / 8, MPI_INT, 0, 0, test_comm, MPI_STATUS_IGNORE),
                    MPI_ERR_TRUNCATE);
        CHECK(values[COUNT / 8 - 1] == COUNT / 8 + test_size - 2 && values[COUNT / 8] == -1);
    }
    CHECK_OK(MPI_Type_free(&spaced));
    free(values);
}

/* The sender gives up one send, and so ends its epoch, while the other still stands. */
static void outlasts_an_abandoned_send(void)
{
    char *buffer;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int cancelled;

    CHECK_OK(MPI_Alloc_mem(MIB, MPI_INFO_NULL, &buffer));
    test_fill(buffer, MIB, (uint64_t)test_rank);
    if (test_rank == 0) {
        for (int tag = 0; tag < 2; tag++)
            CHECK_OK(MPI_Isend(buffer, MIB, MPI_BYTE, 1, tag, test_comm, &requests[tag]));
        CHECK_OK(MPI_Cancel(&requests[0]));
        CHECK_OK(MPI_Wait(&requests[0], &statuses[0]));
        CHECK_OK(MPI_Test_cancelled(&statuses[0], &cancelled));
        CHECK(cancelled);
    }
    CHECK_OK(MPI_Barrier(test_comm));
    if (test_rank == 0)
        CHECK_OK(MPI_Wait(&requests[1], &statuses[1]));
    if (test_rank == 1) {
        CHECK_OK(MPI_Recv(buffer, MIB, MPI_BYTE, 0, 1, test_comm, MPI_STATUS_IGNORE));
        CHECK_PATTERN(buffer, MIB, 0);
    }
    CHECK_OK(MPI_Free_mem(buffer));
}

/* Faults */

struct exchange {
    unsigned char *out, *in;
    int size;
    MPI_Request requests[2];
};

static void begin_exchange(struct exchange *exchange, MPI_Comm comm, uint64_t seed)
{
    int rank, size;

    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    test_fill(exchange->out, (size_t)exchange->size, seed);
    CHECK_OK(MPI_Irecv(exchange->in, exchange->size, MPI_BYTE, (rank + size - 1) % size, 0, comm,
                       &exchange->requests[0]));
    CHECK_OK(MPI_Isend(exchange->out, exchange->size, MPI_BYTE, (rank + 1) % size, 0, comm,
                       &exchange->requests[1]));
}

/* Each buffer gets the guard pattern as soon as its request has ended. Returns whether both have
 * succeeded. `fault` strikes after that many tests. */
static bool end_exchange(struct exchange *exchange, MPI_Comm comm, uint64_t seed, long tests,
                         void (*fault)(MPI_Comm comm))
{
    bool is_whole = true;

    for (int left = 2, index, done; left > 0; tests--) {
        int error;

        if (fault != NULL && (tests <= 0 || left == 1)) {
            fault(comm);
            fault = NULL;
        }
        error = MPI_Testany(2, exchange->requests, &index, &done, MPI_STATUS_IGNORE);
        if (!done)
            continue;
        if (error == MPI_SUCCESS && index == 0)
            CHECK_PATTERN(exchange->in, (size_t)exchange->size, seed);
        memset(index == 0 ? exchange->in : exchange->out, GUARD, (size_t)exchange->size);
        if (error != MPI_SUCCESS) {
            CHECK_CLASS_EITHER(error, MPIX_ERR_PROC_FAILED, MPIX_ERR_REVOKED);
            CHECK_OK(MPIX_Comm_revoke(comm));
            is_whole = false;
        }
        left--;
    }
    return is_whole;
}

static void revoke_comm(MPI_Comm comm)
{
    CHECK_OK(MPIX_Comm_revoke(comm));
}

static void die(MPI_Comm comm)
{
    (void)comm;
    test_die();
}

/* Rings of long messages: whole, revoked twice, with a death, and whole again. */
static void faults_in_mid_transfer(void)
{
    static void (*const faults[])(MPI_Comm) = {NULL, revoke_comm, revoke_comm, die, NULL};
    const char *text = getenv("TEST_SEED");
    uint64_t random = text != NULL ? strtoull(text, NULL, 10) : 1;
    struct exchange exchange = {test_alloc(LONG), test_alloc(LONG)};
    unsigned char *guard = memset(test_alloc(LONG), GUARD, LONG);

    for (size_t round = 0; round < TEST_COUNT_OF(faults); round++) {
        bool strikes = (int)(test_random(&random) % (uint64_t)test_size) == test_rank;
        long tests = 1L << test_random(&random) % 8;
        MPI_Comm next;
        bool is_whole;

        exchange.size = MIB / 4 + (int)(test_random(&random) % (faults[round] ? 3 * MIB : 4096));
        test_context("round %zu, %d bytes", round, exchange.size);
        begin_exchange(&exchange, test_comm, round);
        is_whole = end_exchange(&exchange, test_comm, round, tests, strikes ? faults[round] : NULL);
        CHECK(is_whole || faults[round] != NULL);
        CHECK_OK(MPIX_Comm_shrink(test_comm, &next));
        CHECK(memcmp(exchange.in, guard, (size_t)exchange.size) == 0);
        if (test_comm != MPI_COMM_WORLD)
            CHECK_OK(MPI_Comm_free(&test_comm));
        test_use_comm(next);
        if (test_rank == 0 && !is_whole)
            printf("round %zu was cut short\n", round);
    }
    CHECK_OK(MPI_Comm_free(&test_comm));
    free(exchange.out);
    free(exchange.in);
    free(guard);
}

/* With four ranks, 0 and 2 have not met at start-up. */
static void first_contact_with_a_held_rank(void)
{
    int pid = getpid(), value = test_rank;

    if (test_rank == 2) {
        CHECK_OK(MPI_Ssend(&pid, 1, MPI_INT, 1, 0, test_comm));
        raise(SIGSTOP);
        CHECK_OK(MPI_Recv(&value, 1, MPI_INT, 0, 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_EQ(value, 0);
    } else if (test_rank == 1) {
        CHECK_OK(MPI_Recv(&pid, 1, MPI_INT, 2, 0, test_comm, MPI_STATUS_IGNORE));
        test_sleep(1);
        CHECK_OK(MPI_Ssend(NULL, 0, MPI_INT, 0, 0, test_comm));
        test_sleep(5);
        kill(pid, SIGCONT);
    } else if (test_rank == 0) {
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 1, 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Send(&value, 1, MPI_INT, 2, 0, test_comm));
    }
    CHECK_OK(MPI_Barrier(test_comm));
}

/* The script cuts the port when it sees the line, and then makes the file. */
static void outlasts_its_port(void)
{
    pass_several(1);
    puts("ready");
    fflush(stdout);
    while (access("cut", F_OK) != 0)
        test_sleep(0.05);
    pass_several(2);
}

static void one_message(void)
{
    char *buffer = test_alloc(MIB);

    pass(buffer, MIB, 1);
    free(buffer);
}

static const struct test_case cases[] = {
    TEST_CASE(few_receives),
    TEST_CASE(both_ports_carry),
    TEST_CASE(arrives_while_the_sender_computes),
    TEST_CASE(any_size_and_alignment),
    TEST_CASE(any_memory),
    TEST_CASE(unpacked_truncated_and_reduced),
    TEST_CASE(outlasts_an_abandoned_send),
    TEST_CASE(faults_in_mid_transfer),
    TEST_CASE(first_contact_with_a_held_rank),
    TEST_CASE(outlasts_its_port),
    TEST_CASE(one_message),
};
TEST_MAIN(cases)
