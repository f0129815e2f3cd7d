/* Collective writes and reads of one file, which stays in the page cache. Each rank has one
 * contiguous part of it, or every size-th double. */
#include "workloads.h"

#include <stdio.h>
#include <unistd.h>

static MPI_File file;

static void write_all(struct run *run)
{
    MPI_File_write_at_all(file, 0, run->out, run->block, MPI_DOUBLE, MPI_STATUS_IGNORE);
}

static void read_all(struct run *run)
{
    MPI_File_read_at_all(file, 0, run->in, run->block, MPI_DOUBLE, MPI_STATUS_IGNORE);
}

static void open_file(const struct run *run, int length)
{
    const char *directory = getenv("TMPDIR");
    MPI_Datatype tile;
    char path[4096];

    snprintf(path, sizeof path, "%s/bench-%d", directory != NULL ? directory : "/tmp", getpid());
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    MPI_Type_create_subarray(2, (int[]){run->block / length, length * run->size},
                             (int[]){run->block / length, length}, (int[]){0, length * run->rank},
                             MPI_ORDER_C, MPI_DOUBLE, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, 0, MPI_DOUBLE, tile, "native", MPI_INFO_NULL);
    MPI_Type_free(&tile);
}

static void open_contiguous(const struct run *run)
{
    open_file(run, run->block);
}

static void open_interleaved(const struct run *run)
{
    open_file(run, 1);
}

static void renew(const struct run *run)
{
    if (run->workload->step == read_all)
        MPI_File_write_at_all(file, 0, run->out, run->block, MPI_DOUBLE, MPI_STATUS_IGNORE);
}

static void close_file(void)
{
    MPI_File_close(&file);
}

static bool read_is_right(const struct run *run)
{
    return holds(run, run->in, run->rank, 0, run->block);
}

static bool write_is_right(const struct run *run)
{
    MPI_File_read_at(file, 0, run->in, run->block, MPI_DOUBLE, MPI_STATUS_IGNORE);
    return read_is_right(run);
}

static const struct fixture contiguous = {open_contiguous, renew, close_file};
static const struct fixture interleaved = {open_interleaved, renew, close_file};

const struct workload files[] = {
    {"file-write", write_all, write_is_right, 1, .fixture = &contiguous},
    {"file-read", read_all, read_is_right, 1, .fixture = &contiguous},
    {"file-write-interleaved", write_all, write_is_right, 1, .fixture = &interleaved},
    {"file-read-interleaved", read_all, read_is_right, 1, .fixture = &interleaved},
    {NULL},
};
