/* What may stand still around a chaos job, and must cost it no rank. */
#ifndef BH_TEST_CHAOS_STALL_H
#define BH_TEST_CHAOS_STALL_H

enum stall {
    NO_STALL,
    /* It is stopped, and this rank's standard error is full. */
    STALLED_LAUNCHER,
    /* Every call that writes a journal or removes a status socket blocks. */
    STALLED_DISK
};

/* After MPI_Init. A stall ends when all ranks have begun it and any survivor has ended it. */
void stall_begin(enum stall stall);
void stall_end(enum stall stall);

#endif
