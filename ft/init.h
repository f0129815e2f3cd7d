/* Start-up and shut-down of ft/, which mpi/instance.c orders among the layers. */
#ifndef BH_FT_INIT_H
#define BH_FT_INIT_H

/* Before the predefined communicators are made, and before bh_control_start. */
void bh_ft_init(void);

/* After the service thread has stopped. */
void bh_ft_fini(void);

/* The barrier of MPI_Finalize. Returns once every living rank has entered it, and the neighbors
 * know that this rank's exit is no failure. */
void bh_ft_finalize(void);

#endif
