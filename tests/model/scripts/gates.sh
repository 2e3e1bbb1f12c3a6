# Shared by the scripts that Reveille runs. `$MODEL` is the directory of one seed's records.

# Waits while the test does what it has planned for the point named $1, if it has planned anything.
gate() {
    [ -e "$MODEL/gates/$1" ] || return 0
    : >"$MODEL/reached/$1"
    while [ -e "$MODEL/gates/$1" ]; do sleep 0.01; done
}

# Sets `number` to the next in the series $1. Only one process can create a file, so no two get the
# same number. The file `last` only saves counting from one.
take_number() {
    number=
    read -r number <"$MODEL/$1/last" || true
    number=$((${number:-0} + 1))
    set -C
    until { true >"$MODEL/$1/$number"; } 2>/dev/null; do
        [ -e "$MODEL/$1/$number" ] || exit 99
        number=$((number + 1))
    done
    set +C
    echo "$number" 1<>"$MODEL/$1/last"
}

record() {
    echo "$*" >>"$MODEL/ledger"
}
