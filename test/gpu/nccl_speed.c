/* nccl_speed mpi|nccl MEBIBYTES: prints the median milliseconds of an allreduce of floats on device
 * memory, by MPI or by NCCL alone. Rank r uses GPU r, modulo their number. */
#include <cuda.h>
#include <dlfcn.h>
#include <mpi.h>
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ROUNDS = 9,
    PERIOD = 1000
};

static int rank, size, count;
static float *in, *out;

static void require(int holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "nccl_speed: rank %d: %s has failed\n", rank, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(EXIT_FAILURE);
}

static void *symbol(const char *file, const char *name)
{
    void *library = dlopen(file, RTLD_NOW), *function = library ? dlsym(library, name) : NULL;

    require(function != NULL, library != NULL ? name : file);
    return function;
}

#define QUOTE(name) #name
#define FUNCTION(file, name) ((__typeof__(name) *)symbol(file, QUOTE(name)))
#define CU(name, ...) require(FUNCTION("libcuda.so.1", name)(__VA_ARGS__) == CUDA_SUCCESS, #name)

static void allreduce_by_mpi(void)
{
    MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

/* Looked up once, since it is timed. */
static void allreduce_by_nccl(void)
{
    static __typeof__(ncclAllReduce) *allreduce;
    static __typeof__(cuStreamSynchronize) *synchronize;
    static ncclComm_t comm;
    static CUstream stream;
    ncclUniqueId id;

    if (comm == NULL) {
        require(rank != 0 || FUNCTION("libnccl.so.2", ncclGetUniqueId)(&id) == ncclSuccess,
                "the id");
        MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
        require(FUNCTION("libnccl.so.2", ncclCommInitRank)(&comm, size, id, rank) == ncclSuccess,
                "ncclCommInitRank");
        CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
        allreduce = FUNCTION("libnccl.so.2", ncclAllReduce);
        synchronize = FUNCTION("libcuda.so.1", cuStreamSynchronize);
    }
    require(allreduce(in, out, (size_t)count, ncclFloat, ncclSum, comm, stream) == ncclSuccess &&
                synchronize(stream) == CUDA_SUCCESS,
            "ncclAllReduce");
}

/* Before MPI_Init, as libraries that bind to a context there need it. */
static void select_gpu(void)
{
    const char *number = getenv("PMIX_RANK");
    CUcontext context = NULL;
    CUdevice device = 0;
    char host[32];
    int devices = 1;

    snprintf(host, sizeof host, "process-%d", getpid());
    if (getenv("TEST_SHARED_GPU") != NULL)
        setenv("NCCL_HOSTID", host, 1);
    CU(cuInit, 0);
    CU(cuDeviceGetCount, &devices);
    CU(cuDeviceGet, &device, (int)strtol(number != NULL ? number : "0", NULL, 10) % devices);
    CU(cuDevicePrimaryCtxRetain, &context, device);
    CU(cuCtxSetCurrent, context);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    long mebibytes = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    size_t bytes = (size_t)mebibytes << 20;
    double times[ROUNDS];
    CUdeviceptr address = 0;
    float *values;

    select_gpu();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    require(mebibytes > 0 && mebibytes <= 4096, "reading `mpi|nccl MEBIBYTES`");
    count = (int)(bytes / sizeof *values);
    CU(cuMemAlloc, &address, 2 * bytes);
    in = (float *)address;
    out = in + count;
    CU(cuMemHostAlloc, (void **)&values, bytes, 0);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < count; i++)
            values[i] = (float)((i + round) % PERIOD);
        CU(cuMemcpyAsync, (CUdeviceptr)in, (CUdeviceptr)values, bytes, NULL);
        CU(cuStreamSynchronize, NULL);
        MPI_Barrier(MPI_COMM_WORLD);
        times[round] = MPI_Wtime();
        (strcmp(argv[1], "nccl") == 0 ? allreduce_by_nccl : allreduce_by_mpi)();
        times[round] = MPI_Wtime() - times[round];
        CU(cuMemcpyAsync, (CUdeviceptr)values, (CUdeviceptr)out, bytes, NULL);
        CU(cuStreamSynchronize, NULL);
        for (int i = 0; i < count; i++)
            require(values[i] == (float)(size * ((i + round) % PERIOD)), "the check of the sum");
    }
    MPI_Allreduce(MPI_IN_PLACE, times, ROUNDS, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    qsort(times, ROUNDS, sizeof *times, by_value);
    if (rank == 0)
        printf("%.3f\n", 1e3 * times[ROUNDS / 2]);
    return MPI_Finalize();
}
