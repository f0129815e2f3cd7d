#include "cli/run/config/rank_file.h"

#include "cli/common/argv.h"
#include "cli/run/config/text_file.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Indexed by rank, with room for BH_MAX_RANKS; pages that are not touched cost nothing. */
struct ranks {
    const struct bh_hosts *pool;
    char **names, **cpu_lists;
    int count;
};

static int add_line(void *context, char *line)
{
    struct ranks *ranks = context;
    char *text = strsep(&line, "#"), *rest;
    const char *words[6];
    int count = 0, rank, index;

    for (; count < 6 && (words[count] = strtok_r(text, " \t=", &rest)) != NULL; text = NULL)
        count++;
    if (count == 0)
        return 0;
    if ((count != 3 && count != 5) || strcasecmp(words[0], "rank") != 0 ||
        !bh_parse_int(words[1], 0, BH_MAX_RANKS - 1, &rank) ||
        (count == 5 && strcasecmp(words[3], "slot") != 0 && strcasecmp(words[3], "slots") != 0))
        return bh_error(EINVAL, "this is not understood; write `rank 0=node1 slot=0-3`");
    if (ranks->names[rank] != NULL)
        return bh_error(EINVAL, "rank %d has a line already; keep one", rank);
    if (strncasecmp(words[2], "+n", 2) == 0) {
        if (!bh_parse_int(words[2] + 2, 0, ranks->pool->count - 1, &index))
            return bh_error(EINVAL, "%s is none of the %d hosts that are given; the first is +n0",
                            words[2], ranks->pool->count);
        words[2] = ranks->pool->hosts[index].name;
    }
    ranks->names[rank] = bh_strdup(words[2]);
    ranks->cpu_lists[rank] = count == 5 ? bh_strdup(words[4]) : NULL;
    ranks->count = BH_MAX(ranks->count, rank + 1);
    return 0;
}

int bh_rank_file_read(const char *path, const struct bh_hosts *pool, struct bh_hosts *hosts,
                      char ***cpu_lists)
{
    struct ranks ranks = {pool, bh_alloc(BH_MAX_RANKS * sizeof(char *)),
                          bh_alloc(BH_MAX_RANKS * sizeof(char *))};
    int error = bh_text_file_parse(path, add_line, &ranks);

    for (int rank = 0; rank < BH_MAX(ranks.count, 1); rank++) {
        if (error == 0 && ranks.names[rank] == NULL)
            error = bh_error(EINVAL, "%s lacks rank %d; add a line such as `rank %d=node1 slot=0`",
                             path, rank, rank);
        if (error == 0)
            error = bh_hosts_add(hosts, ranks.names[rank], 1, 0, BH_ALL_APPS);
        free(ranks.names[rank]);
    }
    free(ranks.names);
    *cpu_lists = ranks.cpu_lists;
    return error;
}
