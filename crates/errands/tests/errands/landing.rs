//! Only a task's own work lands, and the base moves only from where it was.

use reveille_core::errand::{Entry, Feedback, Outcome, Placement, Purpose};

use crate::assert_says;
use crate::bench::{Bench, CHECKER};

const ANNOUNCE_LANDED: Purpose = Purpose::Announce { command: None, landed: true };

#[test]
fn entries_stack_and_each_that_cannot_is_left_out_with_its_reason() {
    let bench = Bench::new();
    let tasks = [
        bench.done(1, "git config user.name Agent; c one; c shared first"),
        bench.done(2, "c shared second"),
        bench.done(3, "c one"),
        bench.done(4, "c four"),
        bench.done(5, "c five"),
        bench.done(6, "mkdir dir; git mv shared dir/moved"),
    ];
    bench.in_repo(&format!("git checkout -q {}; c more; git checkout -q main", tasks[3].branch()));
    let mut entries = tasks.each_ref().map(|task| task.entry());
    entries[4].tip = "1".repeat(40).as_str().into();

    let (base, placements) = bench.combine(&entries);

    let [
        Placement::Applied(first),
        Placement::Refused(Feedback::Conflict { onto, files, .. }),
        Placement::Empty,
        Placement::Changed(changed),
        Placement::Refused(Feedback::WorkLost),
        Placement::Applied(last),
    ] = &placements[..]
    else {
        panic!("{placements:?}")
    };
    assert_eq!(
        (onto, files.as_str(), changed),
        (&first.commit, "shared", &bench.id(&tasks[3].branch()))
    );
    let log = format!("git log --format='%an %s %(trailers)' main..{} | xargs", last.commit);
    let expected =
        "Pat Task 6 Reveille-Task: 6 Agent shared Reveille-Task: 1 Agent one Reveille-Task: 1";
    assert_eq!(bench.in_repo(&log), expected);
    assert_eq!(bench.in_repo(&format!("git show {}:dir/moved", last.commit)), "first");
    assert_eq!((base.commit, bench.in_repo("git status -s")), (bench.id("main"), String::new()));
}

#[test]
fn an_amended_commit_of_the_base_is_not_taken_for_the_tasks_own() {
    let bench = Bench::new();
    bench.in_repo("c secret");
    let mut task = bench.begun(1, "touch one; git add one; git commit -q --amend --no-edit");
    let mend = format!("git reset --soft {}", bench.id("main"));

    let outcome = bench.work(&mut task, Purpose::Commit);
    let Outcome::Refused(Feedback::CommitRefused(why)) = outcome else { panic!("{outcome:?}") };
    assert!(why.contains(&mend), "{why}");
    bench.agent(&task, &mend);
    bench.commit(&mut task);
    bench.in_repo("git reset -q --hard main~1");
    bench.land(&task);

    assert_eq!(bench.files("main"), "one shared");
}

#[test]
fn a_commit_that_is_purged_from_the_base_never_comes_back() {
    let bench = Bench::empty();
    let purge = "(cd ~/repo; git rebase -q --onto main~2 main~1; c later)";
    let add = "(cd ~/repo; c secret; c kept)";
    let pull = |how| format!("git pull -q --no-edit {how} ~/repo main");
    let (rebase, merge) = (pull("--rebase"), pull("--no-rebase"));
    let reorder =
        "git checkout -qB $(git branch --show-current) FETCH_HEAD; git cherry-pick $mine $mine~2";
    for (before, during) in [
        (add, format!("c one; {purge}")),
        (add, format!("c one; {purge}; {rebase}")),
        (add, format!("c one; {purge}; {merge}")),
        (
            add,
            format!("c one; mine=$(git rev-parse @); {purge}; git fetch -q ~/repo main; {reorder}"),
        ),
        (":", format!("c one; {add}; {rebase}; {purge}")),
        (":", format!("c one; {add}; {merge}; {purge}")),
        (":", format!("c one; {add}; {rebase}; {purge}; {rebase}")),
    ] {
        bench.sh(&format!("rm -rf repo worktrees; git init -q repo; cd repo; c shared; {before}"));
        bench.land(&bench.done(1, &during));
        assert_eq!(bench.files("main"), "kept later one shared", "{during}");
        assert_eq!(bench.in_repo("git log --format=%s main -- secret"), "", "{during}");
    }
}

#[test]
fn work_that_a_person_has_tried_on_the_base_and_taken_off_is_still_the_tasks() {
    let bench = Bench::new();
    let mut task = bench.done(1, "c one");
    bench.in_repo(&format!("git merge -q {}; git reset -q --hard HEAD^", task.branch()));
    bench.prepare(&mut task);
    bench.agent(&task, "c two");
    bench.commit(&mut task);
    bench.land(&task);
    assert_eq!(bench.files("main"), "one shared two");
}

#[test]
fn history_with_a_merge_lands_as_one_commit_with_its_resolution() {
    let bench = Bench::new();
    let resolve =
        "git pull -q --no-rebase ~/repo main || { echo both > shared; git commit -qa --no-edit; }";
    let task =
        bench.done(1, &format!("c shared mine; (cd ~/repo; c shared theirs); {resolve}; c one"));
    bench.in_repo("c newer");
    bench.land(&task);
    assert_eq!(
        bench.in_repo("cat shared; git log -1 --format=%B; git log -1 --format=%s @^"),
        "both\nshared\n\none\n\nReveille-Task: 1\n\nnewer"
    );
}

#[test]
fn a_squashed_commit_goes_through_the_hooks() {
    let bench = Bench::new();
    let tasks =
        [bench.done(1, "c one; c two"), bench.done(2, "c wip; c four"), bench.done(3, "c wip")];
    bench.script("repo/.git/hooks/commit-msg", "! grep wip $1");
    let (_, placements) = bench.combine(&tasks.map(|task| Entry { squash: true, ..task.entry() }));
    let [Placement::Applied(_), refused, Placement::Applied(last)] = &placements[..] else {
        panic!("{placements:?}")
    };
    assert_says(refused, &["CommitRefused", "commit-msg", "wip"]);
    let log = bench.in_repo(&format!("git log --format=%B main..{} | xargs", last.commit));
    assert_eq!(
        (log.as_str(), bench.files(&last.commit).as_str()),
        ("wip Reveille-Task: 3 one two Reveille-Task: 1", "one shared two wip")
    );
}

#[test]
fn a_base_that_is_rewound_even_at_the_last_moment_is_not_fast_forwarded() {
    for (bench, rewind, step) in [
        (Bench::new(), "-C ~/repo reset -q --hard main^", "merge"),
        (Bench::new(), "-C ~/repo branch -f main main^", "-m reveille: land"),
        (Bench::with_remote(), "-C ~/origin.git branch -f main main^", "push"),
    ] {
        if rewind.contains("branch") {
            bench.in_repo("git checkout -q --detach");
        }
        let task = bench.done(1, "c one");
        let move_base = bench.candidate(task.entry());
        bench.script("bin/git", &format!("case \"$*\" in *' {step} '*) mkdir ~/once && /usr/bin/git {rewind};; esac; exec /usr/bin/git \"$@\""));
        assert_eq!(bench.run(&CHECKER, &task, move_base), Outcome::BaseMoved, "{step}");
        let base = if step == "push" { "origin/main" } else { "main" };
        assert_eq!(bench.files(base), "", "{step}");
    }
}

#[test]
fn a_persons_changes_obstruct_only_the_landing_that_they_are_in_the_way_of() {
    let bench = Bench::new();
    let [blocked, free] = [bench.done(1, "c shared new"), bench.done(2, "c two")];
    bench.in_repo("echo mine > shared");
    let outcome = bench.run(&CHECKER, &blocked, bench.candidate(blocked.entry()));
    assert_says(outcome, &["Obstructed", "main is checked out in", "with something in the way"]);

    bench.in_repo("touch .git/index.lock");
    assert_says(
        bench.run(&CHECKER, &free, bench.candidate(free.entry())),
        &["Hindered", "index.lock"],
    );
    bench.in_repo("rm .git/index.lock");
    bench.land(&free);
    assert_eq!(bench.in_repo("cat shared two"), "mine\ntwo");
}

#[test]
fn a_fast_forward_that_is_killed_half_way_recovers() {
    let bench = Bench::new();
    bench.in_repo("c mine; echo edit > mine");
    let task = bench.done(1, "c one; c two; c shared changed");
    let half = "cd ~/repo; echo one > one; printf tw > two; rm shared; touch .git/index.lock .git/ORIG_HEAD.lock";
    let shim = format!(
        "case \"$*\" in *' merge '*) mkdir ~/died && {{ {half}; kill -9 $PPID; exit; }};; esac"
    );
    bench.script("bin/git", &format!("{shim} 2> /dev/null; exec /usr/bin/git \"$@\""));
    bench.land(&task);
    assert_eq!(
        bench.in_repo("ls -d ../died; cat two shared; git status -s"),
        "../died\ntwo\nchanged\n M mine"
    );
}

#[test]
fn a_refused_push_is_feedback_and_a_protected_branch_is_not() {
    let bench = Bench::with_remote();
    let task = bench.done(1, "c one");
    let attempt = || bench.run(&CHECKER, &task, bench.candidate(task.entry()));
    bench.script("repo/.git/hooks/pre-push", "echo $PWD has $(ls); false");
    assert_says(attempt(), &["PushRefused", "_check-1", "has one shared"]);
    bench.sh("rm repo/.git/hooks/pre-push");
    bench.script("origin.git/hooks/pre-receive", "echo one is too large; false");
    assert_says(attempt(), &["PushRefused", "one is too large"]);
    bench.script("origin.git/hooks/pre-receive", "echo main is a protected branch; false");
    assert_says(attempt(), &["Hindered", "protected branch"]);

    bench.script("origin.git/hooks/pre-receive", "! grep -v refs/heads/");
    assert_eq!(attempt(), Outcome::Landed);
    assert_eq!([bench.files("origin/main"), bench.files("main")], ["one shared"; 2]);
}

#[test]
fn a_landing_is_found_again_from_another_clone_whose_base_then_follows() {
    let bench = Bench::with_remote();
    let mut task = bench.done(1, "c one");
    bench.land(&task);
    bench.sh("rm -rf repo; git clone -q origin.git repo");
    let landed = bench.id("main");
    let fall_behind = || bench.in_repo("git reset -q --hard HEAD~");

    fall_behind();
    assert_says(bench.combine(&[task.entry()]).1, &["AlreadyLanded", landed.as_str()]);
    assert_eq!(bench.id("main"), landed);

    fall_behind();
    assert_says(bench.work(&mut task, Purpose::Prepare), &["AlreadyLanded", landed.as_str()]);
    assert_eq!(bench.id("main"), landed);
}

#[test]
fn only_a_branch_that_has_wholly_landed_is_deleted_and_a_late_shelve_does_not_bring_it_back() {
    let bench = Bench::new();
    let added_to = bench.done(1, "c one");
    let mut whole = bench.begun(2, "c two; c three");
    bench.commit(&mut whole);
    bench.land(&added_to);
    let squashed = bench.candidate(Entry { squash: true, ..whole.entry() });
    assert_eq!(bench.run(&CHECKER, &whole, squashed), Outcome::Landed);
    bench.in_repo(&format!("git checkout -q {}; c more; git checkout -q main", added_to.branch()));
    for task in [&added_to, &whole] {
        assert_eq!(bench.run(&CHECKER, task, ANNOUNCE_LANDED), Outcome::Announced);
    }
    bench.shelve(&mut whole);
    assert_says(bench.prepare(&mut bench.task(3)), &["strays: []"]);
    let left = bench.in_repo("git for-each-ref --format='%(refname)' | grep /2-");
    assert_eq!(left, "refs/reveille/landed/2-1000/new\nrefs/reveille/landed/2-1000/old");
    assert_eq!(bench.files(added_to.branch()), "more one shared");
}

#[test]
fn a_branch_is_pushed_without_force_before_its_command_runs() {
    let bench = Bench::with_remote();
    let mut task = bench.done(1, "c one");
    let command = Some(
        "git rev-parse @ | grep $(git -C ~/origin.git rev-parse $(git branch --show-current))"
            .into(),
    );
    let announce = Purpose::Announce { command, landed: false };
    assert_eq!(bench.run(&CHECKER, &task, announce.clone()), Outcome::Announced);

    bench.prepare(&mut task);
    bench.agent(&task, "git commit -q --amend -m other");
    bench.commit(&mut task);
    assert_says(bench.run(&CHECKER, &task, announce), &["PushRefused", "non-fast-forward"]);
}
