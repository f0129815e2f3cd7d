#!/bin/bash
# Verbs without an adapter, for tests: an emulated machine whose kernel has soft-RoCE.
#
#   vm.sh COMMAND...   runs COMMAND there, in this directory, and exits with its status
#
# The guest has the RDMA port rxe0:1 on the interface roce0, and no link to the outside. Its root is
# this machine's, with what it writes kept in its memory. COMMAND gets PATH and the variables that
# begin with BULKHEAD_, UCX_ or TEST_. It needs QEMU and Debian on x86-64, and else exits with 77
# (skipped); the kernel is downloaded once, and not installed. Neither root nor KVM is needed.
set -euo pipefail

modules=(virtio_pci virtio_console 9pnet_virtio 9p overlay dummy veth crc32_generic ib_uverbs rdma_rxe)
cache=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/bulkhead/rdma-guest-$(cksum <<<"${modules[*]}" | cut -d ' ' -f 1)

skip() {
    echo "$*"
    exit 77
}

# Leaves the kernel, and an archive of busybox and the modules, in $cache.
prepare() (
    cd "$work"
    package=$(apt-cache depends linux-image-amd64 2>/dev/null | grep -oE 'linux-image-[0-9][^ ]*') ||
        skip "needs the package lists of Debian, for its kernel"
    apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package" busybox-static
    for archive in *.deb; do dpkg-deb -x "$archive" unpacked; done
    busybox=$(find "$work/unpacked" -type f -path '*/bin/busybox')
    tree=$(find unpacked -type d -path "*lib/modules/${package#linux-image-}")
    "$busybox" depmod -b "${tree%/lib/modules/*}" "${tree##*/}"

    mkdir -p image/{bin,host,changes,root}
    cp "$busybox" image/bin
    # A line of modules.dep names a module, and then all that it needs.
    mapfile -t needed < <(for module in "${modules[@]}"; do
        grep -E "^[^:]*/$module\.ko" "$tree/modules.dep" | tr -d : | xargs -n 1
    done | sort -u)
    mkdir -p "image/lib/modules/${tree##*/}"
    tar -C "$tree" -c modules.dep "${needed[@]}" | tar -C "image/lib/modules/${tree##*/}" -x
    (cd image && find . | "$busybox" cpio -o -H newc 2>/dev/null) >base.cpio
    mkdir ready
    mv base.cpio "$busybox" ready
    mv unpacked/boot/vmlinuz-* ready/kernel
    mkdir -p "${cache%/*}"
    # Another run may have been faster.
    mv -T ready "$cache" 2>/dev/null || [ -d "$cache" ]
    rm -rf unpacked image ./*.deb
)

# The guest's first process, which becomes the second stage on the host's files.
write_first_stage() {
    cat <<END
#!/bin/busybox sh
set -e
export PATH=/bin
busybox modprobe -a ${modules[*]}
busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=262144 host /host
busybox mount -t tmpfs changes /changes
busybox mkdir /changes/upper /changes/work
busybox mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work root /root
busybox mount -t tmpfs run /root/run
busybox cp /second-stage /bin/busybox /root/run
exec busybox switch_root /root /bin/bash /run/second-stage
END
}

write_second_stage() {
    local name

    for name in PATH "${!BULKHEAD_@}" "${!UCX_@}" "${!TEST_@}"; do
        printf 'export %s=%q\n' "$name" "${!name}"
    done
    cat <<'END'
set -e
PATH=$PATH:/usr/sbin:/sbin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mkdir /dev/shm /run/tmp
ln -s /proc/self/fd /dev/fd
echo localhost >/proc/sys/kernel/hostname
ip -batch - <<IP
link set lo up
link set dummy0 name roce0 up
address add 192.0.2.1/24 dev roce0
IP
rdma link add rxe0 type rxe netdev roce0
ulimit -l unlimited
# UCX 1.13 misreads the destination of this port's datagrams, and would drop them all.
export HOME=/root TMPDIR=/run/tmp UCX_UD_VERBS_ETH_DGID_CHECK=n
# Each page and each library is slow to come by here.
export UCX_IB_RX_QUEUE_LEN=256 UCX_IB_RX_BUFS_GROW=288 UCX_IB_TX_BUFS_GROW=64 HWLOC_PLUGINS_PATH=/none
exec > >(cat >/dev/vport*p1) 2>&1 </dev/null
set +e
END
    printf '(cd %q && exec' "$PWD"
    printf ' %q' "$@"
    cat <<'END'
)
echo $? >/dev/vport*p2
exec >/dev/null 2>&1
# Until all output is out, unless a process that is left holds the pipe.
timeout 5 tail -s 0.1 --pid $! -f /dev/null
/run/busybox poweroff -f
END
}

if [ $# -eq 0 ]; then
    sed -n '2,/^set /s/^# \?//p' "$0" >&2
    exit 2
fi
[ "$(uname -m)" = x86_64 ] || skip "needs an x86-64 machine"
for tool in qemu-system-x86_64 apt-get rdma; do
    PATH=$PATH:/usr/sbin:/sbin command -v $tool >/dev/null || skip "needs the command $tool"
done
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null; wait; rm -rf "$work"' EXIT
[ -d "$cache" ] || prepare

write_first_stage >"$work/init"
write_second_stage "$@" >"$work/second-stage"
chmod +x "$work/init"
# The kernel unpacks one archive after another.
(cd "$work" && cat "$cache/base.cpio" && printf '%s\n' init second-stage |
    "$cache/busybox" cpio -o -H newc 2>/dev/null) >"$work/initrd"

# A newer processor would copy memory with instructions that are emulated byte by byte.
qemu-system-x86_64 -nodefaults -no-reboot -display none -nic none -accel tcg -cpu Nehalem \
    -smp "${TEST_GUEST_CORES:-1}" -m 3G -kernel "$cache/kernel" -initrd "$work/initrd" \
    -append 'console=ttyS0 quiet panic=-1 mitigations=off' -serial "file:$work/console" \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
    -device virtio-serial \
    -chardev file,id=output,path=/dev/stdout,append=on -device virtserialport,chardev=output,nr=1 \
    -chardev "file,id=status,path=$work/status" -device virtserialport,chardev=status,nr=2 \
    </dev/null &
wait $!
[ ! -s "$work/status" ] || exit "$(<"$work/status")"
echo "the guest has failed:"
tail -n 30 "$work/console"
exit 1
