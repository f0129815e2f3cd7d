# This folder of the build tree stands in for an installation's: it has the generated header, and
# links to the others.
build_includedir = meson.current_build_dir()

headers = files('bulkhead.h', 'mpi.h', 'mpi-ext.h')
install_headers(headers)
run_command('ln', '-sf', headers, meson.current_build_dir(), check: true)
subdir('mpi-abi')
