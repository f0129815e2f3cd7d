"""Trains through kills at random moments, and prints how that ended. The argument is JSON."""

import hashlib
import json
import os
import random
import signal
import sys

import torch
import torch.distributed as dist
from bulkhead.torch import Trainer
from mpi4py import MPI
from support import is_first
from torch import nn

STEPS, BATCH = 120, 50
options = json.loads(sys.argv[1])
kills, stop_at = options.pop("kills", 0), options.pop("stop_at", None)
has_reference = options.pop("has_reference", False)
# Without what depends on how a batch is shared out.
is_plain = options.pop("is_plain", False)

torch.set_default_dtype(torch.float64 if is_plain else torch.float32)
torch.manual_seed(0)
inputs = torch.randn(STEPS, BATCH, 16)
targets = inputs @ torch.randn(16, 2)


def build():
    torch.manual_seed(1)
    extras = [] if is_plain else [nn.BatchNorm1d(256), nn.Dropout(0.1)]
    model = nn.Sequential(
        nn.Linear(16, 256), *extras, nn.Tanh(), nn.Linear(256, 256), nn.Tanh(), nn.Linear(256, 2)
    )
    if is_plain:
        optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.5)
    else:
        optimizer = torch.optim.Adam(model.parameters(), 0.003)
    return model, optimizer, torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.99)


def deviation_from_one_process(model, steps):
    alone, optimizer, scheduler = build()
    for number in range(steps):
        optimizer.zero_grad()
        nn.functional.mse_loss(alone(inputs[number]), targets[number]).backward()
        optimizer.step()
        scheduler.step()
    return max((a - b).abs().max().item() for a, b in zip(alone.parameters(), model.parameters()))


def arm(plan, number, origin):
    """SIGALRM kills at any instruction, also of a repair."""
    is_armed = signal.getitimer(signal.ITIMER_REAL)[0] > 0
    for index, (due, victim) in enumerate(plan):
        if not is_armed and due <= number and victim == origin and is_first(index):
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 0.02))
            is_armed = True
    # So that the job does not end first.
    if is_armed and number % 10 == 9:
        signal.pause()


def train(plan, comm=None, **options):
    model, optimizer, scheduler = build()
    if MPI.COMM_WORLD.rank != 0:
        nn.init.normal_(model[0].weight)  # only rank 0's count
    ran = []
    options |= {"state": [scheduler], "seed": 5, "ddp": {"bucket_cap_mb": 0.1}}
    with Trainer(model, optimizer, comm, **options) as trainer:
        team, expected = trainer.team, []
        team.prepare(lambda: expected.append(trainer.next_step))
        for loop, step in ((loop, step) for loop in range(2) for step in trainer.steps(STEPS)):
            # Also in a replacement, and in a job that has resumed.
            assert loop == (step.number > 3)
            assert not expected or expected[-1] == step.number
            expected.clear()
            with step:
                step.end_if(step.number == 3 and team.rank == 1)
                arm(plan, step.number, team.origin)
                if step.number == stop_at:
                    os.kill(os.getpid(), signal.SIGUSR1)
                x, y = (each[step.number, team.rank :: team.size] for each in (inputs, targets))
                loss = nn.functional.mse_loss(trainer.model(x), y) * len(x) / BATCH
                (loss * team.size).backward()
                total = loss.detach()
                group = dist.new_group(list(range(team.size))) if step.number % 20 == 5 else None
                dist.all_reduce(total, group=group)
            if step.committed:
                scheduler.step()
                ran.append(step.number)
        flat = nn.utils.parameters_to_vector(model.parameters())
        digest = hashlib.sha256(flat.detach().numpy().tobytes()).hexdigest()
        assert len(set(team.comm.allgather(digest))) == 1
        assert ran == list(range(ran[0], ran[-1] + 1))
        result = {"weights": digest, "size": team.size, "last_step": ran[-1], "loss": total.item()}
        if is_plain:
            result["first_step"] = ran[0]
            result["first_loss"] = nn.functional.mse_loss(build()[0](inputs[0]), targets[0]).item()
            result["deviation"] = deviation_from_one_process(model, ran[-1] + 1)
        else:
            result["batches"] = model[1].num_batches_tracked.item()
        if team.rank == 0:
            print(json.dumps(result), flush=True)


world = MPI.COMM_WORLD
if has_reference and MPI.Comm.Get_parent() == MPI.COMM_NULL and world.rank < 4:
    train([], world.Create_group(world.group.Incl(range(4))))
# All processes of the job draw the same plan.
chance = random.Random(os.getppid())
victims = chance.sample(range(4), kills) if kills < 4 else chance.choices(range(4), k=kills)
train([(chance.randrange(85), victim) for victim in victims], **options)
