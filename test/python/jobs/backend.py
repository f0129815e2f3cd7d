"""The back end on four ranks, without `import bulkhead`. Gloo says what is right."""

import os
import signal
import time
from datetime import timedelta

import torch
import torch.distributed as dist
from support import raises
from torch import nn
from torch.distributed import ReduceOp
from torch.nn.parallel import DistributedDataParallel

rank, size = int(os.environ["BULKHEAD_RANK"]), 4
after, before = (rank + 1) % size, (rank - 1) % size


def data(*shape, dtype=torch.float32, of=rank):
    return torch.randint(1, 4, shape, generator=torch.Generator().manual_seed(of)).to(dtype)


def common_calls():
    for dtype in [torch.float16, torch.bfloat16, torch.float64, torch.uint8, torch.int64]:
        for op in [ReduceOp.SUM, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX]:
            dist.all_reduce(tensor := data(33, dtype=dtype), op)
            yield tensor
    for op in [ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR]:
        dist.all_reduce(tensor := data(9, dtype=torch.int32), op)
        yield tensor
    for tensor in [data(0), data(), data(3, dtype=torch.complex64), data(300_000), data(4, 5).t()]:
        dist.all_reduce(tensor)
        yield tensor
    dist.all_reduce(tensor := data(20) > 2, ReduceOp.MAX)
    yield tensor
    dist.all_reduce(tensor := (data(4, 3) * (data(4, 1) > 2)).to_sparse(1))
    yield tensor.to_dense()
    works = [(dist.all_reduce(each, async_op=True), each) for each in map(data, (5, 70_000, 1))]
    for work, tensor in reversed(works):
        work.wait()
        assert work.is_completed()
        yield tensor
    work = dist.all_reduce(data(6), async_op=True)
    yield work.get_future().then(lambda done: done.value()[0] * 2).wait()
    dist.broadcast(tensor := data(7), 2)
    yield tensor
    dist.reduce(tensor := data(7), 1)
    yield tensor * (rank == 1)
    dist.all_gather(parts := [torch.empty(2, 3) for _ in range(size)], data(2, 3))
    yield torch.stack(parts)
    lists = [[torch.empty(2), torch.empty(3)] for _ in range(size)]
    dist.all_gather_coalesced(lists, [data(2), data(3)])
    yield torch.cat([part for parts in lists for part in parts])
    dist.all_gather_into_tensor(tensor := torch.empty(20), data(5))
    yield tensor
    parts = [torch.zeros(3) for _ in range(size)]
    dist.gather(data(3), parts if rank == 3 else None, 3)
    yield torch.stack(parts)
    dist.scatter(tensor := torch.empty(3), list(data(size, 3)) if rank == 1 else None, 1)
    yield tensor
    dist.reduce_scatter_tensor(tensor := torch.empty(3), data(12))
    yield tensor
    dist.all_to_all_single(tensor := torch.empty(8, 2), data(8, 2))
    yield tensor
    tensor = torch.empty(size * rank, 2)
    dist.all_to_all_single(tensor, data(6, 2), [rank] * size, list(range(size)))
    yield tensor
    dist.all_gather_object(objects := [None] * size, {"rank": "x" * rank})
    yield objects
    dist.broadcast_object_list(objects := [rank, str(rank)], 3)
    yield objects
    sent = dist.isend(data(100_000), after, tag=4)
    yield dist.recv(tensor := torch.empty(100_000), tag=4)
    sent.wait()
    yield tensor
    batch = [dist.P2POp(dist.irecv, tensor := torch.empty(5), after)]
    for work in dist.batch_isend_irecv([*batch, dist.P2POp(dist.isend, data(5), before)]):
        work.wait()
    yield tensor
    groups = dist.new_group([0, 2]), dist.new_group([1, 2, 3])
    for group, members in zip(groups, ([0, 2], [1, 2, 3])):
        if rank in members:
            dist.all_reduce(tensor := data(4), group=group)
            dist.broadcast(other := data(4), members[-1], group=group)
            yield [tensor, other, dist.get_rank(group), dist.get_world_size(group)]
    dist.barrier()


def losses(**options):
    torch.manual_seed(rank)
    layers = [nn.Linear(8, 300), nn.BatchNorm1d(300), nn.ReLU(), nn.Linear(300, 300), nn.Tanh()]
    model = nn.Sequential(*layers, nn.Linear(300, 1))
    model = DistributedDataParallel(model, bucket_cap_mb=0.1, **options)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.5)
    for _ in range(20):
        inputs = torch.randn(16, 8)
        loss = nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss.item()


def all_losses():
    variants = [{}, {"find_unused_parameters": True}, {"gradient_as_bucket_view": True}]
    return torch.tensor([list(losses(**options)) for options in variants])


def check(tensor, expected):
    torch.testing.assert_close(tensor, expected, rtol=0, atol=0)


def beyond_gloo():
    total = sum(data(6, of=other) for other in range(size))
    dist.all_reduce(tensor := data(6), ReduceOp.AVG)
    check(tensor, total / size)
    dist.reduce(tensor := data(6), 0, ReduceOp.AVG)
    check(tensor, total / size if rank == 0 else data(6))
    dist.reduce_scatter(tensor := torch.empty(rank), list(data(6).split(list(range(size)))))
    check(tensor, total.split(list(range(size)))[rank])
    dist.all_gather(parts := [torch.empty(other) for other in range(size)], data(rank))
    check(parts, [data(other, of=other) for other in range(size)])
    dist.all_to_all(parts := [torch.empty(3) for _ in range(size)], list(data(size, 3)))
    check(parts, [data(size, 3, of=other)[rank] for other in range(size)])
    whole = data(size, 3)
    dist.all_gather_into_tensor(whole, whole[rank])
    check(whole, torch.stack([data(size, 3, of=other)[other] for other in range(size)]))
    whole = data(6, 2)
    dist.broadcast(whole[:, 0], 0)
    check(whole, torch.stack([data(6, 2, of=0)[:, 0], data(6, 2)[:, 1]], dim=1))
    with dist._coalescing_manager():
        dist.all_reduce(tensor := data(6), ReduceOp.AVG)
        dist.all_reduce(other := data(6), ReduceOp.AVG)
    check([tensor, other], [total / size] * 2)

    def chained(done):
        return dist.all_reduce(done.value()[0], async_op=True).get_future().wait()[0]

    check(dist.all_reduce(data(6), async_op=True).get_future().then(chained).wait(), total * size)

    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor import DTensor, Partial, Shard

    mesh = init_device_mesh("cpu", (2, 2))
    check(DTensor.from_local(data(6), mesh, [Partial(), Partial()]).full_tensor(), total)
    gathered = DTensor.from_local(data(6), mesh, [Shard(0), Shard(0)]).full_tensor()
    check(gathered, torch.cat([data(6, of=other) for other in range(size)]))

    work = dist.irecv(tensor := torch.empty(100_000), before)
    raises(dist.DistBackendError, "not ended within", work.wait, timedelta(milliseconds=1))
    dist.barrier()
    dist.isend(data(100_000), after)  # nobody keeps its work or its tensor
    work.wait()
    check(tensor, data(100_000, of=before))

    group = dist.new_group()
    work = dist.irecv(data(1), before, group)
    dist.destroy_process_group(group)
    raises(RuntimeError, "destroyed before", work.wait)

    raises(RuntimeError, "needs a store", dist.new_group, backend="gloo")
    raises(ValueError, "not 4 parts of 2", dist.all_gather_into_tensor, torch.empty(7), data(2))
    raises(ValueError, "3 parts for 4", dist.all_gather, list(torch.empty(3, 2)), data(2))
    raises(ValueError, "cannot be split", dist.all_to_all_single, torch.empty(5), data(5))
    raises(ValueError, "cannot reduce", dist.all_reduce, data(2) > 1, ReduceOp.AVG)
    raises(RuntimeError, "MPI_BAND|operator", dist.all_reduce, data(2), ReduceOp.BAND)


def death():
    import bulkhead

    model = DistributedDataParallel(nn.Linear(2, 2))
    pairs = dist.new_group([0, 1]), dist.new_group([2, 3])
    loss = model(data(2)).sum()
    dist.barrier()
    if rank == 3:
        while not all(os.path.exists(f"ready-{other}") for other in range(3)):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGKILL)
    os.mkdir(f"ready-{rank}")
    if rank == 2:
        raises(bulkhead.StepFailed, "", dist.recv, data(1), group=pairs[1])
    raises(RuntimeError, "fail|revoked", loss.backward)
    raises(bulkhead.StepFailed, "", dist.all_reduce, data(2))
    if rank < 2:
        dist.all_reduce(tensor := torch.ones(1), group=pairs[0])
        assert tensor.item() == 2


dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=size)
expected, expected_losses = list(common_calls()), all_losses()
dist.destroy_process_group()

raises(ValueError, "MPI says 4", dist.init_process_group, "bulkhead", world_size=2)
dist.init_process_group("bulkhead")
assert (dist.get_backend(), dist.get_rank(), dist.get_world_size()) == ("bulkhead", rank, size)
for ours, theirs in zip(common_calls(), expected, strict=True):
    if isinstance(ours, list) and not isinstance(ours[0], torch.Tensor):
        assert ours == theirs
    else:
        check(ours, theirs)
torch.testing.assert_close(all_losses(), expected_losses, rtol=1e-4, atol=0)
assert expected_losses[0, -5:].mean() < 0.5 * expected_losses[0, :5].mean()
beyond_gloo()
death()
dist.destroy_process_group()
print("ok")
