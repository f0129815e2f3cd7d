install_man('bulkhead.1')
install_data('bulkhead.bash', rename: 'bulkhead',
  install_dir: get_option('datadir') / 'bash-completion/completions')
meson.add_install_script('install_manual.py', meson.project_source_root(),
  get_option('prefix') / get_option('datadir') / 'doc/bulkhead')
