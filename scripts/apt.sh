# shellcheck shell=bash
# For the scripts that fetch Debian's packages of another release or CPU.

debian_mirror() {
    local release mirror
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' | sed -n "s/^$release //p" | sed -n 1p)
    [ -n "$mirror" ] || { echo "${0##*/}: apt knows no mirror of Debian. Run this on Debian 12" >&2 && return 1; }
    echo "$mirror"
}

# set_up_apt FOLDER ARCHITECTURE TYPE:SUITE...: sets the array `apt` to an apt-get that keeps its state in FOLDER. It
# leaves the system's own as it is, and needs no root.
set_up_apt() {
    local state=$1 architecture=$2 mirror entry
    shift 2
    mirror=$(debian_mirror) || return
    mkdir -p "$state"/{lists/partial,archives/partial,parts} && touch "$state/status"
    for entry in "$@"; do
        echo "${entry%:*} [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror ${entry#*:} main"
    done >"$state/sources.list"
    # shellcheck disable=SC2034
    apt=(apt-get -qq -o "Dir::Etc::sourcelist=$state/sources.list" -o "Dir::Etc::sourceparts=$state/parts"
        -o "Dir::State::lists=$state/lists" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
        -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" -o APT::Sandbox::User=root
        -o Debug::NoLocking=true)
}
