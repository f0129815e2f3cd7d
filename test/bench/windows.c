/* The one-sided rows. Rank 0 accesses rank 1, which waits inside MPI; in `fence` and `pscw` each
 * rank accesses the next. The window is allocated, or with "-created" made of the program's memory.
 */
#include "workloads.h"

#include <string.h>

static struct {
    MPI_Win win;
    double *memory;
    MPI_Group next, previous;
    long fetched;
    bool is_locked;
} window;

static MPI_Group group_of(int rank)
{
    MPI_Group world, one;

    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &rank, &one);
    MPI_Group_free(&world);
    return one;
}

static void fill(double *data, const struct run *run, double first, double step)
{
    for (int i = 0; i < run->capacity; i++)
        data[i] = first + step * i;
}

/* Whether `count` doubles are `times` those that `rank` sends. */
static bool equals(const double *data, const struct run *run, int rank, int count, double times)
{
    bool equal = true;

    MPI_Win_sync(window.win);
    for (int i = 0; i < count; i++)
        equal &= data[i] == times * value_of(run, rank, i);
    return equal;
}

static void put(struct run *run)
{
    if (run->rank != 0)
        return;
    MPI_Put(run->out, run->count, MPI_DOUBLE, 1, 0, run->count, MPI_DOUBLE, window.win);
    MPI_Win_flush(1, window.win);
}

static bool put_is_right(const struct run *run)
{
    return run->rank != 1 || equals(window.memory, run, 0, run->count, 1);
}

static void put_rate(struct run *run)
{
    if (run->rank != 0)
        return;
    for (int i = 0; i < WINDOW; i++)
        MPI_Put(run->out + i, 1, MPI_DOUBLE, 1, i, 1, MPI_DOUBLE, window.win);
    MPI_Win_flush(1, window.win);
}

static bool put_rate_is_right(const struct run *run)
{
    return run->rank != 1 || equals(window.memory, run, 0, WINDOW, 1);
}

static void get(struct run *run)
{
    if (run->rank != 0)
        return;
    MPI_Get(run->in, run->count, MPI_DOUBLE, 1, 0, run->count, MPI_DOUBLE, window.win);
    MPI_Win_flush(1, window.win);
}

static bool get_is_right(const struct run *run)
{
    return run->rank != 0 || equals(run->in, run, 1, run->count, 1);
}

static void accumulate(struct run *run)
{
    if (run->rank != 0)
        return;
    MPI_Accumulate(run->out, run->count, MPI_DOUBLE, 1, 0, run->count, MPI_DOUBLE, MPI_SUM,
                   window.win);
    MPI_Win_flush(1, window.win);
}

static bool accumulate_is_right(const struct run *run)
{
    return run->rank != 1 || equals(window.memory, run, 0, run->count, run->iteration);
}

/* On an integer, which other libraries add in hardware. */
static void fetch_and_op(struct run *run)
{
    if (run->rank != 0)
        return;
    MPI_Fetch_and_op(&(long){1}, &window.fetched, MPI_LONG, 1, 0, MPI_SUM, window.win);
    MPI_Win_flush(1, window.win);
}

static bool fetch_and_op_is_right(const struct run *run)
{
    return run->rank != 0 || window.fetched == run->iteration - 1;
}

static void lock(struct run *run)
{
    if (run->rank != 0)
        return;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.win);
    MPI_Put(run->out, run->count, MPI_DOUBLE, 1, 0, run->count, MPI_DOUBLE, window.win);
    MPI_Win_unlock(1, window.win);
}

static bool lock_is_right(const struct run *run)
{
    bool equal;

    MPI_Win_lock(MPI_LOCK_SHARED, run->rank, 0, window.win);
    equal = put_is_right(run);
    MPI_Win_unlock(run->rank, window.win);
    return equal;
}

static void put_to_next(const struct run *run)
{
    MPI_Put(run->out, run->count, MPI_DOUBLE, neighbor(run, 1), 0, run->count, MPI_DOUBLE,
            window.win);
}

static void fence(struct run *run)
{
    if (run->iteration == 0)
        MPI_Win_fence(0, window.win);
    put_to_next(run);
    MPI_Win_fence(0, window.win);
}

static void pscw(struct run *run)
{
    MPI_Win_post(window.previous, 0, window.win);
    MPI_Win_start(window.next, 0, window.win);
    put_to_next(run);
    MPI_Win_complete(window.win);
    MPI_Win_wait(window.win);
}

static bool ring_is_right(const struct run *run)
{
    return holds(run, window.memory, neighbor(run, -1), 0, run->count);
}

/* A get finds the target's data, and all else zeros. */
static void renew(const struct run *run)
{
    bool is_read = run->workload->step == get;

    fill(window.memory, run, is_read ? value_of(run, run->rank, 0) : 0, is_read);
    if (window.is_locked)
        MPI_Win_sync(window.win);
}

static void open_window(const struct run *run)
{
    const struct workload *workload = run->workload;
    MPI_Aint size = run->capacity * (MPI_Aint)sizeof(double);

    window.memory = run->in;
    if (strstr(workload->name, "-created") != NULL)
        MPI_Win_create(run->in, size, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &window.win);
    else
        MPI_Win_allocate(size, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &window.memory,
                         &window.win);
    window.next = group_of(neighbor(run, 1));
    window.previous = group_of(neighbor(run, -1));
    window.is_locked = workload->step != lock && workload->is_right != ring_is_right;
    if (window.is_locked)
        MPI_Win_lock_all(0, window.win);
}

static void close_window(void)
{
    if (window.is_locked)
        MPI_Win_unlock_all(window.win);
    MPI_Group_free(&window.next);
    MPI_Group_free(&window.previous);
    MPI_Win_free(&window.win);
}

static const struct fixture fixture = {open_window, renew, close_window};

#define BOTH(name, step, is_right, operations)                                                     \
    {name, step, is_right, operations, .fixture = &fixture},                                       \
    {                                                                                              \
        name "-created", step, is_right, operations, .fixture = &fixture                           \
    }

const struct workload windows[] = {
    BOTH("put", put, put_is_right, 1),
    BOTH("put-rate", put_rate, put_rate_is_right, WINDOW),
    BOTH("get", get, get_is_right, 1),
    BOTH("accumulate", accumulate, accumulate_is_right, 1),
    BOTH("fetch-and-op", fetch_and_op, fetch_and_op_is_right, 1),
    BOTH("lock", lock, lock_is_right, 1),
    BOTH("fence", fence, ring_is_right, 1),
    BOTH("pscw", pscw, ring_is_right, 1),
    {NULL},
};
