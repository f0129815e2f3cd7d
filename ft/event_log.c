#include "ft/event_log.h"

#include <pthread.h>

enum {
    CAPACITY = 256 /* as many as the reader keeps */
};

static struct {
    pthread_mutex_t mutex;
    _Atomic(const struct bh_ft_log_listener *) listener;
    uint64_t appended, taken;
} event_log = {PTHREAD_MUTEX_INITIALIZER};

/* Apart from the state, whose initializer would put it in the library's file. */
static struct bh_ft_log_entry entries[CAPACITY];

void bh_ft_log_listen(const struct bh_ft_log_listener *listener)
{
    event_log.listener = listener;
}

void bh_ft_log_append(const struct bh_ft_log_entry *entry)
{
    const struct bh_ft_log_listener *listener = event_log.listener;
    struct bh_ft_log_entry *slot;

    pthread_mutex_lock(&event_log.mutex);
    if (event_log.appended - event_log.taken == CAPACITY)
        event_log.taken++;
    slot = &entries[event_log.appended++ % CAPACITY];
    *slot = *entry;
    slot->wall_time = bh_wall_time();
    pthread_mutex_unlock(&event_log.mutex);
    if (listener != NULL)
        listener->wake();
}

bool bh_ft_log_take(struct bh_ft_log_entry *entry)
{
    pthread_mutex_lock(&event_log.mutex);
    bool has_entry = event_log.taken < event_log.appended;

    if (has_entry)
        *entry = entries[event_log.taken++ % CAPACITY];
    pthread_mutex_unlock(&event_log.mutex);
    return has_entry;
}

void bh_ft_log_flush(const struct bh_peer *origin)
{
    const struct bh_ft_log_listener *listener = event_log.listener;

    if (listener != NULL)
        listener->flush(origin);
}
