#include "recovery/disk/writer.h"

#include "runtime/util/log.h"

#include <errno.h>
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#define FIRST_POLL BH_MILLISECOND
#define LONGEST_POLL BH_SECOND

static void enter(struct bh_writer *writer, enum bh_writer_phase phase)
{
    pthread_mutex_lock(&writer->mutex);
    writer->phase = phase;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->mutex);
}

/* Returns whether the writer is complete, which ends the sleep. */
static bool sleep_for(struct bh_writer *writer, int64_t duration)
{
    int64_t end = bh_wall_time() + duration;
    bool is_complete;

    pthread_mutex_lock(&writer->mutex);
    if (!writer->is_complete)
        pthread_cond_timedwait(&writer->changed, &writer->mutex, &BH_TIMESPEC(end));
    is_complete = writer->is_complete;
    pthread_mutex_unlock(&writer->mutex);
    return is_complete;
}

static bool await_ranks(struct bh_writer *writer)
{
    int expected = writer->manifest.index.owner_count, found;
    bool is_complete = false;

    for (int64_t pause = FIRST_POLL;
         (found = bh_disk_count_ranks(writer->partial.text)) < expected && !is_complete;
         pause = BH_MIN(pause + pause / 4, LONGEST_POLL))
        is_complete = sleep_for(writer, pause);
    if (found < expected)
        bh_error_explain(MPI_ERR_IO,
                         "%s has the files of %d ranks out of %d; a rank has failed or could not "
                         "write, or the ranks do not share that directory",
                         writer->config->directory, found, expected);
    return found >= expected;
}

static bool write_own_file(const struct bh_writer *writer)
{
    if (mkdir(writer->partial.text, 0777) != 0 && errno != EEXIST)
        return bh_disk_fail("create", writer->partial.text);
    return bh_disk_write_rank(writer->partial.text, writer->owner, writer->bytes, writer->size);
}

/* A disk that stays full is reported once. */
static void note(struct bh_writer *writer, bool ok, int64_t began)
{
    if (!ok && !writer->has_failed && !writer->is_quiet)
        bh_log("warning: this checkpoint is only in memory, and those on disk stay as they are: %s",
               bh_error_explanation(MPI_ERR_IO));
    writer->has_failed = !ok;
    if (ok)
        writer->cost = bh_now() - began;
}

static void *run(void *argument)
{
    struct bh_writer *writer = argument;
    int64_t began;
    bool ok;

    pthread_setname_np(pthread_self(), "bh-checkpoint");
    writer->is_quiet = bh_writer_destroy(writer->previous);
    /* A rank 0 that has died may have left some. No later one begins while this one writes. */
    if (writer->owner == 0)
        bh_disk_remove_partials(writer->config, writer->partial.text);
    began = bh_now();
    ok = write_own_file(writer);
    note(writer, ok, began);
    if (writer->owner == 0) {
        enter(writer, BH_WRITER_COMMITTING);
        /* Even if its own file has failed: the others' are removed once they are there. */
        ok = await_ranks(writer) &&
             bh_disk_commit(writer->config, writer->partial.text, &writer->manifest);
        note(writer, ok, began);
        if (!ok)
            bh_disk_remove(writer->partial.text);
    }
    enter(writer, BH_WRITER_DONE);
    return NULL;
}

void bh_writer_start(struct bh_writer *writer)
{
    sigset_t all, before;
    int failure;

    pthread_mutex_init(&writer->mutex, NULL);
    pthread_cond_init(&writer->changed, NULL);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    failure = pthread_create(&writer->thread, NULL, run, writer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure != 0)
        bh_die("cannot start the thread that writes a checkpoint: %s", bh_explain_errno(failure));
}

enum bh_writer_phase bh_writer_phase(struct bh_writer *writer)
{
    enum bh_writer_phase phase;

    pthread_mutex_lock(&writer->mutex);
    phase = writer->phase;
    pthread_mutex_unlock(&writer->mutex);
    return phase;
}

void bh_writer_wait(struct bh_writer *writer, enum bh_writer_phase phase)
{
    pthread_mutex_lock(&writer->mutex);
    while (writer->phase < phase)
        pthread_cond_wait(&writer->changed, &writer->mutex);
    pthread_mutex_unlock(&writer->mutex);
}

void bh_writer_complete(struct bh_writer *writer)
{
    pthread_mutex_lock(&writer->mutex);
    writer->is_complete = true;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->mutex);
}

bool bh_writer_destroy(struct bh_writer *writer)
{
    bool has_failed;

    if (writer == NULL)
        return false;
    bh_writer_complete(writer);
    pthread_join(writer->thread, NULL);
    has_failed = writer->has_failed;
    pthread_mutex_destroy(&writer->mutex);
    pthread_cond_destroy(&writer->changed);
    bh_checkpoint_index_destroy(&writer->manifest.index);
    free(writer);
    return has_failed;
}
