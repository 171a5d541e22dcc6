# shellcheck shell=bash
# Bash completion for mpisample, mpisample-collapse and mpisample-report. The options, their values and the
# subcommands are read from --help, so they are always those of the installed commands.

# Prints "OPTION VALUE" for each option of COMMAND [SUBCOMMAND]. A flag has no VALUE.
_mpisample_options() {
    local line name pattern='^  (-[^ {]+)[^ ]*( ([^ ]*[^ :])( |$))?'
    "$@" --help 2>/dev/null | while IFS= read -r line; do
        [[ $line =~ $pattern ]] || continue
        for name in ${BASH_REMATCH[1]//,/ }; do
            printf '%s %s\n' "$name" "${BASH_REMATCH[3]}"
        done
    done
}

_mpisample_subcommands() {
    "$1" --help 2>/dev/null | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]\+\).*/\1/p'
}

# Adds what compgen offers for the current word with these arguments.
_mpisample_offer() {
    [[ $1 == -[fd] ]] && compopt -o filenames 2>/dev/null
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

# Completes the value of an option, from how --help shows that value.
_mpisample_value() {
    case $1 in
        *\{*) _mpisample_offer -W "$(sed 's/.*{//; s/}.*//; s/,/ /g' <<<"$1")" ;;
        EVENT) _mpisample_offer -W "$("${command[0]}" --list-events 2>/dev/null | cut -d' ' -f1)" ;;
        DIR) _mpisample_offer -d ;;
        FILE | PATH) _mpisample_offer -f ;;
        *,*)
            local chosen=${current%"${current##*,}"}
            current=${current##*,} _mpisample_offer -P "$chosen" -W "${1//,/ }"
            ;;
        *\|*) _mpisample_offer -W "$(tr '|' '\n' <<<"$1" | grep '^[a-z]')" ;;
    esac
}

# Completes the profiled command line, which starts at this index.
_mpisample_program() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif (($1 == COMP_CWORD)); then
        _mpisample_offer -c
    else
        _mpisample_offer -f
    fi
}

_mpisample() {
    local command=("${1/#\~\//$HOME/}") current=$2 first=1 name value index word pending=''
    local -A values=()
    COMPREPLY=()

    if [[ $1 == *mpisample-report ]]; then
        local subcommands
        subcommands=$(_mpisample_subcommands "${command[0]}")
        if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$subcommands"; then
            command+=("${COMP_WORDS[1]}")
            first=2
        else
            ((COMP_CWORD == 1)) && _mpisample_offer -W "$subcommands --version"
            command+=(summary)
        fi
    fi
    while read -r name value; do
        values[$name]=$value
    done < <(_mpisample_options "${command[@]}")
    [[ -v values[--engine] ]] && values+=([--engine]='auto|agent|ring' [--event]=EVENT [-e]=EVENT)

    # Bash splits --option=value and 0-63:8 at the signs. Such a sign continues the value before it.
    for ((index = first; index < COMP_CWORD; ++index)); do
        word=${COMP_WORDS[index]}
        if [[ $word == [=:@] || $word == :: ]]; then
            pending=${pending:-TEXT}
        elif [[ -n $pending ]]; then
            pending=''
        elif [[ $word == -?* && $word != -- ]]; then
            pending=${values[$word]-}
        elif [[ $1 != *mpisample-collapse && $1 != *mpisample-report ]]; then
            [[ $word == -- ]] && ((++index))
            _mpisample_program "$index"
            return
        fi
    done

    if [[ -n $pending ]]; then
        _mpisample_value "$pending"
    elif [[ $current == -* ]]; then
        _mpisample_offer -W "${!values[*]}"
    elif [[ $1 == *mpisample-collapse || $1 == *mpisample-report ]]; then
        _mpisample_offer -f
    else
        _mpisample_program "$COMP_CWORD"
    fi
}

complete -F _mpisample mpisample mpisample-collapse mpisample-report
