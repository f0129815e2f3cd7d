/* Lets a host compiler build kernels whose threads do not cooperate, and runs those in turn. */
#ifndef BH_TEST_GPU_MOCK_GRID_H
#define BH_TEST_GPU_MOCK_GRID_H

#include "mock.h"

#include <vector_types.h>

static uint3 gridDim, blockDim, blockIdx, threadIdx;

template <typename Thread> void run_grid(unsigned blocks, unsigned threads, Thread thread)
{
    gridDim.x = blocks;
    blockDim.x = threads;
    /* Backwards, since a device keeps no order. */
    for (blockIdx.x = blocks; blockIdx.x-- > 0;)
        for (threadIdx.x = threads; threadIdx.x-- > 0;)
            thread();
}

#endif
