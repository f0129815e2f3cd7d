#include "cli/run/job/record.h"

#include "cli/common/argv.h"
#include "cli/run/config/hosts.h"
#include "cli/run/job/proc_table.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* A line of a file. */
struct entry {
    int64_t time;
    int kind;
    uint64_t subject;
    int value;
    struct bh_rank *writer;
};

struct entries {
    struct entry *at;
    size_t count;
};

int bh_record_open(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666), error;

    if (fd >= 0 && flock(fd, LOCK_EX) == 0)
        return fd;
    error = errno;
    bh_error_explain(error,
                     "cannot %s %s: %s; --detach needs a working directory that all hosts "
                     "share, with file locks",
                     fd < 0 ? "write" : "lock", path, bh_explain_errno(error));
    if (fd >= 0)
        close(fd);
    errno = error;
    return -1;
}

void bh_record_add(int fd, int kind, uint64_t subject, int value)
{
    dprintf(fd, "%" PRId64 " %d %" PRIx64 " %d\n", bh_wall_time(), kind, subject, value);
}

bool bh_record_await(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_free = fd >= 0 && flock(fd, LOCK_SH) == 0;

    if (fd >= 0)
        close(fd);
    return is_free;
}

static void read_entries(const char *path, struct bh_rank *writer, struct entries *entries)
{
    FILE *file = fopen(path, "re");
    char line[80], *rest;

    while (file != NULL && fgets(line, sizeof line, file) != NULL && strchr(line, '\n') != NULL) {
        struct entry entry = {.time = strtoll(line, &rest, 10), .writer = writer};

        entry.kind = (int)strtol(rest, &rest, 10);
        entry.subject = strtoull(rest, &rest, 16);
        entry.value = (int)strtol(rest, &rest, 10);
        if ((entries->count & (entries->count - 1)) == 0)
            entries->at = bh_realloc(entries->at, (2 * entries->count + 1) * sizeof entry);
        entries->at[entries->count++] = entry;
    }
    if (file != NULL)
        fclose(file);
}

static int by_time(const void *left, const void *right)
{
    int64_t first = ((const struct entry *)left)->time,
            second = ((const struct entry *)right)->time;

    return (first > second) - (first < second);
}

/* What the supervisor would have made of it. */
static void replay(struct bh_proc_table *table, const struct entry *entry)
{
    struct bh_rank *writer = entry->writer, *failed = bh_proc_table_find(table, entry->subject);

    if (entry->kind == BH_RECORD_EXIT)
        bh_proc_table_note_exit(table, writer, entry->value);
    if (entry->kind == BH_RECORD_EXIT || writer->evicted)
        return;
    table->uses_mpi = true;
    if (entry->kind == BH_NOTIFY_STARTED || entry->kind == BH_NOTIFY_FINALIZED)
        writer->finalized = entry->kind == BH_NOTIFY_FINALIZED;
    else if (entry->kind == BH_NOTIFY_ABORT)
        bh_proc_table_end(table, bh_abort_status(entry->value));
    else if (failed != NULL && entry->kind == BH_NOTIFY_EVICTED)
        bh_proc_table_note_eviction(table, failed);
    else if (failed != NULL)
        bh_proc_table_note_failure(table, failed, entry->kind);
}

static int await_ranks(const char *directory, struct bh_proc_table *table, bool fail_on_failure)
{
    struct entries entries = {0};

    bh_proc_table_for_each (rank, table) {
        char *path = bh_format(BH_RECORD_OF_RANK, directory, rank->job->number, rank->number);

        bh_record_await(path);
        read_entries(path, rank, &entries);
        free(path);
    }
    if (entries.count > 0)
        qsort(entries.at, entries.count, sizeof *entries.at, by_time);
    for (size_t i = 0; i < entries.count; i++)
        replay(table, &entries.at[i]);
    free(entries.at);
    bh_proc_table_for_each (rank, table)
        if (!rank->ended) /* its proxy has died with it */
            bh_proc_table_note_exit(table, rank, SIGKILL);
    return bh_proc_table_exit_status(table, fail_on_failure);
}

static int status_of_run(const char *directory, const struct entry *run, const struct entry *end)
{
    struct bh_proc_table table = {0};
    int status;

    if (end[-1].kind == BH_RECORD_STATUS)
        return end[-1].value;
    for (const struct entry *job = run + 1; job < end; job++) {
        char *name = bh_proc_table_make_name(&table, "recorded");

        if (job->kind == BH_RECORD_JOB && job->value > 0 && job->value <= BH_MAX_RANKS)
            bh_proc_table_add_job(&table, name, job->value)->number = (uint32_t)job->subject;
        free(name);
    }
    status = table.jobs == NULL ? 128 + SIGKILL : await_ranks(directory, &table, run->value != 0);
    for (struct bh_launch_job *job; (job = table.jobs) != NULL; free(job))
        table.jobs = job->next;
    return status;
}

int bh_record_status(const char *directory)
{
    char *path = bh_format(BH_RECORD_OF_LAUNCHER, directory);
    struct entries entries = {0};
    size_t run;
    int status = -1;

    read_entries(path, NULL, &entries);
    for (run = entries.count; run > 0 && entries.at[run - 1].kind != BH_RECORD_RUN;)
        run--;
    if (run > 0)
        status = status_of_run(directory, &entries.at[run - 1], entries.at + entries.count);
    free(entries.at);
    free(path);
    return status;
}
