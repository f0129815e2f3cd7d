nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
have_cuda = false
if nvcc.found()
  fs = import('fs')
  nvcc_directory = fs.parent(run_command('readlink', '-f', nvcc.full_path(), check: true).stdout().strip())
  bin2c = find_program(nvcc_directory / 'bin2c', 'bin2c', required: get_option('cuda'))
  # A distribution's toolkit has its headers among the system's.
  cuda_include = fs.parent(nvcc_directory) / 'include'
  cuda_arguments = cuda_include == '/usr/include' ? [] : ['-isystem', cuda_include]
  have_cuda = (bin2c.found() and cc.has_header('cuda.h', args: cuda_arguments)
               and cc.get_define('CUDA_VERSION', prefix: '#include <cuda.h>',
                                 args: cuda_arguments).to_int() >= 12000
               and run_command(nvcc, '-fatbin', '-x', 'cu', '/dev/null', '-o', '/dev/null',
                               check: false).returncode() == 0)
  if not have_cuda and get_option('cuda').enabled()
    error('GPU support needs CUDA 12 or later, with cuda.h and a C++ compiler that nvcc accepts')
  endif
endif
summary('CUDA', have_cuda, bool_yn: true)
add_project_arguments('-DBH_CUDA=@0@'.format(have_cuda ? 1 : 0), language: 'c')

library_sources += files('health.c', 'library.c', 'locality.c')
if have_cuda
  cuda_headers = declare_dependency(compile_args: cuda_arguments)
  library_dependencies += cuda_headers
  # Machine code for Ampere, Ada and Hopper; the driver compiles the PTX for later devices.
  nvcc_targets = ['-gencode=arch=compute_80,code=[sm_80,compute_80]',
                  '-gencode=arch=compute_80,code=sm_90']
  kernel_image = custom_target('kernels.fatbin', input: 'kernels.cu', output: 'kernels.fatbin',
    depend_files: 'kernels.h',
    command: [nvcc, '-fatbin', nvcc_targets, '-fmad=false', '-Werror=all-warnings',
              '-I', meson.project_source_root(), '@INPUT@', '-o', '@OUTPUT@'])
  library_sources += custom_target('image.c', input: kernel_image, output: 'image.c', capture: true,
    command: [bin2c, '--const', '--type', 'longlong', '--name', 'bh_gpu_image', '@INPUT@'])
  library_sources += files('buffer.c', 'context.c', 'direct.c', 'driver.c', 'event.c', 'import.c', 'init.c',
                           'presence.c', 'query.c', 'retire.c', 'stream.c', 'work.c')
endif

have_nccl = have_cuda and cc.has_header_symbol('nccl.h', 'NCCL_CONFIG_INITIALIZER', args: cuda_arguments)
summary('NCCL', have_nccl, bool_yn: true)
configure_file(output: 'nccl_config.h', configuration: {'BH_NCCL': have_nccl.to_int()})
if have_nccl
  library_sources += files('nccl.c')
endif
