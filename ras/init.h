/* RAS (reliability, availability and serviceability): it answers `bulkhead status`, streams events
 * and keeps the job's journal, all on the service thread. For the thread that starts and ends
 * MPI. */
#ifndef BH_RAS_INIT_H
#define BH_RAS_INIT_H

/* After bh_runtime_init, and before bh_control_start. A bad setting is an error. */
int bh_ras_init(void);

/* After bh_control_start, so that a slow disk is not taken for silence. A default state directory
 * that cannot be used only leaves the job without a socket; one that a setting names is an error.
 */
int bh_ras_await_files(void);

/* On entering MPI_Finalize, before the phase changes. */
void bh_ras_note_finalizing(void);

/* While the service thread still runs. */
void bh_ras_fini(void);

#endif
