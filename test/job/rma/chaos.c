/* Rounds of self-checking one-sided traffic, during which ranks are killed or frozen by timers.
 *
 *     rma-chaos kills|freezes SEED [DEATHS]
 *
 * A window of a random flavor serves a few rounds, or until a fault; then the survivors shrink and
 * make another. The job fails on a wrong byte behind a call that succeeded, on a lost atomic
 * update, on a buffer written after an error, on an error without a cause, and if a rank that was
 * no victim is dropped. The runner catches hangs. */
#include "check.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_RANKS = 16,
    ROUNDS_OF_A_WINDOW = 6,
    STEPS = 8, /* of a passive round; below 16, so that each rank counts in 4 bits of a word */
    SLOT_BYTES = 160 << 10,
    RECORD_WORDS = 2500,
    QUIET_ROUNDS = 3,
    POISON = 0xa5
};

/* Each rank's memory. */
struct exposed {
    uint64_t counters[ROUNDS_OF_A_WINDOW][RECORD_WORDS / 5];
    uint64_t record[RECORD_WORDS];     /* under the exclusive lock; all words are equal */
    char slots[MAX_RANKS][SLOT_BYTES]; /* one for each origin */
};

static struct {
    MPI_Win win;
    struct exposed *memory, *own_allocation;
    MPI_Aint starts[MAX_RANKS];
    int rounds;
} window = {MPI_WIN_NULL};

static bool spans_nodes;
static char out[SLOT_BYTES], in[SLOT_BYTES];
static struct victim {
    int signal, round;
    double delay; /* as a share of a round */
} victims[MAX_RANKS];

static int draw(uint64_t *state, int bound)
{
    return (int)(test_random(state) % (uint64_t)bound);
}

static MPI_Aint at(int rank, const void *own)
{
    return window.starts[rank] + ((const char *)own - (const char *)window.memory);
}

static int failed_count(void)
{
    MPI_Group failed;
    int count;

    CHECK_OK(MPIX_Win_get_failed(window.win, &failed));
    CHECK_OK(MPI_Group_size(failed, &count));
    CHECK_OK(MPI_Group_free(&failed));
    return count;
}

/* Whether the call succeeded. An error must have its cause. */
static bool went_well(int error)
{
    int revoked;

    if (error == MPI_SUCCESS)
        return true;
    CHECK_OK(MPIX_Win_is_revoked(window.win, &revoked));
    if (CHECK_CLASS_EITHER(error, MPIX_ERR_PROC_FAILED, MPIX_ERR_REVOKED) == MPIX_ERR_REVOKED)
        CHECK(revoked);
    else
        CHECK(failed_count() > 0);
    return false;
}

static int draw_size(uint64_t *state)
{
    return 1 + draw(state, (int[]){16, 5000, SLOT_BYTES}[draw(state, 3)]);
}

static int put_pattern(int rank, int size, uint64_t key)
{
    test_fill(out, (size_t)size, key);
    return MPI_Put(out, size, MPI_BYTE, rank, at(rank, window.memory->slots[test_rank]), size,
                   MPI_BYTE, window.win);
}

static int get_pattern(int rank, int size)
{
    return MPI_Get(in, size, MPI_BYTE, rank, at(rank, window.memory->slots[test_rank]), size,
                   MPI_BYTE, window.win);
}

/* In an active round each rank writes to the one `shift` ahead, and then reads that back. */
struct shift {
    int to, from, size;
    uint64_t key;
    bool uses_fence;
};

static bool open_epoch(const struct shift *shift)
{
    MPI_Group all, to, from;
    bool ok;

    if (shift->uses_fence)
        return went_well(MPI_Win_fence(0, window.win));
    CHECK_OK(MPI_Win_get_group(window.win, &all));
    CHECK_OK(MPI_Group_incl(all, 1, &shift->to, &to));
    CHECK_OK(MPI_Group_incl(all, 1, &shift->from, &from));
    ok =
        went_well(MPI_Win_post(from, 0, window.win)) && went_well(MPI_Win_start(to, 0, window.win));
    CHECK_OK(MPI_Group_free(&all));
    CHECK_OK(MPI_Group_free(&to));
    CHECK_OK(MPI_Group_free(&from));
    return ok;
}

static bool close_epoch(const struct shift *shift)
{
    if (shift->uses_fence)
        return went_well(MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win));
    return went_well(MPI_Win_complete(window.win)) && went_well(MPI_Win_wait(window.win));
}

static bool run_active(uint64_t state, bool uses_fence)
{
    int distance = draw(&state, test_size);
    struct shift shift = {(test_rank + distance) % test_size,
                          (test_rank + test_size - distance) % test_size, draw_size(&state),
                          test_random(&state), uses_fence};

    if (!open_epoch(&shift) ||
        !went_well(put_pattern(shift.to, shift.size, shift.key + (uint64_t)test_rank)) ||
        !close_epoch(&shift))
        return false;
    CHECK_PATTERN(window.memory->slots[shift.from], (size_t)shift.size,
                  shift.key + (uint64_t)shift.from);
    if (!open_epoch(&shift) || !went_well(get_pattern(shift.to, shift.size)) ||
        !close_epoch(&shift))
        return false;
    CHECK_PATTERN(in, (size_t)shift.size, shift.key + (uint64_t)test_rank);
    return true;
}

/* Adds to this rank's field of some counters, whose old values must show all its earlier adds. */
static bool count_on(int rank, int words, uint64_t *added)
{
    static uint64_t ones[RECORD_WORDS / 5], old[RECORD_WORDS / 5];
    MPI_Aint start = at(rank, window.memory->counters[window.rounds]);
    int shift = 4 * test_rank;

    for (int i = 0; i < words; i++)
        ones[i] = UINT64_C(1) << shift;
    if (!went_well(words == 1
                       ? MPI_Fetch_and_op(ones, old, MPI_UINT64_T, rank, start, MPI_SUM, window.win)
                       : MPI_Get_accumulate(ones, words, MPI_UINT64_T, old, words, MPI_UINT64_T,
                                            rank, start, words, MPI_UINT64_T, MPI_SUM,
                                            window.win)) ||
        !went_well(MPI_Win_flush(rank, window.win)))
        return false;
    CHECK_EQ(old[0] >> shift & 15, (*added)++);
    return true;
}

static bool write_and_read(int rank, uint64_t *state)
{
    int size = draw_size(state);
    uint64_t key = test_random(state);
    MPI_Request request;

    if (!went_well(put_pattern(rank, size, key)) || !went_well(MPI_Win_flush(rank, window.win)))
        return false;
    CHECK_OK(MPI_Rget(in, size, MPI_BYTE, rank, at(rank, window.memory->slots[test_rank]), size,
                      MPI_BYTE, window.win, &request));
    if (!went_well(MPI_Wait(&request, MPI_STATUS_IGNORE)))
        return false;
    CHECK_PATTERN(in, (size_t)size, key);
    return went_well(MPI_Win_flush(rank, window.win));
}

static bool is_revoked(void)
{
    int revoked;

    CHECK_OK(MPIX_Win_is_revoked(window.win, &revoked));
    return revoked;
}

/* A target that has revoked and freed the window may refuse an access before its revoke comes. */
static void await_loss_of(int rank)
{
    test_context("waiting for the death or the revoke of rank %d", rank);
    while (!is_revoked() && !test_is_failed(test_comm, rank))
        continue;
}

/* It goes on through failures, which may cost only the accesses to the dead. */
static bool run_shared(uint64_t state)
{
    uint64_t added[MAX_RANKS] = {0};
    bool ok = went_well(MPI_Win_lock_all(0, window.win));

    for (int step = 0; step < STEPS && ok; step++) {
        int rank = draw(&state, 2) == 0 ? 0 : draw(&state, test_size), kind = draw(&state, 3);

        if (kind == 0 ? !write_and_read(rank, &state)
                      : !count_on(rank, kind == 1 ? 1 : RECORD_WORDS / 5, &added[rank]))
            await_loss_of(rank);
    }
    return ok && went_well(MPI_Win_unlock_all(window.win));
}

/* The record may be torn only if a lock has said that a holder died. */
static bool rewrite_record(int rank, bool may_be_torn)
{
    static uint64_t record[RECORD_WORDS];
    int half = RECORD_WORDS / 2;

    if (!went_well(MPI_Get(record, RECORD_WORDS, MPI_UINT64_T, rank,
                           at(rank, window.memory->record), RECORD_WORDS, MPI_UINT64_T,
                           window.win)) ||
        !went_well(MPI_Win_flush(rank, window.win)))
        return false;
    for (int i = RECORD_WORDS - 1; i >= 0; i--) {
        CHECK(may_be_torn || record[i] == record[0]);
        record[i] = record[0] + 1;
    }
    for (int first = 0; first < RECORD_WORDS; first += half)
        if (!went_well(MPI_Put(record + first, half, MPI_UINT64_T, rank,
                               at(rank, window.memory->record + first), half, MPI_UINT64_T,
                               window.win)) ||
            !went_well(MPI_Win_flush(rank, window.win)))
            return false;
    return true;
}

static bool run_exclusive(uint64_t state)
{
    bool was_told[MAX_RANKS] = {false};

    for (int step = 0; step < STEPS && !is_revoked(); step++) {
        int rank = draw(&state, 2) == 0 ? test_size - 1 : draw(&state, test_size);
        bool ok;

        if (!went_well(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window.win))) {
            was_told[rank] = true;
            continue;
        }
        ok = rewrite_record(rank, was_told[rank]);
        ok &= went_well(MPI_Win_unlock(rank, window.win));
        if (!ok)
            await_loss_of(rank);
        was_told[rank] = false;
    }
    return !is_revoked();
}

static bool make_window(int flavor)
{
    MPI_Aint size = sizeof(struct exposed), start = 0;
    int error;

    flavor -= flavor == 1 && spans_nodes;
    test_context("making a window of flavor %d", flavor);
    window.rounds = 0;
    window.memory = window.own_allocation = flavor >= 2 ? test_alloc((size_t)size) : NULL;
    error = flavor == 0
                ? MPI_Win_allocate(size, 1, MPI_INFO_NULL, test_comm, &window.memory, &window.win)
            : flavor == 1 ? MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, test_comm,
                                                    &window.memory, &window.win)
            : flavor == 2
                ? MPI_Win_create(window.memory, size, 1, MPI_INFO_NULL, test_comm, &window.win)
                : MPI_Win_create_dynamic(MPI_INFO_NULL, test_comm, &window.win);
    if (CHECK_CLASS_EITHER(error, MPI_SUCCESS, MPIX_ERR_PROC_FAILED) == MPI_SUCCESS) {
        CHECK_OK(MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN));
        CHECK(window.memory != NULL);
        memset(window.memory, 0, offsetof(struct exposed, slots));
    }
    if (error == MPI_SUCCESS && flavor == 3) {
        CHECK_OK(MPI_Win_attach(window.win, window.memory, size));
        CHECK_OK(MPI_Get_address(window.memory, &start));
    }
    return MPI_Allgather(&start, 1, MPI_AINT, window.starts, 1, MPI_AINT, test_comm) ==
               MPI_SUCCESS &&
           error == MPI_SUCCESS;
}

static void free_window(void)
{
    if (window.win != MPI_WIN_NULL)
        CHECK(MPI_Win_free(&window.win) != MPI_ERR_RMA_SYNC);
    CHECK(window.win == MPI_WIN_NULL);
    free(window.own_allocation);
    window.own_allocation = NULL;
}

/* Returns whether this rank's part went well. If not it revokes, since others may wait for it. */
static bool run_traffic(uint64_t state)
{
    int flavor = draw(&state, 4), mode = draw(&state, 4), revoker = draw(&state, 12 * test_size);
    bool ok = window.win != MPI_WIN_NULL || make_window(flavor);

    test_context("mode %d in round %d of a window", mode, window.rounds);
    if (ok && mode < 2)
        ok = run_active(state, mode == 0);
    else if (ok)
        ok = (mode == 2 ? run_shared : run_exclusive)(state + (uint64_t)test_rank);
    ok &= test_rank != revoker;
    if (!ok && window.win != MPI_WIN_NULL)
        CHECK_OK(MPIX_Win_revoke(window.win));
    return ok;
}

static void shrink(void)
{
    MPI_Comm survivors;

    CHECK_OK(MPIX_Comm_shrink(test_comm, &survivors));
    if (test_comm != MPI_COMM_WORLD)
        CHECK_OK(MPI_Comm_free(&test_comm));
    test_use_comm(survivors);
}

/* Returns whether the round succeeded everywhere. A rank that has revoked frees the window first.
 */
static bool run_round(uint64_t state)
{
    int ok = run_traffic(state);

    memset(in, POISON, sizeof in);
    if (!ok)
        free_window();
    test_context("agreeing and recovering");
    if (CHECK_CLASS_EITHER(MPIX_Comm_agree(test_comm, &ok), MPI_SUCCESS, MPIX_ERR_PROC_FAILED) !=
        MPI_SUCCESS)
        ok = false;
    if (!ok && window.win != MPI_WIN_NULL && draw(&state, 2) == 0)
        CHECK_OK(MPIX_Win_revoke(window.win));
    if (!ok || ++window.rounds == ROUNDS_OF_A_WINDOW)
        free_window();
    if (!ok)
        shrink();
    CHECK(in[0] == (char)POISON && memcmp(in, in + 1, sizeof in - 1) == 0);
    return ok;
}

static int plan(uint64_t state, bool freezes, int deaths)
{
    if (deaths == 0)
        deaths = 1 + draw(&state, (test_size + 1) / 2);
    CHECK(deaths < test_size && test_size <= MAX_RANKS);
    for (int i = 0; i < deaths; i++) {
        int rank = draw(&state, test_size);

        while (victims[rank].signal != 0)
            rank = (rank + 1) % test_size;
        victims[rank] = (struct victim){freezes && i < 2 ? SIGSTOP : SIGKILL,
                                        draw(&state, 2 + 2 * deaths), draw(&state, 1000) / 1000.0};
    }
    return deaths;
}

static bool world_spans_nodes(void)
{
    MPI_Comm node;
    int size;

    CHECK_OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    CHECK_OK(MPI_Comm_size(node, &size));
    CHECK_OK(MPI_Comm_free(&node));
    return size < test_size;
}

int main(int argc, char **argv)
{
    double round_seconds = 2e-3;
    const struct victim *own;
    int survivors, round = 0;
    uint64_t state;

    test_init(&argc, &argv);
    if (argc < 3)
        FAIL("usage: rma-chaos kills|freezes SEED [DEATHS]");
    state = strtoull(argv[2], NULL, 10);
    spans_nodes = world_spans_nodes();
    own = &victims[test_rank];
    survivors = test_size - plan(test_random(&state), strcmp(argv[1], "freezes") == 0,
                                 argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0);
    for (int quiet = 0; quiet < QUIET_ROUNDS; round++) {
        double start = MPI_Wtime();
        bool ok;

        if (own->signal != 0 && own->round == round)
            test_signal_after(own->signal, own->delay * round_seconds);
        ok = run_round(test_random(&state));
        if (ok)
            round_seconds = MPI_Wtime() - start;
        if (test_size < survivors)
            FAIL("a rank was dropped, though it is no victim");
        quiet = ok && test_size == survivors ? quiet + 1 : 0;
    }
    if (test_rank == 0)
        printf("%d ranks left after %d rounds\n", test_size, round);
    free_window();
    if (test_comm != MPI_COMM_WORLD)
        CHECK_OK(MPI_Comm_free(&test_comm));
    return test_finalize();
}
