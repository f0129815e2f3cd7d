/* Deaths and revokes in the middle of a transfer: success means the right data, and after an error
 * the buffer is the program's again. */
#include "scenario.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BYTES = 4 << 20,
    EAGER = 4000,
    SCRIBBLE = 1 << 30 /* the seed of what the program writes after an error */
};

static char *buffer;

static void map_buffer(void)
{
    buffer = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(buffer != MAP_FAILED);
}

/* Any touch by this process faults; a write by another shows in the pattern. */
static void check_buffer_left_alone(void)
{
    test_fill(buffer, BYTES, SCRIBBLE);
    CHECK(mprotect(buffer, BYTES, PROT_NONE) == 0);
    meet();
    CHECK(mprotect(buffer, BYTES, PROT_READ) == 0);
    meet();
    CHECK_PATTERN(buffer, BYTES, SCRIBBLE);
    CHECK(munmap(buffer, BYTES) == 0);
}

/* Rank 0 sends the same message to rank 1 until a call fails, and returns that error. */
static int stream(int bytes, MPI_Datatype type, int count)
{
    int error = MPI_SUCCESS;

    if (test_rank == 0)
        test_fill(buffer, bytes, 1);
    while (error == MPI_SUCCESS && test_rank == 0)
        error = MPI_Send(buffer, count, type, 1, 0, test_comm);
    while (error == MPI_SUCCESS && test_rank == 1) {
        for (int page = 0; page < bytes; page += 4096)
            buffer[page] ^= 1;
        error = MPI_Recv(buffer, count, type, 0, 0, test_comm, MPI_STATUS_IGNORE);
        if (error == MPI_SUCCESS)
            CHECK_PATTERN(buffer, bytes, 1);
    }
    return error;
}

/* Covers the buffer with its halves swapped, so that the data must be packed. */
static MPI_Datatype scattered_type(void)
{
    static const int lengths[] = {BYTES / 2, BYTES / 2}, offsets[] = {BYTES / 2, 0};
    MPI_Datatype type;

    CHECK_OK(MPI_Type_indexed(2, lengths, offsets, MPI_BYTE, &type));
    CHECK_OK(MPI_Type_commit(&type));
    return type;
}

static void stream_until_death(int victim, int bytes, MPI_Datatype type, int count)
{
    map_buffer();
    meet();
    if (test_rank == victim)
        test_signal_after(SIGKILL, 10e-3);
    CHECK_CLASS(stream(bytes, type, count), PROC_FAILED);
    check_buffer_left_alone();
}

static void sender_of_large_dies(void)
{
    stream_until_death(0, BYTES, MPI_BYTE, BYTES);
}

static void receiver_of_large_dies(void)
{
    stream_until_death(1, BYTES, MPI_BYTE, BYTES);
}

static void sender_of_eager_dies(void)
{
    stream_until_death(0, EAGER, MPI_BYTE, EAGER);
}

static void receiver_of_eager_dies(void)
{
    stream_until_death(1, EAGER, MPI_BYTE, EAGER);
}

static void sender_of_scattered_dies(void)
{
    MPI_Datatype type = scattered_type();

    stream_until_death(0, BYTES, type, 1);
    CHECK_OK(MPI_Type_free(&type));
}

/* Both ends live on, so each could still touch the other's buffer. */
static void revoke_during_transfer(void)
{
    MPI_Datatype scattered = scattered_type();

    for (int round = 0; round < 6; round++) {
        test_context("round %d", round);
        map_buffer();
        meet();
        if (test_rank == 2) {
            test_sleep(3e-3 + round * 1e-3);
            CHECK_OK(MPIX_Comm_revoke(test_comm));
        } else if (round % 2 == 0) {
            CHECK_CLASS(stream(BYTES, MPI_BYTE, BYTES), REVOKED);
        } else {
            CHECK_CLASS(stream(BYTES, scattered, 1), REVOKED);
        }
        check_buffer_left_alone();
        shrink();
    }
    CHECK_OK(MPI_Type_free(&scattered));
}

/* The sender gives up one message and overwrites it, at moments when the receiver may be reading
 * that one, or another that still holds, from the sender's memory. */
static void sender_overwrites_what_it_gave_up(void)
{
    char *kept = test_alloc(BYTES);

    map_buffer();
    for (int round = 0; round < 40; round++) {
        MPI_Request requests[2];
        MPI_Comm doomed;

        test_context("round %d", round);
        CHECK_OK(MPI_Comm_dup(test_comm, &doomed));
        test_fill(buffer, BYTES, test_rank == 0 ? round : SCRIBBLE);
        test_fill(kept, BYTES, test_rank == 0 ? round : SCRIBBLE);
        meet();
        if (test_rank == 0) {
            CHECK_OK(MPI_Isend(buffer, BYTES, MPI_BYTE, 1, 0, doomed, &requests[0]));
            CHECK_OK(MPI_Isend(kept, BYTES, MPI_BYTE, 1, 0, test_comm, &requests[1]));
            test_sleep(round * 10e-6);
            CHECK_OK(MPIX_Comm_revoke(doomed));
            CHECK_CLASS_EITHER(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPI_SUCCESS, REVOKED);
            buffer[BYTES - 1] ^= 1;
            CHECK_OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
        } else {
            if (round % 2 == 0 &&
                MPI_Recv(buffer, BYTES, MPI_BYTE, 0, 0, doomed, MPI_STATUS_IGNORE) == MPI_SUCCESS)
                CHECK_PATTERN(buffer, BYTES, round);
            CHECK_OK(MPI_Recv(kept, BYTES, MPI_BYTE, 0, 0, test_comm, MPI_STATUS_IGNORE));
            CHECK_PATTERN(kept, BYTES, round);
        }
        CHECK_OK(MPI_Comm_free(&doomed));
    }
    CHECK(munmap(buffer, BYTES) == 0);
    free(kept);
}

/* The receiver stays outside MPI until the sender has given the message up and reused its buffer.
 */
static void what_was_given_up_is_not_read(void)
{
    int receiver = getpid(), signal;
    MPI_Request request;
    sigset_t awaited;

    map_buffer();
    test_fill(buffer, BYTES, 1);
    if (test_rank == 0) {
        receiver = receive_int(1, 1);
        CHECK_OK(MPI_Isend(buffer, BYTES, MPI_BYTE, 1, 0, test_comm, &request));
        CHECK_OK(MPIX_Comm_revoke(test_comm));
        CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), REVOKED);
        test_fill(buffer, BYTES, SCRIBBLE);
        CHECK(kill(receiver, SIGUSR1) == 0);
    } else {
        test_block_signal(&awaited);
        CHECK_OK(MPI_Irecv(buffer, BYTES, MPI_BYTE, 0, 0, test_comm, &request));
        CHECK_CLASS_EITHER(MPI_Send(&receiver, 1, MPI_INT, 0, 1, test_comm), MPI_SUCCESS, REVOKED);
        CHECK(sigwait(&awaited, &signal) == 0);
        CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), REVOKED);
        CHECK_PATTERN(buffer, BYTES, 1);
    }
    CHECK(munmap(buffer, BYTES) == 0);
}

/* The filter stays, so this case comes last. */
static void kernel_begins_to_refuse_reads(void)
{
    struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const struct sock_fprog filter = {TEST_COUNT_OF(steps), steps};

    map_buffer();
    for (int round = 0; round < 2; round++) {
        test_fill(buffer, BYTES, 2 * round + test_rank);
        CHECK_OK(MPI_Sendrecv_replace(buffer, BYTES, MPI_BYTE, 1 - test_rank, 0, 1 - test_rank, 0,
                                      test_comm, MPI_STATUS_IGNORE));
        CHECK_PATTERN(buffer, BYTES, 2 * round + 1 - test_rank);
        CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    }
    CHECK(munmap(buffer, BYTES) == 0);
}

/* The survivors are in the middle of transfers with each other when their calls fail. */
static void death_during_large_collective(void)
{
    int error = MPI_SUCCESS;

    map_buffer();
    meet();
    if (test_rank == 3)
        test_signal_after(SIGKILL, 20e-3);
    for (int round = 0; error == MPI_SUCCESS; round++) {
        size_t block = BYTES / test_size;

        test_fill(buffer + test_rank * block, block, round * test_size + test_rank);
        error = MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, buffer, (int)block, MPI_BYTE, test_comm);
        for (int rank = 0; error == MPI_SUCCESS && rank < test_size; rank++)
            CHECK_PATTERN(buffer + rank * block, block, round * test_size + rank);
    }
    CHECK_CLASS(error, PROC_FAILED);
    check_buffer_left_alone();
}

/* Both send one unchanged buffer again and again. In a job of two ranks with a core each, that is a
 * resend, which its receiver reads. */
static void death_during_resends(void)
{
    enum {
        RESENT = 40000
    };
    int other = 1 - test_rank, error = MPI_SUCCESS;

    map_buffer();
    test_fill(buffer, RESENT, (uint64_t)test_rank);
    meet();
    if (test_rank == 1)
        test_signal_after(SIGKILL, 5e-3);
    while (error == MPI_SUCCESS) {
        char *in = memset(buffer + RESENT, 0, RESENT);

        error = MPI_Sendrecv(buffer, RESENT, MPI_BYTE, other, 0, in, RESENT, MPI_BYTE, other, 0,
                             test_comm, MPI_STATUS_IGNORE);
        if (error == MPI_SUCCESS)
            CHECK_PATTERN(in, RESENT, (uint64_t)other);
    }
    CHECK_CLASS(error, PROC_FAILED);
    check_buffer_left_alone();
}

static const struct test_case cases[] = {
    TEST_CASE_ON(2, sender_of_large_dies),
    TEST_CASE_ON(2, receiver_of_large_dies),
    TEST_CASE_ON(2, sender_of_eager_dies),
    TEST_CASE_ON(2, receiver_of_eager_dies),
    TEST_CASE_ON(2, sender_of_scattered_dies),
    TEST_CASE_ON(2, death_during_resends),
    TEST_CASE_ON(3, revoke_during_transfer),
    TEST_CASE_ON(4, death_during_large_collective),
    TEST_CASE_ON(2, sender_overwrites_what_it_gave_up),
    TEST_CASE_ON(2, what_was_given_up_is_not_read),
    TEST_CASE_ON(2, kernel_begins_to_refuse_reads),
};

TEST_MAIN_POOL(cases)
