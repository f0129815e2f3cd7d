io_fixture = declare_dependency(sources: files('fixture.c'))
job_tests += [
  {'name': 'io-views', 'sources': files('views.c'), 'dependencies': io_fixture, 'ranks': [3]},
  {'name': 'io-views', 'ranks': [1], 'transports': ['auto'], 'env': ['TEST_THREADS=1']},
  {'name': 'io-calls', 'sources': files('calls.c'), 'dependencies': io_fixture, 'ranks': [3],
   'expect': ['ignoring the file hint striping_unit=wide']},
  {'name': 'io-failures', 'sources': files('failures.c'), 'dependencies': io_fixture, 'ranks': [7],
   'env': ['TEST_THREADS=1']},
]
io_chaos = executable('io-chaos', 'chaos.c', dependencies: [job_test_dependency, io_fixture])
