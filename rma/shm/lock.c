/* Every access is sequentially consistent: a reader and a writer, like a sleeper and whoever
 * releases the lock, each store their own word and then load the other's. */
#include "rma/shm/lock.h"

#include "comm/p2p/am.h"
#include "runtime/util/trace.h"

static uint64_t bit_of(int slot)
{
    return UINT64_C(1) << slot % 64;
}

static bool is_reader(const struct bh_win_control *control, int slot)
{
    return (control->bits[slot / 64].readers & bit_of(slot)) != 0;
}

static inline bool has_readers(const struct bh_win *win, const struct bh_win_control *control)
{
    for (int i = 0; i < bh_win_bit_words(win); i++)
        if (control->bits[i].readers != 0)
            return true;
    return false;
}

static struct bh_peer *process_in(const struct bh_win *win, const struct bh_win_control *control,
                                  int slot)
{
    for (int owner = 0; slot == win->local_count; owner++)
        if (win->targets[win->local_ranks[owner]].control == control)
            slot = owner;
    return win->targets[win->local_ranks[slot]].peer;
}

static BH_COLD void wake_word(struct bh_win *win, struct bh_win_control *control, int word)
{
    for (uint64_t bits = atomic_exchange(&control->bits[word].sleepers, 0); bits != 0;
         bits &= bits - 1)
        bh_am_send(process_in(win, control, 64 * word + __builtin_ctzll(bits)), BH_AM_RMA_WAKE,
                   win->comm->context, 0, NULL, 0);
}

static inline void wake(struct bh_win *win, struct bh_win_control *control)
{
    for (int i = 0; i < bh_win_bit_words(win); i++)
        if (bh_unlikely(control->bits[i].sleepers != 0))
            wake_word(win, control, i);
}

void bh_rma_lock_wake(struct bh_win *win, struct bh_win_control *control)
{
    wake(win, control);
}

void bh_rma_lock_release(struct bh_win *win, struct bh_win_control *control, int slot,
                         enum bh_lock_mode mode)
{
    if (mode == BH_LOCK_EXCLUSIVE)
        control->writer &= ~(uint64_t)UINT32_MAX;
    else
        control->bits[slot / 64].readers &= ~bit_of(slot);
    wake(win, control);
}

static bool try_exclusive(struct bh_win *win, struct bh_win_control *control, unsigned holder)
{
    uint64_t writer = control->writer;

    if ((uint32_t)writer != 0 || has_readers(win, control) ||
        !atomic_compare_exchange_strong(&control->writer, &writer, writer | holder))
        return false;
    if (bh_likely(!has_readers(win, control)))
        return true;
    bh_rma_lock_release(win, control, 0, BH_LOCK_EXCLUSIVE);
    return false;
}

/* The slot of the other nodes may be a reader already. */
static bool try_shared(struct bh_win *win, struct bh_win_control *control, int slot)
{
    if ((uint32_t)control->writer != 0)
        return false;
    if (is_reader(control, slot))
        return true;
    control->bits[slot / 64].readers |= bit_of(slot);
    if (bh_likely((uint32_t)control->writer == 0))
        return true;
    bh_rma_lock_release(win, control, slot, BH_LOCK_SHARED);
    return false;
}

void bh_rma_lock_withdraw(struct bh_win *win, struct bh_win_control *control, int rank)
{
    if (atomic_compare_exchange_strong(&control->next, &(unsigned){(unsigned)rank + 1}, 0))
        wake(win, control);
}

bool bh_rma_lock_try(struct bh_win *win, struct bh_win_control *control, int rank, int slot,
                     enum bh_lock_mode mode, bool overtakes)
{
    unsigned holder = (unsigned)rank + 1, next = control->next;

    if (bh_unlikely(next != 0 && next != holder && !overtakes))
        return false;
    if (bh_likely(mode == BH_LOCK_EXCLUSIVE ? try_exclusive(win, control, holder)
                                            : try_shared(win, control, slot))) {
        if (bh_unlikely(next != 0))
            bh_rma_lock_withdraw(win, control, rank);
        return true;
    }
    if (next == 0)
        atomic_compare_exchange_strong(&control->next, &next, holder);
    return false;
}

void bh_rma_lock_watch(struct bh_win_control *control, int slot)
{
    if ((control->bits[slot / 64].sleepers & bit_of(slot)) == 0)
        control->bits[slot / 64].sleepers |= bit_of(slot);
}

/* A holder's active messages may still be on their way to the target, which alone can tell when it
 * has received the last. */
static bool can_replace(struct bh_win *win, const struct bh_win_target *target, int rank)
{
    const struct bh_win_target *holder = &win->targets[rank];

    if (!holder->peer->failed ||
        (target != bh_win_own(win) && (!target->is_direct || holder->control == NULL)))
        return false;
    bh_trace(BH_LOG_RMA, "the lock of rank %d in window %x is taken from the failed rank %d",
             bh_win_rank_of(win, target), win->comm->context, rank);
    bh_win_fence_off(holder->peer);
    return true;
}

void bh_rma_lock_recover(struct bh_win *win, struct bh_win_target *target)
{
    struct bh_win_control *control = target->control;
    uint64_t writer = control->writer;
    int next = (int)control->next - 1;

    if (next >= 0 && win->targets[next].peer->failed)
        bh_rma_lock_withdraw(win, control, next);
    if ((uint32_t)writer != 0 && can_replace(win, target, (int)(uint32_t)writer - 1) &&
        atomic_compare_exchange_strong(&control->writer, &writer, writer << 32))
        wake(win, control);
    for (int slot = 0; slot < win->local_count; slot++) {
        if (is_reader(control, slot) && can_replace(win, target, win->local_ranks[slot])) {
            control->dead_reader = (unsigned)win->local_ranks[slot] + 1;
            bh_rma_lock_release(win, control, slot, BH_LOCK_SHARED);
        }
    }
}

void bh_rma_lock_close(struct bh_win *win)
{
    struct bh_win_control *control = bh_win_own(win)->control;

    control->is_closed = true;
    wake(win, control);
}

struct bh_lock_holders bh_rma_lock_holders(const struct bh_win *win,
                                           const struct bh_win_control *control)
{
    struct bh_lock_holders holders = {0};
    uint32_t writer = (uint32_t)control->writer;

    if (writer != 0)
        holders.ranks[holders.count++] = (int32_t)writer - 1;
    for (int slot = 0; slot < win->local_count && holders.count < BH_LOCK_MAX_NAMED; slot++)
        if (is_reader(control, slot))
            holders.ranks[holders.count++] = win->local_ranks[slot];
    return holders;
}
