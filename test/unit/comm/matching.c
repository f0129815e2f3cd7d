/* Tag matching: seeded sequences of arrivals, receives and cancels, beside a model that searches
 * two lists as the standard describes it. */
#include "comm/communicator/context_id.h"
#include "comm/p2p/unexpected.h"
#include "test/unit/comm/fixture.h"

enum {
    SEEDS = 60,
    STEPS = 800,
    NONE = -1
};

/* A message carries its index, as its data and as the id of its RTS. */
static struct {
    struct {
        int rank, tag;
        bool is_matched;
    } messages[STEPS];
    struct {
        int rank, tag, message;
        bool is_cancelled;
        int data;
        struct bh_transfer transfer;
    } receives[STEPS];
    int message_count, receive_count;
    uint64_t random;
} model;

static int draw(int below)
{
    model.random = bh_hash(model.random, "", 1);
    return (int)(model.random % (uint64_t)below);
}

static bool try_match(int r, int m)
{
    if (model.receives[r].message != NONE || model.receives[r].is_cancelled ||
        model.messages[m].is_matched ||
        (model.receives[r].rank != MPI_ANY_SOURCE &&
         model.receives[r].rank != model.messages[m].rank) ||
        (model.receives[r].tag != MPI_ANY_TAG && model.receives[r].tag != model.messages[m].tag))
        return false;
    model.receives[r].message = m;
    model.messages[m].is_matched = true;
    return true;
}

static void answer_cts(struct bh_peer *at, const struct bh_frame *frame, const void *payload)
{
    struct bh_cts cts;

    if (frame->kind != BH_FRAME_CTS)
        return;
    memcpy(&cts, payload, sizeof cts);
    inject_data(at->rank, cts.id, 0, &(int){(int)frame->context}, sizeof(int));
}

static void arrive(int tags)
{
    int m = model.message_count++, rank = 1 + draw(3), tag = draw(tags);

    model.messages[m].rank = rank;
    model.messages[m].tag = tag;
    if (draw(3) == 0)
        inject_rts(rank, tag, (uint64_t)m, sizeof m);
    else
        inject_eager(rank, bh_world->context, tag, &m, sizeof m);
    /* The model's order of arrival is that of injection. */
    mock_settle();
    for (int r = 0; r < model.receive_count && !try_match(r, m); r++)
        continue;
}

static void post(int tags, int wildcard_percent)
{
    int r = model.receive_count++;

    model.receives[r].rank = draw(100) < wildcard_percent ? MPI_ANY_SOURCE : 1 + draw(3);
    model.receives[r].tag = draw(100) < wildcard_percent ? MPI_ANY_TAG : draw(tags);
    model.receives[r].message = model.receives[r].data = NONE;
    start_receive(&model.receives[r].transfer, &model.receives[r].data, sizeof(int),
                  model.receives[r].rank, model.receives[r].tag);
    for (int m = 0; m < model.message_count && !try_match(r, m); m++)
        continue;
}

static void cancel(int r)
{
    bh_transfer_cancel(&model.receives[r].transfer);
    model.receives[r].is_cancelled |= model.receives[r].message == NONE;
}

static void compare_with_model(void)
{
    mock_settle();
    for (int r = 0; r < model.receive_count; r++) {
        const struct bh_request *request = &model.receives[r].transfer.request;
        int m = model.receives[r].message;

        EXPECT(model.receives[r].data == m);
        EXPECT(request->status.cancelled == model.receives[r].is_cancelled);
        EXPECT(bh_request_is_pending(request) == (m == NONE && !model.receives[r].is_cancelled));
        EXPECT(m == NONE ||
               (request->status.source == model.messages[m].rank &&
                request->status.tag == model.messages[m].tag && request->status.size == sizeof m &&
                request->status.error == MPI_SUCCESS));
    }
}

/* Many tags and a one-sided start make both tables grow. */
static void matches_like_the_model(uint64_t seed)
{
    memset(&model, 0, sizeof model);
    model.random = seed;

    int tags = seed % 2 == 0 ? 3 : 200, wildcard_percent = 20 * draw(3),
        early_arrivals = 50 * draw(3);

    fixture_init((struct mock_options){seed, .max_delay = 3, .refuse_percent = 20,
                                       .on_arrival = answer_cts});
    for (int step = 0; step < STEPS; step++) {
        if (draw(100) < (step < STEPS / 2 ? early_arrivals : 100 - early_arrivals))
            arrive(tags);
        else if (draw(10) > 0 || model.receive_count == 0)
            post(tags, wildcard_percent);
        else
            cancel(draw(model.receive_count));
    }
    compare_with_model();
    fixture_fini();
    EXPECT(bh_posted.wildcards == 0);
}

static void wildcards_pass_over_collectives(void)
{
    const struct bh_frame frame = {bh_context_of_world(), bh_match_bits(1, true, 0),
                                   .kind = BH_FRAME_EAGER};
    struct bh_transfer before, after;

    fixture_init((struct mock_options){0});
    start_receive(&before, NULL, 0, MPI_ANY_SOURCE, MPI_ANY_TAG);
    mock_inject(bh_peer_at(1), &frame, NULL);
    mock_settle();
    start_receive(&after, NULL, 0, MPI_ANY_SOURCE, MPI_ANY_TAG);
    EXPECT(bh_request_is_pending(&before.request) && bh_request_is_pending(&after.request));
    EXPECT(bh_unexpected_find(bh_world, 1, 0, true) != NULL);
    fixture_fini();
}

static void early_message_waits_for_its_communicator(void)
{
    struct bh_context_proposal proposal;
    struct bh_comm *comm;

    fixture_init((struct mock_options){0});
    bh_context_proposal_open(&proposal);
    inject_eager(1, proposal.context, 5, "", 1);
    mock_settle();
    comm = bh_comm_create(proposal.context, bh_world->group, NULL, bh_world);
    bh_context_proposal_close(&proposal);
    EXPECT(bh_unexpected_find(comm, 1, 5, false) != NULL);
    EXPECT(bh_unexpected_find(bh_world, MPI_ANY_SOURCE, MPI_ANY_TAG, false) == NULL);

    /* Once it is gone, what it held and what comes late is dropped, and the credit is returned. */
    bh_comm_free(comm);
    inject_eager(1, proposal.context, 5, "", 1);
    mock_settle();
    EXPECT(bh_peer_at(1)->credits_to_return == 2 * bh_credit_cost(1));
    fixture_fini();
}

int main(void)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        matches_like_the_model(seed);
    wildcards_pass_over_collectives();
    early_message_waits_for_its_communicator();
    return 0;
}
