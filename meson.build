project('bulkhead', 'c',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'buildtype=debugoptimized', 'warning_level=2', 'libdir=lib'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DBH_VERSION="@0@"'.format(meson.project_version()),
  '-DBH_ASSERTIONS=@0@'.format(get_option('assertions').to_int()),
  cc.get_supported_arguments('-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wvla',
                             '-Wno-missing-field-initializers', '-fno-plt'),
  language: 'c')

threads = dependency('threads')
libm = cc.find_library('m', required: false)
libdl = cc.find_library('dl', required: false)
# UCX takes over signals when it is loaded, so it is opened at run time, and only if needed.
ucx_package = dependency('ucx', version: '>=1.13', include_type: 'system')
ucx = ucx_package.partial_dependency(compile_args: true, includes: true)
add_project_arguments('-DBH_UCX_LIBDIR="@0@"'.format(ucx_package.get_variable('libdir')),
  language: 'c')
pmix = dependency('pmix', version: '>=4.2.2', include_type: 'system')
hwloc = dependency('hwloc', version: '>=2.4', include_type: 'system')
libevent = [dependency('libevent_core', version: '>=2.1'), dependency('libevent_pthreads')]
jansson = dependency('jansson')
isal = dependency('libisal', version: '>=2.28', include_type: 'system')
cc.has_header('uthash.h', required: true)
library_dependencies = [threads, libm, libdl, ucx, pmix, hwloc, libevent, jansson, isal]

public_includes = include_directories('include')
internal_includes = [include_directories('.'), public_includes]

subdir('mpi/api')
subdir('include')

# Each layer adds its files, lowest first.
library_sources = []
subdir('runtime')
subdir('gpu')
subdir('comm')
subdir('ft')
subdir('coll')
subdir('rma')
subdir('io')
subdir('dpm')
subdir('ras')
subdir('mpi')
subdir('recovery')

# The command and the unit tests link the internals that the shared library hides.
core = static_library('bulkhead_core', library_sources,
  # Wide moves of small structures stall on the narrow stores that have just filled them.
  c_args: ['-fno-semantic-interposition', '-fno-tree-slp-vectorize'],
  include_directories: internal_includes,
  dependencies: library_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true)
core_dependency = declare_dependency(link_with: core, include_directories: internal_includes,
  dependencies: library_dependencies)

libmpi = shared_library('mpi_abi',
  link_whole: core,
  # Its own PMPI_ calls must not reach those of the MPICH ABI, which have the same names.
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'mpi/exports.map',
              '-Wl,-Bsymbolic-functions'],
  link_depends: 'mpi/exports.map',
  dependencies: library_dependencies,
  version: '1.0.0',
  install: true)
mpi_dependency = declare_dependency(link_with: libmpi, include_directories: public_includes,
  dependencies: [libm, threads])

subdir('bindings')
subdir('cli')
subdir('examples')
if get_option('wheel')
  subdir('bindings/python')
endif
if get_option('tests')
  subdir('test')
endif
