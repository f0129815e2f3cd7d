/* Windows of every flavor behind one interface, for the tests of one-sided communication. */
#ifndef BH_TEST_JOB_RMA_WINDOW_H
#define BH_TEST_JOB_RMA_WINDOW_H

#include "check.h"

#include <stdlib.h>
#include <string.h>

enum flavor {
    ALLOCATED,
    CREATED,
    DYNAMIC,
    SHARED,
    FLAVORS
};

/* The displacement unit is 1, and the memory starts as zeros. It returns errors. */
struct window {
    MPI_Win win;
    enum flavor flavor;
    char *memory;
    MPI_Aint *starts; /* the displacement of each rank's first byte */
};

static inline struct window open_window(enum flavor flavor, size_t bytes)
{
    static const char *const names[FLAVORS] = {"allocated", "created", "dynamic", "shared"};
    struct window window = {.flavor = flavor,
                            .starts = test_alloc((size_t)test_size * sizeof(MPI_Aint))};
    MPI_Aint size = (MPI_Aint)bytes, start = 0;

    test_context("%s window", names[flavor]);
    if (flavor == CREATED || flavor == DYNAMIC)
        window.memory = test_alloc(bytes);
    if (flavor == ALLOCATED)
        CHECK_OK(MPI_Win_allocate(size, 1, MPI_INFO_NULL, test_comm, &window.memory, &window.win));
    else if (flavor == SHARED)
        CHECK_OK(MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, test_comm, &window.memory,
                                         &window.win));
    else if (flavor == CREATED)
        CHECK_OK(MPI_Win_create(window.memory, size, 1, MPI_INFO_NULL, test_comm, &window.win));
    else
        CHECK_OK(MPI_Win_create_dynamic(MPI_INFO_NULL, test_comm, &window.win));
    CHECK_OK(MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN));
    if (flavor == DYNAMIC) {
        CHECK_OK(MPI_Win_attach(window.win, window.memory, size));
        CHECK_OK(MPI_Get_address(window.memory, &start));
    }
    memset(window.memory, 0, bytes);
    CHECK_OK(MPI_Allgather(&start, 1, MPI_AINT, window.starts, 1, MPI_AINT, test_comm));
    return window;
}

/* Returns the error of MPI_Win_free. */
static inline int drop_window(struct window *window)
{
    int error = MPI_Win_free(&window->win);

    CHECK(window->win == MPI_WIN_NULL);
    if (window->flavor == CREATED || window->flavor == DYNAMIC)
        free(window->memory);
    free(window->starts);
    return error;
}

static inline void close_window(struct window *window)
{
    CHECK_OK(drop_window(window));
}

/* The displacement of a byte of a rank's memory. */
static inline MPI_Aint at(const struct window *window, int rank, size_t offset)
{
    return window->starts[rank] + (MPI_Aint)offset;
}

static inline void with_each_flavor(size_t bytes, void (*body)(const struct window *window))
{
    for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
        struct window window = open_window(flavor, bytes);

        body(&window);
        close_window(&window);
    }
}

static inline void fence(const struct window *window)
{
    CHECK_OK(MPI_Win_fence(0, window->win));
}

static inline int next_rank(void)
{
    return (test_rank + 1) % test_size;
}

static inline int previous_rank(void)
{
    return (test_rank + test_size - 1) % test_size;
}

/* The caller frees it. */
static inline MPI_Group group_of(int count, const int *ranks)
{
    MPI_Group all, some;

    CHECK_OK(MPI_Comm_group(test_comm, &all));
    CHECK_OK(MPI_Group_incl(all, count, ranks, &some));
    CHECK_OK(MPI_Group_free(&all));
    return some;
}

/* Each moves the word at a byte offset, and returns the call's error. */
static inline int put_word(const struct window *window, int rank, size_t offset,
                           const int64_t *value)
{
    return MPI_Put(value, 1, MPI_INT64_T, rank, at(window, rank, offset), 1, MPI_INT64_T,
                   window->win);
}

static inline int get_word(const struct window *window, int rank, size_t offset, int64_t *value)
{
    return MPI_Get(value, 1, MPI_INT64_T, rank, at(window, rank, offset), 1, MPI_INT64_T,
                   window->win);
}

/* In a passive epoch: applies `op` to the word, and returns what it held. */
static inline int64_t fetch_word(const struct window *window, int rank, size_t offset, MPI_Op op,
                                 int64_t operand)
{
    int64_t old = -1;

    CHECK_OK(MPI_Fetch_and_op(&operand, &old, MPI_INT64_T, rank, at(window, rank, offset), op,
                              window->win));
    CHECK_OK(MPI_Win_flush(rank, window->win));
    return old;
}

static inline int64_t own_word(const struct window *window, size_t offset)
{
    int64_t value;

    memcpy(&value, window->memory + offset, sizeof value);
    return value;
}

#endif
