/* The waits of a window's synchronization calls, and what the reporter learns of them.
 * Under the library lock. */
#ifndef BH_RMA_WINDOW_WAIT_H
#define BH_RMA_WINDOW_WAIT_H

#include "comm/ops/wait_state.h"
#include "rma/window/window.h"

struct bh_win_wait;

/* Calls bh_win_wait_name for each rank that the wait depends on. */
typedef void bh_win_describer(const struct bh_win_wait *wait,
                              struct bh_wait_description *description);

struct bh_win_wait {
    struct bh_request request; /* only to be described */
    struct bh_blocking_wait blocking;
    struct bh_win *win;
    struct bh_win_target *target;
    bh_win_describer *describe; /* NULL: it waits for `target` */
};

/* Step it until the wait is over, and then end it. */
void bh_win_wait_begin(struct bh_win_wait *wait, struct bh_win *win, struct bh_win_target *target,
                       bh_win_describer *describe);

static inline void bh_win_wait_step(struct bh_win_wait *wait)
{
    bh_blocking_wait_step(&wait->blocking, &wait->request);
}

static inline void bh_win_wait_end(struct bh_win_wait *wait)
{
    bh_blocking_wait_end(&wait->blocking);
}

/* What a call waits for in a rank: its library, a call of its program, or its unlock of `locked`.
 */
#define BH_WIN_SERVES ((struct bh_dependency){.tag = MPI_UNDEFINED, .is_matched = true})
#define BH_WIN_SYNCHRONIZES ((struct bh_dependency){.tag = MPI_UNDEFINED})
#define BH_WIN_HOLDS(locked, time) ((struct bh_dependency){.tag = (locked), .as_of = (time)})

void bh_win_wait_name(struct bh_wait_description *description, const struct bh_win *win, int rank,
                      struct bh_dependency role);

enum {
    BH_WIN_CALLS_BETWEEN_ROUNDS = 128
};

/* For a synchronization that need not wait. Applications poll in loops of such calls, so each looks
 * for faults, and some also make progress and give way to ranks that share the core. */
static inline void bh_win_progress(struct bh_win *win)
{
    if (bh_unlikely(++win->quiet_calls % BH_WIN_CALLS_BETWEEN_ROUNDS == 0))
        bh_progress_test();
    else if (win->is_served)
        bh_progress();
    else
        bh_progress_check();
}

#endif
