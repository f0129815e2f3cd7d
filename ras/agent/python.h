/* The frames of a script, in a process that is CPython 3.9 to 3.14. The interpreter's structures
 * are read through the kernel, so nothing of it runs or is locked, and a stale pointer ends the
 * walk instead of the process. */
#ifndef BH_RAS_AGENT_PYTHON_H
#define BH_RAS_AGENT_PYTHON_H

#include "ras/model/wire.h"

/* On the thread whose frames are wanted. Returns an address in the interpreter's code, or 0 if the
 * process has none that is known. */
uint64_t bh_ras_python_init(void);

/* While that thread stands still, and also in its signal handler; one caller at a time. Gives the
 * innermost frames, that one first, and returns how many. */
int bh_ras_python_read(struct bh_ras_script_frame *frames, int capacity);

#endif
