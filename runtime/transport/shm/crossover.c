#include "runtime/transport/shm/crossover.h"

#include "runtime/util/log.h"
#include "runtime/util/procfs.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

enum {
    KIB = 1024,
    LONGEST_LINE = 1024,
    USUAL_LEVEL1 = 32 * KIB,
    USUAL_LEVEL2 = 1024 * KIB,
    ZEN5_FAMILY = 0x1a
};

size_t bh_crossovers[BH_CROSSOVERS];
bool bh_claims_replies;

/* Each is a share of a core's cache, rounded down to a power of two. AMD processors have shares of
 * their own: CMA is slower there, prefetches make 4 to 64 KiB take half as long again, and a line
 * is written faster once it has left the reader's cache, or past the caches. */
/* clang-format off */
static const struct row {
    const char *name;
    struct share { int level, divisor; } usual, amd; /* level 0 for none */
    int64_t least;
} table[BH_CROSSOVERS] = {
    /* A piece and its source fit in the first level together. */
    [BH_EAGER_LIMIT]                = {"eager_limit",                {1, 2},  {1, 2}, 0},
    [BH_FRAGMENT_SIZE]              = {"fragment_size",              {1, 2},  {1, 2}, KIB},
    [BH_LONG_FRAGMENT_SIZE]         = {"long_fragment_size",         {0, 1},  {2, 16}, 0},
    /* A second copy is cheap while source, copy and target all stay in a cache. */
    [BH_COPY_LIMIT]                 = {"copy_limit",                 {2, 3},  {3, 2}, 0},
    [BH_RESEND_COPY_LIMIT]          = {"resend_copy_limit",          {1, 2},  {3, 2}, KIB},
    [BH_PREFETCH_SIZE]              = {"prefetch_size",              {2, 16}, {0, 1}, 0},
    /* A larger ring pushes the program's data out of the second level. */
    [BH_RING_LIMIT]                 = {"ring_limit",                 {2, 2},  {0, 1}, 0},
    [BH_STREAMING_SIZE]             = {"streaming_size",             {0, 1},  {1, 8}, 0},
    [BH_OVERSUBSCRIBED_EAGER_LIMIT] = {"oversubscribed_eager_limit", {1, 2},  {1, 2}, 0},
    [BH_OVERSUBSCRIBED_COPY_LIMIT]  = {"oversubscribed_copy_limit",  {2, 16}, {2, 2}, 0},
};
/* clang-format on */

const char *bh_crossover_name(enum bh_crossover crossover)
{
    return table[crossover].name;
}

void bh_crossovers_derive(size_t level1, size_t level2, size_t level3, bool is_amd)
{
    size_t caches[] = {0, level1 >= USUAL_LEVEL1 / 4 ? level1 : USUAL_LEVEL1,
                       level2 >= USUAL_LEVEL1 ? level2 : USUAL_LEVEL2, level3};

    caches[3] = BH_MAX(caches[3], caches[2]);
    for (int i = 0; i < BH_CROSSOVERS; i++) {
        const struct share *share = is_amd ? &table[i].amd : &table[i].usual;
        size_t size = caches[share->level] / (size_t)share->divisor;

        bh_crossovers[i] = size > 0 ? (size_t)1 << (63 - __builtin_clzll(size)) : 0;
    }
}

static char *trim(char *text)
{
    static const char blanks[] = " \t\r\n", byte_order_mark[] = "\xef\xbb\xbf";
    size_t length;

    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    text += strspn(text, blanks);
    for (length = strlen(text); length > 0 && strchr(blanks, text[length - 1]) != NULL;)
        text[--length] = '\0';
    return text;
}

/* Returns what is wrong with the line, or NULL. */
static const char *parse_line(char *line, size_t values[BH_CROSSOVERS])
{
    char *key, *value;
    int64_t size;

    line[strcspn(line, "#")] = '\0';
    value = strchr(line, '=');
    if (value == NULL)
        return *trim(line) == '\0' ? NULL : "is not of the form `key = size`";
    *value++ = '\0';
    key = trim(line);
    for (int i = 0; i < BH_CROSSOVERS; i++) {
        if (strcasecmp(key, table[i].name) != 0)
            continue;
        if (!bh_parse_size(trim(value), &size))
            return "has no size; try 16K or 1M";
        if (size < table[i].least)
            return "has too small a size; the least is 1K";
        values[i] = (size_t)size;
        return NULL;
    }
    return "has an unknown key; `bulkhead tune` writes all of them";
}

int bh_crossovers_read(const char *path)
{
    FILE *file = fopen(path, "re");
    const char *problem = NULL;
    size_t values[BH_CROSSOVERS];
    char line[LONGEST_LINE];
    int number = 0, failure;

    memcpy(values, bh_crossovers, sizeof values);
    while (file != NULL && problem == NULL && fgets(line, sizeof line, file) != NULL) {
        number++;
        problem = strchr(line, '\n') != NULL || feof(file) ? parse_line(line, values)
                                                           : "is too long, or is not text";
    }
    failure = file == NULL || ferror(file) ? errno : 0;
    if (file != NULL)
        fclose(file);
    if (failure != 0)
        return bh_error(MPI_ERR_ARG, "BULKHEAD_TUNING=%s cannot be read: %s", path,
                        bh_explain_errno(failure));
    if (problem != NULL)
        return bh_error(MPI_ERR_ARG, "BULKHEAD_TUNING=%s: line %d %s", path, number, problem);
    memcpy(bh_crossovers, values, sizeof values);
    return MPI_SUCCESS;
}

static size_t cache_size(int name)
{
    long size = sysconf(name);

    return (size_t)BH_MAX(size, 0);
}

/* sysconf gives the sum over the package, even in a virtual machine that has one core of it. */
static size_t level3_size(void)
{
    char text[32];
    int64_t size;

    if (bh_procfs_read(text, sizeof text, "/sys/devices/system/cpu/cpu0/cache/index3/size") <= 0 ||
        !bh_parse_size(trim(text), &size))
        return 0;
    return (size_t)size;
}

int bh_crossovers_load(void)
{
    bool is_amd = false;

#if defined(__x86_64__)
    unsigned signature = 0, unused;

    is_amd = __builtin_cpu_is("amd");
    __get_cpuid(1, &signature, &unused, &unused, &unused);
    /* The family is the sum of two fields. */
    bh_claims_replies = is_amd && (signature >> 8 & 0xf) + (signature >> 20 & 0xff) >= ZEN5_FAMILY;
#endif
    /* hwloc knows them too, but takes milliseconds to load. */
    bh_crossovers_derive(cache_size(_SC_LEVEL1_DCACHE_SIZE), cache_size(_SC_LEVEL2_CACHE_SIZE),
                         level3_size() / (size_t)BH_MAX(bh_job.node_size, 1), is_amd);
    return bh_settings.tuning != NULL ? bh_crossovers_read(bh_settings.tuning) : MPI_SUCCESS;
}
