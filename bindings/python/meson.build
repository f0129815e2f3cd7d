# The wheel holds what has the tag `wheel`: two packages, one of them with a whole installation.
site_packages = import('python').find_installation(pure: false).get_install_dir()

foreach package : ['bulkhead', '_bulkhead']
  install_subdir(package, exclude_directories: ['__pycache__', 'torch/__pycache__'],
    install_dir: site_packages, install_tag: 'wheel')
endforeach

foreach name : ['mpicc', 'mpicxx']
  configure_file(input: 'compiler.in', output: name, configuration: {'name': name},
    install_dir: get_option('bindir'), install_tag: 'wheel')
endforeach

alias_target('wheel', custom_target(output: 'prefix',
  command: [bindings_python, files('bundle.py'), '@OUTPUT@', meson.project_build_root(),
            ucx_package.get_variable('libdir'), find_program('patchelf')],
  depends: [bulkhead, libmpi, libmpich, libmpich_cxx, mpich_redirect],
  build_always_stale: true,
  install: true, install_dir: site_packages / '_bulkhead', install_tag: 'wheel'))
