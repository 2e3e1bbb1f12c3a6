//! A branch that has a pull request: pushing to it beside other people, and finding its merge.

use reveille_core::errand::{Feedback, Landing, Occasion, Outcome, Placement, Published, Purpose};

use crate::assert_says;
use crate::bench::{Bench, CHECKER, Task};

/// A task whose two commits are on the remote, and `other`, a reviewer's clone on that branch.
fn published() -> (Bench, Task) {
    let bench = Bench::with_remote();
    let mut task = bench.done(1, "c one; c two");
    publish(&bench, &mut task, Occasion::Opening);
    bench.sh(&format!("git clone -q -b {} origin.git other", task.branch()));
    (bench, task)
}

/// Notes what the store would.
fn publish(bench: &Bench, task: &mut Task, occasion: Occasion) -> Outcome {
    let tip = task.brief.commit.clone().unwrap();
    let outcome = bench.run(&CHECKER, task, Purpose::Publish { tip, occasion });
    if let Outcome::Published { branch, .. } = &outcome {
        task.brief.published = Some(branch.clone());
    } else if let Outcome::TookIn { start, tip, .. } | Outcome::Committed { start, tip, .. } =
        &outcome
    {
        (task.site.start, task.brief.commit) =
            (Some(start.commit.clone()), Some(tip.commit.clone()));
    }
    if let Outcome::TookIn { theirs: Some(theirs), .. } = &outcome {
        task.brief.published =
            Some(Published { pushed: theirs.clone(), kept: Some(theirs.clone()) });
    }
    outcome
}

/// The agent runs a script. Its work is then published, with whatever has to be taken in.
#[track_caller]
fn fix(bench: &Bench, task: &mut Task, script: &str) -> Outcome {
    bench.prepare(task);
    bench.agent(task, script);
    bench.commit(task);
    bench.shelve(task);
    match publish(bench, task, Occasion::NewWork) {
        Outcome::TookIn { .. } => publish(bench, task, Occasion::NewWork),
        outcome => outcome,
    }
}

/// Returns the commit that it leaves the branch at.
fn by_hand(bench: &Bench, script: &str) -> String {
    bench
        .sh(&format!("cd other; git pull -q --ff-only; {script}; git push -qf; git rev-parse HEAD"))
}

fn on_the_remote(bench: &Bench, task: &Task, command: &str) -> String {
    bench.sh(&format!("git -C origin.git {command} {} | xargs", task.branch()))
}

#[test]
fn a_persons_commit_outlasts_a_fix_an_amend_and_a_reset_by_the_agent() {
    let (bench, mut task) = published();
    fix(&bench, &mut task, "git commit -q --amend -m reworded");
    assert_eq!(on_the_remote(&bench, &task, "log -3 --format=%s"), "reworded one shared");
    bench.sh("cd other; git fetch -q; git reset -q --hard @{u}");

    let first = by_hand(&bench, "c hand");
    fix(&bench, &mut task, "c three");
    assert_eq!(on_the_remote(&bench, &task, "log -3 --format=%s"), "three hand reworded");
    let second = by_hand(&bench, "c more");
    fix(
        &bench,
        &mut task,
        "git rm -q three; touch four; git add four; git commit -q --amend -m four",
    );
    fix(&bench, &mut task, &format!("git reset -q --hard {first}^; c five"));

    assert_says(on_the_remote(&bench, &task, "rev-list"), &[&first, &second]);
    assert_says(on_the_remote(&bench, &task, "ls-tree --name-only"), &["five hand more one"]);
}

#[test]
fn what_a_person_has_taken_off_the_branch_is_not_pushed_back() {
    for script in ["git reset -q --hard HEAD^", "git reset -q --hard HEAD^; c hand"] {
        let (bench, mut task) = published();
        let theirs = by_hand(&bench, script);

        fix(&bench, &mut task, "c three");

        assert_eq!(bench.sh(&format!("git -C origin.git rev-parse {}^", task.branch())), theirs);
        assert!(!on_the_remote(&bench, &task, "ls-tree --name-only").contains("two"));
    }
}

#[test]
fn nor_is_it_when_the_agent_has_merged_or_amended_or_has_yet_to_push_what_it_took_in() {
    let merges = "git merge -q --no-edit origin/main; c three";
    for (script, is_pushed) in [
        (merges, true),
        ("touch three; git add three; git commit -q --amend -m both", true),
        ("c three", false),
    ] {
        let (bench, mut task) = published();
        bench.in_repo("c moved; git push -q origin main");
        let leak = by_hand(&bench, "touch hand; git add hand; c secret");
        for _ in 0..=usize::from(is_pushed) {
            publish(&bench, &mut task, Occasion::Moved(leak[..].into()));
        }
        let theirs = by_hand(&bench, "git rm -q secret; git commit -q --amend -m clean");

        fix(&bench, &mut task, script);

        let (history, files) = (
            on_the_remote(&bench, &task, "rev-list"),
            on_the_remote(&bench, &task, "ls-tree --name-only"),
        );
        assert!(history.contains(&theirs) && !history.contains(&leak), "{script}");
        assert!(
            files.contains("three") && files.contains("hand") && !files.contains("secret"),
            "{script}: {files}"
        );
        assert_eq!(history.contains(bench.id("main").as_str()), script == merges);
    }
}

#[test]
fn a_commit_that_conflicts_or_that_arrives_during_the_push_is_not_overwritten() {
    let (bench, mut task) = published();
    let theirs = by_hand(&bench, "c two theirs");
    let refused = fix(&bench, &mut task, "c two ours");
    assert_eq!(
        refused,
        Outcome::Refused(Feedback::MergeConflict { with: theirs[..].into(), files: "two".into() })
    );

    let sneaks = format!(
        "unset GIT_DIR; cd '{}'; test -e late || {{ touch late; git add late; git commit -qm late; git push -q; }}",
        bench.path("other").display()
    );
    bench.script("repo/.git/hooks/pre-push", &sneaks);
    let raced = fix(&bench, &mut task, &format!("git merge -q {theirs} || c two both"));
    assert!(matches!(raced, Outcome::Hindered(_)), "{raced:?}");
    assert_eq!(on_the_remote(&bench, &task, "log -1 --format=%s"), "late");

    fix(&bench, &mut task, "true");
    assert_eq!(
        bench.sh(&format!("git -C origin.git show {0}:two {0}:late", task.branch())),
        "both"
    );
}

#[test]
fn the_base_is_merged_in_only_when_that_is_wanted_and_a_conflict_goes_to_the_agent() {
    let (bench, mut task) = published();
    bench.in_repo(r"mkdir docs; printf '\357\273\277## Why\r\n' > docs/PULL_REQUEST_TEMPLATE.md; git add docs; c moved; git push -q origin main");
    let before = task.brief.commit.clone().unwrap();
    assert_says(
        publish(&bench, &mut task, Occasion::Conflict("doubt".into())),
        &["Published", before.as_str(), "## Why"],
    );

    publish(&bench, &mut task, Occasion::Behind);
    assert_eq!(
        [1, 2].map(|parent| bench.id(&format!("{}^{parent}", task.branch()))),
        [before, bench.id("main")]
    );

    bench.in_repo("c two theirs; git push -q origin main");
    let refused = publish(&bench, &mut task, Occasion::Conflict("doubt".into()));
    assert_eq!(
        refused,
        Outcome::Refused(Feedback::MergeConflict { with: bench.id("main"), files: "two".into() })
    );
}

#[test]
fn nothing_is_pushed_for_work_that_changes_nothing_or_for_a_base_that_the_remote_lacks() {
    let bench = Bench::with_remote();
    let mut task = bench.done(1, "c one; git rm -q one");
    assert_eq!(publish(&bench, &mut task, Occasion::Opening), Outcome::NothingToPublish);
    assert_eq!(bench.sh("git -C origin.git branch"), "* main");

    bench.sh("git -C origin.git branch -m main trunk");
    assert_says(
        publish(&bench, &mut task, Occasion::Opening),
        &["origin has no branch main", "set `base`"],
    );
}

/// Ways to merge the two commits that end at `$tip`, and whether each brings both.
const MERGES: [(&str, bool); 4] = [
    ("git merge -q --no-ff --no-edit $tip", true),
    ("git merge -q --squash $tip; git commit -qm squashed", true),
    ("git cherry-pick $tip^ $tip", true),
    ("git merge -q --squash $tip^; git commit -qm squashed", false),
];

#[test]
fn each_way_of_merging_is_found_whole_and_one_that_lacks_the_last_commit_keeps_the_branch() {
    for (merge, is_whole) in MERGES {
        let (bench, mut task) = published();
        let head = task.brief.commit.clone().unwrap();
        let said = bench.sh(&format!("cd other; tip={head}; git checkout -q main; c moved; git rev-parse HEAD; {{ {merge}; }} >&2; git rev-parse HEAD"));
        let (old, new) = said.split_once('\n').unwrap();
        let find = Purpose::FindMerge {
            commit: Some(new.into()),
            number: 1,
            head: head.clone(),
            into: "main".into(),
        };
        assert_says(bench.run(&CHECKER, &task, find.clone()), &["Hindered", "does not have"]);
        bench.sh("cd other; git push -q");

        let landing = Landing { old: old.into(), new: new.into() };
        assert_eq!(
            bench.run(&CHECKER, &task, find),
            Outcome::FoundMerge { landing, is_whole, head },
            "{merge}"
        );

        (task.brief.commit, task.brief.landed) = (Some(new.into()), true);
        bench.run(&CHECKER, &task, Purpose::Announce { command: None, landed: true });
        assert_eq!(bench.in_repo("git branch --list 'reveille/*'").is_empty(), is_whole, "{merge}");
    }
}

#[test]
fn a_merge_that_no_forge_has_recorded_is_found_among_other_commits_and_a_part_of_one_is_not() {
    for (merge, is_found) in MERGES.into_iter().chain([("true", false)]) {
        let (bench, task) = published();
        let head = task.brief.commit.clone().unwrap();
        let said = bench.sh(&format!("cd other; tip={head}; git checkout -q main; c a; c b; git rev-parse HEAD; {{ {merge}; }} >&2; git rev-parse HEAD; c x; c y; c z; git push -q"));
        let (old, new) = said.split_once('\n').unwrap();
        let landing = Landing { old: old.into(), new: new.into() };

        let combine = Purpose::Combine { entries: vec![task.entry()] };
        let Outcome::Combined { placements, .. } = bench.run(&CHECKER, &task, combine) else {
            panic!("{merge}")
        };
        let find =
            Purpose::FindMerge { commit: None, number: 1, head: head.clone(), into: "main".into() };
        let found = bench.run(&CHECKER, &task, find);

        if is_found {
            assert_eq!(placements, [Placement::AlreadyLanded(landing.clone())], "{merge}");
            assert_eq!(found, Outcome::FoundMerge { landing, is_whole: true, head }, "{merge}");
        } else {
            assert!(matches!(placements[..], [Placement::Applied(_)]), "{merge}");
            assert_eq!(found, Outcome::NoMerge, "{merge}");
        }
    }
}
