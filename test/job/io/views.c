/* Random views, hints and forms of access, against a model of the file that every rank keeps. */
#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TRIALS = 60,
    MAX_BLOCKS = 40,
    MAX_TILES = 12,
    BACKGROUND = 0xee,
    UNTOUCHED = 0x55
};

/* A tile is cut into blocks, each of one rank or of none. All ranks draw the same trial. */
struct trial {
    int number, blocks, owners[MAX_BLOCKS], lengths[MAX_BLOCKS];
    MPI_Aint starts[MAX_BLOCKS], extent, displacement;
    size_t old_size, span;
    bool is_strided_in_memory;
    int form;
};

static int below(uint64_t *random, int limit)
{
    return (int)(test_random(random) % (uint64_t)limit);
}

static struct trial draw(int number, uint64_t *random)
{
    static const int longest[] = {3, 16, 300, 6000};
    struct trial trial = {number, 1 + below(random, MAX_BLOCKS)};
    int limit = longest[below(random, 4)], gaps = below(random, 2), regular = below(random, 3) == 0;

    for (int i = 0; i < trial.blocks; i++) {
        trial.owners[i] = regular ? i % (test_size + gaps) : below(random, test_size + gaps);
        trial.lengths[i] = regular ? limit : below(random, limit + 1);
        trial.starts[i] = trial.extent;
        trial.extent += trial.lengths[i];
    }
    trial.extent += gaps * below(random, 5000);
    trial.displacement = below(random, 5000);
    trial.span = (size_t)(trial.displacement + trial.extent * (1 + below(random, MAX_TILES)));
    trial.span -= (size_t)below(random, (int)trial.extent + 1);
    trial.old_size = (size_t)below(random, (int)trial.span + 1);
    trial.is_strided_in_memory = below(random, 2);
    trial.form = below(random, 5);
    return trial;
}

static MPI_File open_with_hints(uint64_t *random)
{
    static const char *const switches[] = {"automatic", "enable", "enable", "disable"};
    const char *collective = switches[below(random, 4)], *sieve = switches[below(random, 4)];
    int size = 1000 << below(random, 9), aggregators = 1 + below(random, 5);
    char hints[256];

    snprintf(hints, sizeof hints,
             "cb_buffer_size=%d cb_nodes=%d romio_cb_write=%s romio_cb_read=%s romio_ds_write=%s "
             "romio_ds_read=%s",
             size, aggregators, collective, collective, sieve, sieve);
    return fixture_open("views", hints);
}

static void set_view(MPI_File file, const struct trial *trial)
{
    MPI_Datatype own, tile;
    int lengths[MAX_BLOCKS];

    for (int i = 0; i < trial->blocks; i++)
        lengths[i] = trial->owners[i] == test_rank ? trial->lengths[i] : 0;
    CHECK_OK(MPI_Type_create_hindexed(trial->blocks, lengths, trial->starts, MPI_BYTE, &own));
    CHECK_OK(MPI_Type_create_resized(own, 0, trial->extent, &tile));
    CHECK_OK(MPI_File_set_view(file, trial->displacement, MPI_BYTE, fixture_commit(tile), "native",
                               MPI_INFO_NULL));
    CHECK_OK(MPI_Type_free(&tile));
    CHECK_OK(MPI_Type_free(&own));
}

/* The rank that writes a byte, or test_size for none. */
static int owner_of(const struct trial *trial, size_t offset)
{
    MPI_Aint within = (MPI_Aint)offset - trial->displacement;
    int i = trial->blocks - 1;

    if (within < 0 || trial->extent == 0)
        return test_size;
    within %= trial->extent;
    while (trial->starts[i] > within)
        i--;
    return within < trial->starts[i] + trial->lengths[i] ? trial->owners[i] : test_size;
}

static int transfer(MPI_File file, const struct trial *trial, bool writes, void *bytes, int count)
{
    MPI_Datatype type;
    MPI_Request request;
    MPI_Status status;

    CHECK_OK(MPI_Type_create_resized(MPI_BYTE, 0, 1 + trial->is_strided_in_memory, &type));
    fixture_commit(type);
    CHECK_OK(MPI_File_seek(file, 0, MPI_SEEK_SET));
    if (trial->form == 0) {
        CHECK_OK(writes ? MPI_File_write(file, bytes, count, type, &status)
                        : MPI_File_read(file, bytes, count, type, &status));
    } else if (trial->form == 1) {
        CHECK_OK(writes ? MPI_File_iwrite_at_all(file, 0, bytes, count, type, &request)
                        : MPI_File_iread_at_all(file, 0, bytes, count, type, &request));
    } else if (trial->form == 2) {
        CHECK_OK(writes ? MPI_File_write_all_begin(file, bytes, count, type)
                        : MPI_File_read_all_begin(file, bytes, count, type));
        CHECK_OK(writes ? MPI_File_write_all_end(file, bytes, &status)
                        : MPI_File_read_all_end(file, bytes, &status));
    } else {
        CHECK_OK(writes ? MPI_File_write_all(file, bytes, count, type, &status)
                        : MPI_File_read_all(file, bytes, count, type, &status));
    }
    CHECK_OK(MPI_Type_free(&type));
    if (trial->form == 1)
        CHECK_OK(MPI_Wait(&request, &status));
    return fixture_count(&status, MPI_BYTE);
}

static void check_file(const struct trial *trial, const unsigned char *model, size_t expected_size)
{
    size_t size;
    unsigned char *actual = fixture_read("views", &size);

    CHECK_EQ(size, expected_size);
    for (size_t i = 0; i < size; i++)
        if (actual[i] != model[i])
            FAIL("byte %zu, of rank %d, is %d and not %d", i, owner_of(trial, i), actual[i],
                 model[i]);
    free(actual);
}

/* Cuts the file, and reads all that this rank has written. */
static void read_back(MPI_File file, const struct trial *trial, const unsigned char *written,
                      int count, size_t new_size)
{
    size_t step = 1 + trial->is_strided_in_memory, left = 0;
    unsigned char *bytes = test_alloc(2 * trial->span + 1);

    memset(bytes, UNTOUCHED, 2 * trial->span);
    for (size_t i = 0; i < new_size; i++)
        left += owner_of(trial, i) == test_rank;
    CHECK_OK(MPI_File_set_size(file, (MPI_Offset)new_size));
    CHECK_EQ(transfer(file, trial, false, bytes, count), left);
    for (size_t i = 0; i < (size_t)count * step; i++)
        if (bytes[i] != (i % step == 0 && i / step < left ? written[i] : UNTOUCHED))
            FAIL("byte %zu of the buffer is %d; %zu were to be read", i, bytes[i], left);
    free(bytes);
}

static void run_trial(int number)
{
    uint64_t random = 1 + (uint64_t)number;
    struct trial trial = draw(number, &random);
    MPI_File file = open_with_hints(&random);
    unsigned char *model = test_alloc_pattern(trial.span + 1, random);
    unsigned char *own = test_alloc(2 * trial.span + 1);
    size_t size = trial.old_size, step = 1 + trial.is_strided_in_memory;
    int count = 0;

    test_context("trial %d", number);
    memset(own, BACKGROUND, trial.old_size);
    CHECK_OK(MPI_File_write_all(file, own, test_rank == 0 ? (int)trial.old_size : 0, MPI_BYTE,
                                MPI_STATUS_IGNORE));
    for (size_t i = 0; i < trial.span; i++) {
        int owner = owner_of(&trial, i);

        if (owner == test_rank)
            own[step * (size_t)count++] = model[i];
        if (owner == test_size)
            model[i] = i < trial.old_size ? BACKGROUND : 0;
        else if (i >= size)
            size = i + 1;
    }
    set_view(file, &trial);
    CHECK_EQ(transfer(file, &trial, true, own, count), count);
    CHECK_OK(MPI_Barrier(test_comm));
    if (test_rank == number % test_size)
        check_file(&trial, model, size);
    read_back(file, &trial, own, count, number % 2 ? size : (size_t)below(&random, (int)size + 1));
    CHECK_OK(MPI_File_close(&file));
    free(own);
    free(model);
}

static void random_views(void)
{
    for (int number = 0; number < TRIALS; number++)
        run_trial(number);
}

static void subarrays_make_the_whole_array(void)
{
    int sizes[] = {6, 5, 7 * test_size}, part[] = {6, 5, 7}, starts[] = {0, 0, 7 * test_rank};
    int own[6 * 5 * 7], *whole;
    MPI_File file = fixture_open("array", NULL);
    MPI_Datatype type;
    size_t size;

    for (int i = 0; i < 6 * 5 * 7; i++)
        own[i] = i / 7 * sizes[2] + starts[2] + i % 7;
    CHECK_OK(MPI_Type_create_subarray(3, sizes, part, starts, MPI_ORDER_C, MPI_INT, &type));
    CHECK_OK(MPI_File_set_view(file, 0, MPI_INT, fixture_commit(type), "native", MPI_INFO_NULL));
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_File_write_all(file, own, 6 * 5 * 7, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_File_sync(file));
    whole = (void *)fixture_read("array", &size);
    CHECK_EQ(size, sizeof own * (size_t)test_size);
    for (size_t i = 0; i < size / sizeof(int); i++)
        CHECK_EQ(whole[i], i);
    free(whole);
    CHECK_OK(MPI_File_close(&file));
}

/* The sizes add up to the span, although a gap is left. */
static void overlapping_writes_keep_the_gap(void)
{
    MPI_File file = fixture_open("overlap", "romio_cb_write=enable");
    char bytes[13] = "";

    CHECK_OK(MPI_File_write_at_all(file, 0, "............", 12, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_File_write_at_all(file, test_rank == 0 ? 8 : 0, "xxxx", 4, MPI_BYTE,
                                   MPI_STATUS_IGNORE));
    CHECK_OK(MPI_File_read_at_all(file, 0, bytes, 12, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK(strcmp(bytes, test_size > 1 ? "xxxx....xxxx" : "........xxxx") == 0);
    CHECK_OK(MPI_File_close(&file));
}

/* Windows without data must cost nothing: these are 2^24. */
static void sparse_access_skips_rounds(void)
{
    MPI_File file =
        fixture_open("sparse", "romio_cb_write=enable romio_cb_read=enable cb_buffer_size=1K");
    int values[] = {test_rank, -test_rank}, back[2];
    MPI_Datatype type;

    CHECK_OK(MPI_Type_create_hvector(2, 1, (MPI_Aint)1 << 34, MPI_INT, &type));
    CHECK_OK(MPI_File_set_view(file, 4 * (MPI_Offset)test_rank, MPI_INT, fixture_commit(type),
                               "native", MPI_INFO_NULL));
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_File_write_at_all(file, 0, values, 2, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_File_read_at_all(file, 0, back, 2, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(memcmp(values, back, sizeof back) == 0);
    CHECK_OK(MPI_File_close(&file));
}

static void a_view_may_read_out_of_order(void)
{
    MPI_File file = fixture_open("order", "romio_cb_read=enable");
    MPI_Datatype type;
    char bytes[9] = "";

    CHECK_OK(MPI_File_write_at_all(file, 0, "abcdefgh", 8, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Type_create_indexed_block(2, 2, (int[]){2, 0}, MPI_BYTE, &type));
    CHECK_OK(MPI_File_set_view(file, 0, MPI_BYTE, fixture_commit(type), "native", MPI_INFO_NULL));
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_File_read_all(file, bytes, 8, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK(strcmp(bytes, "cdabghef") == 0);
    CHECK_OK(MPI_File_close(&file));
}

static void collectives_overlap(void)
{
    enum {
        COUNT = 6,
        BYTES = 20000
    };
    MPI_File file = fixture_open("many", "cb_buffer_size=8K");
    char *out = test_alloc_pattern(COUNT * (size_t)BYTES, (uint64_t)test_rank);
    char *in = test_alloc(COUNT * (size_t)BYTES);
    MPI_Request requests[COUNT];

    CHECK_OK(fixture_interleave(file, 8));
    for (size_t i = 0; i < COUNT; i++)
        CHECK_OK(MPI_File_iwrite_all(file, out + i * BYTES, BYTES, MPI_BYTE, &requests[i]));
    CHECK_OK(MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE));
    CHECK_OK(MPI_File_read_at_all(file, 0, in, COUNT * BYTES, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK_PATTERN(in, COUNT * (size_t)BYTES, (uint64_t)test_rank);
    CHECK_OK(MPI_File_close(&file));
    free(in);
    free(out);
}

/* Rank 0 sieves, and so rewrites the gaps into which the others write meanwhile. */
static void sieving_loses_no_neighbors_write(void)
{
    enum {
        BLOCKS = 300
    };
    MPI_File file = fixture_open("sieve", "romio_ds_write=enable");
    int values[BLOCKS];

    CHECK_OK(fixture_interleave(file, sizeof(int)));
    for (int i = 0; i < BLOCKS; i++)
        values[i] = i + 1;
    for (int i = 0; i < BLOCKS; i++)
        CHECK_OK(test_rank == 0
                     ? MPI_File_write_at(file, 0, values, BLOCKS, MPI_INT, MPI_STATUS_IGNORE)
                     : MPI_File_write(file, &values[i], 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_File_read_at_all(file, 0, values, BLOCKS, MPI_INT, MPI_STATUS_IGNORE));
    for (int i = 0; i < BLOCKS; i++)
        CHECK_EQ(values[i], i + 1);
    CHECK_OK(MPI_File_close(&file));
}

static void atomic_mode_never_mixes_writes(void)
{
    enum {
        VALUES = 64
    };
    MPI_File file = fixture_open("atomic", "romio_ds_write=disable romio_ds_read=disable");
    int values[VALUES], flag;
    MPI_Datatype type;

    CHECK_OK(MPI_Type_vector(VALUES, 1, 2, MPI_INT, &type));
    CHECK_OK(MPI_File_set_view(file, 0, MPI_INT, fixture_commit(type), "native", MPI_INFO_NULL));
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_File_set_atomicity(file, 1));
    CHECK_OK(MPI_File_get_atomicity(file, &flag));
    CHECK(flag);
    for (int round = 0; round < 50; round++) {
        for (int i = 0; i < VALUES; i++)
            values[i] = round * test_size + test_rank;
        CHECK_OK(MPI_File_write_at_all(file, 0, values, VALUES, MPI_INT, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_File_read_at(file, 0, values, VALUES, MPI_INT, MPI_STATUS_IGNORE));
        for (int i = 0; i < VALUES; i++)
            CHECK_EQ(values[i], values[0]);
    }
    CHECK_OK(MPI_File_close(&file));
}

static const struct test_case cases[] = {
    TEST_CASE(random_views),
    TEST_CASE(subarrays_make_the_whole_array),
    TEST_CASE(overlapping_writes_keep_the_gap),
    TEST_CASE(sparse_access_skips_rounds),
    TEST_CASE(a_view_may_read_out_of_order),
    TEST_CASE(collectives_overlap),
    TEST_CASE(sieving_loses_no_neighbors_write),
    TEST_CASE(atomic_mode_never_mixes_writes),
};
TEST_MAIN(cases)
