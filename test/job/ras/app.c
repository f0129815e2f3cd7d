/* A job with the scenario that its first argument names. The test moves it on by making files in
 * the directory of the second. A call that fails unexpectedly aborts it. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static char **arguments;
static const char *gates;
static int rank, size;

static bool is_open(const char *gate)
{
    char path[4096];

    snprintf(path, sizeof path, "%s/%s", gates, gate);
    return access(path, F_OK) == 0;
}

static void await(const char *gate)
{
    while (!is_open(gate))
        usleep(2000);
}

static void require(bool holds)
{
    if (!holds)
        MPI_Abort(WORLD, 99);
}

static void receive_from(int source)
{
    MPI_Recv(NULL, 0, MPI_INT, source, 7, WORLD, MPI_STATUS_IGNORE);
}

static void idle(void)
{
    await("end");
}

static void hold(int straggler, const char *gate)
{
    if (rank == straggler)
        await(gate);
}

/* One straggler after another, each for another kind of wait. */
static void stragglers(void)
{
    MPI_Request request;
    MPI_Comm half;
    int value = 1;

    hold(4, "barrier");
    hold(1, "barrier");
    MPI_Barrier(WORLD);

    hold(0, "chain");
    if (rank > 0)
        receive_from(rank - 1);
    if (rank < size - 1)
        MPI_Send(NULL, 0, MPI_INT, rank + 1, 7, WORLD);

    hold(2, "agree");
    MPIX_Comm_agree(WORLD, &value);

    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    hold(3, "half");
    MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, half, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);

    hold(5, "dup");
    MPI_Comm_free(&half);
    MPI_Comm_dup(WORLD, &half);
    MPI_Comm_free(&half);

    hold(0, "end");
}

/* The others are done with their part of each broadcast, and wait for its uniform outcome. */
static void uniform(void)
{
    MPI_Request request;
    MPI_Comm comm;
    MPI_Info info;
    int value = 1;

    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_error_uniform", "coll");
    MPI_Comm_dup_with_info(WORLD, info, &comm);
    MPI_Info_free(&info);
    MPIX_Comm_agree(comm, &value);
    hold(3, "bcast");
    MPI_Bcast(&value, 1, MPI_INT, 0, comm);
    hold(1, "ibcast");
    MPI_Ibcast(&value, 1, MPI_INT, 0, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
}

static void many_requests(void)
{
    enum {
        EACH = 20
    };
    MPI_Request requests[2 * EACH];

    if (rank == 0) {
        for (int i = 0; i < 2 * EACH; i++)
            MPI_Irecv(NULL, 0, MPI_INT, 1 + i / EACH, i % EACH, WORLD, &requests[i]);
        MPI_Waitall(2 * EACH, requests, MPI_STATUSES_IGNORE);
    } else if (rank <= 2) {
        await("waitall");
        for (int tag = 0; tag < EACH; tag++)
            MPI_Send(NULL, 0, MPI_INT, 0, tag, WORLD);
    }
}

static void detach(void)
{
    static char message[1 << 20];
    void *buffer;
    int length;

    if (rank == 0) {
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        MPI_Bsend(message, sizeof message, MPI_CHAR, 3, 7, WORLD);
        MPI_Buffer_detach(&buffer, &length);
    } else if (rank == 3) {
        await("detach");
        MPI_Recv(message, sizeof message, MPI_CHAR, 0, 7, WORLD, MPI_STATUS_IGNORE);
    }
}

/* Waits that are no single message or collective. */
static void indirect(void)
{
    uniform();
    many_requests();
    MPI_Barrier(WORLD);
    detach();
    idle();
}

static void *listen_to_anyone(void *unused)
{
    receive_from(MPI_ANY_SOURCE);
    return unused;
}

static void listener(void)
{
    pthread_t thread;

    require(pthread_create(&thread, NULL, listen_to_anyone, NULL) == 0);
    hold(2, "end");
    MPI_Barrier(WORLD);
    MPI_Send(NULL, 0, MPI_INT, rank, 7, WORLD);
    pthread_join(thread, NULL);
}

static void intercomm(void)
{
    MPI_Comm half, both;

    MPI_Comm_split(WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &both);
    hold(3, "end");
    MPI_Barrier(both);
    MPI_Comm_free(&both);
    MPI_Comm_free(&half);
}

/* A spawned rank is late; then the children leave, and their parents go on. */
static void spawn_children(void)
{
    MPI_Comm others;

    MPI_Comm_get_parent(&others);
    if (others != MPI_COMM_NULL) {
        hold(1, "child");
        MPI_Barrier(others);
        MPI_Comm_disconnect(&others);
        return;
    }
    MPI_Comm_spawn(arguments[0], arguments + 1, 2, MPI_INFO_NULL, 0, WORLD, &others,
                   MPI_ERRCODES_IGNORE);
    MPI_Barrier(others);
    MPI_Comm_disconnect(&others);
    idle();
}

static void wrong_call(void)
{
    int value = 0;

    if (rank == 2)
        MPI_Barrier(WORLD);
    else
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
    idle();
}

static void wrong_root(void)
{
    MPI_Bcast((int[1]){0}, 1, MPI_INT, rank == 3 ? 1 : 0, WORLD);
    idle();
}

static void wrong_size(void)
{
    MPI_Allreduce(MPI_IN_PLACE, (int[2]){0}, rank == 0 || rank == 5 ? 2 : 1, MPI_INT, MPI_SUM,
                  WORLD);
    idle();
}

/* Ranks 1 to 3 form the cycle. Rank 0 waits for one of them, and the rest for everybody. */
static void deadlock(void)
{
    if (rank == 0)
        receive_from(1);
    else if (rank <= 3)
        MPI_Ssend(NULL, 0, MPI_INT, rank % 3 + 1, 7, WORLD);
    MPI_Barrier(WORLD);
}

static void early_finalize(void)
{
    if (rank != 2)
        MPI_Barrier(WORLD);
}

static void early_free(void)
{
    MPI_Comm copy;

    MPI_Comm_dup(WORLD, &copy);
    if (rank != 4)
        MPI_Barrier(copy);
    MPI_Comm_free(&copy);
    idle();
}

/* Rank 1 overflows a receive that it has freed, so that no call can return the error. */
static void lost_error(void)
{
    static int values[2];
    MPI_Request request;

    if (rank == 1) {
        MPI_Irecv(values, 1, MPI_INT, 0, 0, WORLD, &request);
        MPI_Request_free(&request);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Send(values, 2, MPI_INT, 1, 0, WORLD);
        MPI_Send(NULL, 0, MPI_INT, 1, 7, WORLD);
    } else if (rank == 1) {
        receive_from(0);
    }
    idle();
}

static void recovery(void)
{
    MPI_Comm shrunk;

    MPI_Comm_set_name(WORLD, "all \"of\"\n\033[2J\xff");
    await("recover");
    require(MPI_Barrier(WORLD) != MPI_SUCCESS);
    MPIX_Comm_revoke(WORLD);
    require(MPIX_Comm_shrink(WORLD, &shrunk) == MPI_SUCCESS);
    require(MPI_Barrier(shrunk) == MPI_SUCCESS);
    idle();
    MPI_Comm_free(&shrunk);
}

/* The communicator is gone within a millisecond of the death. */
static void prompt_recovery(void)
{
    MPI_Comm solver, shrunk;

    MPI_Comm_dup(WORLD, &solver);
    MPI_Comm_set_name(solver, "solver");
    for (int round = 0; MPI_Barrier(solver) == MPI_SUCCESS; round++)
        if (rank == size - 1 && round == 100)
            raise(SIGKILL);
    MPIX_Comm_revoke(solver);
    require(MPIX_Comm_shrink(solver, &shrunk) == MPI_SUCCESS);
    MPI_Comm_free(&solver);
    MPI_Comm_free(&shrunk);
}

/* A shrink that the first ranks, which keep the journal and are watched, take no part in. */
static void distant_shrink(void)
{
    MPI_Comm part, shrunk;

    MPI_Comm_split(WORLD, rank < size - 2, rank, &part);
    if (rank >= size - 2) {
        MPIX_Comm_shrink(part, &shrunk);
        MPI_Comm_free(&shrunk);
    }
    MPI_Comm_free(&part);
    idle();
}

static void shrink_loop(void)
{
    MPI_Comm shrunk;

    while (!is_open("end")) {
        require(MPIX_Comm_shrink(MPI_COMM_SELF, &shrunk) == MPI_SUCCESS);
        MPI_Comm_free(&shrunk);
    }
}

static void abort_job(void)
{
    await("end");
    if (rank == 3)
        MPI_Abort(WORLD, 7);
    receive_from(3);
}

static bool goes_on(MPI_Comm comm)
{
    int flag = !is_open("end");

    MPIX_Comm_agree(comm, &flag);
    return flag;
}

static void churn(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    for (int round = 0; goes_on(WORLD); round++) {
        MPI_Comm copy, part, shrunk;
        int values[4] = {1};

        MPI_Comm_dup(WORLD, &copy);
        MPI_Comm_split(copy, (rank + round) % 3 == 0, -rank, &part);
        MPI_Comm_set_name(part, round % 2 ? "odd" : "even");
        for (int i = 0; i < 5; i++) {
            MPI_Bcast(values, 1 + i % 4, MPI_INT, (round + i) % size, WORLD);
            MPI_Allreduce(MPI_IN_PLACE, values, 1 + round % 4, MPI_INT, MPI_MAX, part);
        }
        require(values[0] == 1);
        MPI_Comm_free(&part);
        if (rank == round % size)
            usleep(200);
        MPIX_Comm_shrink(copy, &shrunk);
        MPI_Comm_free(&copy);
        MPI_Comm_free(&shrunk);
    }
}

/* Loses its first rank again and again, and ends by itself. */
static void attrition(void)
{
    MPI_Comm comm = WORLD, shrunk;

    for (; size > 2; comm = shrunk) {
        usleep(20000);
        MPI_Barrier(comm);
        if (rank == 0)
            raise(SIGKILL);
        while (MPI_Barrier(comm) == MPI_SUCCESS)
            continue;
        MPIX_Comm_revoke(comm);
        require(MPIX_Comm_shrink(comm, &shrunk) == MPI_SUCCESS);
        if (comm != WORLD)
            MPI_Comm_free(&comm);
        MPI_Comm_rank(shrunk, &rank);
        MPI_Comm_size(shrunk, &size);
    }
    if (comm != WORLD)
        MPI_Comm_free(&comm);
}

/* More communicators than an answer has room for, with a straggler on the newest. */
static void hoard(void)
{
    MPI_Comm copy = MPI_COMM_NULL;

    for (int i = 0; i < 40000; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_set_name(copy, "youngest");
    hold(1, "end");
    MPI_Barrier(copy);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"idle", idle},
                     {"stragglers", stragglers},
                     {"indirect", indirect},
                     {"listener", listener},
                     {"intercomm", intercomm},
                     {"spawn", spawn_children},
                     {"wrong-call", wrong_call},
                     {"wrong-root", wrong_root},
                     {"wrong-size", wrong_size},
                     {"deadlock", deadlock},
                     {"early-finalize", early_finalize},
                     {"early-free", early_free},
                     {"lost-error", lost_error},
                     {"recovery", recovery},
                     {"prompt-recovery", prompt_recovery},
                     {"distant-shrink", distant_shrink},
                     {"shrink-loop", shrink_loop},
                     {"abort", abort_job},
                     {"churn", churn},
                     {"attrition", attrition},
                     {"hoard", hoard}};

    bool is_threaded = argc > 1 && strcmp(argv[1], "listener") == 0;

    MPI_Init_thread(&argc, &argv, is_threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    require(argc == 3);
    arguments = argv;
    gates = argv[2];
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return MPI_Finalize();
        }
    }
    return MPI_Abort(WORLD, 98);
}
