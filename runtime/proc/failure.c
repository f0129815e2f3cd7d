#include "runtime/proc/failure.h"

#include "runtime/proc/notify.h"
#include "runtime/proc/wakeup.h"
#include "runtime/util/assert.h"
#include "runtime/util/table.h"
#include "runtime/util/trace.h"

#include <pthread.h>

enum {
    MAX_CALLBACKS = 8
};

int bh_failures_processed;

static struct {
    pthread_mutex_t mutex; /* for appending */
    atomic_int listener_count;
    void (*_Atomic listeners[MAX_CALLBACKS])(void);
    int hook_count;
    void (*hooks[MAX_CALLBACKS])(struct bh_peer *peer);
    struct bh_table entries;
} failures = {PTHREAD_MUTEX_INITIALIZER};

bool bh_failure_declare(struct bh_peer *peer, enum bh_detection_source detected_by)
{
    bool is_new;

    /* A peer's `dead` is set last, so whoever sees it also finds the entry. */
    pthread_mutex_lock(&failures.mutex);
    is_new = peer != bh_self && !peer->dead && !peer->finalized;
    if (is_new) {
        struct bh_failure *failure = bh_alloc(sizeof *failure);

        failure->peer = peer;
        failure->detected_by = detected_by;
        failure->wall_time = bh_wall_time();
        peer->failure = failure;
        bh_table_append(&failures.entries, failure);
        peer->dead = true;
    } else if (peer->dead && (peer->failure->detected_by == BH_DETECTED_INDIRECTLY ||
                              detected_by == BH_DETECTED_BY_FENCING)) {
        /* The kernel may show a kill before its cause is known here. */
        peer->failure->detected_by = detected_by;
    }
    pthread_mutex_unlock(&failures.mutex);
    if (!is_new)
        return false;
    bh_wakeup();
    bh_trace(BH_LOG_DETECTOR, "failure of %x logged, detection source %d", peer->id, detected_by);
    bh_debug(BH_LOG_DETECTOR, "rank %d learns that %s is dead", bh_self->rank,
             bh_peer_name(peer).text);
    for (int i = 0; i < MAX_CALLBACKS; i++) {
        void (*listener)(void) = failures.listeners[i];

        if (listener != NULL)
            listener();
    }
    return true;
}

int bh_failure_count(void)
{
    return bh_table_count(&failures.entries);
}

const struct bh_failure *bh_failure_at(int index)
{
    bh_assert(index >= 0 && index < bh_failure_count());
    return bh_table_at(&failures.entries, index);
}

void bh_failure_listen(void (*listener)(void))
{
    int index = failures.listener_count++;

    bh_check(index < MAX_CALLBACKS);
    failures.listeners[index] = listener;
}

void bh_failure_mark_handled(const struct bh_peer *peer)
{
    struct bh_failure *failure = peer->failure;
    atomic_bool *launcher_knows;

    if (failure == NULL || atomic_exchange(&failure->handled, true))
        return;
    launcher_knows = failure->launcher_knows;
    if (launcher_knows == NULL || !*launcher_knows)
        bh_notify_handled(peer->id);
    if (launcher_knows != NULL)
        *launcher_knows = true;
}

void bh_failure_confirm_handled(void)
{
    for (int i = 0; i < bh_failure_count(); i++)
        if (bh_failure_at(i)->handled && bh_failure_at(i)->launcher_knows != NULL)
            bh_notify_handled(bh_failure_at(i)->peer->id);
}

void bh_failure_on_processed(void (*hook)(struct bh_peer *peer))
{
    for (int i = 0; i < failures.hook_count; i++)
        if (failures.hooks[i] == hook)
            return;
    bh_check(failures.hook_count < MAX_CALLBACKS);
    failures.hooks[failures.hook_count++] = hook;
}

void bh_failure_run_hooks(struct bh_peer *peer)
{
    bh_assert(peer->dead && peer->failed);
    for (int i = 0; i < failures.hook_count; i++)
        failures.hooks[i](peer);
}
