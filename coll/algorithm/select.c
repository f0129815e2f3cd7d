#include "coll/algorithm/select.h"

#include "comm/communicator/comm.h"
#include "runtime/util/log.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#define KIB ((size_t)1024)
#define ANY_SIZE SIZE_MAX

enum {
    ANY_RANKS = INT_MAX,
    ONE_NODE = BH_LOCALITY_NODE,
    HEAVILY = BH_LOCALITY_HEAVILY_OVERSUBSCRIBED,
    OVERSUBSCRIBED = BH_LOCALITY_OVERSUBSCRIBED | HEAVILY,
    ANYWHERE = ONE_NODE | BH_LOCALITY_NETWORK | OVERSUBSCRIBED,
    /* Ranks that share a core pay a context switch for each level of a tree, which costs as much
     * as tens of small messages. */
    WIDE = 64,
    WIDEST = 256,
    MAX_RULES = 9,
    MAX_HINT_VALUES = 4
};

struct rule {
    int localities, max_ranks;
    size_t max_bytes;
    struct bh_choice choice;
};

/* The first rule that fits wins, and the last one of each type fits everything. */
/* clang-format off */
static const struct rule rules[BH_COLL_TYPES][MAX_RULES] = {
    /*   where           ranks up to bytes up to  algorithm and radix */
    [BH_COLL_TYPE_BARRIER] = {
        {ANYWHERE,       2,          ANY_SIZE,   {BH_ALGORITHM_DISSEMINATION}},
        {HEAVILY,        ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_KNOMIAL, WIDEST}},
        {OVERSUBSCRIBED, ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_KNOMIAL, WIDE}},
        {ANYWHERE,       ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_DISSEMINATION}},
    },
    [BH_COLL_TYPE_BCAST] = {
        {ANYWHERE,       2,          ANY_SIZE,   {BH_ALGORITHM_KNOMIAL, 2}},
        {HEAVILY,        ANY_RANKS,  KIB,        {BH_ALGORITHM_KNOMIAL, WIDEST}},
        {OVERSUBSCRIBED, ANY_RANKS,  2048 * KIB, {BH_ALGORITHM_KNOMIAL, WIDE}},
        {OVERSUBSCRIBED, ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_KNOMIAL, 4}},
        {ANYWHERE,       ANY_RANKS,  4 * KIB,    {BH_ALGORITHM_KNOMIAL, 4}},
        {ANYWHERE,       ANY_RANKS,  32 * KIB,   {BH_ALGORITHM_KNOMIAL, 2}},
        {ONE_NODE,       ANY_RANKS,  2048 * KIB, {BH_ALGORITHM_KNOMIAL, WIDE}}, /* the outbox */
        {ANYWHERE,       ANY_RANKS,  128 * KIB,  {BH_ALGORITHM_KNOMIAL, 2}},
        {ANYWHERE,       ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_SCATTER_ALLGATHER}},
    },
    [BH_COLL_TYPE_GATHER] = {
        {ANYWHERE,       8,          ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
        {OVERSUBSCRIBED, WIDE,       ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
        {ANYWHERE,       ANY_RANKS,  2 * KIB,    {BH_ALGORITHM_KNOMIAL, 4}},
        {ANYWHERE,       ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
    },
    [BH_COLL_TYPE_SCATTER] = {
        {ANYWHERE,       8,          ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
        {OVERSUBSCRIBED, WIDE,       ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
        {ANYWHERE,       ANY_RANKS,  2 * KIB,    {BH_ALGORITHM_KNOMIAL, 4}},
        {ANYWHERE,       ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
    },
    [BH_COLL_TYPE_ALLGATHER] = {
        {ANYWHERE,       2,          ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
        {OVERSUBSCRIBED, ANY_RANKS,  256 * KIB,  {BH_ALGORITHM_GATHER_BCAST}},
        {OVERSUBSCRIBED, 16,         ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
        {OVERSUBSCRIBED, ANY_RANKS,  1024 * KIB, {BH_ALGORITHM_GATHER_BCAST}},
        {OVERSUBSCRIBED, WIDE,       ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
        {ANYWHERE,       ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_CIRCULANT}},
    },
    [BH_COLL_TYPE_ALLTOALL] = {
        {ANYWHERE,       4,          ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
        {OVERSUBSCRIBED, WIDE,       KIB,        {BH_ALGORITHM_GATHER_SCATTER}},
        {ANYWHERE,       8,          ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
        {OVERSUBSCRIBED, WIDE,       ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
        {ANYWHERE,       ANY_RANKS,  256,        {BH_ALGORITHM_BRUCK}},
        {ANYWHERE,       ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
    },
    [BH_COLL_TYPE_REDUCE] = {
        {ANYWHERE,       2,          ANY_SIZE,   {BH_ALGORITHM_KNOMIAL, 2}},
        {HEAVILY,        ANY_RANKS,  KIB,        {BH_ALGORITHM_KNOMIAL, WIDEST}},
        {OVERSUBSCRIBED, ANY_RANKS,  32 * KIB,   {BH_ALGORITHM_KNOMIAL, WIDE}},
        {OVERSUBSCRIBED, ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_KNOMIAL, 4}},
        {ANYWHERE,       ANY_RANKS,  64 * KIB,   {BH_ALGORITHM_KNOMIAL, 2}},
        {ANYWHERE,       ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_RABENSEIFNER}},
    },
    [BH_COLL_TYPE_ALLREDUCE] = {
        {ONE_NODE,       2,          512 * KIB,  {BH_ALGORITHM_RECURSIVE_DOUBLING}},
        {ANYWHERE,       2,          128 * KIB,  {BH_ALGORITHM_RECURSIVE_DOUBLING}},
        {ANYWHERE,       2,          ANY_SIZE,   {BH_ALGORITHM_RABENSEIFNER}},
        {OVERSUBSCRIBED, ANY_RANKS,  64 * KIB,   {BH_ALGORITHM_REDUCE_BCAST}},
        {OVERSUBSCRIBED, 16,         ANY_SIZE,   {BH_ALGORITHM_RABENSEIFNER}},
        {OVERSUBSCRIBED, ANY_RANKS,  256 * KIB,  {BH_ALGORITHM_REDUCE_BCAST}},
        {ANYWHERE,       ANY_RANKS,  8 * KIB,    {BH_ALGORITHM_RECURSIVE_DOUBLING}},
        {ANYWHERE,       ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_RABENSEIFNER}},
    },
    [BH_COLL_TYPE_REDUCE_SCATTER] = {
        {ANYWHERE,       2,          ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
        {OVERSUBSCRIBED, ANY_RANKS,  64 * KIB,   {BH_ALGORITHM_REDUCE_SCATTERV}},
        {OVERSUBSCRIBED, 8,          ANY_SIZE,   {BH_ALGORITHM_LINEAR}},
        {ANYWHERE,       ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_CIRCULANT}},
    },
    [BH_COLL_TYPE_SCAN] = {
        {ANYWHERE,       3,          ANY_SIZE,   {BH_ALGORITHM_CHAIN}},
        {OVERSUBSCRIBED, ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_CHAIN}},
        {ANYWHERE,       ANY_RANKS,  256 * KIB,  {BH_ALGORITHM_RECURSIVE_DOUBLING}},
        {ANYWHERE,       ANY_RANKS,  ANY_SIZE,   {BH_ALGORITHM_CHAIN}},
    },
};
/* clang-format on */

struct bh_choice bh_select(const struct bh_team *team, enum bh_coll_type type, size_t bytes)
{
    const struct rule *rule = rules[type];

    if (bh_unlikely(team->forced != NULL) && team->forced[type].algorithm != BH_ALGORITHM_UNSET)
        return team->forced[type];
    while (!(rule->localities & team->locality) || team->size > rule->max_ranks ||
           bytes > rule->max_bytes)
        rule++;
    bh_assert(rule < rules[type] + MAX_RULES);
    return rule->choice;
}

struct hint_value {
    const char *name;
    const char *alias; /* NULL, or its spelling in release 0.1.0 */
    struct bh_choice choice;
};

/* clang-format off */
#define KNOMIAL_VALUES \
        {"knomial",            "tree",     {BH_ALGORITHM_KNOMIAL, 2}}, \
        {"knomial4",           "tree4",    {BH_ALGORITHM_KNOMIAL, 4}}, \
        {"knomial64",          "tree64",   {BH_ALGORITHM_KNOMIAL, WIDE}}

/* The algorithms of each type, and the values of its hint that force them. */
static const struct hint {
    const char *key;
    struct hint_value values[MAX_HINT_VALUES + 1]; /* end without a name */
} hints[BH_COLL_TYPES] = {
    [BH_COLL_TYPE_BARRIER] = {"bulkhead_barrier", {
        KNOMIAL_VALUES,
        {"dissemination",      "doubling", {BH_ALGORITHM_DISSEMINATION}},
    }},
    [BH_COLL_TYPE_BCAST] = {"bulkhead_bcast", {
        KNOMIAL_VALUES,
        {"scatter_allgather",  "sliced",   {BH_ALGORITHM_SCATTER_ALLGATHER}},
    }},
    [BH_COLL_TYPE_GATHER] = {"bulkhead_gather", {
        KNOMIAL_VALUES,
        {"linear",             "direct",   {BH_ALGORITHM_LINEAR}},
    }},
    [BH_COLL_TYPE_SCATTER] = {"bulkhead_scatter", {
        KNOMIAL_VALUES,
        {"linear",             "direct",   {BH_ALGORITHM_LINEAR}},
    }},
    [BH_COLL_TYPE_ALLGATHER] = {"bulkhead_allgather", {
        {"gather_bcast",       "tree",     {BH_ALGORITHM_GATHER_BCAST}},
        {"circulant",          "sliced",   {BH_ALGORITHM_CIRCULANT}},
        {"linear",             "direct",   {BH_ALGORITHM_LINEAR}},
    }},
    [BH_COLL_TYPE_ALLTOALL] = {"bulkhead_alltoall", {
        {"gather_scatter",     "tree",     {BH_ALGORITHM_GATHER_SCATTER}},
        {"bruck",              "doubling", {BH_ALGORITHM_BRUCK}},
        {"linear",             "direct",   {BH_ALGORITHM_LINEAR}},
    }},
    [BH_COLL_TYPE_REDUCE] = {"bulkhead_reduce", {
        KNOMIAL_VALUES,
        {"rabenseifner",       "sliced",   {BH_ALGORITHM_RABENSEIFNER}},
    }},
    [BH_COLL_TYPE_ALLREDUCE] = {"bulkhead_allreduce", {
        {"reduce_bcast",       "tree",     {BH_ALGORITHM_REDUCE_BCAST}},
        {"recursive_doubling", "doubling", {BH_ALGORITHM_RECURSIVE_DOUBLING}},
        {"rabenseifner",       "sliced",   {BH_ALGORITHM_RABENSEIFNER}},
        {"linear",             "direct",   {BH_ALGORITHM_LINEAR}},
    }},
    [BH_COLL_TYPE_REDUCE_SCATTER] = {"bulkhead_reduce_scatter", {
        {"reduce_scatterv",    "tree",     {BH_ALGORITHM_REDUCE_SCATTERV}},
        {"circulant",          "sliced",   {BH_ALGORITHM_CIRCULANT}},
        {"linear",             "direct",   {BH_ALGORITHM_LINEAR}},
    }},
    [BH_COLL_TYPE_SCAN] = {"bulkhead_scan", {
        {"recursive_doubling", "doubling", {BH_ALGORITHM_RECURSIVE_DOUBLING}},
        {"chain",              NULL,       {BH_ALGORITHM_CHAIN}},
    }},
};
/* clang-format on */

static struct bh_choice parse_hint(const struct hint *hint, const char *text)
{
    for (const struct hint_value *value = hint->values; value->name != NULL; value++)
        if (strcmp(text, value->name) == 0 ||
            (value->alias != NULL && strcmp(text, value->alias) == 0))
            return value->choice;
    return (struct bh_choice){BH_ALGORITHM_UNSET};
}

/* The message is released, so it lists the aliases. */
static void warn_of_unknown_value(const struct hint *hint, const char *text)
{
    char list[128] = "";

    for (const struct hint_value *value = hint->values; value->name != NULL; value++) {
        size_t used = strlen(list);

        (void)snprintf(list + used, sizeof list - used, "%s ",
                       value->alias != NULL ? value->alias : value->name);
    }
    bh_log("ignoring the hint %s=%s; use one of: %s", hint->key, text, list);
}

bool bh_select_read_hints(const struct bh_comm *comm, struct bh_choice forced[BH_COLL_TYPES])
{
    bool any = false;

    for (int type = 0; type < BH_COLL_TYPES; type++) {
        const char *text = bh_comm_hint(comm, hints[type].key);

        forced[type] =
            text != NULL ? parse_hint(&hints[type], text) : (struct bh_choice){BH_ALGORITHM_UNSET};
        if (forced[type].algorithm != BH_ALGORITHM_UNSET)
            any = true;
        else if (text != NULL && comm->rank == 0)
            warn_of_unknown_value(&hints[type], text);
    }
    return any;
}
