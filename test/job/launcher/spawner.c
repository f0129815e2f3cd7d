/* Spawns through PMIx, as MPI_Comm_spawn does. "spawner PROGRAM ARGUMENT..." has rank 0 start it
 * once, after rank 1, if there is one, has failed; "spawner" alone is a child that prints its
 * parent. */
#include <mpi.h>

#include <pmix.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>

static void print_parent(const pmix_proc_t *self)
{
    pmix_value_t *parent;

    if (PMIx_Get(self, PMIX_PARENT_ID, NULL, 0, &parent) != PMIX_SUCCESS)
        return;
    printf("child of rank %u, told %s, on CPU %d\n", parent->data.proc->rank, getenv("GREETING"),
           sched_getcpu());
    PMIX_VALUE_RELEASE(parent);
}

static void spawn(char **argv)
{
    pmix_app_t app = {
        .cmd = argv[0], .argv = argv, .env = (char *[]){"GREETING=hello", NULL}, .maxprocs = 1};
    pmix_nspace_t name;

    printf("spawn %s\n",
           PMIx_Spawn(NULL, 0, &app, 1, name) == PMIX_SUCCESS ? "succeeded" : "failed");
}

int main(int argc, char **argv)
{
    pmix_proc_t self;
    int size;

    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    PMIx_Init(&self, NULL, 0);
    if (self.rank == 1) {
        printf("failing on CPU %d\n", sched_getcpu());
        raise(SIGKILL);
    }
    if (size > 1)
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (argc > 1)
        spawn(argv + 1);
    else
        print_parent(&self);
    PMIx_Finalize(NULL, 0);
    MPI_Finalize();
    return 0;
}
