# rattler-build build --recipe packaging/conda --channel conda-forge --output-dir FOLDER
context:
  # conda-forge has no uthash, which is only headers.
  uthash: ${{ env.get("UTHASH_INCLUDE", default="/usr/include") }}

recipe:
  name: bulkhead
  version: 0.1.0

outputs:
  # Everything but the command is in lib/bulkhead, so that it can stand beside an MPI.
  - package:
      name: bulkhead
    source:
      - path: ../..
      - {path: "${{ uthash }}/uthash.h", target_directory: uthash}
      - {path: "${{ uthash }}/utlist.h", target_directory: uthash}
    build:
      script:
        - export CPPFLAGS="$CPPFLAGS -isystem $PWD/uthash"
        - >-
          meson setup build --buildtype release --prefix "$PREFIX/lib/bulkhead"
          -Dtests=false -Dcuda=disabled -Dfortran=enabled
        - meson compile -C build -j "$CPU_COUNT"
        - meson install -C build --quiet
        - mkdir -p "$PREFIX/bin"
        - ln -s ../lib/bulkhead/bin/bulkhead "$PREFIX/bin/bulkhead"
    requirements:
      build:
        - ${{ compiler('c') }}
        - ${{ compiler('fortran') }}
        - ${{ stdlib('c') }}
        - meson
        - ninja
        - pkg-config
        - python
      host: [elfutils, isa-l, jansson, libevent, libhwloc, libpmix-devel, ucx,
             bzip2, liblzma-devel, libxml2-devel, zlib, zstd]
      # Only the pkg-config files of hwloc and libdw need these.
      ignore_run_exports:
        from_package: [bzip2, liblzma-devel, libxml2-devel, zlib, zstd]
    tests:
      - script: bulkhead run -n 2 true
    about:
      summary: MPI runtime whose jobs outlive the death of ranks

  # Satisfies the packages that were built for MPICH. It has no headers or compiler wrappers.
  - package:
      name: mpich
      version: ${{ mpich_version }}
    build:
      string: bulkhead_0
      script:
        - mkdir -p "$PREFIX/bin" "$PREFIX/lib"
        - >-
          for name in libmpi.so.12 libmpifort.so.12 libmpicxx.so.12; do
          ln -s "bulkhead/lib/bulkhead/mpich/$name" "$PREFIX/lib/$name"; done
        - for name in mpiexec mpirun; do ln -s "../lib/bulkhead/bin/$name" "$PREFIX/bin/$name"; done
    requirements:
      host:
        - ${{ pin_subpackage('bulkhead', exact=True) }}
      run:
        - ${{ pin_subpackage('bulkhead', exact=True) }}
        - mpi 1.0.* mpich
    tests:
      - script: mpiexec -n 2 true
    about:
      summary: Bulkhead in the place of MPICH
