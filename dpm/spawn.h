/* Starting processes, and being one that was started. Under the library lock.
 *
 * The parents' root opens a port and hands its name to the children in their environment; their
 * MPI_Init connects to it. */
#ifndef BH_DPM_SPAWN_H
#define BH_DPM_SPAWN_H

#include "comm/communicator/comm.h"

/* The arguments of MPI_Comm_spawn_multiple that count at the root only; they are checked there,
 * where an error reaches the whole group. */
struct bh_spawn_arguments {
    int count;
    const char *const *commands;
    char **const *argvs; /* may be NULL, as may each */
    const int *sizes;
    const MPI_Info *infos;
};

/* After an error `asked` is the number of processes that the root asked for; at another rank it is
 * 0 if `comm` has a failed member or is revoked. */
int bh_spawn(struct bh_comm *comm, int root, const struct bh_spawn_arguments *arguments, int *asked,
             struct bh_comm **children);

/* A spawn whose processes start while the parents work on. A process has one at a time. */
enum bh_early_spawn {
    BH_EARLY_NONE, /* or it has failed */
    BH_EARLY_STARTING,
    BH_EARLY_READY /* they wait at the end of MPI_Init */
};

int bh_spawn_early(const struct bh_spawn_arguments *arguments);
enum bh_early_spawn bh_spawn_early_poll(void);

/* This process's next bh_spawn, as its root, takes those processes in place of its arguments. */
void bh_spawn_early_adopt(void);
void bh_spawn_early_cancel(void);

/* At the end of MPI_Init. A child that cannot reach its parents exits unused. After a job id
 * collision it returns false instead, and its whole job must finalize and exit: the parents would
 * take a failure for that of the other process with this id. */
bool bh_spawn_connect_parents(void);

/* Any thread. A replacement that has not called this BULKHEAD_STARTUP_TIMEOUT after its MPI_Init
 * exits unused, since the whole team waits for it. */
void bh_spawn_mark_joined(void);

/* NULL unless this process was spawned and still holds the communicator. */
struct bh_comm *bh_spawn_parents(void);

/* Ends a spawned process that is of no use to its parents. To the others it is a failure, but one
 * that does not spoil the job's exit status. */
_Noreturn void bh_spawn_exit_unused(const char *reason);

void bh_spawn_fini(void);

#endif
