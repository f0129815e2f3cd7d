library_sources += files(
  'call.c',
  'init.c',
  'kind.c',
  'stats.c',
  'algorithm/allgather.c',
  'algorithm/allreduce.c',
  'algorithm/alltoall.c',
  'algorithm/barrier.c',
  'algorithm/bcast.c',
  'algorithm/blocks.c',
  'algorithm/circulant.c',
  'algorithm/gather.c',
  'algorithm/hierarchy.c',
  'algorithm/inter.c',
  'algorithm/neighbor.c',
  'algorithm/placement.c',
  'algorithm/reduce.c',
  'algorithm/reduce_scatter.c',
  'algorithm/scan.c',
  'algorithm/select.c',
  'construct/cart.c',
  'construct/construct.c',
  'construct/construction.c',
  'construct/graph.c',
  'construct/hardware.c',
  'construct/intercomm.c',
  'construct/split.c',
  'engine/memory.c',
  'engine/schedule.c',
  'engine/stored.c',
  'op/convert.c',
  'op/kernel.c',
  'op/op.c',
  'stream/stream.c',
  'topology/dims.c',
  'topology/topology.c',
)
if have_cuda
  library_sources += files(
    'device/reduce.c',
    'engine/device_steps.c',
    'stream/enqueue.c',
    'stream/queue.c',
    'stream/staging.c',
  )
else
  library_sources += files('stream/no_cuda.c')
endif
if have_nccl
  library_sources += files('nccl/plane.c', 'nccl/translate.c', 'nccl/vote.c')
endif
