/* What the MPICH ABI adapter converts, and then a kill and a shrink. It uses nothing but mpi.h, so
 * that MPICH's mpicc can build it too. On 3 ranks; the last one dies. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))

/* NOLINTNEXTLINE(readability-redundant-declaration): MPICH's own header lacks it */
int MPIX_Comm_ishrink(MPI_Comm comm, MPI_Comm *shrunk, MPI_Request *request) __attribute__((weak));

static int rank, size, calls;

static void fail(int line, const char *text)
{
    fprintf(stderr, "rank %d, line %d: %s is false\n", rank, line, text);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static int class_of(int code)
{
    MPI_Error_class(code, &code);
    return code;
}

static void test_messages(void)
{
    enum {
        MANY = 600 /* too many for the stack of a conversion */
    };
    static MPI_Request requests[MANY];
    static MPI_Status statuses[MANY];
    static int values[MANY];
    int count, flag, index;

    for (int i = 0; i < MANY; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &requests[i]);
    MPI_Cancel(&requests[MANY - 1]);
    for (int i = 0; i < MANY - 1; i++)
        MPI_Send(&i, 1, MPI_INT, 0, i, MPI_COMM_SELF);
    statuses[7].MPI_ERROR = 12345;
    MPI_Waitany(1, requests + 7, &index, &statuses[7]);
    EXPECT(index == 0 && statuses[7].MPI_TAG == 7 && statuses[7].MPI_ERROR == 12345);
    MPI_Waitall(MANY, requests, statuses);
    EXPECT(statuses[7].MPI_SOURCE == MPI_ANY_SOURCE && statuses[7].MPI_TAG == MPI_ANY_TAG);
    EXPECT(requests[500] == MPI_REQUEST_NULL && values[500] == 500 && statuses[500].MPI_TAG == 500);
    MPI_Test_cancelled(&statuses[MANY - 1], &flag);
    MPI_Get_count(&statuses[1], MPI_BYTE, &count);
    EXPECT(flag && count == sizeof(int));
    MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, statuses);
    EXPECT(statuses[0].MPI_SOURCE == MPI_PROC_NULL);
}

static void test_buffered(void)
{
    static char room[2 * (sizeof(int) + MPI_BSEND_OVERHEAD)];
    void *address;
    int value;

    MPI_Buffer_attach(room, sizeof room);
    EXPECT(MPI_Bsend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF) == MPI_SUCCESS);
    MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Buffer_detach((void *)&address, &value);
    EXPECT(address == room && value == sizeof room);
}

static void multiply(void *in, void *inout, int *length, MPI_Datatype *type)
{
    EXPECT(*type == MPI_LONG && *length == 1);
    *(long *)inout *= *(long *)in;
}

static void test_collectives(void)
{
    MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT};
    int ones[] = {1, 1, 1}, places[] = {0, 4, 8}, values[] = {rank, rank, rank}, below, above;
    MPI_Comm line;

    /* More than the adapter has trampolines. */
    for (int i = 0; i < 300; i++) {
        long product = rank + 2;
        MPI_Op op;

        MPI_Op_create(multiply, 1, &op);
        if (i % 100 == 0)
            MPI_Allreduce(MPI_IN_PLACE, &product, 1, MPI_LONG, op, MPI_COMM_WORLD);
        MPI_Op_free(&op);
        EXPECT(op == MPI_OP_NULL && (i % 100 != 0 || product == 24));
    }
    MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, values, ones, places, types, MPI_COMM_WORLD);
    EXPECT(values[0] == 0 && values[2] == 2);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, (int[]){0}, 0, &line);
    MPI_Cart_shift(line, 0, 1, &below, &above);
    EXPECT(below == (rank == 0 ? MPI_PROC_NULL : rank - 1));
    MPI_Topo_test(line, &below);
    MPI_Comm_compare(line, MPI_COMM_WORLD, &above);
    EXPECT(below == MPI_CART && above == MPI_CONGRUENT);
    MPI_Comm_free(&line);
}

static void test_datatypes(void)
{
    int integers[8], counts[3], combiner;
    MPI_Datatype type, old;

    MPI_Type_create_darray(1, 0, 1, (int[]){8}, (int[]){MPI_DISTRIBUTE_CYCLIC},
                           (int[]){MPI_DISTRIBUTE_DFLT_DARG}, (int[]){1}, MPI_ORDER_FORTRAN,
                           MPI_DOUBLE_INT, &type);
    MPI_Type_get_envelope(type, &counts[0], &counts[1], &counts[2], &combiner);
    MPI_Type_get_contents(type, 8, 0, 1, integers, NULL, &old);
    EXPECT(combiner == MPI_COMBINER_DARRAY && old == MPI_DOUBLE_INT);
    EXPECT(integers[4] == MPI_DISTRIBUTE_CYCLIC && integers[5] == MPI_DISTRIBUTE_DFLT_DARG);
    EXPECT(integers[7] == MPI_ORDER_FORTRAN);
    MPI_Type_free(&type);

    MPI_Aint lower, extent;

    /* MPI_LB and MPI_UB */
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-3, 0, 21},
                           (MPI_Datatype[]){0x4c000010, MPI_INT, 0x4c000011}, &type);
    MPI_Type_get_extent(type, &lower, &extent);
    EXPECT(lower == -3 && extent == 24);
    MPI_Type_free(&type);
}

static int on_copy(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag)
{
    EXPECT(comm == MPI_COMM_WORLD && key != MPI_KEYVAL_INVALID && state == &calls);
    *(void **)out = in;
    *flag = 1;
    return calls++ == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE;
}

static void on_error(MPI_Comm *comm, int *code, ...)
{
    EXPECT(*comm == MPI_COMM_WORLD);
    calls = *code;
}

static void test_attributes_and_errors(void)
{
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_Comm copy;
    int key, flag, *value;

    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_HOST, (void *)&value, &flag);
    EXPECT(flag && *value == MPI_PROC_NULL);
    MPI_Comm_create_keyval(on_copy, MPI_COMM_NULL_DELETE_FN, &key, &calls);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, &size);
    MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_get_attr(copy, key, (void *)&value, &flag);
    EXPECT(flag && value == &size);
    MPI_Comm_free(&copy);
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    EXPECT(MPI_Comm_dup(MPI_COMM_WORLD, &copy) == MPI_ERR_TRUNCATE && calls == MPI_ERR_TRUNCATE);
    MPI_Comm_delete_attr(MPI_COMM_WORLD, key);
    MPI_Comm_free_keyval(&key);
    EXPECT(key == MPI_KEYVAL_INVALID);

    /* The standard ABI's MPI_PROC_NULL and MPI_ANY_TAG, and a handle of another kind. */
    EXPECT(MPI_Send(NULL, 0, MPI_INT, -3, 0, MPI_COMM_WORLD) == MPI_ERR_RANK);
    EXPECT(MPI_Recv(NULL, 0, MPI_INT, 0, -2, MPI_COMM_WORLD, MPI_STATUS_IGNORE) == MPI_ERR_TAG);
    EXPECT(MPI_Send(NULL, 0, MPI_SUM, 0, 0, MPI_COMM_WORLD) == MPI_ERR_TYPE);
    MPI_Add_error_class(&key);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, (void *)&value, &flag);
    MPI_Comm_call_errhandler(MPI_COMM_WORLD, key);
    EXPECT(key > MPI_ERR_LASTCODE && *value == key && calls == key);
}

/* MPICH has less room for a port's name than the standard ABI: too little for most UCX addresses.
 */
static void test_ports(const char *prefix)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm inter;

    if (rank == 0)
        MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    EXPECT(strncmp(port, prefix, strlen(prefix)) == 0);
    if (rank == 2)
        return;
    EXPECT((rank == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF,
                                                            &inter) == MPI_SUCCESS);
    MPI_Comm_disconnect(&inter);
    if (rank == 0)
        EXPECT(MPI_Close_port(port) == MPI_SUCCESS);
}

static void test_errors_without_communicator(void)
{
    int value;

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    EXPECT(class_of(MPI_Type_size(MPI_DATATYPE_NULL, &value)) == MPI_ERR_TYPE);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    EXPECT(class_of(MPI_Type_size(MPI_DATATYPE_NULL, &value)) == MPI_ERR_TYPE);
}

static void test_failure(void)
{
    MPI_Comm shrunk, again = MPI_COMM_NULL;
    MPI_Request request;
    MPI_Status status;
    int value = 1;

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1)
        raise(SIGKILL);
    MPI_Irecv(&value, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD, &request);
    EXPECT(MPI_Waitall(1, &request, &status) == MPI_ERR_IN_STATUS);
    EXPECT(class_of(status.MPI_ERROR) == MPIX_ERR_PROC_FAILED && request == MPI_REQUEST_NULL);
    EXPECT(class_of(MPIX_Comm_agree(MPI_COMM_WORLD, &value)) == MPIX_ERR_PROC_FAILED);
    MPIX_Comm_revoke(MPI_COMM_WORLD);
    EXPECT(class_of(MPI_Barrier(MPI_COMM_WORLD)) == MPIX_ERR_REVOKED);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &shrunk);
    MPIX_Comm_ishrink(shrunk, &again, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, again);
    printf("%d survivors\n", value);
    MPI_Comm_free(&again);
    MPI_Comm_free(&shrunk);
}

int main(int argc, char **argv)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int provided, length;

    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_library_version(version, &length);
    EXPECT(size == 3 && provided == MPI_THREAD_SERIALIZED && strstr(version, "Bulkhead") != NULL);
    test_messages();
    test_buffered();
    test_collectives();
    test_datatypes();
    test_ports(argc > 1 ? argv[1] : "");
    test_attributes_and_errors();
    test_errors_without_communicator();
    test_failure();
    return MPI_Finalize();
}
