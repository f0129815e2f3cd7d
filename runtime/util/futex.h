/* Waiting on a word of memory that processes share. Any thread. */
#ifndef BH_RUNTIME_UTIL_FUTEX_H
#define BH_RUNTIME_UTIL_FUTEX_H

#include "runtime/util/util.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Returns when woken, when `word` no longer holds `value`, on a signal, or after `timeout`. */
static inline void bh_futex_wait(atomic_uint *word, unsigned value, int64_t timeout)
{
    struct timespec time = BH_TIMESPEC(timeout);

    syscall(SYS_futex, word, FUTEX_WAIT, value, &time, NULL, 0);
}

static inline void bh_futex_wake_all(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

#endif
