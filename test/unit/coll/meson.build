test('coll-schedules',
  executable('coll-schedules', 'schedules.c', 'interpreter.c', 'reference.c',
    dependencies: core_dependency),
  suite: ['unit', 'coll'], timeout: 120)
test('coll-select', executable('coll-select', 'select.c', dependencies: core_dependency),
  suite: ['unit', 'coll'])
test('large-job', executable('large-job', 'large_job.c', dependencies: core_dependency),
  suite: 'unit')
