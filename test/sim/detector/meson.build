sim_detector = executable('sim-detector', 'check.c', 'scenarios.c', 'world.c',
  dependencies: sim_dependency)
foreach scenario : ['crashes', 'sweep', 'freezes', 'pauses', 'partitions', 'links', 'chaos',
                    'finalizes', 'aborts', 'joins', 'probes', 'late_freezes', 'late_proofs',
                    'attrition', 'delays', 'partings', 'backlog']
  test('sim-detector-' + scenario, sim_detector, args: scenario, suite: ['sim', 'detector'],
    timeout: 120)
endforeach
test('sim-detector-scale', sim_detector, args: 'scale', suite: ['sim', 'detector', 'unsanitized'],
  timeout: 300)
