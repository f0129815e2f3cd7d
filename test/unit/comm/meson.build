foreach name, suites : {'object': ['tsan'], 'drain': [], 'group': []}
  test('comm-' + name, executable('comm-' + name, name + '.c', dependencies: core_dependency),
    suite: ['unit'] + suites)
endforeach
foreach name : ['matching', 'protocols']
  test('comm-' + name, executable('comm-' + name, name + '.c', 'fixture.c',
    link_with: mock_transport, dependencies: core_dependency), suite: 'unit')
endforeach

# These objects take the place of the library's.
counted = []
foreach name : ['communicator/comm', 'communicator/context_id', 'communicator/failed', 'ops/wait',
                'p2p/coll_scope', 'p2p/failure', 'p2p/index', 'p2p/match', 'p2p/receive',
                'p2p/send_queue', 'p2p/transfer', 'p2p/unexpected']
  counted += files('../../../comm' / name + '.c')
endforeach
counted_comm = static_library('counted_comm', counted, c_args: '-fsanitize-coverage=trace-pc',
  dependencies: core_dependency.partial_dependency(compile_args: true, includes: true))
test('comm-growth', executable('comm-growth', 'growth.c', 'fixture.c', link_whole: counted_comm,
  link_with: mock_transport, dependencies: core_dependency), suite: 'unit')
