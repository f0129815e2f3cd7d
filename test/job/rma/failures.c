/* Windows with deaths and revokes. They are allocated, unless TEST_CREATED is set. */
#include "../ulfm/scenario.h"
#include "window.h"

#include <signal.h>

static struct window open_chosen(size_t bytes)
{
    return open_window(getenv("TEST_CREATED") != NULL ? CREATED : ALLOCATED, bytes);
}

static void check_failed_is(MPI_Win win, int victim)
{
    MPI_Group failed, expected = group_of(1, &victim);
    int comparison;

    CHECK_OK(MPIX_Win_get_failed(win, &failed));
    CHECK_OK(MPI_Group_compare(failed, expected, &comparison));
    CHECK_EQ(comparison, MPI_IDENT);
    CHECK_OK(MPI_Group_free(&failed));
    CHECK_OK(MPI_Group_free(&expected));
}

/* For a rank that has heard of the fault. */
static void finish(struct window *window)
{
    meet();
    close_window(window);
}

static void dead_target_leaves_the_rest_usable(void)
{
    struct window window = open_chosen(8);
    int other = 1 - test_rank;
    MPI_Win win = window.win;
    int64_t value = 5;
    MPI_Request request;

    CHECK_OK(MPI_Win_lock_all(0, win));
    lose(2);
    check_failed_is(win, 2);
    CHECK_EQ(fetch_word(&window, other, 0, MPI_SUM, 1), 0);
    CHECK_OK(MPI_Win_flush_all(win));
    CHECK_CLASS(put_word(&window, 2, 0, &value), PROC_FAILED);
    CHECK_CLASS(MPI_Win_flush(2, win), PROC_FAILED);
    CHECK_OK(MPI_Rget(&value, 1, MPI_INT64_T, 2, 0, 1, MPI_INT64_T, win, &request));
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), PROC_FAILED);
    CHECK_EQ(value, 5);
    CHECK_CLASS(MPI_Win_unlock_all(win), PROC_FAILED);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, win), PROC_FAILED);
    CHECK_CLASS(MPI_Win_fence(0, win), PROC_FAILED);
    CHECK_OK(MPI_Win_lock_all(0, win));
    CHECK_EQ(fetch_word(&window, other, 0, MPI_SUM, 1), 1);
    CHECK_OK(MPI_Win_unlock_all(win));
    finish(&window);
}

static void target_dies_under_traffic(void)
{
    struct window window = open_chosen(LARGE);
    char *buffer = test_alloc(LARGE);
    int error = MPI_SUCCESS;

    test_fill(window.memory, LARGE, 7);
    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window.win));
    doom(1);
    while (error == MPI_SUCCESS) {
        memset(buffer, 0, LARGE);
        error = MPI_Get(buffer, LARGE, MPI_BYTE, 1, 0, LARGE, MPI_BYTE, window.win);
        if (error == MPI_SUCCESS)
            error = MPI_Win_flush(1, window.win);
        if (error == MPI_SUCCESS)
            CHECK_PATTERN(buffer, LARGE, 7);
    }
    CHECK_CLASS(error, PROC_FAILED);
    free(buffer); /* nothing writes to it any more */
    CHECK_CLASS(MPI_Win_unlock(1, window.win), PROC_FAILED);
    finish(&window);
}

static void lock_after_dead_holder(int held)
{
    struct window window = open_chosen(8);

    if (test_rank == 2) {
        CHECK_OK(MPI_Win_lock(held, 0, 0, window.win));
        fetch_word(&window, 0, 0, MPI_SUM, 100);
    }
    doom(2);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win), PROC_FAILED);
    check_failed_is(window.win, 2);
    CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win));
    CHECK_EQ(fetch_word(&window, 0, 0, MPI_SUM, 1) / 2, 50);
    CHECK_OK(MPI_Win_unlock(0, window.win));
    finish(&window);
}

static void dead_writer_is_reported_once(void)
{
    lock_after_dead_holder(MPI_LOCK_EXCLUSIVE);
}

static void dead_reader_is_reported_once(void)
{
    lock_after_dead_holder(MPI_LOCK_SHARED);
}

/* It has reserved the next turn. */
static void dead_waiter_blocks_nobody(void)
{
    struct window window = open_chosen(8);

    if (test_rank == 1)
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win));
    meet();
    if (test_rank == 2) {
        test_signal_after(SIGKILL, 5e-3);
        FAIL("got a lock that is held: %d", MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win));
    }
    test_await_death(test_comm, 2);
    meet();
    if (test_rank == 1)
        CHECK_OK(MPI_Win_unlock(0, window.win));
    CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win));
    CHECK_OK(MPI_Win_unlock(0, window.win));
    check_failed_is(window.win, 2);
    finish(&window);
}

static void target_dies_while_its_lock_is_awaited(void)
{
    struct window window = open_chosen(8);

    if (test_rank == 0)
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window.win));
    doom(2);
    if (test_rank == 1)
        CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, window.win), PROC_FAILED);
    test_await_death(test_comm, 2);
    meet();
    if (test_rank == 0)
        CHECK_CLASS(MPI_Win_unlock(2, window.win), PROC_FAILED);
    finish(&window);
}

/* The victim spends nearly all its time inside long accumulates on the others' counter. */
static void death_inside_an_atomic(void)
{
    static int64_t zeros[LARGE / 8];
    struct window window = open_chosen(LARGE);
    int64_t count = 0;

    CHECK_OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, window.win));
    meet();
    if (test_rank == 2)
        test_signal_after(SIGKILL, 3e-3);
    while (test_rank == 2) {
        CHECK_OK(MPI_Accumulate(zeros, LARGE / 8, MPI_INT64_T, 0, 0, LARGE / 8, MPI_INT64_T,
                                MPI_SUM, window.win));
        CHECK_OK(MPI_Win_flush_local(0, window.win));
    }
    for (bool is_last = false; !is_last; count++) {
        is_last = test_is_failed(test_comm, 2);
        fetch_word(&window, 0, 0, MPI_SUM, 1);
    }
    fetch_word(&window, 0, 8, MPI_SUM, count);
    meet();
    CHECK_EQ(fetch_word(&window, 0, 0, MPI_NO_OP, 0), fetch_word(&window, 0, 8, MPI_NO_OP, 0));
    CHECK_OK(MPI_Win_unlock_all(window.win));
    check_failed_is(window.win, 2);
    finish(&window);
}

static void fence_fails_only_without_the_dead(void)
{
    struct window window = open_chosen(8);
    int64_t value = 1 + test_rank;

    fence(&window);
    CHECK_OK(put_word(&window, next_rank(), 0, &value));
    fence(&window);
    if (test_rank == 2)
        test_die();
    CHECK_EQ(own_word(&window, 0), 1 + previous_rank());
    CHECK_CLASS(MPI_Win_fence(0, window.win), PROC_FAILED);
    finish(&window);
}

static void active_epochs_with_the_dead(void)
{
    struct window window = open_chosen(8);
    MPI_Group dead = group_of(1, (int[]){2}), living = group_of(1, (int[]){1 - test_rank % 2});
    MPI_Group both = group_of(2, (int[]){1 - test_rank % 2, 2});
    int64_t value = 9;

    doom(2);
    if (test_rank == 0) {
        CHECK_CLASS(MPI_Win_start(dead, 0, window.win), PROC_FAILED);
        CHECK_OK(MPI_Win_start(both, 0, window.win));
        CHECK_OK(put_word(&window, 1, 0, &value));
        CHECK_CLASS(MPI_Win_complete(window.win), PROC_FAILED);
    } else {
        CHECK_OK(MPI_Win_post(dead, 0, window.win));
        CHECK_CLASS(MPI_Win_wait(window.win), PROC_FAILED);
        CHECK_OK(MPI_Win_post(living, 0, window.win));
        CHECK_OK(MPI_Win_wait(window.win));
        CHECK_EQ(own_word(&window, 0), 9);
    }
    CHECK_OK(MPI_Group_free(&dead));
    CHECK_OK(MPI_Group_free(&living));
    CHECK_OK(MPI_Group_free(&both));
    finish(&window);
}

/* Rank 0 frees the window with a lock held, and without having heard of the failure. */
static void free_finishes_alone(void)
{
    struct window window = open_chosen(8);
    int64_t value;

    if (test_rank == 0)
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.win));
    lose(2);
    if (test_rank == 0) {
        CHECK_CLASS(drop_window(&window), PROC_FAILED);
        meet();
        return;
    }
    meet();
    CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.win));
    CHECK_OK(MPI_Win_unlock(1, window.win));
    /* Only memory that this process has mapped is still there. */
    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, window.win));
    CHECK_OK(get_word(&window, 0, 0, &value));
    CHECK_CLASS_EITHER(MPI_Win_unlock(0, window.win), PROC_FAILED,
                       window.flavor == ALLOCATED ? MPI_SUCCESS : PROC_FAILED);
    check_failed_is(window.win, 2);
    close_window(&window);
}

static void wait_for_an_origin_that_has_freed(void)
{
    struct window window = open_chosen(8);
    MPI_Group origin = group_of(1, (int[]){0});

    lose(2);
    if (test_rank == 0)
        CHECK_CLASS(drop_window(&window), PROC_FAILED);
    meet();
    if (test_rank == 1) {
        CHECK_OK(MPI_Win_post(origin, 0, window.win));
        CHECK_CLASS(MPI_Win_wait(window.win), PROC_FAILED);
        close_window(&window);
    }
    CHECK_OK(MPI_Group_free(&origin));
}

static void constructor_fails_with_the_dead(void)
{
    MPI_Win win;
    char *memory;

    doom(0);
    CHECK_CLASS(MPI_Win_allocate(8, 1, MPI_INFO_NULL, test_comm, &memory, &win), PROC_FAILED);
    CHECK(win == MPI_WIN_NULL);
    shrink();
    CHECK_OK(MPI_Win_allocate(8, 1, MPI_INFO_NULL, test_comm, &memory, &win));
    CHECK_OK(MPI_Win_free(&win));
}

static void revoke_ends_every_wait(void)
{
    struct window window = open_chosen(8);
    MPI_Group first = group_of(1, (int[]){0});
    MPI_Win win = window.win;
    int64_t value = 1;
    int revoked = 1;

    CHECK_OK(MPIX_Win_is_revoked(win, &revoked));
    CHECK(!revoked);
    if (test_rank == 0)
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win));
    if (test_rank == 3)
        CHECK_OK(MPI_Win_post(first, 0, win));
    meet();
    if (test_rank == 0) {
        let_others_block();
        CHECK_OK(MPIX_Win_revoke(win));
        CHECK_CLASS(put_word(&window, 1, 0, &value), REVOKED);
        CHECK_CLASS(MPI_Win_unlock(1, win), REVOKED);
    }
    CHECK_CLASS(test_rank == 1   ? MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win)
                : test_rank == 2 ? MPI_Win_start(first, 0, win)
                : test_rank == 3 ? MPI_Win_wait(win)
                                 : MPI_Win_fence(0, win),
                REVOKED);
    CHECK_OK(MPIX_Win_is_revoked(win, &revoked));
    CHECK(revoked);
    CHECK_CLASS(MPI_Win_lock_all(0, win), REVOKED);
    CHECK_OK(MPI_Win_set_name(win, "local calls work"));
    CHECK_OK(MPI_Group_free(&first));
    close_window(&window);
    check_usable(test_comm, 5);
}

static void revoke_of_the_parent_spares_the_window(void)
{
    struct window window = open_chosen(8);

    meet();
    CHECK_OK(MPIX_Comm_revoke(test_comm));
    fence(&window);
    close_window(&window);
}

static const struct test_case cases[] = {
    TEST_CASE_ON(5, revoke_ends_every_wait),
    TEST_CASE_ON(3, revoke_of_the_parent_spares_the_window),
    TEST_CASE_ON(3, dead_target_leaves_the_rest_usable),
    TEST_CASE_ON(3, target_dies_under_traffic),
    TEST_CASE_ON(3, dead_writer_is_reported_once),
    TEST_CASE_ON(3, dead_reader_is_reported_once),
    TEST_CASE_ON(3, dead_waiter_blocks_nobody),
    TEST_CASE_ON(3, target_dies_while_its_lock_is_awaited),
    TEST_CASE_ON(3, death_inside_an_atomic),
    TEST_CASE_ON(3, fence_fails_only_without_the_dead),
    TEST_CASE_ON(3, active_epochs_with_the_dead),
    TEST_CASE_ON(3, free_finishes_alone),
    TEST_CASE_ON(3, wait_for_an_origin_that_has_freed),
    TEST_CASE_ON(3, constructor_fails_with_the_dead),
};
TEST_MAIN_POOL(cases)
