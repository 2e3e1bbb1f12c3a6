#!/usr/bin/env bash
# A careful loop around `claude -p`, as a peer. Run it in a repository that is on main.
# Usage: loop.sh TASKS CHECK AGENTS MAX_TURNS
#
# Each task gets a worktree. Its work is rebased on main and checked, twice if that fails, and lands
# by a fast-forward. A conflict or a failure goes back to its conversation, up to three times. An API
# that refuses is waited for. Work that changes nothing is not done. It can be killed and run again.
set -u
check=$2 max_turns=$4 top=$PWD state=$PWD/../loop
mkdir -p "$state"

# Fails only if the agent ran out of turns.
ask() {
    local resume=() out
    while true; do
        [[ ! -s $dir.session ]] || resume=(--resume "$(<"$dir.session")")
        out=$(claude -p "$1" "${resume[@]}" --output-format json --max-turns "$max_turns" \
            --permission-mode acceptEdits --allowedTools Bash Read </dev/null)
        grep -o '"session_id":"[^"]*' <<<"$out" | tail -n 1 | cut -d '"' -f 4 >"$dir.session"
        [[ $out != *'"is_error":false'* ]] || return 0
        [[ $out != *error_max_turns* ]] || return 1
        resume=()
        sleep 1
    done
}

# Prints what the agent must mend, if anything.
land() {
    local out
    git rebase --quiet main >/dev/null 2>&1 || {
        echo "Your work conflicts with main in: $(git diff --name-only --diff-filter=U). Finish the rebase."
        return 1
    }
    out=$($check 2>&1) || out=$($check 2>&1) || {
        echo "The check fails. Mend that, and commit: $out"
        return 1
    }
    git -C "$top" merge --quiet --ff-only "$(git rev-parse HEAD)"
}

work() {
    local dir=$state/$1 prompt="$2 Run the tests, and commit your work." verdict=failed
    [[ -d $dir ]] || flock "$state" git worktree add --quiet --force -B "task-$1" "$dir" main
    cd "$dir" || return
    for _ in 1 2 3 4; do
        ask "$prompt" || break
        git add --all && git commit --quiet --message "$2" >/dev/null
        ! git diff --quiet main...HEAD || break
        if prompt=$(flock 9 && land); then
            verdict="done"
            break
        fi 9<"$state"
    done
    echo "$verdict: $2" | tee "$dir.verdict"
}

number=0
while read -r task; do
    number=$((number + 1))
    [[ ! -e $state/$number.verdict ]] || continue
    (($(jobs -rp | wc -l) < $3)) || wait -n
    work "$number" "$task" &
done <"$1"
wait
