/* All that recovery/ needs of the library beyond the PMPI calls and runtime/util/. Called without
 * the library lock. */
#ifndef BH_RECOVERY_TEAM_INTERNAL_H
#define BH_RECOVERY_TEAM_INTERNAL_H

#include "ras/model/team.h"
#include "ras/server/request.h"
#include "runtime/proc/notify_wire.h"

#include <mpi.h>

/* Those of ras/server/request.h. */
void bh_recovery_count_team(int change);
void bh_recovery_forbid_growth(const char *reason);
void bh_recovery_post_request(const struct bh_team_request *request);
bool bh_recovery_has_request(void);
void bh_recovery_take_request(struct bh_team_request *request);

/* bh_ras_team_publish. */
void bh_recovery_publish(const struct bh_ras_team *team);

/* Ends a process whose rank has moved to another host. */
_Noreturn void bh_recovery_leave_drained_host(void);

/* Equal at the ranks of one node. */
uint64_t bh_recovery_own_node(void);

/* Tells the watchdog that the application handles failures. */
void bh_recovery_disarm_watchdog(void);

/* Makes `fresh` a revoke root, since the application may wait in any communicator that it derives
 * from the team's. Revokes `old` and those derived from it, only locally, since every rank does so.
 * Either may be MPI_COMM_NULL. */
void bh_recovery_move_revoke_root(MPI_Comm old, MPI_Comm fresh);

/* Detaches the communicator from its revoke root: a team within a team recovers by itself. */
void bh_recovery_clear_revoke_root(MPI_Comm comm);

/* Sleeps until `pool` is revoked, or its `count` `ranks` have all failed. No MPI call waits for a
 * process failure, and `bulkhead status` would take a blocked one for a stall. */
void bh_recovery_sleep(MPI_Comm pool, const int *ranks, int count);

/* In a replacement: bh_spawn_mark_joined and bh_spawn_exit_unused. */
void bh_recovery_mark_joined(void);
_Noreturn void bh_recovery_exit_unused(int error);

/* Those of dpm/spawn.h. The first polls, and returns whether processes are on their way; they are
 * then perhaps `ready`. */
bool bh_recovery_has_early_spawn(bool *ready);
int bh_recovery_spawn_early(int count, const char *const *commands, char **const *argvs,
                            const int *sizes, const MPI_Info *infos);
void bh_recovery_end_early_spawn(bool adopt);

/* Marks as handled the failures of replacements that never joined a communicator. */
void bh_recovery_ignore_unused_replacements(void);

/* Copies host or device memory; a failure is logged, and is MPI_ERR_OTHER. MPI_Pack would run the
 * error handler of MPI_COMM_SELF. */
int bh_recovery_copy(void *to, void *from, size_t size);

#endif
