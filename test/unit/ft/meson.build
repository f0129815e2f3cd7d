foreach name : ['fence', 'join']
  test('unit-detector-' + name, executable('unit-detector-' + name, name + '.c',
    dependencies: core_dependency), suite: ['unit', 'detector'])
endforeach
