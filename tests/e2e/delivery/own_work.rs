//! Only a task's own work lands, and a task is said to have landed only if it has.

use super::*;

#[test]
fn what_one_task_ignores_is_not_committed_by_the_next_and_builds_stay_warm() {
    let fleet = project();
    commit(&fleet, "echo /build > .gitignore");
    let fleet = with_origin(fleet);
    fleet.up(&format!("{WORKER}{BRANCH}{PUSH}"));

    let first =
        fleet.add("echo .env >> .gitignore; echo key > .env; mkdir build; echo warm > build/cache");
    fleet.done(&first);
    let second = fleet.add("touch b; cat build/cache");

    assert_eq!(fleet.done(&second), "warm\n");
    assert_eq!(files(&fleet, "origin", &branch(&fleet, &second)), ".gitignore b shared");
    assert_eq!(fleet.sh("git -C origin log --all --oneline -- .env"), "");
}

#[test]
fn a_commit_that_is_forced_out_of_the_remotes_base_is_not_put_back() {
    let fleet = with_origin(project());
    push_from_elsewhere(&fleet, "echo key > leak");
    fleet.up(&format!("{WORKER}{MERGE}{PUSH}"));

    let id = add_and_interpose(&fleet, "cat leak; touch work", |_| {
        fleet.sh("git -C other push -qf origin main^:main");
    });

    assert_eq!(fleet.done(&id), "key\n", "the task started from the commit that was purged");
    assert_eq!(files(&fleet, "origin", "main"), "shared work");
    assert_eq!(fleet.sh("git -C origin log --oneline main -- leak"), "");
}

#[test]
fn a_commit_that_is_reset_out_of_the_local_base_is_not_put_back() {
    let fleet = project();
    commit(&fleet, "echo key > leak");
    fleet.up(&format!("{WORKER}{MERGE}"));

    let id = add_and_interpose(&fleet, "cat leak; touch work", |_| {
        in_repo(&fleet, "git reset -q --hard HEAD^");
    });

    assert_eq!(fleet.done(&id), "key\n", "the task started from the commit that was purged");
    assert_eq!(files(&fleet, "repo", "main"), "shared work");
    assert_eq!(in_repo(&fleet, "git log --oneline main -- leak"), "");
}

#[test]
fn a_submodule_follows_the_base_unless_the_task_moves_it() {
    let fleet = with_submodule(project());
    let first = resolve(&fleet, "library", "main");
    fleet.up(&format!("{WORKER}{MERGE}"));
    fleet.done(&fleet.add("git submodule -q update --init; touch a"));
    fleet.sh("cd library; echo 2 > version; git commit -qam two");
    commit(&fleet, "git -C lib pull -q");

    let seen = fleet.done(&fleet.add("touch c; cat lib/version"));

    assert_eq!(resolve(&fleet, "repo", "main:lib"), resolve(&fleet, "library", "main"));
    assert_eq!(files(&fleet, "repo", "main"), ".gitmodules a c lib shared");
    assert_eq!(seen, "2\n");

    fleet.done(&fleet.add(&format!("git -C lib checkout -q {first}")));
    assert_eq!(resolve(&fleet, "repo", "main:lib"), first);
}

#[test]
fn a_submodule_is_present_for_the_agent_and_for_every_check() {
    let fleet = with_submodule(project());
    fleet.up(&format!("{WORKER}{MERGE}verify = 'cat lib/version >> ~/versions'"));

    let id = add_behind_the_base(&fleet, "touch work; cat lib/version");

    assert_eq!(fleet.done(&id), "1\n");
    assert_eq!(home(&fleet, "versions"), "1\n1\n");
}

#[test]
fn a_nested_repository_with_a_commit_is_feedback_to_its_task_alone() {
    let commits = "git -C inner add .; git -C inner -c user.name=a -c user.email=a@localhost commit -qm inner";
    nested_repository_is_feedback(&format!("git init -q inner; touch inner/file; {commits}"));
}

#[test]
fn a_nested_repository_with_no_commit_is_feedback_to_its_task_alone() {
    nested_repository_is_feedback("git init -q inner; touch inner/file");
}

fn nested_repository_is_feedback(nests: &str) {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}max_fixes = 1\nmax_attempts = 1"));

    let stubborn = fleet.add(&format!("test -e inner || {{ {nests}; }}"));
    let ended = fleet.finish(&stubborn);
    assert_eq!(files(&fleet, "repo", "main"), "shared");
    assert_eq!((text(&ended["state"]), runs(&fleet, &stubborn)), ("failed", 2));
    assert_says(&notes(&fleet, &stubborn), &["inner"]);

    assert_eq!(fleet.done(&fleet.add("ls; touch next")), "shared\n");

    let mends = fleet.add(&format!("if test $RUN = 1; then {nests}; else rm -r inner/.git; fi"));
    fleet.done(&mends);
    assert_eq!(files(&fleet, "repo", "main"), "inner/file next shared");
}

#[test]
fn done_in_the_middle_of_a_conflict_is_feedback_and_no_marker_lands() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}"));
    let diverges = "echo theirs > shared; git commit -qam theirs; side=$(git rev-parse HEAD); git reset -q --hard HEAD^; echo ours > shared; git commit -qam ours";

    for operation in ["cherry-pick", "merge", "rebase"] {
        let stops = format!("{diverges}; ! git {operation} $side");
        let resolves = format!(
            "echo {operation} > shared; git add .; GIT_EDITOR=true git {operation} --continue"
        );
        let id = fleet.add(&format!("if test $RUN = 1; then {stops}; else {resolves}; fi"));
        fleet.done(&id);

        assert_eq!(in_repo(&fleet, "git show main:shared"), operation);
        assert_eq!(runs(&fleet, &id), 2);
        assert_says(&notes(&fleet, &id), &[operation]);
    }
    assert_eq!(in_repo(&fleet, "git log --oneline -G '^<<<<<<<' main"), "");
}

#[test]
fn the_users_stash_is_out_of_an_agents_reach() {
    let fleet = project();
    let stash = in_repo(&fleet, "echo private >> shared; git stash -q; git stash list --format=%H");
    fleet.up(&format!("{WORKER}{MERGE}"));

    fleet.done(&fleet.add("git stash; git stash pop; touch work"));

    assert_eq!(in_repo(&fleet, "git show main:shared"), "first");
    assert_eq!(in_repo(&fleet, "git stash list --format=%H"), stash);
    assert_eq!(files(&fleet, "repo", "main"), "shared work");
}

#[test]
fn a_task_that_changes_nothing_or_works_elsewhere_is_not_said_to_have_landed() {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}"));
    fleet.done(&fleet.add("touch work"));
    let base = resolve(&fleet, "repo", "main");

    for script in ["true", "cd; echo made > elsewhere"] {
        let id = fleet.add(script);
        fleet.done(&id);
        let work = &fleet.json(&["show", &id])["work"];
        assert_eq!((&work["landed"], &work["commit"]), (&false.into(), &Value::Null), "{script}");
    }

    assert_eq!(home(&fleet, "elsewhere"), "made\n");
    assert_eq!((resolve(&fleet, "repo", "main"), fleet.events("task.landed").len()), (base, 1));
}

/// Makes two commits, and leaves a third change for Reveille to commit.
const THREE_CHANGES: &str =
    "for n in 1 2; do touch f$n; git add .; git commit -qm c$n; done; touch f3";

#[test]
fn every_landed_commit_names_its_task() {
    assert_eq!(commits_landed_for_three_changes(""), 3);
}

#[test]
fn squash_lands_one_commit_for_a_task() {
    assert_eq!(commits_landed_for_three_changes("squash = true"), 1);
}

fn commits_landed_for_three_changes(keys: &str) -> usize {
    let fleet = project();
    fleet.up(&format!("{WORKER}{MERGE}{keys}"));
    let start = resolve(&fleet, "repo", "main");

    let id = fleet.add(THREE_CHANGES);
    fleet.done(&id);

    let format = "[%(trailers:key=Reveille-Task,valueonly,separator=%x2C)]";
    let trailers = in_repo(&fleet, &format!("git log --format='{format}' {start}..main"));
    assert!(trailers.lines().all(|line| line == format!("[{id}]")), "{trailers}");
    assert_eq!(files(&fleet, "repo", "main"), "f1 f2 f3 shared");
    let work = &fleet.json(&["show", &id])["work"];
    assert_eq!(text(&work["start"]), start);
    assert_eq!(text(&work["commit"]), resolve(&fleet, "repo", "main"));
    trailers.lines().count()
}
