#include "runtime/transport/ucx/rail.h"

#include "runtime/control/hosts.h"
#include "runtime/proc/job.h"
#include "runtime/transport/ucx/wire.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <mpi.h>
#include <string.h>
#include <sys/resource.h>

static struct {
    ucp_am_recv_callback_t receive;
    struct bh_rail at[1 + BH_NETWORK_MAX_IPS];
    int count;
} rails;

static void close_rail(struct bh_rail *rail)
{
    if (rail->address != NULL)
        bh_ucx.ucp_worker_release_address(rail->worker.handle, rail->address);
    bh_ucx_worker_close(&rail->worker);
    bh_ucx_context_close(&rail->context);
    *rail = (struct bh_rail){0};
}

/* The next rail's context is open. */
static int add_rail(void)
{
    const ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                          UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                          UCP_AM_HANDLER_PARAM_FIELD_FLAGS,
                                            .id = BH_UCX_MESSAGE_ID,
                                            .flags = UCP_AM_FLAG_WHOLE_MSG,
                                            .cb = rails.receive};
    struct bh_rail *rail = &rails.at[rails.count];
    ucs_status_t status =
        bh_ucx_worker_open(&rail->worker, rail->context.handle, rail->context.device.lacks_events);
    int error;

    if (status == UCS_OK)
        status = bh_ucx.ucp_worker_set_am_recv_handler(rail->worker.handle, &handler);
    if (status == UCS_OK)
        status =
            bh_ucx.ucp_worker_get_address(rail->worker.handle, &rail->address, &rail->address_size);
    if (status == UCS_OK) {
        rails.count++;
        return MPI_SUCCESS;
    }
    error = bh_ucx_error("create a worker", rail->context.device.name, status);
    close_rail(rail);
    return error;
}

/* Adds `count` to the soft limit, so that the program keeps its own share. Returns the limit. */
static rlim_t allow_descriptors(rlim_t count)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur += BH_MIN(count, limit.rlim_max - limit.rlim_cur);
    setrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

int bh_rails_init(const struct bh_network *network, ucp_am_recv_callback_t receive)
{
    rlim_t needed = BH_OWN_DESCRIPTORS + BH_DESCRIPTORS_PER_PEER * (rlim_t)bh_job.size;
    rlim_t limit = allow_descriptors(needed);
    int error = bh_ucx_load();

    rails.receive = receive;
    if (error == MPI_SUCCESS)
        error = bh_ucx_context_open_best(&rails.at[0].context, network, bh_job.size);
    if (error == MPI_SUCCESS && limit < needed && bh_job.rank == 0 &&
        rails.at[0].context.device.rdma_ports == 0)
        bh_log(
            "warning: `ulimit -n` is %llu, and %d ranks that all talk to each other over TCP may "
            "need %llu; a rank that runs out ends",
            (unsigned long long)limit, bh_job.size, (unsigned long long)needed);
    return error == MPI_SUCCESS ? add_rail() : error;
}

void bh_rails_fini(void)
{
    while (rails.count > 0)
        close_rail(&rails.at[--rails.count]);
}

struct bh_rail *bh_rail_primary(void)
{
    return &rails.at[0];
}

struct bh_rail *bh_rail_fallback(const struct bh_peer *peer)
{
    const struct bh_address *address = peer->address;
    struct bh_rail *rail = rails.at;
    struct bh_data_device device;

    if (bh_ucx_device_is_named() ||
        !bh_network_device_toward(address->ips[bh_host_choose(address, 0)], &device))
        return rail;
    for (; rail < rails.at + rails.count; rail++)
        if (strcmp(rail->context.device.name, device.name) == 0 &&
            rail->context.device.uses_ipv6 == device.uses_ipv6)
            return rail;
    if (rails.count == BH_COUNT_OF(rails.at))
        return rails.at;
    if (bh_ucx_context_open(&rail->context, &device, bh_job.size) == MPI_SUCCESS &&
        add_rail() == MPI_SUCCESS)
        return rail;
    bh_debug(BH_LOG_UCX, "rank %d: %s", bh_self->rank, bh_error_explanation(MPI_ERR_OTHER));
    return rails.at;
}

unsigned bh_rails_progress(void)
{
    unsigned events = 0;

    if (bh_likely(rails.count == 1))
        return bh_ucx.ucp_worker_progress(rails.at[0].worker.handle);
    for (int i = 0; i < rails.count; i++)
        events |= bh_ucx.ucp_worker_progress(rails.at[i].worker.handle);
    return events;
}

bool bh_rails_have_events(void)
{
    for (int i = 0; i < rails.count; i++)
        if (bh_ucx_worker_has_events(&rails.at[i].worker))
            return true;
    return false;
}

bool bh_rails_arm(int64_t limit)
{
    for (int i = 0; i < rails.count; i++)
        if (!bh_ucx_worker_arm(&rails.at[i].worker, limit))
            return false;
    return true;
}
