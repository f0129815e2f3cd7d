#include "ras/server/request.h"

#include <pthread.h>
#include <stdatomic.h>

static struct {
    pthread_mutex_t mutex; /* for `request` */
    struct bh_team_request request;
    atomic_bool is_waiting;
    atomic_int teams;
    _Atomic(const char *) against_growth;
} mailbox = {PTHREAD_MUTEX_INITIALIZER};

void bh_ras_request_add_teams(int change)
{
    mailbox.teams += change;
}

void bh_ras_request_forbid_growth(const char *reason)
{
    mailbox.against_growth = reason;
}

const char *bh_ras_request_post(const struct bh_team_request *request)
{
    const char *refusal = request->ranks > 0 ? mailbox.against_growth : NULL;

    pthread_mutex_lock(&mailbox.mutex);
    if (mailbox.teams == 0)
        refusal = BH_RAS_NO_TEAM;
    else if (mailbox.is_waiting)
        refusal = "an earlier request still waits for the team's next save";
    if (refusal == NULL) {
        mailbox.request = *request;
        mailbox.is_waiting = true;
    }
    pthread_mutex_unlock(&mailbox.mutex);
    return refusal;
}

bool bh_ras_request_is_waiting(void)
{
    return mailbox.is_waiting;
}

void bh_ras_request_take(struct bh_team_request *request)
{
    pthread_mutex_lock(&mailbox.mutex);
    *request = mailbox.is_waiting ? mailbox.request : (struct bh_team_request){0};
    mailbox.is_waiting = false;
    pthread_mutex_unlock(&mailbox.mutex);
}
