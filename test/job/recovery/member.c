/* A team that counts steps in a shared array, and checks that no repair loses one.
 *
 *     member shrink|spares|respawn none|kill|rebuild|loop [RANKS [SPARES]]
 *
 * Rank 1 dies after a few steps: once; once after its file was replaced; or each time. The team
 * works until it has that many ranks and spares again, or, if RANKS is 0, until there is a file
 * `stop`. */
#include <bulkhead.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CELLS = 60,
    FATAL_STEP = 3
};

static bulkhead_team *team;
static const char *program, *fault;
static int wanted_ranks = 2, wanted_spares, step, cells[CELLS];

static bool is_fault(const char *name)
{
    return strcmp(fault, name) == 0;
}

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    printf("FAILED at step %d: %s\n", step, what);
    MPI_Abort(MPI_COMM_WORLD, 3);
}

static void describe(void)
{
    const char *mark = getenv("MARK");
    char host[64] = "";
    cpu_set_t cpus;

    gethostname(host, sizeof host - 1);
    sched_getaffinity(0, sizeof cpus, &cpus);
    printf("origin %d: MARK=%s on %s, CPUs", team->origin, mark != NULL ? mark : "", host);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus))
            printf(" %d", cpu);
    printf("\n");
}

static void die_if_due(void)
{
    if (team->origin != 1 || step != FATAL_STEP || is_fault("none") ||
        (team->repairs > 0 && !is_fault("loop")))
        return;
    if (is_fault("rebuild"))
        require(unlink(program) == 0 && symlink("/bin/false", program) == 0, "the rebuild");
    raise(SIGKILL);
}

static bool is_done(void)
{
    int is_asked = wanted_ranks == 0 && access("stop", F_OK) == 0;

    if (MPI_Allreduce(MPI_IN_PLACE, &is_asked, 1, MPI_INT, MPI_MAX, team->comm) != MPI_SUCCESS)
        return false;
    return is_asked ||
           (step > FATAL_STEP && team->size == wanted_ranks && team->spares >= wanted_spares);
}

static bool work(void)
{
    int first = CELLS * team->rank / team->size, found, saved = step;
    int count = CELLS * (team->rank + 1) / team->size - first;

    bulkhead_protect_slice(team, 0, &step, sizeof step, 0);
    bulkhead_protect_slice(team, 1, cells + first, count * sizeof(int), first * sizeof(int));
    if (bulkhead_restore(team, &found) != MPI_SUCCESS)
        return false;
    if (!found)
        memset(cells, 0, sizeof cells);
    require(step >= saved, "a step is lost");
    while (!is_done()) {
        die_if_due();
        for (int i = first; i < first + count; i++) {
            require(cells[i] == step * i, "a cell is wrong");
            cells[i] += i;
        }
        step++;
        if (bulkhead_save(team) != MPI_SUCCESS) {
            step--;
            return false;
        }
        usleep(1000);
    }
    return true;
}

int main(int argc, char **argv)
{
    struct bulkhead_options options = {strcmp(argv[1], "respawn") == 0 ? BULKHEAD_RESPAWN
                                                                       : BULKHEAD_SHRINK};
    char text[MPI_MAX_ERROR_STRING];
    int error, length;

    program = argv[0];
    fault = argv[2];
    wanted_ranks = argc > 3 ? (int)strtol(argv[3], NULL, 10) : wanted_ranks;
    wanted_spares = argc > 4 ? (int)strtol(argv[4], NULL, 10) : 0;
    if (strcmp(argv[1], "spares") == 0)
        options = (struct bulkhead_options){BULKHEAD_SPARES, .spares = wanted_spares};
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    MPI_Init(&argc, &argv);
    error = bulkhead_start(MPI_COMM_WORLD, &options, &team);
    if (team != NULL)
        describe();
    while (team != NULL && error == MPI_SUCCESS && bulkhead_commit(team, work()) != MPI_SUCCESS)
        error = bulkhead_repair(team);
    MPI_Error_string(error, text, &length);
    if (error != MPI_SUCCESS)
        puts(text);
    else if (team != NULL)
        printf("done on %d ranks and %d spares\n", team->size, team->spares);
    bulkhead_finish(&team);
    MPI_Finalize();
    return error != MPI_SUCCESS;
}
