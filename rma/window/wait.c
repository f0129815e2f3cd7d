#include "rma/window/wait.h"

void bh_win_wait_name(struct bh_wait_description *description, const struct bh_win *win, int rank,
                      struct bh_dependency role)
{
    role.context = win->comm->context;
    role.peer = win->targets[rank].peer;
    role.round_kind = BH_ROUND_WINDOW;
    bh_wait_describe(description, role);
}

static void describe_wait(const struct bh_request *request, struct bh_wait_description *description)
{
    const struct bh_win_wait *wait = bh_container_of(request, struct bh_win_wait, request);

    if (wait->describe != NULL)
        wait->describe(wait, description);
    else
        bh_win_wait_name(description, wait->win, bh_win_rank_of(wait->win, wait->target),
                         BH_WIN_SERVES);
}

void bh_win_wait_begin(struct bh_win_wait *wait, struct bh_win *win, struct bh_win_target *target,
                       bh_win_describer *describe)
{
    static const struct bh_request_ops ops = {.describe = describe_wait};

    bh_request_init(&wait->request, &ops, win->comm);
    wait->blocking = (struct bh_blocking_wait){0};
    wait->win = win;
    wait->target = target;
    wait->describe = describe;
}
