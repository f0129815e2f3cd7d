#include "recovery/checkpoint/parity.h"

#include <stdlib.h>
#include <string.h>

static int member_of(const struct bh_erasure_group *group, int owner)
{
    int member = 0;

    while (group->owners[member] != owner)
        member++;
    return member;
}

/* The stripe in which the member has that place. */
static int stripe_of(const struct bh_erasure_group *group, int member, int place)
{
    return (member - place + group->size) % group->size;
}

static unsigned char *staged(const struct bh_parity *parity, int place, int data_place)
{
    const struct bh_erasure_group *group = &parity->group;
    int block = (place - group->data_blocks) * group->data_blocks + data_place;

    return parity->blocks->bytes + (size_t)block * group->block_size;
}

static void plan_stripe(const struct bh_parity *parity, const struct bh_checkpoint *fresh, int rank,
                        int stripe, struct bh_exchange *exchange)
{
    const struct bh_erasure_group *group = &parity->group;

    for (int place = group->data_blocks; place < group->size; place++) {
        int holder = bh_erasure_block_at(group, stripe, place).owner;

        for (int data_place = 0; data_place < group->data_blocks; data_place++) {
            struct bh_erasure_block data = bh_erasure_block_at(group, stripe, data_place);

            if (data.owner == rank)
                bh_exchange_send(exchange, holder, fresh->held[rank]->bytes + data.position,
                                 data.size);
            if (holder == rank)
                bh_exchange_receive(exchange, data.owner, staged(parity, place, data_place),
                                    data.size);
        }
    }
}

int bh_parity_plan(struct bh_parity *parity, struct bh_team_state *state,
                   struct bh_checkpoint *fresh, struct bh_exchange *exchange)
{
    int rank = state->view.rank, number = fresh->index.rank_checkpoints[rank].group;
    struct bh_replica **own = &fresh->held[fresh->index.owner_count + rank];
    size_t size;

    if (number == BH_NO_GROUP)
        return MPI_SUCCESS;
    parity->group = bh_erasure_group_create(&fresh->index, number, state->config.parity);
    size = (size_t)state->config.parity * parity->group.block_size;
    *own = bh_store_get_replica(state->store, size);
    parity->blocks = bh_store_get_replica(state->store, size * (size_t)parity->group.data_blocks);
    if (*own == NULL || parity->blocks == NULL)
        return MPI_ERR_NO_MEM;
    for (int stripe = 0; stripe < parity->group.size; stripe++)
        plan_stripe(parity, fresh, rank, stripe, exchange);
    return MPI_SUCCESS;
}

void bh_parity_encode(const struct bh_parity *parity, const struct bh_checkpoint *fresh, int owner)
{
    const struct bh_erasure_group *group = &parity->group;

    for (int place = group->data_blocks; place < group->size; place++) {
        int stripe = stripe_of(group, member_of(group, owner), place);
        struct bh_erasure_block own = bh_erasure_block_at(group, stripe, place);
        unsigned char *sum = memset(fresh->held[own.object]->bytes + own.position, 0, own.size);

        for (int data_place = 0; data_place < group->data_blocks; data_place++)
            bh_erasure_accumulate(sum, group->matrix[place * group->data_blocks + data_place],
                                  staged(parity, place, data_place),
                                  bh_erasure_block_at(group, stripe, data_place).size);
    }
}

void bh_parity_destroy(struct bh_parity *parity, struct bh_store *store)
{
    bh_erasure_group_destroy(&parity->group);
    bh_store_put_replica(store, parity->blocks);
}

struct rebuild {
    struct bh_team_state *state;
    const struct bh_placement *found;
    struct bh_erasure_group group;
    int builder;
    struct bh_replica *result, *blocks; /* at the builder */
    int *places;
};

/* Fills `places`, and returns whether there are enough. */
static bool choose_places(const struct rebuild *rebuild, int stripe)
{
    const struct bh_erasure_group *group = &rebuild->group;
    int count = 0;

    for (int place = 0; place < group->size && count < group->data_blocks; place++)
        if (rebuild->found->of[bh_erasure_block_at(group, stripe, place).object].count > 0)
            rebuild->places[count++] = place;
    return count == group->data_blocks;
}

static void decode(const struct rebuild *rebuild, int stripe, int wanted)
{
    const struct bh_erasure_group *group = &rebuild->group;
    struct bh_erasure_block lost = bh_erasure_block_at(group, stripe, wanted);
    unsigned char *sum = memset(rebuild->result->bytes + lost.position, 0, lost.size);
    unsigned char *coefficients = bh_alloc((size_t)group->data_blocks);

    bh_erasure_solve(group, rebuild->places, wanted, coefficients);
    for (int i = 0; i < group->data_blocks; i++)
        bh_erasure_accumulate(
            sum, coefficients[i], rebuild->blocks->bytes + (size_t)i * group->block_size,
            BH_MIN(lost.size, bh_erasure_block_at(group, stripe, rebuild->places[i]).size));
    free(coefficients);
}

static int rebuild_block(const struct rebuild *rebuild, int stripe, int wanted)
{
    const struct bh_erasure_group *group = &rebuild->group;
    struct bh_replica *const *held = rebuild->state->store->latest.held;
    int rank = rebuild->state->view.rank, error;
    struct bh_exchange exchange = {0};

    choose_places(rebuild, stripe);
    for (int i = 0; i < group->data_blocks; i++) {
        struct bh_erasure_block block = bh_erasure_block_at(group, stripe, rebuild->places[i]);
        int holder = rebuild->found->of[block.object].ranks[0];

        if (holder == rank)
            bh_exchange_send(&exchange, rebuild->builder,
                             held[block.object]->bytes + block.position, block.size);
        if (rebuild->result != NULL)
            bh_exchange_receive(&exchange, holder,
                                rebuild->blocks->bytes + (size_t)i * group->block_size, block.size);
    }
    error = bh_exchange_run(&exchange, rebuild->state, MPI_SUCCESS);
    if (error == MPI_SUCCESS && rebuild->result != NULL)
        decode(rebuild, stripe, wanted);
    return error;
}

int bh_parity_rebuild(struct bh_team_state *state, const struct bh_placement *found, int owner,
                      int builder)
{
    struct bh_checkpoint *latest = &state->store->latest;
    const struct bh_rank_checkpoint *saved = &latest->index.rank_checkpoints[owner];
    struct rebuild rebuild = {
        state, found, bh_erasure_group_create(&latest->index, saved->group, state->config.parity),
        builder};
    const struct bh_erasure_group *group = &rebuild.group;
    int member = member_of(group, owner), error = MPI_SUCCESS;
    bool is_possible = true;

    rebuild.places = bh_alloc((size_t)group->data_blocks * sizeof(int));
    for (int place = 0; place < group->data_blocks; place++)
        is_possible &= choose_places(&rebuild, stripe_of(group, member, place));
    if (is_possible && builder == state->view.rank) {
        rebuild.result = bh_store_get_replica(state->store, saved->size);
        rebuild.blocks =
            bh_store_get_replica(state->store, (size_t)group->data_blocks * group->block_size);
        error = rebuild.result != NULL && rebuild.blocks != NULL ? MPI_SUCCESS : MPI_ERR_NO_MEM;
    }
    for (int place = 0; place < group->data_blocks && is_possible && error == MPI_SUCCESS; place++)
        error = rebuild_block(&rebuild, stripe_of(group, member, place), place);
    if (error == MPI_SUCCESS && rebuild.result != NULL)
        latest->held[owner] = rebuild.result;
    else
        bh_store_put_replica(state->store, rebuild.result);
    bh_store_put_replica(state->store, rebuild.blocks);
    free(rebuild.places);
    bh_erasure_group_destroy(&rebuild.group);
    return error;
}
