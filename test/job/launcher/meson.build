launcher_app = executable('launcher-app', 'app.c', dependencies: mpi_dependency)
spawner = executable('spawner', 'spawner.c', dependencies: [mpi_dependency, pmix])

foreach name, deaths : {'options': 0, 'streams': 1, 'status': 33, 'signals': 1, 'ranks': 3,
                        'detach': 9}
  job_tests += [{'name': 'launcher-' + name, 'deaths': deaths,
                 'command': [find_program(name + '.sh'), bulkhead, launcher_app]}]
endforeach
job_tests += [
  {'name': 'launcher-spawn', 'deaths': 2,
   'command': [find_program('spawn.sh'), bulkhead, spawner]},
  {'name': 'launcher-install', 'suites': ['unsanitized'], 'timeout': 180,
   'command': [find_program('install.sh'), bulkhead, meson.project_build_root()]},
]
cluster_deaths = {'proxies': 6, 'placement': 3, 'doctor': 2, 'slurm': 5, 'faults': 7}
# The launcher that proxies.sh isolates journals both of its ranks as lost; one more is frozen.
long_deaths = {'proxies': 3, 'slurm': 7, 'faults': 1}
foreach name, script : cluster_tests
  job_tests += [{'name': 'cluster-' + name, 'timeout': 120, 'deaths': cluster_deaths.get(name, 0),
                 'long_deaths': long_deaths.get(name, 0),
                 'suites': name in ['prterun', 'slurm'] ? ['cluster', 'unsanitized'] : ['cluster'],
                 'command': [cluster, 'run', '3', script, bulkhead,
                             name in ['proxies', 'placement'] ? launcher_app : examples['heat']]}]
endforeach
