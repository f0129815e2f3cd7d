# Bash completion for bulkhead(1). Commands and options come from the command's own help, so they
# are those of the version that is being called.
# shellcheck shell=bash

_bulkhead_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

_bulkhead_commands() {
    "$1" --help 2>/dev/null | sed -nE 's/^  ([a-z]+) .*/\1/p'
}

_bulkhead_options() {
    "$1" "$2" --help 2>/dev/null |
        sed -nE 's/^ +(-[a-zA-Z], )?(--[a-z-]+)(, (--[a-z-]+))?.*/\2 \4/p'
}

_bulkhead_jobs() {
    "$1" jobs "${@:2}" 2>/dev/null | sed -nE 's/^([0-9a-f-]+) .*/\1/p'
}

# _bulkhead_run PREVIOUS WORD COMMAND...: the table of options says what may follow.
_bulkhead_run() {
    local choices

    choices=$("${@:3}" --complete "$1" 2>/dev/null) || return
    case $choices in
    :directory) mapfile -t COMPREPLY < <(compgen -d -- "$2") ;;
    :host) mapfile -t COMPREPLY < <(compgen -A hostname -- "$2") ;;
    :variable) mapfile -t COMPREPLY < <(compgen -e -- "$2") ;;
    :file) ;; # which the shell completes, as it does an application
    -*) [[ $2 != -* ]] || _bulkhead_offer "$choices" "$2" ;;
    *) _bulkhead_offer "$choices" "$2" ;;
    esac
}

_bulkhead() {
    local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]}
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}

    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _bulkhead_offer "$(_bulkhead_commands "$program") help ${word:+--help --version}" "$word"
        return
    fi
    case $command:$previous:$word in
    help:help:*) _bulkhead_offer "$(_bulkhead_commands "$program")" "$word" ;;
    status:-f:* | status:--format:*) _bulkhead_offer "text json prometheus" "$word" ;;
    report:-f:* | report:--format:*) _bulkhead_offer "text json html" "$word" ;;
    run:*) _bulkhead_run "$previous" "$word" "$program" run ;;
    *:--host:*) mapfile -t COMPREPLY < <(compgen -A hostname -- "$word") ;;
    *:*:-*) _bulkhead_offer "--help $(_bulkhead_options "$program" "$command")" "$word" ;;
    *:-f:* | *:--format:*) _bulkhead_offer "text json" "$word" ;;
    *:-[pt]:* | *:--port:* | *:--timeout:* | *:--*-after:* | *:--rank:* | *:--interval:* | *:--count:*) ;;
    status:* | top:* | watch:* | trace:*) _bulkhead_offer "$(_bulkhead_jobs "$program")" "$word" ;;
    report:*) _bulkhead_offer "$(_bulkhead_jobs "$program" --all)" "$word" ;;
    esac
}

complete -o default -F _bulkhead bulkhead
