/* From a rank's captured registers and memory to its call stack, by the call frame information of
 * its files, which must be at the same paths here. */
#ifndef BH_CLI_RAS_UNWIND_H
#define BH_CLI_RAS_UNWIND_H

#include "ras/model/snapshot.h"

/* Of a process that has a capture. The caller frees the frames. */
struct bh_ras_stack bh_unwind(const struct bh_ras_process *process);

/* The path of the file at that address of the process. It lasts until bh_symbols_fini. */
const char *bh_unwind_module_at(const struct bh_ras_process *process, uint64_t address);

/* One for each of the process's recorded calls, with its site. Free it. */
struct bh_ras_call *bh_unwind_calls(const struct bh_ras_process *process);

/* For a thread that has called an address without code, where nothing says how to unwind: puts it
 * back at that call. */
void bh_unwind_undo_call(struct bh_ras_capture *capture);

#endif
