/* Checks of Bulkhead's own invariants; never of a user's input or of a peer's message. One that
 * fails prints the trace and aborts this process, which the others survive like any failure.
 * Any thread. */
#ifndef BH_RUNTIME_UTIL_ASSERT_H
#define BH_RUNTIME_UTIL_ASSERT_H

#include "runtime/util/util.h"

/* Meson's option `assertions`, which the test and sanitizer builds turn on. */
#ifndef BH_ASSERTIONS
#define BH_ASSERTIONS 0
#endif

/* Always on. For an invariant whose violation could corrupt data, where the test is cheap. */
#define bh_check(condition)                                                                        \
    (bh_likely(condition) ? (void)0 : bh_check_failed(#condition, __FILE__, __LINE__))

/* On with BH_ASSERTIONS; else the condition is compiled, but not evaluated. */
#define bh_assert(condition)                                                                       \
    (!BH_ASSERTIONS || bh_likely(condition) ? (void)0                                              \
                                            : bh_check_failed(#condition, __FILE__, __LINE__))

_Noreturn void bh_check_failed(const char *condition, const char *file, int line) BH_COLD;

#endif
