#include "recovery/disk/directory.h"

#include "runtime/util/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COMMITTED "checkpoint-"
#define SET_ASIDE ".damaged"
#define PARTIAL "partial-%016" PRIx64 "-"
#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define ANY_PARTIAL "partial-" HEX4 HEX4 HEX4 HEX4 "-*"

enum {
    /* The processes of a job that has just been killed may hold its lock for a moment. */
    LOCK_POLLS = 200,
    LOCK_POLL_MICROSECONDS = 10000
};

struct bh_path bh_disk_path(const char *directory, struct bh_disk_entry entry)
{
    return bh_path_format("%s/" COMMITTED "%06" PRId64 "%s", directory, entry.number,
                          entry.is_set_aside ? SET_ASIDE : "");
}

struct bh_path bh_disk_partial_path(const struct bh_disk_config *config, int repairs,
                                    int64_t serial)
{
    return bh_path_format("%s/" PARTIAL "%d-%" PRId64, config->directory, config->provenance.job,
                          repairs, serial);
}

/* Only the very name that bh_disk_path gives: the user's own copies are left alone. */
static bool parse_name(const char *name, struct bh_disk_entry *entry)
{
    char *end;

    if (strncmp(name, COMMITTED, sizeof COMMITTED - 1) != 0)
        return false;
    entry->number = strtoll(name + sizeof COMMITTED - 1, &end, 10);
    entry->is_set_aside = *end != '\0';
    return entry->number > 0 && entry->number < INT64_MAX &&
           strcmp(bh_disk_path("", *entry).text + 1, name) == 0;
}

static int compare_entries(const void *a, const void *b)
{
    const struct bh_disk_entry *first = a, *second = b;

    return (first->number < second->number) - (first->number > second->number);
}

int bh_disk_list(const char *directory, struct bh_disk_entry **entries)
{
    DIR *stream = opendir(directory);
    int count = 0;

    *entries = NULL;
    if (stream == NULL) {
        bh_disk_fail("list", directory);
        return -1;
    }
    for (const struct dirent *found; (found = readdir(stream)) != NULL;) {
        *entries = bh_realloc(*entries, (size_t)(count + 1) * sizeof **entries);
        count += parse_name(found->d_name, &(*entries)[count]);
    }
    closedir(stream);
    if (count > 0)
        qsort(*entries, (size_t)count, sizeof **entries, compare_entries);
    return count;
}

/* `spared` is a path, or empty. */
static void for_each_match(const char *directory, const char *pattern, const char *spared,
                           void (*visit)(const char *path))
{
    DIR *stream = opendir(directory);

    if (stream == NULL)
        return;
    for (const struct dirent *found; (found = readdir(stream)) != NULL;) {
        const struct bh_path path = bh_path_format("%s/%s", directory, found->d_name);

        if (fnmatch(pattern, found->d_name, 0) == 0 && strcmp(path.text, spared) != 0)
            visit(path.text);
    }
    closedir(stream);
}

static void remove_file(const char *path)
{
    unlink(path);
}

void bh_disk_remove(const char *partial)
{
    for_each_match(partial, "*", "", remove_file);
    rmdir(partial);
}

void bh_disk_set_aside(const char *directory, struct bh_disk_entry entry)
{
    rename(bh_disk_path(directory, entry).text,
           bh_disk_path(directory, (struct bh_disk_entry){entry.number, true}).text);
}

/* Several processes of a job hold the lock, so that it outlives any of them. It is a read lock on
 * the one byte that belongs to the job; a lock on any other byte is another job's. */
static off_t byte_of(const struct bh_disk_config *config)
{
    return (off_t)(config->provenance.job >> 34) + 1;
}

int bh_disk_lock(const struct bh_disk_config *config)
{
    struct flock own = {.l_type = F_RDLCK, .l_start = byte_of(config), .l_len = 1};
    const struct bh_path path = bh_path_format("%s/lock", config->directory);
    int fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);

    if (fd < 0)
        bh_disk_fail("write", path.text);
    else /* A file system without locks still keeps the jobs' files apart, by their names. */
        fcntl(fd, F_OFD_SETLK, &own);
    return fd;
}

static bool is_locked(int fd, off_t start, off_t length)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = length};

    return fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

static bool await_other_jobs(int fd, const struct bh_disk_config *config)
{
    for (int poll = 0; poll < LOCK_POLLS; poll++) {
        if (!is_locked(fd, 0, byte_of(config)) && !is_locked(fd, byte_of(config) + 1, 0))
            return true;
        usleep(LOCK_POLL_MICROSECONDS);
    }
    bh_error_explain(MPI_ERR_IO,
                     "another running job keeps its checkpoints in %s; give each job a directory "
                     "of its own",
                     config->directory);
    return false;
}

static bool make_directories(const char *directory)
{
    for (size_t length = 2; length <= strlen(directory); length++) {
        if (directory[length] != '/' && directory[length] != '\0')
            continue;
        const struct bh_path path = bh_path_format("%.*s", (int)length, directory);

        if (mkdir(path.text, 0777) != 0 && errno != EEXIST)
            return bh_disk_fail("create", path.text);
    }
    return true;
}

/* From the newest manifest that is whole. */
static bool read_history(struct bh_disk_config *config)
{
    struct bh_provenance *own = &config->provenance;
    enum bh_disk_status status = BH_DISK_DAMAGED;
    struct bh_disk_entry *entries;
    struct bh_manifest manifest;
    int count = bh_disk_list(config->directory, &entries);

    for (int i = 0; i < count && status == BH_DISK_DAMAGED; i++)
        status = bh_disk_read_manifest(bh_disk_path(config->directory, entries[i]).text, &manifest);
    free(entries);
    if (status != BH_DISK_WHOLE)
        return count >= 0 && status == BH_DISK_DAMAGED;
    bh_checkpoint_index_destroy(&manifest.index);
    own->runtime = manifest.provenance.runtime;
    own->failures = manifest.provenance.failures + 1;
    if (strcmp(own->program, manifest.provenance.program) == 0)
        return true;
    bh_error_explain(MPI_ERR_IO,
                     "%s holds checkpoints of the program `%s`, and this is `%s`; choose another "
                     "directory, or set BULKHEAD_CHECKPOINT_NAME if it is the same program",
                     config->directory, manifest.provenance.program, own->program);
    return false;
}

void bh_disk_remove_partials(const struct bh_disk_config *config, const char *spared)
{
    for_each_match(config->directory, ANY_PARTIAL, spared, bh_disk_remove);
}

int bh_disk_claim(struct bh_disk_config *config)
{
    int fd = make_directories(config->directory) ? bh_disk_lock(config) : -1;

    if (fd < 0)
        return -1;
    if (!await_other_jobs(fd, config) || !read_history(config)) {
        close(fd);
        return -1;
    }
    bh_disk_remove_partials(config, "");
    return fd;
}

/* Each is renamed first, so that a crash leaves no committed checkpoint in part. */
static void prune(const struct bh_disk_config *config, const struct bh_disk_entry *older, int count)
{
    for (int i = 0, kept = 1; i < count; i++) {
        if (!older[i].is_set_aside && kept++ >= config->keep) {
            const struct bh_path partial = bh_disk_partial_path(config, -1, older[i].number);

            rename(bh_disk_path(config->directory, older[i]).text, partial.text);
            bh_disk_remove(partial.text);
        }
    }
}

bool bh_disk_commit(const struct bh_disk_config *config, const char *partial,
                    const struct bh_manifest *manifest)
{
    struct bh_disk_entry *older;
    int count = bh_disk_list(config->directory, &older);
    const struct bh_path path = bh_disk_path(
        config->directory, (struct bh_disk_entry){count > 0 ? older[0].number + 1 : 1, false});
    bool ok = count >= 0 && bh_disk_write_manifest(partial, manifest) && bh_disk_sync(partial) &&
              (rename(partial, path.text) == 0 || bh_disk_fail("create", path.text)) &&
              bh_disk_sync(config->directory);

    if (ok)
        prune(config, older, count);
    free(older);
    return ok;
}
