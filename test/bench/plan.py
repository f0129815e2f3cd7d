"""What the benchmark measures: its rows, the libraries, and which meet in each setup."""

from dataclasses import dataclass, field

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
OURS = "bulkhead"
# Another build of Bulkhead, which takes the place of all peers.
BASELINE = "baseline"


@dataclass(frozen=True)
class Row:
    """Where each rank has a block, `size` is that of all blocks, but 8 bytes a rank or more."""

    work: str
    size: int = 0

    @property
    def argument(self) -> str:
        return f"{self.work}:{self.size}"

    @property
    def label(self) -> str:
        for unit, suffix in ((GIB, "G"), (MIB, "M"), (KIB, "K"), (1, "")):
            if self.size >= unit:
                return f"{self.work}:{self.size // unit}{suffix}"
        return self.work


@dataclass(frozen=True)
class Peer:
    package: str
    options: str
    settings: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Setup:
    name: str
    ranks: int
    peers: list[str]
    rows: list[Row]
    across_hosts: bool = False
    is_bound: bool = True
    settings: dict[str, str] = field(default_factory=dict)


OVER_UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any"
PEERS = {
    "openmpi": Peer("openmpi", "--mca pml ob1 --mca btl self,sm"),
    "openmpi-ucx": Peer("openmpi", OVER_UCX, {"UCX_TLS": "self,sm"}),
    "openmpi-tcp": Peer("openmpi", OVER_UCX, {"UCX_TLS": "self,tcp", "UCX_NET_DEVICES": "eth0"}),
    # Without the last option its MPI_Finalize often hangs after a failure.
    "openmpi-ulfm": Peer("openmpi", "--with-ft ulfm --mca btl self,sm --mca async_mpi_finalize 1"),
    "mpich": Peer("mpich", "-bind-to core", {"UCX_TLS": "self,sm"}),
}
ULFM = ["openmpi-ulfm"]
WITHOUT_ULFM = ["openmpi", "openmpi-ucx", "mpich"]

# Crossovers lie at powers of two, so 20 and 40 KiB show their far sides.
SIZES = [8, KIB, 32 * KIB, 40 * KIB, MIB, 16 * MIB]
PINGPONG = [
    Row("pingpong", size)
    for size in sorted([*SIZES, 64, 256, *(n * KIB for n in (4, 16, 20, 64, 256)), 4 * MIB])
]
MESSAGES = [
    *PINGPONG,
    Row("rate", 8),
    *(Row("halo", size) for size in (8 * KIB, MIB)),
    *(Row(work, 256 * KIB) for work in ("busy-sender", "busy-receiver")),
    Row("busy-sender", 4 * MIB),
    *map(Row, ("iprobe", "test")),
]
# These keep all ranks busy.
PATTERNS = [
    *(Row("window", size) for size in (8, 8 * KIB, 64 * KIB, MIB)),
    *(Row(work, 8) for work in ("waitany", "wildcard")),
    *(Row("incast", size) for size in (8, 64 * KIB)),
    *(Row(work, size) for work in ("stencil", "cg") for size in (512, 8 * KIB)),
]
FURTHER = "iallreduce reduce reduce-scatter scan gather scatter allgatherv alltoallv neighbors"
COLLECTIVES = [
    Row("barrier"),
    *(Row(work, size) for work in ("allreduce", "bcast", "allgather", "alltoall") for size in SIZES),
    *(Row(work, size) for work in FURTHER.split() for size in (8, 32 * KIB, MIB)),
    Row("dup"),
]
ALL_RANKS = PATTERNS + COLLECTIVES

FILES = [
    Row(f"file-{direction}{layout}", size)
    # The peers take seconds for a longer interleaved write.
    for layout, sizes in (("", (8 * KIB, MIB, 16 * MIB)), ("-interleaved", (8 * KIB, 256 * KIB)))
    for direction in ("write", "read")
    for size in sizes
]

# Here the size is a number of objects.
OBJECTS = [
    *(Row("queue", count * KIB) for count in (10, 100)),
    *(Row("communicators", count * KIB) for count in (1, 10)),
]
SMALL_AND_LARGE_JOBS = [
    Row("allreduce", 8),
    *map(Row, ("agree", "shrink", "recovery", "startup", "memory")),
]

ONE_SIDED = [
    *(Row(work, size) for work in ("put", "get", "accumulate") for size in (8, KIB, 32 * KIB, MIB)),
    *(Row(work, 8) for work in ("put-rate", "fetch-and-op", "lock", "fence", "pscw")),
]
ON_CREATED = [Row(f"{row.work}-created", row.size) for row in ONE_SIDED]

SETUPS = [
    Setup("pair", 2, WITHOUT_ULFM, MESSAGES + ALL_RANKS),
    Setup("threads", 2, WITHOUT_ULFM, MESSAGES + ALL_RANKS, settings={"BENCH_THREADS": "1"}),
    Setup(
        "progress-thread",
        2,
        [],
        [Row("pingpong", 8), Row("exposed", 256 * KIB), Row("exposed", 4 * MIB)],
        is_bound=False,
        settings={"BULKHEAD_PROGRESS": "thread"},
    ),
    # Oversubscribed: more ranks than cores. There the other peers spin, and are far slower.
    *(Setup(f"crowd-{n}", n, ["openmpi"], ALL_RANKS) for n in (8, 32)),
    Setup("hosts", 2, ["openmpi-tcp"], MESSAGES + ALL_RANKS, across_hosts=True),
    Setup("windows", 2, WITHOUT_ULFM, ONE_SIDED),
    Setup("windows-created", 2, WITHOUT_ULFM, ON_CREATED),
    Setup("windows-hosts", 2, ["openmpi-tcp"], ONE_SIDED, across_hosts=True),
    Setup("files", 2, ["openmpi", "mpich"], FILES),
    *(Setup(f"ulfm-{n}", n, ULFM, [Row("agree"), Row("shrink")]) for n in (2, 8, 32)),
    Setup("recovery-4", 4, ULFM, [Row("recovery"), Row("recovery", 2 * GIB)]),
    *(Setup(f"recovery-{n}", n, ULFM, [Row("recovery")]) for n in (8, 32)),
    *(Setup(f"start-{n}", n, ["openmpi"], [Row("startup"), Row("memory")]) for n in (4, 64)),
    Setup("growth-2", 2, [], OBJECTS),
    *(Setup(f"growth-{n}", n, [], SMALL_AND_LARGE_JOBS) for n in (32, 256)),
]

# Each of these rows needs a job to itself.
OWN_JOB = {"recovery", "startup", "memory"}
