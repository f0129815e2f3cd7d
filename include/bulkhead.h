/* Recovery in a few lines: a team of ranks that repairs itself, with checkpoints in memory and on
 * disk.
 *
 *     error = bulkhead_start(MPI_COMM_WORLD, &options, &team);
 *     // An unused spare has no team. solve protects, restores, computes on team->comm, and saves.
 *     while (error == MPI_SUCCESS && team != NULL &&
 *            bulkhead_commit(team, solve(team) == MPI_SUCCESS) != MPI_SUCCESS)
 *         error = bulkhead_repair(team);
 *     bulkhead_finish(&team);
 *     MPI_Finalize();
 *
 * All calls return an MPI error class and run no error handler; MPI_Error_string explains it. Calls
 * marked collective give every survivor the same result. One thread at a time may use a team. */
#ifndef BULKHEAD_H
#define BULKHEAD_H

#include "mpi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What becomes of a dead rank. */
enum bulkhead_policy {
    BULKHEAD_DEFAULT, /* as a policy, shrink; as a fallback, give up */
    BULKHEAD_SHRINK,  /* go on with fewer ranks, in the same order */
    BULKHEAD_SPARES,  /* a waiting process takes its rank number */
    BULKHEAD_RESPAWN, /* a new process of the same program takes its rank number */
    BULKHEAD_GIVE_UP  /* bulkhead_repair returns BULKHEAD_ERR_NO_REPLACEMENT */
};

/* Zero what you do not set. All ranks give the same, or all get MPI_ERR_ARG. The members from
 * `parity` on default to the BULKHEAD_CHECKPOINT_ settings; of the last three, rank 0's count. */
struct bulkhead_options {
    enum bulkhead_policy policy;
    enum bulkhead_policy fallback; /* when the spares have run out, or spawning fails */
    int spares;                    /* how many of the last ranks wait, under BULKHEAD_SPARES */
    int copies;                    /* of each rank's checkpoint, its own included; default 2 */
    int reserved[4];
    int parity;                 /* in place of copies: how many ranks of a group may fail at once */
    int group;                  /* how many ranks share their parity; default 8 */
    const char *checkpoint_dir; /* checkpoints also go there, and a new job resumes from them */
    const char *checkpoint_name; /* tells them from another program's; default: this one's name */
    double checkpoint_interval;  /* least seconds between two on disk; default: measured */
};

/* Read-only. A repair changes it. The library allocates it, and may add fields at its end. */
typedef struct bulkhead_team {
    MPI_Comm comm; /* for the program's messages; it returns errors. Do not free it. */
    int rank, size;
    int origin;  /* the rank number at the start, of this process or of the one that it replaces */
    int repairs; /* so far */
    int spares;  /* still waiting */
    int is_new;  /* this process came in with the latest repair */
    int lost_count;
    const int *lost; /* the origins of the ranks that the latest repair found dead */
} bulkhead_team;

/* Collective over `comm`; `options` may be NULL. A spare sleeps in this call until it takes a rank,
 * or until the team finishes without it: then it gets a NULL team, and should finalize. A respawned
 * process runs the program from its start, in a small MPI_COMM_WORLD of its own, and joins the team
 * here. MPI_ERR_IO: the directory for checkpoints is unusable, or is another's. */
BULKHEAD_PUBLIC int bulkhead_start(MPI_Comm comm, const struct bulkhead_options *options,
                                   bulkhead_team **team);

/* Collective. MPI_SUCCESS if `ok` was true everywhere and no rank is dead. A rank that passes false
 * releases those that wait for it on team->comm, or on a communicator derived from that. After a
 * failure, this and the other collective calls fail at once until the team is repaired. */
BULKHEAD_PUBLIC int bulkhead_commit(bulkhead_team *team, int ok);

/* Collective, and a commit. Sets `stop`, alike at all ranks, once any has had SIGTERM or SIGUSR1,
 * or the allocation is about to end. From then on each save is on disk before it returns. */
BULKHEAD_PUBLIC int bulkhead_should_stop(bulkhead_team *team, int *stop);

/* Collective. Replaces team->comm by one without the dead, however many more die meanwhile, and
 * renews the copies of the checkpoint. An error is final: there is no replacement, or an earlier
 * call ended in a final error. */
BULKHEAD_PUBLIC int bulkhead_repair(bulkhead_team *team);

/* Collective, and returns even if ranks are dead. Frees the team and dismisses its spares;
 * MPI_Finalize dismisses them too, and no call may follow that, not even this one. `*team` may be
 * NULL. */
BULKHEAD_PUBLIC int bulkhead_finish(bulkhead_team **team);

/* Registers a host or device buffer under `id`, in place of any earlier one; size 0 withdraws it.
 * A restore gives it what this rank, or the one that it replaces, saved under that id. */
BULKHEAD_PUBLIC int bulkhead_protect(bulkhead_team *team, int id, void *buffer, size_t size);

/* The same for bytes [offset, offset + size) of an array that the ranks share out. A restore fills
 * it from whoever saved those bytes, so after a shrink just register the new share. Slices may
 * overlap where they are equal: data that all ranks hold is a slice at offset 0. */
BULKHEAD_PUBLIC int bulkhead_protect_slice(bulkhead_team *team, int id, void *buffer, size_t size,
                                           size_t offset);

/* Collective, and a commit. On failure the previous checkpoint stays whole. MPI_ERR_OTHER: some
 * rank could not copy a device buffer; the team needs a repair. */
BULKHEAD_PUBLIC int bulkhead_save(bulkhead_team *team);

/* The same, but returns after a local copy. The checkpoint takes the place of the previous one at
 * the first collective call that finds its copies made; the next save or restore waits for them. */
BULKHEAD_PUBLIC int bulkhead_save_async(bulkhead_team *team);

/* Collective, and a commit. Fills the registered buffers from the latest checkpoint: in memory, or
 * else on disk. Without one `found` is 0. Buffers are written only if it succeeds, or fails with
 * MPI_ERR_OTHER as a save can. BULKHEAD_ERR_DATA_LOST: some rank needs what has no copy left.
 * MPI_ERR_ARG: some rank's buffers do not match what was saved. MPI_ERR_IO: a file cannot be read.
 * These are final. */
BULKHEAD_PUBLIC int bulkhead_restore(bulkhead_team *team, int *found);

/* Collective, and a commit. Reads what the rank of that `origin`, dead or alive, saved under `id`;
 * each rank names its own choice, or MPI_PROC_NULL. `size` must be the size saved. */
BULKHEAD_PUBLIC int bulkhead_fetch(bulkhead_team *team, int origin, int id, void *buffer,
                                   size_t size);

/* That size, or 0. A new process knows it after its first restore. */
BULKHEAD_PUBLIC int bulkhead_saved_size(const bulkhead_team *team, int origin, int id,
                                        size_t *size);

/* Collective, and a commit. Drops the checkpoint, to start afresh; those on disk stay, for later
 * jobs only. It also lifts a final error of saving or restoring; then every rank must call it next,
 * and it cannot fail. */
BULKHEAD_PUBLIC int bulkhead_forget(bulkhead_team *team);

/* For a process that is about to end over an error of its own, such as an uncaught exception; it
 * needs no team. The one line `summary` goes to the launcher's output and to the job's journal.
 * `details`, which may be NULL, goes to the journal only. The caller then exits. */
BULKHEAD_PUBLIC int bulkhead_report_crash(const char *summary, const char *details);

#ifdef __cplusplus
}
#endif

#endif
