connect = executable('connect', 'connect.c', dependencies: job_test_dependency)

job_tests += [
  {'name': 'dynamic', 'sources': files('dynamic.c'), 'ranks': [6]},
  {'name': 'dynamic-finalized-peer', 'program': 'dynamic', 'ranks': [2], 'transports': ['ucx'],
   'args': ['child_finalizes'], 'env': ['BULKHEAD_FAILURE_TIMEOUT=3s'],
   'expect': ['has called MPI_Finalize']},
]
foreach transport : ['auto', 'ucx']
  job_tests += [{'name': 'dynamic-jobs-' + transport, 'env': ['BULKHEAD_TRANSPORT=' + transport],
                 'command': [find_program('connect.sh'), bulkhead, connect]}]
endforeach

mock_launcher = executable('mock-launcher', 'mock_launcher.c', dependencies: core_dependency)
collision = executable('collision', 'collision.c', dependencies: job_test_dependency)
collision_script = find_program('collision.sh')
foreach name : ['own-job', 'larger-job', 'connected-job', 'ended-job', 'third-jobs',
                'spawn-own-job', 'spawn-connected-job']
  job_tests += [{'name': 'collision-' + name, 'reject': ['has died', 'evicted'],
                 'expect': name.startswith('spawn') ? ['cannot join its parents: job id collision'] : [],
                 'command': [collision_script, mock_launcher, collision, name]}]
endforeach
