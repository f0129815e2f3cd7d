/* Start-up and shut-down of dpm/, which mpi/instance.c orders among the layers. */
#ifndef BH_DPM_INIT_H
#define BH_DPM_INIT_H

/* Before bh_control_start. */
void bh_dpm_init(void);

/* After the service thread has stopped. */
void bh_dpm_fini(void);

#endif
