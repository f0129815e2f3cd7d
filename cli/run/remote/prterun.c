/* PRRTE's prterun as the engine. Proxies get the real command from the launcher, so prterun never
 * parses a user's arguments. */
#include "cli/common/argv.h"
#include "cli/run/config/placement.h"
#include "cli/run/remote/engine.h"

#include <event2/buffer.h>
#include <stdlib.h>

static void add_hosts(char ***argv, const int *ranks)
{
    struct evbuffer *list = evbuffer_new();

    for (int i = 0; i < bh_placement.hosts.count; i++)
        if (ranks[i] > 0)
            evbuffer_add_printf(list, ",%s:%d", bh_placement.hosts.hosts[i].name, ranks[i]);
    evbuffer_add(list, "", 1);
    bh_argv_add(argv, "--host");
    bh_argv_add(argv, (char *)evbuffer_pullup(list, -1) + 1);
    evbuffer_free(list);
}

static void prepare(struct bh_process_spec *spec, const char *self, const int *ranks, int size)
{
    /* Proxies do the binding. No value may hold a hyphen: prterun 3.0 reads freed memory when it
     * matches one, and now and then rejects it. */
    static char *const options[] = {"--runtime-options",
                                    "recoverable,notifyerrors",
                                    "--map-by",
                                    "seq:oversubscribe:file=/dev/stdin",
                                    "--bind-to",
                                    "none",
                                    "--stdin",
                                    "none",
                                    "-x",
                                    "BULKHEAD_LAUNCHER",
                                    "--wdir",
                                    "/",
                                    "--allow-run-as-root",
                                    NULL};
    const char *libraries = getenv("LD_LIBRARY_PATH");

    bh_argv_add_all(&spec->argv, options);
    add_hosts(&spec->argv, ranks);
    bh_argv_add(&spec->argv, "-n");
    bh_argv_addf(&spec->argv, "%d", size);
    /* prterun puts its own libraries on that path, among them another PMIx and UCX. */
    bh_argv_add(&spec->argv, "/usr/bin/env");
    if (libraries != NULL)
        bh_argv_addf(&spec->argv, "LD_LIBRARY_PATH=%s", libraries);
    else
        bh_argv_add(&spec->argv, "--unset=LD_LIBRARY_PATH");
    bh_argv_add(&spec->argv, self);
    bh_argv_remove(spec->environment, "MPIEXEC_TIMEOUT=");
}

const struct bh_engine bh_prterun = {
    "prterun",
    "check that ssh reaches each host without a password, and that "
    "each has prted and this program at the same paths, and a `ulimit -n` of 256 or more",
    prepare};
