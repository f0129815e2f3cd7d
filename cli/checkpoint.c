/* `bulkhead checkpoint`, which reads durable checkpoints without a job. */
#include "cli/command.h"
#include "cli/common/argv.h"
#include "recovery/disk/directory.h"
#include "runtime/util/log.h"

#include <getopt.h>
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char help[] =
    "Usage: bulkhead checkpoint list [PATH]\n"
    "       bulkhead checkpoint verify [PATH]\n"
    "       bulkhead checkpoint extract [PATH] --id ID [--rank N] >FILE\n\n"
    "PATH is a directory of checkpoints, or one checkpoint; the default is "
    "BULKHEAD_CHECKPOINT_DIR.\n\n"
    "  list       the checkpoints, the newest first; of a single one also its buffers\n"
    "  verify     reads every file, and names those that are damaged\n"
    "  extract    writes the buffer with that id, of the newest checkpoint, to standard output:\n"
    "             the whole array if it was saved in slices, else that of rank N\n\n"
    "Exit status: 0, 1 if a checkpoint is damaged or lacks the buffer, or 2 after a mistake.\n";

enum {
    ANY = INT_MIN
};

#define fail(status, ...) (bh_log(__VA_ARGS__), exit(status))

static struct {
    struct bh_path *paths; /* the newest first */
    int count;
    bool is_single;
    int id, rank;
} chosen = {.id = ANY, .rank = ANY};

static void choose(const char *path, bool with_set_aside)
{
    struct bh_disk_entry *entries;
    int count = bh_disk_list(path, &entries);

    if (count < 0)
        fail(BH_EXIT_USAGE, "%s", bh_error_explanation(MPI_ERR_IO));
    chosen.paths = bh_alloc((size_t)(count + 1) * sizeof *chosen.paths);
    for (int i = 0; i < count; i++)
        if (with_set_aside || !entries[i].is_set_aside)
            chosen.paths[chosen.count++] = bh_disk_path(path, entries[i]);
    free(entries);
    chosen.is_single = bh_disk_count_ranks(path) > 0 ||
                       access(bh_path_format("%s/manifest", path).text, F_OK) == 0;
    if (chosen.is_single)
        chosen.paths[chosen.count++] = bh_path_format("%s", path);
    if (chosen.count == 0)
        fail(1, "%s holds no checkpoint%s", path, count > 0 ? " but damaged ones" : "");
}

static struct bh_path safe(const char *text)
{
    struct bh_path escaped;

    bh_escape(escaped.text, sizeof escaped.text, text);
    return escaped;
}

static bool is_whole(enum bh_disk_status status)
{
    if (status != BH_DISK_WHOLE)
        bh_log("%s", bh_error_explanation(MPI_ERR_IO));
    return status == BH_DISK_WHOLE;
}

static void list_buffers(const struct bh_checkpoint_index *index)
{
    printf("\n%6s %11s %15s  %s\n", "RANK", "ID", "BYTES", "OFFSET");
    for (int i = 0; i < index->extent_count; i++) {
        const struct bh_checkpoint_extent *extent = &index->extents[i];

        printf("%6d %11d %15" PRIu64 "  ", extent->owner, extent->id, extent->size);
        if (extent->offset == BH_PRIVATE)
            puts("private");
        else
            printf("%" PRId64 "\n", extent->offset);
    }
}

static bool list(const char *path, const struct bh_manifest *manifest)
{
    const struct bh_provenance *from = &manifest->provenance;
    time_t seconds = (time_t)(from->time / BH_SECOND);
    uint64_t size = 0;
    char date[32];

    strftime(date, sizeof date, "%F %T", localtime(&seconds));
    for (int owner = 0; owner < manifest->index.owner_count; owner++)
        size += manifest->index.rank_checkpoints[owner].size;
    printf("%s  %s  %d ranks  %" PRIu64 " bytes  %s %s\n", safe(path).text, date,
           manifest->index.owner_count, size, safe(from->program).text, safe(from->arguments).text);
    if (chosen.is_single)
        list_buffers(&manifest->index);
    return true;
}

static bool verify(const char *path, const struct bh_manifest *manifest)
{
    bool ok = true;

    for (int owner = 0; owner < manifest->index.owner_count; owner++)
        ok &= is_whole(
            bh_disk_read_rank(path, owner, &manifest->index.rank_checkpoints[owner], NULL));
    if (ok)
        printf("%s is whole\n", safe(path).text);
    return ok;
}

/* Writes an extent's stored bytes, past the first `skip`. */
static bool print_stored(const char *path, const struct bh_checkpoint_index *index,
                         const struct bh_checkpoint_extent *extent, uint64_t skip, uint64_t size)
{
    const struct bh_rank_checkpoint *saved = &index->rank_checkpoints[extent->owner];
    char *bytes = bh_alloc(saved->size);
    bool ok = is_whole(bh_disk_read_rank(path, extent->owner, saved, bytes));

    if (ok)
        fwrite(bytes + extent->position + skip, 1, size, stdout);
    free(bytes);
    return ok;
}

static bool print_range(const char *path, const struct bh_checkpoint_index *index, int64_t at,
                        int64_t end)
{
    for (int i = 0; i < index->extent_count && at < end; i++) {
        const struct bh_checkpoint_extent *extent = &index->extents[i];
        int64_t stop = BH_MIN(end, bh_extent_stored_from(extent) + (int64_t)extent->stored);

        if (!bh_extent_stores(extent, chosen.id, at))
            continue;
        if (!print_stored(path, index, extent, (uint64_t)(at - bh_extent_stored_from(extent)),
                          (uint64_t)(stop - at)))
            return false;
        at = stop;
        i = -1;
    }
    if (at < end)
        bh_log("no rank saved byte %" PRId64 " of the array with id %d", at, chosen.id);
    return at == end;
}

static bool extract(const char *path, const struct bh_manifest *manifest)
{
    const struct bh_checkpoint_index *index = &manifest->index;
    int64_t begin = INT64_MAX, end = 0;

    for (int i = 0; i < index->extent_count; i++) {
        const struct bh_checkpoint_extent *extent = &index->extents[i];

        if (extent->id != chosen.id || (chosen.rank != ANY && extent->owner != chosen.rank))
            continue;
        if (extent->offset == BH_PRIVATE && chosen.rank == ANY)
            fail(BH_EXIT_USAGE, "each rank has a buffer of its own with id %d; add --rank N",
                 chosen.id);
        if (extent->offset == BH_PRIVATE)
            return print_stored(path, index, extent, 0, extent->size);
        begin = BH_MIN(begin, extent->offset);
        end = BH_MAX(end, extent->offset + (int64_t)extent->size);
    }
    if (end > 0)
        return print_range(path, index, begin, end);
    bh_log("%s has no such buffer; `bulkhead checkpoint list` on it shows them", path);
    return false;
}

static void parse_options(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'},
                                            {"id", required_argument, NULL, 'i'},
                                            {"rank", required_argument, NULL, 'r'},
                                            {0}};

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            exit(0);
        }
        if (option == ':' || option == '?')
            fail(BH_EXIT_USAGE, "%s %s; see `bulkhead checkpoint --help`", argv[optind - 1],
                 option == ':' ? "needs a value" : "is not an option");
        if (!bh_parse_int(optarg, option == 'i' ? ANY + 1 : 0, INT_MAX,
                          option == 'i' ? &chosen.id : &chosen.rank))
            fail(BH_EXIT_USAGE, "`%s` is not %s", optarg, option == 'i' ? "an id" : "a rank");
    }
}

typedef bool action(const char *path, const struct bh_manifest *manifest);

static action *parse_action(const char *name)
{
    action *act = strcmp(name, "list") == 0      ? list
                  : strcmp(name, "verify") == 0  ? verify
                  : strcmp(name, "extract") == 0 ? extract
                                                 : NULL;

    if (act == NULL)
        fail(BH_EXIT_USAGE, "choose list, verify or extract; see `bulkhead checkpoint --help`");
    if (act == extract ? chosen.id == ANY : chosen.id != ANY || chosen.rank != ANY)
        fail(BH_EXIT_USAGE, "extract needs --id, and no other action takes it or --rank");
    if (act == extract && isatty(STDOUT_FILENO))
        fail(BH_EXIT_USAGE, "extract writes bytes; send its output to a file");
    return act;
}

int bh_command_checkpoint(int argc, char **argv)
{
    const char *path;
    action *act;
    bool ok = true;

    parse_options(argc, argv);
    act = parse_action(optind < argc ? argv[optind++] : "");
    path = optind < argc ? argv[optind++] : getenv("BULKHEAD_CHECKPOINT_DIR");
    if (path == NULL || optind < argc)
        fail(BH_EXIT_USAGE, "name one directory, or set BULKHEAD_CHECKPOINT_DIR");
    choose(path, act != extract);
    for (int i = 0; i < (act == extract ? 1 : chosen.count); i++) {
        struct bh_manifest manifest = {0};

        ok &= is_whole(bh_disk_read_manifest(chosen.paths[i].text, &manifest)) &&
              act(chosen.paths[i].text, &manifest);
        bh_checkpoint_index_destroy(&manifest.index);
    }
    free(chosen.paths);
    return !ok;
}
