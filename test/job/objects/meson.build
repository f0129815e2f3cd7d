# These two look inside the library, so they link it statically.
foreach name, sources : {'layouts': files('layouts.c', 'model.c'), 'kernels': files('kernels.c')}
  internal_test = executable(name, sources, link_with: job_test_library,
    include_directories: include_directories('..'), dependencies: core_dependency)
  job_tests += [{'name': name, 'executable': internal_test, 'ranks': [1],
                 'transports': ['auto']}]
endforeach

job_tests += [
  {'name': 'datatype-calls', 'sources': files('datatypes.c'), 'ranks': [1], 'transports': ['auto']},
  {'name': 'local-comm-calls', 'sources': files('communicators.c'), 'ranks': [5],
   'transports': ['auto']},
  {'name': 'environment', 'sources': files('environment.c'), 'ranks': [2], 'transports': ['auto']},
  {'name': 'bad-handles', 'sources': files('handles.c'), 'ranks': [2], 'transports': ['auto']},
]

foreach level : ['funneled', 'multiple']
  job_tests += [{'name': 'anytime-' + level, 'program': 'anytime', 'sources': files('anytime.c'),
                 'args': [level], 'ranks': [2], 'transports': ['auto'], 'suites': ['tsan']}]
endforeach

job_tests += [{'name': 'built-with-mpich', 'suites': ['unsanitized'],
               'command': [find_program('foreign.sh'), bulkhead, libmpi],
               'expect': ['Bulkhead: 2 from 3 with tag 7, sum 66, largest 30, bad rank refused']}]

executable('pack-speed', 'pack_speed.c', dependencies: mpi_dependency)
