chaos = executable('chaos', 'chaos.c', 'stall.c', 'traffic.c', dependencies: job_test_dependency,
  export_dynamic: true)
sweep = executable('sweep', 'sweep.c', dependencies: job_test_dependency)
audit = executable('audit', 'audit.c', dependencies: job_test_dependency)

# The runner limits the time of each job.
foreach name, command : {
  # One job of each scenario on each transport.
  'chaos': ['soak.py', '--seed', '1', '--jobs', '16'],
  'chaos-lossy': ['soak.py', '--seed', '2', '--jobs', '1', '--scenario', 'lossy-network'],
  'sweep': ['sweep.py', '--seed', '1', '--hosts', '1', '--victim', '0', '--sample', '2'],
  'sweep-hosts': ['sweep.py', '--seed', '1', '--hosts', '3', '--victim', '0', '--sample', '1',
                  '--signal', 'kill', '--region', 'init', 'spawned'],
  'chaos-windows': ['objects.py', 'windows', '--seed', '4', '--max-ranks', '6', '--jobs', '4'],
  'chaos-windows-hosts': ['objects.py', 'windows', '--seed', '4', '--max-ranks', '6', '--jobs', '1',
                          '--hosts', '2'],
  'chaos-files': ['objects.py', 'files', '--seed', '6', '--max-ranks', '6', '--jobs', '3'],
}
  arguments = []
  foreach word : command
    arguments += word == command[0] ? [] : word
  endforeach
  test(name, find_program(command[0]), args: ['--build', meson.project_build_root(), arguments],
    depends: [chaos, sweep, rma_chaos, io_chaos, bulkhead, job_runner], suite: 'chaos', timeout: 0)
endforeach

foreach ending, verdict : {
  'finalize': ['--expect', 'the audit has checked calls', '--reject', 'may block',
               '--expect', 'admits its siblings'],
  # The launcher may kill the tracer before it has said so.
  'abort': ['--reject', 'may block', '--status', '5', '--deaths', '3'],
  'planted': ['--expect', 'may block in system call'],
}
  test('never-blocks-' + ending, job_runner,
    args: [verdict, '--', bulkhead, 'run', '-n', '5', audit, bulkhead, ending],
    env: ['BULKHEAD_FAILURE_TIMEOUT=600ms', 'BULKHEAD_LOG=detector'], suite: 'chaos', timeout: 0)
endforeach

foreach kind, text : {'containers': 'ranks left', 'foreign-proc': 'it was silent',
                      'late-ranks': 'was killed by SIGKILL'}
  test('surroundings-' + kind, job_runner, suite: ['chaos', 'unsanitized'], timeout: 0,
    args: ['--expect', text, '--', files('surroundings.sh'), bulkhead, chaos, sweep, kind])
endforeach
