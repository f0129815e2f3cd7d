mock_nvml = shared_library('nvidia-ml', 'nvml.c', soversion: '1',
  include_directories: internal_includes, dependencies: [cuda_headers, threads])
mock_nvml_directory = meson.current_build_dir()
