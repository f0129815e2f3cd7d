/* For parted.sh. `parted server FILE HOW` and `parted client FILE HOW` meet through a port whose
 * name is in FILE, part as HOW says, and then the client aborts. The server waits for its standard
 * input to close, and shows that it still works. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static MPI_Comm meet(const char *path, int is_server, int rank)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;

    if (rank == 0) {
        FILE *file = fopen(path, is_server ? "w" : "r");

        if (is_server)
            MPI_Open_port(MPI_INFO_NULL, port);
        if (file == NULL ||
            (is_server ? fprintf(file, "%s\n", port) < 0 : fgets(port, sizeof port, file) == NULL))
            MPI_Abort(MPI_COMM_WORLD, 2);
        fclose(file);
    }
    (is_server ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                                                     &inter);
    return inter;
}

int main(int argc, char **argv)
{
    int is_server = strcmp(argv[1], "server") == 0, rank;
    MPI_Comm inter, merged;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    inter = meet(argv[2], is_server, rank);
    MPI_Intercomm_merge(inter, is_server, &merged);
    if (strcmp(argv[3], "keep-one") != 0)
        MPI_Comm_free(&merged);
    MPI_Barrier(inter);
    (strcmp(argv[3], "free") == 0 ? MPI_Comm_free : MPI_Comm_disconnect)(&inter);
    MPI_Barrier(MPI_COMM_WORLD);
    if (!is_server && rank == 1)
        MPI_Abort(MPI_COMM_WORLD, 7);
    while (is_server && rank == 0 && getchar() != EOF)
        continue;
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
