if have_cuda
  training_source = files('training.cu')
  # nvcc does not link the sanitizers that the library may need.
  training = custom_target('training', input: training_source, output: 'training', depends: libmpi,
    command: [nvcc, nvcc_targets, '-O2', '-Werror=all-warnings', '-I', build_includedir,
              '@INPUT@', '-o', '@OUTPUT@', '-L', meson.project_build_root(), '-lmpi_abi',
              '-Xlinker', '-rpath,$ORIGIN/../..,--enable-new-dtags'],
    build_by_default: get_option('b_sanitize') == 'none')
endif
