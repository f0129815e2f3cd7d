# Out of the loader's way, so that it shadows nobody's MPICH. The library is two folders up, in the
# build tree too.
mpich_libdir = get_option('libdir') / 'bulkhead/mpich'
mpich_build_dir = meson.current_build_dir()
run_command(bindings_python, files('adapter.py'), mpich_build_dir, env: bindings_env, check: true)

# For clients of the MPICH ABI: an mpi.h with its types and constants.
mpich_headers = declare_dependency(include_directories: root_includes,
  compile_args: '-I' + mpich_build_dir / 'include')
mpich_support = static_library('mpich_support', binding_support,
  dependencies: mpich_headers, gnu_symbol_visibility: 'hidden', pic: true)

adapter_args = ['-DBULKHEAD_NO_CONVERSION_MACROS']
libmpich = shared_library('mpi',
  'attribute.c', 'callback.c', 'datatype.c', 'library.c', 'stream.c', 'port.c', 'trampoline.c',
  c_args: adapter_args,
  include_directories: internal_includes,
  link_with: mpich_support,
  link_whole: [
    static_library('mpich_calls', mpich_build_dir / 'calls.c',
      c_args: generated_args + adapter_args, override_options: generated_options,
      include_directories: internal_includes, gnu_symbol_visibility: 'hidden', pic: true),
    static_library('mpich_extensions', 'extensions.c',
      dependencies: mpich_headers, gnu_symbol_visibility: 'hidden', pic: true)],
  link_args: '-Wl,-Bsymbolic-functions',
  dependencies: [libdl, threads],
  gnu_symbol_visibility: 'hidden',
  soversion: '12',
  install: true, install_dir: mpich_libdir)
mpich_dependency = declare_dependency(link_with: libmpich, dependencies: [mpich_headers, libm])

libmpich_cxx = shared_library('mpicxx', 'cxx.c', link_with: libmpich,
  link_args: '-Wl,--no-as-needed', soversion: '12',
  install: true, install_dir: mpich_libdir, install_rpath: '$ORIGIN')

# It runs in a namespace of its own, where a sanitizer cannot.
mpich_redirect = shared_module('redirect', 'redirect.c', name_prefix: '', dependencies: libdl,
  override_options: 'b_sanitize=none', c_args: '-fno-sanitize=all', link_args: '-fno-sanitize=all',
  install: true, install_dir: mpich_libdir)

subdir('python')

# For the launcher, which finds this folder from its own.
up = []
foreach part : get_option('bindir').split('/')
  up += '..'
endforeach
prefix_from_bindir = get_option('bindir').startswith('/') ? get_option('prefix') : '/'.join(up)
configure_file(output: 'location.h',
  configuration: {'BH_MPICH_FROM_BINDIR': '"@0@"'.format(prefix_from_bindir / mpich_libdir)})
