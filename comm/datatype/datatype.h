/* Datatypes, and buffers described by them. Under the library lock. */
#ifndef BH_COMM_DATATYPE_DATATYPE_H
#define BH_COMM_DATATYPE_DATATYPE_H

#include "comm/object/object.h"
#include "comm/object/properties.h"

#include <mpi.h>

/* How the bytes of a predefined type are read as a value. */
enum bh_format {
    BH_FORMAT_TEXT, /* has no arithmetic */
    BH_FORMAT_BYTE,
    BH_FORMAT_LOGICAL,
    BH_FORMAT_SIGNED,
    BH_FORMAT_UNSIGNED,
    BH_FORMAT_REAL, /* IEEE 754 */
    BH_FORMAT_LONG_DOUBLE,
    BH_FORMAT_BFLOAT,
    BH_FORMAT_COMPLEX, /* its members say of what */
    BH_FORMAT_PAIR     /* a value and an index, which are its members */
};

/* The type signature is that of each member in turn, `count` times. */
struct bh_type_field {
    size_t count;
    struct bh_datatype *type;
};

struct bh_datatype {
    struct bh_object object;
    size_t size; /* bytes of data in one element */
    MPI_Aint lb, extent, true_lb, true_extent;
    bool contiguous; /* any number of elements are one block of bytes, in order, from true_lb */
    bool committed;
    bool predefined;
    uint16_t signature_code; /* 0 until bh_datatype_signature_code is asked */

    struct bh_type_flat *flat; /* NULL without data */
    bool resized;              /* its bounds were set, and do not follow from its data */
    MPI_Aint alignment;
    int depth; /* of nested constructors */

    struct bh_datatype *basic; /* the predefined type of all its data; NULL if mixed or empty */
    enum bh_format format;     /* of a basic type */
    size_t elements;           /* as MPI_Get_elements counts them */
    size_t external_size;      /* in external32 */
    size_t member_count;
    struct bh_type_field *members;

    struct bh_type_contents *contents; /* NULL for a named type */
    struct bh_properties properties;
};

enum {
    BH_FIRST_NAMED_DATATYPE = 512,
    BH_NAMED_DATATYPES = 256
};

extern struct bh_datatype *bh_named_datatypes[BH_NAMED_DATATYPES] BH_HIDDEN;

/* NULL unless `handle` is a live datatype. */
static inline struct bh_datatype *bh_datatype_from_handle(MPI_Datatype handle)
{
    uintptr_t index = (uintptr_t)handle - BH_FIRST_NAMED_DATATYPE;

    return bh_likely(index < BH_NAMED_DATATYPES) ? bh_named_datatypes[index]
                                                 : bh_handle_object(BH_OBJECT_DATATYPE, handle);
}

/* The same for the argument `name`; else MPI_ERR_TYPE, with a message. It need not be committed. */
static inline int bh_datatype_check(MPI_Datatype handle, const char *name,
                                    struct bh_datatype **type)
{
    *type = bh_datatype_from_handle(handle);
    if (bh_unlikely(*type == NULL))
        return bh_handle_reject(MPI_ERR_TYPE, name, handle == MPI_DATATYPE_NULL, "datatype");
    return MPI_SUCCESS;
}

void bh_datatype_destroy(struct bh_datatype *type);

/* Both do nothing to a predefined type. */
static inline void bh_datatype_retain(struct bh_datatype *type)
{
    if (!type->predefined)
        bh_object_retain(&type->object);
}

static inline void bh_datatype_release(struct bh_datatype *type)
{
    if (!type->predefined && bh_object_release(&type->object))
        bh_datatype_destroy(type);
}

static inline struct bh_attribute_owner bh_datatype_attributes(struct bh_datatype *type)
{
    return (struct bh_attribute_owner){BH_ATTRIBUTE_OF_DATATYPE, type->object.handle,
                                       &type->properties.attributes};
}

/* `count` elements of `type` at `base`. On the wire it is their data alone, packed. */
struct bh_buffer {
    void *base;
    size_t count;
    struct bh_datatype *type;
};

/* `*buffer` field by field, for the fast paths: a wide load would have to wait for the stores
 * before it, which may include one to another core's cache line. */
static inline struct bh_buffer bh_buffer_value(const struct bh_buffer *buffer)
{
    return (struct bh_buffer){buffer->base, buffer->count, buffer->type};
}

static inline size_t bh_buffer_size(const struct bh_buffer *buffer)
{
    return buffer->count * buffer->type->size;
}

/* `size` bytes of MPI_BYTE. */
static inline struct bh_buffer bh_buffer_of_bytes(const void *base, size_t size)
{
    return (struct bh_buffer){(void *)base, size, bh_datatype_from_handle(MPI_BYTE)};
}

/* Copy bytes [offset, offset + size) of the packed form out of and into the buffer. Any offset is
 * allowed, also one inside an element, and is found without walking what precedes it. */
void bh_buffer_pack(const struct bh_buffer *buffer, size_t offset, void *packed, size_t size);
void bh_buffer_unpack(const struct bh_buffer *buffer, size_t offset, const void *packed,
                      size_t size);

/* Copies the first `size` packed bytes of `from` into `to`. */
void bh_buffer_copy(const struct bh_buffer *to, const struct bh_buffer *from, size_t size);

#endif
