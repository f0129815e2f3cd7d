#include "cli/run/config/policy.h"

#include "cli/common/argv.h"
#include "cli/run/config/hosts.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool is(const char *word, const char *name)
{
    return word != NULL && strcasecmp(word, name) == 0;
}

/* What follows `key` in `word`, or NULL. */
static char *value_of(char *word, const char *key)
{
    return strncasecmp(word, key, strlen(key)) == 0 ? word + strlen(key) : NULL;
}

static bool parse_count(const char *word, int32_t *count)
{
    return word != NULL && bh_parse_int(word, 1, BH_MAX_RANKS, count);
}

static bool parse_level(const char *word, int32_t *level)
{
    static const struct {
        const char *name;
        enum bh_level level;
    } levels[] = {{"hwthread", BH_LEVEL_HWTHREAD}, {"rr", BH_LEVEL_HWTHREAD},
                  {"core", BH_LEVEL_CORE},         {"l1cache", BH_LEVEL_L1},
                  {"l2cache", BH_LEVEL_L2},        {"l3cache", BH_LEVEL_L3},
                  {"numa", BH_LEVEL_NUMA},         {"package", BH_LEVEL_PACKAGE},
                  {"socket", BH_LEVEL_PACKAGE},    {"machine", BH_LEVEL_MACHINE},
                  {"board", BH_LEVEL_MACHINE},     {"gpu", BH_LEVEL_GPU}};

    for (size_t i = 0; i < BH_COUNT_OF(levels); i++) {
        if (is(word, levels[i].name)) {
            *level = levels[i].level;
            return true;
        }
    }
    return false;
}

static int reject_choice(const char *choices)
{
    char text[256] = "", *end = text;

    for (; *choices != '\0'; choices++)
        end = *choices == ' ' ? stpcpy(end, ", ") : mempcpy(end, choices, 1);
    return bh_error(EINVAL, "is not valid; choose one of: %s", text);
}

static void split_cpu_list(struct bh_policy *policy, char *list, const char *prefix)
{
    while (list != NULL) {
        char *item = bh_format("%s%s", prefix, strsep(&list, ","));

        for (char *plus; (plus = strchr(item, '+')) != NULL;)
            *plus = ',';
        bh_argv_add(&policy->cpu_lists, item);
        free(item);
    }
}

static bool parse_ppr(struct bh_policy *policy, char **rest)
{
    int32_t count;

    if (!parse_count(strsep(rest, ":"), &count))
        return false;

    const char *object = strsep(rest, ":");

    if (is(object, "node")) {
        policy->per_host = count;
        return true;
    }
    policy->binding.per_object = count;
    return parse_level(object, &policy->binding.map);
}

static bool parse_map_modifier(struct bh_policy *policy, char *word, bool is_rank_file)
{
    struct bh_binding_policy *binding = &policy->binding;

    if (value_of(word, "PE=") != NULL)
        return parse_count(value_of(word, "PE="), &binding->cpus_per_rank);
    if (value_of(word, "FILE=") != NULL && (is_rank_file || policy->is_sequential))
        *(is_rank_file ? &policy->rank_file : &policy->host_file) =
            bh_strdup(value_of(word, "FILE="));
    else if (value_of(word, "PE-LIST=") != NULL)
        policy->cpu_list = bh_strdup(value_of(word, "PE-LIST="));
    else if (is(word, "ORDERED") && policy->cpu_list != NULL)
        split_cpu_list(policy, policy->cpu_list, "");
    else if (is(word, "SPAN"))
        policy->map = BH_ORDER_SPAN;
    else if (is(word, "OVERSUBSCRIBE"))
        binding->may_overload = true;
    else if (is(word, "NOOVERSUBSCRIBE"))
        policy->no_oversubscribe = true;
    else if (is(word, "NOLOCAL"))
        policy->no_local = true;
    else if (is(word, "HWTCPUS") || is(word, "CORECPUS"))
        binding->uses_hwthreads = is(word, "HWTCPUS");
    else
        return is(word, "INHERIT") || is(word, "NOINHERIT") ||
               parse_count(word, &binding->map_width);
    return true;
}

static int parse_map(struct bh_policy *policy, char *rest)
{
    char *word = strsep(&rest, ":");
    bool is_rank_file = is(word, "rankfile");

    if (is(word, "slot") || is(word, "node"))
        policy->map = is(word, "slot") ? BH_ORDER_SLOT : BH_ORDER_NODE;
    else if (is(word, "seq"))
        policy->is_sequential = true;
    else if (is(word, "ppr") && !parse_ppr(policy, &rest))
        return bh_error(EINVAL, "is not ppr:COUNT:OBJECT; try ppr:2:package or ppr:8:node");
    else if (value_of(word, "PE-LIST=") != NULL || value_of(word, "PE=") != NULL)
        return parse_map_modifier(policy, word, false) &&
                       (rest == NULL || parse_map_modifier(policy, rest, false))
                   ? 0
                   : reject_choice(BH_MAP_CHOICES);
    else if (!is(word, "ppr") && !is_rank_file && *word != '\0' &&
             !parse_level(word, &policy->binding.map))
        return reject_choice(BH_MAP_CHOICES);
    while (rest != NULL) {
        word = strsep(&rest, strchr(rest, '-') == NULL && strchr(rest, '/') == NULL ? ":," : ":");
        if (!parse_map_modifier(policy, word, is_rank_file))
            return bh_error(EINVAL,
                            "has the modifier `%s`; choose from: PE=2, SPAN, OVERSUBSCRIBE, "
                            "NOOVERSUBSCRIBE, NOLOCAL, HWTCPUS, CORECPUS",
                            word);
    }
    if (is_rank_file && policy->rank_file == NULL)
        return bh_error(EINVAL, "names no file; try rankfile:file=ranks.txt");
    return 0;
}

static int parse_bind(struct bh_policy *policy, char *rest)
{
    struct bh_binding_policy *binding = &policy->binding;
    const char *word = strsep(&rest, ":");

    if (is(word, "user") && rest != NULL) {
        split_cpu_list(policy, rest, "P");
        return 0;
    }
    if (is(word, "auto") || is(word, "none"))
        binding->bind = is(word, "auto") ? BH_LEVEL_AUTO : BH_LEVEL_NONE;
    else if (!parse_level(word, &binding->bind))
        return reject_choice(BH_BIND_CHOICES);
    while ((word = strsep(&rest, ":,")) != NULL) {
        if (is(word, "overload-allowed") || is(word, "overload"))
            binding->may_overload = true;
        else if (!is(word, "if-supported") && !parse_count(word, &binding->bind_width))
            return bh_error(EINVAL,
                            "has the modifier `%s`; choose a count, overload-allowed or "
                            "if-supported",
                            word);
    }
    return 0;
}

static int parse_copy(int (*parse)(struct bh_policy *, char *), struct bh_policy *policy,
                      const char *value)
{
    char *copy = bh_strdup(value);
    int error = parse(policy, copy);

    free(copy);
    return error;
}

int bh_policy_parse_map(struct bh_policy *policy, const char *value)
{
    return parse_copy(parse_map, policy, value);
}

int bh_policy_parse_bind(struct bh_policy *policy, const char *value)
{
    return parse_copy(parse_bind, policy, value);
}

/* Open MPI 4 also ranks by an object: cores in order, and larger ones round-robin. */
int bh_policy_parse_rank(struct bh_policy *policy, const char *value)
{
    int32_t level = BH_LEVEL_AUTO;

    if (is(value, "node") || is(value, "span"))
        policy->rank = is(value, "node") ? BH_ORDER_NODE : BH_ORDER_SPAN;
    else if (is(value, "slot") || is(value, "fill") || parse_level(value, &level))
        policy->rank = BH_ORDER_SLOT;
    else
        return reject_choice(BH_RANK_CHOICES);
    policy->binding.alternates =
        !is(value, "fill") && level != BH_LEVEL_CORE && level != BH_LEVEL_HWTHREAD;
    return 0;
}
