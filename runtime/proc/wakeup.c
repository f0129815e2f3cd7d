#include "runtime/proc/wakeup.h"

#include "runtime/util/futex.h"

static struct bh_doorbell private_doorbell;

struct bh_doorbell *bh_own_doorbell = &private_doorbell;
atomic_bool bh_wakeup_pending;

void bh_doorbell_ring(struct bh_doorbell *doorbell)
{
    /* Only the first frame of a burst costs a system call. */
    if ((atomic_fetch_or(&doorbell->futex, 1) & 1) == 0)
        bh_futex_wake_all(&doorbell->futex);
}

void bh_wakeup(void)
{
    /* Sequentially consistent, like the sleeper's increment of `sleepers` and its load of this
     * flag: one of the two threads sees the other. */
    bh_wakeup_pending = true;
    if (bh_own_doorbell->sleepers != 0)
        bh_doorbell_ring(bh_own_doorbell);
}
