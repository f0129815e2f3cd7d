test('abi', find_program('abi.sh'),
  args: [build_includedir, files('mpi-abi-constants.tsv'), libmpi, cc.cmd_array()],
  suite: ['unit', 'objects', 'unsanitized'])
