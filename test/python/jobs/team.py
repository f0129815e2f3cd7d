"""Cases for bulkhead.Team. The first argument names one."""

import array
import dataclasses
import os
import random
import signal
import sys
import threading

import bulkhead
import numpy as np
from mpi4py import MPI
from support import is_first, raises


def die():
    os.kill(os.getpid(), signal.SIGKILL)


class OnlyDLPack:
    def __init__(self, data):
        self.__dlpack__ = data.__dlpack__


class OnlyCudaInterface:
    """The library finds out by itself where memory lies, so the host's will do."""

    def __init__(self, data):
        self.data, self.__cuda_array_interface__ = data, data.__array_interface__


@dataclasses.dataclass
class Record:
    total: int = 0


@dataclasses.dataclass(slots=True)
class Slotted:
    total: int = 0


def restored(policy):
    with bulkhead.Team(policy=policy, spares=2 * (policy == "spares")) as team:
        arrays = [np.zeros(5), np.zeros((2, 3), "f4", "F"), np.zeros(7, "i2"), np.zeros(3, "c16")]
        team.protect("numpy", arrays[0])
        team.protect(7, arrays[1])
        team.protect("dlpack", OnlyDLPack(arrays[2][1:]))
        team.protect("cuda", OnlyCudaInterface(arrays[3]))
        buffer = team.protect("buffer", array.array("q", [0]))
        common = team.protect("common", np.zeros(300_000), replicated=True)
        history = team.protect("history", [], replicated=True)
        seen = team.protect("seen", {})
        records = team.protect("record", Record()), team.protect("slotted", Slotted())
        numpy_random = team.protect("numpy's", np.random.default_rng(team.origin))
        python_random = team.protect("python's", random.Random(team.origin))
        for step in team.steps(20, save_every=3):
            with step:
                for each in [*arrays[:2], arrays[2][1:], arrays[3]]:
                    each += team.origin + 1
                buffer[0] += 1
                common += 1
                history.append(step.number)
                seen[step.number] = seen.get(step.number, ()) + (team.origin,)
                for record in records:
                    record.total += step.number
                numpy_random.random(), python_random.random()
                if (team.origin, step.number) in [(0, 1), (2, 11)] and is_first(step.number):
                    die()
                assert team.comm.allreduce(1) == team.size
        assert all((each.flat[1:] == 20 * (team.origin + 1)).all() for each in arrays)
        assert buffer[0] == 20 and (common == 20).all() and history == list(range(20))
        assert seen == dict.fromkeys(range(20), (team.origin,))
        assert records == (Record(190), Slotted(190))
        assert numpy_random.random() == np.random.default_rng(team.origin).random(21)[-1]
        fresh = random.Random(team.origin)
        assert python_random.random() == [fresh.random() for _ in range(21)][-1]
        assert (team.repairs, team.lost, team.spares) == (2, [2], 0)
        assert team.is_new == (team.origin == 2)
        print("ok")


def interface():
    raises(ValueError, "not one of: shrink", bulkhead.Team, policy="grow")
    raises(TypeError, "'spare' is not one of", bulkhead.Team, spare=1)
    raises(TypeError, "copies cannot be", bulkhead.Team, copies="2")
    raises(bulkhead.Error, "spares", bulkhead.Team, spares=3)
    raises(ValueError, "COMM_NULL", bulkhead.Team, MPI.COMM_NULL)
    with bulkhead.Team(MPI.COMM_WORLD.Split(0, -MPI.COMM_WORLD.rank)) as team:
        assert team.rank == team.comm.rank == 2 - MPI.COMM_WORLD.rank
        for kind, text, value, options in [
            (TypeError, "put it in a dict", 5, {}),
            (TypeError, "put it in a dict", (1, 2), {}),
            (ValueError, "read-only", b"abc", {}),
            (ValueError, "not contiguous", np.zeros(8)[::2], {}),
            (ValueError, "not contiguous", OnlyDLPack(np.zeros(8)[::2]), {}),
            (ValueError, "C's order", np.zeros((2, 2), order="F"), {"offset": 0}),
            (ValueError, "are objects", np.array([None]), {}),
            (ValueError, "an offset", np.zeros(1), {"offset": -1}),
            (ValueError, "an offset", {}, {"offset": 0}),
        ]:
            raises(kind, f"cannot protect 'x': .*{text}", team.protect, "x", value, **options)
        raises(ValueError, "range", team.protect, -1, {})
        raises(RuntimeError, "`with` block", list, team.attempts())
        raises(ValueError, "save_every", list, team.steps(1, save_every=0))

        outcomes = []
        for attempt in team.attempts():
            with attempt:
                if team.rank == 1 and not outcomes:
                    raise bulkhead.StepFailed
                team.comm.bcast(None, 1)
            outcomes.append(attempt.committed)
        assert outcomes == [False, True] and team.run(lambda: team.comm.allreduce(1)) == 3

        # Only one rank has an object.
        own = team.protect("own", {"a": 1}) if team.rank == 1 else {}
        assert not team.restore()
        team.save(wait=False)
        own.clear()
        assert team.restore() and own == ({"a": 1} if team.rank == 1 else {})
        team.unprotect("own")
        own.clear()
        assert team.restore() and not own
        team.forget()
        assert not team.restore() and not team.should_stop()
    raises(bulkhead.Error, "finished", team.commit)
    print("ok")


def early_end():
    """Replacements come in during the second loop, and after it."""

    def gather():
        if team.origin == 1 and is_first("after"):
            die()
        return team.comm.allgather(counts)

    with bulkhead.Team(spares=2) as team:
        counts = team.protect("counts", [0, 0])
        for loop, last in enumerate([13, 26]):
            for step in team.steps(100, save_every=10):
                with step:
                    counts[loop] += 1
                    step.end_if(team.origin == loop and step.number == last)
                    if (team.origin, step.number) == (0, 15) and is_first("within"):
                        die()
        print(team.run(gather), team.repairs)


def misuse():
    """What only a failure would otherwise bring to light."""
    with bulkhead.Team() as team:
        team.protect("early", [])
        team.prepare(lambda: team.protect("prepared", []))
        for step in team.steps(5):
            raises(RuntimeError, "inside", step.end_if, True)
            with step:
                team.protect("early", [1])
            raises(RuntimeError, "inside", step.end_if, True)
            raises(RuntimeError, "has not ended", team.run, print)
            break
        raises(RuntimeError, "has not ended", team.run, print)
        raises(RuntimeError, "has not ended", list, team.steps(9))
        raises(RuntimeError, "cannot protect 'late'", team.protect, "late", [])
        raises(RuntimeError, "before the first loop", team.prepare, print)
    print("ok")


def final():
    with bulkhead.Team(copies=1) as team, bulkhead.Team(policy="give_up") as strict:
        team.protect("shared", np.zeros(1), offset=team.rank)
        team.save()
        if team.rank == 0:
            die()
        team.protect("shared", np.zeros(3), offset=0)
        raises(bulkhead.DataLost, "copies", team.run, team.restore)
        raises(bulkhead.NoReplacement, "", strict.run, strict.comm.Barrier)
        print("ok")


def leave():
    def step():
        if team.rank == 0:
            sys.exit(3)
        team.comm.recv(source=0)

    with bulkhead.Team() as team:
        raises(bulkhead.Error, "finished the team", team.run, step)
        print("released")


def durable(signal_number):
    with bulkhead.Team(checkpoint_dir="checkpoints") as team:
        first, end = 6 * team.rank // team.size, 6 * (team.rank + 1) // team.size
        part = team.protect("part", np.arange(first, end), offset=first)
        names = team.protect("names", set(), replicated=True)
        ran = []
        for step in team.steps(20, save_every=100):
            with step:
                part += 10
                names.add(f"step {step.number}")
                if (team.rank, step.number) == (1, 7):
                    os.kill(os.getpid(), int(signal_number))
                team.should_stop()
            ran.append(step.number)
        assert (part == np.arange(first, end) + 10 * len(names)).all() and len(names) == ran[-1] + 1
        print(ran[0], "to", ran[-1])


def exception():
    def misbehave():
        if team.origin == 1:
            # Neither of these may keep the process alive.
            threading.Thread(target=threading.Event().wait).start()
            sys.excepthook = lambda *error: sys.__excepthook__(*error)
            raise ValueError("bad <shape> \udc80")
        team.comm.Barrier()

    with bulkhead.Team() as team:
        team.run(misbehave)
        print("lost", team.lost)


def status():
    if MPI.COMM_WORLD.rank == 1:
        report = bulkhead.status(timeout=60, stalled_after=600)
        print(f"{report['verdict']}, {len(report['processes'])} ranks")
        raises(bulkhead.Error, "no running job matches", bulkhead.status, "--help")
    MPI.COMM_WORLD.Barrier()


globals()[sys.argv[1]](*sys.argv[2:])
