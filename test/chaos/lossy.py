#!/usr/bin/env python3
"""lossy.py SEED COMMAND...: runs COMMAND on a test cluster whose network drops and delays packets.

For use under test/cluster/cluster.sh. Each host's cable is led through a pair of TAP devices, and
this process carries the frames, since not every kernel has netem.
"""

import fcntl
import heapq
import os
import random
import select
import struct
import subprocess
import sys
import time

LOSS = 0.005  # of the frames, on each of the two cables that a packet crosses
DELAY = 0.0005  # seconds, and up to as much again, so that frames also overtake each other
TUNSETIFF, IFF_TAP_NO_PI = 0x400454CA, 0x1002
SKIPPED = 77


def open_tap(name: str) -> int:
    fd = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(fd, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TAP_NO_PI))
    return fd


def splice(host: str) -> tuple[int, int]:
    ends = open_tap(f"near-{host}"), open_tap(f"far-{host}")
    commands = f"""link add cable-{host} up type bridge
        link set {host} master cable-{host}
        link set near-{host} up master cable-{host}
        link set far-{host} up master switch
    """
    subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)
    return ends


def carry(other_end: dict[int, int], child: int, generator: random.Random) -> int:
    """Until the descriptor `child` is ready. Returns how many frames were dropped."""
    in_flight: list[tuple[float, int, bytes]] = []
    dropped = 0
    while True:
        wait = max(in_flight[0][0] - time.monotonic(), 0) if in_flight else None
        ready = select.select([child, *other_end], [], [], wait)[0]
        if child in ready:
            return dropped
        for fd in ready:
            frame = os.read(fd, 1 << 16)
            due = time.monotonic() + DELAY * (1 + generator.random())
            if generator.random() < LOSS:
                dropped += 1
            else:
                heapq.heappush(in_flight, (due, other_end[fd], frame))
        while in_flight and in_flight[0][0] <= time.monotonic():
            _, fd, frame = heapq.heappop(in_flight)
            os.write(fd, frame)


def main() -> int:
    if len(sys.argv) < 3 or "CLUSTER" not in os.environ:
        sys.exit(__doc__)
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        print("a lossy network needs /dev/net/tun")
        return SKIPPED
    other_end: dict[int, int] = {}
    for host in os.listdir("/run/netns"):
        near, far = splice(host)
        other_end |= {near: far, far: near}
    with subprocess.Popen(sys.argv[2:]) as command:
        dropped = carry(other_end, os.pidfd_open(command.pid), random.Random(sys.argv[1]))
    print(f"the network dropped {dropped} frames")
    return command.returncode


if __name__ == "__main__":
    sys.exit(main())
