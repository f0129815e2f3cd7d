#include "cli/run/job/proc_table.h"

#include "cli/common/argv.h"
#include "runtime/proc/job.h"
#include "runtime/proc/notify_wire.h"
#include "runtime/util/assert.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

void bh_launch_job_set_name(struct bh_launch_job *job, const char *name)
{
    snprintf(job->name, sizeof job->name, "%s", name);
    job->number = bh_job_number(name);
}

struct bh_launch_job *bh_proc_table_add_job(struct bh_proc_table *table, const char *name, int size)
{
    struct bh_launch_job *job = bh_alloc(sizeof *job + (size_t)size * sizeof *job->ranks);
    struct bh_launch_job **last = &table->jobs;

    bh_assert(bh_proc_table_find_job(table, bh_job_number(name)) == NULL);
    bh_launch_job_set_name(job, name);
    job->size = size;
    for (int number = 0; number < size; number++)
        job->ranks[number] = (struct bh_rank){.job = job, .number = number, .host_index = -1};
    for (job->ordinal = 1; *last != NULL; last = &(*last)->next)
        job->ordinal++;
    *last = job;
    return job;
}

char *bh_proc_table_make_name(const struct bh_proc_table *table, const char *prefix)
{
    int serial = 1;

    for (const struct bh_launch_job *job = table->jobs; job != NULL; job = job->next)
        serial++;
    for (;; serial++) {
        char *name = bh_format("%s-%d", prefix, serial);

        if (bh_proc_table_find_job(table, bh_job_number(name)) == NULL)
            return name;
        free(name);
    }
}

struct bh_launch_job *bh_proc_table_find_job(const struct bh_proc_table *table, uint32_t number)
{
    struct bh_launch_job *job = table->jobs;

    while (job != NULL && job->number != number)
        job = job->next;
    return job;
}

struct bh_rank *bh_proc_table_find(const struct bh_proc_table *table, bh_peer_id id)
{
    struct bh_launch_job *job = bh_proc_table_find_job(table, (uint32_t)(id >> 32));

    return job != NULL && (uint32_t)id < (uint32_t)job->size ? &job->ranks[(uint32_t)id] : NULL;
}

struct bh_rank *bh_proc_table_find_running(const struct bh_proc_table *table, pid_t pid)
{
    bh_proc_table_for_each (rank, table)
        if (rank->pid == pid && !rank->ended)
            return rank;
    return NULL;
}

int bh_proc_table_free_local_rank(const struct bh_proc_table *table, const char *host)
{
    int count = bh_proc_table_count_alive(table), lowest = 0;
    bool *is_taken = bh_alloc((size_t)count + 1);

    bh_proc_table_for_each (rank, table)
        if (!rank->ended && !rank->evicted && !rank->reported_failed && rank->local_rank < count &&
            strcmp(rank->host, host) == 0)
            is_taken[rank->local_rank] = true;
    while (is_taken[lowest])
        lowest++;
    free(is_taken);
    return lowest;
}

int bh_proc_table_count_alive(const struct bh_proc_table *table)
{
    int count = 0;

    bh_proc_table_for_each (rank, table)
        count += !rank->ended && !rank->evicted;
    return count;
}

bool bh_proc_table_has_ended(const struct bh_proc_table *table)
{
    bh_proc_table_for_each (rank, table)
        if (!rank->ended)
            return false;
    return true;
}

void bh_proc_table_note_exit(struct bh_proc_table *table, struct bh_rank *rank, int wait_status)
{
    rank->ended = true;
    rank->job->has_finished |= rank->finalized;
    rank->status =
        WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
    if (!rank->evicted)
        rank->order = ++table->exit_count;
}

void bh_proc_table_note_eviction(struct bh_proc_table *table, struct bh_rank *rank)
{
    if (rank->ended || rank->evicted || rank->killed_with_job)
        return;
    rank->evicted = true;
    rank->order = ++table->exit_count;
}

void bh_proc_table_note_failure(struct bh_proc_table *table, struct bh_rank *failed, int kind)
{
    if (failed->killed_with_job)
        return;
    /* A large process takes long to exit, so its peers can detect the failure before waitpid does.
     */
    failed->reported_failed = true;
    failed->handled |= kind == BH_NOTIFY_HANDLED;
    if (kind == BH_NOTIFY_FATAL_FAILURE && !table->ending && table->fatal_failure == NULL)
        table->fatal_failure = failed;
}

void bh_proc_table_end(struct bh_proc_table *table, int status)
{
    if (table->ending)
        return;
    table->ending = true;
    table->ending_status = status;
    bh_proc_table_for_each (rank, table)
        rank->killed_with_job |= !rank->ended && !rank->reported_failed;
}

bool bh_proc_table_is_failure(const struct bh_proc_table *table, const struct bh_rank *rank)
{
    if (rank->evicted)
        return true;
    return rank->ended && !rank->finalized && !rank->killed_with_job &&
           (table->uses_mpi || rank->status != 0);
}

static int failure_status(const struct bh_rank *failed)
{
    /* Whether an evicted rank is killed or exits first is a race, which should not show. */
    if (failed->evicted)
        return 128 + SIGKILL;
    return failed->status != 0 ? failed->status : 1;
}

static const struct bh_rank *earlier(const struct bh_rank *first, const struct bh_rank *rank)
{
    return first == NULL || rank->order < first->order ? rank : first;
}

int bh_proc_table_exit_status(const struct bh_proc_table *table, bool fail_on_failure)
{
    const struct bh_rank *nonzero = NULL, *failed = NULL, *unhandled = NULL;
    bool any_finalized = false;

    if (table->fatal_failure != NULL)
        return failure_status(table->fatal_failure);
    bh_proc_table_for_each (rank, table) {
        if (bh_proc_table_is_failure(table, rank)) {
            failed = earlier(failed, rank);
            unhandled = rank->handled ? unhandled : earlier(unhandled, rank);
        } else if (rank->finalized) {
            any_finalized = true;
            nonzero = rank->status == 0 ? nonzero : earlier(nonzero, rank);
        }
    }
    if (table->ending)
        return table->ending_status == 0 && fail_on_failure && failed != NULL
                   ? failure_status(failed)
                   : table->ending_status;
    if (nonzero != NULL)
        return nonzero->status;
    if (unhandled != NULL)
        return failure_status(unhandled);
    return failed != NULL && (fail_on_failure || !any_finalized) ? failure_status(failed) : 0;
}

struct bh_peer_name bh_rank_name(const struct bh_rank *rank)
{
    struct bh_peer_name name;
    char suffix[24] = "";
    int pid = rank->mpi_pid != 0 ? rank->mpi_pid : rank->pid;

    if (rank->job->ordinal > 1)
        snprintf(suffix, sizeof suffix, " of job %d", rank->job->ordinal);
    if (pid == 0)
        snprintf(name.text, sizeof name.text, "rank %d%s", rank->number, suffix);
    else
        snprintf(name.text, sizeof name.text, "rank %d%s (pid %d on %s)", rank->number, suffix, pid,
                 rank->host);
    return name;
}
