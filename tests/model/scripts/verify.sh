# The queue's `verify`. It ignores conflict markers and stray files, which are for the judge to find.
. "$MODEL_SCRIPTS/gates.sh"
take_number checks
gate "check-$number"
tree=$(/usr/bin/git rev-parse 'HEAD^{tree}') || exit 1

fail() {
    record "did FailedCheck"
    echo "$1"
    exit 1
}

set -- task-*.broken
[ ! -e "$1" ] || fail "$1 is broken"
set -- task-*.pair
[ $# -lt 2 ] || fail "$* do not work together"
record "passed $tree"
