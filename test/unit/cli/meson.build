foreach name : ['hosts', 'pmix_compat', 'proc_table']
  program = executable('launcher-' + name, name + '.c', dependencies: launcher_dependency)
  test('launcher-' + name, program, suite: ['unit', 'launcher'])
endforeach
