trials = static_library('coll_trials', 'trial.c', 'invoke.c', dependencies: job_test_dependency)
with_trials = {'dependencies': [declare_dependency(link_with: trials), hwloc]}
reference = with_trials + {'program': 'coll-reference', 'sources': files('reference.c')}
failure = with_trials + {'program': 'coll-failure', 'sources': files('failure.c')}

coll_hosts = executable('coll-hosts', 'hosts.c',
  dependencies: [job_test_dependency, with_trials['dependencies']])

job_tests += [
  reference + {'name': 'coll-sizes', 'ranks': [9], 'args': ['every_size']},
  reference + {'name': 'coll-many', 'ranks': [67], 'args': ['many_ranks'], 'transports': ['auto'],
               'suites': ['unsanitized']},
  reference + {'name': 'coll-nodes', 'ranks': [9], 'args': ['nodes_in_order', 'nodes_interleaved']},
  reference + {'name': 'coll-domains', 'ranks': [8], 'transports': ['auto'],
               'options': ['--bind-to', 'none', files('domains.sh')],
               'args': ['barrier_holds_everyone', 'same_bits_everywhere']},
  reference + {'name': 'coll-directory', 'ranks': [12], 'transports': ['auto'],
               'args': ['barrier_holds_everyone'], 'env': ['BULKHEAD_LOG=pmix:debug'],
               'expect': ['rank 11 has its leader']},
  reference + {'name': 'coll-forms', 'ranks': [2, 6],
               'args': ['intercommunicators', 'every_form', 'overlapping', 'persistent_in_any_order',
                        'barrier_holds_everyone', 'same_bits_everywhere', 'large']},
  reference + {'name': 'coll-streamed', 'ranks': [4], 'args': ['large'], 'transports': ['auto'],
               'env': ['BULKHEAD_SINGLE_COPY=off']},
  reference + {'name': 'coll-huge', 'ranks': [3], 'args': ['huge']},
  failure + {'name': 'coll-revoked', 'ranks': [4],
             'args': ['collectives_revoked', 'constructors_revoked']},
  failure + {'name': 'coll-failures', 'ranks': [25], 'args': ['collectives_lose_a_rank']},
  failure + {'name': 'coll-constructor-failures', 'ranks': [21],
             'args': ['intercomm_create_under_faults', 'from_groups_under_faults',
                      'constructors_lose_a_rank', 'create_group_without_the_failed']},
  failure + {'name': 'coll-timed-failures', 'ranks': [18],
             'args': ['requests_lose_a_rank', 'failure_right_after_success', 'killed_at_any_moment']},
  with_trials + {'name': 'coll-constructors', 'sources': files('constructors.c'), 'ranks': [7]},
  with_trials + {'name': 'coll-arguments', 'sources': files('arguments.c'), 'ranks': [3],
                 'expect': ['ignoring the hint bulkhead_barrier=sliced; use one of: tree',
                            'ignoring the hint bulkhead_ranks_per_leader=0']},
  with_trials + {'name': 'coll-threads', 'sources': files('threads.c'), 'ranks': [3],
                 'env': ['TEST_THREADS=1'], 'suites': ['tsan']},
  {'name': 'coll-hosts', 'suites': ['cluster'],
   'command': [cluster, 'run', '3', files('hosts.sh'), bulkhead, coll_hosts]},
  {'name': 'coll-topology', 'sources': files('topology.c'), 'ranks': [7]},
]
