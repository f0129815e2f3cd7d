foreach name : ['bulkhead_mpi4py.py', 'sitecustomize.py']
  configure_file(input: name, output: name, copy: true, install_dir: mpich_libdir / 'python')
endforeach
