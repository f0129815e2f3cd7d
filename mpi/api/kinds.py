"""The kinds of parameter in the table of calls: the C type of each, and its standard check."""

from dataclasses import dataclass
from typing import Optional


@dataclass(frozen=True)
class Kind:
    c_type: str
    large_type: Optional[str] = None  # in the _c form, if it differs
    object_type: Optional[str] = None  # of a handle: what its check looks up
    # Of an input: C code, with {argument}, {object}, {label} and {comm} filled in.
    check: Optional[str] = None
    # Never declared with [], for which GCC takes a constant like MPI_UNWEIGHTED as an overrun.
    has_sentinels: bool = False
    declarator: Optional[str] = None  # where no rule gives it
    # Of a handle with an error handler: the communicator that holds it. {object} may be NULL.
    error_comm: Optional[str] = None


def handle(c_type: str, struct: str, check: str, error_comm: Optional[str] = None) -> Kind:
    return Kind(c_type, object_type=f"struct {struct} *", check=check, error_comm=error_comm)


def comm_owner(c_type: str, name: str) -> Kind:
    """The file that implements its calls provides bh_check_NAME and bh_NAME_comm."""
    check = f"bh_check_{name}({{argument}}, &{{object}})"
    return handle(c_type, f"bh_{name}", check, f"bh_{name}_comm({{object}})")


NOT_NULL = "bh_check_pointer({argument}, {label})"

# A binding has to convert each of these in its own way. `index` counts from 1 in Fortran.
INTEGERS = """int logical index rank error keyval thread_level comparison combiner order
    distribution typeclass split_type topology amode whence lock_type assertion""".split()

KINDS = {name: Kind("int") for name in INTEGERS} | {
    "dest": Kind("int", check="bh_check_rank({comm}, {argument}, false)"),
    "source": Kind("int", check="bh_check_rank({comm}, {argument}, true)"),
    "tag": Kind("int", check="bh_check_tag({argument}, false)"),
    "any_tag": Kind("int", check="bh_check_tag({argument}, true)"),
    "weight": Kind("int", has_sentinels=True),
    "ranges": Kind("int", declarator="int {}[][3]"),
    "count": Kind("int", "MPI_Count"),
    "displacement": Kind("int", "MPI_Aint"),
    "bytes": Kind("MPI_Aint", "MPI_Count"),
    "aint": Kind("MPI_Aint"),
    "offset": Kind("MPI_Offset"),
    "count64": Kind("MPI_Count"),
    "double": Kind("double"),
    "buffer": Kind("void"),
    "pointer": Kind("void", declarator="void *{}"),
    "string": Kind("char", check=NOT_NULL),
    "strings": Kind("char", declarator="char *{}[]"),
    "string_lists": Kind("char", declarator="char **{}[]"),
    "argv": Kind("char", declarator="char ***{}"),
    "level": Kind("const int"),
    "...": Kind("...", declarator="..."),
    "status": Kind("MPI_Status", check=NOT_NULL, has_sentinels=True),
    "comm": handle("MPI_Comm", "bh_comm", "bh_check_comm({argument}, &{object})", "{object}"),
    "datatype": handle(
        "MPI_Datatype", "bh_datatype", "bh_datatype_check({argument}, {label}, &{object})"
    ),
    "errhandler": handle(
        "MPI_Errhandler", "bh_errhandler", "bh_check_errhandler({argument}, &{object})"
    ),
    "group": handle("MPI_Group", "bh_group", "bh_group_check({argument}, {label}, &{object})"),
    "info": handle("MPI_Info", "bh_info", "bh_check_info({argument}, &{object})"),
    # An info object that may be MPI_INFO_NULL, which gives NULL.
    "hints": handle("MPI_Info", "bh_info", "bh_info_check({argument}, &{object})"),
    "op": handle("MPI_Op", "bh_op", "bh_check_op({argument}, &{object})"),
    "file": comm_owner("MPI_File", "file"),
    "message": Kind("MPI_Message"),
    "request": Kind("MPI_Request"),
    "stream": Kind("MPIX_Stream"),
    "session": comm_owner("MPI_Session", "session"),
    "win": comm_owner("MPI_Win", "win"),
}

CALLBACKS_WITH_COUNTS = ("MPI_User_function", "MPI_Datarep_conversion_function")


def find_kind(name: str) -> Optional[Kind]:
    """Any C type of mpi.h is a kind too."""
    if not name.startswith("MPI_"):
        return KINDS.get(name)
    if not name.endswith("_function"):
        return Kind(name)
    return Kind(f"{name} *", f"{name}_c *" if name in CALLBACKS_WITH_COUNTS else None)
