"""MPI jobs that outlive the death of ranks. Import this before `mpi4py.MPI`; it does not start MPI.

`bulkhead.torch` has the part for PyTorch.
"""

from ._errors import DataLost, Error, NoReplacement, StepFailed
from ._status import status
from ._team import Attempt, Policy, Step, Team, TeamOptions

__all__ = [
    "Attempt",
    "DataLost",
    "Error",
    "NoReplacement",
    "Policy",
    "Step",
    "StepFailed",
    "Team",
    "TeamOptions",
    "status",
]
