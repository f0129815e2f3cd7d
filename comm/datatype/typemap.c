#include "comm/datatype/typemap.h"

#include "comm/datatype/flat.h"

static MPI_Aint add(struct bh_typemap *map, MPI_Count a, MPI_Count b)
{
    MPI_Aint sum;

    map->overflowed |= __builtin_add_overflow(a, b, &sum);
    return sum;
}

static MPI_Aint length(struct bh_typemap *map, struct bh_bounds bounds)
{
    MPI_Aint difference;

    map->overflowed |= __builtin_sub_overflow(bounds.high, bounds.low, &difference);
    return difference;
}

MPI_Aint bh_typemap_multiply(struct bh_typemap *map, MPI_Count a, MPI_Count b)
{
    MPI_Aint product;

    map->overflowed |= __builtin_mul_overflow(a, b, &product);
    return product;
}

struct bh_typemap bh_typemap_of(const struct bh_datatype *type)
{
    return (struct bh_typemap){
        .flat = type->flat,
        .size = (MPI_Aint)type->size,
        .alignment = type->alignment,
        .data = {type->size > 0, type->true_lb, type->true_lb + type->true_extent},
        .padded = {type->size > 0, type->lb, type->lb + type->extent},
        .markers = {type->resized, type->lb, type->lb + type->extent},
    };
}

/* Makes `bounds` cover `part` at each offset from `first` to `last`. */
static void widen(struct bh_typemap *map, struct bh_bounds *bounds, struct bh_bounds part,
                  MPI_Count first, MPI_Count last)
{
    if (!part.set)
        return;
    part.low = add(map, part.low, BH_MIN(first, last));
    part.high = add(map, part.high, BH_MAX(first, last));
    if (bounds->set) {
        part.low = BH_MIN(part.low, bounds->low);
        part.high = BH_MAX(part.high, bounds->high);
    }
    *bounds = part;
}

void bh_typemap_add(struct bh_typemap *map, MPI_Count offset, MPI_Count count, MPI_Count stride,
                    const struct bh_typemap *part)
{
    MPI_Aint last;

    if (count == 0)
        return;
    last = add(map, offset, bh_typemap_multiply(map, count - 1, stride));
    widen(map, &map->data, part->data, offset, last);
    widen(map, &map->padded, part->padded, offset, last);
    widen(map, &map->markers, part->markers, offset, last);
    map->size = add(map, map->size, bh_typemap_multiply(map, count, part->size));
    map->alignment = BH_MAX(map->alignment, part->alignment);
    map->overflowed |= part->overflowed;
    if (!map->overflowed)
        bh_type_flat_append(&map->flat, (uintptr_t)offset, (size_t)count, (uintptr_t)stride,
                            part->flat);
}

void bh_typemap_repeat(struct bh_typemap *map, MPI_Count offset, MPI_Count count, MPI_Count stride)
{
    struct bh_typemap part = *map;

    *map = (struct bh_typemap){0};
    bh_typemap_add(map, offset, count, stride, &part);
    bh_type_flat_release(part.flat);
}

void bh_typemap_resize(struct bh_typemap *map, MPI_Count lb, MPI_Count extent)
{
    map->markers = (struct bh_bounds){true, add(map, lb, 0), add(map, lb, extent)};
}

void bh_typemap_finish(struct bh_typemap *map, struct bh_datatype *type)
{
    const struct bh_type_flat *flat = map->flat;

    bh_type_flat_finish(map->flat);
    type->flat = map->flat;
    type->size = (size_t)map->size;
    type->alignment = BH_MAX(map->alignment, 1);
    type->true_lb = map->data.low;
    type->true_extent = length(map, map->data);
    type->resized = map->markers.set;
    if (type->resized) {
        type->lb = map->markers.low;
        type->extent = length(map, map->markers);
    } else {
        type->lb = type->true_lb;
        type->extent = add(map, length(map, map->padded), type->alignment - 1) / type->alignment *
                       type->alignment;
        add(map, type->lb, type->extent); /* the upper bound must exist too */
    }
    type->contiguous =
        flat == NULL || (flat->count == 1 && bh_type_segment_is_contiguous(flat->segments) &&
                         type->extent == map->size);
}
