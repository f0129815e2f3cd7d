bench = executable('bench', 'applications.c', 'bench.c', 'collectives.c', 'files.c', 'growth.c',
  'messages.c', 'windows.c', 'workloads.c', dependencies: mpi_dependency)
bench_floor = executable('floor', 'floor.c', dependencies: threads)

# The benchmark checks its results, so a brief run shows that it still works. No time is judged.
test('bench', find_program('compare.py'),
  args: ['--build', meson.project_build_root(), '--peers', 'none', '--rounds', '1',
         '--milliseconds', '0', '--setups', 'pair,windows,progress-thread,ulfm-2,recovery-8,start-4,growth-2',
         '--rows', '*:8,*:8K,*:256K,iprobe,test,barrier,dup,agree,shrink,recovery,startup,'
                   + 'memory,communicators,queue'],
  env: 'PYTHONDONTWRITEBYTECODE=1', depends: [bench, bench_floor, bulkhead], suite: 'bench',
  timeout: 0)
test('bench-baseline', find_program('compare.py'),
  args: ['--build', meson.project_build_root(), '--baseline', meson.project_build_root(),
         '--rounds', '1', '--milliseconds', '0', '--setups', 'pair', '--rows', 'pingpong:8'],
  env: 'PYTHONDONTWRITEBYTECODE=1', depends: [bench, bench_floor, bulkhead], suite: 'bench',
  timeout: 0)

subdir('ras')
subdir('recovery')
