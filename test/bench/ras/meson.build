# meson test -C build --benchmark --suite ras --verbose
ras_scale = executable('ras-scale', 'scale.c', link_with: ras_fixture,
  dependencies: core_dependency)
benchmark('ras-scale', ras_scale, suite: 'ras', timeout: 120)

ras_cost = executable('ras-cost', 'cost.c', dependencies: core_dependency,
  link_args: '-Wl,--wrap=bh_coll_stats_record')
benchmark('ras-cost', bulkhead, args: ['run', '-n', '2', ras_cost], suite: 'ras', timeout: 120)

benchmark('ras-report', find_program('report.py'), args: [bulkhead, ras_app],
  env: ras_env + ['PYTHONPATH=' + meson.project_source_root() / 'test/job/ras'], suite: 'ras',
  timeout: 120)
