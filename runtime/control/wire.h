/* The byte stream of a control connection, and its parser, which does no I/O. Each direction is a
 * handshake with the receiver's key, a frame with the sender's address, and then any frames. A
 * parser belongs to one thread. */
#ifndef BH_RUNTIME_CONTROL_WIRE_H
#define BH_RUNTIME_CONTROL_WIRE_H

#include "runtime/control/control.h"

struct bh_wire_handshake {
    char magic[8];
    uint8_t key[BH_KEY_BYTES];
};

/* Beside enum bh_control_type, and clear of its growth. */
enum {
    BH_WIRE_HELLO = 256,
    BH_WIRE_CLOSE,
    /* In place of HELLO, and the last frame. From a client: a struct bh_control_collision. From a
     * server, with no payload: the client's address collides. */
    BH_WIRE_COLLISION,
    /* The frames of enum bh_control_type from one process to another are one stream, which can
     * outlast a connection. These two carry a 64-bit offset in it. */
    BH_WIRE_RESUME,     /* that of the next frame on this connection; else it is 0 */
    BH_WIRE_ACKNOWLEDGE /* in the other direction: all before it has arrived */
};

struct bh_wire_header {
    uint32_t type, size;
};

enum bh_wire_state {
    BH_WIRE_IN_HANDSHAKE,
    BH_WIRE_IN_HEADER,
    BH_WIRE_IN_PAYLOAD,
    BH_WIRE_REJECTED
};

/* Zero it, and set `key`. It allocates nothing until the key has been proved. */
struct bh_wire_parser {
    const uint8_t *key;
    enum bh_wire_state state;
    bool has_address;
    size_t filled; /* of the part that `state` names */
    struct bh_wire_handshake handshake;
    struct bh_wire_header header;
    char *payload;
};

/* `payload` is aligned and valid for the call. Returning false rejects the stream. */
typedef bool bh_wire_handler(void *context, uint32_t type, const void *payload, size_t size);

struct bh_wire_handshake bh_wire_make_handshake(const uint8_t *key);

/* Takes the next bytes of the stream, cut anywhere. Returns false once the stream is rejected. */
bool bh_wire_feed(struct bh_wire_parser *parser, const void *bytes, size_t size,
                  bh_wire_handler *handler, void *context);

void bh_wire_release(struct bh_wire_parser *parser);

#endif
