#!/bin/bash
# A Slurm job that runs a program of bulkhead.h through as many allocations as it needs:
#
#     sbatch --ntasks 64 --time 4:00:00 requeue.sh ./heat --steps 100000000
#
# Two minutes before the end, Slurm sends the ranks SIGUSR1. Their next save goes to disk, the job
# ends, and this script queues it again. When the job is preempted, Slurm does that itself.
#SBATCH --requeue
#SBATCH --signal=USR1@120
#SBATCH --open-mode=append

export BULKHEAD_CHECKPOINT_DIR=${BULKHEAD_CHECKPOINT_DIR:-checkpoints-$SLURM_JOB_ID}
srun --mpi=pmix --no-kill --kill-on-bad-exit=0 "$@"
status=$?

# 128 plus SIGUSR1 or SIGTERM. A program that asks bulkhead_should_stop should end so, too.
if [ $status = 138 ] || [ $status = 143 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
