# Each binding is a library of its own, and a client of the public interface.
bindings_python = [find_program('python3'), '-B']
bindings_env = {'PYTHONPATH': ':'.join([
  meson.project_source_root() / 'mpi/api', meson.current_source_dir() / 'common',
  meson.current_source_dir() / 'mpich'])}
# The generators run while Meson configures. Reading a file makes it do so again after a change.
foreach name : ['common/interface.py', 'common/wrapper.py', 'mpich/adapter.h', 'mpich/adapter.py',
                'mpich/constants.txt', 'mpich/missing.txt', 'mpich/values.py', '../include/mpi.h',
                '../include/mpi-abi/constants.h', '../include/mpi-abi/fault-tolerance.h',
                '../include/mpi-abi/types.h']
  import('fs').read(name)
endforeach
binding_support = files('common/deferred.c', 'common/intern.c', 'common/support.c')
root_includes = include_directories('..')

# The compiler cannot tell that a loop has filled as much of an array as the callee reads.
generated_args = cc.get_supported_arguments('-Wno-maybe-uninitialized')
# Thousands of thin functions: debug information would double the time to compile them.
generated_options = ['debug=false']

subdir('mpich')
subdir('fortran')
