"""The Spack recipe. Copy it to packages/bulkhead/ in a repository of yours."""

from typing import Any

from spack.package import depends_on, join_path, provides, requires, variant, version
from spack_repo.builtin.build_systems.meson import MesonPackage


class Bulkhead(MesonPackage):  # type: ignore[misc]
    """MPI runtime whose jobs outlive the death of ranks."""

    # The sources come from `spack develop --path` or `spack dev-build`.
    version("0.1.0")

    variant("fortran", default=True, description="The Fortran interface")
    variant("cuda", default=False, description="Messages and collectives on CUDA memory")

    provides("mpi@:5.0")

    requires("%fortran=gcc@12:", when="+fortran", msg="the Fortran interface needs gfortran 12")

    depends_on("c", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("meson@0.61:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("python@3.9:", type="build")
    depends_on("uthash", type="build")
    depends_on("elfutils")
    depends_on("hwloc@2.4:")
    depends_on("jansson")
    depends_on("libevent@2.1:")
    depends_on("isa-l@2.28:")
    depends_on("pmix@4.2.2:")
    depends_on("ucx@1.13:")
    depends_on("cuda@12:", when="+cuda")

    def meson_args(self) -> list[str]:
        return ["-Dtests=false"] + [
            f"-D{name}={'enabled' if self.spec.satisfies(f'+{name}') else 'disabled'}"
            for name in ("cuda", "fortran")
        ]

    def setup_dependent_package(self, module: Any, dependent_spec: Any) -> None:
        self.spec.mpicc = join_path(self.prefix.bin, "mpicc")
        self.spec.mpicxx = join_path(self.prefix.bin, "mpicxx")
        if self.spec.satisfies("+fortran"):
            self.spec.mpifc = self.spec.mpif77 = join_path(self.prefix.bin, "mpifort")

    def setup_dependent_build_environment(self, env: Any, dependent_spec: Any) -> None:
        compilers = dependent_spec.package.module
        for variable, name in (("CC", "spack_cc"), ("CXX", "spack_cxx"), ("FC", "spack_fc")):
            if hasattr(compilers, name):
                env.set(f"BULKHEAD_{variable}", getattr(compilers, name))
