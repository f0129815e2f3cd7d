/* Making and freeing windows. Under the library lock. Functions return an error class, with a
 * message. */
#ifndef BH_RMA_CREATE_H
#define BH_RMA_CREATE_H

#include "rma/window/window.h"

/* The checked arguments of a constructor. */
struct bh_win_arguments {
    int flavor;
    void *base; /* of MPI_WIN_FLAVOR_CREATE */
    MPI_Aint size, unit;
    size_t alignment; /* of allocated memory; a power of two */
    const struct bh_info *info;
};

/* Collective. What one rank lacks, all fail for. The window has its handle. */
int bh_win_create(struct bh_comm *parent, const struct bh_win_arguments *arguments,
                  struct bh_win **made);

int bh_win_set_hints(struct bh_win *win, const struct bh_info *info);

/* Whether MPI_Win_free may begin: after a fault always, else once the epochs are closed. */
int bh_win_check_can_free(struct bh_win *win);

/* Waits for the other ranks, unless a fault prevents it. That is an error only if the application
 * has yet to hear of the fault. bh_win_destroy must follow. */
int bh_win_close(struct bh_win *win);

void bh_win_destroy(struct bh_win *win);

#endif
