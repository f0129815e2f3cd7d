/* The messages about a path (path.h), which travel on the control plane. The service thread
 * collects them, and the lock holder takes them. */
#ifndef BH_RUNTIME_TRANSPORT_UCX_PATH_MESSAGE_H
#define BH_RUNTIME_TRANSPORT_UCX_PATH_MESSAGE_H

#include "runtime/transport/ucx/path.h"
#include "runtime/transport/ucx/rail.h"
#include "runtime/util/list.h"

struct bh_path_message {
    struct bh_list link;
    struct bh_peer *from;
    enum bh_path_message_kind kind;
    uint32_t generation;
    size_t address_size;
    unsigned char address[]; /* UCX's, in an OFFER */
};

void bh_path_messages_init(void);
void bh_path_messages_fini(void);

/* With the address of `rail`, unless that is NULL. Any thread. */
void bh_path_message_send(struct bh_peer *to, enum bh_path_message_kind kind, uint32_t generation,
                          const struct bh_rail *rail);

bool bh_path_message_is_waiting(void);

/* The oldest, for the caller to free; NULL if there is none. */
struct bh_path_message *bh_path_message_take(void);

#endif
