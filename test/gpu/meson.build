if not have_cuda or not add_languages('cpp', native: false, required: false)
  subdir_done()
endif
subdir('mock')

gpu_test_library = static_library('gpu_test', 'device.c',
  dependencies: [job_test_dependency, cuda_headers])
gpu_test_dependency = declare_dependency(link_with: gpu_test_library,
  include_directories: cuda_extension_includes,
  dependencies: [job_test_dependency, cuda_headers, libdl])
gpu_env = job_env + ['BULKHEAD_GPU_FRAGMENT=64K', 'TEST_THREADS=1', 'LD_LIBRARY_PATH=' + mock_driver_directory]

gpu_programs = {}
foreach name : ['messages', 'collectives', 'failures', 'faults', 'drain', 'stuck', 'streams', 'small',
                'kills', 'windows', 'status', 'timeouts', 'bench']
  gpu_programs += {name: executable(name, name + '.c', dependencies: gpu_test_dependency)}
endforeach

# scripts/gpu-test.sh runs the same list on hardware.
foreach line : import('fs').read('jobs.txt').strip().split('\n')
  if not line.startswith('#')
    words = line.split()
    test('gpu-@0@-@1@-@2@'.format(words[0], words[1], words[2].split('=')[1]), job_runner,
      args: ['--ranks', words[1], '--', bulkhead, 'run', '-n', words[1], gpu_programs[words[0]]],
      env: gpu_env + [words[2]], depends: mock_driver, suite: ['job', 'gpu'], timeout: 0)
  endif
endforeach

training_on_host = custom_target('training.cc', input: training_source, output: 'training.cc',
  capture: true, command: ['sed', '-E', 's/[a-z_]+<<</launch(&/; s/<<</, /; s/>>>/)/', '@INPUT@'])
training_on_mock = executable('training', training_on_host,
  include_directories: 'mock/runtime', link_with: mock_driver,
  dependencies: [mpi_dependency, cuda_headers])
gpu_locality = executable('locality', 'locality.c', link_with: mock_driver, dependencies: core_dependency)
executable('compare', 'compare.c', dependencies: [mpi_dependency, libdl])
gpu_streams_mpich = executable('streams-mpich', 'streams_mpich.c', link_with: mock_driver,
  dependencies: [mpich_dependency, cuda_headers])
node = meson.current_source_dir() / 'node.xml'

gpu_checks = {
  'status': ['--expect', 'GPU 1', '--expect', 'unusable after CUDA_ERROR_LAUNCH_FAILED', '--ranks', '2',
             '--', bulkhead, 'run', '-n', '2', gpu_programs['status'], bulkhead],
  'drain-stuck': ['--expect', 'rank 0 stops: work on the GPU has not ended 3s after its request failed',
                  '--expect', 'rank 1 stops: work on the GPU', '--expect', 'rank 2 stops: work on the GPU',
                  '--ranks', '5', '--', 'env', 'BULKHEAD_FAILURE_TIMEOUT=3s',
                  bulkhead, 'run', '-n', '5', gpu_programs['drain'], 'stuck'],
  'bench': ['--ranks', '2', '--', bulkhead, 'run', '-n', '2', gpu_programs['bench'], '1'],
  'training': ['--', files('training.sh'), bulkhead, training_on_mock],
  'training-ucx': ['--', 'env', 'BULKHEAD_TRANSPORT=ucx', files('training.sh'), bulkhead,
                   training_on_mock],
  'streams-mpich': ['--', bulkhead, 'run', '-n', '1', gpu_streams_mpich],
  'commands': ['--', files('commands.sh'), bulkhead, node, mock_nvml_directory],
  'locality': ['--', 'env', 'HWLOC_XMLFILE=' + node, gpu_locality],
}
foreach name, arguments : gpu_checks
  test('gpu-' + name, job_runner, args: arguments, env: gpu_env, depends: [mock_driver, mock_nvml],
    suite: ['job', 'gpu'], timeout: 0)
endforeach

test('gpu-health', job_runner,
  args: ['--expect', 'warning: GPU 1 at 0000:9B:00.0 has reported Xid 48', '--ranks', '3', '--',
         bulkhead, 'run', '-n', '3', executable('health', 'health.c', dependencies: gpu_test_dependency),
         bulkhead],
  env: job_env + ['LD_LIBRARY_PATH=@0@:@1@'.format(mock_driver_directory, mock_nvml_directory)],
  depends: [mock_driver, mock_nvml], suite: ['job', 'gpu'], timeout: 0)

if have_nccl
  executable('nccl_speed', 'nccl_speed.c', dependencies: [mpi_dependency, cuda_headers, libdl])
  nccl_program = executable('nccl', 'nccl.c', dependencies: gpu_test_dependency)
  # Ranks, settings, cases.
  foreach name, job : {
    'auto': ['10', [], []],
    'ucx': ['9', ['BULKHEAD_TRANSPORT=ucx', 'BULKHEAD_NCCL=on'], []],
    'timer': ['5', ['TEST_DEATHS=timer'],
              ['death_in_the_kernel', 'death_while_connecting', 'death_while_launching']],
    'frozen': ['3', ['BULKHEAD_FAILURE_TIMEOUT=2s'], ['frozen_in_the_kernel']],
    'blocking': ['3', ['NCCL_COMM_BLOCKING=1', 'TEST_NCCL_IS_UNUSABLE=1'], ['each_collective']],
  }
    test('gpu-nccl-' + name, job_runner,
      args: ['--ranks', job[0], '--', bulkhead, 'run', '-n', job[0], nccl_program, job[2]],
      env: job_env + job[1] + ['TEST_THREADS=1',
        'LD_LIBRARY_PATH=@0@:@1@'.format(mock_driver_directory, mock_nccl_directory)],
      depends: [mock_driver, mock_nccl], suite: ['job', 'gpu'], timeout: 0)
  endforeach
endif

gpu_last_words = ['--expect', 'rank 6 stops: work on the GPU has held up its messages for 3s']
if have_nccl
  gpu_last_words += ['--expect', 'rank 7 stops: NCCL\'s aborted kernel has not ended 3s after']
endif
test('gpu-timeouts', job_runner,
  args: gpu_last_words + ['--ranks', '13', '--', bulkhead, 'run', '-n', '13', gpu_programs['timeouts']],
  env: job_env + ['BULKHEAD_FAILURE_TIMEOUT=3s'] + (have_nccl
    ? ['TEST_NCCL=1', 'LD_LIBRARY_PATH=@0@:@1@'.format(mock_driver_directory, mock_nccl_directory)]
    : ['LD_LIBRARY_PATH=' + mock_driver_directory]),
  depends: have_nccl ? [mock_driver, mock_nccl] : mock_driver, suite: ['job', 'gpu'], timeout: 0)

test('gpu-direct', job_runner,
  args: ['--ranks', '5', '--', bulkhead, 'run', '-n', '5',
         executable('direct', 'direct.c', 'device.c', 'mock/adapter.c', include_directories: '../job',
           link_with: job_test_library, dependencies: core_dependency)],
  env: job_env + ['BULKHEAD_TRANSPORT=ucx', 'BULKHEAD_GPU_FRAGMENT=256K',
                  'LD_LIBRARY_PATH=' + mock_driver_directory],
  depends: mock_driver, suite: ['job', 'gpu'], timeout: 0)
