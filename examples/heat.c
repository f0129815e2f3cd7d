/* Heat spreads over a square plate, whose rows are divided among the ranks. Every few steps each
 * rank saves its rows in its own memory and a buddy's. After a failure the team goes back to that
 * checkpoint, with fewer ranks or with a replacement. The result has the same bits however many
 * ranks die, unless a rank and its buddy both die before a repair.
 *
 *     mpicc heat.c -o heat && bulkhead run -n 4 ./heat --kill 2@450
 *
 * The lines that are there for recovery are marked. */
#include <bulkhead.h>

#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: heat [--size N] [--steps N] [--interval N] [--spares N | --respawn]\n"
    "            [--kill RANK@STEP]...\n"
    "  --size      cells along each edge, from the number of ranks to 30000 (default 768)\n"
    "  --steps     time steps (default 1000)\n"
    "  --interval  steps between checkpoints (default 100)\n"
    "  --spares    the last N processes wait to replace dead ranks\n"
    "  --respawn   new processes replace dead ranks\n"
    "  --kill      that rank of MPI_COMM_WORLD kills itself at that step\n";

static int size = 768, steps = 1000, interval = 100, step_of_own_death = -1;
static struct bulkhead_options options = {.fallback = BULKHEAD_SHRINK};
static bulkhead_team *team;

/* This rank's rows of the plate. `cells` has a halo row before and after them. */
struct rows {
    int first, count;
    double *cells;
};

/* Makes `rows` this rank's share, all cold. */
static void reset(struct rows *rows)
{
    rows->first = size * team->rank / team->size;
    rows->count = size * (team->rank + 1) / team->size - rows->first;
    free(rows->cells);
    rows->cells = calloc((size_t)(rows->count + 2) * size, sizeof(double));
    if (rows->cells == NULL) {
        fprintf(stderr, "heat: out of memory; try a smaller --size\n");
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        abort();
    }
}

/* Rows -1 and `count` are the halo. */
static double *row(const struct rows *rows, int index)
{
    return rows->cells + (size_t)(index + 1) * size;
}

static void heat_up(struct rows *plate)
{
    for (int i = 0; i < plate->count; i++)
        for (int j = 1; j < size - 1; j++)
            row(plate, i)[j] = 1 + ((plate->first + i) / 32 + j / 32) % 2 * 99;
}

static bool shift(const double *out, int to, double *in, int from)
{
    return MPI_Sendrecv(out, size, MPI_DOUBLE, to, 0, in, size, MPI_DOUBLE, from, 0, team->comm,
                        MPI_STATUS_IGNORE) == MPI_SUCCESS;
}

static bool exchange_halos(struct rows *plate)
{
    int up = team->rank > 0 ? team->rank - 1 : MPI_PROC_NULL;
    int down = team->rank < team->size - 1 ? team->rank + 1 : MPI_PROC_NULL;
    int last = plate->count - 1;

    return shift(row(plate, 0), up, row(plate, last + 1), down) &&
           shift(row(plate, last), down, row(plate, -1), up);
}

static void diffuse(const struct rows *old, struct rows *next)
{
    for (int i = 0; i < old->count; i++) {
        const double *above = row(old, i - 1), *here = row(old, i), *below = row(old, i + 1);
        double *result = row(next, i);

        for (int j = 1; j < size - 1; j++)
            result[j] = 0.2 * (here[j] + here[j - 1] + here[j + 1] + above[j] + below[j]);
    }
}

static bool advance(struct rows *plate, struct rows *scratch, int *step)
{
    int goal = steps - *step > interval ? *step + interval : steps;
    struct rows *now = plate, *next = scratch;

    for (; *step < goal; ++*step) {
        struct rows *old = now;

        if (*step == step_of_own_death)
            raise(SIGKILL);
        if (!exchange_halos(now))
            break;
        diffuse(old, next);
        now = next;
        next = old;
    }
    if (now != plate)
        memcpy(row(plate, 0), row(now, 0), sizeof(double) * plate->count * size);
    return *step == goal;
}

/* A sum of integers, so that it does not depend on how the rows are divided. */
static uint64_t checksum_of(const struct rows *rows)
{
    uint64_t sum = 0, position = (uint64_t)rows->first * size, bits;

    for (const double *cell = row(rows, 0); cell < row(rows, rows->count); cell++) {
        memcpy(&bits, cell, sizeof bits);
        sum += (bits ^ bits >> 29) * (2 * position++ + 1);
    }
    return sum;
}

static bool print_checksum(const struct rows *plate)
{
    uint64_t own = checksum_of(plate), sum = 0;
    bool ok = MPI_Reduce(&own, &sum, 1, MPI_UINT64_T, MPI_SUM, 0, team->comm) == MPI_SUCCESS;

    if (ok && team->rank == 0)
        printf("checksum %016" PRIx64 "\n", sum);
    return ok;
}

static void print_recovery(int step, double interrupted)
{
    if (team->rank != 0 || team->repairs == 0)
        return;
    printf("lost %d rank%s; back at step %d on %d", team->lost_count,
           team->lost_count == 1 ? "" : "s", step, team->size);
    if (team->is_new)
        printf(" ranks\n");
    else
        printf(" ranks after %.1f ms\n", (MPI_Wtime() - interrupted) * 1e3);
}

/* Runs from the latest checkpoint, or from the start, to the end. False if it was interrupted. */
static bool solve(struct rows *plate, struct rows *scratch)
{
    static double interrupted;
    static int step;
    size_t width = sizeof(double) * size;
    int found;
    bool ok;

    reset(plate);
    reset(scratch);
    heat_up(plate);
    step = 0;
    bulkhead_protect_slice(team, 0, &step, sizeof step, 0);              /* recovery */
    bulkhead_protect_slice(team, 1, row(plate, 0), width * plate->count, /* recovery */
                           width * plate->first);                        /* recovery */
    ok = bulkhead_restore(team, &found) == MPI_SUCCESS;                  /* recovery */
    if (!ok)
        return false;
    print_recovery(step, interrupted);
    while (ok && step < steps) {
        ok = advance(plate, scratch, &step);
        ok = ok && bulkhead_save(team) == MPI_SUCCESS; /* recovery */
        if (ok && team->rank == 0)
            printf("step %5d of %d on %d ranks\n", step, steps, team->size);
    }
    interrupted = MPI_Wtime();
    return ok && print_checksum(plate);
}

/* Returns -1 unless `text` is a number followed by `terminator`. */
static int parse_number(const char *text, char terminator)
{
    char *end;
    long number = strtol(text, &end, 10);

    return end != text && *end == terminator && number >= 0 && number <= INT32_MAX ? (int)number
                                                                                   : -1;
}

static bool parse_kill(const char *text)
{
    int failing = parse_number(text, '@'), rank;
    int step = failing >= 0 ? parse_number(strchr(text, '@') + 1, '\0') : -1;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (failing == rank)
        step_of_own_death = step;
    return step >= 0;
}

static bool parse_option(const char *name, const char *value)
{
    if (strcmp(name, "--size") == 0)
        size = parse_number(value, '\0');
    else if (strcmp(name, "--steps") == 0)
        steps = parse_number(value, '\0');
    else if (strcmp(name, "--interval") == 0)
        interval = parse_number(value, '\0');
    else if (strcmp(name, "--spares") == 0)
        options.spares = parse_number(value, '\0');
    else
        return strcmp(name, "--kill") == 0 && parse_kill(value);
    return true;
}

static bool parse_options(int argc, char **argv)
{
    int ranks;

    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--respawn") == 0)
            options.policy = BULKHEAD_RESPAWN;
        else if (++i == argc || !parse_option(argv[i - 1], argv[i]))
            return false;
    }
    if (options.spares != 0 && options.policy != BULKHEAD_RESPAWN)
        options.policy = BULKHEAD_SPARES;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    return size >= ranks && size <= 30000 && steps > 0 && interval > 0;
}

static void complain(const char *text)
{
    int rank;

    MPI_Comm_rank(team != NULL ? team->comm : MPI_COMM_WORLD, &rank);
    if (rank == 0)
        fputs(text, stderr);
}

int main(int argc, char **argv)
{
    char text[MPI_MAX_ERROR_STRING + 8] = "heat: ";
    struct rows plate = {0}, scratch = {0};
    int error, length;

    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    MPI_Init(&argc, &argv);
    if (!parse_options(argc, argv)) {
        complain(usage);
        MPI_Finalize();
        return 2;
    }

    error = bulkhead_start(MPI_COMM_WORLD, &options, &team); /* recovery */
    if (team != NULL && team->is_new)
        step_of_own_death = -1;
    while (team != NULL && error == MPI_SUCCESS &&                        /* recovery */
           bulkhead_commit(team, solve(&plate, &scratch)) != MPI_SUCCESS) /* recovery */
        error = bulkhead_repair(team);                                    /* recovery */

    if (error != MPI_SUCCESS) {
        MPI_Error_string(error, text + strlen(text), &length);
        memcpy(text + strlen(text), "\n", 2);
        complain(text);
    }
    bulkhead_finish(&team); /* recovery */
    free(plate.cells);
    free(scratch.cells);
    MPI_Finalize();
    return error == MPI_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}
