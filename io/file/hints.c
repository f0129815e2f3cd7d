#include "io/file/hints.h"

#include "coll/algorithm/hierarchy.h"
#include "runtime/util/log.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* On one node the exchange and the system call find the data in the cache. Between nodes, file
     * servers want large requests. */
    NODE_BUFFER_SIZE = 1 << 20,
    NETWORK_BUFFER_SIZE = 16 << 20,
    MAX_BUFFER_SIZE = 1 << 30,
    MIN_AGGREGATORS = 4 /* one core cannot copy as fast as a node can write */
};

static const struct {
    const char *key;
    int64_t low, high; /* of a number */
} table[BH_FILE_HINTS] = {
    [BH_HINT_BUFFER_SIZE] = {"cb_buffer_size", 1, MAX_BUFFER_SIZE},
    [BH_HINT_AGGREGATORS] = {"cb_nodes", 1, INT32_MAX},
    [BH_HINT_STRIPE_SIZE] = {"striping_unit", 1, MAX_BUFFER_SIZE},
    [BH_HINT_PERMISSIONS] = {"file_perm", 0, 07777},
    [BH_HINT_COLLECTIVE_READ] = {"romio_cb_read"},
    [BH_HINT_COLLECTIVE_WRITE] = {"romio_cb_write"},
    [BH_HINT_SIEVE_READ] = {"romio_ds_read"},
    [BH_HINT_SIEVE_WRITE] = {"romio_ds_write"},
};

static const char *const switches[][2] = {[BH_HINT_AUTOMATIC] = {"automatic", "auto"},
                                          [BH_HINT_ENABLE] = {"enable", "true"},
                                          [BH_HINT_DISABLE] = {"disable", "false"}};

static int64_t parse_switch(const char *text)
{
    char word[16], rest;

    if (sscanf(text, "%15s %c", word, &rest) != 1)
        return BH_HINT_UNSET;
    for (size_t i = 0; i < BH_COUNT_OF(switches); i++)
        if (strcasecmp(word, switches[i][0]) == 0 || strcasecmp(word, switches[i][1]) == 0)
            return (int64_t)i;
    return BH_HINT_UNSET;
}

/* A size may end in K, M or G. */
static int64_t parse_number(enum bh_file_hint hint, const char *text)
{
    static const char units[] = "KMG";
    char *end;
    int64_t value = strtoll(text, &end, hint == BH_HINT_PERMISSIONS ? 8 : 10);
    const char *unit = end > text && *end != '\0' ? strchr(units, toupper((uint8_t)*end)) : NULL;

    if (unit != NULL && value >= 0 && value <= table[hint].high) {
        value <<= 10 * (unit - units + 1);
        end++;
    }
    return end == text || end[strspn(end, " \t\r\n")] != '\0' || value < table[hint].low ||
                   value > table[hint].high
               ? BH_HINT_UNSET
               : value;
}

static int64_t parse(const struct bh_info *info, enum bh_file_hint hint, const char *key,
                     bool warns)
{
    const char *text = bh_info_get(info, key);
    bool is_switch = hint >= BH_HINT_COLLECTIVE_READ;
    int64_t value;

    if (text == NULL)
        return BH_HINT_UNSET;
    value = is_switch ? parse_switch(text) : parse_number(hint, text);
    if (value == BH_HINT_UNSET && warns)
        bh_log("ignoring the file hint %s=%s, which is not %s", key, text,
               is_switch                     ? "enable, disable or automatic"
               : hint == BH_HINT_PERMISSIONS ? "an octal mode such as 0640"
                                             : "a number from 1 to 1G");
    return value;
}

void bh_file_hints_parse(const struct bh_info *info, bool warns, int64_t values[BH_FILE_HINTS])
{
    int64_t both = parse(info, BH_HINT_COLLECTIVE_READ, "collective_buffering", warns);

    for (int hint = 0; hint < BH_FILE_HINTS; hint++)
        values[hint] = parse(info, hint, table[hint].key, warns);
    /* The standard's "true" allows collective buffering, and does not demand it. */
    for (int hint = BH_HINT_COLLECTIVE_READ; hint <= BH_HINT_COLLECTIVE_WRITE; hint++)
        if (values[hint] == BH_HINT_UNSET)
            values[hint] = both == BH_HINT_ENABLE ? BH_HINT_AUTOMATIC : both;
}

/* The first rank of each node, then the second of each, and so on. */
static void choose_aggregators(struct bh_file_hints *hints, struct bh_comm *comm, int count)
{
    const struct bh_nodes *nodes =
        hints->node_count > 1 ? bh_coll_hierarchy_of(comm)->local.nodes : NULL;

    hints->values[BH_HINT_AGGREGATORS] = count = BH_MIN(count, comm->size);
    hints->aggregators = bh_realloc(hints->aggregators, (size_t)count * sizeof(int));
    for (int i = 0; nodes == NULL && i < count; i++)
        hints->aggregators[i] = (int)((int64_t)i * comm->size / count);
    for (int level = 0, i = 0; nodes != NULL && i < count; level++) {
        for (int k = 0; k < nodes->run_count && i < count; k++) {
            const struct bh_node_run *run = &nodes->runs[k];
            int rank = run->rank + level - run->local_rank;

            if (rank >= run->rank && rank < (k + 1 < nodes->run_count ? run[1].rank : comm->size))
                hints->aggregators[i++] = rank;
        }
    }
}

static int count_nodes(struct bh_comm *comm)
{
    const struct bh_nodes *nodes = bh_coll_hierarchy_of(comm)->local.nodes;

    for (int rank = 0; rank < comm->size; rank++)
        if (!bh_peer_is_on_this_node(bh_comm_peer(comm, rank)))
            return nodes != NULL ? nodes->leaders.size : comm->size;
    return 1;
}

void bh_file_hints_init(struct bh_file_hints *hints, struct bh_comm *comm)
{
    int nodes = count_nodes(comm);

    *hints = (struct bh_file_hints){
        {[BH_HINT_BUFFER_SIZE] = nodes == 1 ? NODE_BUFFER_SIZE : NETWORK_BUFFER_SIZE,
         [BH_HINT_STRIPE_SIZE] = BH_HINT_UNSET,
         [BH_HINT_PERMISSIONS] = BH_HINT_UNSET},
        nodes};
    choose_aggregators(hints, comm, (MIN_AGGREGATORS + nodes - 1) / nodes * nodes);
}

void bh_file_hints_destroy(struct bh_file_hints *hints)
{
    free(hints->aggregators);
}

void bh_file_hints_apply(struct bh_file_hints *hints, struct bh_comm *comm,
                         const int64_t values[BH_FILE_HINTS])
{
    for (int hint = 0; hint < BH_FILE_HINTS; hint++)
        if (values[hint] != BH_HINT_UNSET)
            hints->values[hint] = values[hint];
    if (values[BH_HINT_AGGREGATORS] != BH_HINT_UNSET)
        choose_aggregators(hints, comm, (int)values[BH_HINT_AGGREGATORS]);
}

void bh_file_hints_export(const struct bh_file_hints *hints, struct bh_info *info)
{
    const int64_t *values = hints->values;

    for (int hint = 0; hint < BH_FILE_HINTS; hint++) {
        char number[24];

        if (values[hint] == BH_HINT_UNSET)
            continue;
        snprintf(number, sizeof number, hint == BH_HINT_PERMISSIONS ? "%04llo" : "%llu",
                 (unsigned long long)values[hint]);
        bh_info_set(info, table[hint].key,
                    hint >= BH_HINT_COLLECTIVE_READ ? switches[values[hint]][0] : number);
    }
    bh_info_set(info, "collective_buffering",
                values[BH_HINT_COLLECTIVE_READ] == BH_HINT_DISABLE &&
                        values[BH_HINT_COLLECTIVE_WRITE] == BH_HINT_DISABLE
                    ? "false"
                    : "true");
}
