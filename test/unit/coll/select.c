/* The selection table, and the hints that override it. */
#include "coll/algorithm/select.h"

#include "../expect.h"
#include "comm/communicator/comm.h"
#include "comm/object/info.h"

#include <limits.h>
#include <unistd.h>

/* clang-format off */
#define KNOMIAL \
    {"knomial", "tree", {BH_ALGORITHM_KNOMIAL, 2}}, \
    {"knomial4", "tree4", {BH_ALGORITHM_KNOMIAL, 4}}, \
    {"knomial64", "tree64", {BH_ALGORITHM_KNOMIAL, 64}}
#define LINEAR {"linear", "direct", {BH_ALGORITHM_LINEAR}}
#define CIRCULANT {"circulant", "sliced", {BH_ALGORITHM_CIRCULANT}}
#define RABENSEIFNER {"rabenseifner", "sliced", {BH_ALGORITHM_RABENSEIFNER}}
#define DOUBLING {"recursive_doubling", "doubling", {BH_ALGORITHM_RECURSIVE_DOUBLING}}
/* clang-format on */

struct algorithm {
    const char *name, *released_name;
    struct bh_choice choice;
};

/* What each type implements, as doc/collectives.md lists it. */
static const struct {
    const char *key;
    struct algorithm algorithms[5];
} types[BH_COLL_TYPES] = {
    [BH_COLL_TYPE_BARRIER] = {"bulkhead_barrier",
                              {KNOMIAL,
                               {"dissemination", "doubling", {BH_ALGORITHM_DISSEMINATION}}}},
    [BH_COLL_TYPE_BCAST] = {"bulkhead_bcast",
                            {KNOMIAL,
                             {"scatter_allgather", "sliced", {BH_ALGORITHM_SCATTER_ALLGATHER}}}},
    [BH_COLL_TYPE_GATHER] = {"bulkhead_gather", {KNOMIAL, LINEAR}},
    [BH_COLL_TYPE_SCATTER] = {"bulkhead_scatter", {KNOMIAL, LINEAR}},
    [BH_COLL_TYPE_ALLGATHER] = {"bulkhead_allgather",
                                {{"gather_bcast", "tree", {BH_ALGORITHM_GATHER_BCAST}},
                                 CIRCULANT,
                                 LINEAR}},
    [BH_COLL_TYPE_ALLTOALL] = {"bulkhead_alltoall",
                               {{"gather_scatter", "tree", {BH_ALGORITHM_GATHER_SCATTER}},
                                {"bruck", "doubling", {BH_ALGORITHM_BRUCK}},
                                LINEAR}},
    [BH_COLL_TYPE_REDUCE] = {"bulkhead_reduce", {KNOMIAL, RABENSEIFNER}},
    [BH_COLL_TYPE_ALLREDUCE] =
        {"bulkhead_allreduce",
         {{"reduce_bcast", "tree", {BH_ALGORITHM_REDUCE_BCAST}}, DOUBLING, RABENSEIFNER, LINEAR}},
    [BH_COLL_TYPE_REDUCE_SCATTER] = {"bulkhead_reduce_scatter",
                                     {{"reduce_scatterv", "tree", {BH_ALGORITHM_REDUCE_SCATTERV}},
                                      CIRCULANT,
                                      LINEAR}},
    [BH_COLL_TYPE_SCAN] = {"bulkhead_scan", {DOUBLING, {"chain", "chain", {BH_ALGORITHM_CHAIN}}}},
};

static bool equal(struct bh_choice a, struct bh_choice b)
{
    return a.algorithm == b.algorithm && a.radix == b.radix;
}

/* No hint names the widest tree. */
static bool is_valid(enum bh_coll_type type, struct bh_choice choice)
{
    for (const struct algorithm *each = types[type].algorithms; each->name != NULL; each++)
        if (equal(each->choice, choice) || (each->choice.radix == 64 && choice.radix == 256))
            return true;
    return false;
}

/* Every limit in the table is a power of two, or the largest value. */
static void check_all_byte_counts(const struct bh_team *team, enum bh_coll_type type)
{
    for (size_t power = 1; power != 0; power *= 2)
        for (size_t bytes = power - 1; bytes <= power + 1; bytes++)
            EXPECT(is_valid(type, bh_select(team, type, bytes)));
    EXPECT(is_valid(type, bh_select(team, type, SIZE_MAX)));
}

static void every_case_has_a_valid_choice(void)
{
    static const enum bh_locality localities[] = {BH_LOCALITY_NODE, BH_LOCALITY_NETWORK,
                                                  BH_LOCALITY_OVERSUBSCRIBED,
                                                  BH_LOCALITY_HEAVILY_OVERSUBSCRIBED};

    for (enum bh_coll_type type = 0; type < BH_COLL_TYPES; type++) {
        for (size_t i = 0; i < BH_COUNT_OF(localities); i++) {
            for (int64_t size = 1; size < INT_MAX; size += size < 130 ? 1 : size)
                check_all_byte_counts(&(struct bh_team){(int)size, .locality = localities[i]},
                                      type);
            check_all_byte_counts(&(struct bh_team){INT_MAX, .locality = localities[i]}, type);
        }
    }
}

static void limits_are_inclusive(void)
{
    struct bh_team team = {8, .locality = BH_LOCALITY_NETWORK};

    EXPECT(bh_select(&team, BH_COLL_TYPE_ALLREDUCE, 8192).algorithm ==
           BH_ALGORITHM_RECURSIVE_DOUBLING);
    EXPECT(bh_select(&team, BH_COLL_TYPE_ALLREDUCE, 8193).algorithm == BH_ALGORITHM_RABENSEIFNER);
    EXPECT(bh_select(&team, BH_COLL_TYPE_ALLTOALL, 8).algorithm == BH_ALGORITHM_LINEAR);
    team.size++;
    EXPECT(bh_select(&team, BH_COLL_TYPE_ALLTOALL, 8).algorithm == BH_ALGORITHM_BRUCK);
}

/* What the hint forces, which is BH_ALGORITHM_UNSET if it is ignored. Only rank 0 warns. */
static struct bh_choice hinted(enum bh_coll_type type, const char *value, int rank)
{
    struct bh_comm comm = {.rank = rank, .properties.hints = bh_info_create()};
    struct bh_choice forced[BH_COLL_TYPES];
    struct bh_team plain = {5, .locality = BH_LOCALITY_NODE}, team = plain;
    bool any;

    bh_info_set(comm.properties.hints, types[type].key, value);
    any = bh_select_read_hints(&comm, forced);
    EXPECT(any == (forced[type].algorithm != BH_ALGORITHM_UNSET));
    team.forced = forced;
    for (enum bh_coll_type other = 0; other < BH_COLL_TYPES; other++)
        EXPECT(equal(bh_select(&team, other, 8),
                     any && other == type ? forced[type] : bh_select(&plain, other, 8)));
    bh_info_destroy(comm.properties.hints);
    return forced[type];
}

static void check_value(enum bh_coll_type type, const char *value)
{
    struct bh_choice expected = {BH_ALGORITHM_UNSET};

    for (const struct algorithm *each = types[type].algorithms; each->name != NULL; each++)
        if (strcmp(value, each->name) == 0 || strcmp(value, each->released_name) == 0)
            expected = each->choice;
    EXPECT(equal(hinted(type, value, 1), expected));
}

static void each_hint_takes_its_own_values_only(void)
{
    for (enum bh_coll_type type = 0; type < BH_COLL_TYPES; type++) {
        for (enum bh_coll_type other = 0; other < BH_COLL_TYPES; other++) {
            for (const struct algorithm *each = types[other].algorithms; each->name != NULL;
                 each++) {
                check_value(type, each->name);
                check_value(type, each->released_name);
            }
        }
        check_value(type, "");
        check_value(type, "knomial3");
        check_value(type, "tree tree4");
    }
}

static void warning_is_as_released(void)
{
    FILE *log = tmpfile();
    int saved = dup(STDERR_FILENO);
    char text[512] = "";

    EXPECT(log != NULL && saved >= 0 && dup2(fileno(log), STDERR_FILENO) >= 0);
    hinted(BH_COLL_TYPE_ALLREDUCE, "bruck", 0);
    hinted(BH_COLL_TYPE_BCAST, "bruck", 1);
    hinted(BH_COLL_TYPE_SCAN, "ring", 0);
    EXPECT(dup2(saved, STDERR_FILENO) >= 0 && pread(fileno(log), text, sizeof text - 1, 0) > 0);
    EXPECT_TEXT(text,
                "bulkhead: ignoring the hint bulkhead_allreduce=bruck; use one of: tree "
                "doubling sliced direct \n"
                "bulkhead: ignoring the hint bulkhead_scan=ring; use one of: doubling chain \n");
    fclose(log);
    close(saved);
}

int main(void)
{
    every_case_has_a_valid_choice();
    limits_are_inclusive();
    each_hint_takes_its_own_values_only();
    warning_is_as_released();
    return 0;
}
