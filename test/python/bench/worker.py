"""One rank of a measurement of compare.py. Usage: worker.py MODE KILLS

The training modes print `kill STEP TIME` and `done STEP TIME`, on the node's monotonic clock.
"""

import os
import signal
import statistics
import sys
import time
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import nn

mode, kills = sys.argv[1], int(sys.argv[2])
KILL_EVERY = 50
STEPS = KILL_EVERY * kills + 10

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, 256), nn.Linear(256, 10))
inputs, labels = torch.randn(32, 128), torch.randint(10, (32,))


def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\n").encode())


def backward(wrapped, number, is_victim):
    loss = nn.functional.cross_entropy(wrapped(inputs), labels)
    if is_victim and number > 0 and number % KILL_EVERY == 0 and not os.path.exists(f"{number}"):
        os.mkdir(f"{number}")
        say("kill", number, time.monotonic())
        os.kill(os.getpid(), signal.SIGKILL)
    loss.backward()


def allreduce():
    """Gloo and Bulkhead take turns. Each call is asynchronous, as those of DDP are."""
    dist.init_process_group("bulkhead", f"file://{os.getcwd()}/store")
    groups = {"bulkhead": dist.group.WORLD, "gloo": dist.new_group(backend="gloo")}
    for size, calls in [(64 << 10, 30), (1 << 20, 20), (25 << 20, 3)]:
        tensor, times = torch.zeros(size // 4), {name: [] for name in groups}
        for _ in range(8):
            for name, group in groups.items():
                dist.barrier()
                began = time.monotonic()
                for _ in range(calls):
                    dist.all_reduce(tensor, group=group, async_op=True).get_future().wait()
                dist.barrier()
                times[name].append((time.monotonic() - began) / calls)
        if dist.get_rank() == 0:
            say(size, *(statistics.median(each[1:]) for each in times.values()))
    dist.destroy_process_group()


def with_bulkhead(spares):
    from bulkhead.torch import Trainer

    with Trainer(model, torch.optim.Adam(model.parameters()), spares=spares) as trainer:
        for step in trainer.steps(STEPS):
            with step:
                backward(trainer.model, step.number, trainer.team.rank == trainer.team.size - 1)
            if step.committed:
                say("done", step.number, time.monotonic())


def with_torchrun():
    """Its checkpoint is of the step before the kill, so no work is lost."""
    optimizer, first = torch.optim.Adam(model.parameters()), 0
    # The agent's store still holds the addresses of the workers before the restart.
    store, rank, size = next(dist.rendezvous("env://"))
    store = dist.PrefixStore(os.environ["TORCHELASTIC_RESTART_COUNT"], store)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=size)
    if os.path.exists("checkpoint"):
        first, weights, moments = torch.load("checkpoint")
        model.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    wrapped = nn.parallel.DistributedDataParallel(model)
    for number in range(first, STEPS):
        optimizer.zero_grad()
        backward(wrapped, number, rank == size - 1)
        optimizer.step()
        say("done", number, time.monotonic())
        if (number + 1) % KILL_EVERY == 0:
            if rank == 0:
                torch.save((number + 1, model.state_dict(), optimizer.state_dict()), "checkpoint")
            dist.barrier()
    dist.destroy_process_group()


def with_torchft():
    """Each process is a replica group, and the survivors go on without the victim."""
    import torchft

    adam, replica = torch.optim.Adam(model.parameters()), int(os.environ["REPLICA"])
    store = dist.TCPStore("localhost", 0, is_master=True, wait_for_workers=False)

    def load(state):
        model.load_state_dict(state[0])
        adam.load_state_dict(state[1])

    manager = torchft.Manager(
        pg=torchft.ProcessGroupGloo(timeout=timedelta(seconds=5)),
        load_state_dict=load,
        state_dict=lambda: (model.state_dict(), adam.state_dict()),
        min_replica_size=1,
        rank=0,
        world_size=1,
        store_addr="localhost",
        store_port=store.port,
        hostname="localhost",
        replica_id=f"replica{replica}",
        init_sync=False,
    )
    optimizer = torchft.Optimizer(manager, adam)
    os.mkdir(f"ready{replica}")
    while not all(os.path.exists(f"ready{other}") for other in range(4)):
        time.sleep(0.001)
    while (number := manager.current_step()) < STEPS:
        optimizer.zero_grad()
        backward(model, number, replica == 4 - number // KILL_EVERY)
        # The hook of torchft 0.2.0's own wrapper can fail an assertion after a death.
        gradients = [each.grad for each in model.parameters()]
        whole = torch.cat([each.view(-1) for each in gradients])
        manager.allreduce(whole).wait()
        for each, part in zip(gradients, whole.split([each.numel() for each in gradients])):
            each.view(-1).copy_(part)
        optimizer.step()
        if manager.current_step() > number:
            say("done", manager.current_step() - 1, time.monotonic())
    os._exit(0)


{
    "allreduce": allreduce,
    "shrink": lambda: with_bulkhead(0),
    "spare": lambda: with_bulkhead(kills),
    "torchrun": with_torchrun,
    "torchft": with_torchft,
}[mode]()
