survives = {'ranks': [3], 'deaths': 1, 'expect': ['2 survivors'], 'transports': ['auto']}
mpich_abi = executable('mpich-abi', 'mpich.c', dependencies: mpich_dependency)
job_tests += [
  survives + {'name': 'mpich-abi', 'executable': mpich_abi},
  # The addresses of these transports make the name of a port too long for MPICH.
  survives + {'name': 'mpich-abi-port-alias', 'executable': mpich_abi, 'transports': ['ucx'],
    'args': ['bulkhead-alias-'], 'env': ['UCX_TLS=tcp,posix,sysv,self']},
]

if have_fortran
  foreach name, source : {'fortran-include': 'include.f', 'fortran-modules': 'modules.f90'}
    job_tests += survives + {'name': name, 'executable': executable(name, source,
      fortran_args: fortran_program_args, dependencies: fortran_dependency)}
  endforeach
  job_tests += [
    survives + {'name': 'fortran-example', 'ranks': [4], 'args': ['500', '2', '250'],
      'expect': ['peak 224.306184 after 500 steps, on 3 ranks'],
      'executable': executable('relax', '../../../examples/relax.f90',
        fortran_args: fortran_program_args, dependencies: fortran_dependency)},
  ]
endif

job_tests += {'name': 'mpich-binaries', 'deaths': 8, 'suites': ['unsanitized'], 'timeout': 120,
  'command': [find_program('binaries.sh'), meson.project_build_root()]}
