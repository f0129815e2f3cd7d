#include "cli/run/config/preflight.h"

#include "ras/journal/state_dir.h"
#include "runtime/hw/network.h"
#include "runtime/util/settings.h"

#include <mpi.h>
#include <unistd.h>

int bh_preflight(void)
{
    int state = -1, error = MPI_SUCCESS;

    if (bh_settings.net_device != NULL)
        error = bh_network_choose(false, &(struct bh_network){0});
    if (error == MPI_SUCCESS && bh_settings.state_dir != NULL)
        error = bh_ras_state_open(true, &state);
    if (state >= 0)
        close(state);
    return error;
}
