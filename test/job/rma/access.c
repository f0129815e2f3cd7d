/* What puts, gets and accumulates do to memory, on every flavor of window. */
#include "window.h"

enum {
    LARGE = 1200 << 10, /* more than a ring, and than the results that may be under way */
    SIDE = 70,
    PAIRS = 3000,
    ROUNDS = 30,
    WORDS = 3000
};

static void move_every_size(const struct window *window)
{
    static const int sizes[] = {0, 1, 2, 4, 8, 80, 81, 4080, 4081, 16368, 16369, 131056, LARGE - 3};
    int to = next_rank();
    char *out = test_alloc(LARGE), *back = test_alloc(LARGE);

    for (size_t i = 0; i < TEST_COUNT_OF(sizes); i++) {
        int size = sizes[i];

        test_fill(out, (size_t)size, 100 * i + (size_t)test_rank);
        fence(window);
        CHECK_OK(MPI_Put(out, size, MPI_BYTE, to, at(window, to, 3), size, MPI_BYTE, window->win));
        fence(window);
        CHECK_PATTERN(window->memory + 3, (size_t)size, 100 * i + (size_t)previous_rank());
        CHECK(window->memory[2] == 0 && (size + 3 == LARGE || window->memory[size + 3] == 0));
        CHECK_OK(MPI_Get(back, size, MPI_BYTE, to, at(window, to, 3), size, MPI_BYTE, window->win));
        fence(window);
        CHECK_PATTERN(back, (size_t)size, 100 * i + (size_t)test_rank);
    }
    free(out);
    free(back);
}

static void every_size(void)
{
    with_each_flavor(LARGE, move_every_size);
}

/* A type of ints that do not overlap, with some depth, gaps and negative strides. */
static MPI_Datatype random_type(uint64_t *seed, int depth)
{
    int count = 2 + (int)(test_random(seed) % 9), lengths[10], places[10], place = 0;
    MPI_Datatype inner = depth == 0 ? MPI_INT : random_type(seed, depth - 1), type;
    int length = 1 + (int)(test_random(seed) % 2);

    for (int i = 0; i < count; i++) {
        lengths[i] = (int)(test_random(seed) % 3) + (i == 0);
        places[i] = place + (int)(test_random(seed) % 2);
        place = places[i] + lengths[i];
    }
    if (test_random(seed) % 2 == 0)
        CHECK_OK(MPI_Type_indexed(count, lengths, places, inner, &type));
    else
        CHECK_OK(MPI_Type_vector(count, length, test_random(seed) % 4 == 0 ? -3 : 3, inner, &type));
    if (depth > 0)
        CHECK_OK(MPI_Type_free(&inner));
    return type;
}

/* The reference is MPI_Unpack into a copy of the target's memory. */
static void move_through_a_type(const struct window *window, uint64_t seed)
{
    MPI_Datatype type = random_type(&seed, (int)(seed % 3));
    int to = next_rank(), size, count, ints, position = 0;
    int *values = test_alloc(LARGE), *old = test_alloc(LARGE);
    char *expected = test_alloc(LARGE);
    MPI_Aint lb, extent, start;

    CHECK_OK(MPI_Type_commit(&type));
    CHECK_OK(MPI_Type_size(type, &size));
    CHECK_OK(MPI_Type_get_extent(type, &lb, &extent));
    count = (int)(LARGE / 4 / extent);
    ints = count * size / (int)sizeof(int);
    start = at(window, to, 32) - lb;
    for (int i = 0; i < ints; i++)
        values[i] = i + 1;
    memset(window->memory, 0, LARGE);
    fence(window);
    CHECK_OK(MPI_Put(values, ints, MPI_INT, to, start, count, type, window->win));
    fence(window);
    CHECK_OK(MPI_Get_accumulate(values, ints, MPI_INT, old, ints, MPI_INT, to, start, count, type,
                                MPI_SUM, window->win));
    fence(window);
    CHECK(ints > 0 && memcmp(old, values, LARGE) == 0);
    CHECK_OK(MPI_Get(old, ints, MPI_INT, to, start, count, type, window->win));
    for (int i = 0; i < ints; i++)
        values[i] *= 2;
    CHECK_OK(MPI_Unpack(values, LARGE, &position, expected + 32 - lb, count, type, test_comm));
    CHECK_OK(MPI_Type_free(&type)); /* while the get is under way */
    fence(window);
    CHECK(memcmp(old, values, LARGE) == 0 && memcmp(window->memory, expected, LARGE) == 0);
    free(values);
    free(old);
    free(expected);
}

static void move_through_types(const struct window *window)
{
    for (uint64_t seed = 1; seed <= 3; seed++)
        move_through_a_type(window, 3 * (uint64_t)window->flavor + seed);
}

static void derived_target_types(void)
{
    with_each_flavor(LARGE, move_through_types);
}

static void transpose(const struct window *window)
{
    static int matrix[SIDE * SIDE], back[SIDE * SIDE];
    int to = next_rank();
    MPI_Datatype column, transposed;

    for (int i = 0; i < SIDE * SIDE; i++)
        matrix[i] = i;
    CHECK_OK(MPI_Type_vector(SIDE, 1, SIDE, MPI_INT, &column));
    CHECK_OK(MPI_Type_create_hvector(SIDE, 1, sizeof(int), column, &transposed));
    CHECK_OK(MPI_Type_commit(&transposed));
    fence(window);
    CHECK_OK(MPI_Accumulate(matrix, 1, transposed, to, at(window, to, 0), SIDE * SIDE, MPI_INT,
                            MPI_REPLACE, window->win));
    fence(window);
    CHECK_OK(
        MPI_Get(back, 1, transposed, to, at(window, to, 0), SIDE * SIDE, MPI_INT, window->win));
    fence(window);
    for (int i = 0; i < SIDE * SIDE; i++)
        CHECK_EQ(((int *)(void *)window->memory)[i], i % SIDE * SIDE + i / SIDE);
    CHECK(memcmp(back, matrix, sizeof matrix) == 0);
    CHECK_OK(MPI_Type_free(&column));
    CHECK_OK(MPI_Type_free(&transposed));
}

static void derived_origin_types(void)
{
    with_each_flavor(sizeof(int) * SIDE * SIDE, transpose);
}

struct pair {
    short value;
    int index;
};

/* A pair has a hole, so a command's segments can end inside an element. */
static void find_maxima(const struct window *window)
{
    static struct pair pairs[PAIRS];
    const struct pair *result = (void *)window->memory;

    for (int i = 0; i < PAIRS; i++)
        pairs[i] = (struct pair){(short)(1 + (i + test_rank) % test_size), test_rank};
    fence(window);
    CHECK_OK(MPI_Accumulate(pairs, PAIRS, MPI_SHORT_INT, 0, at(window, 0, 0), PAIRS, MPI_SHORT_INT,
                            MPI_MAXLOC, window->win));
    fence(window);
    for (int i = 0; i < PAIRS && test_rank == 0; i++) {
        CHECK_EQ(result[i].value, test_size);
        CHECK_EQ(result[i].index, test_size - 1 - i % test_size);
    }
}

static void pair_types(void)
{
    with_each_flavor(PAIRS * sizeof(struct pair), find_maxima);
}

/* Accumulates of one origin are applied in order, without a flush between them. */
static void apply_in_order(const struct window *window)
{
    static const struct {
        MPI_Op op;
        int64_t operand, after;
    } steps[] = {{MPI_REPLACE, 12, 12}, {MPI_SUM, 5, 17},   {MPI_PROD, 3, 51}, {MPI_MIN, 44, 44},
                 {MPI_MAX, 45, 45},     {MPI_BAND, 60, 44}, {MPI_BOR, 3, 47},  {MPI_BXOR, 10, 37},
                 {MPI_NO_OP, 9, 37},    {MPI_LAND, 7, 1},   {MPI_LXOR, 1, 0},  {MPI_LOR, 4, 1}};
    int64_t old[TEST_COUNT_OF(steps)], wrong = 2, right = 1, swapped = 99, seen[2];
    int to = next_rank();
    MPI_Aint start = at(window, to, 0);

    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, to, 0, window->win));
    for (size_t i = 0; i < TEST_COUNT_OF(steps); i++)
        CHECK_OK(MPI_Fetch_and_op(&steps[i].operand, &old[i], MPI_INT64_T, to, start, steps[i].op,
                                  window->win));
    CHECK_OK(MPI_Compare_and_swap(&wrong, &wrong, &seen[0], MPI_INT64_T, to, start, window->win));
    CHECK_OK(MPI_Compare_and_swap(&swapped, &right, &seen[1], MPI_INT64_T, to, start, window->win));
    CHECK_EQ(fetch_word(window, to, 0, MPI_NO_OP, 0), swapped);
    CHECK_OK(MPI_Win_unlock(to, window->win));
    for (size_t i = 0; i < TEST_COUNT_OF(steps); i++)
        CHECK_EQ(old[i], i == 0 ? 0 : steps[i - 1].after);
    CHECK(seen[0] == 1 && seen[1] == 1);
}

static void every_operator(void)
{
    with_each_flavor(8, apply_in_order);
}

/* Long accumulates, fetches and swaps of all ranks meet on word 0 of rank 0. */
static void add_concurrently(const struct window *window)
{
    static int64_t ones[WORDS];
    int64_t seen, last = -1, expected, desired;

    for (int i = 0; i < WORDS; i++)
        ones[i] = 1;
    CHECK_OK(MPI_Win_lock_all(0, window->win));
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_OK(MPI_Accumulate(ones, WORDS, MPI_INT64_T, 0, at(window, 0, 0), WORDS, MPI_INT64_T,
                                MPI_SUM, window->win));
        seen = fetch_word(window, 0, 0, MPI_SUM, 1);
        CHECK(seen > last);
        last = seen;
        do {
            expected = seen;
            desired = seen + 1;
            CHECK_OK(MPI_Compare_and_swap(&desired, &expected, &seen, MPI_INT64_T, 0,
                                          at(window, 0, 0), window->win));
            CHECK_OK(MPI_Win_flush_local(0, window->win));
        } while (seen != expected);
    }
    CHECK_OK(MPI_Win_unlock_all(window->win));
    fence(window);
    for (size_t i = 0; i < WORDS && test_rank == 0; i++)
        CHECK_EQ(own_word(window, 8 * i), (i == 0 ? 3 : 1) * ROUNDS * test_size);
}

static void accumulates_are_atomic(void)
{
    with_each_flavor(sizeof(int64_t) * WORDS, add_concurrently);
}

static void use_requests(const struct window *window)
{
    int64_t *data = test_alloc(LARGE), *old = test_alloc(LARGE);
    int to = next_rank(), count = LARGE / 8;
    MPI_Aint start = at(window, to, 0);
    MPI_Datatype type = MPI_INT64_T;
    MPI_Win win = window->win;
    MPI_Request requests[2];

    for (int i = 0; i < count; i++)
        data[i] = i;
    CHECK_OK(MPI_Win_lock_all(0, win));
    CHECK_OK(MPI_Rput(data, count, type, to, start, count, type, win, requests));
    CHECK_OK(MPI_Wait(requests, MPI_STATUS_IGNORE));
    for (int i = 0; i < count; i++) /* the buffer is free */
        data[i] = 1;
    CHECK_OK(MPI_Win_flush(to, win));
    CHECK_OK(MPI_Raccumulate(data, count, type, to, start, count, type, MPI_SUM, win, requests));
    CHECK_OK(MPI_Rget_accumulate(data, count, type, old, count, type, to, start, count, type,
                                 MPI_SUM, win, &requests[1]));
    CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    CHECK_OK(MPI_Win_flush_all(win));
    CHECK_OK(MPI_Rget(data, count, type, to, start, count, type, win, &requests[0]));
    CHECK_OK(MPI_Rget(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, 0, MPI_INT, win, &requests[1]));
    for (int done = 0; !done;)
        CHECK_OK(MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE));
    for (int i = 0; i < count; i++)
        CHECK(old[i] == i + 1 && data[i] == i + 2);
    CHECK_OK(MPI_Win_unlock_all(win));
    free(data);
    free(old);
}

static void request_based(void)
{
    with_each_flavor(LARGE, use_requests);
}

static void issue_many(const struct window *window)
{
    static int64_t values[WORDS], back[WORDS];

    fence(window);
    for (size_t i = 0; i < WORDS; i++) {
        values[i] = (int64_t)i * 7 + window->flavor;
        CHECK_OK(put_word(window, next_rank(), 8 * i, &values[i]));
    }
    fence(window);
    for (size_t i = 0; i < WORDS; i++)
        CHECK_OK(get_word(window, next_rank(), 8 * i, &back[i]));
    fence(window);
    CHECK(memcmp(back, values, sizeof values) == 0);
    CHECK(memcmp(window->memory, values, sizeof values) == 0);
}

static void many_small(void)
{
    with_each_flavor(sizeof(int64_t) * WORDS, issue_many);
}

/* Each rank has its own size and unit. */
static void displacement_units(void)
{
    int unit = 4 * (1 + test_rank), value = 40 + test_rank, *memory;
    MPI_Win win;

    CHECK_OK(MPI_Win_allocate_c((MPI_Aint)3 * unit, unit, MPI_INFO_NULL, test_comm, &memory, &win));
    CHECK_OK(MPI_Win_fence(0, win));
    CHECK_OK(MPI_Put_c(&value, 1, MPI_INT, next_rank(), 2, 1, MPI_INT, win));
    CHECK_OK(MPI_Win_fence(0, win));
    CHECK_EQ(memory[unit / 2], 40 + previous_rank());
    CHECK_OK(MPI_Win_free(&win));
}

static const struct test_case cases[] = {
    TEST_CASE(every_size),    TEST_CASE(derived_target_types), TEST_CASE(derived_origin_types),
    TEST_CASE(pair_types),    TEST_CASE(every_operator),       TEST_CASE(accumulates_are_atomic),
    TEST_CASE(request_based), TEST_CASE(many_small),           TEST_CASE(displacement_units),
};
TEST_MAIN(cases)
