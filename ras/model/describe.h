/* Names for the parts of a snapshot, safe for a terminal. Any thread. */
#ifndef BH_RAS_MODEL_DESCRIBE_H
#define BH_RAS_MODEL_DESCRIBE_H

#include "ras/model/snapshot.h"

/* "rank 3" */
struct bh_ras_string bh_ras_format_rank(const struct bh_ras_snapshot *snapshot, int process);

/* "rank 3 (pid 4121 on node07, GPU 0)" */
struct bh_ras_string bh_ras_format_process(const struct bh_ras_snapshot *snapshot, int process);

/* "rank 3", "ranks 1, 5" or "900 ranks (0-99, 120-130, ...)". `set` is sorted and not empty. */
struct bh_ras_string bh_ras_format_ranks(const struct bh_ras_snapshot *snapshot,
                                         const struct bh_ras_set *set);

/* As bh_ras_format_process for a set of one, else as bh_ras_format_ranks. */
struct bh_ras_string bh_ras_format_who(const struct bh_ras_snapshot *snapshot,
                                       const struct bh_ras_set *set);

/* MPI_COMM_WORLD, communicator "rows", or communicator 1f00a2 for one without a name. */
struct bh_ras_string bh_ras_format_comm(const char *name, uint64_t context);

/* The same, or window "halo" or file 1f00a2 for the communicator that one of those owns. */
struct bh_ras_string bh_ras_format_comm_or_owner(const struct bh_ras_comm *comm);

/* "MPI_Bcast (root 2, 64 bytes)" or "MPI_Allreduce (8 bytes of 4-byte reals, MPI_SUM)" */
struct bh_ras_string bh_ras_format_call(const struct bh_coll_call_record *call);

/* "MPI_Recv from rank 1 (tag 7) on MPI_COMM_WORLD" */
struct bh_ras_string bh_ras_format_wait(const struct bh_ras_snapshot *snapshot,
                                        const struct bh_ras_wait *wait);

/* "blocked in MPI_Barrier on MPI_COMM_WORLD for 2.5 s" or "not blocked in MPI" */
struct bh_ras_string bh_ras_format_wait_state(const struct bh_ras_snapshot *snapshot, int process);

/* "12.4", or "" if no process uses CUDA. */
struct bh_ras_string bh_ras_format_cuda(const struct bh_ras_snapshot *snapshot);

/* Whether the process has a rank in a team under another number than its own. */
bool bh_ras_is_replacement(const struct bh_ras_snapshot *snapshot, int process);

/* Of the team's checkpoint, or -1. */
int64_t bh_ras_checkpoint_age(const struct bh_ras_snapshot *snapshot,
                              const struct bh_ras_team *team);

/* "8 ranks, 1 spare left, 2 repairs; the checkpoint is 4.0 s old" */
struct bh_ras_string bh_ras_format_team(const struct bh_ras_snapshot *snapshot,
                                        const struct bh_ras_team *team);
struct bh_ras_string bh_ras_format_crash_loop(const struct bh_ras_team *team);

const char *bh_ras_state_name(enum bh_ras_state state);
const char *bh_ras_status_name(enum bh_ras_status status);

#endif
