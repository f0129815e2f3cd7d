/* One of two jobs that were started apart: `connect server FILE` or `connect client FILE`. `connect
 * stale FILE` connects to the port of a server that has ended, and `connect alone` tries to
 * spawn. */
#include "check.h"

#include <stdio.h>
#include <string.h>

static void serve(const char *path, MPI_Comm *inter)
{
    char port[MPI_MAX_PORT_NAME];

    if (test_rank == 0) {
        FILE *file = fopen(path, "w");

        CHECK_OK(MPI_Open_port(MPI_INFO_NULL, port));
        CHECK(file != NULL && fprintf(file, "%s\n", port) > 0 && fclose(file) == 0);
    }
    CHECK_OK(MPI_Comm_accept(port, MPI_INFO_NULL, 0, test_comm, inter));
}

static int connect_to(const char *path, MPI_Comm *inter)
{
    char port[MPI_MAX_PORT_NAME];

    if (test_rank == 0) {
        FILE *file = fopen(path, "r");

        CHECK(file != NULL && fgets(port, sizeof port, file) != NULL && fclose(file) == 0);
    }
    return MPI_Comm_connect(port, MPI_INFO_NULL, 0, test_comm, inter);
}

/* The clients' last rank dies, and both jobs go on without it. */
static void work_together(MPI_Comm inter, bool is_client)
{
    int before, after, one = 1;
    MPI_Comm merged, shrunk;

    CHECK_OK(MPI_Intercomm_merge(inter, is_client, &merged));
    CHECK_OK(MPI_Allreduce(&one, &before, 1, MPI_INT, MPI_SUM, merged));
    if (is_client && test_rank == test_size - 1)
        test_die();
    test_await_death(merged, before - 1);
    CHECK_OK(MPIX_Comm_shrink(merged, &shrunk));
    CHECK_OK(MPI_Allreduce(&one, &after, 1, MPI_INT, MPI_SUM, shrunk));
    CHECK_EQ(after, before - 1);
    CHECK_OK(MPI_Comm_free(&shrunk));
    CHECK_OK(MPI_Comm_free(&merged));
    CHECK_OK(MPI_Comm_disconnect(&inter));
}

int main(int argc, char **argv)
{
    MPI_Comm inter = MPI_COMM_NULL;

    test_init(&argc, &argv);
    if (strcmp(argv[1], "server") == 0)
        serve(argv[2], &inter);
    else if (strcmp(argv[1], "client") == 0)
        CHECK_OK(connect_to(argv[2], &inter));
    else if (strcmp(argv[1], "stale") == 0)
        CHECK_CLASS(connect_to(argv[2], &inter), MPI_ERR_PORT);
    else
        CHECK_CLASS(MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, test_comm, &inter,
                                   MPI_ERRCODES_IGNORE),
                    MPI_ERR_SPAWN);
    if (inter != MPI_COMM_NULL)
        work_together(inter, strcmp(argv[1], "client") == 0);
    return test_finalize();
}
