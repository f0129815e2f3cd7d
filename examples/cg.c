/* Conjugate gradients for Poisson's equation on a square grid. The order of its sums depends on how
 * the grid is divided, so it keeps its size: the last two processes wait as spares, and one that
 * takes a failed rank's number gets that rank's vectors. The result has the same bits as without a
 * failure.
 *
 *     mpicc cg.c -o cg -lm && bulkhead run -n 6 ./cg 1@120 3@300
 *
 * Each argument RANK@ITERATION makes that process kill itself there. */
#include <bulkhead.h>

#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SPARES = 2,
    WIDTH = 256,
    ROWS = 64 /* of each rank */,
    SAVE_EVERY = 50
};

static const double TOLERANCE = 1e-8;

/* All that an iteration starts from. The direction has a halo row on each side. */
static struct {
    int iteration;
    double residual_squared;
    double solution[ROWS][WIDTH], residual[ROWS][WIDTH], direction[ROWS + 2][WIDTH];
} state;

static double product[ROWS][WIDTH];
static int iteration_of_own_death = -1;

static bool sum_over_ranks(double *value, const bulkhead_team *team)
{
    return MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_DOUBLE, MPI_SUM, team->comm) == MPI_SUCCESS;
}

static bool shift(int from_row, int to_rank, int to_row, int from_rank, const bulkhead_team *team)
{
    to_rank = to_rank < 0 || to_rank == team->size ? MPI_PROC_NULL : to_rank;
    from_rank = from_rank < 0 || from_rank == team->size ? MPI_PROC_NULL : from_rank;
    return MPI_Sendrecv(state.direction[from_row], WIDTH, MPI_DOUBLE, to_rank, 0,
                        state.direction[to_row], WIDTH, MPI_DOUBLE, from_rank, 0, team->comm,
                        MPI_STATUS_IGNORE) == MPI_SUCCESS;
}

/* Applies the five-point Laplacian to the direction; returns this rank's part of their product. */
static double apply_operator(void)
{
    double sum = 0;

    for (int i = 0; i < ROWS; i++) {
        const double *here = state.direction[i + 1];

        for (int j = 0; j < WIDTH; j++) {
            product[i][j] = 4 * here[j] - state.direction[i][j] - state.direction[i + 2][j] -
                            (j > 0 ? here[j - 1] : 0) - (j < WIDTH - 1 ? here[j + 1] : 0);
            sum += here[j] * product[i][j];
        }
    }
    return sum;
}

static bool iterate(const bulkhead_team *team)
{
    double curvature, length, next = 0;

    if (!shift(1, team->rank - 1, ROWS + 1, team->rank + 1, team) ||
        !shift(ROWS, team->rank + 1, 0, team->rank - 1, team))
        return false;
    curvature = apply_operator();
    if (!sum_over_ranks(&curvature, team))
        return false;
    length = state.residual_squared / curvature;
    for (int i = 0; i < ROWS; i++) {
        for (int j = 0; j < WIDTH; j++) {
            state.solution[i][j] += length * state.direction[i + 1][j];
            state.residual[i][j] -= length * product[i][j];
            next += state.residual[i][j] * state.residual[i][j];
        }
    }
    if (!sum_over_ranks(&next, team))
        return false;
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < WIDTH; j++)
            state.direction[i + 1][j] =
                state.residual[i][j] + next / state.residual_squared * state.direction[i + 1][j];
    state.residual_squared = next;
    state.iteration++;
    return true;
}

/* The right-hand side is 1 everywhere, and the first guess 0. */
static void begin(const bulkhead_team *team)
{
    memset(&state, 0, sizeof state);
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < WIDTH; j++)
            state.residual[i][j] = state.direction[i + 1][j] = 1;
    state.residual_squared = (double)team->size * ROWS * WIDTH;
}

static bool report(const bulkhead_team *team)
{
    double sum = 0;

    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < WIDTH; j++)
            sum += state.solution[i][j];
    if (!sum_over_ranks(&sum, team))
        return false;
    if (team->rank == 0)
        printf("converged in %d iterations on %d ranks; the solution sums to %.17g\n",
               state.iteration, team->size, sum);
    return true;
}

static bool solve(bulkhead_team *team)
{
    int found;
    bool ok = bulkhead_restore(team, &found) == MPI_SUCCESS;

    if (ok && !found)
        begin(team);
    for (int i = 0; ok && team->rank == 0 && i < team->lost_count; i++)
        printf("a spare has replaced rank %d; back at iteration %d\n", team->lost[i],
               state.iteration);
    while (ok && sqrt(state.residual_squared) > TOLERANCE) {
        if (state.iteration == iteration_of_own_death)
            raise(SIGKILL);
        ok = iterate(team) &&
             (state.iteration % SAVE_EVERY != 0 || bulkhead_save(team) == MPI_SUCCESS);
    }
    return ok && report(team);
}

int main(int argc, char **argv)
{
    const struct bulkhead_options options = {.policy = BULKHEAD_SPARES, .spares = SPARES};
    char text[MPI_MAX_ERROR_STRING];
    bulkhead_team *team;
    int error, process, length;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &process);
    for (int i = 1; i < argc; i++) {
        char *end;

        if (strtol(argv[i], &end, 10) == process && *end == '@')
            iteration_of_own_death = (int)strtol(end + 1, NULL, 10);
    }

    /* A spare that was never needed gets no team. */
    error = bulkhead_start(MPI_COMM_WORLD, &options, &team);
    if (team != NULL)
        bulkhead_protect(team, 0, &state, sizeof state);
    while (team != NULL && error == MPI_SUCCESS &&
           bulkhead_commit(team, solve(team)) != MPI_SUCCESS)
        error = bulkhead_repair(team);

    if (error != MPI_SUCCESS) {
        MPI_Error_string(error, text, &length);
        fprintf(stderr, "cg: %s\n", text);
    }
    bulkhead_finish(&team);
    MPI_Finalize();
    return error == MPI_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}
