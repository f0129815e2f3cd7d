sim_agree = executable('sim-agree', 'check.c', 'scenarios.c', 'world.c',
  dependencies: sim_dependency)
foreach scenario : ['random', 'evictions', 'sweep', 'nodes', 'scale']
  test('sim-agree-' + scenario, sim_agree, args: scenario, suite: ['sim', 'agree'], timeout: 120)
endforeach
