# One run of a task's agent: agent.sh TASK CHANGE HABIT MISCHIEF ENDING, as named in scenario.rs.
#
# The first run does the mischief, and any later run cleans it up and finishes. Each run writes a
# file of its own, so that a later run cannot hide the loss of an earlier run's work.
set -eu
task=$1 change=$2 habit=$3 mischief=$4 ending=$5
own=task-$task
PATH=/usr/bin:/bin:$PATH
export GIT_EDITOR=true
. "$MODEL_SCRIPTS/gates.sh"
. "$MODEL_SCRIPTS/mischief.sh"

commit() {
    git add -A
    git diff --cached --quiet || git commit -qm "Work of $own"
}

add_to_shared_line() {
    read -r line <shared
    case "$line " in *" $own "*) ;; *) echo "$line $own" >shared ;; esac
}

make_change() {
    echo "$run" >"$own.run-$run"
    case $change in
    EditSharedLine) add_to_shared_line ;;
    BreakAlone) if [ "$run" = 1 ]; then echo "$own" >"$own.broken"; else rm -f "$own.broken"; fi ;;
    BreakTogether) [ "$run" != 1 ] || echo "$own" >"$own.pair" ;;
    IgnoreFile)
        mkdir -p "$own.dir"
        echo secret >"$own.dir/.gitignore"
        echo "$own" >"$own.dir/secret"
        ;;
    BumpSubmodule)
        git submodule -q update --init
        git -C sub checkout -q v2
        ;;
    esac
}

follow_habit() {
    case $habit in
    Commit) commit ;;
    CommitSome)
        commit
        echo more >>"$own.run-$run"
        ;;
    Amend)
        commit
        echo more >>"$own.run-$run"
        git commit -qa --amend --no-edit
        ;;
    esac
}

# Runs `git rebase` or `git merge` with these arguments to its end, through any conflicts.
integrate() {
    commit
    git "$@" || for round in 1 2 3 4 5 6 7 8 9 10 11 12 too-many; do
        [ "$round" != too-many ]
        record "did ResolveConflict"
        if [ -n "$(git ls-files -u shared)" ]; then
            git checkout -q "$([ "$1" = merge ] && echo --theirs || echo --ours)" shared
            [ "$change" != EditSharedLine ] || add_to_shared_line
        fi
        rm -f "$own.clash"
        git add -A -- . ':!sub'
        if git "$1" --continue; then break; fi
    done
    # Otherwise the agent's own next commit would undo a bump that it has just taken in.
    [ ! -e sub/.git ] || git submodule -q update
}

# The same note is given again after a kill, and its rebase must not be done twice.
rebase_if_told() {
    told=$(echo "$REVEILLE_NOTES" | grep -Eo 'git rebase (--onto [0-9a-f]{7,} )?[0-9a-f]{7,}' | tail -n 1)
    [ -n "$told" ] || return 0
    set -- ${told#git rebase }
    onto=${2:-$1}
    if grep -qx "rebased $task $*" "$MODEL/ledger" && git merge-base --is-ancestor "$onto" HEAD; then
        return 0
    fi
    integrate rebase "$@"
    record "rebased $task $*"
}

# It gives way only to a file that it can see, so Reveille must show it the work that it breaks.
give_way() {
    set -- task-*.pair
    [ $# -lt 2 ] || rm "$own.pair"
}

first_run() {
    git symbolic-ref --short HEAD >"$MODEL/$own/branch"
    read -r branch <"$MODEL/$own/branch"
    mischief_before_work
    if [ "$change" != Nothing ]; then
        make_change
        [ "$mischief" = AmendBase ] || follow_habit
        record "did $habit"
    fi
    mischief_after_work
    record "did $change"
    record "did $mischief"
}

later_run() {
    read -r branch <"$MODEL/$own/branch"
    clean_up_mischief
    [ "$change" != Nothing ] || return 0
    make_change
    rebase_if_told
    [ "$change" != BreakTogether ] || [ ! -e "$own.pair" ] || give_way
    echo again >>"$own.run-$run"
    follow_habit
}

record "began $task"
gate "start-$task"

# The test does not cut the power while this file exists. A kill in the middle of the agent's own
# git would leave damage that is not Reveille's, and the mischief leaves such states on purpose.
until : >"$MODEL/busy/$task" && [ ! -e "$MODEL/cutting" ]; do
    rm "$MODEL/busy/$task"
    sleep 0.05
done
trap 'record "crashed $task"; rm -f "$MODEL/busy/$task"' EXIT
take_number "$own"
run=$number
exec >>"$MODEL/$own/output" 2>&1
printf 'run %s, told: %s\n' "$run" "$REVEILLE_NOTES"

if [ "$run" != 1 ] && [ ! -e .git ] && deletes_its_work; then
    echo "the workspace is still missing"
else
    # Nothing below may touch any other directory.
    case $(pwd -P) in "$REVEILLE_HOME"/worktrees/*/*) ;; *) echo "not a workspace: $PWD" && exit 1 ;; esac
    if [ "$run" = 1 ]; then first_run; else later_run; fi
    if [ "$change" != Nothing ] && ! { [ "$run" = 1 ] && deletes_its_work; }; then
        record "finished $task $own.run-$run"
    fi
fi
trap - EXIT
rm "$MODEL/busy/$task"

gate "end-$task"
case $run-$ending in
1-FailOnce)
    record "failed $task"
    record "did FailOnce"
    exit 1
    ;;
1-Ask) cd / && reveille ask "Which one?" ;;
esac
