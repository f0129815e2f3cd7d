/* Loads the library, and answers where MPICH's limits or answers differ. */
#include "bindings/mpich/convert.h"

/* It needs LIBRARY. */
#include "bindings/common/world_handler.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

struct bh_abi bh_abi;
struct bh_recorder *bh_abi_recorder;

static void *require(void *result)
{
    if (result == NULL) {
        fprintf(stderr, "bulkhead: libmpi.so.12 cannot load Bulkhead's library: %s\n", dlerror());
        _exit(127);
    }
    return result;
}

/* By path: MPICH has a libmpi_abi.so.1 too, and a binary's RPATH would find it first. */
__attribute__((constructor)) static void load_library(void)
{
    static const char *const names[] = {
#define CALL(name) "P" #name,
#include "bindings/mpich/calls.inc"
#undef CALL
    };
    char self[PATH_MAX] = "", path[PATH_MAX + 32];
    __typeof__(bulkhead_recorder) *get_recorder;
    Dl_info found;
    void *library;

    if (dladdr(names, &found) == 0 || realpath(found.dli_fname, self) == NULL)
        perror("bulkhead: libmpi.so.12 cannot find its own file");
    snprintf(path, sizeof path, "%s/../../libmpi_abi.so.1", dirname(self));
    library = require(dlopen(path, RTLD_NOW | RTLD_LOCAL));
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        ((void **)&bh_abi)[i] = require(dlsym(library, names[i]));
    get_recorder = require(dlsym(library, "bulkhead_recorder"));
    bh_abi_recorder = get_recorder();
}

/* For the Fortran library, whose sites lie outside the adapter's. */
void bulkhead_note_caller(void *return_address)
{
    uint64_t *sites = next_call_sites();

    BH_RECORDER_SET(sites[3], __atomic_load_n(&sites[2], __ATOMIC_RELAXED));
    BH_RECORDER_SET(sites[2], (uintptr_t)return_address);
}

/* By the standard, -1 says that this is not the standard ABI. */
int bh_mpich_abi_get_version(int *major, int *minor)
{
    int error = bh_abi.MPI_Abi_get_version(major, minor);

    if (error == MPI_SUCCESS)
        *major = *minor = -1;
    return error;
}

int bh_mpich_comm_set_errhandler(MPI_Comm comm, MPI_Errhandler errhandler)
{
    return bh_set_handler_with_self(comm, errhandler);
}
