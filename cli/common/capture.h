/* Runs another program to its end, for its output. Main thread, before the event loop starts. */
#ifndef BH_CLI_COMMON_CAPTURE_H
#define BH_CLI_COMMON_CAPTURE_H

#include "runtime/util/util.h"

/* Returns its exit status, or 128 + signal. The caller frees `output`, which has standard error too
 * if `with_errors`. The program gets no input. */
int bh_capture(char *const *argv, bool with_errors, char **output);

/* The path of this executable, which the caller frees. */
char *bh_own_path(void);

#endif
