/* The synchronization modes, on every flavor of window. */
#include "window.h"

enum {
    ROUNDS = 24,
    LARGE = 1 << 20
};

static void exchange_with_neighbors(const struct window *window)
{
    MPI_Group from = group_of(1, (int[]){previous_rank()}), to = group_of(1, (int[]){next_rank()});

    for (int64_t round = 1; round <= ROUNDS; round++) {
        int assertion = round % 4 == 0 ? MPI_MODE_NOCHECK : 0;
        int64_t read = -1;

        memcpy(window->memory + 8, &round, sizeof round);
        CHECK_OK(MPI_Win_post(from, assertion, window->win));
        if (assertion != 0)
            CHECK_OK(MPI_Barrier(test_comm));
        CHECK_OK(MPI_Win_start(to, assertion, window->win));
        CHECK_OK(put_word(window, next_rank(), 0, &round));
        CHECK_OK(get_word(window, next_rank(), 8, &read));
        CHECK_OK(MPI_Win_complete(window->win));
        CHECK_EQ(read, round);
        for (int done = 0; round % 2 == 0 && !done;)
            CHECK_OK(MPI_Win_test(window->win, &done));
        if (round % 2 != 0)
            CHECK_OK(MPI_Win_wait(window->win));
        CHECK_EQ(own_word(window, 0), round);
    }
    CHECK_OK(MPI_Win_post(MPI_GROUP_EMPTY, 0, window->win));
    CHECK_OK(MPI_Win_start(MPI_GROUP_EMPTY, 0, window->win));
    CHECK_OK(MPI_Win_complete(window->win));
    CHECK_OK(MPI_Win_wait(window->win));
    CHECK_OK(MPI_Group_free(&from));
    CHECK_OK(MPI_Group_free(&to));
}

static void post_start_complete_wait(void)
{
    with_each_flavor(16, exchange_with_neighbors);
}

/* Writers change two words in separate steps, which a reader must never see apart. */
static void count_under_lock(const struct window *window)
{
    for (int round = 0; round < ROUNDS; round++) {
        int64_t first, second;

        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win));
        CHECK_OK(get_word(window, 0, 0, &first));
        CHECK_OK(MPI_Win_flush(0, window->win));
        first++;
        CHECK_OK(put_word(window, 0, 0, &first));
        CHECK_OK(MPI_Win_flush(0, window->win));
        if (round % 8 == 0)
            test_sleep(1e-4);
        CHECK_OK(put_word(window, 0, 8, &first));
        CHECK_OK(MPI_Win_unlock(0, window->win));
        CHECK_OK(round % 2 == 0 ? MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win)
                                : MPI_Win_lock_all(0, window->win));
        CHECK_OK(get_word(window, 0, 0, &first));
        CHECK_OK(get_word(window, 0, 8, &second));
        CHECK_OK(round % 2 == 0 ? MPI_Win_unlock(0, window->win) : MPI_Win_unlock_all(window->win));
        CHECK_EQ(first, second);
    }
    fence(window);
    CHECK_EQ(own_word(window, 8), test_rank == 0 ? ROUNDS * test_size : 0);
}

static void locks_exclude(void)
{
    with_each_flavor(16, count_under_lock);
}

static void hold_all_shared_at_once(const struct window *window)
{
    for (int rank = 0; rank < test_size; rank++)
        CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window->win));
    CHECK_OK(MPI_Barrier(test_comm));
    for (int rank = 0; rank < test_size; rank++) {
        fetch_word(window, rank, 0, MPI_SUM, 1);
        CHECK_OK(MPI_Win_unlock(rank, window->win));
    }
    fence(window);
    CHECK_EQ(own_word(window, 0), test_size);
}

static void shared_locks_coexist(void)
{
    with_each_flavor(8, hold_all_shared_at_once);
}

/* All but the last rank poll under the lock that the last one needs to end their loops. */
static void poll_under_lock(const struct window *window)
{
    int64_t flag = test_rank == test_size - 1;

    for (int mode = test_rank == 0 ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED; flag == 0;) {
        CHECK_OK(MPI_Win_lock(mode, 0, 0, window->win));
        CHECK_OK(get_word(window, 0, 0, &flag));
        CHECK_OK(MPI_Win_unlock(0, window->win));
    }
    if (test_rank == test_size - 1) {
        test_sleep(2e-3);
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win));
        CHECK_OK(put_word(window, 0, 0, &flag));
        CHECK_OK(MPI_Win_unlock(0, window->win));
    }
    fence(window);
    CHECK_EQ(own_word(window, 0), test_rank == 0);
}

static void nobody_starves(void)
{
    with_each_flavor(8, poll_under_lock);
}

/* Ranks 0 and 1 each hold their own lock, with a writer waiting, before they want the other's. */
static void read_across_waiting_writers(const struct window *window)
{
    int64_t word;

    if (test_rank < 2)
        CHECK_OK(MPI_Win_lock_all(0, window->win));
    CHECK_OK(MPI_Barrier(test_comm));
    if (test_rank < 2) {
        test_sleep(20e-3);
        CHECK_OK(get_word(window, test_size > 1 ? 1 - test_rank : 0, 0, &word));
        CHECK_OK(MPI_Win_unlock_all(window->win));
    } else {
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, test_rank % 2, 0, window->win));
        CHECK_OK(MPI_Win_unlock(test_rank % 2, window->win));
    }
}

static void lock_all_does_not_deadlock(void)
{
    with_each_flavor(8, read_across_waiting_writers);
}

/* The target makes no MPI call until its memory has changed. */
static void serve_while_asleep(const struct window *window)
{
    if (test_rank == 0) {
        while (__atomic_load_n((int64_t *)(void *)window->memory, __ATOMIC_ACQUIRE) < test_size - 1)
            test_sleep(1e-3);
        return;
    }
    CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win));
    CHECK(fetch_word(window, 0, 8, MPI_SUM, 1) < test_size - 1);
    fetch_word(window, 0, 0, MPI_SUM, 1);
    CHECK_OK(MPI_Win_unlock(0, window->win));
}

static void passive_target_needs_no_call(void)
{
    with_each_flavor(16, serve_while_asleep);
}

/* A loop of flushes is the only progress that the sender makes. */
static void send_while_polling(const struct window *window)
{
    char *message = test_alloc(LARGE);
    MPI_Request request;

    CHECK_OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, window->win));
    if (test_rank == 0 && test_size > 1) {
        CHECK_OK(MPI_Isend(message, LARGE, MPI_BYTE, 1, 0, test_comm, &request));
        while (fetch_word(window, 0, 0, MPI_NO_OP, 0) == 0)
            continue;
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    } else if (test_rank == 1) {
        CHECK_OK(MPI_Recv(message, LARGE, MPI_BYTE, 0, 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_EQ(fetch_word(window, 0, 0, MPI_REPLACE, 1), 0);
    }
    CHECK_OK(MPI_Win_unlock_all(window->win));
    free(message);
}

static void flushes_make_progress(void)
{
    with_each_flavor(8, send_while_polling);
}

static void shared_memory_is_contiguous(void)
{
    int *own, *first, *other, unit;
    MPI_Aint size;
    MPI_Win win;

    CHECK_OK(MPI_Win_allocate_shared((MPI_Aint)sizeof(int) * test_rank, sizeof(int), MPI_INFO_NULL,
                                     test_comm, &own, &win));
    CHECK_OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, win));
    for (int i = 0; i < test_rank; i++)
        own[i] = test_rank;
    CHECK_OK(MPI_Win_sync(win));
    CHECK_OK(MPI_Barrier(test_comm));
    CHECK_OK(MPI_Win_sync(win));
    CHECK_OK(MPI_Win_shared_query(win, MPI_PROC_NULL, &size, &unit, &first));
    CHECK_EQ(size, test_size > 1 ? sizeof(int) : 0);
    for (int rank = 1; rank < test_size; rank++) {
        CHECK_OK(MPI_Win_shared_query(win, rank, &size, &unit, &other));
        CHECK(other == first + rank * (rank - 1) / 2 && unit == sizeof(int));
        CHECK_EQ(size, sizeof(int) * (size_t)rank);
        CHECK_EQ(other[rank - 1], rank);
    }
    CHECK_OK(MPI_Win_unlock_all(win));
    CHECK_OK(MPI_Win_free(&win));
}

/* MPI_PROC_NULL stands for the lowest rank with memory, also where that is out of reach. */
static void private_memory_is_not_shared(void)
{
    int own, *first, unit;
    MPI_Aint size;
    MPI_Win win;

    CHECK_OK(MPI_Win_create(&own, sizeof own, 1, MPI_INFO_NULL, test_comm, &win));
    CHECK_OK(MPI_Win_shared_query(win, MPI_PROC_NULL, &size, &unit, &first));
    CHECK_EQ(size, test_rank == 0 ? sizeof own : 0);
    CHECK(test_rank != 0 || first == &own);
    CHECK_OK(MPI_Win_free(&win));
}

static const struct test_case cases[] = {
    TEST_CASE(post_start_complete_wait),     TEST_CASE(locks_exclude),
    TEST_CASE(shared_locks_coexist),         TEST_CASE(nobody_starves),
    TEST_CASE(flushes_make_progress),        TEST_CASE(shared_memory_is_contiguous),
    TEST_CASE(passive_target_needs_no_call), TEST_CASE(private_memory_is_not_shared),
    TEST_CASE(lock_all_does_not_deadlock),
};
TEST_MAIN(cases)
