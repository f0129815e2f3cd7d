#include "cli/ras/job_list.h"

#include "cli/common/launch_status.h"
#include "cli/ras/slurm.h"
#include "ras/journal/journal.h"
#include "runtime/proc/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    NUMBER_DIGITS = 8,
    SHOWN_CHOICES = 5
};

int bh_job_list_open_state(void)
{
    int state = -1;

    bh_ras_fail_on(bh_ras_state_open(false, &state));
    return state;
}

static void describe(struct bh_listed_job *job, int job_dir)
{
    json_t *start = bh_ras_journal_heading(job_dir);

    job->size = (int)json_integer_value(json_object_get(start, "size"));
    snprintf(job->program, sizeof job->program, "%s", bh_ras_event_field(start, "program"));
    snprintf(job->started, sizeof job->started, "%s", bh_ras_event_field(start, "time"));
    snprintf(job->parent, sizeof job->parent, "%s", bh_ras_event_field(start, "parent"));
    job->slurm_job = json_integer_value(json_object_get(start, "slurm_job"));
    json_decref(start);
}

static void choose_id(struct bh_listed_job *job, const struct bh_ras_job_dir *job_dirs, int count)
{
    int collisions = 0;

    for (int i = 0; i < count; i++)
        collisions += strncmp(job_dirs[i].id, job->job_dir.id, NUMBER_DIGITS) == 0;
    memcpy(job->id, job->job_dir.id, collisions > 1 ? sizeof job->id : NUMBER_DIGITS);
}

static int latest_first(const void *left, const void *right)
{
    const struct bh_listed_job *a = left, *b = right;

    return strcmp(b->started, a->started);
}

static bool is_spawned(const struct bh_listed_job *job)
{
    return job->job_dir.root != job->job_dir.number || job->parent[0] != '\0';
}

/* An ancestor may have ended, or have run on another node only. */
static void find_root_job(struct bh_listed_job *job, const struct bh_listed_job *jobs, int count)
{
    const struct bh_listed_job *ancestor = job;

    memcpy(job->root_job, job->job_dir.id, sizeof job->root_job);
    for (int steps = 0; steps < count && ancestor != NULL && is_spawned(ancestor); steps++) {
        const struct bh_ras_string root = bh_ras_job_id(ancestor->job_dir.root);
        const char *parent =
            ancestor->job_dir.root != ancestor->job_dir.number ? root.text : ancestor->parent;

        ancestor = NULL;
        for (int i = 0; i < count && ancestor == NULL; i++)
            if (strncmp(jobs[i].job_dir.id, parent, NUMBER_DIGITS) == 0)
                ancestor = &jobs[i];
        snprintf(job->root_job, sizeof job->root_job, "%.31s",
                 ancestor != NULL ? ancestor->job_dir.id : parent);
    }
}

/* A root job runs for as long as one of its spawned jobs does. Of those the earliest knows the
 * most. */
static void find_running_member(struct bh_listed_job *job, const struct bh_listed_job *jobs,
                                int count)
{
    job->answering = job->job_dir;
    for (const struct bh_listed_job *member = jobs; member < jobs + count; member++) {
        if (!member->is_running || strcmp(member->root_job, job->root_job) != 0)
            continue;
        job->tree_is_running = true;
        if (!job->is_running && !is_spawned(job)) {
            job->answering = member->job_dir;
            job->state = "running";
        }
    }
}

/* Whether a job directory of the launched job, or of its child, says more than the launch
 * status. */
static bool is_superseded(const struct bh_launch_status *launch, const struct bh_listed_job *jobs,
                          int count, bool running_only)
{
    const struct bh_ras_string id = bh_ras_job_id(launch->job);

    for (const struct bh_listed_job *job = jobs; job < jobs + count; job++)
        if ((strncmp(job->job_dir.id, id.text, NUMBER_DIGITS) == 0 ||
             job->job_dir.root == launch->job) &&
            (job->is_running || !running_only || launch->is_starting))
            return true;
    return false;
}

/* Returns the new count. */
static int add_launches(int state, bool running_only, struct bh_listed_job **jobs, int count)
{
    struct bh_launch_status *launches = NULL;
    int launch_count = state >= 0 ? bh_launch_status_read_all(state, &launches) : 0;

    for (int i = 0; i < launch_count; i++) {
        const struct bh_launch_status *launch = &launches[i];
        struct bh_listed_job job = {.is_running = true,
                                    .state = launch->is_starting ? "starting" : "elsewhere",
                                    .notice = launch->summary,
                                    .size = launch->size};

        if (is_superseded(launch, *jobs, count, running_only))
            continue;
        memcpy(job.job_dir.id, bh_ras_job_id(launch->job).text, NUMBER_DIGITS);
        job.job_dir.number = job.job_dir.root = launch->job;
        memcpy(job.id, job.job_dir.id, sizeof job.id);
        memcpy(job.program, launch->program, sizeof job.program);
        memcpy(job.started, launch->started, sizeof job.started);
        *jobs = bh_realloc(*jobs, (size_t)(count + 1) * sizeof job);
        (*jobs)[count++] = job;
    }
    free(launches);
    return count;
}

int bh_job_list_read(bool running_only, struct bh_listed_job **listed)
{
    struct bh_ras_job_dir *job_dirs = NULL;
    int state = bh_job_list_open_state(), found = 0, kept = 0;
    int count = state >= 0 ? bh_ras_state_list(state, &job_dirs) : 0;
    struct bh_listed_job *jobs = bh_alloc((size_t)count * sizeof *jobs);

    for (int i = 0; i < count; i++) {
        int job_dir = bh_ras_job_dir_open(state, job_dirs[i].id);

        if (job_dir < 0)
            continue;
        jobs[found] =
            (struct bh_listed_job){job_dirs[i], .is_running = bh_ras_job_dir_is_running(job_dir)};
        jobs[found].state = jobs[found].is_running ? "running" : "ended";
        choose_id(&jobs[found], job_dirs, count);
        describe(&jobs[found++], job_dir);
        close(job_dir);
    }
    found = add_launches(state, running_only, &jobs, found);
    qsort(jobs, (size_t)found, sizeof *jobs, latest_first);
    for (int i = 0; i < found; i++)
        find_root_job(&jobs[i], jobs, found);
    for (int i = 0; i < found; i++)
        find_running_member(&jobs[i], jobs, found);
    for (int i = 0; i < found; i++)
        if (jobs[i].is_running || !running_only ||
            (jobs[i].tree_is_running && !is_spawned(&jobs[i])))
            jobs[kept++] = jobs[i];
    free(job_dirs);
    if (state >= 0)
        close(state);
    *listed = jobs;
    return kept;
}

/* Any job of a job tree answers for the whole tree, and its root job knows the most. */
static int keep_root_jobs(struct bh_listed_job *jobs, int count)
{
    int kept = 0;

    for (int i = 0; i < count; i++) {
        int place = 0;

        while (place < kept && strcmp(jobs[place].root_job, jobs[i].root_job) != 0)
            place++;
        jobs[place] = jobs[i];
        kept += place == kept;
    }
    return kept;
}

/* The kinds of name, in the order in which they are tried: a short one could also be the start of
 * an id. */
enum match {
    BY_PROGRAM,
    BY_SLURM_JOB,
    BY_ID,
    MATCHES
};

static bool matches(const struct bh_listed_job *job, const char *name, enum match match)
{
    if (match == BY_PROGRAM)
        return strcmp(job->program, name) == 0;
    if (match == BY_SLURM_JOB)
        return job->slurm_job != 0 &&
               strcmp(bh_ras_format("%lld", (long long)job->slurm_job).text, name) == 0;
    return strncmp(job->job_dir.id, name, strlen(name)) == 0 ||
           strncmp(job->root_job, name, strlen(name)) == 0;
}

/* Moves the jobs that `name` may mean to the front, and counts them. */
static int keep_matches(struct bh_listed_job *jobs, int count, const char *name,
                        bool *latest_will_do)
{
    int kept = 0;

    for (int match = 0; match < MATCHES && kept == 0; match++) {
        *latest_will_do = match != BY_ID;
        for (int i = 0; i < count; i++)
            if (matches(&jobs[i], name, match))
                jobs[kept++] = jobs[i];
    }
    return kept;
}

static struct bh_ras_string format_choices(const struct bh_listed_job *jobs, int count)
{
    struct bh_ras_string choices = bh_ras_format("%d jobs could be meant; name one of:", count);

    for (int i = 0; i < BH_MIN(count, SHOWN_CHOICES); i++)
        bh_ras_append(&choices, "%s %s (%.40s)", i > 0 ? "," : "", jobs[i].id, jobs[i].program);
    if (count > SHOWN_CHOICES)
        bh_ras_append(&choices, ", and others that `bulkhead jobs` lists");
    return choices;
}

static struct bh_ras_string format_no_match(const char *name, bool running_only)
{
    if (name != NULL)
        return bh_ras_format("no %sjob matches `%.100s`; `bulkhead jobs --all` lists yours%s",
                             running_only ? "running " : "", name,
                             running_only ? ", and `bulkhead report` shows one that has ended"
                                          : "");
    return bh_ras_format("no job of yours %s on this node (looked in %.300s)%s",
                         running_only ? "is running" : "has left a journal", bh_ras_state_path(),
                         running_only ? "; `bulkhead report` shows one that has ended"
                                      : "; run this command on a node that had ranks of the job");
}

/* In a rank or its child, among several jobs, the rank's own is meant. */
static int keep_own_job(struct bh_listed_job *jobs, int count)
{
    const char *own = getenv("PMIX_NAMESPACE");
    bool is_program;
    int kept = 0;

    if (own != NULL)
        kept = keep_matches(jobs, count, bh_ras_job_id(bh_job_number(own)).text, &is_program);
    return kept > 0 ? kept : count;
}

struct bh_ras_string bh_job_list_find(const char *name, bool running_only,
                                      struct bh_listed_job *job)
{
    struct bh_listed_job *jobs;
    struct bh_ras_string why = {""};
    int count = bh_job_list_read(running_only, &jobs);
    bool latest_will_do = true;

    if (name != NULL)
        count = keep_matches(jobs, count, name, &latest_will_do);
    else if (running_only)
        count = keep_own_job(jobs, count);
    count = keep_root_jobs(jobs, count);
    *job = count > 0 ? jobs[0] : (struct bh_listed_job){0};
    if (count == 0)
        why = format_no_match(name, running_only);
    else if (count > 1 && (running_only || !latest_will_do))
        why = format_choices(jobs, count);
    else if (job->notice.text[0] != '\0')
        why = bh_ras_format("job %s (%.40s) %s", job->id, job->program, job->notice.text);
    free(jobs);
    return why;
}

struct bh_listed_job bh_job_list_choose(const struct bh_ras_options *options, bool running_only)
{
    struct bh_listed_job job;
    struct bh_ras_string why = bh_job_list_find(options->job, running_only, &job);

    if (job.state == NULL && options->job != NULL && options->argv != NULL)
        bh_slurm_forward(options->job, options->argv);
    if (why.text[0] != '\0')
        bh_ras_fail("%s", why.text);
    return job;
}
