#include "ft/agree/absent.h"

#include "ft/agree/driver.h"
#include "runtime/proc/job.h"

#include <stdlib.h>

struct absence {
    struct bh_list link;
    struct bh_comm *comm;
    struct bh_agree_request agree;
};

static void vote_everywhere(struct bh_task *task);

static struct {
    bool awaits_failure;
    struct bh_task task;
    struct bh_list absences;
} absent = {
    false, {BH_LIST_EMPTY(absent.task.link), vote_everywhere}, BH_LIST_EMPTY(absent.absences)};

static void vote(struct absence *absence)
{
    struct bh_vote blank = BH_VOTE_BLANK(BH_VOTE_UP);

    blank.marks = BH_MARK_FINALIZE;
    bh_agree_request_reserve(&absence->agree, absence->comm, BH_SERIES_APPLICATION);
    bh_agree_request_contribute(&absence->agree, &blank, NULL);
}

/* A member that made a call in this round may make another. */
static void complete(struct bh_agree_request *agree, const struct bh_vote *decision)
{
    if (decision->marks != BH_MARK_FINALIZE)
        vote(bh_container_of(agree, struct absence, agree));
}

static void vote_everywhere(struct bh_task *task BH_UNUSED)
{
    for (struct bh_comm *comm = bh_comm_first(); comm != NULL; comm = bh_comm_next(comm)) {
        if (comm->freed || (comm->size == 1 && !bh_comm_is_inter(comm)))
            continue;

        struct absence *absence = bh_alloc(sizeof *absence);

        bh_comm_retain(comm);
        absence->comm = comm;
        absence->agree.complete = complete;
        bh_list_append(&absent.absences, &absence->link);
        vote(absence);
    }
}

static void on_failure(struct bh_peer *peer BH_UNUSED)
{
    if (absent.awaits_failure)
        bh_task_defer(&absent.task);
    absent.awaits_failure = false;
}

void bh_absent_votes_begin(void)
{
    absent.awaits_failure = bh_failures_processed == 0 && bh_peer_count() == bh_job.size;
    if (absent.awaits_failure)
        bh_failure_on_processed(on_failure);
    else
        vote_everywhere(NULL);
}

void bh_absent_votes_end(void)
{
    absent.awaits_failure = false;
    bh_list_remove(&absent.task.link);
    for (struct bh_list *link; (link = bh_list_pop(&absent.absences)) != NULL;) {
        struct absence *absence = bh_container_of(link, struct absence, link);

        bh_agree_request_cancel(&absence->agree);
        bh_comm_release(absence->comm);
        free(absence);
    }
}
