/* Debug messages, and the trace: a ring of binary records for each thread, which is always on and
 * formatted only when it is read. BULKHEAD_LOG selects, by component, what is also printed as it
 * happens. Any thread. */
#ifndef BH_RUNTIME_UTIL_TRACE_H
#define BH_RUNTIME_UTIL_TRACE_H

#include "runtime/util/util.h"

/* clang-format off */
#define BH_COMPONENTS(X) \
    X(PMIX, pmix) X(CONTROL, control) X(TRANSPORT, transport) X(SHM, shm) X(UCX, ucx) X(GPU, gpu) \
    X(COMM, comm) X(P2P, p2p) X(DETECTOR, detector) X(REVOKE, revoke) X(AGREE, agree) \
    X(COLL, coll) X(RMA, rma) X(IO, io) X(DPM, dpm) X(RAS, ras) X(MPI, mpi) \
    X(RECOVERY, recovery) X(LAUNCHER, launcher)
/* clang-format on */

#define BH_COMPONENT_ENUMERATOR(NAME, name) BH_LOG_##NAME,
enum bh_component {
    BH_COMPONENTS(BH_COMPONENT_ENUMERATOR) BH_COMPONENT_COUNT
};

enum {
    BH_TRACE_VALUES = 4,
    BH_TRACE_RECORDS = 128 /* of each thread */
};

/* Sets the levels from the text of BULKHEAD_LOG, which may be NULL; `verbose` makes `debug` the
 * level of the components that it does not name. A bad text is MPI_ERR_ARG, with a message. Before
 * other threads start. */
int bh_trace_configure(const char *text, bool verbose);

/* Trace lines name this rank from now on. */
void bh_trace_set_rank(int rank);

/* As bh_log, if the component's level is `debug` or `trace`. For rare events. */
void bh_debug(enum bh_component component, const char *format, ...) BH_PRINTF(2);

/* bh_trace(component, "literal", integers...) records an event with up to BH_TRACE_VALUES integers
 * of any width, for which the literal has %d or %x. It reads the clock, about 25 ns, so it stays
 * off the path of eager messages. */
#define bh_trace(...) BH_TRACE(__VA_ARGS__, 0)
#define BH_TRACE(component, format, ...)                                                           \
    bh_trace_record(component, "" format, (const int64_t[BH_TRACE_VALUES + 1]){__VA_ARGS__})
void bh_trace_record(enum bh_component component, const char *format, const int64_t *values);

/* Passes the records of all threads to `visit` as lines, the oldest first. */
void bh_trace_read(void (*visit)(const char *line, void *argument), void *argument);

/* Writes them to standard error. Also meant to be called from a debugger. */
void bh_trace_dump(void);

#endif
