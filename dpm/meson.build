library_sources += files(
  'collision.c',
  'finalized_peer.c',
  'handshake.c',
  'init.c',
  'pmix_spawn.c',
  'port.c',
  'port_name.c',
  'proxy_spawn.c',
  'spawn.c',
)
