/* Tells the launcher where or why this process is about to die. For a fatal signal it only copies
 * the thread's registers and stack, which the launcher unwinds. The signal then takes its course,
 * to the program's own handler or to a core dump. */
#ifndef BH_RAS_AGENT_CRASH_H
#define BH_RAS_AGENT_CRASH_H

/* On the thread that initializes MPI, which also gets a stack for the handler. The handlers outlast
 * MPI_Finalize. */
void bh_ras_crash_init(void);

/* Any thread: bulkhead_report_crash. */
void bh_ras_crash_report(const char *summary, const char *details);

#endif
