# libFuzzer comes with clang only, so the target is built apart from the library, whatever its
# compiler. For a long run: build/test/fuzz/fuzz-control -max_total_time=600
clang = find_program('clang', required: false)
fuzz_runtime = clang.found() ? run_command(clang, '--print-file-name=libclang_rt.fuzzer-@0@.a'.format(
  host_machine.cpu_family()), check: true).stdout().strip() : ''

if import('fs').is_absolute(fuzz_runtime)
  fuzz_sources = files('control.c')
  foreach name : ['runtime/control/wire', 'runtime/proc/peer', 'runtime/util/log',
                  'runtime/util/worker',
                  'runtime/util/assert', 'runtime/util/trace', 'runtime/util/util']
    fuzz_sources += files('../..' / name + '.c')
  endforeach
  foreach name : ['detector', 'echo', 'flood', 'join', 'majority', 'members', 'overlay', 'quorum',
                  'suspicion', 'vertex_cover', 'view', 'wire']
    fuzz_sources += files('../../ft/detector' / name + '.c')
  endforeach
  fuzz_control = custom_target('fuzz-control', input: fuzz_sources, output: 'fuzz-control',
    depend_files: files('../../ft/detector/state.h', '../../runtime/proc/peer.h'), build_by_default: true,
    command: [clang, '-std=c11', '-D_GNU_SOURCE', '-DBH_ASSERTIONS=1', '-g',
              '-fsanitize=fuzzer,address,undefined',
              '-fno-sanitize-recover=all', '-I@SOURCE_ROOT@', '-I' + build_includedir, '@INPUT@',
              '-o', '@OUTPUT@'])
  test('fuzz-control', find_program('env'),
    args: [fuzz_control, '-seed=1', '-runs=8000', '-verbosity=0'],
    suite: ['fuzz', 'detector', 'unsanitized'], timeout: 120)
else
  test('fuzz-control', find_program('sh'), suite: ['fuzz', 'detector', 'unsanitized'],
    args: ['-c', 'echo "needs clang and its libFuzzer"; exit 77'])
endif
