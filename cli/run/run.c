/* `bulkhead run`. */
#include "cli/command.h"
#include "cli/common/argv.h"
#include "cli/run/abi.h"
#include "cli/run/config/options.h"
#include "cli/run/config/placement.h"
#include "cli/run/config/preflight.h"
#include "cli/run/config/restart.h"
#include "cli/run/job/detach.h"
#include "cli/run/job/supervisor.h"
#include "cli/run/local/local.h"
#include "cli/run/plan.h"
#include "cli/run/process/process.h"
#include "cli/run/remote/remote.h"
#include "runtime/util/settings.h"

#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

/* Ranks may start in another working directory. */
static void make_state_dir_absolute(void)
{
    const char *path = getenv("BULKHEAD_STATE_DIR");

    if (path == NULL || *path == '\0')
        return;

    char *absolute = bh_absolute_path(path);

    setenv("BULKHEAD_STATE_DIR", absolute, 1);
    free(absolute);
}

int bh_command_run(int argc BH_UNUSED, char **argv)
{
    bh_restart_init();
    bh_options_parse(argv);
    make_state_dir_absolute();

    /* Checked here, so that a bad setting prints one line instead of one for each rank. */
    int error = bh_settings_load();

    if (error != MPI_SUCCESS)
        bh_usage_error("%s", bh_error_explanation(error));
    if (bh_options.on_hang != BH_HANG_REPORT && bh_options.hang_timeout == 0)
        bh_usage_error("--on-hang needs --hang-timeout; try --hang-timeout 10m");
    bh_plan_make();
    if (bh_options.dry_run) {
        bh_plan_print();
        return 0;
    }

    bool is_local = bh_hosts_are_local(&bh_placement.hosts);

    if (is_local && (error = bh_preflight()) != MPI_SUCCESS)
        bh_usage_error("%s", bh_error_explanation(error));
    bh_abi_prepare();
    bh_process_raise_limits();
    if (bh_options.detach)
        bh_detach();

    int status = is_local && !bh_options.detach ? bh_local_run() : bh_remote_run();

    return status != 0 && bh_supervisor_may_restart() ? bh_restart(argv, status) : status;
}
