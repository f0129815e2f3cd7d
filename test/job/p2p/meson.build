foreach topic, args : {
  'matching': [],
  'modes': [],
  'completion': [],
  'errors': ['truncation_stays_within_the_buffer', 'truncation_among_several', 'bad_envelopes',
             'bad_requests'],
}
  entry = {'name': 'p2p-' + topic, 'sources': files(topic + '.c'), 'args': args}
  job_tests += [entry + {'ranks': [1, 2], 'transports': ['auto']}, entry + {'ranks': [3]}]
endforeach

threaded = {'env': ['TEST_THREADS=1'], 'suites': ['tsan']}
job_tests += [
  # With no credit, even the smallest message waits for its receive to be posted.
  {'name': 'p2p-no-credit', 'program': 'p2p-matching', 'ranks': [2],
   'args': ['every_size', 'messages_do_not_overtake'], 'env': ['BULKHEAD_EAGER_BUDGET=0']},
  {'name': 'p2p-single-copy', 'program': 'p2p-matching', 'ranks': [2], 'transports': ['auto'],
   'env': ['BULKHEAD_SINGLE_COPY=always']},
  {'name': 'p2p-immediate', 'sources': files('immediate.c'), 'ranks': [2, 9], 'transports': ['auto']},
  {'name': 'p2p-sleeping', 'program': 'p2p-matching', 'ranks': [2], 'env': ['BULKHEAD_WAIT=sleep']},
  {'name': 'p2p-fatal', 'program': 'p2p-errors', 'ranks': [1], 'transports': ['auto'],
   'args': ['default_handler_names_the_argument'], 'status': 6,
   'expect': ['MPI_Send', 'dest', '4321']},
  {'name': 'p2p-blocked', 'sources': files('blocked.c'), 'ranks': [12]},
  {'name': 'p2p-blocked-threads', 'program': 'p2p-blocked', 'ranks': [2],
   'args': ['revoke_ends_every_call', 'death_ends_every_call']} + threaded,
  {'name': 'p2p-threads', 'sources': files('threads.c'), 'ranks': [2]} + threaded,
  {'name': 'p2p-overlap', 'sources': files('overlap.c'), 'ranks': [2], 'transports': ['auto'],
   'args': ['sender_is_absent']},
  {'name': 'p2p-unsolicited', 'program': 'p2p-overlap', 'ranks': [2], 'transports': ['ucx'],
   'args': ['sender_is_absent_over_tcp', 'short_send_passes_long_ones_to_an_absent_rank'],
   'env': ['UCX_TCP_SNDBUF=2M']},
  {'name': 'p2p-after-burst', 'program': 'p2p-overlap', 'ranks': [3], 'transports': ['ucx'],
   'args': ['sends_leave_after_a_burst'], 'env': ['UCX_TCP_SNDBUF=auto']},
  {'name': 'p2p-before-stall', 'program': 'p2p-overlap', 'ranks': [2], 'transports': ['ucx'],
   'args': ['received_send_ends_before_a_stalled_one']},
  {'name': 'p2p-progress-thread', 'program': 'p2p-overlap', 'ranks': [3],
   'env': ['BULKHEAD_PROGRESS=thread'], 'suites': ['tsan']},
  {'name': 'p2p-progress-thread-faults', 'program': 'p2p-blocked', 'ranks': [12],
   'transports': ['auto'], 'env': ['BULKHEAD_PROGRESS=thread']},
  {'name': 'p2p-progress-thread-multiple', 'program': 'p2p-threads', 'ranks': [2],
   'transports': ['auto'], 'env': ['BULKHEAD_PROGRESS=thread', 'TEST_THREADS=1'],
   'suites': ['tsan']},
  {'name': 'p2p-tune', 'deaths': 2,
   'command': [find_program('tune.sh'), bulkhead,
               executable('p2p-tuned', 'overlap.c', dependencies: job_test_dependency)],
   'expect': ['line 1 has no size', 'cannot write']},
  {'name': 'p2p-scale', 'sources': files('scale.c'), 'ranks': [2], 'transports': ['auto']},
  {'name': 'p2p-flood', 'program': 'p2p-scale', 'ranks': [2], 'transports': ['ucx'],
   'args': ['flood_is_held_back']},
  {'name': 'p2p-full-socket', 'program': 'p2p-scale', 'ranks': [2], 'transports': ['ucx'],
   'args': ['finished_send_needs_no_more_progress'],
   'env': ['UCX_TCP_SNDBUF=48k', 'UCX_TCP_RCVBUF=48k']},
  # As on a kernel that grants no large socket buffers.
  {'name': 'p2p-growing-socket', 'program': 'p2p-modes', 'ranks': [3], 'transports': ['ucx'],
   'env': ['UCX_TCP_SNDBUF=auto']},
]

# A sanitizer's own run-time needs descriptors and memory.
if get_option('b_sanitize') == 'none'
  exhaustion = {'program': 'p2p-exhaustion', 'sources': files('exhaustion.c')}
  job_tests += [
    exhaustion + {'name': 'p2p-no-descriptors', 'ranks': [4], 'args': ['descriptors'],
                  'expect': ['ulimit -n'], 'reject': ['evicted']},
    exhaustion + {'name': 'p2p-no-memory', 'ranks': [2], 'args': ['memory'],
                  'transports': ['auto'], 'expect': ['memory', 'ulimit']},
  ]
endif

job_tests += [{'name': 'instance', 'ranks': [3], 'deaths': 0, 'transports': ['auto'],
               'executable': executable('instance', 'instance.c', link_with: job_test_library,
                 include_directories: include_directories('..'), dependencies: core_dependency)}]

job_tests += [
  {'name': 'p2p-reconnect', 'sources': files('reconnect.c'), 'ranks': [3], 'transports': ['ucx'],
   'env': ['BULKHEAD_LOG=ucx:debug'], 'expect': ['has reconnected to'], 'reject': ['warning']},
  {'name': 'p2p-first-answer', 'program': 'p2p-reconnect', 'ranks': [7], 'transports': ['ucx'],
   'args': ['first_answer_meets_a_reset']},
  # `./dev rdma` runs this program on verbs.
  {'name': 'p2p-long-messages', 'sources': files('../../rdma/transfers.c'), 'ranks': [3],
   'transports': ['ucx'], 'args': ['any_memory', 'faults_in_mid_transfer']},
  # One is killed; the ranks of two jobs that stop in MPI_Init may count as dead too.
  {'name': 'cluster-routes', 'timeout': 120, 'suites': ['cluster'], 'deaths': 13,
   'command': [cluster, 'run', '3', files('../../cluster/routes.sh'), bulkhead, examples['heat']]},
]
