#include "bindings/common/deferred.h"

#include "bindings/common/support.h"

#include <pthread.h>
#include <utlist.h>

_Atomic uint64_t bh_deferred_latest;

static struct {
    pthread_mutex_t mutex;
    struct bh_deferred *pending;
    struct bh_deferred *abandoned; /* the library may use these for as long as it likes */
    uint64_t serial;
} state = {PTHREAD_MUTEX_INITIALIZER};

void bh_defer(struct bh_deferred *deferred, const int *request)
{
    if (request == NULL) {
        free(deferred);
        return;
    }
    pthread_mutex_lock(&state.mutex);
    deferred->request = *request;
    bh_deferred_latest = deferred->serial = ++state.serial;
    LL_PREPEND(state.pending, deferred);
    pthread_mutex_unlock(&state.mutex);
}

/* Returns whether it has left the list. */
static bool run(struct bh_deferred **place, enum bh_request_event event)
{
    struct bh_deferred *deferred = *place;

    if (event != BH_FREED && deferred->store != NULL)
        deferred->store(deferred);
    deferred->store = NULL;
    if (event == BH_SEEN)
        return false;
    *place = deferred->next;
    if (event == BH_FREED)
        LL_PREPEND(state.abandoned, deferred);
    else
        free(deferred);
    return true;
}

void bh_deferred_run(uint64_t mark, int request, enum bh_request_event event)
{
    struct bh_deferred **place = &state.pending;

    pthread_mutex_lock(&state.mutex);
    while (*place != NULL)
        if ((*place)->request != request || (*place)->serial > mark || !run(place, event))
            place = &(*place)->next;
    if (state.pending == NULL)
        bh_deferred_latest = 0;
    pthread_mutex_unlock(&state.mutex);
}

void bh_late_handle_store(struct bh_late_handle *late)
{
    void *cell = late->cell[0];

    if (cell != late->stored)
        *late->output = late->read((const void *)&cell);
    late->stored = cell;
}

static void store_handle(struct bh_deferred *deferred)
{
    bh_late_handle_store((struct bh_late_handle *)deferred);
}

struct bh_late_handle *bh_late_handle(int *output, int (*read)(const void *cell))
{
    struct bh_late_handle *late = bh_binding_alloc(1, sizeof *late);

    late->deferred.store = store_handle;
    late->output = output;
    late->read = read;
    return late;
}
