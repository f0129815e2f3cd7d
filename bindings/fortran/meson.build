foreach name : ['bulkhead.f90.in', 'callbacks.txt', 'entries.py', 'fortran.h', 'fortran.py',
                'interfaces.py', 'modules.f90.in', 'mpif.h.in', 'procedures.py', 'sentinels.inc',
                'team.py', '../../include/bulkhead.h']
  import('fs').read(name)
endforeach
# It also writes calls.c and the rest beside that file.
modules_source = configure_file(output: 'modules.f90',
  command: ['env', 'PYTHONPATH=' + bindings_env['PYTHONPATH'], bindings_python, files('fortran.py'),
            meson.current_build_dir()])

fortran_sources = files('attribute.c', 'callback.c', 'extras.c', 'section.c', 'sentinel.c', 'text.c')
generated_args += '-Wno-missing-prototypes'

# Plain C, so it needs no Fortran compiler.
libmpichfort = shared_library('mpifort', fortran_sources, 'mpich_modules.c',
  link_whole: static_library('mpich_fortran_calls', meson.current_build_dir() / 'mpich_calls.c',
    c_args: generated_args, override_options: generated_options,
    dependencies: mpich_headers, gnu_symbol_visibility: 'hidden', pic: true),
  link_with: mpich_support,
  dependencies: [mpich_dependency, threads],
  gnu_symbol_visibility: 'hidden',
  soversion: '12',
  install: true, install_dir: mpich_libdir, install_rpath: '$ORIGIN')
run_command('ln', '-sf', '../fortran/libmpifort.so.12', mpich_build_dir, check: true)

# Earlier versions do not pass C descriptors as the standard says.
have_fortran = add_languages('fortran', required: get_option('fortran'), native: false)
if have_fortran
  fortran = meson.get_compiler('fortran')
  have_fortran = get_option('fortran').require(
    fortran.get_id() == 'gcc' and fortran.version().version_compare('>=12'),
    error_message: 'the Fortran interface needs gfortran 12 or later').allowed()
endif
if not have_fortran
  subdir_done()
endif

# One run of the compiler for all modules. Meson cannot install those of an ordinary target.
fortran_build_dir = meson.current_build_dir()
module_files = ['bulkhead.mod', 'mpi.mod', 'mpi_ext.mod', 'mpi_f08.mod', 'mpi_f08_ext.mod']
module_dirs = [false]
foreach name : module_files
  module_dirs += get_option('includedir')
endforeach
modules = custom_target('fortran_modules',
  input: modules_source,
  output: ['modules.o'] + module_files,
  depend_files: files('sentinels.inc'),
  command: [fortran.cmd_array(), '-c', '-fPIC', '-O', '-ffree-line-length-none',
            '-I', meson.current_source_dir(), '-J', '@OUTDIR@', '@INPUT@', '-o', '@OUTPUT0@'],
  install: true, install_dir: module_dirs)
install_headers(fortran_build_dir / 'mpif.h', 'mpif-ext.h')
run_command('ln', '-sf', files('mpif-ext.h'), fortran_build_dir, check: true)

# For ISO_Fortran_binding.h, which a C compiler of another make or version lacks.
compiler_headers = run_command(fortran.cmd_array(), '-print-file-name=include', check: true)
fortran_runtime = cc.find_library('gfortran', dirs: compiler_headers.stdout().strip() / '..')
libmpifort = shared_library('mpifort_bulkhead', fortran_sources, 'team.c', binding_support,
  modules[0],
  link_whole: static_library('fortran_calls', fortran_build_dir / 'calls.c',
    c_args: generated_args, override_options: generated_options,
    include_directories: internal_includes, gnu_symbol_visibility: 'hidden', pic: true),
  c_args: '-idirafter' + compiler_headers.stdout().strip(),
  include_directories: root_includes,
  dependencies: [mpi_dependency, fortran_runtime],
  gnu_symbol_visibility: 'hidden',
  version: '1.0.0',
  install: true, install_rpath: '$ORIGIN')
fortran_dependency = declare_dependency(link_with: [libmpifort, libmpi], sources: modules[1],
  include_directories: include_directories('.'))
# mpif.h has constants that a program does not use.
fortran_program_args = ['-Wno-unused-parameter']
