foreach name : ['erasure', 'manifest', 'placement', 'planning']
  test(name, executable(name, name + '.c', dependencies: core_dependency),
    suite: ['unit', 'recovery'])
endforeach
