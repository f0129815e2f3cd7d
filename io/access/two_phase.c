#include "io/access/two_phase.h"

#include "coll/algorithm/build.h"
#include "coll/algorithm/hierarchy.h"
#include "io/access/plan.h"
#include "io/access/window.h"
#include "runtime/util/trace.h"

#include <stdlib.h>

/* The values of a round's allreduce, negated so that the lowest wins. */
enum {
    NEXT_OFFSET,
    FILE_END,
    VALUE_COUNT
};

typedef void stage(struct bh_two_phase *collective);

struct bh_two_phase {
    struct bh_access *access;
    struct bh_file_outcome *outcome;
    bh_epilogue *epilogue;
    void *state;
    struct bh_schedule *schedule;
    struct bh_request *request;
    stage *next; /* NULL after the last */
    struct bh_team team;
    struct bh_access_summary *summaries; /* by rank */
    struct bh_access_plan plan;
    int *aggregators, aggregator_count;
    int64_t next_offset; /* the lowest that any rank has left; INT64_MAX at the end */
    int64_t file_end;    /* INT64_MAX unless a read has met it */

    /* This round, as a client: a share for each aggregator that may have some of its bytes. */
    struct bh_share *shares;
    int share_count;
    char *part;
    size_t part_size;

    struct bh_file_window window; /* this round, as an aggregator */
};

static stage begin_round;

static bool is_write(const struct bh_two_phase *collective)
{
    return collective->access->stream.is_write;
}

static bool overlap(struct bh_file_range a, struct bh_file_range b)
{
    return BH_MAX(a.first, b.first) < BH_MIN(a.end, b.end);
}

static void send_bytes(struct bh_two_phase *collective, const void *bytes, size_t size, int rank)
{
    struct bh_buffer buffer = bh_buffer_of_bytes(bytes, size);

    bh_step_send(collective->schedule, &buffer, &collective->team, rank);
}

static void receive_bytes(struct bh_two_phase *collective, void *bytes, size_t size, int rank)
{
    struct bh_buffer buffer = bh_buffer_of_bytes(bytes, size);

    bh_step_receive(collective->schedule, &buffer, &collective->team, rank);
}

/* Of a share's bytes, those that the file has. */
static size_t size_of(const struct bh_two_phase *collective, const struct bh_share *share)
{
    if (share->blocks == NULL)
        return 0;
    return collective->file_end == INT64_MAX
               ? share->blocks->size
               : bh_blocks_size_before(share->blocks, collective->file_end);
}

static void release_shares(struct bh_share *shares, int *count)
{
    while (*count > 0)
        bh_type_flat_release(shares[--*count].blocks);
}

static const struct bh_share *own_share(const struct bh_two_phase *collective)
{
    const struct bh_share *share = collective->shares;

    while (share->rank != collective->team.rank)
        share++;
    return share;
}

/* The aggregator's side of the exchange of data. Its own share moves last, by a copy. */
static void exchange_window(struct bh_two_phase *collective)
{
    struct bh_file_window *window = &collective->window;
    struct bh_share *own = NULL;

    for (int i = 0; i < window->share_count; i++) {
        struct bh_share *share = &window->shares[i];
        struct bh_buffer buffer = bh_file_window_buffer(window, share, size_of(collective, share));

        if (share->rank == collective->team.rank)
            own = share;
        else if (is_write(collective))
            bh_step_receive(collective->schedule, &buffer, &collective->team, share->rank);
        else
            bh_step_send(collective->schedule, &buffer, &collective->team, share->rank);
    }
    if (own != NULL && own->blocks != NULL) {
        size_t size = size_of(collective, own);
        struct bh_buffer places = bh_file_window_buffer(window, own, size);
        struct bh_buffer bytes =
            bh_buffer_of_bytes(collective->part + own_share(collective)->start, size);

        bh_step_copy(collective->schedule, is_write(collective) ? &places : &bytes,
                     is_write(collective) ? &bytes : &places);
    }
    bh_step_wait_all(collective->schedule);
}

static void end_round(struct bh_two_phase *collective)
{
    struct bh_access *access = collective->access;
    size_t size = 0;

    for (int i = 0; i < collective->share_count; i++)
        size += size_of(collective, &collective->shares[i]);
    bh_file_stream_store(&access->stream, access->moved, size);
    access->moved += size;
    release_shares(collective->shares, &collective->share_count);
    release_shares(collective->window.shares, &collective->window.share_count);
    collective->next = collective->next_offset < INT64_MAX && collective->file_end == INT64_MAX
                           ? begin_round
                           : NULL;
}

static void after_allreduce(struct bh_two_phase *collective)
{
    struct bh_file_outcome *outcome = collective->outcome;

    if (outcome->worst != 0) {
        bh_file_outcome_spread(outcome, collective->schedule);
        collective->next = NULL;
        return;
    }
    collective->next_offset = -outcome->values[NEXT_OFFSET];
    collective->file_end = -outcome->values[FILE_END];
    collective->next = end_round;
    if (is_write(collective))
        return;
    for (int i = 0; i < collective->share_count; i++) {
        const struct bh_share *share = &collective->shares[i];

        if (share->rank != collective->team.rank && share->blocks != NULL)
            receive_bytes(collective, collective->part + share->start, size_of(collective, share),
                          share->rank);
    }
    exchange_window(collective);
}

static void access_window(struct bh_two_phase *collective)
{
    struct bh_access *access = collective->access;
    struct bh_file_outcome *outcome = collective->outcome;
    struct bh_storage *storage = &access->file->storage;
    size_t done = access->moved + collective->part_size;
    int64_t end = INT64_MAX;

    if (collective->window.share_count > 0)
        bh_file_outcome_note(outcome, access->file->comm,
                             is_write(collective)
                                 ? bh_file_window_write(&collective->window, storage)
                                 : bh_file_window_read(&collective->window, storage, &end));
    outcome->values[FILE_END] = -end;
    outcome->values[NEXT_OFFSET] =
        done < access->size ? -bh_file_view_offset(access->view, access->position + (int64_t)done)
                            : -INT64_MAX;
    bh_file_outcome_reduce(outcome, collective->schedule, VALUE_COUNT);
    collective->next = after_allreduce;
}

static void after_block_lists(struct bh_two_phase *collective)
{
    for (int i = 0; i < collective->window.share_count; i++) {
        struct bh_type_flat *blocks = collective->window.shares[i].blocks;
        const struct bh_type_segment *last =
            blocks != NULL ? &blocks->segments[blocks->count - 1] : NULL;

        if (last != NULL)
            blocks->size = last->start + last->count * last->size;
    }
    if (is_write(collective))
        exchange_window(collective);
    collective->next = access_window;
}

static void after_counts(struct bh_two_phase *collective)
{
    for (int i = 0; i < collective->window.share_count; i++) {
        struct bh_share *share = &collective->window.shares[i];
        size_t size = share->segment_count * sizeof(struct bh_type_segment);

        if (share->rank == collective->team.rank) {
            *share = *own_share(collective);
            if (share->blocks != NULL)
                share->blocks->references++;
        } else if (size > 0) {
            share->blocks = bh_alloc(sizeof *share->blocks);
            *share->blocks = (struct bh_type_flat){
                .references = 1, .count = share->segment_count, .segments = bh_alloc(size)};
            receive_bytes(collective, share->blocks->segments, size, share->rank);
        }
    }
    bh_step_wait_receives(collective->schedule);
    collective->next = after_block_lists;
}

/* Takes this rank's next bytes, up to the offset `end`, as its share of an aggregator's window. */
static void add_share(struct bh_two_phase *collective, int aggregator, int64_t end)
{
    const struct bh_access *access = collective->access;
    struct bh_share *share = &collective->shares[collective->share_count++];
    int64_t position = access->position + (int64_t)(access->moved + collective->part_size);
    size_t size = (size_t)(bh_file_view_search(access->view, end, position,
                                               access->position + (int64_t)access->size) -
                           position);

    share->rank = aggregator;
    share->blocks = bh_file_view_blocks(access->view, position, size);
    share->segment_count = size > 0 ? share->blocks->count : 0;
    share->start = collective->part_size;
    collective->part_size += size;
}

static void send_share(struct bh_two_phase *collective, const struct bh_share *share)
{
    send_bytes(collective, &share->segment_count, sizeof share->segment_count, share->rank);
    if (share->blocks == NULL)
        return;
    send_bytes(collective, share->blocks->segments,
               share->segment_count * sizeof(struct bh_type_segment), share->rank);
    if (is_write(collective))
        send_bytes(collective, collective->part + share->start, share->blocks->size, share->rank);
}

static void open_window(struct bh_two_phase *collective, struct bh_file_range range)
{
    struct bh_file_window *window = &collective->window;

    window->range = range;
    for (int rank = 0; rank < collective->team.size; rank++) {
        struct bh_share *share = &window->shares[window->share_count];

        if (!overlap(collective->summaries[rank].range, range))
            continue;
        window->share_count++;
        share->rank = rank;
        share->blocks = NULL;
        if (rank != collective->team.rank)
            receive_bytes(collective, &share->segment_count, sizeof share->segment_count, rank);
    }
}

static void begin_round(struct bh_two_phase *collective)
{
    const struct bh_access_plan *plan = &collective->plan;
    struct bh_access *access = collective->access;
    int64_t number = (collective->next_offset - plan->origin) / plan->window_size;
    struct bh_file_range range = {.end = plan->origin + number * plan->window_size};

    collective->part_size = 0;
    for (int i = 0; i < collective->aggregator_count && range.end < plan->range.end; i++) {
        int aggregator = collective->aggregators[(number + i) % collective->aggregator_count];

        range.first = range.end;
        range.end += BH_MIN(plan->window_size, plan->range.end - range.end);
        if (overlap(collective->summaries[collective->team.rank].range, range))
            add_share(collective, aggregator, range.end);
        if (aggregator == collective->team.rank)
            open_window(collective, range);
    }
    collective->part = bh_file_stream_part(&access->stream, access->moved, collective->part_size);
    for (int i = 0; i < collective->share_count; i++)
        if (collective->shares[i].rank != collective->team.rank)
            send_share(collective, &collective->shares[i]);
    bh_step_wait_receives(collective->schedule);
    collective->next = after_counts;
}

static bool is_aggregator(const struct bh_two_phase *collective)
{
    for (int i = 0; i < collective->aggregator_count; i++)
        if (collective->aggregators[i] == collective->team.rank)
            return true;
    return false;
}

static void after_summaries(struct bh_two_phase *collective)
{
    struct bh_access *access = collective->access;

    if (!bh_access_plan(access->file, is_write(collective), collective->summaries,
                        &collective->plan)) {
        bh_file_outcome_note(collective->outcome, access->file->comm,
                             bh_access_independently(access));
        collective->next = NULL;
        return;
    }
    bh_trace(BH_LOG_IO, "two phases on file %x: bytes %d to %d, in windows of %d",
             access->file->comm->context, collective->plan.range.first, collective->plan.range.end,
             collective->plan.window_size);
    /* An aggregator on this node may die before it syncs. */
    access->file->storage.is_dirty |= is_write(collective);
    collective->shares = bh_alloc((size_t)collective->aggregator_count * sizeof(struct bh_share));
    if (is_aggregator(collective)) {
        collective->window.bytes = bh_realloc(NULL, (size_t)collective->plan.window_size);
        collective->window.shares =
            bh_realloc(NULL, (size_t)collective->team.size * sizeof(struct bh_share));
    }
    collective->next_offset = collective->plan.range.first;
    collective->next = begin_round;
}

static bool issue_next_stage(void *state)
{
    struct bh_two_phase *collective = state;

    if (collective->next == NULL)
        return false;
    collective->next(collective);
    return true;
}

static int finish(void *state, int error)
{
    struct bh_two_phase *collective = state;

    free(collective->window.bytes);
    return collective->epilogue(collective->state, error);
}

struct bh_two_phase *bh_two_phase_start(struct bh_access *access, enum bh_coll_kind kind,
                                        struct bh_access_summary *summaries,
                                        struct bh_file_outcome *outcome, bh_epilogue *epilogue,
                                        void *state)
{
    const struct bh_coll_signature signature = {kind, BH_COLL_NONE, BH_COLL_NONE};
    const struct bh_file_hints *hints = &access->file->hints;
    struct bh_comm *comm = access->file->comm;
    struct bh_two_phase *collective = bh_alloc(sizeof *collective);
    int count = (int)hints->values[BH_HINT_AGGREGATORS];

    *collective = (struct bh_two_phase){
        access,
        outcome,
        epilogue,
        state,
        .schedule = bh_stored_schedule_create(comm, bh_op_from_handle(MPI_MAX)),
        .team = bh_coll_hierarchy_of(comm)->local,
        .next = after_summaries,
        .aggregators = bh_memdup(hints->aggregators, (size_t)count * sizeof(int)),
        .aggregator_count = count,
        .file_end = INT64_MAX};
    collective->summaries =
        summaries != NULL ? summaries : bh_access_gather_summaries(access, collective->schedule);
    bh_stored_schedule_continue_with(collective->schedule, issue_next_stage);
    collective->request =
        bh_stored_schedule_start(collective->schedule, &signature, finish, collective);
    return collective;
}

void bh_two_phase_describe(const struct bh_two_phase *collective,
                           struct bh_wait_description *description)
{
    collective->request->ops->describe(collective->request, description);
}

void bh_two_phase_destroy(struct bh_two_phase *collective)
{
    bh_request_destroy(collective->request);
    release_shares(collective->shares, &collective->share_count);
    release_shares(collective->window.shares, &collective->window.share_count);
    free(collective->window.shares);
    free(collective->shares);
    free(collective->aggregators);
    free(collective->summaries);
    free(collective);
}
