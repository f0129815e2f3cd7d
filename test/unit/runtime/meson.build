# See test/unit/mock_transport.h. A test links it with `link_with: mock_transport`.
mock_transport = static_library('mock_transport', '../mock_transport.c',
  dependencies: core_dependency)

test('settings', executable('settings', 'settings.c', dependencies: core_dependency),
  args: files('../../../doc/settings.md'), suite: 'unit')
test('ring', executable('ring', 'ring.c', dependencies: core_dependency), suite: 'unit')
test('shared-events', executable('shared_events', 'shared_events.c', dependencies: core_dependency),
  suite: 'unit')
test('streaming', executable('streaming', 'streaming.c', dependencies: core_dependency),
  suite: 'unit')
test('control', executable('control', 'control.c', dependencies: core_dependency), suite: 'unit')

conformance = executable('conformance', 'conformance.c', link_with: mock_transport,
  dependencies: core_dependency)
foreach transport : ['shm', 'ucx', 'mock']
  test('transport-' + transport, conformance, args: transport, suite: ['unit', 'transport'],
    timeout: 120)
endforeach
# The first has the receiver's kernel take little, which leaves all to the sender's.
foreach name, variable : {'small-window': 'UCX_TCP_RCVBUF=48k', 'growing-socket': 'UCX_TCP_SNDBUF=auto'}
  test('transport-ucx-' + name, conformance, args: 'ucx', env: variable,
    suite: ['unit', 'transport'], timeout: 120)
endforeach
test('start-up-environment', executable('environment', 'environment.c',
    link_args: '-Wl,--wrap=setenv,--wrap=unsetenv', dependencies: core_dependency),
  suite: ['unit', 'transport'])
test('ucx-sequence', executable('ucx_sequence', 'ucx_sequence.c', dependencies: core_dependency),
  suite: ['unit', 'transport'])

test('trace', executable('trace', 'trace.c', dependencies: core_dependency),
  suite: ['unit', 'tsan'])
test('node', executable('node', 'node.c', dependencies: launcher_dependency),
  suite: ['unit', 'tsan'])
test('path', executable('path', 'path.c', dependencies: core_dependency), suite: ['unit', 'transport'])
test('crossover', executable('crossover', 'crossover.c', dependencies: core_dependency),
  suite: 'unit')
test('regions', executable('regions', 'regions.c', dependencies: core_dependency), suite: ['unit', 'transport'])
