/* A call stack with names, and its descriptions. Any thread. */
#ifndef BH_RAS_MODEL_STACK_H
#define BH_RAS_MODEL_STACK_H

#include "comm/ops/recorder.h"
#include "ras/model/string.h"

/* Without debug information `file` is NULL, and without symbols `function` too. */
struct bh_ras_frame {
    const char *function, *file, *module;
    int line;
    uint64_t offset; /* in the module */
};

struct bh_ras_stack {
    struct bh_ras_frame *frames; /* the outermost first */
    int count;
};

/* An entry of the flight recorder. */
struct bh_ras_call {
    struct bh_recorded_call recorded;
    struct bh_ras_frame site; /* its module is NULL if the site is not the application's */
};

/* Whether the file only passes a script's calls on, as mpi4py does. */
bool bh_ras_is_python_binding(const char *module);

/* "MPI_Send (heat.c:42)", or with `has_peer` "MPI_Send (to 3, tag 7; heat.c:42)". */
struct bh_ras_string bh_ras_format_recorded(const struct bh_ras_call *call, bool has_peer);

json_t *bh_ras_call_to_json(const struct bh_ras_call *call);

/* "solve (heat.c:42)", "MPI_Recv" for the MPI library, "read (libc.so.6)" or "app+0x11c9". */
struct bh_ras_string bh_ras_format_frame(const struct bh_ras_frame *frame);

/* The innermost frames, down to a few of the application's: "MPI_Recv, from solve (heat.c:42)". */
struct bh_ras_string bh_ras_format_place(const struct bh_ras_stack *stack);

/* Leaves out what comes before main, and what happens inside an MPI call. */
void bh_ras_stack_trim(struct bh_ras_stack *stack);

json_t *bh_ras_frame_to_json(const struct bh_ras_frame *frame);

/* The innermost frame first; null for NULL. */
json_t *bh_ras_stack_to_json(const struct bh_ras_stack *stack);

#endif
