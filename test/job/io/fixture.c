#include "fixture.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char shared_directory[PATH_MAX / 2];

void fixture_share_directory(void)
{
    if (test_rank == 0)
        snprintf(shared_directory, sizeof shared_directory, "%.2000s", fixture_path("."));
    CHECK_OK(MPI_Bcast(shared_directory, sizeof shared_directory, MPI_CHAR, 0, test_comm));
}

const char *fixture_path(const char *name)
{
    static _Thread_local char path[PATH_MAX];
    const char *directory = *shared_directory != '\0' ? shared_directory : getenv("TMPDIR");

    snprintf(path, sizeof path, "%s/%s", directory != NULL ? directory : "/tmp", name);
    return path;
}

MPI_File fixture_open(const char *name, const char *hints)
{
    char key[64], value[64];
    MPI_File file;
    MPI_Info info;

    CHECK_OK(MPI_Info_create(&info));
    for (int used = 0; hints != NULL && sscanf(hints, " %63[^=]=%63s%n", key, value, &used) == 2;
         hints += used)
        CHECK_OK(MPI_Info_set(info, key, value));
    CHECK_OK(MPI_File_open(test_comm, fixture_path(name),
                           MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, info,
                           &file));
    CHECK_OK(MPI_Info_free(&info));
    return file;
}

unsigned char *fixture_read(const char *name, size_t *size)
{
    int descriptor = open(fixture_path(name), O_RDONLY);
    unsigned char *bytes;

    CHECK(descriptor >= 0);
    *size = (size_t)lseek(descriptor, 0, SEEK_END);
    bytes = test_alloc(*size + 1);
    CHECK_EQ(pread(descriptor, bytes, *size, 0), *size);
    close(descriptor);
    return bytes;
}

MPI_Datatype fixture_commit(MPI_Datatype type)
{
    CHECK_OK(MPI_Type_commit(&type));
    return type;
}

int fixture_interleave(MPI_File file, int block)
{
    MPI_Datatype bytes, tile;
    int error;

    CHECK_OK(MPI_Type_contiguous(block, MPI_BYTE, &bytes));
    CHECK_OK(MPI_Type_create_resized(bytes, 0, (MPI_Aint)block * test_size, &tile));
    error = MPI_File_set_view(file, (MPI_Offset)block * test_rank, MPI_BYTE, fixture_commit(tile),
                              "native", MPI_INFO_NULL);
    CHECK_OK(MPI_Type_free(&tile));
    CHECK_OK(MPI_Type_free(&bytes));
    return error;
}

void fixture_check_message(int error, int error_class, const char *text, const char *file, int line)
{
    char message[MPI_MAX_ERROR_STRING];
    int length;

    test_check_class(error, error_class, -1, "the call", file, line);
    MPI_Error_string(error, message, &length);
    if (strstr(message, text) == NULL)
        test_fail(file, line, "\"%s\" lacks \"%s\"", message, text);
}

int fixture_count(const MPI_Status *status, MPI_Datatype type)
{
    int count;

    CHECK_OK(MPI_Get_elements(status, type, &count));
    return count;
}
