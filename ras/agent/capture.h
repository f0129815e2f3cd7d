/* Captures the registers and the stack of the thread that initialized MPI, without ptrace.
 * Unwinding and symbols are left to the command, so the thread runs no code that takes a lock.
 *
 * A signal would end a sleep or a poll early. So a thread in a system call is read where it is, and
 * a running one is signalled by a timer on its own CPU time, which the kernel handles on the way
 * back to user space. On the service thread, unless marked otherwise. */
#ifndef BH_RAS_AGENT_CAPTURE_H
#define BH_RAS_AGENT_CAPTURE_H

#include "ras/model/wire.h"

/* On the thread to capture. */
void bh_ras_capture_init(void);
void bh_ras_capture_fini(void);

/* Adds the records STACK, SCRIPT and RECORDED if a capture for that token is ready, and else begins
 * one. Does nothing for token 0. */
void bh_ras_capture_put(struct evbuffer *out, uint64_t token, size_t size_limit);

/* The rest is for any thread, also in a signal handler. */

/* Captures the thread that a signal has interrupted, from the handler's `context`. */
void bh_ras_capture_context(const void *context, struct bh_ras_capture *capture, char *memory,
                            size_t room);

/* Of a line of /proc/self/maps: the unwinder needs the start and the code of each file. */
bool bh_ras_capture_needs_mapping(const char *line);

#endif
