/* The launcher's test application: runs the steps in its arguments, in order. "1:exit=3" is for
 * rank 1 alone, "exit=3" for all. */
#include <mpi.h>

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static int rank;

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static void await_failure(int peer)
{
    int class;

    MPI_Error_class(MPI_Recv(NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), &class);
    printf("rank %d %s rank %d die\n", rank, class == MPIX_ERR_PROC_FAILED ? "saw" : "missed",
           peer);
}

static void shrink(void)
{
    MPI_Comm survivors;
    int size;

    MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
    MPI_Comm_size(survivors, &size);
    MPI_Comm_free(&survivors);
    printf("rank %d is one of %d\n", rank, size);
}

static void print_app_number(void)
{
    int *value, found;

    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &value, &found);
    printf("rank %d runs program %d\n", rank, found ? *value : -1);
}

/* The children finalize and exit with 6. A count of 0 asks for a program that does not exist. */
static void spawn(int count)
{
    char *steps[] = {"init", "ready", "finalize", "exit=6", NULL};
    MPI_Comm child;
    int class;

    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Comm_spawn(count == 0 ? "absent" : program_invocation_name, steps,
                                   count == 0 ? 1 : count, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child,
                                   MPI_ERRCODES_IGNORE),
                    &class);
    printf("spawn %s\n", class == MPI_SUCCESS     ? "succeeded"
                         : class == MPI_ERR_SPAWN ? "refused"
                                                  : "broke");
}

static void run_command(void)
{
    /* NOLINTNEXTLINE(cert-env33-c): the command is the test's own */
    printf("the command gave %d\n", system(getenv("COMMAND")));
}

static bool run_mpi_step(const char *verb, int value)
{
    if (strcmp(verb, "init") == 0)
        MPI_Init(NULL, NULL);
    else if (strcmp(verb, "return") == 0)
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    else if (strcmp(verb, "barrier") == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    else if (strcmp(verb, "await") == 0)
        await_failure(value);
    else if (strcmp(verb, "shrink") == 0)
        shrink();
    else if (strcmp(verb, "app") == 0)
        print_app_number();
    else if (strcmp(verb, "spawn") == 0)
        spawn(value);
    else if (strcmp(verb, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, value);
    else if (strcmp(verb, "finalize") == 0)
        MPI_Finalize();
    else
        return false;
    return true;
}

static bool run_step(const char *verb, int value)
{
    if (strcmp(verb, "exit") == 0)
        _exit(value);
    if (strcmp(verb, "raise") == 0)
        raise(value);
    else if (strcmp(verb, "stop") == 0)
        raise(SIGSTOP);
    else if (strcmp(verb, "ready") == 0)
        printf("rank %d is ready as %d\n", rank, (int)getpid());
    else if (strcmp(verb, "system") == 0)
        run_command();
    else if (strcmp(verb, "pause") == 0)
        pause();
    else if (strcmp(verb, "go") == 0)
        while (access("go", F_OK) != 0)
            usleep(2000);
    else
        return run_mpi_step(verb, value);
    return true;
}

int main(int argc, char **argv)
{
    const char *own = getenv("PMIX_RANK");

    rank = own != NULL ? number(own) : 0;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (int i = 1; i < argc; i++) {
        char *colon = strchr(argv[i], ':'), *value = colon != NULL ? colon + 1 : argv[i];
        const char *verb = strsep(&value, "=");

        if ((colon == NULL || number(argv[i]) == rank) &&
            !run_step(verb, value != NULL ? number(value) : 0)) {
            fprintf(stderr, "launcher-app: `%s` is not a verb\n", verb);
            return 2;
        }
    }
    return 0;
}
