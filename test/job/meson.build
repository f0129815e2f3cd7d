# Each area appends entries to job_tests:
#   name        the test's name, unique among all areas
#   sources     files() of its program; entries with the same `program` share one executable
#   program     the executable's name (default: name)
#   executable  in place of `sources`: a program that is built elsewhere
#   dependencies  of the program, besides MPI and check.h (default: none)
#   ranks       job sizes, one test each
#   args        arguments of the program (default: none)
#   options     options of `bulkhead run` (default: none)
#   env         NAME=value settings (default: none)
#   transports  default: ['auto', 'ucx']
#   status      the job's expected exit status (default: 0)
#   deaths      how many ranks may end without test_finalize or an announcement (default: 0, or all
#               of a job whose `status` is not 0). The journals count those without check.h
#   expect      texts that the output must hold; reject: texts that it must not
#   timeout     seconds (default: 60)
#   suites      further suites, such as 'tsan' (default: only 'job' and the area's name)
#   parallel    false for a test that needs the machine to itself
# An entry with `command`, a found program and its arguments, runs that in place of a job; `name`,
# `env`, `status`, `deaths` and the keys from `expect` on apply, and `long_deaths` counts those of the
# cases that TEST_LONG adds. It may exit with 77 to skip. Programs for it to launch are
# executables with job_test_dependency.
job_runner = executable('job-runner', 'runner.c')
job_test_library = static_library('job_test', 'check.c', 'data.c', 'survivors.c',
  'syscall_fault.c', 'tracer.c',
  include_directories: public_includes)
job_test_dependency = declare_dependency(link_with: job_test_library,
  include_directories: include_directories('.'), dependencies: mpi_dependency)

# Test traffic stays on this machine.
job_env = ['BULKHEAD_NET_DEVICE=lo']

job_areas = {}
job_tests = []
subdir('p2p')
job_areas += {'p2p': job_tests}
job_tests = []
subdir('objects')
job_areas += {'objects': job_tests}
job_tests = []
subdir('coll')
job_areas += {'coll': job_tests}
job_tests = []
subdir('rma')
job_areas += {'rma': job_tests}
job_tests = []
subdir('io')
job_areas += {'io': job_tests}
job_tests = []
subdir('sessions')
job_areas += {'sessions': job_tests}
job_tests = []
subdir('ulfm')
job_areas += {'ulfm': job_tests}
job_tests = []
subdir('agree')
job_areas += {'agree': job_tests}
job_tests = []
subdir('detector')
job_areas += {'detector': job_tests}
job_tests = []
subdir('launcher')
job_areas += {'launcher': job_tests}
job_tests = []
subdir('ras')
job_areas += {'ras': job_tests}
job_tests = []
subdir('examples')
job_areas += {'examples': job_tests}
job_tests = []
subdir('dpm')
job_areas += {'dpm': job_tests}
job_tests = []
subdir('recovery')
job_areas += {'recovery': job_tests}
job_tests = []
subdir('bindings')
job_areas += {'bindings': job_tests}
job_tests = []
subdir('runner')
job_areas += {'runner': job_tests}

job_programs = {}
foreach area, entries : job_areas
  foreach entry : entries
    status = entry.get('status', 0)
    timeout = entry.get('timeout', 60)
    verdict = ['--status', status.to_string(), '--timeout', timeout.to_string()]
    foreach key : ['expect', 'reject']
      foreach text : entry.get(key, [])
        verdict += ['--' + key, text]
      endforeach
    endforeach
    # The runner enforces the time limit, because it also cleans up.
    common = {'suite': ['job', area] + entry.get('suites', []), 'timeout': 0,
              'is_parallel': entry.get('parallel', true)}
    env = job_env + entry.get('env', [])

    if 'command' in entry
      # Before Meson 1.6 a found program cannot be a test's argument.
      command = []
      foreach word : entry['command']
        command += command.length() == 0 ? word.full_path() : word
      endforeach
      test(entry['name'], job_runner, env: env, kwargs: common,
        args: [verdict, '--journals', '--deaths', entry.get('deaths', 0).to_string(),
               '--long', entry.get('long_deaths', 0).to_string(), '--', command])
      continue
    endif

    program = entry.get('program', entry['name'])
    if 'executable' in entry
      job_programs += {program: entry['executable']}
    elif program not in job_programs
      job_programs += {program: executable(program, entry['sources'],
        dependencies: [job_test_dependency, entry.get('dependencies', [])])}
    endif
    foreach ranks : entry['ranks']
      deaths = entry.get('deaths', status != 0 ? ranks : 0)
      counting = 'executable' in entry ? ['--journals'] : ['--ranks', ranks.to_string()]
      foreach transport : entry.get('transports', ['auto', 'ucx'])
        test('@0@-@1@-@2@'.format(entry['name'], ranks, transport), job_runner,
          args: [verdict, counting, '--deaths', deaths.to_string(), '--',
                 bulkhead, 'run', '-n', ranks.to_string(), entry.get('options', []),
                 job_programs[program], entry.get('args', [])],
          env: env + ['BULKHEAD_TRANSPORT=' + transport], kwargs: common)
      endforeach
    endforeach
  endforeach
endforeach
