"""PyTorch calls this when it is imported. It loads nothing until the back end is chosen."""

import functools
from typing import Any


def create(*arguments: Any) -> Any:
    from bulkhead.torch import _setup

    return _setup.create(*arguments)


def register() -> None:
    import torch.distributed as dist

    if not dist.is_available() or "bulkhead" in dist.Backend.backend_list:
        return
    dist.Backend.register_backend("bulkhead", create, extended_api=True, devices=["cpu", "cuda"])
    original = dist.init_process_group

    # PyTorch spares only its own MPI back end the rendezvous, whose store would die with rank 0.
    @functools.wraps(original)
    def init_process_group(backend: Any = None, *arguments: Any, **options: Any) -> Any:
        if not isinstance(backend, str) or backend.lower() != "bulkhead":
            return original(backend, *arguments, **options)
        from bulkhead.torch import _setup

        given = dict(zip(("init_method", "timeout", "world_size", "rank", "store"), arguments))
        return original(backend, **_setup.complete_arguments(given | options))

    dist.init_process_group = dist.distributed_c10d.init_process_group = init_process_group
