#!/bin/bash
# Checks the given files, or all of them. Runs every check even if one fails.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need "${build_packages[@]}" "${test_packages[@]}" "${lint_packages[@]}"
configure build
mapfile -t all < <(if [ $# -gt 0 ]; then printf '%s\n' "$@"; else git ls-files -co --exclude-standard; fi)

# files PATTERN
files() {
    printf '%s\n' "${all[@]}" | grep -E "$1" || true
}

check_format() {
    files '\.(c|h|cc|cu)$' | xargs -r clang-format --dry-run --Werror
}

check_layers() {
    ninja -C build >/dev/null && scripts/layers.py build
}

check_shell() {
    files '\.(sh|sh\.in|bash)$|^dev$|^\.ci/run$' | xargs -r shellcheck --external-sources
}

check_python() {
    local tools=build/lint-tools sources

    mapfile -t sources < <(files '\.py$')
    [ ${#sources[@]} -gt 0 ] || return 0
    if [ ! -x $tools/bin/ruff ]; then
        need python3-venv
        /usr/bin/python3 -m venv $tools && $tools/bin/pip install -q mypy==1.13.0 ruff==0.8.4 || return
    fi
    $tools/bin/ruff check -q --no-cache --line-length 100 "${sources[@]}" || return
    mapfile -t sources < <(files '\.py$' | grep -v ^test/python/)
    [ ${#sources[@]} -eq 0 ] ||
        $tools/bin/mypy --strict --ignore-missing-imports --cache-dir $tools/cache \
            --no-error-summary "${sources[@]}"
}

check_c() {
    local database=build/lint

    # A file that is built twice is checked once.
    mkdir -p $database
    ninja -C build build.ninja >/dev/null
    jq 'unique_by(.file)' build/compile_commands.json >$database/compile_commands.json
    files '\.c$' | grep -Fx -f <(jq -r '.[].file | ltrimstr("../")' $database/compile_commands.json) |
        xargs -r -n 4 -P "$(nproc)" clang-tidy -p $database --quiet 2>&1 |
        sed -E '/^[0-9]+ warnings? generated/d'
    return "${PIPESTATUS[2]}"
}

failed=()
for check in format layers shell python c; do
    "check_$check" || failed+=("$check")
done
[ ${#failed[@]} -eq 0 ] || fail "the lint failed: ${failed[*]}"
say "the lint passed"
