/* Changing a working team: more ranks, more spares, or leaving a host. The change is a repair that
 * follows a save at once, so no step is lost. */
#include "recovery/team/team.h"

#include "runtime/util/log.h"

#include <stdlib.h>
#include <string.h>

/* Between attempts to grow back. */
#define REGROWTH_PAUSE (30 * BH_SECOND)

#define PRIVATE_BUFFERS "its ranks save buffers that are no slices, which a new rank would lack"

/* The ranks take the lowest free origins. */
static void start_processes(struct bh_team_state *state, const struct bh_team_request *request)
{
    int count = request->ranks + request->spares, *origins = bh_alloc((size_t)count * sizeof(int));

    for (int i = 0, origin = 0, rank = 0; i < count; i++, origin++) {
        for (; rank < state->view.size && state->origins[rank] == origin; rank++)
            origin++;
        origins[i] = i < request->ranks ? origin : BH_NO_ORIGIN;
    }
    bh_respawn_early(state, &(struct bh_spawn_order){count, origins, .attempt = 1});
    free(origins);
}

/* The team works on while the new processes start, and takes them in once they wait for it. */
static void regrow(struct bh_team_state *state, bool is_growable)
{
    const struct bh_team_request request = {
        .ranks = is_growable ? BH_MAX(state->config.width - state->view.size, 0) : 0,
        .spares = BH_MAX(state->config.spares - state->view.spares, 0)};
    bool are_ready = false;

    state->has_early_spawn = state->has_early_spawn && bh_recovery_has_early_spawn(&are_ready);
    if (request.ranks + request.spares == 0) {
        bh_respawn_cancel_early(state);
        state->next_regrowth = 0;
    } else if (are_ready) {
        bh_recovery_post_request(&request);
    } else if (!state->has_early_spawn && bh_now() >= state->next_regrowth) {
        state->next_regrowth = bh_now() + REGROWTH_PAUSE;
        start_processes(state, &request);
    }
}

int bh_resize_conditions(struct bh_team_state *state, bool is_growable)
{
    bh_recovery_forbid_growth(is_growable ? NULL : PRIVATE_BUFFERS);
    if (state->config.regrows && state->members != NULL && !state->is_stopping &&
        !bh_recovery_is_down(state))
        regrow(state, is_growable);
    return bh_recovery_has_request() ? BH_TEAM_CONDITIONS & ~BH_NO_REQUEST : BH_TEAM_CONDITIONS;
}

/* That of the highest rank which has one; any other waits for the next save. */
static int share_request(const struct bh_team_state *state, struct bh_team_request *request)
{
    int holder = bh_recovery_has_request() ? state->view.rank : 0;
    int error = PMPI_Allreduce(MPI_IN_PLACE, &holder, 1, MPI_INT, MPI_MAX, state->side);

    if (error != MPI_SUCCESS)
        return error;
    if (holder == state->view.rank)
        bh_recovery_take_request(request);
    return PMPI_Bcast(request, sizeof *request, MPI_BYTE, holder, state->side);
}

/* With or without its domain. */
static bool is_this_host(const char *name)
{
    const struct bh_launch_record own = bh_launch_own_record();

    return strcmp(name, own.host) == 0 ||
           (strlen(name) == strcspn(own.host, ".") && strncmp(name, own.host, strlen(name)) == 0);
}

/* The ranks that leave take their replicas with them, so each needs one on another host. */
static const char *objection_to_drain(const struct bh_team_state *state, uint64_t node)
{
    int staying = 0;

    for (int rank = 0; rank < state->view.size; rank++)
        staying += state->nodes[rank] != node;
    if (node == 0)
        return "it has no rank on that host";
    if (staying == 0)
        return "it has no rank on any other host; use `bulkhead grow --host` first";
    if (state->has_checkpoint && state->config.copies == 1 && state->config.parity == 0)
        return "its checkpoint has only one copy";
    return NULL;
}

void bh_resize_begin(struct bh_team_state *state, bool is_growable)
{
    struct bh_team_request request = {0};
    int error = share_request(state, &request);
    uint64_t node = request.is_drain && is_this_host(request.hosts) ? bh_recovery_own_node() : 0;
    const char *objection = request.ranks > 0 && !is_growable ? PRIVATE_BUFFERS : NULL;

    if (error == MPI_SUCCESS && request.is_drain)
        error = PMPI_Allreduce(MPI_IN_PLACE, &node, 1, MPI_UINT64_T, MPI_MAX, state->side);
    state->conditions = 0;
    error = bh_recovery_vote(state, error);
    if (error == MPI_SUCCESS && request.is_drain)
        objection = objection_to_drain(state, node);
    if (state->view.rank == 0 && (error != MPI_SUCCESS || objection != NULL))
        bh_log("warning: the team does not %s%s: %s", request.is_drain ? "drain " : "grow",
               request.is_drain ? request.hosts : "",
               objection != NULL ? objection : "a rank has just failed; ask again");
    if (error == MPI_SUCCESS && objection != NULL)
        return;
    if (error == MPI_SUCCESS) {
        state->request = request;
        state->drained = node;
        state->broken = MPIX_ERR_REVOKED;
    }
    bh_recovery_interrupt(state);
}
