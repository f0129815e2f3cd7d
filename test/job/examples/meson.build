job_tests += [
  {'name': 'example-shrink', 'executable': examples['shrink'], 'ranks': [4], 'args': ['0'],
   'deaths': 1, 'expect': ['pi is 3.141592654, finished on 3 ranks']},
  {'name': 'example-workers', 'executable': examples['workers'], 'ranks': [3, 4], 'deaths': 2,
   'args': ['1', '2'], 'expect': ['worker 1 died', 'worker 2 died', '78498 primes below 1000000']},
  # Straight after a save, so that neither can hear of the other's death first.
  {'name': 'example-heat-lost', 'executable': examples['heat'], 'ranks': [4], 'status': 1,
   'args': ['--size', '100', '--kill', '1@100', '--kill', '2@100'], 'transports': ['auto'],
   'expect': ['BULKHEAD_ERR_DATA_LOST'], 'reject': ['checksum']},
  {'name': 'example-heat-usage', 'executable': examples['heat'], 'ranks': [2], 'status': 2,
   'args': ['--kill', '2@x'], 'transports': ['auto'], 'expect': ['usage: heat']},
]
foreach transport : ['auto', 'ucx']
  job_tests += [{'name': 'example-heat-' + transport, 'env': ['BULKHEAD_TRANSPORT=' + transport],
                 'deaths': 7, 'command': [find_program('heat.sh'), bulkhead, examples['heat']]}]
endforeach
