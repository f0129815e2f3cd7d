/* The stream-ordered calls through the MPICH ABI, whose handles and statuses differ. One rank. */
#include <cuda.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

int main(int argc, char **argv)
{
    int numbers[4] = {1, 2, 0, 0}, count = 0;
    MPI_Status statuses[2], from_nobody;
    MPI_Request requests[2];
    MPIX_Stream stream, found;
    CUstream cuda_stream;
    CUcontext context;
    CUdeviceptr memory;
    MPI_Comm comm;
    MPI_Info info;

    CHECK(sizeof stream == sizeof(int) && MPIX_STREAM_NULL == 0x3c000000);
    CHECK(cuInit(0) == 0 && cuDevicePrimaryCtxRetain(&context, 0) == 0);
    CHECK(cuCtxSetCurrent(context) == 0 && cuStreamCreate(&cuda_stream, CU_STREAM_DEFAULT) == 0);
    CHECK(cuMemAlloc(&memory, sizeof numbers) == 0);
    CHECK(cuMemcpyHtoD(memory, numbers, sizeof numbers) == 0);
    MPI_Init(&argc, &argv);
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", "cudaStream_t");
    MPIX_Info_set_hex(info, "value", (void *)&cuda_stream, sizeof(CUstream));
    MPIX_Stream_create(info, &stream);
    MPI_Info_free(&info);
    MPIX_Stream_comm_create(MPI_COMM_WORLD, stream, &comm);
    MPIX_Comm_get_stream(comm, 0, &found);
    CHECK(found == stream);

    MPIX_Allreduce_enqueue(MPI_IN_PLACE, (void *)memory, 2, MPI_INT, MPI_SUM, comm);
    MPIX_Isend_enqueue((void *)memory, 2, MPI_INT, 0, 5, comm, &requests[0]);
    MPIX_Irecv_enqueue((int *)memory + 2, 2, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm,
                       &requests[1]);
    MPIX_Waitall_enqueue(2, requests, statuses);
    CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
    MPIX_Recv_enqueue((void *)memory, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &from_nobody);
    MPIX_Recv_enqueue((void *)memory, 1, MPI_INT, MPI_PROC_NULL, 0, comm, MPI_STATUS_IGNORE);
    CHECK(cuMemcpyDtoH(numbers, memory, sizeof numbers) == 0);
    CHECK(numbers[2] == 1 && numbers[3] == 2);
    MPI_Get_count(&statuses[1], MPI_INT, &count);
    CHECK(statuses[1].MPI_SOURCE == 0 && statuses[1].MPI_TAG == 5 && count == 2);
    CHECK(from_nobody.MPI_SOURCE == MPI_PROC_NULL && from_nobody.MPI_TAG == MPI_ANY_TAG);

    MPI_Comm_free(&comm);
    MPIX_Stream_free(&stream);
    CHECK(stream == MPIX_STREAM_NULL);
    return MPI_Finalize();
}
