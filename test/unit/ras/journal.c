/* The journal and the state directory: merging, torn lines and the bounds on what is kept. */
#include "ras/journal/journal.h"
#include "ras/journal/state_dir.h"
#include "runtime/util/settings.h"
#include "test/unit/expect.h"

#include <fcntl.h>
#include <ftw.h>
#include <mpi.h>
#include <sys/stat.h>
#include <unistd.h>

static int state;

static struct bh_ras_event numbered(enum bh_ras_event_kind kind, int number)
{
    struct bh_ras_event event = bh_ras_event_make(kind, 0, (uint64_t)number, number, "a\nb");

    event.wall_time = number * BH_SECOND;
    return event;
}

static int enter(uint32_t job, int *lock)
{
    int job_dir = -1;

    EXPECT(bh_ras_job_dir_enter(state, job, 0, job, &job_dir, lock) == MPI_SUCCESS);
    return job_dir;
}

static void write_events(int job_dir, const char *writer, int first, int last)
{
    struct bh_ras_event event = numbered(BH_RAS_EVENT_START, 0);
    struct bh_ras_journal *journal = bh_ras_journal_open(job_dir, writer, &event);

    for (int number = first; number <= last; number++) {
        event = numbered(BH_RAS_EVENT_SHRINK, number);
        EXPECT(bh_ras_journal_append(journal, &event));
    }
    bh_ras_journal_close(journal);
}

static int number_at(const json_t *events, size_t index)
{
    return (int)json_integer_value(json_object_get(json_array_get(events, index), "size"));
}

static void merges_writers_whatever_is_torn(int job_dir)
{
    int fd, skipped;
    off_t whole;

    write_events(job_dir, "1", 3, 5);
    write_events(job_dir, "0", 1, 4);
    fd = openat(job_dir, "journal-1.jsonl", O_WRONLY);
    whole = lseek(fd, 0, SEEK_END);
    for (off_t cut = 0; cut < 100; cut++) {
        json_t *events;

        EXPECT(ftruncate(fd, whole - cut) == 0);
        events = bh_ras_journal_read(job_dir, "*", &skipped);
        EXPECT(json_array_size(events) == (cut <= 1 ? 6 : 5) && skipped == (cut > 1));
        for (size_t i = 0; i < json_array_size(events); i++)
            EXPECT(number_at(events, i) == (int)i);
        json_decref(events);
    }
    close(fd);
}

static void skips_other_schemas(void)
{
    static const char line[] =
        "{\"schema\": 2, \"id\": \"\", \"time\": \"\", \"kind\": \"\", \"message\": \"\"}";

    EXPECT(bh_ras_event_parse(line, strlen(line)) == NULL);
}

static void add_size(int job_dir, const char *name, void *total)
{
    struct stat status;

    EXPECT(fstatat(job_dir, name, &status, 0) == 0);
    *(off_t *)total += status.st_size;
}

static void keeps_the_start_and_the_latest(int job_dir)
{
    enum {
        MANY = 10000
    };
    off_t total = 0;
    json_t *events;
    size_t count;

    write_events(job_dir, "0", 1, MANY);
    bh_ras_job_dir_visit(job_dir, "journal-*", add_size, &total);
    EXPECT(total > BH_RAS_JOURNAL_BYTES / 2 && total <= 2 * BH_RAS_JOURNAL_BYTES);
    events = bh_ras_journal_read(job_dir, "*", NULL);
    count = json_array_size(events);
    EXPECT(count < MANY && number_at(events, 0) == 0);
    EXPECT(number_at(events, 1) == MANY + 2 - (int)count && number_at(events, count - 1) == MANY);
    json_decref(events);
}

static bool exists(uint32_t job)
{
    return faccessat(state, bh_ras_format("job-%08x-0000", job).text, F_OK, 0) == 0;
}

/* Job 1 still runs, job 2 has ended, and both are older than all others. */
static void prunes_only_ended_jobs(int running, int ended)
{
    const struct timespec long_ago[2] = {{1}, {1}};

    EXPECT(bh_ras_job_dir_is_running(running) && !bh_ras_job_dir_is_running(ended));
    EXPECT(futimens(running, long_ago) == 0 && futimens(ended, long_ago) == 0);
    EXPECT(mkdirat(state, "job-notes", 0700) == 0 &&
           utimensat(state, "job-notes", long_ago, 0) == 0);
    for (uint32_t job = 3; job < 3 + BH_RAS_KEPT_JOBS; job++) {
        int lock;

        close(enter(job, &lock));
        close(lock);
    }
    bh_ras_state_prune(state);
    EXPECT(exists(1) && !exists(2) && faccessat(state, "job-notes", F_OK, 0) == 0);
    for (uint32_t job = 3; job < 3 + BH_RAS_KEPT_JOBS; job++)
        EXPECT(exists(job));
}

static int remove_entry(const char *path, const struct stat *status BH_UNUSED, int kind BH_UNUSED,
                        struct FTW *place BH_UNUSED)
{
    return remove(path);
}

int main(void)
{
    static char path[] = "ras-journal-XXXXXX";
    int locks[2], running, ended;

    bh_settings.state_dir = mkdtemp(path);
    EXPECT(bh_settings.state_dir != NULL && bh_ras_state_open(true, &state) == MPI_SUCCESS);
    running = enter(1, &locks[0]);
    ended = enter(2, &locks[1]);
    close(locks[1]);
    merges_writers_whatever_is_torn(running);
    skips_other_schemas();
    keeps_the_start_and_the_latest(ended);
    prunes_only_ended_jobs(running, ended);
    return nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS) != 0;
}
