#include "cli/ras/slurm.h"

#include "cli/common/argv.h"
#include "cli/common/capture.h"
#include "cli/ras/options.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FORWARDED "_BULKHEAD_FORWARDED"

void bh_slurm_forward(const char *name, char *const *argv)
{
    char **command = NULL, *host = NULL, *self;

    if (name[0] == '\0' || name[strspn(name, "0123456789")] != '\0' || getenv(FORWARDED) != NULL)
        return;
    if (bh_capture((char *[]){"squeue", "--noheader", "--states=RUNNING", "--format=%B", "--jobs",
                              (char *)name, NULL},
                   true, &host) != 0 ||
        host[0] == '\0') {
        free(host);
        return;
    }
    host[strcspn(host, "\n")] = '\0';
    self = bh_own_path();
    bh_argv_add_all(&command, (char *[]){"srun", "--overlap", "--nodes=1", "--ntasks=1",
                                         "--mpi=none", "--quiet", "--export=ALL", "--jobid",
                                         (char *)name, "--nodelist", host, NULL});
    if (strcmp(argv[0], "top") == 0 && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
        bh_argv_add(&command, "--pty");
    else
        bh_argv_add(&command, "--input=none");
    bh_argv_add(&command, self);
    bh_argv_add_all(&command, argv);
    setenv(FORWARDED, "1", 1);
    execvp(command[0], command);
    bh_ras_fail("cannot run srun, to ask on %s: %s", host, bh_explain_errno(errno));
}
