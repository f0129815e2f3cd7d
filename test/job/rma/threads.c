/* Threads that share a window. */
#include "window.h"

#include <pthread.h>

enum {
    THREADS = 3,
    ROUNDS = 40
};

struct worker {
    pthread_t thread;
    const struct window *window;
    int index;
};

static void run_workers(const struct window *window, void *(*work)(void *))
{
    struct worker workers[THREADS];

    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.window = window, .index = i};
        CHECK_EQ(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_join(workers[i].thread, NULL), 0);
}

static void *add_everywhere(void *argument)
{
    const struct worker *worker = argument;

    for (int round = 0; round < ROUNDS * test_size; round++) {
        fetch_word(worker->window, round % test_size, 0, MPI_SUM, 1);
        if (round % THREADS == worker->index)
            CHECK_OK(MPI_Win_flush_all(worker->window->win));
    }
    return NULL;
}

static void *lock_one_target(void *argument)
{
    const struct worker *worker = argument;
    int64_t value;

    for (int round = 0; round < ROUNDS && worker->index < test_size; round++) {
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, worker->index, 0, worker->window->win));
        value = fetch_word(worker->window, worker->index, 8, MPI_NO_OP, 0) + 1;
        CHECK_OK(put_word(worker->window, worker->index, 8, &value));
        CHECK_OK(MPI_Win_unlock(worker->index, worker->window->win));
    }
    return NULL;
}

static void share(const struct window *window)
{
    CHECK_OK(MPI_Win_lock_all(0, window->win));
    run_workers(window, add_everywhere);
    CHECK_OK(MPI_Win_unlock_all(window->win));
    run_workers(window, lock_one_target);
    fence(window);
    CHECK_EQ(own_word(window, 0), THREADS * ROUNDS * test_size);
    CHECK_EQ(own_word(window, 8), test_rank < THREADS ? ROUNDS * test_size : 0);
}

static void threads_share_a_window(void)
{
    with_each_flavor(16, share);
}

static const struct test_case cases[] = {TEST_CASE(threads_share_a_window)};
TEST_MAIN(cases)
