# Runs a command among several hosts; see its first lines.
cluster = find_program('cluster/cluster.sh')
cluster_tests = {}
foreach name : ['proxies', 'placement', 'command_lines', 'doctor', 'faults', 'prterun', 'slurm']
  cluster_tests += {name: files('cluster' / name + '.sh')}
endforeach

subdir('unit')
subdir('sim')
subdir('model')
subdir('job')
subdir('compat')
subdir('bench')
subdir('fuzz')
subdir('chaos')
subdir('gpu')
