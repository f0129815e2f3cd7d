/* The send buffers of UCX's TCP sockets. UCX calls a packet sent although its socket may have taken
 * only a part, so a stream needs to know how much a socket surely takes. One thread at a time. */
#ifndef BH_RUNTIME_TRANSPORT_UCX_SEND_BUFFER_H
#define BH_RUNTIME_TRANSPORT_UCX_SEND_BUFFER_H

#include <stdint.h>

/* The value for UCX_TCP_SNDBUF that gives a socket from the start the size to which the kernel
 * would let it grow; "auto" where the kernel would not grant that. */
struct bh_send_buffer_choice {
    char text[24];
};
struct bh_send_buffer_choice bh_send_buffer_choose(void);

/* The unacknowledged bytes that a socket holds for certain, by the UCX_TCP_SNDBUF that is set. */
uint32_t bh_send_buffer_sure_bytes(void);

#endif
