/* Small helpers that every layer uses: compiler hints, allocation, clocks and hashing.
 * Any thread may call them. */
#ifndef BH_RUNTIME_UTIL_UTIL_H
#define BH_RUNTIME_UTIL_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/time.h>

#define bh_likely(condition) __builtin_expect(!!(condition), 1)
#define bh_unlikely(condition) __builtin_expect(!!(condition), 0)
#define BH_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define BH_INLINE inline __attribute__((always_inline))
#define BH_COLD __attribute__((cold, noinline))
#define BH_UNUSED __attribute__((unused))
/* On an extern variable of the fast path: reached directly, not through the GOT. */
#define BH_HIDDEN __attribute__((visibility("hidden")))

#define BH_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define BH_MIN(a, b) ((a) < (b) ? (a) : (b))
#define BH_MAX(a, b) ((a) > (b) ? (a) : (b))
#define bh_container_of(pointer, type, member)                                                     \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define BH_CACHE_LINE 64
#define BH_MICROSECOND INT64_C(1000)
#define BH_MILLISECOND INT64_C(1000000)
#define BH_SECOND INT64_C(1000000000)

/* Memory for bookkeeping; bh_alloc zeroes it. These never return NULL: a process without it ends
 * with a message that names the limit, and the others survive that like any failure. Memory whose
 * size the user chooses comes from malloc instead, and its lack is MPI_ERR_NO_MEM. */
void *bh_alloc(size_t size) __attribute__((returns_nonnull, malloc));
void *bh_realloc(void *memory, size_t size) __attribute__((returns_nonnull));
void *bh_memdup(const void *memory, size_t size) __attribute__((returns_nonnull));
char *bh_strdup(const char *text) __attribute__((returns_nonnull));

/* For each round of a spin. */
static inline void bh_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

int64_t bh_now(void);       /* nanoseconds, monotonic */
int64_t bh_wall_time(void); /* nanoseconds since 1970 */

/* An lvalue, so that a call can take its address. */
#define BH_TIMESPEC(nanoseconds)                                                                   \
    ((struct timespec){(nanoseconds) / BH_SECOND, (nanoseconds) % BH_SECOND})

static inline struct timeval bh_timeval(int64_t nanoseconds)
{
    return (struct timeval){nanoseconds / BH_SECOND, nanoseconds % BH_SECOND / BH_MICROSECOND};
}

/* Fills `bytes` from the kernel's random source. */
void bh_random_bytes(void *bytes, size_t size);

/* Not for secrets. Chain calls by passing one's result as the next one's seed. */
uint64_t bh_hash(uint64_t seed, const void *bytes, size_t size);

#endif
