/* Messages to the user, and the message that goes with an error code. Any thread.
 *
 * Internal functions return an MPI error class. The function that first knows the cause returns
 * bh_error(class, ...); its callers pass the class up, and the entry point raises it. */
#ifndef BH_RUNTIME_UTIL_LOG_H
#define BH_RUNTIME_UTIL_LOG_H

#include "runtime/util/util.h"

#include <stdarg.h>

/* Writes "bulkhead: ..." to standard error as one line, in one write. Control characters in it
 * are escaped, so that a user's text cannot drive the terminal. */
void bh_log(const char *format, ...) BH_PRINTF(1);
void bh_vlog(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* From now on the log worker writes this process's messages, since standard error may be a pipe
 * that nothing reads. A caller waits for its line for a tenth of a second at most, once in a stall.
 * End such a process with bh_exit. */
void bh_log_defer(void);

/* Logs, and ends this process alone with status 1. */
_Noreturn void bh_die(const char *format, ...) BH_PRINTF(1);

/* Keeps the message of an error for this thread; evaluates to `code`. A macro, so that the
 * compiler and the static analyzer see the value. */
#define bh_error(code, ...) (bh_error_explain(code, __VA_ARGS__), (code))
void bh_error_explain(int code, const char *format, ...) BH_PRINTF(2) BH_COLD;

/* This thread's latest message if it was for `code`, else NULL. */
const char *bh_error_explanation(int code);

/* strerror, followed by the limit to raise where `number` means that one was reached. Valid until
 * this thread's next call. */
const char *bh_explain_errno(int number);

/* Copies `text` to `out`, always terminated, with control characters written as \xNN. */
void bh_escape(char *out, size_t size, const char *text);

#endif
