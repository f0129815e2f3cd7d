#include "dpm/init.h"

#include "dpm/finalized_peer.h"
#include "dpm/port.h"
#include "dpm/spawn.h"

void bh_dpm_init(void)
{
    bh_ports_init();
    bh_finalized_peers_init();
}

void bh_dpm_fini(void)
{
    bh_spawn_fini();
    bh_finalized_peers_fini();
    bh_ports_fini();
}
