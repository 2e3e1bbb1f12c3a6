//! The commit that takes landed work back.

use reveille_core::errand::{Feedback, Landing, Outcome, Purpose};

use crate::assert_says;
use crate::bench::{Bench, CHECKER, Task};

/// Lands a task, and returns its commits on the base.
pub(crate) fn land(bench: &Bench, number: u64, script: &str) -> Landing {
    let old = bench.id("main");
    bench.land(&bench.done(number, script));
    Landing { old, new: bench.id("main") }
}

fn revert(bench: &Bench, landing: &Landing) -> (Task, Outcome) {
    let task = bench.task(9);
    let outcome = bench.run(&CHECKER, &task, Purpose::Revert(landing.clone()));
    (task, outcome)
}

#[test]
fn all_of_the_work_is_taken_back_on_the_bases_tip_and_nothing_else() {
    let bench = Bench::new();
    let landing = land(&bench, 1, "c one; git mv shared moved; git commit -qm move");
    land(&bench, 2, "c two; echo more >> moved; git commit -qam more");

    revert(&bench, &landing);
    // It is safe to run twice.
    let (task, outcome) = revert(&bench, &landing);

    let Outcome::Committed { start, tip, .. } = outcome else { panic!("{outcome:?}") };
    assert_eq!([start.commit, bench.id(&task.branch())], [bench.id("main"), tip.commit.clone()]);
    assert_eq!(bench.files(&tip.commit), "shared two");
    assert_eq!(bench.in_repo(&format!("git show {}:shared | xargs", tip.commit)), "shared more");
    let message = bench.in_repo(&format!("git log --format=%B main..{}", tip.commit));
    assert_says(
        message,
        &[r#"Revert \"one\" and 1 more commit"#, &format!("This reverts commit {}.", landing.new)],
    );
}

#[test]
fn a_merge_commit_is_taken_back_with_all_that_it_brought() {
    let bench = Bench::new();
    bench.in_repo("git checkout -qb side; c theirs; git checkout -q main; c ours");
    let old = bench.id("main");
    bench.in_repo("git merge -q --no-edit side");

    let (task, _) = revert(&bench, &Landing { old, new: bench.id("main") });

    assert_eq!(bench.files(task.branch()), "ours shared");
}

#[test]
fn a_conflict_is_left_on_the_branch_for_an_agent_to_rebase() {
    let bench = Bench::new();
    let landing = land(&bench, 1, "c one; c shared first");
    land(&bench, 2, "c shared second");

    let (mut task, outcome) = revert(&bench, &landing);

    let Outcome::Refused(Feedback::Conflict { onto, start: Some(start), .. }) = outcome else {
        panic!("{outcome:?}")
    };
    bench.prepare(&mut task);
    let resolve = "echo both > shared; git add shared; GIT_EDITOR=true git rebase --continue";
    bench.agent(&task, &format!("! git rebase --onto {onto} {start}; {resolve}"));
    bench.commit(&mut task);
    bench.land(&task);
    assert_eq!([bench.files("main"), bench.in_repo("cat shared")], ["shared", "both"]);
}

#[test]
fn commits_that_have_gone_cannot_be_taken_back() {
    let bench = Bench::new();
    let gone = Landing { old: bench.id("main"), new: "1".repeat(40).as_str().into() };
    assert!(matches!(revert(&bench, &gone).1, Outcome::Impossible(_)));
}
