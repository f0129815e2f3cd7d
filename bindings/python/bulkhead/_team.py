"""The team of bulkhead.h, and the loops that commit, repair and retry. One thread at a time."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_void_p
from types import TracebackType
from typing import TYPE_CHECKING, Literal, TypedDict, TypeVar, get_args

from ._errors import Error, StepFailed
from ._library import ask, call, from_mpi4py, has_failed, make, native, to_mpi4py
from ._protected import Protected

if TYPE_CHECKING:
    from mpi4py import MPI
    from typing_extensions import Self, Unpack

PATHS = (str, os.PathLike)
T = TypeVar("T")
Policy = Literal["shrink", "spares", "respawn", "give_up"]


class TeamOptions(TypedDict, total=False):
    """The members of `struct bulkhead_options`. `spares` alone implies its policy."""

    policy: Policy
    fallback: Policy
    spares: int
    copies: int
    parity: int
    group: int
    checkpoint_dir: str | os.PathLike[str] | None
    checkpoint_name: str
    checkpoint_interval: float


class Options(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("policy", "fallback", "spares", "copies")),
        ("reserved", c_int * 4),
        ("parity", c_int),
        ("group", c_int),
        ("checkpoint_dir", c_char_p),
        ("checkpoint_name", c_char_p),
        ("checkpoint_interval", c_double),
    )


class View(ctypes.Structure):
    _fields_ = (
        ("comm", c_void_p),
        *((name, c_int) for name in "rank size origin repairs spares is_new lost_count".split()),
        ("lost", POINTER(c_int)),
    )


class Position(ctypes.Structure):
    """The next step, and how many calls of `steps` lie up to the latest that `end_if` has ended."""

    _fields_ = (("step", ctypes.c_int64), ("loop", ctypes.c_int64))

    def advance(self, step: Step, loop: int) -> None:
        self.step = step.number + 1
        if step.is_last:
            self.loop = loop + 1

    def has_ended(self, loop: int, stop: int) -> bool:
        return bool(self.loop > loop or self.step >= stop)


def convert(given: TeamOptions) -> Options:
    options = Options()
    defaults: TeamOptions = {"policy": "spares"} if given.get("spares") else {}
    # The library would know every script by the interpreter's name.
    if not os.environ.get("BULKHEAD_CHECKPOINT_NAME"):
        defaults["checkpoint_name"] = os.path.basename(sys.argv[0])
    for name, value in {**defaults, **given}.items():
        if name not in TeamOptions.__annotations__:
            raise TypeError(f"{name!r} is not one of: {', '.join(TeamOptions.__annotations__)}")
        if name in ("policy", "fallback"):
            if value not in get_args(Policy):
                raise ValueError(f"{name} is {value!r}, not one of: {', '.join(get_args(Policy))}")
            value = get_args(Policy).index(value) + 1
        try:
            setattr(options, name, os.fsencode(value) if isinstance(value, PATHS) else value)
        except TypeError:
            raise TypeError(f"{name} cannot be {value!r}") from None
    return options


class Attempt:
    """A `with` block that ends in a commit: it counts at all ranks, or at none.

    It absorbs what a failure has raised. Any other exception passes through.
    """

    committed: bool
    """After the block: whether it succeeded everywhere."""

    def __init__(self, team: Team, commit: Callable[[], object] | None = None) -> None:
        self.committed = False
        self._team = team
        self._commit = commit or team.commit
        self._was_entered = self._was_left = False

    def __enter__(self) -> Self:
        if self._was_entered:
            raise RuntimeError("each turn of the loop has one `with` block")
        self._was_entered = True
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        self._was_left = True
        if error is None:
            try:
                self._commit()
                self.committed = True
                return False
            except StepFailed:
                pass
        elif not self._team._is_caused_by_failure(error):
            # It will go on to finish the team, for which the others must be released.
            if isinstance(error, SystemExit):
                self._team._give_up()
            return False
        self._team._give_up()
        return True


class Step(Attempt):
    """An attempt at the step with this `number`, from 0."""

    def __init__(self, team: Team, number: int, commit: Callable[[Step], object]) -> None:
        super().__init__(team, lambda: commit(self))
        self.number = number
        self.is_last = False

    def end_if(self, condition: object) -> None:
        """Collective, inside the block. The loop ends with this step if any rank passes true."""
        if not self._was_entered or self._was_left:
            raise RuntimeError("call end_if inside the step's `with` block")
        self.is_last |= self._team._any(condition)


class Team:
    """Ranks that repair themselves. Collective over `comm`, by default `MPI.COMM_WORLD`.

    A spare sleeps in the constructor until it is needed, and else raises SystemExit(0) from it.
    """

    comm: MPI.Intracomm
    """For the program's messages. A repair replaces it."""

    is_stopping: bool
    """Whether `should_stop` has said yes."""

    def __init__(self, comm: MPI.Intracomm | None = None, **options: Unpack[TeamOptions]) -> None:
        converted = convert(options)
        from mpi4py import MPI

        over = from_mpi4py(MPI.COMM_WORLD if comm is None else comm)
        self._handle = make("bulkhead_start", over, byref(converted))
        if not self._handle:
            raise SystemExit(0)
        self.comm = to_mpi4py(self._view.comm)
        self.is_stopping = False
        self._protected = Protected(self._handle)
        self._preparations: list[Callable[[], object]] = []
        self._is_prepared = True
        self._needs_repair = self._is_preparing = self._is_amid_steps = False
        self._position: Position | None = None
        self._loops = 0  # calls of `steps`

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        # Finishing would end the team for all. An exception should end this rank only.
        if error is None or isinstance(error, SystemExit):
            self.finish()

    @property
    def _team(self) -> c_void_p:
        if not self._handle:
            raise Error("the team has finished")
        return self._handle

    @property
    def _view(self) -> View:
        return ctypes.cast(self._team, POINTER(View)).contents

    @property
    def rank(self) -> int:
        return int(self._view.rank)

    @property
    def size(self) -> int:
        return int(self._view.size)

    @property
    def origin(self) -> int:
        """The rank at the start, of this process or of the one that it replaces."""
        return int(self._view.origin)

    @property
    def repairs(self) -> int:
        return int(self._view.repairs)

    @property
    def spares(self) -> int:
        """How many still wait."""
        return int(self._view.spares)

    @property
    def is_new(self) -> bool:
        """Whether this process came in with the latest repair."""
        return bool(self._view.is_new)

    @property
    def lost(self) -> list[int]:
        """The origins of the ranks that the latest repair found dead."""
        return list(self._view.lost[: self._view.lost_count])

    def prepare(self, function: Callable[[], T]) -> Callable[[], T]:
        """Has the loops call `function` before their next turn, and after each repair."""
        if self._loops:
            raise RuntimeError("call prepare before the first loop of steps, as a replacement must")
        self._preparations.append(function)
        self._is_prepared = False
        return function

    def attempts(self) -> Iterator[Attempt]:
        """Yields attempts, with a repair between them, until one is committed."""
        self._require_no_loop()
        while True:
            self._get_ready()
            attempt = Attempt(self)
            yield attempt
            if self._has_succeeded(attempt):
                return

    def run(self, function: Callable[[], T]) -> T:
        """Calls `function` until it has succeeded at all ranks, and returns its last result."""
        for attempt in self.attempts():
            with attempt:
                result = function()
        return result

    def steps(self, stop: int, *, save_every: int = 1) -> Iterator[Step]:
        """Yields the steps up to `stop`. After a failure it goes back to the latest save.

        It saves before the first step, after each `save_every`, and after the last. It ends early
        after a step in which `should_stop` has said yes, or `end_if` was passed true.
        """
        if save_every < 1:
            raise ValueError(f"save_every is {save_every}; it must be 1 or more")
        if self._position is None:
            self._position = self.protect("bulkhead.step", Position(), replicated=True)
            self._is_prepared = False
        position, loop = self._position, self._begin_loop()

        def commit(step: Step) -> None:
            position.advance(step, loop)
            is_last = position.has_ended(loop, stop) or self.is_stopping
            (self.save if is_last or position.step % save_every == 0 else self.commit)()

        while self._get_ready() and not position.has_ended(loop, stop):
            step = Step(self, position.step, commit)
            yield from self._offer(step)
            if self._has_succeeded(step) and self.is_stopping:
                return

    def protect(
        self, name: str | int, value: T, *, offset: int | None = None, replicated: bool = False
    ) -> T:
        """Makes `value` part of later saves and restores, in place of what had that name.

        It is an array or a picklable object, and a restore fills it in place. By default it is this
        rank's own. With `offset` it is the part of a shared array from that element on. A
        `replicated` one is the same at all ranks.
        """
        if self._loops and not self._is_preparing and name not in self._protected.names.values():
            raise RuntimeError(
                f"cannot protect {name!r}: a replacement would not get it back; protect it before "
                "the first loop of steps, or in a function given to prepare"
            )
        self._protected.add(name, value, offset, replicated)
        return value

    def unprotect(self, name: str | int) -> None:
        self._protected.remove(name)

    def save(self, *, wait: bool = True) -> None:
        """Collective, and a commit. Without `wait` it returns after a local copy."""
        self._protected.save("bulkhead_save" if wait else "bulkhead_save_async", self.rank)

    def restore(self) -> bool:
        """Collective, and a commit. Returns whether there was a checkpoint, in memory or on disk."""
        from mpi4py import MPI

        try:
            has_objects = self._any(self._protected.objects)
        except MPI.Exception:
            self.commit(False)
            raise
        return self._protected.restore(has_objects)

    def forget(self) -> None:
        """Collective, and a commit. Drops the checkpoint, which also lifts DataLost."""
        call("bulkhead_forget", self._team)

    def should_stop(self) -> bool:
        """Collective, and a commit. Whether a signal has come, or the allocation is about to end."""
        self.is_stopping = bool(ask("bulkhead_should_stop", self._team))
        return self.is_stopping

    def commit(self, ok: bool = True) -> None:
        """Collective. Raises StepFailed at all ranks, unless all are alive and have passed True."""
        call("bulkhead_commit", self._team, bool(ok))

    def repair(self) -> None:
        """Collective. Replaces `comm` by one without the dead. The loops call it."""
        call("bulkhead_repair", self._team)
        self.comm = to_mpi4py(self._view.comm)
        # A newcomer does not know of a stop, so all must ask again.
        self._needs_repair = self._is_prepared = self.is_stopping = False

    def finish(self) -> None:
        """Collective. Frees the team and dismisses its spares."""
        call("bulkhead_finish", byref(self._handle))

    def _any(self, condition: object) -> bool:
        from mpi4py import MPI

        flag = ctypes.c_bool(bool(condition))
        self.comm.Allreduce(MPI.IN_PLACE, [flag, MPI.C_BOOL], MPI.LOR)
        return flag.value

    def _require_no_loop(self) -> None:
        """A repair from here would restore an older step, and a replacement would be in that loop."""
        if self._is_amid_steps:
            raise RuntimeError(
                "a loop of steps has not ended; leave it with step.end_if in place of break, and "
                "put what comes between two steps into a step's `with` block"
            )

    def _begin_loop(self) -> int:
        self._require_no_loop()
        self._loops += 1
        return self._loops - 1

    def _offer(self, step: Step) -> Iterator[Step]:
        self._is_amid_steps = True
        yield step
        # A `break` never comes here.
        self._is_amid_steps = False

    def _is_caused_by_failure(self, error: BaseException) -> bool:
        """Libraries wrap errors, so this goes by the team's state. A bug will show again."""
        if isinstance(error, Error):
            return isinstance(error, StepFailed)
        return isinstance(error, Exception) and (
            is_mpi_failure(error) or has_failed(c_void_p(self._view.comm))
        )

    def _give_up(self) -> None:
        native.bulkhead_commit(self._team, False)
        self._needs_repair = True

    def _has_succeeded(self, attempt: Attempt) -> bool:
        if not attempt._was_entered:
            raise RuntimeError("put the body of the loop in a `with` block on what the loop yields")
        if not attempt.committed:
            self._give_up()
        return attempt.committed

    def _get_ready(self) -> Literal[True]:
        while self._needs_repair or not self._is_prepared:
            if self._needs_repair:
                self.repair()
            with Attempt(self) as attempt:
                self._is_preparing = True
                try:
                    for function in self._preparations:
                        function()
                finally:
                    self._is_preparing = False
                if self._position is not None and not self.restore():
                    self.save()
            self._is_prepared = attempt.committed
        return True


def is_mpi_failure(error: Exception) -> bool:
    from mpi4py import MPI

    classes = (MPI.ERR_PROC_FAILED, MPI.ERR_PROC_FAILED_PENDING, MPI.ERR_REVOKED)
    return isinstance(error, MPI.Exception) and error.Get_error_class() in classes
