/* Where a rank's output goes and how its lines begin, from bh_options. Main thread. */
#ifndef BH_CLI_RUN_JOB_RANK_OUTPUT_H
#define BH_CLI_RUN_JOB_RANK_OUTPUT_H

#include "cli/run/job/proc_table.h"

/* Opens the rank's streams, once its host is known. The descriptors are as for bh_stream_open. A
 * file that cannot be made is reported, and its output is printed instead. */
void bh_rank_output_open(struct bh_rank *rank, int output, int error);

/* For a rank that writes its own files: makes that of standard output (0) or error (1), and returns
 * its absolute path, which the caller frees. */
char *bh_rank_output_make_file(const struct bh_rank *rank, int which);

/* The files that each rank needs. */
int bh_rank_output_descriptors(void);

#endif
