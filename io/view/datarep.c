#include "io/view/datarep.h"

#include "comm/datatype/contents.h"
#include "comm/datatype/signature.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct bh_datarep predefined[] = {{"native", BH_DATAREP_NATIVE},
                                               {"internal", BH_DATAREP_NATIVE},
                                               {"external32", BH_DATAREP_EXTERNAL32}};

static struct {
    struct bh_datarep *first;
} registered;

static const struct bh_datarep *find(const char *name)
{
    for (size_t i = 0; i < BH_COUNT_OF(predefined); i++)
        if (strcmp(name, predefined[i].name) == 0)
            return &predefined[i];
    for (const struct bh_datarep *each = registered.first; each != NULL; each = each->next)
        if (strcmp(name, each->name) == 0)
            return each;
    return NULL;
}

int bh_datarep_find(const char *name, const struct bh_datarep **datarep)
{
    *datarep = find(name);
    /* Fortran programs write them in capitals, which other libraries take. */
    for (size_t i = 0; i < BH_COUNT_OF(predefined) && *datarep == NULL; i++)
        if (strcasecmp(name, predefined[i].name) == 0)
            *datarep = &predefined[i];
    if (*datarep == NULL)
        return bh_error(MPI_ERR_UNSUPPORTED_DATAREP,
                        "datarep is \"%.128s\"; it must be native, internal, external32, or "
                        "registered with MPI_Register_datarep",
                        name);
    return MPI_SUCCESS;
}

int bh_datarep_register(const char *name, const struct bh_datarep *functions)
{
    struct bh_datarep *datarep;

    if (*name == '\0' || strlen(name) >= MPI_MAX_DATAREP_STRING)
        return bh_error(MPI_ERR_ARG, "datarep must have 1 to %d bytes", MPI_MAX_DATAREP_STRING - 1);
    if (find(name) != NULL)
        return bh_error(MPI_ERR_DUP_DATAREP, "\"%s\" is a data representation already", name);
    datarep = bh_memdup(functions, sizeof *functions);
    snprintf(datarep->name, sizeof datarep->name, "%s", name);
    datarep->next = registered.first;
    registered.first = datarep;
    return MPI_SUCCESS;
}

void bh_datareps_fini(void)
{
    while (registered.first != NULL) {
        struct bh_datarep *datarep = registered.first;

        registered.first = datarep->next;
        free(datarep);
    }
}

static int lay_out_predefined(const struct bh_datarep *datarep, const struct bh_datatype *type,
                              struct bh_datatype **layout)
{
    MPI_Aint extent = (MPI_Aint)type->external_size;
    const struct bh_type_contents contents = {MPI_COMBINER_CONTIGUOUS,
                                              {{"count", BH_ADDRESSES, &extent, 1}}};

    if (datarep->kind == BH_DATAREP_USER) {
        struct bh_lock_hold hold = bh_lock_drop();
        int error = datarep->extent(type->object.handle, &extent, datarep->state);

        bh_lock_resume(hold);
        if (error != MPI_SUCCESS || extent <= 0)
            return bh_error(MPI_ERR_CONVERSION, "the extent function of \"%s\" gave none for %s",
                            datarep->name, type->properties.name);
    }
    return bh_datatype_create(&contents, &(MPI_Datatype){MPI_BYTE}, layout);
}

/* Repeats the type's construction on the layouts of its members. So displacements in elements
 * scale, and those in bytes stay, as the standard wants. */
int bh_datarep_layout(const struct bh_datarep *datarep, struct bh_datatype *type,
                      struct bh_datatype **layout)
{
    MPI_Datatype *members;
    size_t count = 0;
    int error = MPI_SUCCESS;

    if (datarep->kind == BH_DATAREP_NATIVE) {
        bh_datatype_retain(type);
        *layout = type;
        return MPI_SUCCESS;
    }
    if (type->predefined)
        return lay_out_predefined(datarep, type, layout);
    members = bh_alloc((type->member_count + 1) * sizeof(MPI_Datatype));
    while (error == MPI_SUCCESS && count < type->member_count) {
        struct bh_datatype *member = NULL;

        error = bh_datarep_layout(datarep, type->members[count].type, &member);
        if (error == MPI_SUCCESS)
            members[count++] = bh_datatype_to_handle(member);
    }
    if (error == MPI_SUCCESS)
        error = bh_datatype_create(type->contents, members, layout);
    while (count > 0)
        bh_datatype_free(bh_datatype_from_handle(members[--count]));
    free(members);
    return error;
}

static int call_application(const struct bh_datarep *datarep, struct bh_datarep_conversion convert,
                            const struct bh_buffer *buffer, MPI_Count values, void *bytes)
{
    MPI_Datatype type = buffer->type->object.handle;
    struct bh_lock_hold hold;
    int error;

    if (values == 0)
        return MPI_SUCCESS;
    if (convert.function != NULL && values > INT_MAX)
        return bh_error(MPI_ERR_CONVERSION,
                        "\"%s\" converts at most %d values at once; use MPI_Register_datarep_c",
                        datarep->name, INT_MAX);
    hold = bh_lock_drop();
    error = convert.function != NULL
                ? convert.function(buffer->base, type, (int)values, bytes, 0, datarep->state)
                : convert.large_function(buffer->base, type, values, bytes, 0, datarep->state);
    bh_lock_resume(hold);
    if (error != MPI_SUCCESS)
        return bh_error(MPI_ERR_CONVERSION, "the conversion function of \"%s\" returned %d",
                        datarep->name, error);
    return MPI_SUCCESS;
}

static bool converts(struct bh_datarep_conversion conversion)
{
    return conversion.function != NULL || conversion.large_function != NULL;
}

int bh_datarep_encode(const struct bh_datarep *datarep, const struct bh_buffer *buffer, void *bytes)
{
    if (datarep->kind == BH_DATAREP_EXTERNAL32)
        return bh_buffer_pack_external(buffer, bytes);
    if (converts(datarep->write))
        return call_application(datarep, datarep->write, buffer,
                                (MPI_Count)(buffer->count * buffer->type->elements), bytes);
    bh_buffer_pack(buffer, 0, bytes, bh_buffer_size(buffer));
    return MPI_SUCCESS;
}

/* The size in memory of the whole values in the first `size` bytes of the file's form. A type and
 * its layout have the same tree of members, down to the predefined types. */
static size_t size_in_memory(const struct bh_datatype *type, const struct bh_datatype *layout,
                             size_t size)
{
    size_t result;

    if (type->size == 0)
        return 0;
    result = size / layout->size * type->size;
    size %= layout->size;
    for (size_t i = 0; !type->predefined && size > 0; i++) {
        const struct bh_type_field *member = &layout->members[i];
        size_t part = BH_MIN(size, member->count * member->type->size);

        result += size_in_memory(type->members[i].type, member->type, part);
        size -= part;
    }
    return result;
}

/* An element that the end of the file cuts is converted whole, and then gets its rest back. */
static void decode_external32(const struct bh_buffer *buffer, const void *bytes, size_t decoded)
{
    size_t each = buffer->type->size, rest = (each - decoded % each) % each;
    struct bh_buffer covered = {buffer->base, (decoded + rest) / each, buffer->type};
    void *kept = bh_alloc(rest + 1);

    bh_buffer_pack(buffer, decoded, kept, rest);
    bh_buffer_unpack_external(&covered, bytes);
    bh_buffer_unpack(buffer, decoded, kept, rest);
    free(kept);
}

int bh_datarep_decode(const struct bh_datarep *datarep, const struct bh_buffer *buffer,
                      const struct bh_datatype *layout, void *bytes, size_t size, size_t *decoded)
{
    *decoded = size_in_memory(buffer->type, layout, size);
    if (*decoded == 0)
        return MPI_SUCCESS;
    if (datarep->kind == BH_DATAREP_EXTERNAL32)
        decode_external32(buffer, bytes, *decoded);
    else if (converts(datarep->read))
        return call_application(datarep, datarep->read, buffer,
                                bh_datatype_elements_in(buffer->type, *decoded), bytes);
    else
        bh_buffer_unpack(buffer, 0, bytes, *decoded);
    return MPI_SUCCESS;
}
