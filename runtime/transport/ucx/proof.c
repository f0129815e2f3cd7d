#include "runtime/transport/ucx/proof.h"

#include "runtime/control/control.h"
#include "runtime/control/identify.h"
#include "runtime/proc/job.h"
#include "runtime/proc/status.h"
#include "runtime/transport/endpoint.h"
#include "runtime/transport/ucx/link.h"
#include "runtime/transport/ucx/ucx.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <mpi.h>

static struct {
    struct bh_link *links[BH_MAX_PARTNERS];
    int count;
    int64_t usual_patience;
} proof;

void bh_ucx_proof_begin(void)
{
    struct bh_peer *partners[BH_MAX_PARTNERS];
    int count = bh_partners(partners);

    proof.count = 0;
    for (int i = 0; i < count; i++) {
        struct bh_link *link;

        if (partners[i]->address == NULL || bh_transport_to(partners[i]) != &bh_ucx_ops)
            continue;
        link = proof.links[proof.count++] = bh_link_to(partners[i]);
        proof.usual_patience = link->path.patience;
        link->path.patience = 0;
        link->is_being_proved = true;
        if (!partners[i]->dead)
            bh_link_ping(link);
    }
}

static bool is_gone(const struct bh_link *link)
{
    const struct bh_peer *peer = link->stream.peer;

    return peer->dead || peer->finalized || bh_control_is_closed(peer);
}

/* The partner must need nothing more of this rank, which may now compute for hours. */
static bool is_proved(const struct bh_link *link)
{
    return link->path.state == BH_PATH_WORKING && link->has_had_ping && !link->owes_ack &&
           bh_stream_is_idle(&link->stream);
}

/* Its index, or -1. */
static int find_lost(void)
{
    for (int i = 0; i < proof.count; i++)
        if (proof.links[i]->path.state == BH_PATH_LOST && !is_gone(proof.links[i]))
            return i;
    return -1;
}

bool bh_ucx_proof_is_over(void)
{
    for (int i = 0; i < proof.count; i++)
        if (!is_proved(proof.links[i]) && !is_gone(proof.links[i]))
            return find_lost() >= 0;
    return true;
}

static int report(const struct bh_link *link)
{
    const struct bh_ucx_context *context = &bh_rail_primary()->context;

    return bh_error(MPI_ERR_OTHER,
                    "rank %d on %s cannot send to %s through %s (%s): %s; %smend that network, or "
                    "name another device in BULKHEAD_NET_DEVICE",
                    bh_self->rank, bh_self->address->host, bh_peer_name(link->stream.peer).text,
                    context->device.name, context->transports, link->cause, bh_ucx_advice().text);
}

static bool is_first_on_node(void)
{
    for (int i = 0; i < bh_peer_used_count(); i++)
        if (bh_peer_used_at(i)->index < bh_job.rank && bh_peer_is_on_this_node(bh_peer_used_at(i)))
            return false;
    return true;
}

static void record_path(const struct bh_link *detour)
{
    const struct bh_ucx_context *primary = &bh_rail_primary()->context;
    char text[BH_PROCESS_STATUS_NETWORK_BYTES], reason[BH_PROCESS_STATUS_NETWORK_BYTES];

    if (detour == NULL) {
        bh_ucx_context_describe(primary, text, sizeof text);
    } else {
        struct bh_ucx_context fallback = detour->rail->context;

        snprintf(reason, sizeof reason, "%.64s does not reach the other ranks",
                 primary->device.name);
        fallback.why_no_zero_copy = reason;
        bh_ucx_context_describe(&fallback, text, sizeof text);
    }
    bh_process_status_set_network(text);
    bh_debug(BH_LOG_TRANSPORT, "rank %d uses the network device %s", bh_job.rank, text);
}

static void warn(const struct bh_link *detour)
{
    const struct bh_ucx_context *primary = &bh_rail_primary()->context;

    if (detour != NULL && is_first_on_node())
        bh_log("warning: rank %d on %s cannot reach %s through %s, and uses TCP on %s; mend that "
               "network, or name a device in BULKHEAD_NET_DEVICE",
               bh_self->rank, bh_self->address->host, bh_peer_name(detour->stream.peer).text,
               primary->device.name, detour->rail->context.device.name);
    else if (primary->warning[0] != '\0' && is_first_on_node())
        bh_log("warning: %s uses TCP on %s: %s", bh_self->address->host, primary->device.name,
               primary->warning);
}

int bh_ucx_proof_end(void)
{
    const struct bh_link *detour = NULL;
    int lost = find_lost();
    bool primary_works = false;

    if (lost >= 0)
        return report(proof.links[lost]);
    for (int i = 0; i < proof.count; i++) {
        struct bh_link *link = proof.links[i];

        link->is_being_proved = false;
        link->path.patience = proof.usual_patience;
        if (is_proved(link) && link->rail == bh_rail_primary())
            primary_works = true;
        else if (is_proved(link))
            detour = link;
    }
    if (detour != NULL && !primary_works)
        bh_links_prefer_fallback();
    record_path(primary_works ? NULL : detour);
    warn(detour);
    return MPI_SUCCESS;
}
