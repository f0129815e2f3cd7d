sim_dependency = declare_dependency(dependencies: core_dependency,
  link_with: static_library('sim', 'sim.c', include_directories: internal_includes))

subdir('agree')
subdir('detector')
