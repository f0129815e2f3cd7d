#include "runtime/util/assert.h"

#include "runtime/util/log.h"
#include "runtime/util/trace.h"
#include "runtime/util/worker.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void bh_check_failed(const char *condition, const char *file, int line)
{
    bh_trace_dump();
    bh_log("internal error in pid %d: `%s` is false at %s:%d; this is a bug in Bulkhead, and ends "
           "this process alone",
           getpid(), condition, file + strspn(file, "./"), line);
    bh_workers_flush();
    abort();
}
