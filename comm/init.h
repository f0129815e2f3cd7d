/* Start-up and shut-down of comm/, which mpi/instance.c orders among the layers. */
#ifndef BH_COMM_INIT_H
#define BH_COMM_INIT_H

/* Before higher layers begin to observe communicators and failures. */
void bh_comm_layer_init(void);
void bh_comm_layer_fini(void);

/* Makes the predefined communicators, once all observers are there. */
void bh_comm_world_init(void);

/* Cancels all transfers, and destroys the communicators that are left, while the transports are
 * still open. */
void bh_comm_world_fini(void);

#endif
