//! Work that starts on another task's, and is moved when that changes.

use reveille_core::errand::{Feedback, Outcome, Purpose};

use crate::assert_says;
use crate::bench::{Bench, CHECKER, Task};

fn stand_on(upper: &mut Task, lower: &Task) {
    let earlier = std::mem::replace(
        &mut upper.brief.dependencies,
        Vec::from_iter(lower.brief.commit.clone()),
    );
    upper.brief.foreign.extend(earlier);
    upper.brief.stands_on_one = true;
}

/// Has a task's agent run a script, and puts the work away.
fn work_on(bench: &Bench, task: &mut Task, script: &str) {
    bench.prepare(task);
    bench.agent(task, script);
    bench.commit(task);
    bench.shelve(task);
}

/// The upper task has run its script, and then the lower has been changed by its own.
fn outdated(bench: &Bench, upper_script: &str, change: &str) -> (Task, Task) {
    let (mut lower, mut upper) = (bench.done(1, "c low; c extra"), bench.task(2));
    stand_on(&mut upper, &lower);
    work_on(bench, &mut upper, upper_script);
    work_on(bench, &mut lower, change);
    stand_on(&mut upper, &lower);
    (lower, upper)
}

fn restack(bench: &Bench, upper: &Task) -> Outcome {
    let (tip, below) = (upper.brief.commit.clone().unwrap(), upper.brief.dependencies.clone());
    bench.run(&CHECKER, upper, Purpose::Restack { tip, below })
}

#[test]
fn only_its_own_commits_are_moved_even_if_the_lower_was_rewritten_and_the_move_is_repeated() {
    let bench = Bench::new();
    let (lower, upper) = outdated(&bench, "c up", "git reset -q --hard HEAD~; c new");

    for _ in 0..2 {
        let Outcome::Committed { start, tip, .. } = restack(&bench, &upper) else { panic!() };
        assert_eq!(
            (Some(start.commit), tip.commit),
            (lower.brief.commit.clone(), bench.id(&upper.branch()))
        );
        assert_eq!(bench.files(upper.branch()), "low new shared up");
    }
    assert_eq!(
        bench.in_repo(&format!("git log --format=%s {}..{}", lower.branch(), upper.branch())),
        "up"
    );
}

#[test]
fn a_conflict_moves_nothing_and_what_a_person_has_added_is_not_overwritten() {
    let bench = Bench::new();
    let (_, upper) = outdated(&bench, "c low mine", "c low theirs");
    let outcome = restack(&bench, &upper);
    assert!(
        matches!(&outcome, Outcome::Refused(Feedback::Conflict { files, .. }) if files == "low"),
        "{outcome:?}"
    );
    assert_eq!(Some(bench.id(&upper.branch())), upper.brief.commit);

    bench.in_repo(&format!(
        "git checkout -q {}; c by-a-person; git checkout -q main",
        upper.branch()
    ));

    assert_eq!(restack(&bench, &upper), Outcome::BranchMoved(bench.id(&upper.branch())));
    assert_eq!(bench.files(upper.branch()), "by-a-person extra low shared");
}

#[test]
fn an_agent_may_rebase_the_work_below_its_own_and_may_not_squash_it() {
    let bench = Bench::new();
    let (lower, mut upper) = (bench.done(1, "c low; c extra"), bench.task(2));
    stand_on(&mut upper, &lower);
    upper.brief.foreign.clone_from(&upper.brief.dependencies);
    bench.in_repo("c later");
    assert_says(bench.prepare(&mut upper), &["do not amend or squash"]);
    let start = upper.site.start.clone().unwrap();

    for squash in ["git commit -q --amend -m mine", "git reset -q --soft main; git commit -qm mine"]
    {
        bench
            .agent(&upper, &format!("git reset -q --hard {start}; touch up; git add up; {squash}"));
        assert_says(
            bench.work(&mut upper, Purpose::Commit),
            &[&format!("git reset --soft {start}")],
        );
    }

    bench.agent(&upper, &format!("git reset -q --hard {start}; c up; git rebase -q main"));
    let (start, tip) = bench.commit(&mut upper);
    assert_eq!(
        bench.in_repo(&format!("git diff --name-only {} {}", start.commit, tip.commit)),
        "up"
    );
}
