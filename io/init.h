/* Start-up and shut-down of MPI-IO, while the predefined communicators exist. Under the library
 * lock. */
#ifndef BH_IO_INIT_H
#define BH_IO_INIT_H

/* Before bh_control_start. */
void bh_io_init(void);
void bh_io_fini(void);

#endif
