/* Puts a script's frames in the place of its interpreter's. */
#ifndef BH_CLI_RAS_SCRIPT_FRAMES_H
#define BH_CLI_RAS_SCRIPT_FRAMES_H

#include "ras/model/snapshot.h"

/* `stack` is the process's own. With `is_whole` all its frames stay. The texts last until
 * bh_symbols_fini. */
void bh_script_frames_merge(struct bh_ras_stack *stack, const struct bh_ras_process *process,
                            bool is_whole);

#endif
