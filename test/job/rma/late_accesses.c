/* No access comes after a rank has its memory back. For puts, rank 1 writes to rank 0 without
 * pause, and so is in mid-put whenever something happens. Rank 0 then marks its memory, and the
 * marks must stay. */
#include "../ulfm/scenario.h"
#include "window.h"

#include <signal.h>

enum {
    BYTES = 4 << 20,
    MARK = 0x5a,
    MARK_DISTANCE = 64 << 10, /* so that marking takes less time than the rest of a put */
    REVOKES = 20
};

static int put_until_a_fault(const struct window *window)
{
    char *ones = memset(test_alloc(BYTES), 1, BYTES);
    int error = MPI_SUCCESS;

    while (error == MPI_SUCCESS) {
        error = MPI_Put(ones, BYTES, MPI_BYTE, 0, 0, BYTES, MPI_BYTE, window->win);
        if (error == MPI_SUCCESS)
            error = MPI_Win_flush(0, window->win);
    }
    CHECK_CLASS(MPI_Win_unlock(0, window->win), REVOKED);
    free(ones);
    return error;
}

static struct window open_locked_by_rank_1(void)
{
    struct window window = open_window(CREATED, BYTES);

    if (test_rank == 1)
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win));
    meet();
    return window;
}

static void await_first_put(const struct window *window)
{
    while (((volatile char *)window->memory)[BYTES - 1] == 0)
        CHECK_OK(MPI_Win_sync(window->win));
}

static void mark(const struct window *window)
{
    for (size_t i = 0; i < BYTES; i += MARK_DISTANCE)
        window->memory[i] = MARK;
}

static void check_marks(const struct window *window)
{
    for (size_t i = 0; i < BYTES; i += MARK_DISTANCE)
        CHECK_EQ(window->memory[i], MARK);
}

/* Returns when rank 1 has ended its puts, or is dead. */
static void revoke_free_and_check(struct window *window)
{
    CHECK_OK(MPIX_Win_revoke(window->win));
    CHECK_OK(MPI_Win_free(&window->win));
    mark(window);
    meet();
    check_marks(window);
    free(window->memory);
    free(window->starts);
}

static void no_put_outlasts_a_free(void)
{
    for (int i = 0; i < REVOKES; i++) {
        struct window window = open_locked_by_rank_1();

        if (test_rank == 0) {
            await_first_put(&window);
            revoke_free_and_check(&window);
        } else {
            CHECK_CLASS(put_until_a_fault(&window), REVOKED);
            meet();
            close_window(&window);
        }
    }
}

static void free_finishes_beside_a_frozen_origin(void)
{
    struct window window = open_locked_by_rank_1();

    if (test_rank == 1) {
        test_signal_after(SIGSTOP, 10e-3);
        put_until_a_fault(&window);
        test_await_own_death();
    }
    test_sleep(50e-3);
    revoke_free_and_check(&window);
}

static void no_put_outlasts_a_dead_holder(void)
{
    struct window window = open_locked_by_rank_1();

    if (test_rank == 1) {
        test_signal_after(SIGKILL, 10e-3);
        put_until_a_fault(&window);
        FAIL("it has outlived its kill");
    }
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win), PROC_FAILED);
    CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win));
    mark(&window);
    let_others_block();
    check_marks(&window);
    CHECK_OK(MPI_Win_unlock(0, window.win));
    close_window(&window);
}

/* A death can let the constructor succeed at some ranks only. */
static void no_get_outlasts_a_failed_constructor(void)
{
    char *memory = test_alloc_pattern(LARGE, 1), *got = test_alloc(LARGE);
    int error, all_have_it;
    MPI_Info symmetric;
    MPI_Win win;

    CHECK_OK(MPI_Info_create(&symmetric));
    CHECK_OK(MPI_Info_set(symmetric, "bulkhead_allreduce", "recursive_doubling"));
    CHECK_OK(MPI_Comm_set_info(test_comm, symmetric));
    CHECK_OK(MPI_Info_free(&symmetric));
    if (test_rank == 3)
        test_signal_after(SIGKILL, 3e-3);
    do {
        error = MPI_Win_create(memory, LARGE, 1, MPI_INFO_NULL, test_comm, &win);
        if (error != MPI_SUCCESS)
            test_fill(memory, LARGE, 2);
        all_have_it = error == MPI_SUCCESS;
        CHECK_CLASS_EITHER(MPIX_Comm_agree(test_comm, &all_have_it), MPI_SUCCESS, PROC_FAILED);
        if (error != MPI_SUCCESS)
            break;
        CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
        for (int rank = 0; rank < 3 && !all_have_it; rank++) {
            if (MPI_Win_lock(MPI_LOCK_SHARED, rank, MPI_MODE_NOCHECK, win) != MPI_SUCCESS)
                continue;
            error = MPI_Get(got, LARGE, MPI_BYTE, rank, 0, LARGE, MPI_BYTE, win);
            if (MPI_Win_unlock(rank, win) == MPI_SUCCESS && error == MPI_SUCCESS)
                CHECK_PATTERN(got, LARGE, 1);
        }
        CHECK_CLASS_EITHER(MPI_Win_free(&win), MPI_SUCCESS, PROC_FAILED);
    } while (all_have_it);
    meet();
    free(memory);
    free(got);
}

static const struct test_case cases[] = {
    TEST_CASE_ON(4, no_get_outlasts_a_failed_constructor),
    TEST_CASE_ON(2, no_put_outlasts_a_free),
    TEST_CASE_ON(2, no_put_outlasts_a_dead_holder),
    TEST_CASE_ON(2, free_finishes_beside_a_frozen_origin),
};
TEST_MAIN_POOL(cases)
