#include "runtime/control/wire.h"

#include <stdlib.h>
#include <string.h>

/* The last character is the version of everything that travels on these connections. */
static const char magic[8] = {'B', 'L', 'K', 'H', 'E', 'A', 'D', '2'};

struct input {
    const char *bytes;
    size_t size;
};

struct bh_wire_handshake bh_wire_make_handshake(const uint8_t *key)
{
    struct bh_wire_handshake handshake;

    memcpy(handshake.magic, magic, sizeof magic);
    memcpy(handshake.key, key, sizeof handshake.key);
    return handshake;
}

/* Returns whether the part is now whole. */
static bool fill(struct bh_wire_parser *parser, void *part, size_t size, struct input *input)
{
    size_t taken = BH_MIN(size - parser->filled, input->size);

    memcpy((char *)part + parser->filled, input->bytes, taken);
    input->bytes += taken;
    input->size -= taken;
    parser->filled += taken;
    if (parser->filled < size)
        return false;
    parser->filled = 0;
    return true;
}

/* Takes the same time wherever the keys differ. */
static bool keys_match(const uint8_t *a, const uint8_t *b)
{
    volatile uint8_t difference = 0;

    for (size_t i = 0; i < BH_KEY_BYTES; i++)
        difference |= a[i] ^ b[i];
    return difference == 0;
}

static enum bh_wire_state parse_handshake(struct bh_wire_parser *parser, struct input *input)
{
    bool whole = fill(parser, &parser->handshake, sizeof parser->handshake, input);
    size_t comparable = whole ? sizeof magic : BH_MIN(parser->filled, sizeof magic);

    if (memcmp(parser->handshake.magic, magic, comparable) != 0)
        return BH_WIRE_REJECTED;
    if (!whole)
        return BH_WIRE_IN_HANDSHAKE;
    return keys_match(parser->handshake.key, parser->key) ? BH_WIRE_IN_HEADER : BH_WIRE_REJECTED;
}

static bool header_is_valid(const struct bh_wire_parser *parser)
{
    struct bh_wire_header header = parser->header;

    if (!parser->has_address && header.type == BH_WIRE_COLLISION)
        return header.size == 0 || header.size == sizeof(struct bh_control_collision);
    if (!parser->has_address)
        return header.type == BH_WIRE_HELLO && header.size >= sizeof(struct bh_address) &&
               header.size <= sizeof(struct bh_address) + UINT16_MAX;
    if (header.type == BH_WIRE_CLOSE)
        return header.size == 0;
    if (header.type == BH_WIRE_RESUME || header.type == BH_WIRE_ACKNOWLEDGE)
        return header.size == sizeof(uint64_t);
    return header.type < BH_CONTROL_TYPES && header.size <= BH_CONTROL_MAX_PAYLOAD;
}

static enum bh_wire_state parse_header(struct bh_wire_parser *parser, struct input *input)
{
    if (!fill(parser, &parser->header, sizeof parser->header, input))
        return BH_WIRE_IN_HEADER;
    if (!header_is_valid(parser))
        return BH_WIRE_REJECTED;
    parser->has_address = true;
    parser->payload = bh_realloc(NULL, parser->header.size);
    return BH_WIRE_IN_PAYLOAD;
}

bool bh_wire_feed(struct bh_wire_parser *parser, const void *bytes, size_t size,
                  bh_wire_handler *handler, void *context)
{
    struct input input = {bytes, size};

    while (input.size > 0 && parser->state != BH_WIRE_REJECTED) {
        if (parser->state == BH_WIRE_IN_HANDSHAKE)
            parser->state = parse_handshake(parser, &input);
        if (parser->state == BH_WIRE_IN_HEADER)
            parser->state = parse_header(parser, &input);
        if (parser->state == BH_WIRE_IN_PAYLOAD &&
            fill(parser, parser->payload, parser->header.size, &input)) {
            bool good = handler(context, parser->header.type, parser->payload, parser->header.size);

            bh_wire_release(parser);
            parser->state = good ? BH_WIRE_IN_HEADER : BH_WIRE_REJECTED;
        }
    }
    return parser->state != BH_WIRE_REJECTED;
}

void bh_wire_release(struct bh_wire_parser *parser)
{
    free(parser->payload);
    parser->payload = NULL;
}
