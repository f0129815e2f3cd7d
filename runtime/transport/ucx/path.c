#include "runtime/transport/ucx/path.h"

/* A first contact with a peer that only computes should not cost a control connection at once. */
static const int64_t FIRST_QUERY = 2 * BH_SECOND;
static const int64_t BETWEEN_QUERIES = 100 * BH_MILLISECOND;
/* By then the news of a death has usually come. It doubles with each failure. */
static const int64_t FIRST_PAUSE = 10 * BH_MILLISECOND;
static const int MAX_DOUBLINGS = 7;
/* A finalizing peer that still polls answers an offer long before. */
static const int64_t FINALIZING_WAIT = 10 * BH_SECOND;

void bh_path_try(struct bh_path *path, int64_t now)
{
    path->state = BH_PATH_TRYING;
    path->answers = 0;
    path->due = now + FIRST_QUERY;
}

void bh_path_skip_primary(struct bh_path *path, int64_t now)
{
    path->state = BH_PATH_PAUSED;
    path->next_generation = 1;
    path->due = now;
}

void bh_path_on_proof(struct bh_path *path)
{
    if (!bh_path_carries(path))
        return;
    path->state = BH_PATH_WORKING;
    path->failures = 0;
    path->due = 0;
}

static unsigned give_up(struct bh_path *path)
{
    path->state = BH_PATH_LOST;
    path->due = 0;
    return BH_PATH_GIVE_UP;
}

/* A path that has worked is tried again, and one that has not gives way to the other. */
unsigned bh_path_on_error(struct bh_path *path, int64_t now)
{
    bool has_worked = path->state == BH_PATH_WORKING;

    if (!bh_path_carries(path))
        return 0;
    if (path->failures == 0)
        path->failing_since = now;
    path->failures += !has_worked;
    if (path->failures >= BH_PATH_TRIES && path->patience >= 0 &&
        now - path->failing_since >= path->patience)
        return give_up(path);
    path->state = BH_PATH_PAUSED;
    path->next_generation = path->generation + (has_worked ? 2 : 1);
    path->due = now + (FIRST_PAUSE << BH_MIN(path->failures, MAX_DOUBLINGS));
    return 0;
}

static unsigned on_offer(struct bh_path *path, uint32_t generation, int64_t now)
{
    bool is_new = generation > path->generation;

    if (!is_new && (generation < path->generation || path->state != BH_PATH_OFFERED))
        return 0;
    path->generation = generation;
    bh_path_try(path, now);
    return BH_PATH_CONNECT | (is_new ? BH_PATH_SEND_OFFER : 0);
}

unsigned bh_path_on_message(struct bh_path *path, enum bh_path_message_kind kind,
                            uint32_t generation, int64_t now)
{
    if (path->state == BH_PATH_LOST)
        return 0;
    if (kind == BH_PATH_OFFER)
        return on_offer(path, generation, now);
    if (generation != path->generation)
        return 0;
    if (kind == BH_PATH_QUERY)
        return BH_PATH_SEND_ANSWER;
    if (kind == BH_PATH_FINALIZING && path->state == BH_PATH_OFFERED)
        path->due = now + FINALIZING_WAIT;
    if (kind != BH_PATH_ANSWER || path->state != BH_PATH_TRYING)
        return 0;
    path->due = now + BETWEEN_QUERIES;
    return ++path->answers < BH_PATH_ANSWERS ? 0 : bh_path_on_error(path, now);
}

unsigned bh_path_tick(struct bh_path *path, int64_t now)
{
    if (path->due == 0 || now < path->due)
        return 0;
    path->due = 0;
    if (path->state == BH_PATH_TRYING)
        return BH_PATH_SEND_QUERY;
    if (path->state == BH_PATH_OFFERED)
        return give_up(path);
    path->state = BH_PATH_OFFERED;
    path->generation = path->next_generation;
    return BH_PATH_SEND_OFFER;
}
