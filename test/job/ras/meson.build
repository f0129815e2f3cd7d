ras_app = executable('ras-app', 'app.c', dependencies: mpi_dependency)
ras_env = ['PYTHONDONTWRITEBYTECODE=1']

foreach name, suites : {'findings': ['tsan'], 'stress': ['tsan'], 'access': ['tsan'], 'tracing': ['tsan'],
                        'commands': []}
  job_tests += [{'name': 'ras-' + name, 'env': ras_env, 'suites': suites, 'timeout': 120,
                 'command': [find_program(name + '.py'), bulkhead, ras_app]}]
endforeach
job_tests += [{'name': 'ras-hosts', 'env': ras_env,
               'command': [cluster, 'run', '3', files('hosts.py'), bulkhead, ras_app]}]

foreach level : ['0', '2']
  places = executable('places-O' + level, 'places.c', dependencies: mpi_dependency,
    override_options: ['optimization=' + level, 'debug=true'])
  # The sanitizers have frames and signal handling of their own.
  job_tests += [{'name': 'ras-stacks-O' + level, 'env': ras_env, 'suites': ['unsanitized'],
                 'timeout': 120, 'command': [find_program('stacks.py'), bulkhead, places]}]
endforeach

faults = executable('ras-faults', 'faults.c', dependencies: mpi_dependency,
  override_options: ['debug=true'])
unattended = [find_program('unattended.py'), bulkhead, faults]
job_tests += [{'name': 'ras-crashes', 'env': ras_env, 'suites': ['unsanitized'], 'timeout': 120,
               'command': unattended + ['Crashes']},
              {'name': 'ras-watchdog', 'env': ras_env, 'timeout': 180, 'command': unattended + ['Watchdog']},
              {'name': 'ras-long-jobs', 'env': ras_env, 'timeout': 120,
               'command': unattended + ['LongJobs', 'Views', 'Browser']}]

# With lines, and with each call where it is written.
as_written = {'override_options': ['optimization=0', 'debug=true']}
executable('healthy', 'seeded/healthy.c', dependencies: mpi_dependency)
executable('faults-c', 'seeded/faults.c', dependencies: mpi_dependency, kwargs: as_written)
executable('faults-mpich', 'seeded/faults.c', dependencies: [mpich_dependency, threads],
  kwargs: as_written)
if have_fortran
  executable('faults-fortran', 'seeded/faults.f90', dependencies: fortran_dependency,
    fortran_args: fortran_program_args, kwargs: as_written)
endif
job_tests += [{'name': 'ras-seeded', 'suites': ['unsanitized'], 'timeout': 240,
               'command': [find_program('seeded/diagnose.py'), meson.project_build_root()]}]
