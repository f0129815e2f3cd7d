job_tests += [
  {'name': 'agree-failure-free', 'sources': files('failure_free.c'), 'ranks': [1, 5]},
  {'name': 'agree-flat', 'sources': files('flat.c'), 'ranks': [3], 'args': ['3000']},
  {'name': 'agree-stress', 'sources': files('stress.c'), 'ranks': [16], 'args': ['1'],
   'suites': ['tsan']},
  {'name': 'agree-absent', 'sources': files('absent.c'), 'ranks': [35]},
  {'name': 'agree-threads', 'sources': files('threads.c'), 'ranks': [4], 'env': ['TEST_THREADS=1'],
   'dependencies': [dependency('threads')], 'suites': ['tsan']},
  {'name': 'agree-deserted-waits', 'sources': files('deserted_waits.c'), 'ranks': [3],
   'env': ['TEST_THREADS=1'], 'dependencies': [dependency('threads')], 'suites': ['tsan']},
  {'name': 'agree-not-deserted', 'sources': files('not_deserted.c'), 'ranks': [4],
   'transports': ['ucx'], 'reject': ['has called MPI_Finalize']},
  {'name': 'agree-failed', 'sources': files('agree_failed.c'), 'ranks': [7]},
  {'name': 'agree-inter', 'sources': files('inter.c'), 'ranks': [5]},
  {'name': 'agree-uniform', 'sources': files('uniform.c'), 'ranks': [9],
   'expect': ['mpi_error_range=galaxy is ignored; try operation, group or universe']},
]

# Over UCX each call would wait a failure timeout for the last messages of a child that has ended.
foreach who, entry : {'death': {'ranks': [6]}, 'child': {'ranks': [2], 'transports': ['auto']},
                      'lingering-child': {'ranks': [2], 'transports': ['ucx']}}
  job_tests += [{'name': 'agree-deserted-' + who, 'program': 'agree-deserted', 'args': [who],
                 'sources': files('deserted.c'), 'expect': ['has called MPI_Finalize']} + entry]
endforeach
