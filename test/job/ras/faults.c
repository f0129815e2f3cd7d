/* faults SCENARIO DIRECTORY [ARGUMENT]: rank 1 goes wrong, and the others shrink it away. The tests
 * find lines by their comments. */
#include <bulkhead.h>
#include <mpi-ext.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *scenario, *argument;
static int *volatile nowhere;
static void (*volatile no_function)(void);
static volatile int forever = 1;
static sigjmp_buf recovery;

static bool is(const char *name)
{
    return strcmp(scenario, name) == 0;
}

static bool is_open(const char *gate)
{
    return access(gate, F_OK) == 0;
}

__attribute__((noinline)) static void relax(void)
{
    *nowhere = 1; /* writes */
}

/* NOLINTNEXTLINE(misc-no-recursion): it is to overflow the stack */
__attribute__((noinline)) static int descend(int depth)
{
    volatile char frame[1024] = {(char)depth};

    return forever ? descend(depth + 1) + frame[0] : 0;
}

static void fill_memory(void)
{
    for (int megabytes = 0; megabytes < 1024; megabytes++)
        nowhere = memset(malloc(1 << 20), 1, 1 << 20);
}

static void say_and_die(int number, siginfo_t *info, void *context)
{
    static const char text[] = "own handler\n";

    (void)context;
    if (info->si_addr == NULL && info->si_code > 0 &&
        write(STDERR_FILENO, text, sizeof text - 1) > 0)
        signal(number, SIG_DFL);
}

static void go_on(int number)
{
    siglongjmp(recovery, number);
}

static void go_wrong(void)
{
    if (is("null") || is("handler"))
        relax();
    if (is("survives") && sigsetjmp(recovery, 1) == 0)
        relax();
    if (is("abort"))
        abort(); /* aborts */
    if (is("call"))
        no_function(); /* calls */
    if (is("buffer"))
        MPI_Send(nowhere + 16, 1, MPI_INT, 0, 0, MPI_COMM_WORLD); /* sends */
    if (is("overflow"))
        descend(0);
    if (is("memory"))
        fill_memory();
    if (is("exception") && bulkhead_report_crash("ValueError: bad", argument) == MPI_SUCCESS)
        _exit(1);
    while (is("stuck") && forever)
        pause(); /* is stuck */
}

/* Ranks 1 and 2 pass messages until the gate opens, while rank 0 waits for them. */
static void work(int rank)
{
    for (int done = 0; !done && rank > 0; usleep(1000)) {
        done = is_open("end");
        if (rank == 1)
            MPI_Ssend(&done, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&done, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void spawn_often(char *program)
{
    for (long i = strtol(argument, NULL, 10); i > 0; i--) {
        MPI_Comm child;

        MPI_Comm_spawn(program, (char *[]){"child", ".", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF,
                       &child, MPI_ERRCODES_IGNORE);
        MPI_Comm_disconnect(&child);
    }
}

/* In "turnover" each first process is killed in turn. In "loop" origin 1 always is, until the gate
 * "mended" opens, and the team waits for that after three repairs. */
static bool solve(bulkhead_team *team)
{
    static int step;
    int found;

    if (bulkhead_protect(team, 0, &step, sizeof step) != MPI_SUCCESS ||
        bulkhead_restore(team, &found) != MPI_SUCCESS ||
        ((!found || is("turnover")) && bulkhead_save(team) != MPI_SUCCESS))
        return false;
    while (!is_open(is("loop") ? (team->repairs < 3 ? "." : "mended") : "begin"))
        usleep(2000);
    if (team->repairs < 3 && team->origin == (is("loop") ? 1 : team->repairs))
        raise(SIGKILL);
    if (bulkhead_save(team) != MPI_SUCCESS)
        return false;
    while (!is_open("end"))
        usleep(2000);
    return true;
}

static int run_team(void)
{
    bulkhead_team *team;
    int error = bulkhead_start(MPI_COMM_WORLD,
                               &(struct bulkhead_options){.policy = BULKHEAD_RESPAWN}, &team);

    while (error == MPI_SUCCESS && bulkhead_commit(team, solve(team)) != MPI_SUCCESS)
        error = bulkhead_repair(team);
    bulkhead_finish(&team);
    MPI_Finalize();
    return error != MPI_SUCCESS;
}

int main(int argc, char **argv)
{
    MPI_Comm survivors, parent;
    int rank;

    if (argc < 3 || chdir(argv[2]) != 0)
        return 2;
    scenario = argv[1];
    argument = argv[3];
    if (is("handler"))
        sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = say_and_die, .sa_flags = SA_SIGINFO},
                  NULL);
    if (is("survives"))
        signal(SIGSEGV, go_on);
    MPI_Init(NULL, NULL);
    if (is("turnover") || is("loop"))
        return run_team();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL)
        MPI_Comm_disconnect(&parent);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        go_wrong();
    if (is("deadlock") && (rank == 1 || rank == 2))
        MPI_Recv(NULL, 0, MPI_INT, 3 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* waits */
    if (is("works"))
        work(rank);
    if (is("spawns"))
        spawn_often(argv[0]);
    if (is("gives-up") && rank == 1)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (MPI_Barrier(MPI_COMM_WORLD) != MPI_SUCCESS)
        MPIX_Comm_revoke(MPI_COMM_WORLD);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
    MPI_Comm_free(&survivors);
    return MPI_Finalize();
}
