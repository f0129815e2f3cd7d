#include "ras/journal/journal.h"

#include "ras/model/array.h"

#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

struct bh_ras_journal {
    int job_dir, fd;
    off_t size;
    json_t *heading; /* or NULL */
    char name[48], previous_name[48];
};

struct entry {
    json_t *event;
    int order;
};

struct reading {
    json_t *by_id;
    int skipped;
    int lines_per_file;
};

/* A write beyond `ulimit -f` would raise SIGXFSZ in the application. */
static off_t room(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur > BH_RAS_JOURNAL_BYTES)
        return BH_RAS_JOURNAL_BYTES;
    return (off_t)limit.rlim_cur;
}

/* Fails with EFBIG when the file is full. */
static bool write_event(struct bh_ras_journal *journal, const json_t *event)
{
    size_t length = json_dumpb(event, NULL, 0, JSON_ENSURE_ASCII) + 1;
    char *line;
    ssize_t written;

    errno = EFBIG;
    if (journal->size + (off_t)length > room())
        return false;
    line = bh_alloc(length);
    json_dumpb(event, line, length, JSON_ENSURE_ASCII);
    line[length - 1] = '\n';
    written = write(journal->fd, line, length);
    free(line);
    if (written == (ssize_t)length) {
        journal->size += written;
        return true;
    }
    /* Half a line would spoil the next one too. */
    if (written > 0 && ftruncate(journal->fd, journal->size) == 0)
        errno = ENOSPC;
    return false;
}

static bool begin_file(struct bh_ras_journal *journal)
{
    journal->fd = openat(journal->job_dir, journal->name,
                         O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (journal->fd < 0)
        return false;
    journal->size = lseek(journal->fd, 0, SEEK_END);
    if (journal->heading != NULL)
        write_event(journal, journal->heading);
    return true;
}

struct bh_ras_journal *bh_ras_journal_open(int job_dir, const char *writer,
                                           const struct bh_ras_event *heading)
{
    struct bh_ras_journal *journal = bh_alloc(sizeof *journal);

    journal->job_dir = job_dir;
    journal->heading = heading != NULL ? bh_ras_event_to_json(heading) : NULL;
    snprintf(journal->name, sizeof journal->name, "journal-%s.jsonl", writer);
    snprintf(journal->previous_name, sizeof journal->previous_name, "journal-%s.old.jsonl", writer);
    if (begin_file(journal))
        return journal;
    bh_ras_journal_close(journal);
    return NULL;
}

static bool append(struct bh_ras_journal *journal, const json_t *event)
{
    if (write_event(journal, event))
        return true;
    if (errno != EFBIG ||
        renameat(journal->job_dir, journal->name, journal->job_dir, journal->previous_name) != 0)
        return false;
    close(journal->fd);
    return begin_file(journal) && write_event(journal, event);
}

bool bh_ras_journal_append(struct bh_ras_journal *journal, const struct bh_ras_event *event)
{
    json_t *object = bh_ras_event_to_json(event);
    bool is_written =
        json_equal(json_object_get(object, "id"), json_object_get(journal->heading, "id")) ||
        append(journal, object);

    json_decref(object);
    return is_written;
}

void bh_ras_journal_close(struct bh_ras_journal *journal)
{
    if (journal == NULL)
        return;
    if (journal->fd >= 0)
        close(journal->fd);
    json_decref(journal->heading);
    free(journal);
}

/* The times have one format and zone, so they sort as text. */
static int compare_times(const json_t *a, const json_t *b)
{
    return strcmp(bh_ras_event_field(a, "time"), bh_ras_event_field(b, "time"));
}

static void take_line(struct reading *reading, const char *line, size_t length)
{
    json_t *event = bh_ras_event_parse(line, length), *known;

    if (event == NULL) {
        reading->skipped++;
        return;
    }
    known = json_object_get(reading->by_id, bh_ras_event_field(event, "id"));
    if (known == NULL || compare_times(event, known) < 0)
        json_object_set(reading->by_id, bh_ras_event_field(event, "id"), event);
    json_decref(event);
}

static void read_file(int job_dir, const char *name, void *argument)
{
    struct reading *reading = argument;
    int fd = openat(job_dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    FILE *file = fd >= 0 ? fdopen(fd, "r") : NULL;
    char *line = NULL;
    size_t capacity = 0;

    if (file == NULL) {
        if (fd >= 0)
            close(fd);
        return;
    }
    for (ssize_t length, lines = 0;
         lines < reading->lines_per_file && (length = getline(&line, &capacity, file)) > 0; lines++)
        take_line(reading, line, (size_t)length);
    free(line);
    fclose(file);
}

static int by_time(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = compare_times(a->event, b->event);

    if (order == 0)
        order = (int)bh_ras_event_kind_of(a->event) - (int)bh_ras_event_kind_of(b->event);
    return order != 0 ? order : a->order - b->order;
}

static json_t *finish_reading(const struct reading *reading, int *skipped)
{
    struct entry *entries = bh_alloc(json_object_size(reading->by_id) * sizeof *entries);
    json_t *events = json_array();
    int count = 0;

    for (void *at = json_object_iter(reading->by_id); at != NULL;
         at = json_object_iter_next(reading->by_id, at), count++)
        entries[count] = (struct entry){json_object_iter_value(at), count};
    qsort(entries, (size_t)count, sizeof *entries, by_time);
    for (int i = 0; i < count; i++)
        json_array_append(events, entries[i].event);
    free(entries);
    json_decref(reading->by_id);
    if (skipped != NULL)
        *skipped = reading->skipped;
    return events;
}

json_t *bh_ras_journal_read(int job_dir, const char *writers, int *skipped)
{
    struct reading reading = {json_object(), 0, INT32_MAX};

    bh_ras_job_dir_visit(job_dir, bh_ras_format("journal-%s.jsonl", writers).text, read_file,
                         &reading);
    return finish_reading(&reading, skipped);
}

json_t *bh_ras_journal_read_tree(int state, const struct bh_ras_job_dir *member,
                                 const char *writers, int *skipped)
{
    struct reading reading = {json_object(), 0, INT32_MAX};
    struct bh_ras_job_dir *job_dirs;
    int count = bh_ras_state_list(state, &job_dirs);

    for (const struct bh_ras_job_dir *at = job_dirs; at < job_dirs + count; at++) {
        bool is_namesake = at->number == member->number && strcmp(at->id, member->id) != 0;
        int job_dir =
            at->root == member->root && !is_namesake ? bh_ras_job_dir_open(state, at->id) : -1;

        if (job_dir < 0)
            continue;
        bh_ras_job_dir_visit(job_dir, bh_ras_format("journal-%s.jsonl", writers).text, read_file,
                             &reading);
        close(job_dir);
    }
    free(job_dirs);
    return finish_reading(&reading, skipped);
}

json_t *bh_ras_journal_heading(int job_dir)
{
    struct reading reading = {json_object(), 0, 1};
    json_t *heading;

    bh_ras_job_dir_visit(job_dir, "journal-" BH_RAS_RANKS ".jsonl", read_file, &reading);
    heading = json_incref(json_object_iter_value(json_object_iter(reading.by_id)));
    json_decref(reading.by_id);
    return heading;
}

int bh_ras_journal_find(uint32_t job)
{
    int state = -1, job_dir;

    if (bh_ras_state_open(false, &state) != MPI_SUCCESS || state < 0)
        return -1;
    job_dir = bh_ras_job_dir_of(state, job);
    close(state);
    return job_dir;
}

void bh_ras_journal_add(uint32_t job, const char *writer, const json_t *event)
{
    int job_dir = bh_ras_journal_find(job);
    struct bh_ras_journal *journal;

    if (job_dir < 0)
        return;
    journal = bh_ras_journal_open(job_dir, writer, NULL);
    if (journal != NULL)
        append(journal, event);
    bh_ras_journal_close(journal);
    if (bh_ras_event_kind_of(event) == BH_RAS_EVENT_EXIT)
        bh_ras_socket_remove_all(job_dir);
    close(job_dir);
}

json_t *bh_ras_journal_exit(const uint32_t *jobs, int count, int status, const char *cause)
{
    struct bh_ras_event exit =
        bh_ras_event_make(BH_RAS_EVENT_EXIT, bh_peer_id_of(jobs[0], 0), 0, status,
                          bh_ras_format("the job ended with status %d%s%s", status,
                                        cause != NULL ? ": " : "", cause != NULL ? cause : "")
                              .text);
    json_t *event = bh_ras_event_to_json(&exit);

    for (int i = 0; i < count; i++) {
        bh_ras_journal_add(jobs[i], BH_RAS_LAUNCHER, event);
        bh_ras_job_remove_stale_sockets(jobs[i]);
    }
    return event;
}
