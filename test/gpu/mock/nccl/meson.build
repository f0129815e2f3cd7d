mock_nccl = shared_library('nccl', 'nccl.c', soversion: '2', link_with: mock_driver,
  dependencies: [cuda_headers, threads])
mock_nccl_directory = meson.current_build_dir()
