#!/bin/bash
# Runs the GPU tests and the benchmark on this machine's GPUs.
#   --bundle    only pack them, with their libraries, for a machine without network or compiler
#   FILE        run such a bundle
#   --mock      run them on the mock driver, without a GPU; also spelled --stand-in
caller_directory=$PWD
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

# The bundle holds the benchmark, so it comes from the build without assertions.
build='build-bench'
bundle=build/gpu-bundle
max_bytes=$((64 << 20))
programs=(cli/bulkhead test/job/job-runner test/gpu/{messages,collectives,failures,stuck,windows,bench}
    test/gpu/{streams,small,kills,compare,health} examples/training/training)
mocks=(test/gpu/mock/{libcuda.so.1,nvml/libnvidia-ml.so.1})

# Copies what the given files need, but for the C library, which belongs to the machine.
copy_libraries() {
    ldd "$@" | awk '$2 == "=>" && $3 ~ /^\// && $1 !~ /^lib(c|m|dl|rt|pthread)\.so/ &&
        !seen[$1]++ { print $3 }' | xargs cp -L -t $bundle/lib
}

assemble() {
    local ucx components

    need "${build_packages[@]}" g++
    configure $build -Dassertions=false
    ninja -C $build build.ninja >/dev/null
    grep -q test/gpu/bench $build/build.ninja ||
        fail "$build/ has no GPU support; put nvcc of CUDA 12 or later in PATH, and remove $build/"
    if grep -q test/gpu/nccl $build/build.ninja; then
        programs+=(test/gpu/nccl test/gpu/nccl_speed)
        mocks+=(test/gpu/mock/nccl/libnccl.so.2)
    fi
    ninja -C $build "${programs[@]}" "${mocks[@]}"
    rm -rf $bundle
    mkdir -p $bundle/{bin,lib/pmix,mock}
    cp "${programs[@]/#/$build/}" $bundle/bin
    cp "${mocks[@]/#/$build/}" $bundle/mock
    cp test/gpu/{compare.c,jobs.txt,training.sh,nccl_speed.sh} $bundle
    cp test/gpu/hardware.sh $bundle/run
    # These are opened at run time, so ldd does not list them.
    ucx=$(pkg-config --variable=libdir ucx)/libucp.so.0
    components=$(pkg-config --variable=libdir pmix)/pmix
    cp -L "$ucx" $bundle/lib
    find "$components" -name '*.so' -exec cp -t $bundle/lib/pmix {} + 2>/dev/null || true
    mapfile -t components < <(find $bundle/lib/pmix -type f)
    copy_libraries "${programs[@]/#/$build/}" "$ucx" "${components[@]}"
}

case ${1:-} in
'' | --mock | --stand-in)
    assemble
    exec $bundle/run "$@"
    ;;
--bundle)
    assemble
    tar -C build -czf $bundle.tar.gz gpu-bundle
    [ "$(stat -c %s $bundle.tar.gz)" -lt $max_bytes ] || fail "$bundle.tar.gz is over 64 MiB"
    say "made $bundle.tar.gz ($(du -h $bundle.tar.gz | cut -f 1)); unpack it and run gpu-bundle/run"
    ;;
*)
    file=$(cd "$caller_directory" && realpath -m -- "$1")
    [ -f "$file" ] || fail "\`$1\` is no bundle; gpu-test takes --bundle, --mock or a bundle's path"
    rm -rf $bundle
    mkdir -p build
    tar -C build -xzf "$file"
    exec $bundle/run "${@:2}"
    ;;
esac
