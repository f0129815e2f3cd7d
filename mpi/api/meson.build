# The interface is generated while Meson configures, so that it exists before anything compiles.
# Reading a file makes Meson configure again when that file changes.
foreach name : ['checks', 'entry_points', 'generate', 'kinds', 'prototypes', 'table']
  import('fs').read(name + '.py')
endforeach
foreach name : [
  'collectives',
  'constructors',
  'datatypes',
  'environment',
  'fault-tolerance',
  'files',
  'fortran',
  'gpu',
  'objects',
  'one-sided',
  'partitioned',
  'point-to-point',
  'processes',
  'sessions',
  'tools',
]
  import('fs').read('calls' / name + '.txt')
endforeach
generate_api = [find_program('python3'), '-B', files('generate.py')]
run_command(generate_api, meson.project_build_root(), check: true)
