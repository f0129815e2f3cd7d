#!/bin/sh
# Checks the headers against the table of the standard ABI, and the library against the headers.
# Usage: abi.sh INCLUDE_DIRECTORY TABLE LIBRARY COMPILER...
set -eu
include=$1 table=$2 library=$3
shift 3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

awk -F '\t' '
    BEGIN {
        print "#include <mpi-ext.h>\n#include <stdio.h>"
        print "#define ROW(name, type, value) rows++; \\"
        print "    if (!_Generic(name, type: 1, default: 0) || (intptr_t)(name) != (value)) \\"
        print "        wrong += puts(#name \" is not (\" #type \")\" #value) >= 0;"
        print "int main(void) {\nint rows = 0, wrong = 0;"
    }
    NR > 1 { print "ROW(" $1 ", " $2 ", " $3 ")" }
    END {
        print "ROW(sizeof(MPI_Status), size_t, 32)"
        print "ROW(offsetof(MPI_Status, MPI_SOURCE), size_t, 0)"
        print "ROW(offsetof(MPI_Status, MPI_TAG), size_t, 4)"
        print "ROW(offsetof(MPI_Status, MPI_ERROR), size_t, 8)"
        print "ROW((MPI_Aint)0, intptr_t, 0) ROW((MPI_Count)0, int64_t, 0)"
        print "ROW((MPI_Offset)0, int64_t, 0) ROW(MPI_ERR_PROC_FAILED, int, 75)"
        print "ROW(MPI_ERR_PROC_FAILED_PENDING, int, 76) ROW(MPI_ERR_REVOKED, int, 77)"
        print "printf(\"%d rows, %d wrong\\n\", rows, wrong);\nreturn wrong > 0 || rows < 300;\n}"
    }' "$table" >"$work/rows.c"
"$@" -std=c11 -I "$include" -o "$work/rows" "$work/rows.c"
"$work/rows"

"$@" -std=c89 -Wall -Wextra -pedantic -Werror -fsyntax-only -x c "$include/mpi-ext.h"

# A name that an opening parenthesis follows, in a declaration that is no typedef, is a function.
"$@" -E -P "$include/mpi.h" | tr '\n;' ' \n' | grep -v typedef |
    grep -oE '\bP?MPIX?_\w+ *\(' | tr -d ' (' | sort >"$work/declared"
nm -D --defined-only "$library" | grep -vE ' MPI_F(08)?_STATUS(ES)?_IGNORE$' >"$work/symbols"
awk '$3 !~ /^bulkhead_/ { print $3 }' "$work/symbols" | sort >"$work/exported"
if ! diff "$work/declared" "$work/exported"; then
    echo 'mpi.h (<) and the library (>) differ'
    exit 1
fi
if awk '$3 ~ /^MPIX?_/ && $2 != "W"' "$work/symbols" | grep .; then
    echo 'these are not weak, so a profiler cannot replace them'
    exit 1
fi
echo "$(wc -l <"$work/exported") functions"
