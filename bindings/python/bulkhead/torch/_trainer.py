"""Data-parallel training that outlives ranks.

A step changes the weights only after its commit, so all survivors always hold the same ones. A
failure therefore needs no checkpoint: the step is repeated, and a newcomer copies a survivor.
"""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from .._errors import DataLost
from .._team import Attempt, Step, Team, TeamOptions
from ._group import groups
from ._state import State, Stateful

if TYPE_CHECKING:
    from mpi4py import MPI
    from typing_extensions import Self, Unpack

# What a rank holds: nothing of use, the state that the program made, or the team's.
NOTHING, INITIAL, CURRENT = range(3)

# A new wrapper fills its buckets in another order in its first step. These algorithms add each
# element in the same order, wherever it lies.
FIXED_ORDER = {"bulkhead_allreduce": "recursive_doubling", "bulkhead_reduce": "knomial"}


class Trainer:
    """Makes a team and the default process group, and keeps both in step with a model.

    `state` lists what else all ranks hold alike, such as a scheduler. `update` runs after each
    commit, in place of `optimizer.step`. With a `seed`, neither PyTorch's random numbers nor the
    order of sums depends on failures. `ddp` has arguments for DistributedDataParallel. With a
    checkpoint directory it saves after each `save_every` steps. The other arguments are Team's.
    """

    team: Team
    model: DistributedDataParallel
    """The model to call in a step. A repair replaces it."""

    def __init__(
        self,
        model: torch.nn.Module,
        optimizer: torch.optim.Optimizer,
        comm: MPI.Intracomm | None = None,
        *,
        state: Sequence[Stateful] = (),
        update: Callable[[], object] | None = None,
        seed: int | None = None,
        ddp: Mapping[str, Any] | None = None,
        save_every: int = 100,
        **options: Unpack[TeamOptions],
    ) -> None:
        if isinstance(model, DistributedDataParallel) or dist.is_initialized():
            raise ValueError("Trainer makes the process group and wraps the model; do neither")
        if save_every < 1:
            raise ValueError(f"save_every is {save_every}; it must be 1 or more")
        from mpi4py import MPI

        self._module, self._optimizer = model, optimizer
        self._update = update or optimizer.step
        self._seed, self._save_every = seed, save_every
        self._ddp = {**(ddp or {}), "init_sync": False}
        self._state = State([model, optimizer, *state])
        self._saved_step = 0
        self._is_durable = bool(
            options.get("checkpoint_dir") or os.environ.get("BULKHEAD_CHECKPOINT_DIR")
        )
        # The first wrapping is slow. A spare does it before it is needed.
        self._connect(MPI.COMM_SELF)
        self.team = Team(comm, **options)
        self._holds = NOTHING if self.team.is_new else INITIAL
        self.team.prepare(self._join)
        if self._is_durable:
            self.team.protect("bulkhead.torch", self._state, replicated=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None:
            self._disconnect()
        self.team.__exit__(kind, error, traceback)

    @property
    def next_step(self) -> int:
        """The first that is not committed. A function given to `prepare` may seek its data there."""
        return int(self._state.position.step)

    def steps(self, stop: int) -> Iterator[Step]:
        """Yields the steps up to `stop`, and a failed one again. Each runs forward and backward.

        With a checkpoint directory it ends early, after a save, if the job is told to stop.
        """
        team, position = self.team, self._state.position
        loop = team._begin_loop()
        while team._get_ready():
            is_last = position.has_ended(loop, stop) or team.is_stopping
            is_due = is_last or position.step - self._saved_step >= self._save_every
            if self._is_durable and is_due and position.step != self._saved_step:
                with Attempt(team, team.save) as attempt:
                    pass
                if attempt.committed:
                    self._saved_step = position.step
            elif is_last:
                return
            else:
                yield from self._attempt_step(loop)

    def _attempt_step(self, loop: int) -> Iterator[Step]:
        # A forward pass changes these, such as the statistics of batch normalization.
        buffers = [(buffer, buffer.clone()) for buffer in self._module.buffers()]
        self._optimizer.zero_grad()
        if self._seed is not None:
            reseed(self._seed, self.next_step, self.team.origin)
        step = Step(self.team, self.next_step, lambda step: self._commit(step, loop))
        yield from self.team._offer(step)
        if not self.team._has_succeeded(step):
            for buffer, before in buffers:
                buffer.detach().copy_(before)

    def _commit(self, step: Step, loop: int) -> None:
        for group in groups:
            group.synchronize()
        (self.team.should_stop if self._is_durable else self.team.commit)()
        self._update()
        self._state.position.advance(step, loop)

    def _join(self) -> None:
        """At the start and after each repair."""
        from mpi4py import MPI

        comm = self.team.comm
        held = comm.allgather((self._holds, self._saved_step))
        best, self._saved_step = max(held)
        source = held.index(max(held))
        if best != CURRENT and self._is_durable and self.team.restore():
            self._saved_step = self.next_step
        elif best == NOTHING:
            raise DataLost("every rank that held the model has died, and there is no checkpoint")
        elif min(held)[0] != CURRENT:
            takes_part = comm.rank == source or self._holds != CURRENT
            part = comm.Split(0 if takes_part else MPI.UNDEFINED, comm.rank != source)
            try:
                if takes_part:
                    self._state.broadcast(MPI.Intracomm(part))
            finally:
                part.free()
        self._holds = CURRENT
        self._connect(comm)

    def _connect(self, comm: MPI.Intracomm) -> None:
        """A new wrapper starts alike at all ranks, whatever a failure has left in the old one."""
        self._disconnect()
        # Each call adds a hook that prefixes the traceback with the rank.
        hook = sys.excepthook
        dist.init_process_group("bulkhead", pg_options=comm)
        sys.excepthook = hook
        if self._seed is not None:
            groups[0].set_hints(FIXED_ORDER)
        self.model = DistributedDataParallel(self._module, **self._ddp)

    def _disconnect(self) -> None:
        if dist.is_initialized():
            dist.destroy_process_group()
        if hasattr(self, "model"):
            self.model._remove_autograd_hooks()


def reseed(*numbers: int) -> None:
    seed = int.from_bytes(hashlib.blake2b(repr(numbers).encode(), digest_size=8).digest(), "little")
    # torch.manual_seed would take a traceback for each kind of device that is not in use.
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)
