/* The file through which the processes of a job test report to the runner. Each record is appended
 * by one write, so it is whole even if its writer is killed. */
#ifndef BH_TEST_JOB_RESULT_LOG_H
#define BH_TEST_JOB_RESULT_LOG_H

#define RESULT_LOG_VARIABLE "TEST_RESULT_LOG"

enum result_event {
    RESULT_STARTED,
    RESULT_MAY_DIE,
    RESULT_FINISHED,
    RESULT_FAILED
};

struct result_record {
    enum result_event event;
    int pid;
    int world_rank; /* -1 before MPI_Init has returned */
    char test_case[52];
};

#endif
