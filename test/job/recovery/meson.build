recovery_stress = executable('stress', 'stress.c', 'fault_plan.c', dependencies: job_test_dependency)
restarts = find_program('restarts.py')
commit = executable('commit', 'commit.c', dependencies: job_test_dependency)
member = executable('member', 'member.c', dependencies: mpi_dependency)
unfit = executable('unfit', 'unfit.c', dependencies: job_test_dependency)

job_tests += [
  {'name': 'team-rules', 'sources': files('rules.c'), 'ranks': [17]},
  {'name': 'team-marathon', 'executable': recovery_stress, 'ranks': [4], 'transports': ['auto'],
   'args': ['marathon', '100'], 'expect': ['finished after 100 repairs'], 'suites': ['unsanitized']},
  {'name': 'team-examples', 'deaths': 6,
   'command': [find_program('examples.sh'), bulkhead, examples['heat'], examples['cg']]},
  {'name': 'unfit-finalizes', 'executable': unfit, 'ranks': [3], 'transports': ['auto'],
   'args': ['finalizes'], 'expect': ['has called MPI_Finalize']},
  {'name': 'unfit-stalls', 'executable': unfit, 'ranks': [3], 'transports': ['auto'],
   'args': ['stalls'], 'expect': ['did not call bulkhead_start']},
  {'name': 'unfit-no-mpi', 'executable': unfit, 'ranks': [1], 'transports': ['auto'], 'deaths': 1,
   'args': ['no-mpi'], 'env': ['BULKHEAD_STARTUP_TIMEOUT=1s'], 'expect': ['the spawn has failed']},
  {'name': 'unfit-rebuilt', 'command': [find_program('rebuilt.sh'), bulkhead, unfit],
   'expect': ['replaced or removed']},
  {'name': 'team-protection', 'sources': files('protection.c'), 'ranks': [15]},
  {'name': 'team-durable', 'command': [find_program('durable.sh'), bulkhead, examples['heat']]},
  {'name': 'team-respawn', 'deaths': 16, 'command': [find_program('respawn.sh'), bulkhead, member]},
  {'name': 'team-restarts',
   'command': [restarts, 'random', bulkhead, examples['heat'], '--runs', '4']},
  {'name': 'team-commit', 'suites': ['unsanitized'],
   'command': [restarts, 'commit', bulkhead, commit, '--stride', '19']},
  {'name': 'team-resize', 'deaths': 6, 'timeout': 120, 'suites': ['cluster'],
   'command': [cluster, 'run', '3', files('../../cluster/resize.sh'), bulkhead, member]},
  {'name': 'team-hosts', 'deaths': 4, 'timeout': 120, 'suites': ['cluster'],
   'command': [cluster, 'run', '3', files('../../cluster/replacements.sh'), bulkhead, examples['heat']]},
]
foreach policy : ['spares', 'respawn']
  job_tests += [{'name': 'team-careless-' + policy, 'program': 'careless',
                 'sources': files('careless.c'), 'ranks': [4], 'transports': ['auto'],
                 'args': [policy + ',more'], 'expect': ['replaced']}]
endforeach
foreach policy : ['shrink', 'spares', 'respawn']
  test('team-stress-' + policy, find_program('stress.sh'),
    args: [job_runner, bulkhead, recovery_stress, policy, '1', '3'], suite: 'recovery', timeout: 0)
endforeach
