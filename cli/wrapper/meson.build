# What an installation gets. The wrappers in the folder above serve the build tree.
foreach name, variables : wrappers
  wrappers += {name: variables + {'libraries': 'mpi_abi', 'fortran_dir': ''}}
endforeach
if have_fortran
  # A module can be read only by the compiler that wrote it.
  wrappers += {'mpifort': common + {'name': 'mpifort', 'variable': 'BULKHEAD_FC',
    'compiler': import('fs').name(fortran.cmd_array()[-1]),
    'libraries': 'mpifort_bulkhead mpi_abi', 'fortran_dir': fortran_build_dir}}
  aliases += {'mpif77': 'mpifort', 'mpif90': 'mpifort'}
endif

foreach name, variables : wrappers
  configure_file(input: wrapper_template, output: name,
    configuration: variables + {'includedir': prefix_from_bindir / get_option('includedir'),
                                'libdir': prefix_from_bindir / get_option('libdir'),
                                'fortran_dir': ''},
    install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
endforeach

foreach alias, name : aliases
  install_symlink(alias, pointing_to: name, install_dir: get_option('bindir'))
endforeach

packages = {'bulkhead': ['-lmpi_abi']}
if have_fortran
  packages += {'bulkhead-fort': ['-lmpifort_bulkhead', '-lmpi_abi']}
endif
foreach name, libraries : packages
  import('pkgconfig').generate(name: 'Bulkhead', filebase: name,
    description: 'MPI that outlives the death of ranks',
    extra_cflags: sanitizer_flags,
    libraries: ['-L${libdir}', '-Wl,-rpath,${libdir}'] + libraries + sanitizer_flags)
endforeach
