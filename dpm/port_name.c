#include "dpm/port_name.h"

#include "runtime/util/log.h"

#include <ctype.h>
#include <mpi.h>
#include <string.h>

static const char prefix[] = "bulkhead-2-";
static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

enum {
    PREFIX_LENGTH = sizeof prefix - 1,
    DIGIT_BITS = 6,
    CODE_BITS = 9, /* of a byte that is not zero */
    MAX_BYTES = (MPI_MAX_PORT_NAME - sizeof prefix) * DIGIT_BITS / CODE_BITS,
    WORD = sizeof(uint64_t) /* of the tag, and of the checksum */
};

/* The low `count` bits of `value` are pending, the oldest highest. */
struct bits {
    unsigned value, count;
};

static void put(struct bits *bits, unsigned value, unsigned count)
{
    bits->value = bits->value << count | value;
    bits->count += count;
}

static unsigned take(struct bits *bits, unsigned count)
{
    bits->count -= count;
    return bits->value >> bits->count & ((1U << count) - 1);
}

/* Most of an address is zeros, and the MPICH ABI has room for 255 characters. So a zero byte is a 0
 * bit, and any other a 1 and its eight bits. Ones fill the last digit. */
static void encode(const unsigned char *bytes, size_t size, char *text)
{
    struct bits bits = {0};

    for (size_t i = 0; i < size; i++) {
        put(&bits, bytes[i] != 0 ? 0x100U | bytes[i] : 0, bytes[i] != 0 ? CODE_BITS : 1);
        while (bits.count >= DIGIT_BITS)
            *text++ = digits[take(&bits, DIGIT_BITS)];
    }
    if (bits.count > 0) {
        put(&bits, (1U << DIGIT_BITS) - 1, DIGIT_BITS);
        *text++ = digits[take(&bits, DIGIT_BITS)];
    }
    *text = '\0';
}

int bh_port_name_write(uint64_t tag, char *name)
{
    const struct bh_address *address = bh_self->address;
    size_t size = WORD + bh_address_size(address);
    unsigned char bytes[MAX_BYTES];
    uint64_t checksum;

    if (size + WORD > MAX_BYTES)
        return bh_error(MPI_ERR_PORT,
                        "this rank's UCX address of %d bytes does not fit a port name; "
                        "choose fewer transports with UCX_TLS",
                        address->ucx_length);
    memcpy(bytes, &tag, WORD);
    memcpy(bytes + WORD, address, size - WORD);
    checksum = bh_hash(0, bytes, size);
    memcpy(bytes + size, &checksum, WORD);
    encode(bytes, size + WORD, stpcpy(name, prefix));
    return MPI_SUCCESS;
}

static int digit_value(char digit)
{
    const char *found = digit == '\0' ? NULL : strchr(digits, digit);

    return found == NULL ? -1 : (int)(found - digits);
}

/* Returns the number of bytes, or 0. A name read from a file may end in white space. */
static size_t decode(const char *text, unsigned char *bytes)
{
    struct bits bits = {0};
    size_t size = 0;

    for (; digit_value(*text) >= 0; text++) {
        put(&bits, (unsigned)digit_value(*text), DIGIT_BITS);
        while (bits.count > 0) {
            unsigned length = bits.value >> (bits.count - 1) & 1 ? CODE_BITS : 1;

            if (bits.count < length)
                break;
            if (size == MAX_BYTES)
                return 0;
            bytes[size++] = (unsigned char)take(&bits, length);
        }
    }

    unsigned left = bits.count;

    if (left >= DIGIT_BITS || take(&bits, left) != (1U << left) - 1)
        return 0;
    while (isspace((unsigned char)*text))
        text++;
    return *text == '\0' ? size : 0;
}

static int reject_mangled(void)
{
    return bh_error(MPI_ERR_PORT, "port_name is cut short or mangled");
}

/* On success `bytes` holds the tag, and then an address of `*size` bytes. */
static int parse(const char *name, unsigned char *bytes, size_t *size)
{
    uint64_t checksum;
    size_t decoded;

    if (name == NULL)
        return bh_error(MPI_ERR_ARG, "port_name is NULL");
    if (strncmp(name, prefix, PREFIX_LENGTH) != 0)
        return bh_error(MPI_ERR_PORT,
                        "port_name \"%.24s\" did not come from MPI_Open_port of this release",
                        name);
    decoded = decode(name + PREFIX_LENGTH, bytes);
    if (decoded < WORD + sizeof(struct bh_address) + WORD)
        return reject_mangled();
    memcpy(&checksum, bytes + decoded - WORD, WORD);
    if (checksum != bh_hash(0, bytes, decoded - WORD))
        return reject_mangled();
    *size = decoded - WORD - WORD;
    return MPI_SUCCESS;
}

int bh_port_name_read(const char *name, uint64_t *tag, struct bh_peer **owner)
{
    unsigned char bytes[MAX_BYTES];
    size_t size = 0;
    int error = parse(name, bytes, &size);

    if (error != MPI_SUCCESS)
        return error;
    memcpy(tag, bytes, WORD);
    *owner = bh_peer_add(bytes + WORD, size);
    return *owner != NULL ? MPI_SUCCESS : reject_mangled();
}

bool bh_port_name_collides(const char *name, uint64_t *tag, struct bh_address *owner)
{
    unsigned char bytes[MAX_BYTES];
    size_t size;

    if (parse(name, bytes, &size) != MPI_SUCCESS)
        return false;
    memcpy(tag, bytes, WORD);
    memcpy(owner, bytes + WORD, sizeof *owner);
    return bh_peer_collides(owner);
}
