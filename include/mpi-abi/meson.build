headers = files('constants.h', 'fault-tolerance.h', 'types.h')
install_headers(headers, subdir: 'mpi-abi')
run_command('ln', '-sf', headers, meson.current_build_dir(), check: true)
configure_file(output: 'calls.h', command: generate_api, capture: true,
  install_dir: get_option('includedir') / 'mpi-abi')
