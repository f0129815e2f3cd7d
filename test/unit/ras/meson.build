ras_fixture = static_library('ras_fixture', 'fixture.c', dependencies: core_dependency)
foreach name : ['classify', 'journal', 'pace', 'protocol', 'render']
  program = executable('ras-' + name, name + '.c', link_with: ras_fixture,
    dependencies: core_dependency)
  test('ras-' + name, program, suite: ['unit', 'ras'], timeout: 120)
endforeach
