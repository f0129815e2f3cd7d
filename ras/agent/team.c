#include "ras/agent/team.h"

#include "ras/agent/history.h"
#include "ras/model/describe.h"
#include "runtime/proc/root_job.h"

#include <pthread.h>

static struct {
    pthread_mutex_t mutex;
    struct bh_ras_team team;
} published = {PTHREAD_MUTEX_INITIALIZER};

void bh_ras_team_publish(const struct bh_ras_team *team)
{
    bool begins_loop;

    pthread_mutex_lock(&published.mutex);
    begins_loop = team->crashes == BH_RAS_CRASH_LOOP && published.team.crashes != team->crashes;
    published.team = *team;
    pthread_mutex_unlock(&published.mutex);
    if (begins_loop) {
        struct bh_ras_event event = bh_ras_event_make(
            BH_RAS_EVENT_CRASH_LOOP, bh_peer_id_of(bh_root_job().number, 0),
            (uint64_t)team->repairs, team->crashes, bh_ras_format_crash_loop(team).text);

        bh_ras_history_record(&event, false);
        bh_ras_history_schedule();
    }
}

void bh_ras_team_put(struct evbuffer *out)
{
    pthread_mutex_lock(&published.mutex);
    if (published.team.size > 0)
        bh_ras_put(out, BH_RAS_TEAM, &published.team, sizeof published.team);
    pthread_mutex_unlock(&published.mutex);
}
