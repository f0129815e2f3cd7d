#include "ras/journal/job_files.h"

#include "ras/journal/journal.h"
#include "ras/journal/state_dir.h"
#include "runtime/proc/job.h"
#include "runtime/proc/notify.h"
#include "runtime/proc/root_job.h"
#include "runtime/util/log.h"
#include "runtime/util/worker.h"

#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

/* How long one operation may take before MPI_Init or MPI_Finalize goes on without it. */
static const int64_t STALL = 3 * BH_SECOND;
/* Well within the time that `bulkhead status` waits for its answer. */
static const int64_t QUERY_PATIENCE = 500 * BH_MILLISECOND;

static struct {
    uint16_t salt;

    /* The worker's, once the first task is posted. */
    int state_dir, job_dir, lock; /* descriptors, or -1 */
    struct bh_ras_event heading;
    int (*listen)(int job_dir);
    struct bh_ras_journal *journal;
    int error;
    char explanation[MPI_MAX_ERROR_STRING];

    pthread_mutex_t mutex; /* guards `launcher_events` */
    json_t *launcher_events;
    atomic_bool has_warned;
} files = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void warn_once(const char *cause)
{
    if (!atomic_exchange(&files.has_warned, true))
        bh_log("warning: cannot write the job's journal: %s", cause);
}

static void warn_of_stall(void)
{
    if (!atomic_exchange(&files.has_warned, true))
        bh_log("warning: the state directory %s does not answer rank %d, so `bulkhead status` and "
               "the journal may miss this job; set BULKHEAD_STATE_DIR to a local directory",
               bh_ras_state_path(), bh_job.rank);
}

static void post(bh_worker_task *run, const void *data, size_t size)
{
    if (!bh_worker_post(BH_WORKER_DISK, run, data, size))
        warn_of_stall();
}

static void set_launcher_events(json_t *events)
{
    pthread_mutex_lock(&files.mutex);
    json_decref(files.launcher_events);
    files.launcher_events = events;
    pthread_mutex_unlock(&files.mutex);
}

static void close_all(const void *data BH_UNUSED, size_t size BH_UNUSED)
{
    int *descriptors[] = {&files.lock, &files.job_dir, &files.state_dir};

    bh_ras_journal_close(files.journal);
    files.journal = NULL;
    set_launcher_events(NULL);
    for (size_t i = 0; i < BH_COUNT_OF(descriptors); i++) {
        if (*descriptors[i] >= 0)
            close(*descriptors[i]);
        *descriptors[i] = -1;
    }
}

static void open_all(const void *data BH_UNUSED, size_t size BH_UNUSED)
{
    files.error = bh_ras_state_open(true, &files.state_dir);
    if (files.error == MPI_SUCCESS)
        files.error = bh_ras_job_dir_enter(files.state_dir, bh_job.number, files.salt,
                                           bh_root_job().number, &files.job_dir, &files.lock);
    if (files.error == MPI_SUCCESS)
        files.error = files.listen(files.job_dir);
    if (files.error == MPI_SUCCESS)
        return;
    snprintf(files.explanation, sizeof files.explanation, "%s", bh_error_explanation(files.error));
    close_all(NULL, 0);
}

void bh_ras_job_files_open(const struct bh_ras_event *heading, int (*listen)(int job_dir))
{
    const struct bh_address *first = bh_peer_at(0)->address;

    files.salt = first != NULL ? (uint16_t)first->nonce : 0;
    files.state_dir = files.job_dir = files.lock = -1;
    files.heading = *heading;
    files.listen = listen;
    post(open_all, NULL, 0);
}

int bh_ras_job_files_await(void)
{
    if (bh_worker_wait(BH_WORKER_DISK, STALL))
        return files.error == MPI_SUCCESS ? MPI_SUCCESS
                                          : bh_error(files.error, "%s", files.explanation);
    warn_of_stall();
    return MPI_SUCCESS;
}

static void append(const void *data, size_t size)
{
    const struct bh_ras_event *events = data;

    if (files.job_dir < 0)
        return;
    if (files.journal == NULL)
        files.journal = bh_ras_journal_open(files.job_dir, bh_ras_format("%d", bh_job.rank).text,
                                            &files.heading);
    for (size_t i = 0; i < size / sizeof *events; i++)
        if (files.journal == NULL || !bh_ras_journal_append(files.journal, &events[i]))
            warn_once(bh_explain_errno(errno));
}

void bh_ras_job_files_append(const struct bh_ras_event *events, int count)
{
    if (count == 0)
        return;
    bh_notify_events(files.salt, events, (size_t)count * sizeof *events);
    post(append, events, (size_t)count * sizeof *events);
}

static void append_report(const void *event, size_t size BH_UNUSED)
{
    bh_ras_journal_add(bh_job.number, bh_ras_format(BH_RAS_REPORTS "-%d", bh_job.rank).text,
                       *(json_t *const *)event);
    json_decref(*(json_t *const *)event);
}

void bh_ras_job_files_append_report(json_t *event)
{
    post(append_report, &event, sizeof(json_t *));
    bh_workers_flush();
}

static void remove_socket(const void *rank, size_t size BH_UNUSED)
{
    if (files.job_dir >= 0)
        bh_ras_socket_remove(files.job_dir, *(const int *)rank);
}

void bh_ras_job_files_remove_socket(int rank)
{
    post(remove_socket, &rank, sizeof rank);
}

static void prune(const void *data BH_UNUSED, size_t size BH_UNUSED)
{
    if (files.state_dir >= 0)
        bh_ras_state_prune(files.state_dir);
}

void bh_ras_job_files_prune(void)
{
    post(prune, NULL, 0);
}

static void read_launcher_events(const void *data BH_UNUSED, size_t size BH_UNUSED)
{
    int root = files.job_dir >= 0 ? bh_ras_job_dir_of(files.state_dir, bh_root_job().number) : -1;

    if (root < 0)
        return;
    set_launcher_events(bh_ras_journal_read(root, BH_RAS_LAUNCHER, NULL));
    close(root);
}

json_t *bh_ras_job_files_launcher_events(void)
{
    post(read_launcher_events, NULL, 0);
    bh_worker_wait(BH_WORKER_DISK, QUERY_PATIENCE);
    pthread_mutex_lock(&files.mutex);
    json_t *events = json_deep_copy(files.launcher_events);
    pthread_mutex_unlock(&files.mutex);
    return events;
}

void bh_ras_job_files_close(void)
{
    bh_notify_events_end();
    post(close_all, NULL, 0);
    if (!bh_worker_wait(BH_WORKER_DISK, STALL))
        warn_of_stall();
}
