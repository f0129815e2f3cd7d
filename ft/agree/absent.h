/* A process that waits in MPI_Finalize votes as absent in the agreements that others still begin,
 * so that these fail and do not hang. It does so after a failure, when ranks easily lose step, and
 * once it has met another job. Under the library lock. */
#ifndef BH_FT_AGREE_ABSENT_H
#define BH_FT_AGREE_ABSENT_H

/* Around the barrier of MPI_Finalize. */
void bh_absent_votes_begin(void);
void bh_absent_votes_end(void);

#endif
