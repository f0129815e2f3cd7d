/* Two small applications on a periodic grid, of which each rank holds ROWS rows of the row's size
 * between two ghost rows. They are small, as at the limit of strong scaling, where messages count.
 */
#include "workloads.h"

#include <string.h>

enum {
    ROWS = 4,
    GRID_ROWS = ROWS + 2,
    ITERATIONS = 10
};

static double *grid_at(const struct run *run, int index)
{
    return run->in + index * GRID_ROWS * run->count;
}

/* to = diagonal * from + weight * (its four neighbors), for rows [first, end). */
static void apply(int width, double *restrict to, const double *restrict from, int first, int end,
                  double diagonal, double weight)
{
    for (int row = first; row < end; row++) {
        const double *own = from + row * width;

        for (int i = 0; i < width; i++)
            to[row * width + i] = diagonal * own[i] + weight * (own[i - width] + own[i + width] +
                                                                own[i > 0 ? i - 1 : width - 1] +
                                                                own[i + 1 < width ? i + 1 : 0]);
    }
}

/* The inner rows are done while the ghost rows travel. */
static void sweep(const struct run *run, double *to, double *from, double diagonal, double weight)
{
    int width = run->count, up = neighbor(run, -1), down = neighbor(run, 1);
    MPI_Request requests[4];
    MPI_Status statuses[4];

    MPI_Irecv(from, width, MPI_DOUBLE, up, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(from + (ROWS + 1) * width, width, MPI_DOUBLE, down, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(from + ROWS * width, width, MPI_DOUBLE, down, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(from + width, width, MPI_DOUBLE, up, 1, MPI_COMM_WORLD, &requests[3]);
    apply(width, to, from, 2, ROWS, diagonal, weight);
    MPI_Waitall(4, requests, statuses);
    apply(width, to, from, 1, 2, diagonal, weight);
    apply(width, to, from, ROWS, ROWS + 1, diagonal, weight);
}

/* Over the rows of all ranks, of a times b, or of a alone. */
static __attribute__((nonnull(2))) double sum_of(const struct run *run, const double *a,
                                                 const double *b)
{
    double sum = 0;

    for (int i = run->count; i < (ROWS + 1) * run->count; i++)
        sum += a[i] * (b != NULL ? b[i] : 1);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

static bool is_close(double value, double expected, double tolerance)
{
    return value > expected * (1 - tolerance) && value < expected * (1 + tolerance);
}

/* Heat diffusion by Jacobi sweeps. */
static void stencil(struct run *run)
{
    memcpy(grid_at(run, 0), run->out, sizeof(double) * GRID_ROWS * run->count);
    for (int i = 0; i < ITERATIONS; i++)
        sweep(run, grid_at(run, (i + 1) % 2), grid_at(run, i % 2), 0.5, 0.125);
}

/* Heat is conserved only if every ghost row was right. */
static bool stencil_is_right(const struct run *run)
{
    return is_close(sum_of(run, grid_at(run, ITERATIONS % 2), NULL), sum_of(run, run->out, NULL),
                    1e-10);
}

static const double DIAGONAL = 8;

/* Conjugate gradients for (Laplacian + 4) x = b, where b is the run's data. */
static void conjugate_gradient(struct run *run)
{
    double *x = grid_at(run, 0), *r = grid_at(run, 1), *p = grid_at(run, 2), *q = grid_at(run, 3);
    size_t bytes = sizeof(double) * GRID_ROWS * run->count;
    int first = run->count, end = (ROWS + 1) * run->count;
    double norm = sum_of(run, run->out, run->out);

    memset(x, 0, bytes);
    memcpy(r, run->out, bytes);
    memcpy(p, run->out, bytes);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        double before = norm, step;

        sweep(run, q, p, DIAGONAL, -1);
        step = norm > 0 ? norm / sum_of(run, p, q) : 0;
        for (int i = first; i < end; i++) {
            x[i] += step * p[i];
            r[i] -= step * q[i];
        }
        norm = sum_of(run, r, r);
        step = before > 0 ? norm / before : 0;
        for (int i = first; i < end; i++)
            p[i] = r[i] + step * p[i];
    }
}

/* The true residual must be small. */
static bool solution_is_right(const struct run *run)
{
    double *residual = grid_at(run, 1);

    sweep(run, residual, grid_at(run, 0), DIAGONAL, -1);
    for (int i = run->count; i < (ROWS + 1) * run->count; i++)
        residual[i] -= run->out[i];
    return sum_of(run, residual, residual) < 1e-8 * sum_of(run, run->out, run->out);
}

const struct workload applications[] = {
    {"stencil", stencil, stencil_is_right, ITERATIONS, 2 * GRID_ROWS},
    {"cg", conjugate_gradient, solution_is_right, ITERATIONS, 4 * GRID_ROWS},
    {NULL},
};
