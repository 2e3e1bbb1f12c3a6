//! A workspace is its task's alone, and loses nothing.

use reveille_core::errand::{Feedback, Outcome, Purpose, Runner};

use crate::assert_says;
use crate::bench::{Bench, CHECKER};

#[test]
fn nothing_that_an_agent_does_to_git_outlives_its_task_and_builds_stay_warm() {
    let bench = Bench::new();
    bench.in_repo("c hidden; echo mine >> shared; git stash -q");
    let mut first = bench.begun(
        1,
        "test -z \"$(git stash list)\"; c .gitignore '/target\n.env'; echo secret > .env
        mkdir target own; touch target/built own/file; echo '*' > own/.gitignore
        git config alias.x y; echo 'exit 1' > .git/hooks/pre-commit; echo b >> .git/info/exclude
        git sparse-checkout set --no-cone '/*' '!/hidden'; git update-index --assume-unchanged shared
        echo edit >> shared; touch \"$(printf 'odd\\377\\n')\" .git/index.lock .git/CHERRY_PICK_HEAD.lock",
    );
    assert!(bench.shelve(&mut first));
    let saved = first.site.branch.saved_ref();
    assert_eq!(
        bench.in_repo(&format!("git show {saved}:shared {saved}:hidden")),
        "shared\nedit\nhidden"
    );

    let second = bench.begun(2, "echo b > b");
    let state =
        "ls -A . target .git/hooks | xargs; git ls-files -v | xargs; git config alias.x || :";
    let expected = ".: .git .gitignore b hidden shared target .git/hooks: target: built";
    assert_eq!(bench.agent(&second, state), format!("{expected}\nH .gitignore H hidden H shared"));
    assert_eq!(bench.agent(&second, "git status --short"), "?? b");
    assert_eq!(bench.in_repo("git stash list | wc -l"), "1");
}

#[test]
fn side_branches_stashes_and_nested_repositories_are_kept_and_named() {
    let bench = Bench::new();
    let mut task = bench.begun(
        1,
        "git checkout -qb side; c aside; git checkout -q -; echo 1 >> shared; git stash -q
        echo 2 >> shared; git stash -q; git init -q scratch; touch scratch/note; echo new > new",
    );
    assert!(bench.shelve(&mut task));
    bench.agent(&task, "echo x > between");

    let Outcome::Prepared { strays, caveats, .. } = bench.prepare(&mut task) else { panic!() };
    let (refs, dirs): (Vec<_>, Vec<_>) = strays.into_iter().partition(|at| at.starts_with("refs/"));
    assert_eq!((refs.len(), dirs.len()), (4, 1), "{refs:?}");
    assert_says(
        bench.in_repo(&format!("git log -p -m {}", refs.join(" "))),
        &["aside", "+1", "+2", "between"],
    );
    assert_eq!(bench.sh(&format!("ls {}/scratch", dirs[0])), "note");
    assert_says(caveats, &[&dirs[0]]);
    assert_eq!(bench.agent(&task, "git status --short"), "?? new");
}

#[test]
fn a_half_done_rebase_is_left_for_its_agent_and_saved_with_no_commit_lost() {
    let bench = Bench::new();
    let mut task = bench.begun(1, "c one; c shared mine; c two");
    bench.in_repo("c shared theirs");
    bench.prepare(&mut task);
    bench.agent(&task, "! git rebase -q main");
    bench.prepare(&mut task);
    bench.agent(&task, "test -d .git/rebase-merge");

    task.worker = Runner::Worker("other".into());
    assert_says(bench.prepare(&mut task), &["do not fit"]);
    assert_eq!(
        bench.agent(&task, "git status -s; git log -3 --format=%s | xargs"),
        "two shared one"
    );
}

#[test]
fn a_broken_workspace_is_rebuilt_around_its_files() {
    let bench = Bench::new();
    bench.sh("git init -q .");
    let damages = [
        "rm -rf .git",
        "rm -rf .git; git init -q",
        "echo junk > .git/index",
        "echo junk > .git/HEAD; echo junk > .git/config",
        "rm -rf .git/objects",
        "echo junk > .git/packed-refs",
    ];
    for (number, damage) in (1..).zip(damages) {
        let mut task = bench.begun(number, &format!("c one; echo 2 > two; {damage}"));
        assert_eq!(bench.files(bench.commit(&mut task).1.commit), "one shared two", "{damage}");
    }
    assert_eq!(
        bench.sh("git ls-files; git for-each-ref"),
        "",
        "the repository above is left alone"
    );
}

#[test]
fn a_deleted_workspace_is_lost_work_and_is_made_again() {
    let bench = Bench::new();
    let mut task = bench.begun(1, "c one");
    let (_, tip) = bench.commit(&mut task);
    bench.sh("rm -rf worktrees/w/*/");
    assert_eq!(bench.work(&mut task, Purpose::Commit), Outcome::Refused(Feedback::WorkLost));
    assert_says(bench.prepare(&mut task), &["is_new: true"]);
    assert_eq!(bench.agent(&task, "git rev-parse HEAD"), tip.commit.as_str());
}

#[test]
fn work_survives_the_repository_being_cloned_again() {
    let bench = Bench::with_remote();
    let (parked, mut running) = (bench.done(1, "c one"), bench.begun(2, "c two; echo 3 > three"));
    bench.sh("rm -rf repo; git clone -q origin.git repo");
    bench.commit(&mut running);
    bench.land(&running);
    bench.land(&parked);
    assert_eq!(bench.files("origin/main"), "one shared three two");
}

#[test]
fn shallow_partial_bare_linked_and_sha256_repositories_all_take_work() {
    let mut bench = Bench::new();
    bench.in_repo("git config uploadpack.allowFilter true");
    for (name, make) in [
        ("shallow", "git clone -q --depth 1 file://$PWD/repo shallow"),
        ("partial", "git clone -q --filter=blob:none file://$PWD/repo partial"),
        ("bare", "git clone -q --bare repo bare"),
        ("linked", "git clone -q repo first; git -C first worktree add -q --detach ../linked"),
        ("sha256", "git init -q --object-format=sha256 sha256; cd sha256; c shared"),
    ] {
        bench.sh(&format!("rm -rf worktrees; {make}"));
        bench.repo.path = bench.path(name).display().to_string();
        let tasks = [bench.done(1, "git log > /dev/null; c one"), bench.done(2, "echo 2 > two")];
        tasks.iter().for_each(|task| bench.land(task));
        assert_eq!(bench.files("main"), "one shared two", "{name}");
    }
}

#[test]
fn the_users_settings_and_hooks_reach_the_workspace_wherever_they_are_kept() {
    let bench = Bench::with_remote();
    bench.sh("git config -f work user.name 'A \"B\" C'; git config --global includeIf.gitdir:$PWD/repo/.path $PWD/work");
    bench.script("repo/untracked/commit-msg", "echo Seen-by: hook >> $1");
    bench.in_repo("git config core.hooksPath untracked");
    let mut task = bench.begun(1, "git fetch -q origin; git config core.hooksPath none; touch new");
    let log = format!("git log -1 --format='%an %B' {}", bench.commit(&mut task).1.commit);
    assert_eq!(bench.in_repo(&log), "A \"B\" C Task 1\nSeen-by: hook");
}

#[test]
fn copied_files_are_there_and_are_never_saved_or_committed() {
    let mut bench = Bench::new();
    bench.in_repo(
        "echo secret > .env; mkdir etc; c etc/tracked; echo key > etc/key; echo mine > shared",
    );
    bench.repo.copy = [".env", "etc", "missing", "shared"].map(String::from).into();
    let mut task = bench.begun(1, "echo '!.env' >> .gitignore; git add -f etc/key; touch etc/new");
    assert_eq!(bench.agent(&task, "cat .env etc/key shared | xargs"), "secret key shared");
    bench.shelve(&mut task);
    assert_eq!(bench.files(task.site.branch.saved_ref()), "etc/new etc/tracked shared");
    bench.prepare(&mut task);
    let (_, tip) = bench.commit(&mut task);
    assert_eq!(bench.files(&tip.commit), "etc/new etc/tracked shared");
    assert_says(bench.check(&CHECKER, &task, &tip, "cat .env"), &["passed: true", "secret"]);

    bench.agent(
        &task,
        "git add .env; git commit -qm in; git rm -q --cached .env; git commit -qm out",
    );
    assert_says(bench.work(&mut task, Purpose::Commit), &["CommitRefused", ".env"]);
}

#[test]
fn a_branch_that_a_person_has_checked_out_stays_still_and_the_work_goes_on() {
    let bench = Bench::new();
    let mut task = bench.done(1, "c one");
    bench.in_repo(&format!("git checkout -q {}", task.branch()));
    bench.prepare(&mut task);
    bench.agent(&task, "c two");
    bench.commit(&mut task);
    bench.land(&task);
    assert_eq!(
        bench.run(&CHECKER, &task, Purpose::Announce { command: None, landed: true }),
        Outcome::Announced
    );
    assert_eq!([bench.files("main"), bench.files("HEAD")], ["one shared two", "one shared"]);
    assert_eq!(bench.in_repo("git status --short"), "");
}

#[test]
fn work_that_is_behind_moves_onto_the_base_only_if_that_is_clean() {
    let bench = Bench::new();
    let mut task = bench.begun(1, "c one; echo mine >> shared");
    task.brief.is_behind = true;
    bench.in_repo("c newer");
    bench.prepare(&mut task);
    let start = bench.id("main");
    assert_eq!(task.site.start.as_ref(), Some(&start));
    assert_eq!(bench.agent(&task, "ls | xargs; git status -s"), "newer one shared\n M shared");
    bench.in_repo("c one theirs");
    bench.prepare(&mut task);
    assert_eq!(
        (task.site.start.clone(), bench.agent(&task, "cat one")),
        (Some(start), "one".into())
    );
}

#[test]
fn a_task_starts_on_its_dependencies_and_lands_without_them() {
    let bench = Bench::new();
    let mut task = bench.task(3);
    task.brief.dependencies =
        [bench.done(1, "c one"), bench.done(2, "c two")].map(|done| done.entry().tip).into();
    bench.prepare(&mut task);
    bench.agent(&task, "cat one two > three");
    bench.commit(&mut task);
    bench.land(&task);
    assert_eq!(bench.files("main"), "shared three");
}

#[test]
fn a_check_leaves_nothing_in_the_workers_workspace_and_gives_its_output() {
    let bench = Bench::new();
    let mut task = bench.begun(1, "touch one");
    let (_, tip) = bench.commit(&mut task);
    let litter = "echo for $REVEILLE_TASKS; rm one; git commit -qam check; touch litter; exit 3";
    assert_says(
        bench.check(&task.worker, &task, &tip, litter),
        &["passed: false", "status: 3", "for 1 99"],
    );
    assert_eq!(bench.agent(&task, "git status -s; git rev-parse HEAD"), tip.commit.as_str());

    bench.agent(&task, "touch late");
    assert_says(
        bench.check(&task.worker, &task, &tip, "ls | xargs"),
        &["passed: true", "\"one shared"],
    );
    assert_eq!(
        bench.in_repo("git log -1 --format= --name-only --glob=refs/reveille/stray"),
        "late"
    );
    assert_eq!(bench.commit(&mut task).1, tip);
}

#[test]
fn another_host_goes_on_from_shared_work_and_checks_it() {
    let mut bench = Bench::with_remote();
    bench.repo.shared = true;
    bench.script("repo/.git/hooks/pre-push", "false");
    bench.sh("git clone -q origin.git far");
    let mut task = bench.begun(1, "c one; touch draft");
    bench.shelve(&mut task);
    let here = task.clone();

    (task.site.repo.path, task.site.token) = (bench.path("far").display().to_string(), 2);
    task.worker = Runner::Worker("far".into());
    bench.prepare(&mut task);
    assert_eq!(bench.agent(&task, "git status -s; git log -1 --format=%s"), "?? draft\none");
    let (_, tip) = bench.commit(&mut task);
    assert_says(bench.check(&CHECKER, &here, &tip, "ls | xargs"), &["draft one shared"]);
}

#[test]
fn a_remote_that_does_not_answer_is_asked_once_and_holds_only_the_landing() {
    let bench = Bench::with_remote();
    bench.script("away", "echo >> ~/asked; false");
    bench.in_repo("git config remote.origin.uploadpack ~/away");
    bench.done(1, "c one");
    let asked = bench.sh("wc -l < asked");
    let task = bench.done(2, "c two");
    assert_eq!(bench.sh("wc -l < asked"), asked);
    assert_says(bench.run(&CHECKER, &task, Purpose::FindBase), &["Hindered", "cannot be reached"]);
}
