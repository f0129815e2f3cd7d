#include "runtime/transport/ucx/path_message.h"

#include "runtime/control/control.h"
#include "runtime/proc/job.h"
#include "runtime/proc/wakeup.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* On the control plane; an OFFER goes on with a UCX address. */
struct header {
    uint32_t kind, generation;
};

static struct {
    pthread_mutex_t mutex;
    struct bh_list messages;
    atomic_bool has_any;
} queue = {PTHREAD_MUTEX_INITIALIZER, BH_LIST_EMPTY(queue.messages)};

void bh_path_message_send(struct bh_peer *to, enum bh_path_message_kind kind, uint32_t generation,
                          const struct bh_rail *rail)
{
    size_t address_size = rail != NULL ? rail->address_size : 0;
    struct header *header = bh_alloc(sizeof *header + address_size);

    *header = (struct header){kind, generation};
    if (rail != NULL)
        memcpy(header + 1, rail->address, address_size);
    bh_control_send(to, BH_CONTROL_PATH, header, sizeof *header + address_size);
    free(header);
}

static void on_control_message(struct bh_peer *from, const void *payload, size_t size)
{
    const struct header *header = payload;
    struct bh_path_message *message;

    if (size < sizeof *header || (header->kind == BH_PATH_OFFER && size == sizeof *header))
        return;
    if (header->kind == BH_PATH_OFFER && bh_job.phase >= BH_JOB_FINALIZE)
        bh_path_message_send(from, BH_PATH_FINALIZING, header->generation, NULL);
    message = bh_alloc(sizeof *message + size);
    message->from = from;
    message->kind = header->kind;
    message->generation = header->generation;
    message->address_size = size - sizeof *header;
    memcpy(message->address, header + 1, message->address_size);
    pthread_mutex_lock(&queue.mutex);
    bh_list_append(&queue.messages, &message->link);
    queue.has_any = true;
    pthread_mutex_unlock(&queue.mutex);
    bh_doorbell_ring(bh_own_doorbell);
}

struct bh_path_message *bh_path_message_take(void)
{
    pthread_mutex_lock(&queue.mutex);
    struct bh_list *first = bh_list_pop(&queue.messages);
    queue.has_any = first != NULL;
    pthread_mutex_unlock(&queue.mutex);
    return first != NULL ? bh_container_of(first, struct bh_path_message, link) : NULL;
}

bool bh_path_message_is_waiting(void)
{
    /* Relaxed: the mutex orders the messages. */
    return atomic_load_explicit(&queue.has_any, memory_order_relaxed);
}

void bh_path_messages_init(void)
{
    bh_control_handle(BH_CONTROL_PATH, on_control_message);
}

void bh_path_messages_fini(void)
{
    for (struct bh_path_message *message; (message = bh_path_message_take()) != NULL;)
        free(message);
}
