# Holds this build to what each release offered; check.py says how, and record.py adds a release.
compat_app = executable('app', 'app.c', dependencies: mpi_dependency)

foreach area : ['api', 'commands', 'queries', 'settings', 'hints', 'members', 'journals']
  test('compat-' + area, job_runner,
    args: ['--timeout', '120', '--', files('check.py'), area, meson.project_build_root(),
           compat_app],
    env: job_env + ['PYTHONDONTWRITEBYTECODE=1'], depends: [bulkhead, libmpi], suite: 'compat',
    timeout: 0)
endforeach
