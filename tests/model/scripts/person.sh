# A person's move of the base: person.sh ACT, run in the repository whose `main` counts.
set -eu

# Prints a commit on top of $2 with the message $3, whose tree is that of $1 edited by the sed script $4.
edited() {
    tree=$(git ls-tree "$1" | sed "$4" | git mktree --missing)
    git commit-tree -p "$2" -m "$3" "$tree"
}

# The commit that adds `leak`, which is the one to be purged.
leak() {
    git rev-list "$old" -- leak | tail -n 1
}

choose_new_tip() {
    case $1 in
    CommitToBase)
        blob=$(echo "$old" | git hash-object -w --stdin)
        new=$(edited "$old" "$old" "A person's work" "\$a100644 blob $blob	person-$old")
        ;;
    BumpBaseSubmodule)
        bump="s/commit [0-9a-f]*	sub/commit $MODEL_BUMP	sub/"
        new=$(edited "$old" "$old" "A person's bump" "$bump")
        ;;
    RewindBase) new=$(git rev-parse "$(leak)^") ;;
    PurgeCommit)
        new=$(git rev-parse "$(leak)^")
        for commit in $(git rev-list --reverse --first-parent "$(leak)..$old"); do
            new=$(edited "$commit" "$new" "$(git log -1 --format=%B "$commit")" '/	leak$/d')
        done
        ;;
    esac
}

# Reveille may be moving the base, or have stopped at a gate with a lock held.
wait_or_give_up() {
    tries=$((tries + 1))
    [ "$tries" -lt 100 ]
    sleep 0.02
}

tries=0
while :; do
    old=$(git rev-parse main)
    choose_new_tip "$1"
    if git update-ref -m person refs/heads/main "$new" "$old"; then break; fi
    wait_or_give_up
done

# A checkout follows. Only the paths that differ are touched, so a landing in between does no harm.
[ -d .git ] || exit 0
until git update-index -q --refresh >/dev/null || true; git read-tree -mu "$old" "$new"; do
    wait_or_give_up
done
