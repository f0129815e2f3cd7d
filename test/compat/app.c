/* The application of the compatibility tests. It may use only what the first release has.
 *
 *     app SCENARIO [KEY=VALUE]...
 *
 * The pairs are info hints. A test advances a scenario by creating files in the working directory.
 * A call that fails unexpectedly aborts the job. */
#include <mpi.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static char **pairs;
static int rank, size;

static void await_file(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(2000);
}

/* Of at most `count` pairs, from `first` on. */
static MPI_Info make_info(char **first, int count)
{
    MPI_Info info;

    MPI_Info_create(&info);
    for (int i = 0; i < count && first[i] != NULL; i++) {
        int length = (int)strcspn(first[i], "=");
        char key[MPI_MAX_INFO_KEY];

        snprintf(key, sizeof key, "%.*s", length, first[i]);
        MPI_Info_set(info, key, first[i] + length + 1);
    }
    return info;
}

static void describe(void)
{
    const char *variable = getenv("VARIABLE"), *handler_name = "fatal";
    MPI_Errhandler handler;
    char directory[4096];

    MPI_Comm_get_errhandler(WORLD, &handler);
    if (handler != MPI_ERRORS_ARE_FATAL)
        handler_name = handler == MPI_ERRORS_ABORT ? "abort" : "return";
    MPI_Errhandler_free(&handler);
    printf("rank=%d size=%d handler=%s variable=%s directory=%s\n", rank, size, handler_name,
           variable != NULL ? variable : "", getcwd(directory, sizeof directory));
}

static void idle(void)
{
    await_file("end");
}

/* The barrier ends with the failure of the rank that never enters it. */
static MPI_Comm shrink_after_failure(void)
{
    MPI_Comm shrunk;

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(WORLD);
    MPIX_Comm_revoke(WORLD);
    if (MPIX_Comm_shrink(WORLD, &shrunk) != MPI_SUCCESS)
        MPI_Abort(WORLD, 99);
    return shrunk;
}

/* After the barrier no rank is still in MPI_Init. */
static void fail_last_rank(int signal)
{
    MPI_Barrier(WORLD);
    if (rank == size - 1)
        raise(signal);
}

static void survive(int signal)
{
    MPI_Comm shrunk;

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    fail_last_rank(signal);
    shrunk = shrink_after_failure();
    MPI_Comm_free(&shrunk);
}

static void survive_kill(void)
{
    survive(SIGKILL);
}

static void survive_freeze(void)
{
    survive(SIGSTOP);
}

static void fail_fatally(void)
{
    fail_last_rank(SIGKILL);
    MPI_Barrier(WORLD);
}

static void recover_in_steps(void)
{
    MPI_Comm shrunk;

    MPI_Barrier(WORLD);
    await_file("fail");
    if (rank == size - 1)
        raise(SIGKILL);
    await_file("recover");
    shrunk = shrink_after_failure();
    idle();
    MPI_Comm_free(&shrunk);
}

static void abort_job(void)
{
    MPI_Barrier(WORLD);
    if (rank == 0)
        MPI_Abort(WORLD, 7);
    pause();
}

/* The receive is freed, so no call can return its error. */
static void truncate_freed_receive(void)
{
    static int values[2];
    MPI_Request request;

    MPI_Irecv(values, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Request_free(&request);
    MPI_Send((int[2]){0}, 2, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 1, NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

/* Each pair of its 8 ranks gives other findings. */
static void hang(void)
{
    MPI_Comm pair;

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_split(WORLD, rank / 2, rank, &pair);
    switch (rank) {
    case 0: /* deadlock */
        MPI_Ssend(NULL, 0, MPI_INT, 1, 7, pair);
        break;
    case 1:
        MPI_Recv(NULL, 0, MPI_INT, 0, 8, pair, MPI_STATUS_IGNORE);
        break;
    case 2: /* straggler and error */
        MPIX_Comm_agree(pair, &(int){1});
        break;
    case 3:
        truncate_freed_receive();
        break;
    case 4: /* collective_mismatch */
    case 5:
        MPI_Bcast(&(int){0}, 1, MPI_INT, 1 - rank % 2, pair);
        break;
    case 6: /* status_mismatch */
        MPI_Barrier(pair);
        break;
    default:
        MPI_Comm_free(&pair);
        return;
    }
    pause();
}

/* The limit on the size of files makes the journal start a second file. */
static void fill_journal(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1024, 1024});
    for (int i = 0; i < 4; i++) {
        MPI_Comm shrunk;

        MPIX_Comm_shrink(WORLD, &shrunk);
        MPI_Comm_free(&shrunk);
        /* Events of one millisecond in two files would be read in the directory's order. */
        usleep(2000);
    }
}

static void spawn(void)
{
    MPI_Info info = make_info(pairs, INT32_MAX);
    MPI_Comm other;

    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL) {
        MPI_Comm_spawn("app", (char *[]){"spawn", NULL}, 1, info, 0, WORLD, &other,
                       MPI_ERRCODES_IGNORE);
        idle();
    } else {
        describe();
    }
    MPI_Barrier(other);
    MPI_Comm_disconnect(&other);
    MPI_Info_free(&info);
}

/* One communicator for each pair. */
static void duplicate(void)
{
    for (char **pair = pairs; *pair != NULL; pair++) {
        MPI_Info info = make_info(pair, 1);
        MPI_Comm comm;

        MPI_Comm_dup_with_info(WORLD, info, &comm);
        MPI_Barrier(comm);
        MPI_Comm_free(&comm);
        MPI_Info_free(&info);
    }
}

static void split(void)
{
    MPI_Info info = make_info(pairs, 1);
    MPI_Comm comm;

    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &comm);
    MPI_Comm_size(comm, &size);
    printf("size=%d\n", size);
    MPI_Comm_free(&comm);
    MPI_Info_free(&info);
}

static void allocate(void)
{
    MPI_Info info = make_info(pairs, 1);
    void *memory;

    MPI_Alloc_mem(1, info, &memory);
    printf("address=%p\n", memory);
    MPI_Free_mem(memory);
    MPI_Info_free(&info);
}

/* No client connects. */
static void accept_client(void)
{
    MPI_Info info = make_info(pairs, 1);
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm comm;
    int class;

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Error_class(MPI_Comm_accept(port, info, 0, WORLD, &comm), &class);
    puts(class == MPI_ERR_PORT ? "MPI_ERR_PORT" : "another result");
    MPI_Close_port(port);
    MPI_Info_free(&info);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"describe", describe},
                     {"idle", idle},
                     {"survive-kill", survive_kill},
                     {"survive-freeze", survive_freeze},
                     {"fatal", fail_fatally},
                     {"recover", recover_in_steps},
                     {"abort", abort_job},
                     {"hang", hang},
                     {"fill-journal", fill_journal},
                     {"spawn", spawn},
                     {"dup", duplicate},
                     {"split", split},
                     {"allocate", allocate},
                     {"accept", accept_client}};

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            pairs = argv + 2;
            scenarios[i].run();
            return MPI_Finalize();
        }
    }
    return MPI_Abort(WORLD, 98);
}
