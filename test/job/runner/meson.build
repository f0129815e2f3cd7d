# The runner, run by itself on commands that it must fail.
misbehave = executable('misbehave', 'misbehave.c', dependencies: job_test_dependency)
misbehaving_job = ['--', bulkhead, 'run', '-n', '2', misbehave]
foreach fault, run : {
  'wrong-data': [[misbehaving_job, 'wrong_data'], 'byte 18 of 20'],
  'unannounced-death': [[misbehaving_job, 'unannounced_death'], 'vanished in unannounced_death'],
  'journalled-death': [['--journals', '--', bulkhead, 'run', '-n', '4', examples['shrink'], '0'],
                       '1 processes neither finished'],
  'hang': [['--timeout', '1', misbehaving_job, 'hang'], 'the time limit is'],
  'litter': [['--', 'sh', '-c', 'touch "$TMPDIR/litter"'], 'litter was left behind'],
  'output': [['--expect', 'yes', '--', 'echo', 'no'], 'the output lacks'],
}
  job_tests += [{'name': 'runner-' + fault, 'command': [job_runner, run[0]], 'status': 1,
                 'expect': [run[1]]}]
endforeach
