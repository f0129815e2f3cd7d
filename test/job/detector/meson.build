job_tests += [{'name': 'detector-floods', 'sources': files('floods.c'), 'ranks': [11]},
              {'name': 'detector-oversubscribed', 'sources': files('oversubscribed.c'),
               'ranks': [14], 'transports': ['auto']},
              {'name': 'detector-abort', 'program': 'detector-abort', 'sources': files('abort.c'),
               'ranks': [9], 'status': 5, 'reject': ['was killed', 'died', 'evicted'],
               'transports': ['auto']}]

detector_timeout = ['BULKHEAD_FAILURE_TIMEOUT=600ms']
foreach name, entry : {
  'frozen_ranks_are_fenced': {'ranks': [6], 'expect': ['was evicted', 'silent for 0.6s']},
  'frozen_in_finalize': {'ranks': [5], 'transports': ['auto'], 'status': 137, 'deaths': 0},
  'computing_ranks_stay': {'ranks': [64], 'transports': ['auto'], 'parallel': false},
  'debugged_ranks_stay': {'ranks': [4], 'transports': ['auto']},
  'suspended_job_stays': {'ranks': [4], 'transports': ['auto']},
  'timeout_off_evicts_nobody': {'ranks': [3], 'transports': ['auto'],
                                'env': ['BULKHEAD_FAILURE_TIMEOUT=off']},
}
  job_tests += [{'name': 'detector-' + name, 'program': 'detector-silence', 'args': [name],
                 'sources': files('silence.c'), 'env': detector_timeout} + entry]
endforeach

foreach name, entry : {
  'unauthenticated_are_dropped': {'ranks': [3], 'transports': ['auto']},
  'no_descriptors_left': {'ranks': [6], 'transports': ['auto']},
  'reset_connection_costs_nobody': {'ranks': [3], 'transports': ['auto'],
                                     'env': detector_timeout + ['BULKHEAD_LOG=control:debug'],
                                     'expect': ['has reconnected to']},
}
  job_tests += [{'name': 'detector-' + name, 'program': 'detector-guards', 'args': [name],
                 'sources': files('guards.c'), 'env': detector_timeout} + entry]
endforeach

detector_sides = executable('detector-sides', 'sides.c', dependencies: mpi_dependency)
# Each fault has its hosts, and how many ranks are lost to some side.
foreach fault, run : {'partition': ['3', 2], 'one-way': ['3', 2], 'broken-link': ['3', 2],
                      'continue': ['3', 6], 'frozen-alone': ['3', 1], 'rejected': ['4', 1],
                      'unmonitored-link': ['4', 1]}
  job_tests += [{'name': 'detector-cluster-' + fault, 'deaths': run[1],
                 'command': [cluster, 'run', run[0], files('partition.sh'), detector_sides, fault]}]
endforeach

detector_parted = executable('detector-parted', 'parted.c', dependencies: mpi_dependency)
foreach how, status : {'disconnect': '0', 'free': '7', 'keep-one': '7'}
  job_tests += [{'name': 'detector-parted-' + how, 'reject': ['has died', 'evicted'],
                 'command': [find_program('parted.sh'), bulkhead, detector_parted, how, status]}]
endforeach
