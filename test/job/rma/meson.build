foreach topic : ['access', 'epochs']
  entry = {'name': 'rma-' + topic, 'sources': files(topic + '.c')}
  job_tests += [entry + {'ranks': [1], 'transports': ['auto']}, entry + {'ranks': [3]}]
endforeach

# The failures need a rank for each victim, and enough left for the last case.
failures = {'program': 'rma-failures', 'sources': files('failures.c'), 'ranks': [14]}
job_tests += [
  {'name': 'rma-objects', 'sources': files('objects.c'), 'ranks': [2]},
  {'name': 'rma-sleeping', 'program': 'rma-epochs', 'ranks': [4], 'transports': ['auto'],
   'env': ['BULKHEAD_WAIT=sleep']},
  {'name': 'rma-lock-all', 'program': 'rma-epochs', 'ranks': [4], 'transports': ['ucx'],
   'args': ['lock_all_does_not_deadlock']},
  failures + {'name': 'rma-failures-allocated'},
  failures + {'name': 'rma-failures-created', 'env': ['TEST_CREATED=1'], 'transports': ['auto']},
  {'name': 'rma-late-accesses', 'sources': files('late_accesses.c'), 'ranks': [5],
   'transports': ['auto'], 'env': ['BULKHEAD_FAILURE_TIMEOUT=600ms']},
]

job_tests += [
  {'name': 'rma-threads', 'sources': files('threads.c'), 'ranks': [3], 'env': ['TEST_THREADS=1']},
  {'name': 'rma-status', 'sources': files('status.c'), 'ranks': [3], 'args': [bulkhead]},
]

rma_chaos = executable('rma-chaos', 'chaos.c', dependencies: job_test_dependency)
