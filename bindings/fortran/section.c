#include "bindings/fortran/section.h"

#include "bindings/common/deferred.h"
#include "bindings/common/support.h"
#include "bindings/fortran/descriptor.h"

#include <string.h>

struct bh_section_copy {
    struct bh_deferred deferred;
    struct bh_array array;
    max_align_t data[];
};

static bool has_gaps(const struct bh_array *array)
{
    ptrdiff_t expected = array->element_size;
    bool gaps = false;

    for (int i = 0; i < array->rank; i++) {
        /* Empty, or of assumed size. */
        if (array->dimensions[i].extent <= 0)
            return false;
        gaps |= array->dimensions[i].extent > 1 && array->dimensions[i].stride != expected;
        expected *= array->dimensions[i].extent;
    }
    return gaps;
}

/* The number of elements in the first `rank` dimensions. */
static ptrdiff_t count_elements(const struct bh_array *array, int rank)
{
    ptrdiff_t count = 1;

    for (int i = 0; i < rank; i++)
        count *= array->dimensions[i].extent;
    return count;
}

/* Moves the first `rank` dimensions at `place` to or from `packed`, and returns the end there. */
static char *transfer(const struct bh_array *array, int rank, char *place, char *packed, bool back)
{
    if (rank == 0 || (rank == 1 && array->dimensions[0].stride == array->element_size)) {
        size_t size = (size_t)(array->element_size * count_elements(array, rank));

        memcpy(back ? place : packed, back ? packed : place, size);
        return packed + size;
    }
    for (ptrdiff_t i = 0; i < array->dimensions[rank - 1].extent; i++)
        packed =
            transfer(array, rank - 1, place + i * array->dimensions[rank - 1].stride, packed, back);
    return packed;
}

static void copy_back(struct bh_deferred *deferred)
{
    struct bh_section_copy *copy = (struct bh_section_copy *)deferred;

    transfer(&copy->array, copy->array.rank, copy->array.base, (char *)copy->data, true);
}

static void make_copy(struct bh_section *section, const struct bh_array *array, bool is_written)
{
    size_t size = (size_t)(array->element_size * count_elements(array, array->rank));
    struct bh_section_copy *copy = bh_binding_alloc(1, sizeof *copy + size);

    copy->deferred.store = is_written ? copy_back : NULL;
    copy->array = *array;
    transfer(array, array->rank, array->base, (char *)copy->data, false);
    section->copy = copy;
    section->base = copy->data;
}

/* The first `count` items in the first `rank` dimensions: whole slices of the last of those, and
 * then a part of the next slice. An element holds `per_element` items. */
static MPI_Datatype describe(const struct bh_array *array, int rank, MPI_Count count,
                             MPI_Datatype item, MPI_Count per_element)
{
    MPI_Datatype slice, parts[2], type;
    MPI_Count per_slice, stride, offsets[2] = {0};

    if (rank == 0) {
        PMPI_Type_contiguous_c(count, item, &type);
        return type;
    }
    per_slice = per_element * count_elements(array, rank - 1);
    stride = array->dimensions[rank - 1].stride;
    slice = describe(array, rank - 1, per_slice, item, per_element);
    PMPI_Type_create_hvector_c(count / per_slice, 1, stride, slice, &parts[0]);
    PMPI_Type_free(&slice);
    if (count % per_slice == 0)
        return parts[0];
    parts[1] = describe(array, rank - 1, count % per_slice, item, per_element);
    offsets[1] = count / per_slice * stride;
    PMPI_Type_create_struct_c(2, (MPI_Count[]){1, 1}, offsets, parts, &type);
    PMPI_Type_free(&parts[0]);
    PMPI_Type_free(&parts[1]);
    return type;
}

/* Possible if each item of the datatype lies within one element. */
static bool make_datatype(struct bh_section *section, const struct bh_array *array)
{
    MPI_Datatype item = PMPI_Type_fromint(section->datatype), type;
    MPI_Count lower, extent, first, span;

    /* Nothing is accessed, or the call itself will fail. */
    if (section->count <= 0 || item == MPI_DATATYPE_NULL)
        return true;
    if (PMPI_Type_get_extent_c(item, &lower, &extent) != MPI_SUCCESS)
        return true;
    PMPI_Type_get_true_extent_c(item, &first, &span);
    if (extent <= 0 || array->element_size % extent != 0 || first < 0 || first + span > extent)
        return false;
    type = describe(array, array->rank, section->count, item, array->element_size / extent);
    PMPI_Type_commit(&type);
    section->datatype = PMPI_Type_toint(type);
    section->count = 1;
    section->owns_datatype = true;
    return true;
}

void bh_section_open(struct bh_section *section, const void *descriptor, int handling,
                     const char *name, int *error)
{
    struct bh_array array;

    bh_array_read(&array, descriptor);
    section->base = array.base;
    if (*error != MPI_SUCCESS || (handling & BH_SECTION_ADDRESS) || !has_gaps(&array))
        return;
    if ((handling & BH_SECTION_TYPE) && make_datatype(section, &array))
        return;
    if (handling & BH_SECTION_COPY)
        make_copy(section, &array, handling & BH_SECTION_COPY_BACK);
    else
        *error = bh_binding_error(MPI_ERR_BUFFER,
                                  "%s is an array section with gaps, which this call cannot take; "
                                  "pass a contiguous array",
                                  name);
}

size_t bh_section_size(const void *descriptor, int *error)
{
    struct bh_array array;
    ptrdiff_t count;

    bh_array_read(&array, descriptor);
    count = array.base != NULL ? count_elements(&array, array.rank) : 0;
    if (count >= 0)
        return (size_t)(count * array.element_size);
    *error = bh_binding_error(MPI_ERR_BUFFER, "the array is of assumed size; pass a(1:n) for a");
    return 0;
}

void bh_section_close(struct bh_section *section, const int *request)
{
    if (section->owns_datatype)
        PMPI_Type_free(&(MPI_Datatype){PMPI_Type_fromint(section->datatype)});
    if (section->copy == NULL)
        return;
    if (request == NULL && section->copy->deferred.store != NULL)
        copy_back(&section->copy->deferred);
    bh_defer(&section->copy->deferred, request);
}
