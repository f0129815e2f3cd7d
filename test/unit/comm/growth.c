/* Work grows linearly with the requests, messages and communicators. The files of comm/ that scan
 * are built into this test with a call at each basic block, which is the unit of work. Each case
 * runs at two sizes, and an argument sets the larger one. */
#include "comm/communicator/context_id.h"
#include "comm/ops/p2p_request.h"
#include "comm/ops/wait.h"
#include "comm/p2p/unexpected.h"
#include "runtime/progress/progress.h"
#include "test/unit/comm/fixture.h"

#include <sys/wait.h>
#include <unistd.h>

enum {
    SCALE = 8, /* from the smaller size to the larger */
    VICTIM = RANKS - 1
};

static uint64_t work;
static int count;
static struct bh_transfer *transfers;

void __sanitizer_cov_trace_pc(void); /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */

void __sanitizer_cov_trace_pc(void) /* NOLINT */
{
    work++;
}

static void inject(int rank, enum bh_frame_kind kind, uint64_t context, uint64_t bits)
{
    mock_inject(bh_peer_at(rank), &(struct bh_frame){context, bits, .kind = (uint16_t)kind}, NULL);
}

static void receive_on(struct bh_comm *comm, struct bh_transfer *transfer,
                       struct bh_coll_scope *scope)
{
    struct bh_buffer nothing = bh_buffer_of_bytes(NULL, 0);

    bh_transfer_init(transfer, comm, &nothing, 1, 0);
    transfer->collective = scope;
    bh_receive_start(transfer);
}

static void expect_all_ended_with(int error)
{
    mock_settle();
    for (int i = 0; i < count; i++)
        EXPECT(!bh_request_is_pending(&transfers[i].request) &&
               transfers[i].request.status.error == error);
}

static void collectives_are_queried_and_fail(void)
{
    struct bh_coll_scope *scopes = bh_alloc((size_t)count * sizeof *scopes);
    bh_peer_id victim = bh_peer_at(VICTIM)->id;

    for (int i = 0; i < count; i++) {
        EXPECT(bh_coll_scope_begin(&scopes[i], bh_world) == MPI_SUCCESS);
        receive_on(bh_world, &transfers[i], &scopes[i]);
    }
    mock_kill(bh_peer_at(VICTIM));
    mock_settle();
    for (int i = count - 1; i >= 0; i--) {
        mock_inject(bh_peer_at(2),
                    &(struct bh_frame){bh_world->context, (uint64_t)scopes[i].tag, sizeof victim,
                                       BH_FRAME_COLL_QUERY},
                    &victim);
        inject(1, BH_FRAME_COLL_REPLY, bh_world->context, (uint64_t)scopes[i].tag);
    }
    expect_all_ended_with(MPIX_ERR_PROC_FAILED);
    for (int i = 0; i < count; i++) {
        EXPECT(!bh_list_is_empty(&scopes[i].requesters));
        bh_coll_scope_end(&scopes[i]);
    }
    free(scopes);
}

static void peers_fail_one_by_one(void)
{
    for (int i = 0; i < count; i++)
        start_receive(&transfers[i], NULL, 0, 1, i);
    for (int rank = RANKS; rank < bh_job.size; rank++) {
        mock_kill(bh_peer_at(rank));
        mock_settle();
    }
    mock_kill(bh_peer_at(1));
    expect_all_ended_with(MPIX_ERR_PROC_FAILED);
}

static void communicators_are_revoked(void)
{
    for (int i = 0; i < count; i++)
        receive_on(bh_comm_create(bh_world->context + 1 + (uint64_t)i, bh_world->group, NULL, NULL),
                   &transfers[i], NULL);
    for (int i = 0; i < count; i++)
        bh_comm_mark_revoked(transfers[i].request.comm);
    expect_all_ended_with(MPIX_ERR_REVOKED);
}

static void wildcards_reach_behind_a_backlog(void)
{
    for (int i = 0; i < count; i++)
        inject_eager(1, bh_world->context, i, NULL, 0);
    mock_settle();
    for (int i = 0; i < count; i++)
        inject_eager(2, bh_world->context, count + i, NULL, 0);
    mock_settle();
    for (int i = 0; i < count; i++) {
        start_receive(&transfers[i], NULL, 0, 2, MPI_ANY_TAG);
        EXPECT(transfers[i].request.status.tag == count + i);
    }
    for (int i = count - 1; i >= 0; i--)
        start_receive(&transfers[i], NULL, 0, MPI_ANY_SOURCE, i);
    expect_all_ended_with(MPI_SUCCESS);
}

static void wildcards_pass_over_lost_messages(void)
{
    for (int i = 0; i < count; i++)
        inject_rts(VICTIM, 0, (uint64_t)i + 1, 1);
    mock_kill(bh_peer_at(VICTIM));
    mock_settle();
    bh_world->acknowledged = 1;
    for (int i = 0; i < count; i++) {
        inject_eager(1, bh_world->context, 0, NULL, 0);
        mock_settle();
        start_receive(&transfers[i], NULL, 0, MPI_ANY_SOURCE, 0);
    }
    expect_all_ended_with(MPI_SUCCESS);
}

static void sends_are_cancelled_in_reverse(void)
{
    for (int i = 0; i < count; i++)
        inject_rts(1, 0, (uint64_t)i + 1, 1);
    for (int i = count; i > 0; i--)
        inject(1, BH_FRAME_CANCEL, bh_world->context, (uint64_t)i);
    mock_settle();
    EXPECT(bh_list_is_empty(&bh_world->unexpected));
}

static void messages_precede_their_communicators(void)
{
    struct bh_context_proposal *proposals = bh_alloc((size_t)count * sizeof *proposals);

    for (int i = 0; i < count; i++) {
        bh_context_proposal_open(&proposals[i]);
        inject_eager(1, proposals[i].context, 0, NULL, 0);
    }
    mock_settle();
    for (int i = 0; i < count; i++) {
        receive_on(bh_comm_create(proposals[i].context, bh_world->group, NULL, NULL), &transfers[i],
                   NULL);
        bh_context_proposal_close(&proposals[i]);
    }
    expect_all_ended_with(MPI_SUCCESS);
    free(proposals);
}

static struct {
    struct bh_poller poller;
    int polls;
} trickle;

/* Each poll revokes one transfer that the wait is not for. Then the awaited messages come. */
static bool disturb(struct bh_poller *poller)
{
    if (trickle.polls < count) {
        bh_transfer_abandon(&transfers[trickle.polls++], MPIX_ERR_REVOKED);
        return true;
    }
    bh_list_remove(&poller->link);
    for (int i = 0; i < count; i++)
        inject_eager(2, bh_world->context, 0, NULL, 0);
    return true;
}

static void wait_among_other_traffic(bool all)
{
    const struct bh_envelope envelope = {bh_world, bh_buffer_of_bytes(NULL, 0), 2};
    MPI_Request *handles = bh_alloc((size_t)count * sizeof(MPI_Request));

    for (int i = 0; i < count; i++) {
        handles[i] = bh_request_to_handle(bh_p2p_request_create(&envelope, false));
        start_receive(&transfers[i], NULL, 0, 1, 0);
    }
    trickle.poller.poll = disturb;
    bh_poller_add(&trickle.poller);
    EXPECT(bh_request_wait_many(handles, count, all) == all);
    EXPECT(!bh_request_is_pending(bh_request_in_use(handles[all ? count - 1 : 0])));
    free((void *)handles);
}

static void waits_for_all(void)
{
    wait_among_other_traffic(true);
}

static void waits_for_any(void)
{
    wait_among_other_traffic(false);
}

/* In a process of its own, since the failure log only grows. */
static uint64_t work_of(void (*run)(void), int size)
{
    int ends[2], status;

    EXPECT(pipe(ends) == 0);
    if (fork() == 0) {
        count = size;
        transfers = bh_alloc((size_t)count * sizeof *transfers);
        mock_job_init(0, RANKS + (run == peers_fail_one_by_one ? count / 64 : 0));
        fixture_init((struct mock_options){0});
        work = 0;
        run();
        _exit(write(ends[1], &work, sizeof work) != sizeof work);
    }
    close(ends[1]);
    EXPECT(read(ends[0], &work, sizeof work) == sizeof work && wait(&status) > 0 && status == 0);
    close(ends[0]);
    return work;
}

#define CASE(function)                                                                             \
    {                                                                                              \
#function, function                                                                        \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(collectives_are_queried_and_fail),
                 CASE(peers_fail_one_by_one),
                 CASE(communicators_are_revoked),
                 CASE(wildcards_reach_behind_a_backlog),
                 CASE(wildcards_pass_over_lost_messages),
                 CASE(sends_are_cancelled_in_reverse),
                 CASE(messages_precede_their_communicators),
                 CASE(waits_for_all),
                 CASE(waits_for_any)};
    int large = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 8192;

    for (size_t i = 0; i < BH_COUNT_OF(cases); i++) {
        double few = (double)work_of(cases[i].run, large / SCALE) * SCALE / large;
        double many = (double)work_of(cases[i].run, large) / large;

        printf("%s: %.0f blocks each, and %.0f among %d\n", cases[i].name, few, many, large);
        fflush(stdout);
        EXPECT(few > 10 && many < 1.5 * few);
    }
    return 0;
}
