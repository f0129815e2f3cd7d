#include "test/sim/detector/world.h"

static void check_view(const struct sim *sim, const struct process *process, int running)
{
    const struct world *world = sim->world;
    int rank = process->rank, left = 0;

    for (int i = 0; i < process->failed.count; i++)
        SIM_CHECK(sim, !world_is_running(sim, process->failed.items[i]),
                  "%d runs on, although %d takes it for failed", process->failed.items[i], rank);
    for (int other = 0; other < sim->size && process->failed.count != sim->size - running;
         other++) {
        left += world_process(sim, other)->has_left;
        SIM_CHECK(sim,
                  world_is_running(sim, other) || world_process(sim, other)->has_left ||
                      set_has(&process->failed, other),
                  "%d still waits for %d", rank, other);
    }
    SIM_CHECK(sim, left > 0 || process->unresponsive.count == 0, "%d still suspects %d", rank,
              process->unresponsive.items[0]);
    for (int i = 0; i < bh_detector_neighbor_count(process->detector); i++) {
        const struct process *neighbor =
            world_process(sim, world_rank(sim, bh_detector_neighbor(process->detector, i)));

        SIM_CHECK(sim,
                  process->node >= MAX_NODES || neighbor->node >= MAX_NODES ||
                      !world->is_partitioned[process->node][neighbor->node],
                  "%d and %d both go on across a partition", rank, neighbor->rank);
    }
}

static void check_revokes(const struct sim *sim, const struct process *a, const struct process *b)
{
    for (int i = 0; i < a->revoked.count; i++)
        SIM_CHECK(sim, set_has(&b->revoked, a->revoked.items[i]), "revoke %d reached %d but not %d",
                  a->revoked.items[i], a->rank, b->rank);
}

int check_settled(const struct sim *sim)
{
    const struct process *first = NULL;
    int running = 0;

    for (int rank = 0; rank < sim->size; rank++)
        running += world_is_running(sim, rank);
    for (int rank = 0; rank < sim->size; rank++) {
        const struct process *process = world_process(sim, rank);

        if (!world_is_running(sim, rank))
            continue;
        first = first != NULL ? first : process;
        check_view(sim, process, running);
        check_revokes(sim, first, process);
        check_revokes(sim, process, first);
    }
    return running;
}

void check_one_side(const struct process *process, const struct process *failed)
{
    const struct sim *sim = process->sim;
    const struct world *world = sim->world;

    if (world->options.all_sides_continue || process->is_finalizing)
        return;
    SIM_CHECK(sim, sim->ranks[failed->rank].crashed || !set_has(&failed->failed, process->rank),
              "%d and %d go on as two jobs", process->rank, failed->rank);
}
