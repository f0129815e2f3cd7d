/* Conversions between the MPICH ABI and the standard one: to_KIND gives the standard's value, and
 * from_KIND MPICH's. Those that only look up constants are generated. Any thread. */
#ifndef BH_BINDINGS_MPICH_CONVERT_H
#define BH_BINDINGS_MPICH_CONVERT_H

#include "bindings/common/deferred.h"
#include "bindings/common/support.h"
#include "bindings/mpich/adapter.h"
#include "bindings/mpich/constants.inc"
#include "comm/ops/recorder_export.h"

#include <limits.h>
#include <string.h>

/* Gives the entry point with the symbol `defined` another, which a profiler may replace. */
#define EXPORT(defined, name)                                                                      \
    extern __typeof__(mpich_##defined) mpich_##name __asm__(#name)                                 \
        __attribute__((weak, alias(#defined), visibility("default")))

#define LIKELY(condition) __builtin_expect(condition, 1)
#define RARE __attribute__((noinline, unused))

#define UNSET INT_MIN
#define UNSET_STATUS ((MPI_Status){.MPI_SOURCE = UNSET, .MPI_ERROR = UNSET})

extern struct bh_recorder *bh_abi_recorder BH_HIDDEN;

static BH_INLINE uint64_t *next_call_sites(void)
{
    return __atomic_load_n(&bh_abi_recorder->latest, __ATOMIC_RELAXED)->next->sites;
}

/* The adapter is the innermost binding, so its caller always follows the library's. */
static BH_INLINE void note_caller(void *return_address)
{
    BH_RECORDER_SET(next_call_sites()[1], (uintptr_t)return_address);
}

/* Neither NULL nor MPI_STATUS_IGNORE. */
#define is_given(pointer) ((uintptr_t)(pointer) > MPICH_MPI_STATUS_IGNORE)

/* The handle of an object that the application has made is the library's integer form, below two
 * bits that none of MPICH's predefined handles has. That form is the handle's low half. */
#define MADE_BITS 0xc0000000U
#define FIRST_MADE 4096U

static inline bool is_made(int handle)
{
    return (unsigned)handle >= MADE_BITS + FIRST_MADE;
}

/* One call serves every kind of object. */
static inline void *to_made(int handle)
{
    return bh_abi.MPI_Comm_fromint((int)((unsigned)handle - MADE_BITS));
}

static inline int from_made(const void *handle)
{
    return (int)(MADE_BITS + (uint32_t)(uintptr_t)handle);
}

static inline MPI_Datatype to_marker(int handle)
{
    return handle == MPICH_MPI_LB ? BH_LB : handle == MPICH_MPI_UB ? BH_UB : NULL;
}

/* The application's own error codes lie above MPI_ERR_LASTCODE. This exchanges the two ranges. */
static inline int to_added_error(int code)
{
    const int distance = MPICH_MPI_ERR_LASTCODE - MPI_ERR_LASTCODE;

    if (code < MPI_ERR_LASTCODE || code - distance >= MPICH_MPI_ERR_LASTCODE)
        return code;
    return code >= MPICH_MPI_ERR_LASTCODE ? code - distance : code + distance;
}

#define from_added_error to_added_error

#include "bindings/mpich/convert.inc"

static inline int read_comm(const void *cell)
{
    return from_comm(*(const MPI_Comm *)cell);
}

static inline int read_group(const void *cell)
{
    return from_group(*(const MPI_Group *)cell);
}

static inline MPI_File to_file(MPI_File file)
{
    return file == NULL ? MPI_FILE_NULL : file;
}

static inline MPI_File from_file(MPI_File file)
{
    return file == MPI_FILE_NULL ? NULL : file;
}

/* MPI_IN_PLACE and MPI_BUFFER_AUTOMATIC are -1 and -2 in MPICH, and 1 and 2 in the standard. */
static inline void *to_buffer(const void *buffer)
{
    uintptr_t address = (uintptr_t)buffer;

    return (void *)(-address <= 2 ? -address : address);
}

static inline void convert_detached(void **buffer)
{
    if (*buffer == MPI_BUFFER_AUTOMATIC)
        *buffer = (void *)(intptr_t)MPICH_MPI_BUFFER_AUTOMATIC;
}

static inline MPI_Offset to_displacement(MPI_Offset offset)
{
    if (offset == MPICH_MPI_DISPLACEMENT_CURRENT)
        return MPI_DISPLACEMENT_CURRENT;
    return offset == MPI_DISPLACEMENT_CURRENT ? MPICH_MPI_DISPLACEMENT_CURRENT : offset;
}

static inline void convert_errors(int commands, const int *processes, int *codes)
{
    for (int i = 0; processes != NULL && codes != NULL && i < commands; i++)
        for (int j = 0; j < processes[i]; j++, codes++)
            *codes = from_error(*codes);
}

/* MPI_internal is as bh_status_export leaves it: the size in two halves, and the cancelled flag. */
static inline MPI_Status to_status(const struct mpich_status *status)
{
    unsigned high = (unsigned)status->count_high_and_cancelled;

    return (MPI_Status){to_rank(status->source),
                        to_tag(status->tag),
                        to_error(status->error),
                        {status->count_low, (int)(high >> 1), (int)(high & 1)}};
}

static BH_INLINE void store_envelope(struct mpich_status *out, const MPI_Status *status, int source,
                                     int tag)
{
    out->source = source;
    out->tag = tag;
    out->count_low = status->MPI_internal[0];
    out->count_high_and_cancelled =
        (int)((unsigned)status->MPI_internal[1] << 1 | (status->MPI_internal[2] != 0));
}

static RARE void store_rare_status(struct mpich_status *out, const MPI_Status *status)
{
    if (status->MPI_ERROR != UNSET)
        out->error = from_error(status->MPI_ERROR);
    if (status->MPI_SOURCE != UNSET)
        store_envelope(out, status, from_rank(status->MPI_SOURCE), from_tag(status->MPI_TAG));
}

static BH_INLINE void store_status(struct mpich_status *out, const MPI_Status *status)
{
    if (LIKELY((status->MPI_SOURCE | status->MPI_TAG) >= 0 && status->MPI_ERROR == UNSET))
        store_envelope(out, status, status->MPI_SOURCE, status->MPI_TAG);
    else
        store_rare_status(out, status);
}

#endif
