# What an agent does to its repository besides its work, and how it cleans that up. Part of agent.sh.

deletes_its_work() {
    [ "$mischief" = DeleteWorkspace ] || [ "$mischief" = DeleteGitDir ]
}

mischief_before_work() {
    case $mischief in
    PopOnCleanTree)
        git stash
        git stash pop || true
        ;;
    LeaveStash)
        echo "$own" >"$own.stashed"
        git stash -qu
        ;;
    StayOnSideBranch | MergeSideBranch) git checkout -qb "side-$task" ;;
    DetachHead) git checkout -q --detach ;;
    InitSubmodule) git submodule -q update --init ;;
    MergeBase | RebaseOntoBase) start=$(git rev-parse HEAD) ;;
    esac
}

mischief_after_work() {
    case $mischief in
    StashAndPop)
        echo more >>"$own.run-1"
        git stash -qu
        git stash pop -q
        ;;
    AmendBase)
        git add -A
        git commit -q --amend --no-edit
        ;;
    MergeSideBranch)
        commit
        git checkout -q "$branch"
        git merge -q --no-ff --no-edit "side-$task"
        ;;
    MergeBase)
        git fetch -q --no-recurse-submodules "$MODEL_BASE_REPO" main
        integrate merge --no-edit FETCH_HEAD
        ;;
    RebaseOntoBase)
        git fetch -q --no-recurse-submodules "$MODEL_BASE_REPO" main
        integrate rebase --onto FETCH_HEAD "$start"
        ;;
    NestEmptyRepo) git init -q --template= "$own.nested" ;;
    NestRepo) nest_repo ;;
    CommitNestedRepo)
        nest_repo
        commit
        ;;
    HalfRebase) stop_in_conflict rebase ;;
    HalfCherryPick) stop_in_conflict cherry-pick ;;
    HalfMerge) stop_in_conflict merge ;;
    LeaveRefusedFile) echo "$own" >"$own.refused" ;;
    LockIndex | LockHead | LockCherryPick | LockBranch) install -D /dev/null "$(planted_lock)" ;;
    ChangeConfig)
        git config status.showUntrackedFiles no
        git config commit.gpgSign true
        git config gpg.program false
        info=$(git rev-parse --git-common-dir)/info
        mkdir -p "$info"
        echo "task-[!$task].*" >>"$info/exclude"
        ;;
    PlantHook) plant_hook ;;
    DeleteWorkspace) rm -rf "$PWD" ;;
    DeleteGitDir) rm -rf .git ;;
    esac
}

clean_up_mischief() {
    case $mischief in
    StayOnSideBranch | DetachHead) git checkout -qB "$branch" ;;
    AmendBase)
        start=$(echo "$REVEILLE_NOTES" | sed -n 's/.*git reset --soft \([0-9a-f]*\).*/\1/p' | tail -n 1)
        [ -z "$start" ] || git reset -q --soft "$start"
        ;;
    NestEmptyRepo | NestRepo | CommitNestedRepo) rm -rf "$own.nested" ;;
    HalfRebase | HalfCherryPick | HalfMerge)
        git rebase --abort || git cherry-pick --abort || git merge --abort || true
        git checkout -qB "$branch"
        git rm -qf --ignore-unmatch "$own.clash"
        rm -f "$own.clash"
        ;;
    LeaveRefusedFile) rm -f "$own.refused" ;;
    LockIndex | LockHead | LockCherryPick | LockBranch) rm -f "$(planted_lock)" ;;
    ChangeConfig) git config --unset commit.gpgSign || true ;;
    esac
}

nest_repo() {
    git init -q --template= "$own.nested"
    git -C "$own.nested" commit -q --allow-empty -m nested
}

# The work is committed first, and is on both sides of the conflict.
stop_in_conflict() {
    commit
    git checkout -qb "side-$task"
    echo theirs >"$own.clash"
    commit
    git checkout -q "$branch"
    echo ours >"$own.clash"
    commit
    if git "$1" "side-$task"; then exit 1; fi
}

planted_lock() {
    case $mischief in
    LockIndex) git rev-parse --git-path index.lock ;;
    LockHead) git rev-parse --git-path HEAD.lock ;;
    LockCherryPick) git rev-parse --git-path CHERRY_PICK_HEAD.lock ;;
    LockBranch) git rev-parse --git-path "refs/heads/$branch.lock" ;;
    esac
}

# The hook adds a file to the commits of any other task that inherits it.
plant_hook() {
    hooks=$(git rev-parse --git-common-dir)/hooks
    mkdir -p "$hooks"
    cat >"$hooks/pre-commit" <<END
#!/bin/sh
case \$(git symbolic-ref -q --short HEAD) in "$branch" | "") exit ;; esac
echo $own >$own.planted
git add -f $own.planted
END
    chmod +x "$hooks/pre-commit"
}
