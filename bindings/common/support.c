#include "bindings/common/support.h"

#include <stdarg.h>
#include <stdio.h>

void *bh_binding_alloc(size_t count, size_t size)
{
    void *memory = calloc(count > 0 ? count : 1, size > 0 ? size : 1);

    if (memory == NULL) {
        fprintf(stderr, "bulkhead: out of memory for %zu items of %zu bytes\n", count, size);
        abort();
    }
    return memory;
}

static int count_neighbors(MPI_Comm comm, enum bh_ranks which)
{
    int topology = MPI_UNDEFINED, in = 0, out = 0, other = 0;

    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) {
        PMPI_Cartdim_get(comm, &in);
        return 2 * in;
    }
    if (topology == MPI_GRAPH) {
        PMPI_Comm_rank(comm, &other);
        PMPI_Graph_neighbors_count(comm, other, &in);
        return in;
    }
    if (topology == MPI_DIST_GRAPH)
        PMPI_Dist_graph_neighbors_count(comm, &in, &out, &other);
    return which == BH_INDEGREE ? in : out;
}

int bh_count_ranks(int comm, enum bh_ranks which)
{
    MPI_Comm handle = PMPI_Comm_fromint(comm);
    int is_inter = 0, size = 0;

    /* The wrapped call reports that one, under its own name. */
    if (handle == MPI_COMM_NULL || PMPI_Comm_test_inter(handle, &is_inter) != MPI_SUCCESS)
        return 0;
    if (which == BH_INDEGREE || which == BH_OUTDEGREE)
        return count_neighbors(handle, which);
    if (which == BH_PEERS && is_inter)
        PMPI_Comm_remote_size(handle, &size);
    else
        PMPI_Comm_size(handle, &size);
    return size;
}

bool bh_is_root(int comm, int root)
{
    MPI_Comm handle = PMPI_Comm_fromint(comm);
    int rank = 0;

    return handle != MPI_COMM_NULL && PMPI_Comm_rank(handle, &rank) == MPI_SUCCESS && rank == root;
}

int bh_binding_error(int error_class, const char *format, ...)
{
    char text[MPI_MAX_ERROR_STRING];
    int code = error_class;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (PMPI_Add_error_code(error_class, &code) == MPI_SUCCESS)
        PMPI_Add_error_string(code, text);
    return code;
}

int bh_binding_raise(int code)
{
    PMPI_Comm_call_errhandler(MPI_COMM_SELF, code);
    return code;
}
