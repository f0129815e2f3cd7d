/* Start-up and shut-down of coll/, which mpi/instance.c orders among the layers. */
#ifndef BH_COLL_INIT_H
#define BH_COLL_INIT_H

/* Before the predefined communicators are made. */
void bh_coll_init(void);

/* After the communicators are destroyed. */
void bh_coll_fini(void);

#endif
