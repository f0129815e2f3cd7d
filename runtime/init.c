#include "runtime/init.h"

#include "runtime/control/identify.h"
#include "runtime/control/service.h"
#include "runtime/hw/network.h"
#include "runtime/hw/topology.h"
#include "runtime/pmix/client.h"
#include "runtime/pmix/modex.h"
#include "runtime/proc/identity.h"
#include "runtime/proc/status.h"
#include "runtime/progress/progress.h"
#include "runtime/progress/wait.h"
#include "runtime/transport/endpoint.h"
#include "runtime/transport/shm/crossover.h"
#include "runtime/transport/shm/handover.h"
#include "runtime/transport/shm/liveness.h"
#include "runtime/transport/shm/shm.h"
#include "runtime/transport/ucx/loader.h"
#include "runtime/transport/ucx/proof.h"
#include "runtime/transport/ucx/ucx.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Fewer ranks on a node gain nothing from its caches' tree, which takes milliseconds to load.
     */
    DOMAINS_FROM = 8
};

static bool settings_need_network(void)
{
    return bh_settings.transport == BH_TRANSPORT_UCX || bh_settings.net_device != NULL ||
           bh_settings.network_scope == BH_NETWORK_SCOPE_NETWORK;
}

/* Changing the environment is not safe beside a thread that reads it, as PMIx's and UCX's do. So
 * this precedes them, although only PMIx can tell for sure whether UCX will be needed. */
static void prepare_environment(void)
{
    /* These must not reach a job that this process starts by other means than MPI_Comm_spawn.
     * bh_settings keeps their values. */
    unsetenv("BULKHEAD_LAUNCHER");
    unsetenv("BULKHEAD_PARENT");
    unsetenv("BULKHEAD_RAS_ADDR");
    if (settings_need_network() || bh_pmix_may_span_nodes())
        bh_ucx_set_environment();
}

/* Starts UCX too if `network` is set, and returns its address. */
static int open_transports(const struct bh_runtime_callbacks *runtime,
                           const struct bh_network *network, const void **ucx_address,
                           size_t *ucx_size)
{
    const struct bh_transport_callbacks callbacks = {runtime->receive, runtime->transport_error};
    bool prefers_ucx = bh_settings.transport == BH_TRANSPORT_UCX;
    int error = MPI_SUCCESS;

    if (network != NULL)
        error = bh_ucx_open(network, &callbacks, ucx_address, ucx_size);
    if (error != MPI_SUCCESS)
        return error;
    bh_shm_open(&callbacks);
    if (network != NULL && prefers_ucx)
        bh_transport_add(&bh_ucx_ops);
    bh_transport_add(&bh_shm_ops);
    if (network != NULL && !prefers_ucx)
        bh_transport_add(&bh_ucx_ops);
    return MPI_SUCCESS;
}

/* Opens everything that peers will reach this rank through, and enters it in the peer table. */
static int open_for_peers(const struct bh_runtime_callbacks *callbacks)
{
    bool networked = bh_job.spans_nodes || settings_need_network();
    struct bh_address head = {0}, *self;
    struct bh_network network = {0};
    const void *ucx_address = NULL;
    size_t ucx_size = 0;
    int error = networked ? bh_network_choose(bh_job.spans_nodes, &network) : MPI_SUCCESS;

    if (bh_job.spans_nodes && error == MPI_SUCCESS)
        bh_process_status_set_link_rate(bh_network_link_rate(&network.data));
    bh_identity_describe(&head);
    if (bh_job.node_size >= DOMAINS_FROM)
        bh_topology_find_domains(&head.domains[0], &head.domains[1]);
    bh_pmix_modex_prepare(&head);
    if (bh_job.node_size > 1 && bh_settings.single_copy != BH_SINGLE_COPY_OFF)
        bh_identity_admit_siblings();
    head.ip_count = (uint8_t)network.ip_count;
    _Static_assert(sizeof head.ips == sizeof network.ips, "an address holds all of them");
    memcpy(head.ips, network.ips, sizeof head.ips);
    if (error == MPI_SUCCESS)
        error = bh_segment_create(&head, bh_job.node_size);
    if (error == MPI_SUCCESS)
        error = bh_liveness_hold(&head);
    if (error == MPI_SUCCESS)
        error = bh_service_init();
    if (error == MPI_SUCCESS)
        error = bh_handover_init(&head);
    if (error == MPI_SUCCESS)
        error = bh_control_init(&head);
    if (error == MPI_SUCCESS && networked && bh_job.size > 1)
        error = bh_identify_init(&head);
    if (error == MPI_SUCCESS)
        error = open_transports(callbacks, networked ? &network : NULL, &ucx_address, &ucx_size);
    if (error != MPI_SUCCESS)
        return error;
    head.ucx_length = (uint16_t)ucx_size;
    self = bh_alloc(bh_address_size(&head));
    *self = head;
    if (ucx_size > 0)
        memcpy(self->ucx, ucx_address, ucx_size);
    bh_self->address = self;
    return MPI_SUCCESS;
}

static int start_locally(const struct bh_runtime_callbacks *callbacks)
{
    static const char *const errhandlers[] = {"mpi_errors_are_fatal", "mpi_errors_abort",
                                              "mpi_errors_return"};
    int error;

    snprintf(bh_job.initial_errhandler, sizeof bh_job.initial_errhandler, "%s",
             errhandlers[bh_settings.initial_errhandler]);
    prepare_environment();
    error = bh_pmix_init();
    if (error == MPI_SUCCESS)
        error = bh_crossovers_load();
    if (error != MPI_SUCCESS)
        return error;
    if (bh_job.rank == 0)
        bh_settings_warn_unknown();
    bh_trace_set_rank(bh_job.rank);
    bh_job.number = bh_job_number(bh_job.name);
    bh_job.spans_nodes =
        bh_job.node_size < bh_job.size || bh_settings.network_scope == BH_NETWORK_SCOPE_NETWORK;
    bh_peers_init(bh_job.number, bh_job.size);
    bh_self = bh_peer_at(bh_job.rank);
    return open_for_peers(callbacks);
}

int bh_runtime_init(const struct bh_runtime_callbacks *callbacks)
{
    sigset_t all, before;
    int error;

    bh_control_on_loss(callbacks->control_loss);
    /* The threads started here, PMIx's and UCX's too, inherit the mask, and so never take a signal
     * that is meant for the application. The wait for the other ranks is open to signals again. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    error = start_locally(callbacks);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error == MPI_SUCCESS)
        error = bh_pmix_modex(bh_identify_partners);
    for (int i = 0; i < bh_peer_used_count() && error == MPI_SUCCESS; i++)
        if (bh_peer_used_at(i)->address != NULL)
            error = bh_transport_check_route(bh_peer_used_at(i));
    if (error != MPI_SUCCESS)
        return error;
    bh_progress_init(bh_job_ranks_per_core());
    bh_liveness_watch();
    return MPI_SUCCESS;
}

int bh_runtime_prove_paths(void)
{
    struct bh_waiter waiter = {0};

    if (!bh_ucx_running)
        return MPI_SUCCESS;
    bh_ucx_proof_begin();
    while (!bh_ucx_proof_is_over())
        bh_wait_step(&waiter);
    return bh_ucx_proof_end();
}

void bh_runtime_leave(void)
{
    bh_liveness_release();
    bh_control_fini();
    bh_transport_fini();
    bh_pmix_fini();
    bh_service_fini();
    bh_identify_fini();
}

void bh_runtime_fini(void)
{
    bh_segment_close();
    bh_progress_fini();
    bh_topology_fini();
}
