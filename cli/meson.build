launcher_sources = files(
  'common/argv.c',
  'common/capture.c',
  'common/cpus.c',
  'common/launch_status.c',
  'common/loop.c',
  'run/plan.c',
  'run/run.c',
  'run/abi.c',
  'run/config/allocation.c',
  'run/config/environment.c',
  'run/config/host_range.c',
  'run/config/hosts.c',
  'run/config/mapping.c',
  'run/config/option_help.c',
  'run/config/option_table.c',
  'run/config/options.c',
  'run/config/placement.c',
  'run/config/policy.c',
  'run/config/preflight.c',
  'run/config/rank_file.c',
  'run/config/restart.c',
  'run/config/text_file.c',
  'run/iof/input.c',
  'run/iof/output.c',
  'run/iof/writer.c',
  'run/job/detach.c',
  'run/job/diagnosis.c',
  'run/job/events.c',
  'run/job/injection.c',
  'run/job/launch_progress.c',
  'run/job/notify.c',
  'run/job/proc_table.c',
  'run/job/rank_output.c',
  'run/job/record.c',
  'run/job/supervisor.c',
  'run/local/local.c',
  'run/local/pmix_compat.c',
  'run/local/pmix_server.c',
  'run/process/binding.c',
  'run/process/oom.c',
  'run/process/process.c',
  'run/process/reaper.c',
  'run/process/task.c',
  'run/remote/command.c',
  'run/remote/engine.c',
  'run/remote/launch.c',
  'run/remote/local_engine.c',
  'run/remote/messages.c',
  'run/remote/pmix_forward.c',
  'run/remote/proxy.c',
  'run/remote/prterun.c',
  'run/remote/rank.c',
  'run/remote/relay.c',
  'run/remote/remote.c',
  'run/remote/spawn_hosts.c',
  'run/remote/srun.c',
  'run/remote/wire.c',
)
launcher_dependency = declare_dependency(
  dependencies: [core_dependency, meson.get_compiler('c').find_library('m')],
  link_with: static_library('launcher', launcher_sources, dependencies: core_dependency))

subdir('ras')
doctor_sources = files('doctor/doctor.c', 'doctor/finding.c', 'doctor/host.c', 'doctor/routes.c')
cli_sources = doctor_sources + files('checkpoint.c', 'info.c', 'main.c', 'tune.c', 'tune_job.c',
                                     'wait.c') + cli_ras_sources
subdir('manual')
bulkhead = executable('bulkhead', cli_sources,
  dependencies: [launcher_dependency, dependency('libdw', include_type: 'system')],
  install: true)

# An application must be built with the sanitizers that the library has.
sanitizer_flags = []
if get_option('b_sanitize') != 'none'
  sanitizer_flags += '-fsanitize=' + get_option('b_sanitize')
endif
common = {'version': meson.project_version(), 'sanitizer': ''.join(sanitizer_flags)}
wrappers = {
  'mpicc': common + {'name': 'mpicc', 'compiler': 'cc', 'variable': 'BULKHEAD_CC'},
  'mpicxx': common + {'name': 'mpicxx', 'compiler': 'c++', 'variable': 'BULKHEAD_CXX'},
}
aliases = {'mpiexec': 'bulkhead', 'mpirun': 'bulkhead', 'mpic++': 'mpicxx'}
wrapper_template = files('wrapper/wrapper.sh.in')
subdir('wrapper')

# This folder of the build tree serves as an installation's bin and pkgconfig.
build_tree = {'includedir': build_includedir,
              'libdir': meson.project_build_root()}
foreach name, variables : wrappers
  configure_file(input: wrapper_template, output: name, configuration: variables + build_tree)
endforeach
foreach alias, name : aliases
  run_command('ln', '-sf', name, meson.current_build_dir() / alias, check: true)
endforeach
configure_file(input: 'bulkhead.pc.in', output: 'bulkhead.pc', configuration: common + build_tree)
