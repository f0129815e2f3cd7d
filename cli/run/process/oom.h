/* Whether the kernel's out-of-memory killer has killed a child. The kernel only counts its kills
 * for each control group, so a SIGKILL is put down to it if that count has just risen. Main thread.
 */
#ifndef BH_CLI_RUN_PROCESS_OOM_H
#define BH_CLI_RUN_PROCESS_OOM_H

enum {
    BH_WAIT_OUT_OF_MEMORY = 1 << 16 /* a bit that no wait status has */
};

/* After bh_loop_init, and before the first child. */
void bh_oom_init(void);

/* Returns a child's wait status, with that bit if it applies. */
int bh_oom_mark(int wait_status);

#endif
