/* compare MEBIBYTES [KEY VALUE]: the median time of an allreduce on GPU 0, with that hint. It needs
 * only mpi.h and the driver, so that any MPI library's mpicc can build it. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROUNDS = 9
};

static void require(int holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "compare: %s failed\n", what);
    exit(EXIT_FAILURE);
}

static void *driver(const char *name)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    void *function = library != NULL ? dlsym(library, name) : NULL;

    require(function != NULL, name);
    return function;
}

#define CU(name, parameters, ...) require(((int(*) parameters)driver(name))(__VA_ARGS__) == 0, name)

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    size_t size = argc > 1 ? strtoul(argv[1], NULL, 10) << 20 : 0;
    int count = (int)(size / sizeof(float)), rank, ranks;
    void *context = NULL, *in = NULL, *out = NULL;
    double times[ROUNDS];
    float *host;
    MPI_Comm comm;
    MPI_Info info;

    require(size > 0 && size <= (size_t)4 << 30, "reading a size from 1 to 4096 MiB");
    host = malloc(size);
    require(host != NULL, "malloc");
    for (int i = 0; i < count; i++)
        host[i] = 1;
    CU("cuInit", (unsigned), 0);
    CU("cuDevicePrimaryCtxRetain", (void **, int), &context, 0);
    CU("cuCtxSetCurrent", (void *), context);
    CU("cuMemAlloc_v2", (void **, size_t), &in, size);
    CU("cuMemAlloc_v2", (void **, size_t), &out, size);
    CU("cuMemcpyHtoD_v2", (void *, const void *, size_t), in, host, size);
    CU("cuStreamSynchronize", (void *), NULL);
    MPI_Init(&argc, &argv);
    MPI_Info_create(&info);
    if (argc > 3)
        MPI_Info_set(info, argv[2], argv[3]);
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Barrier(comm);
        times[round] = MPI_Wtime();
        MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, comm);
        times[round] = MPI_Wtime() - times[round];
    }
    MPI_Allreduce(MPI_IN_PLACE, times, ROUNDS, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    CU("cuMemcpyDtoH_v2", (void *, void *, size_t), host, out, size);
    for (int i = 0; i < count; i++)
        require(host[i] == (float)ranks, "the check of the sums");
    qsort(times, ROUNDS, sizeof *times, by_value);
    if (rank == 0)
        printf("allreduce of %zu MiB on %d ranks: %.1f ms\n", size >> 20, ranks,
               1e3 * times[ROUNDS / 2]);
    free(host);
    MPI_Info_free(&info);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
