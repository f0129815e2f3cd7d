#include "runtime/transport/ucx/mail.h"

#include "runtime/control/control.h"
#include "runtime/proc/job.h"
#include "runtime/proc/wakeup.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* On the control plane; an OFFER goes on with a UCX address. */
struct message {
    uint32_t kind, generation;
};

static struct {
    pthread_mutex_t mutex;
    struct bh_list letters;
    atomic_bool has_mail;
} inbox = {PTHREAD_MUTEX_INITIALIZER, BH_LIST_EMPTY(inbox.letters)};

void bh_mail_send(struct bh_peer *to, enum bh_path_message_kind kind, uint32_t generation,
                  const struct bh_rail *rail)
{
    size_t address_size = rail != NULL ? rail->address_size : 0;
    struct message *message = bh_alloc(sizeof *message + address_size);

    *message = (struct message){kind, generation};
    if (rail != NULL)
        memcpy(message + 1, rail->address, address_size);
    bh_control_send(to, BH_CONTROL_PATH, message, sizeof *message + address_size);
    free(message);
}

static void on_control_message(struct bh_peer *from, const void *payload, size_t size)
{
    const struct message *message = payload;
    struct bh_letter *letter;

    if (size < sizeof *message || (message->kind == BH_PATH_OFFER && size == sizeof *message))
        return;
    if (message->kind == BH_PATH_OFFER && bh_job.phase >= BH_JOB_FINALIZE)
        bh_mail_send(from, BH_PATH_FINALIZING, message->generation, NULL);
    letter = bh_alloc(sizeof *letter + size);
    letter->from = from;
    letter->kind = message->kind;
    letter->generation = message->generation;
    letter->address_size = size - sizeof *message;
    memcpy(letter->address, message + 1, letter->address_size);
    pthread_mutex_lock(&inbox.mutex);
    bh_list_append(&inbox.letters, &letter->link);
    inbox.has_mail = true;
    pthread_mutex_unlock(&inbox.mutex);
    bh_doorbell_ring(bh_own_doorbell);
}

struct bh_letter *bh_mail_take(void)
{
    pthread_mutex_lock(&inbox.mutex);
    struct bh_list *first = bh_list_pop(&inbox.letters);
    inbox.has_mail = first != NULL;
    pthread_mutex_unlock(&inbox.mutex);
    return first != NULL ? bh_container_of(first, struct bh_letter, link) : NULL;
}

bool bh_mail_is_waiting(void)
{
    /* Relaxed: the mutex orders the letters. */
    return atomic_load_explicit(&inbox.has_mail, memory_order_relaxed);
}

void bh_mail_init(void)
{
    bh_control_handle(BH_CONTROL_PATH, on_control_message);
}

void bh_mail_fini(void)
{
    for (struct bh_letter *letter; (letter = bh_mail_take()) != NULL;)
        free(letter);
}
