# A job of pooled cases needs a rank for each victim, and enough left for its last case.
foreach topic, ranks : {'messages': 12, 'transfers': 10, 'knowledge': 10, 'collectives': 9,
                        'recovery': 11, 'revoke': 9}
  job_tests += [{'name': 'ulfm-' + topic, 'sources': files(topic + '.c'), 'ranks': [ranks]}]
endforeach

foreach way : ['always', 'off']
  job_tests += [{'name': 'ulfm-single-copy-' + way, 'program': 'ulfm-transfers', 'ranks': [10],
                 'transports': ['auto'], 'env': ['BULKHEAD_SINGLE_COPY=' + way]}]
endforeach

job_tests += [{'name': 'ulfm-resend', 'program': 'ulfm-transfers', 'ranks': [2],
               'transports': ['auto'], 'args': ['death_during_resends']}]

# With threads, a lock that stayed held while a handler runs would show.
job_tests += [{'name': 'ulfm-handlers', 'sources': files('handlers.c'), 'ranks': [7],
               'env': ['TEST_THREADS=1']}]

foreach ending, outcome : {
  'finalize_with_traffic_to_the_dead': {},
  'failed_clean_up_still_finishes': {'transports': ['auto']},
  'death_while_others_finalize': {'status': 137, 'deaths': 0},
  'abort_after_death': {'status': 42},
  'default_handler_ends_the_job': {'status': 137, 'expect': ['rank 2', 'MPI_ERRORS_RETURN']},
  'leaving_without_finalize_is_a_death': {},
  'frozen_rank_is_evicted': {'env': ['BULKHEAD_FAILURE_TIMEOUT=300ms']},
  'first_to_handle_a_death_is_evicted': {'env': ['BULKHEAD_FAILURE_TIMEOUT=300ms'],
                                         'transports': ['auto']},
}
  job_tests += [{'name': 'ulfm-' + ending, 'program': 'ulfm-ending', 'sources': files('ending.c'),
                 'ranks': [3], 'args': [ending]} + outcome]
endforeach

foreach moment, delays : {'before': ['0'], 'inside': ['1', '4', '10', '20', '35', '50', '80']}
  job_tests += [{'name': 'ulfm-death-@0@-init'.format(moment), 'program': 'ulfm-startup',
                 'sources': files('startup.c'), 'ranks': [delays.length() + 2], 'args': delays}]
endforeach

foreach moment : ['in-connect', 'without-main']
  job_tests += [{'name': 'ulfm-frozen-' + moment, 'program': 'ulfm-early', 'args': [moment],
                 'sources': files('early.c'), 'ranks': [3], 'transports': ['auto'],
                 'env': ['BULKHEAD_FAILURE_TIMEOUT=300ms', 'BULKHEAD_NET_DEVICE='],
                 'expect': ['it stayed stopped']}]
endforeach
