/* What the files of the tool information interface share. Its calls work on any thread and at any
 * time, under a mutex of their own, and return their errors without running a handler. */
#ifndef BH_MPI_TOOL_TOOL_H
#define BH_MPI_TOOL_TOOL_H

#include "mpi/api/check.h"

/* Takes the mutex, also when it returns MPI_T_ERR_NOT_INITIALIZED. */
int bh_tool_enter(void);
int bh_tool_leave(int error);

/* MPI_T_init_thread and MPI_T_finalize. The last call frees all handles. */
void bh_tool_retain(void);
void bh_tool_release(void);

enum bh_tool_handle_kind {
    BH_TOOL_CVAR,
    BH_TOOL_PVAR_SESSION,
    BH_TOOL_PVAR
};

/* The application's handle is `id`, which is never reused. */
struct bh_tool_handle {
    struct bh_list link;
    uintptr_t id;
    enum bh_tool_handle_kind kind;
    int index; /* of the variable */

    /* Of a performance variable. */
    const struct bh_tool_handle *session;
    uint64_t context; /* of the communicator that it is bound to */
    bool is_started;
    uint64_t value,
        last_source; /* a counter's, and its source when it was last brought up to date */
};

extern struct bh_list bh_tool_handles;

struct bh_tool_handle *bh_tool_handle_create(enum bh_tool_handle_kind kind, int index);
struct bh_tool_handle *bh_tool_handle_find(enum bh_tool_handle_kind kind, const void *id);
void bh_tool_handle_free(struct bh_tool_handle *handle);

/* Outputs, which may be NULL. A string follows the standard's convention for this interface. */
void bh_tool_put_string(const char *text, char *out, int *length);
void bh_tool_put(int value, int *out);

static inline int bh_tool_check_pointer(const void *pointer)
{
    return pointer != NULL ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

static inline int bh_tool_check_index(int index, int count)
{
    return index >= 0 && index < count ? MPI_SUCCESS : MPI_T_ERR_INVALID_INDEX;
}

#endif
