/* Ensures that no process outlives the launcher. Each child leads a process group; the reaper, a
 * small detached process, kills those groups if the launcher is killed. Main thread. */
#ifndef BH_CLI_RUN_PROCESS_REAPER_H
#define BH_CLI_RUN_PROCESS_REAPER_H

#include "runtime/util/util.h"

#include <sys/types.h>

/* Call it before any thread or descriptor exists. With `adopts_orphans` it also makes this
 * process a subreaper, which inherits the orphans among its descendants. */
void bh_reaper_init(bool adopts_orphans);

/* Tells the reaper to exit, and waits until it has. */
void bh_reaper_fini(void);

void bh_reaper_add(pid_t group);

/* An exempt child is no part of the job: nothing here kills it or waits for it. */
void bh_reaper_exempt(pid_t child, bool is_exempt);

/* If the launcher is killed, the reaper closes that job's journal and removes its sockets. */
void bh_reaper_add_job(uint32_t job);

/* If the launcher is killed, the reaper removes its socket from the directory of that job. */
void bh_reaper_add_relay(uint32_t job);

/* Drops the groups that have no member left, since the kernel may reuse their ids. */
void bh_reaper_prune(void);

/* Whether a process of the job is left. */
bool bh_reaper_has_children(void);

/* Sends SIGKILL to all groups and all children, inherited ones too. */
void bh_reaper_kill_all(void);

#endif
