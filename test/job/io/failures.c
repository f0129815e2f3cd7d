/* Files when a process fails, or the handle is revoked. */
#include "fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define IGNORE MPI_STATUS_IGNORE

enum {
    BYTES = 4096
};

static int syncs, sync_errno;

/* Stands in for the C library's. Like Linux, it reports an error once. */
int fdatasync(int descriptor)
{
    syncs++;
    errno = sync_errno;
    sync_errno = 0;
    return errno != 0 ? -1 : (int)syscall(SYS_fdatasync, descriptor);
}

/* Returns once the file is open at all ranks, so that one may die. */
static MPI_File open_interleaved(const char *name)
{
    MPI_File file = fixture_open(name, "cb_nodes=1");

    CHECK_OK(fixture_interleave(file, 8));
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
    return file;
}

static void close_with(MPI_File *file, int error_class)
{
    MPIX_Comm_agree(test_comm, &(int){1});
    CHECK_CLASS(MPI_File_close(file), error_class);
    CHECK(*file == MPI_FILE_NULL);
}

static void dead_aggregator_fails_the_write_and_keeps_what_was_synced(void)
{
    MPI_File file = open_interleaved("aggregator");
    char *bytes = test_alloc_pattern(BYTES, (uint64_t)test_rank), *back = test_alloc(BYTES);

    CHECK_OK(MPI_File_write_all(file, bytes, BYTES, MPI_BYTE, IGNORE));
    CHECK_OK(MPI_File_sync(file));
    if (test_rank == 0) {
        MPI_Request request;

        CHECK_OK(MPI_File_iwrite_all(file, bytes, BYTES, MPI_BYTE, &request));
        test_die();
    }
    CHECK_MESSAGE(MPI_File_write_all(file, bytes, BYTES, MPI_BYTE, IGNORE), MPIX_ERR_PROC_FAILED,
                  "has died");
    CHECK_CLASS(MPI_File_read_at_all(file, 0, back, BYTES, MPI_BYTE, IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_CLASS(MPI_File_sync(file), MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPI_File_read_at(file, 0, back, BYTES, MPI_BYTE, IGNORE));
    CHECK_PATTERN(back, BYTES, (uint64_t)test_rank);
    CHECK_OK(MPI_File_write_shared(file, bytes, 8, MPI_BYTE, IGNORE));
    close_with(&file, MPIX_ERR_PROC_FAILED);
    MPIX_Comm_agree(test_comm, &(int){1});
    CHECK(access(fixture_path("aggregator"), F_OK) != 0);
    free(back);
    free(bytes);
}

static void dead_holder_fails_the_shared_pointer(void)
{
    MPI_File file = open_interleaved("holder"), other;
    MPI_Request request;
    int error;

    if (test_rank == test_size - 1) {
        test_signal_after(SIGKILL, 0.005);
        test_await_own_death();
    }
    while ((error = MPI_File_write_shared(file, "", 0, MPI_BYTE, IGNORE)) == MPI_SUCCESS)
        continue;
    CHECK_CLASS(error, MPIX_ERR_PROC_FAILED);
    test_await_death(test_comm, test_size - 1);
    CHECK_OK(MPI_File_iwrite_shared(file, "x", 1, MPI_BYTE, &request));
    CHECK_CLASS(MPI_Wait(&request, IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_CLASS(MPI_File_write_ordered(file, "x", 1, MPI_BYTE, IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPI_File_write_all_begin(file, "x", 1, MPI_BYTE));
    CHECK_CLASS(
        MPI_File_open(test_comm, fixture_path("holder"), MPI_MODE_RDONLY, MPI_INFO_NULL, &other),
        MPIX_ERR_PROC_FAILED);
    close_with(&file, MPIX_ERR_PROC_FAILED);
}

/* Stands for a rank inside an atomic write. */
static int hold_lock(const char *name)
{
    int descriptor = open(fixture_path(name), O_RDWR);

    CHECK(fcntl(descriptor, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK}) == 0);
    return descriptor;
}

static void dead_lock_holder_jams_nobody(void)
{
    MPI_File file = open_interleaved("lock");

    CHECK_OK(MPI_File_set_atomicity(file, 1));
    if (test_rank == 0)
        hold_lock("lock");
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
    if (test_rank == 0) {
        test_sleep(0.02);
        test_die();
    }
    CHECK_OK(MPI_File_write(file, "x", 1, MPI_BYTE, IGNORE));
    test_await_death(test_comm, 0);
    close_with(&file, MPIX_ERR_PROC_FAILED);
}

static void revoke_ends_every_wait(void)
{
    MPI_File file = open_interleaved("revoked");
    int descriptor = -1, flag;

    CHECK_OK(MPI_File_set_atomicity(file, 1));
    CHECK_OK(MPIX_File_is_revoked(file, &flag));
    CHECK(!flag);
    if (test_rank == 0)
        descriptor = hold_lock("revoked");
    CHECK_OK(MPI_Barrier(test_comm));
    if (test_rank == 0) {
        test_sleep(0.02);
        CHECK_OK(MPIX_File_revoke(file));
    }
    CHECK_MESSAGE(test_rank == 1 ? MPI_File_write(file, "x", 1, MPI_BYTE, IGNORE)
                                 : MPI_File_write_all(file, "x", 1, MPI_BYTE, IGNORE),
                  MPIX_ERR_REVOKED, "file handle is revoked");
    CHECK_OK(MPIX_File_is_revoked(file, &flag));
    CHECK(flag);
    CHECK_CLASS(MPI_File_read_shared(file, &flag, 1, MPI_BYTE, IGNORE), MPIX_ERR_REVOKED);
    CHECK_OK(MPI_Barrier(test_comm));
    if (descriptor >= 0)
        close(descriptor);
    close_with(&file, MPIX_ERR_REVOKED);
}

static void a_file_outlives_the_revoke_of_its_communicator(void)
{
    MPI_File file = open_interleaved("parent");

    CHECK_OK(MPIX_Comm_revoke(test_comm));
    CHECK_OK(MPI_File_write_all(file, "0123456789abcdef", 16, MPI_BYTE, IGNORE));
    close_with(&file, MPI_SUCCESS);
}

static void survivors_sync_and_append_after_the_holder_has_closed(void)
{
    MPI_File file = open_interleaved("log");
    int holder = test_size - 1, before;

    CHECK_OK(MPI_File_sync(file));
    CHECK_OK(MPI_File_write_all(file, "0123456789abcdef", 16, MPI_BYTE, IGNORE));
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
    if (test_rank == 0)
        test_die();
    before = syncs;
    CHECK_CLASS(MPI_File_sync(file), MPIX_ERR_PROC_FAILED);
    CHECK_EQ(syncs, before + 1);
    if (test_rank == holder)
        CHECK_CLASS(MPI_File_close(&file), MPIX_ERR_PROC_FAILED);
    MPIX_Comm_agree(test_comm, &(int){1});
    if (test_rank != holder) {
        CHECK_OK(MPI_File_write_shared(file, "x", 1, MPI_BYTE, IGNORE));
        CHECK_CLASS(MPI_File_close(&file), MPIX_ERR_PROC_FAILED);
    }
}

static void failed_sync_is_not_forgotten(void)
{
    MPI_File file = open_interleaved("lost");

    sync_errno = test_rank == 1 ? EIO : 0;
    CHECK_CLASS(MPI_File_sync(file), MPI_ERR_IO);
    CHECK_CLASS(MPI_File_sync(file), MPI_ERR_IO);
    close_with(&file, MPI_SUCCESS);
}

static void *revoke_soon(void *comm)
{
    test_sleep(1e-3);
    CHECK_OK(MPIX_Comm_revoke(*(MPI_Comm *)comm));
    return NULL;
}

/* The last rank enters at about the time of the revoke. */
static void revoke_of_the_communicator_ends_an_open(void)
{
    for (int microseconds = 800; microseconds < 1200; microseconds += 4) {
        pthread_t thread = {0};
        MPI_Comm comm;
        MPI_File file;

        CHECK_OK(MPI_Comm_dup(test_comm, &comm));
        if (test_rank == 0)
            CHECK(pthread_create(&thread, NULL, revoke_soon, &comm) == 0);
        else
            test_sleep(microseconds * 1e-6);
        if (CHECK_CLASS_EITHER(MPI_File_open(comm, fixture_path("opened"),
                                             MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file),
                               MPI_SUCCESS, MPIX_ERR_REVOKED) == MPI_SUCCESS)
            CHECK_CLASS_EITHER(MPI_File_close(&file), MPI_SUCCESS, MPIX_ERR_REVOKED);
        if (test_rank == 0)
            CHECK(pthread_join(thread, NULL) == 0);
        CHECK_OK(MPI_Comm_free(&comm));
    }
    CHECK_OK(MPI_Barrier(test_comm));
    unlink(fixture_path("opened"));
}

static const struct test_case cases[] = {
    TEST_CASE_ON(2, revoke_of_the_communicator_ends_an_open),
    TEST_CASE_ON(3, failed_sync_is_not_forgotten),
    TEST_CASE_ON(3, survivors_sync_and_append_after_the_holder_has_closed),
    TEST_CASE_ON(3, dead_aggregator_fails_the_write_and_keeps_what_was_synced),
    TEST_CASE_ON(3, dead_holder_fails_the_shared_pointer),
    TEST_CASE_ON(3, dead_lock_holder_jams_nobody),
    TEST_CASE_ON(3, revoke_ends_every_wait),
    TEST_CASE_ON(3, a_file_outlives_the_revoke_of_its_communicator),
};
TEST_MAIN_POOL(cases)
