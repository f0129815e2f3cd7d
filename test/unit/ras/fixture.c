#include "test/unit/ras/fixture.h"

#include "test/unit/expect.h"

enum {
    JOB = 0xabc,
    WORLD = 1,
    ROWS = 2,
    RECENT = 8
};

static bh_peer_id id_of(int rank)
{
    return rank == FIXTURE_ANY ? BH_RAS_ANYONE : bh_peer_id_of(JOB, rank);
}

struct fixture fixture_make(int size, int per_node)
{
    struct fixture fixture = {size, bh_alloc((size_t)size * sizeof *fixture.ranks),
                              "MPI_COMM_WORLD", "node"};

    for (int rank = 0; rank < size; rank++)
        fixture.ranks[rank] = (struct fixture_rank){
            .answer = {id_of(rank), .status = BH_RAS_RUNNING},
            .world = {WORLD, id_of(0), FIXTURE_STEPS, 0, size, size, rank, .settled = true},
            .node = rank / per_node};
    return fixture;
}

static void forget_report(struct fixture *fixture)
{
    if (fixture->report != NULL) {
        bh_ras_report_free(fixture->report);
        bh_ras_snapshot_free(fixture->snapshot);
    }
    fixture->report = NULL;
    free(fixture->wire);
}

void fixture_free(struct fixture *fixture)
{
    forget_report(fixture);
    free(fixture->ranks);
    free(fixture->text);
}

void fixture_wait(struct fixture *fixture, int rank, enum bh_ras_target_kind kind, int peer,
                  double seconds)
{
    static const char *const calls[] = {"MPI_Ssend", "MPI_Recv", "", "MPIX_Comm_agree", "MPI_Wait"};
    struct fixture_rank *rank_state = &fixture->ranks[rank];

    rank_state->blocked = (struct bh_ras_blocked){(int64_t)(seconds * BH_SECOND), true};
    snprintf(rank_state->blocked.call, sizeof rank_state->blocked.call, "%s",
             kind == BH_RAS_COLLECTIVE ? bh_coll_kind_name(rank_state->last.kind) : calls[kind]);
    rank_state->targets[rank_state->target_count++] = (struct bh_ras_target){
        WORLD,
        id_of(0),
        id_of(peer),
        kind == BH_RAS_AGREEMENT ? rank_state->world.agreements++ : rank_state->last.step,
        7,
        kind};
}

void fixture_enter(struct fixture *fixture, int rank, enum bh_coll_kind kind, int root,
                   int64_t size, double seconds)
{
    struct fixture_rank *rank_state = &fixture->ranks[rank];

    rank_state->last = (struct bh_coll_call_record){rank_state->world.steps++, size, kind, root};
    if (seconds > 0)
        fixture_wait(fixture, rank, BH_RAS_COLLECTIVE, (rank + 1) % fixture->size, seconds);
}

void fixture_barrier_without(struct fixture *fixture, const int *absent)
{
    for (int rank = 0; rank < fixture->size; rank++) {
        if (rank == *absent)
            absent++;
        else
            fixture_enter(fixture, rank, BH_COLL_BARRIER, -1, -1, 3);
    }
}

static void put_comm_record(struct evbuffer *out, const struct bh_ras_comm_record *comm_record,
                            const char *name)
{
    const struct bh_ras_run members = {comm_record->first, 1, comm_record->size};

    bh_ras_put(out, BH_RAS_COMM, comm_record, sizeof *comm_record);
    bh_ras_put_text(out, BH_RAS_NAME, name);
    bh_ras_put(out, BH_RAS_MEMBERS, &members, sizeof members);
}

static void put_world(struct evbuffer *out, const struct fixture *fixture,
                      const struct fixture_rank *rank_state)
{
    struct bh_ras_comm_record world = rank_state->world;
    bool has_last = rank_state->last.step != 0;
    bool is_other = has_last && rank_state->last.kind != BH_COLL_ALLREDUCE;
    const struct bh_coll_counter counters[] = {{BH_COLL_ALLREDUCE, world.steps - is_other},
                                               {rank_state->last.kind, 1}};
    struct bh_coll_call_record calls[RECENT];

    for (int i = 0; i < RECENT; i++) {
        calls[i] = (struct bh_coll_call_record){world.steps - RECENT + i, 8, BH_COLL_ALLREDUCE, -1};
        if (has_last && calls[i].step == rank_state->last.step)
            calls[i] = rank_state->last;
    }
    if (fixture->first_group_size != 0)
        world.first_group_size = fixture->first_group_size;
    put_comm_record(out, &world, fixture->name);
    bh_ras_put(out, BH_RAS_CALLS, calls, rank_state->forgets_calls ? 0 : sizeof calls);
    bh_ras_put(out, BH_RAS_COUNTERS, counters, (1 + is_other) * sizeof *counters);
}

static void put_answer(struct evbuffer *out, const struct fixture *fixture, int rank)
{
    const struct fixture_rank *rank_state = &fixture->ranks[rank];

    bh_ras_put(out, BH_RAS_ANSWER, &rank_state->answer, sizeof rank_state->answer);
    bh_ras_put(out, BH_RAS_ACTIVITY, &rank_state->activity, sizeof rank_state->activity);
    if (rank_state->error != NULL)
        bh_ras_put_text(out, BH_RAS_ERROR, rank_state->error);
    if (!rank_state->lacks_world)
        put_world(out, fixture, rank_state);
    if (fixture->row_size != 0) {
        int member = rank % fixture->row_size;
        int size = BH_MIN(fixture->row_size, fixture->size - (rank - member));

        put_comm_record(
            out, &(struct bh_ras_comm_record){ROWS, id_of(rank - member), 0, 0, size, size, member},
            "");
    }
    if (rank_state->target_count > 0) {
        bh_ras_put(out, BH_RAS_WAIT, &rank_state->blocked, sizeof rank_state->blocked);
        bh_ras_put(out, BH_RAS_TARGETS, rank_state->targets,
                   (size_t)rank_state->target_count * sizeof *rank_state->targets);
    }
}

static void put_identity(struct evbuffer *out, const struct fixture *fixture, int rank)
{
    const struct fixture_rank *rank_state = &fixture->ranks[rank];
    struct bh_ras_identity identity = {id_of(rank), rank_state->node, 0, 1000 + rank,
                                       rank_state->state != BH_RAS_ANSWERED ? rank_state->state
                                                                            : BH_RAS_SILENT};

    snprintf(identity.host, sizeof identity.host, "%s%d", fixture->host, rank_state->node);
    bh_ras_put(out, BH_RAS_IDENTITY, &identity, sizeof identity);
}

void fixture_encode(struct fixture *fixture)
{
    const struct bh_ras_job job = {
        BH_RAS_WIRE_VERSION, JOB,        id_of(0),   .program = "fixture",
        .bulkhead = "1",     .ucx = "2", .pmix = "3"};
    struct evbuffer *out = evbuffer_new();

    forget_report(fixture);
    bh_ras_put(out, BH_RAS_JOB, &job, sizeof job);
    for (int rank = 0; rank < fixture->size; rank++)
        put_identity(out, fixture, rank);
    for (int rank = 0; rank < fixture->size; rank++) {
        if (fixture->ranks[rank].state == BH_RAS_ANSWERED)
            put_answer(out, fixture, rank);
        if (fixture->ranks[rank].is_handled)
            bh_ras_put(out, BH_RAS_HANDLED, &(bh_peer_id){id_of(rank)}, sizeof(bh_peer_id));
    }
    bh_ras_put(out, BH_RAS_END, NULL, 0);
    fixture->wire_size = evbuffer_get_length(out);
    fixture->wire = bh_alloc(fixture->wire_size);
    evbuffer_remove(out, fixture->wire, fixture->wire_size);
    evbuffer_free(out);
}

struct bh_ras_string fixture_classify(struct fixture *fixture)
{
    struct bh_ras_string findings = {""};

    fixture_encode(fixture);
    fixture->snapshot = bh_ras_snapshot_decode(fixture->wire, fixture->wire_size);
    EXPECT(fixture->snapshot != NULL);
    fixture->report = bh_ras_classify(fixture->snapshot, BH_RAS_STALLED_AFTER);
    for (int i = 0; i < fixture->report->finding_count; i++) {
        const struct bh_ras_finding *finding = &fixture->report->findings[i];

        bh_ras_append(&findings, "%s%s", i > 0 ? "; " : "", bh_ras_finding_name(finding->kind));
        for (int j = 0; j < finding->culprits.count; j++)
            bh_ras_append(&findings, " %d", finding->culprits.at[j]);
    }
    return findings;
}

const char *fixture_render(struct fixture *fixture, struct bh_ras_style style)
{
    size_t size;
    FILE *out;

    fixture_classify(fixture);
    free(fixture->text);
    out = open_memstream(&fixture->text, &size);
    bh_ras_render(out, fixture->report, style);
    fclose(out);
    return fixture->text;
}

struct fixture fixture_make_faulty(int size)
{
    struct fixture fixture = fixture_make(size, 8);

    fixture.row_size = 100;
    fixture_barrier_without(&fixture, (const int[]){17, 500, 501, 502, size - 1, -1});
    fixture.ranks[40].state = BH_RAS_DEAD;
    for (int rank = 64; rank < 72; rank++)
        fixture.ranks[rank].state = BH_RAS_SILENT;
    for (int i = 0; i < 3; i++)
        fixture_wait(&fixture, 500 + i, BH_RAS_RECEIVE, 500 + (i + 1) % 3, 9);
    return fixture;
}

int count_lines(const char *text)
{
    int lines = 0;

    for (; *text != '\0'; text++)
        lines += *text == '\n';
    return lines;
}
