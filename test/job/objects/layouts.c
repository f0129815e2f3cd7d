/* Compares random nested datatypes with their naive models, and checks that regular ones stay
 * small. TEST_ROUNDS sets how many. */
#include "check.h"
#include "comm/datatype/datatype.h"
#include "comm/datatype/flat.h"
#include "model.h"

#include <stdlib.h>
#include <string.h>

/* Some elements of a type in memory, and where each of their packed bytes is. */
struct sample {
    const struct model *model;
    struct bh_buffer buffer;
    unsigned char *memory, *packed;
    size_t span, size;
    size_t *offsets;
};

static struct sample sample_create(const struct model *model, int count, uint64_t seed)
{
    MPI_Aint reach = (count - 1) * model->extent, low = model->true_lb + BH_MIN(reach, 0);
    struct sample sample = {.model = model, .span = (size_t)(model->true_extent + labs(reach))};

    sample.memory = test_alloc_pattern(sample.span, seed);
    sample.packed = test_alloc((size_t)(count * model->size));
    sample.offsets = test_alloc((size_t)(count * model->size) * sizeof *sample.offsets);
    sample.buffer = (struct bh_buffer){(void *)((uintptr_t)sample.memory - (uintptr_t)low),
                                       (size_t)count, bh_datatype_from_handle(model->type)};
    for (int element = 0; element < count; element++)
        for (int i = 0; i < model->count; i++)
            for (int byte = 0; byte < model->entries[i].size; byte++)
                sample.offsets[sample.size++] =
                    (size_t)(element * model->extent + model->entries[i].offset + byte - low);
    for (size_t i = 0; i < sample.size; i++)
        sample.packed[i] = sample.memory[sample.offsets[i]];
    return sample;
}

static void check_bounds(const struct model *model)
{
    MPI_Aint lb, extent;
    int size;

    CHECK_OK(MPI_Type_size(model->type, &size));
    CHECK_EQ(size, model->size);
    CHECK_OK(MPI_Type_get_extent(model->type, &lb, &extent));
    CHECK_EQ(lb, model->lb);
    CHECK_EQ(extent, model->extent);
    CHECK_OK(MPI_Type_get_true_extent(model->type, &lb, &extent));
    CHECK_EQ(lb, model->true_lb);
    CHECK_EQ(extent, model->true_extent);
}

/* Overlapping entries get equal bytes, so the order of unpacking them does not matter. */
static void check_range(const struct sample *sample, size_t offset, size_t size)
{
    unsigned char *packed = test_alloc(size), *expected = test_alloc(sample->span);
    unsigned char *memory = test_alloc(sample->span);
    struct bh_buffer blank = sample->buffer;

    bh_buffer_pack(&sample->buffer, offset, packed, size);
    CHECK(memcmp(packed, sample->packed + offset, size) == 0);

    blank.base = (void *)((uintptr_t)blank.base + (uintptr_t)memory - (uintptr_t)sample->memory);
    for (size_t i = offset; i < offset + size; i++)
        expected[sample->offsets[i]] = sample->packed[i];
    bh_buffer_unpack(&blank, offset, packed, size);
    CHECK(memcmp(memory, expected, sample->span) == 0);

    for (size_t i = 0; i < offset; i++)
        expected[sample->offsets[i]] = sample->packed[i];
    memset(memory, 0, sample->span);
    bh_buffer_copy(&blank, &sample->buffer, offset + size);
    CHECK(memcmp(memory, expected, sample->span) == 0);
    free(packed);
    free(expected);
    free(memory);
}

static void check_elements(const struct model *model)
{
    int wanted = model_random(0, 3 * model->count), bytes = 0, count;
    MPI_Status status = {0};

    for (int i = 0; i < wanted; i++)
        bytes += model->entries[i % model->count].size;
    CHECK_OK(MPI_Status_set_elements(&status, model->type, wanted));
    CHECK_OK(MPI_Get_count(&status, MPI_BYTE, &count));
    CHECK_EQ(count, bytes);
    CHECK_OK(MPI_Get_elements(&status, model->type, &count));
    CHECK_EQ(count, wanted);
    CHECK_OK(MPI_Get_count(&status, model->type, &count));
    CHECK_EQ(count, wanted % model->count == 0 ? wanted / model->count : MPI_UNDEFINED);

    CHECK_OK(MPI_Status_set_elements(&status, MPI_BYTE, bytes + 1));
    CHECK_OK(MPI_Get_elements(&status, model->type, &count));
    CHECK_EQ(count, model->entries[wanted % model->count].size == 1 ? wanted + 1 : MPI_UNDEFINED);
}

/* The model's types have the same size in external32, so only the order of bytes changes. */
static void check_external(const struct sample *sample)
{
    const struct model *model = sample->model;
    unsigned char *external = test_alloc(sample->size);
    MPI_Count size = (MPI_Count)sample->size, count = (MPI_Count)sample->buffer.count, position = 0;

    CHECK_OK(MPI_Pack_external_c("external32", sample->buffer.base, count, model->type, external,
                                 size, &position));
    CHECK_EQ(position, size);
    for (size_t offset = 0, i = 0; offset < sample->size; i++) {
        size_t width = (size_t)model->entries[i % (size_t)model->count].size;

        for (size_t byte = 0; byte < width; byte++)
            CHECK(external[offset + byte] ==
                  sample->packed[offset + (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
                                               ? width - 1 - byte
                                               : byte)]);
        offset += width;
    }
    memset(sample->memory, 0, sample->span);
    position = 0;
    CHECK_OK(MPI_Unpack_external_c("external32", external, size, &position, sample->buffer.base,
                                   count, model->type));
    for (size_t i = 0; i < sample->size; i++)
        CHECK(sample->memory[sample->offsets[i]] == sample->packed[i]);
    free(external);
}

static void check_data(const struct model *model, uint64_t seed)
{
    /* Many small elements fill more than one batch. */
    int count = model->count < 10 && model->true_extent + labs(model->extent) < 200
                    ? model_random(1, 400)
                    : model_random(1, 4);
    struct sample sample = sample_create(model, count, seed);

    check_range(&sample, 0, sample.size);
    for (int i = 0; i < 4; i++) {
        int offset = model_random(0, (int)sample.size);

        check_range(&sample, (size_t)offset, (size_t)model_random(0, (int)sample.size - offset));
    }
    check_elements(model);
    check_external(&sample);
    free(sample.memory);
    free(sample.packed);
    free(sample.offsets);
}

static void random_types_match_their_models(void)
{
    const char *setting = getenv("TEST_ROUNDS");
    uint64_t rounds = setting != NULL ? strtoull(setting, NULL, 10) : 3000;

    for (uint64_t seed = 1; seed <= rounds; seed++) {
        struct model model;

        test_context("seed %llu", (unsigned long long)seed);
        model_seed(seed);
        model = model_create(model_random(1, 5));
        CHECK_OK(MPI_Type_commit(&model.type));
        check_bounds(&model);
        if (model.count > 0)
            check_data(&model, seed);
        model_free(&model);
    }
}

static size_t segments_in(const struct bh_type_flat *flat)
{
    size_t segments = 0;

    for (size_t i = 0; flat != NULL && i < flat->count; i++)
        segments += 1 + segments_in(flat->segments[i].inner);
    return segments;
}

static void check_segments(MPI_Datatype type, size_t segments, bool contiguous)
{
    CHECK_EQ(segments_in(bh_datatype_from_handle(type)->flat), segments);
    CHECK_EQ(bh_datatype_from_handle(type)->contiguous, contiguous);
    CHECK_OK(MPI_Type_free(&type));
}

static void regular_types_stay_small(void)
{
    enum {
        BLOCKS = 100000
    };
    int *offsets = test_alloc(BLOCKS * sizeof *offsets);
    int sizes[] = {1000, 1000, 1000}, face[] = {998, 998, 1}, starts[] = {1, 1, 1};
    MPI_Datatype type;

    CHECK_OK(MPI_Type_vector(1000000, 3, 7, MPI_DOUBLE, &type));
    check_segments(type, 1, false);
    CHECK_OK(MPI_Type_vector(1000000, 3, 3, MPI_DOUBLE, &type));
    check_segments(type, 1, true);
    CHECK_OK(MPI_Type_create_subarray(3, sizes, face, starts, MPI_ORDER_C, MPI_DOUBLE, &type));
    check_segments(type, 2, false);
    for (int i = 0; i < BLOCKS; i++)
        offsets[i] = i / 2 * 5 + i % 2;
    CHECK_OK(MPI_Type_create_indexed_block(BLOCKS, 1, offsets, MPI_INT, &type));
    check_segments(type, 1, false);
    CHECK_OK(MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 8},
                                    (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &type));
    check_segments(type, 1, true);
    free(offsets);
}

static const struct test_case cases[] = {TEST_CASE(random_types_match_their_models),
                                         TEST_CASE(regular_types_stay_small)};
TEST_MAIN(cases)
