# Not sanitized: the C++ compiler may not be the one whose sanitizer the programs have.
mock_driver = shared_library('cuda', 'capture.c', 'context.c', 'kernels.cc', 'memory.c', 'work.c',
  soversion: '1',
  include_directories: internal_includes,
  dependencies: [cuda_headers, threads],
  cpp_args: ['-ffp-contract=off', '-fno-strict-aliasing', '-Wno-unknown-pragmas',
             '-fsanitize=alignment', '-fsanitize-undefined-trap-on-error', '-O1', '-g1'],
  override_options: ['b_sanitize=none'])
mock_driver_directory = meson.current_build_dir()

# Each in a folder of its own, so that a test can do without it.
subdir('nvml')
if have_nccl
  subdir('nccl')
endif
