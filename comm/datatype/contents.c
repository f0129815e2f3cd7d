#include "comm/datatype/contents.h"

#include "comm/datatype/flat.h"
#include "runtime/util/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct kind {
    struct bh_datatype type;
    struct kind *next;
};

/* The types of MPI_Type_create_f90_*. Like all predefined types they last as long as the process.
 */
static struct {
    struct kind *kinds;
} f90;

static int check_counts(const struct bh_type_argument *counts, int code)
{
    for (MPI_Count i = 0; i < counts->length; i++)
        if (bh_type_argument_at(counts, i) < 0)
            return bh_error(code, "%s has the negative value %" PRId64, counts->name,
                            bh_type_argument_at(counts, i));
    return MPI_SUCCESS;
}

static int check_arguments(const struct bh_type_contents *contents)
{
    const struct bh_type_argument *arguments = contents->arguments;
    int error;

    for (const struct bh_type_argument *argument = arguments; argument->name != NULL; argument++)
        if (argument->length > 0 && argument->values == NULL)
            return bh_error(MPI_ERR_ARG, "%s is NULL", argument->name);
    switch (contents->combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
    case MPI_COMBINER_SUBARRAY:
    case MPI_COMBINER_DARRAY:
        return MPI_SUCCESS;
    default: /* a count, then any block lengths */
        error = check_counts(&arguments[0], MPI_ERR_COUNT);
        return error == MPI_SUCCESS ? check_counts(&arguments[1], MPI_ERR_ARG) : error;
    }
}

static int take_members(struct bh_datatype *type, const MPI_Datatype *old, size_t count)
{
    if (count > 0 && old == NULL)
        return bh_error(MPI_ERR_ARG, "types is NULL");
    type->members = bh_alloc(BH_MAX(count, 1) * sizeof *type->members);
    for (size_t i = 0; i < count; i++) {
        struct bh_datatype *member = NULL;
        int error = bh_datatype_check(old[i], count > 1 ? "one of the types" : "oldtype", &member);

        if (error != MPI_SUCCESS)
            return error;
        if (member->depth >= BH_MAX_DATATYPE_DEPTH)
            return bh_error(MPI_ERR_TYPE,
                            "datatypes nest at most %d deep; list the parts in one struct",
                            BH_MAX_DATATYPE_DEPTH);
        bh_datatype_retain(member);
        type->members[type->member_count++].type = member;
        type->depth = BH_MAX(type->depth, member->depth + 1);
    }
    return MPI_SUCCESS;
}

/* The indexed constructors and the struct: a count, block lengths and displacements. */
static void lay_out_blocks(struct bh_typemap *map, const struct bh_type_contents *contents,
                           struct bh_type_field *members)
{
    const struct bh_type_argument *lengths = &contents->arguments[1],
                                  *displacements = &contents->arguments[2];
    bool mixed = contents->combiner == MPI_COMBINER_STRUCT;
    bool in_elements = contents->combiner == MPI_COMBINER_INDEXED ||
                       contents->combiner == MPI_COMBINER_INDEXED_BLOCK;

    for (MPI_Count i = 0; i < displacements->length; i++) {
        struct bh_type_field *member = &members[mixed ? i : 0];
        struct bh_typemap part = bh_typemap_of(member->type);
        MPI_Count length = bh_type_argument_at(lengths, lengths->length == 1 ? 0 : i);
        MPI_Aint extent = member->type->extent;

        if (length > 0)
            bh_typemap_add(map,
                           bh_typemap_multiply(map, bh_type_argument_at(displacements, i),
                                               in_elements ? extent : 1),
                           length, extent, &part);
        member->count += (size_t)length;
    }
}

static void lay_out_vector(struct bh_typemap *map, MPI_Aint extent,
                           const struct bh_type_contents *contents)
{
    const struct bh_type_argument *arguments = contents->arguments;
    MPI_Count count = bh_type_argument_at(&arguments[0], 0),
              stride = bh_type_argument_at(&arguments[2], 0);

    bh_typemap_repeat(map, 0, bh_type_argument_at(&arguments[1], 0), extent);
    if (contents->combiner == MPI_COMBINER_VECTOR && count > 1)
        stride = bh_typemap_multiply(map, stride, extent);
    bh_typemap_repeat(map, 0, count, stride);
}

/* The constructors that repeat one old type in a regular pattern. */
static int lay_out_pattern(struct bh_typemap *map, const struct bh_type_contents *contents,
                           struct bh_type_field *member)
{
    const struct bh_type_argument *arguments = contents->arguments;
    const struct bh_datatype *old = member->type;
    struct bh_typemap element = bh_typemap_of(old);
    int error = MPI_SUCCESS;

    bh_typemap_add(map, 0, 1, 0, &element);
    switch (contents->combiner) {
    case MPI_COMBINER_CONTIGUOUS:
        bh_typemap_repeat(map, 0, bh_type_argument_at(&arguments[0], 0), old->extent);
        break;
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        lay_out_vector(map, old->extent, contents);
        break;
    case MPI_COMBINER_RESIZED:
        bh_typemap_resize(map, bh_type_argument_at(&arguments[0], 0),
                          bh_type_argument_at(&arguments[1], 0));
        break;
    case MPI_COMBINER_SUBARRAY:
        error = bh_typemap_subarray(map, old->extent, contents);
        break;
    case MPI_COMBINER_DARRAY:
        error = bh_typemap_darray(map, old->extent, contents);
        break;
    default: /* a duplicate */
        break;
    }
    member->count = old->size > 0 ? (size_t)map->size / old->size : 0;
    return error;
}

static int lay_out(struct bh_datatype *type, const struct bh_type_contents *contents)
{
    struct bh_typemap map = {0};
    int error = MPI_SUCCESS;

    switch (contents->combiner) {
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT:
        lay_out_blocks(&map, contents, type->members);
        break;
    default:
        error = lay_out_pattern(&map, contents, type->members);
    }
    bh_typemap_finish(&map, type);
    if (error == MPI_SUCCESS && map.overflowed)
        return bh_error(MPI_ERR_ARG, "the size or a bound of the datatype would overflow MPI_Aint");
    return error;
}

static void summarize_signature(struct bh_datatype *type)
{
    for (size_t i = 0; i < type->member_count; i++) {
        const struct bh_type_field *member = &type->members[i];

        if (member->count == 0 || member->type->size == 0)
            continue;
        if (type->elements == 0)
            type->basic = member->type->basic;
        else if (type->basic != member->type->basic)
            type->basic = NULL;
        type->elements += member->count * member->type->elements;
        type->external_size += member->count * member->type->external_size;
    }
}

static struct bh_type_contents *copy_contents(const struct bh_type_contents *contents)
{
    struct bh_type_contents *copy = bh_memdup(contents, sizeof *contents);

    for (struct bh_type_argument *argument = copy->arguments; argument->name != NULL; argument++)
        argument->values = argument->length > 0
                               ? bh_memdup(argument->values, bh_type_argument_size(argument))
                               : NULL;
    return copy;
}

int bh_datatype_create(const struct bh_type_contents *contents, const MPI_Datatype *old,
                       struct bh_datatype **created)
{
    struct bh_datatype *type;
    int error = check_arguments(contents);

    if (error != MPI_SUCCESS)
        return error;
    type = bh_alloc(sizeof *type);
    error = take_members(
        type, old,
        contents->combiner == MPI_COMBINER_STRUCT ? (size_t)contents->arguments[1].length : 1);
    if (error == MPI_SUCCESS)
        error = lay_out(type, contents);
    if (error != MPI_SUCCESS) {
        bh_datatype_destroy(type);
        return error;
    }
    summarize_signature(type);
    bh_object_init(&type->object, BH_OBJECT_DATATYPE);
    type->contents = copy_contents(contents);
    bh_handle_create(&type->object);
    *created = type;
    return MPI_SUCCESS;
}

void bh_datatype_destroy(struct bh_datatype *type)
{
    bh_assert(!type->predefined);
    bh_properties_destroy(&type->properties);
    bh_handle_retire(&type->object);
    bh_type_flat_release(type->flat);
    for (size_t i = 0; i < type->member_count; i++)
        bh_datatype_release(type->members[i].type);
    for (size_t i = 0; type->contents != NULL && i < BH_MAX_TYPE_ARGUMENTS; i++)
        free((void *)type->contents->arguments[i].values);
    free(type->contents);
    free(type->members);
    free(type);
}

MPI_Datatype bh_datatype_to_handle(struct bh_datatype *type)
{
    return type->predefined ? type->object.handle : bh_handle_hand_out(&type->object);
}

int bh_datatype_free(struct bh_datatype *type)
{
    int error = MPI_SUCCESS;

    if (type->predefined)
        return bh_error(MPI_ERR_TYPE, "a predefined datatype cannot be freed");
    if (bh_handle_count_held(&type->object) == 1)
        error = bh_attributes_delete(bh_datatype_attributes(type));
    if (error == MPI_SUCCESS) {
        bh_handle_take_back(&type->object);
        bh_datatype_release(type);
    }
    return error;
}

static bool same_kind(const struct bh_type_contents *a, const struct bh_type_contents *b)
{
    if (a->combiner != b->combiner)
        return false;
    for (size_t i = 0; a->arguments[i].name != NULL; i++)
        if (bh_type_argument_at(&a->arguments[i], 0) != bh_type_argument_at(&b->arguments[i], 0))
            return false;
    return true;
}

struct bh_datatype *bh_datatype_of_kind(const struct bh_type_contents *contents,
                                        struct bh_datatype *named)
{
    struct kind *kind;

    for (kind = f90.kinds; kind != NULL; kind = kind->next)
        if (same_kind(kind->type.contents, contents))
            return &kind->type;
    kind = bh_alloc(sizeof *kind);
    *kind = (struct kind){*named, f90.kinds};
    f90.kinds = kind;
    kind->type.properties.name[0] = '\0';
    kind->type.properties.attributes = NULL;
    kind->type.contents = copy_contents(contents);
    bh_object_init(&kind->type.object, BH_OBJECT_DATATYPE);
    bh_handle_hand_out(&kind->type.object);
    return &kind->type;
}
