"""Has bulkhead_mpi4py amend mpi4py.MPI. `bulkhead run --abi mpich` puts this on the path.

Every interpreter of the job runs it, so it imports nothing until mpi4py.MPI is imported.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Finder:
    """Lets the other finders find mpi4py.MPI, and amends the module once it has run."""

    is_bulkheads = True  # for the package bulkhead, which installs one unless there is one

    @classmethod
    def find_spec(cls, name: str, path: Any, target: Any = None) -> Any:
        if name != "mpi4py.MPI":
            return None
        others = (each for each in sys.meta_path if each is not cls)
        spec: Any = next(
            filter(None, (each.find_spec(name, path, target) for each in others)), None
        )
        if spec is not None:
            run = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                from bulkhead_mpi4py import amend

                amend(module, run)

            spec.loader.exec_module = exec_module
        return spec


def run_hidden_sitecustomize() -> None:
    """This module hides the installation's own."""
    from importlib.machinery import PathFinder

    here = os.path.realpath(os.path.dirname(__file__))
    spec = PathFinder.find_spec(__name__, [e for e in sys.path if os.path.realpath(e) != here])
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


sys.meta_path.insert(0, Finder)
if __name__ == "sitecustomize":
    run_hidden_sitecustomize()
