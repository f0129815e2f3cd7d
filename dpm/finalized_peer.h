/* Ends calls that only processes in or past MPI_Finalize could complete: those of another job
 * always, those of this job after a failure. Finalizing is no failure, so a revoke ends them.
 * Under the library lock. */
#ifndef BH_DPM_FINALIZED_PEER_H
#define BH_DPM_FINALIZED_PEER_H

/* Before bh_control_start. */
void bh_finalized_peers_init(void);

/* After the service thread has stopped. */
void bh_finalized_peers_fini(void);

#endif
