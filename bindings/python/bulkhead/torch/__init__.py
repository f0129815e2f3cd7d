"""The back end `bulkhead` of torch.distributed, and a training loop that outlives ranks."""

from _bulkhead.register import register

from ._trainer import Trainer

__all__ = ["Trainer"]

# For TORCH_DEVICE_BACKEND_AUTOLOAD=0.
register()
