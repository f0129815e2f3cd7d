"""generate.py [BUILD]: generates the C interface from the table of MPI procedures.

With BUILD it writes the entry points there: those of mpi/p2p/wait.c to BUILD/mpi/p2p/wait.inc.
Without, it prints the header of prototypes.
"""

import sys
from pathlib import Path

from entry_points import section_file
from prototypes import header
from table import Call, TableError, read_c_functions

CHAPTERS = sorted(Path(__file__).parent.glob("calls/*.txt"))


def write_entry_points(calls: list[Call], build: Path) -> None:
    for section in {call.section for call in calls}:
        text = section_file(section, [call for call in calls if call.section == section])
        path = (build / section).with_suffix(".inc")
        # An untouched file is not compiled again.
        if not path.exists() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


def main() -> None:
    if len(sys.argv) > 2:
        sys.exit(__doc__)
    try:
        calls = read_c_functions(CHAPTERS)
        if len(sys.argv) == 2:
            write_entry_points(calls, Path(sys.argv[1]))
        else:
            sys.stdout.write(header(calls))
    except TableError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
