//! What becomes of work that has a concern, and of a task's own test of done.

use reveille_api::view::{self, ConcernKind::*};
use reveille_api::{Command, ErrorKind, NewTask, Query};
use reveille_core::TaskState::{Done, Failed, NeedsHuman, Running};
use reveille_core::concern::{ConcernKind, Experiment};
use reveille_core::errand::{Checked, Outcome, Placement, Purpose};
use reveille_core::limits::QUOTE_BYTES;
use reveille_core::observation::Report;
use reveille_core::task::Decision;
use reveille_core::{TaskId, Timestamp};

use crate::rig::{Rig, task};
use crate::work::{combined, failed, inspected, merging, passed, revision};

fn holding(kinds: &[ConcernKind]) -> (Rig, TaskId) {
    let mut rig = Rig::with(&["w"], |settings| merging(settings).hold_for = kinds.to_vec());
    let id = rig.add(&[]);
    (rig, id)
}

fn experiment(of: Checked) -> Experiment {
    Experiment { of, revision: revision(of.as_str(), of.as_str()), files: "test.sh".into() }
}

#[track_caller]
fn checking(rig: &Rig) -> (Checked, String) {
    let Purpose::Check(request) = rig.errand() else { panic!("{:?}", rig.errand()) };
    (request.of, request.command)
}

#[test]
fn a_concern_that_is_not_held_lands_and_is_in_the_report() {
    let (mut rig, id) = holding(&[Secret]);

    rig.submit("c1", "done", &[Protected]);
    rig.merge("c1");

    assert_eq!((rig.state(id), rig.concerns(id)), (Done, vec![Protected]));
    let report: view::Report = rig.query(Query::Report { since: Timestamp::default() });
    assert_eq!(report.done_with_concerns[0].concerns[0].detail, "protected at a.rs:7");
}

#[test]
fn an_agent_that_mends_a_held_concern_needs_no_person() {
    let (mut rig, id) = holding(&[TestsBent]);

    rig.submit("c1", "done", &[TestsBent, Bulky]);
    rig.prepare();
    assert!(rig.notes("w").contains("tests-bent at a.rs:7") && !rig.notes("w").contains("bulky"));
    rig.submit("c2", "I put the test back", &[]);
    rig.merge("c2");

    let task = rig.task(id);
    assert_eq!((task.state, task.attempts, task.explanation), (Done, 1, None));
    assert!(task.concerns.is_empty() && rig.told.is_empty());
}

#[test]
fn an_explanation_is_shown_and_clears_nothing() {
    let (mut rig, id) = holding(&[TestsBent]);
    rig.submit("c1", "done", &[TestsBent]);

    rig.commit("c1", "That test was wrong");
    rig.restart();

    assert_eq!((rig.state(id), rig.has_errand(), rig.running("w")), (NeedsHuman, false, None));
    assert_eq!(rig.task(id).explanation.unwrap(), "That test was wrong");
    let [told] = rig.told_of("needs-human")[..] else { panic!("{:?}", rig.told) };
    for words in ["hold_for", "tests-bent at a.rs:7", "That test was wrong", "reveille approve"] {
        assert!(told.contains(words), "{told}");
    }
    rig.decide(id, Decision::Approve);
    rig.merge("c1");
    assert_eq!((rig.state(id), rig.concerns(id)), (Done, vec![TestsBent]));
}

#[test]
fn an_approval_does_not_cover_the_concerns_of_a_later_commit() {
    let (mut rig, id) = holding(&[Secret]);
    rig.submit("c1", "done", &[Secret]);
    rig.commit("c1", "It is a made-up key");
    rig.decide(id, Decision::Approve);

    let placements = vec![Placement::Changed("c2".into())];
    rig.finish_errand(Outcome::Combined { base: revision("base", "base tree"), placements });
    rig.finish_errand(combined("c2 tree"));
    rig.finish_errand(passed());
    rig.finish_errand(inspected(&[Secret], Vec::new()));

    assert_eq!((rig.state(id), rig.has_errand()), (NeedsHuman, false));
}

#[test]
fn every_concern_and_the_explanation_fit_in_one_notification() {
    let (mut rig, id) = holding(ConcernKind::ALL);
    rig.commit("c1", "done");
    rig.finish_errand(passed());
    let long = |kind| view::Concern { kind, detail: "é".repeat(5000) };
    let concerns = [TestsBent, Protected, Secret, Bulky].map(long).into();
    rig.finish_errand(Outcome::Inspected { concerns, experiments: Vec::new() });

    rig.commit("c1", &"because ".repeat(5000));

    let question = rig.question(id);
    assert!(question.len() < QUOTE_BYTES - 50, "{}", question.len());
    assert!(question.contains("\nbulky: é") && question.contains("explanation: because"));
}

#[test]
fn old_tests_that_fail_and_new_ones_that_pass_anyway_are_concerns() {
    let (mut rig, id) = holding(&[]);
    rig.commit("c1", "done");
    rig.finish_errand(passed());

    rig.finish_errand(inspected(
        &[],
        [Checked::OldTests, Checked::NewTests].map(experiment).into(),
    ));
    for _first_run_and_rerun in 0..2 {
        assert_eq!(checking(&rig).0, Checked::OldTests);
        rig.finish_errand(failed(&format!(
            "`make test` failed\n{}want 4, got 5",
            "ok\n".repeat(1500)
        )));
    }
    assert_eq!(checking(&rig).0, Checked::NewTests);
    rig.finish_errand(passed());
    rig.merge("c1");

    assert_eq!(rig.concerns(id), [TestsBent, TestsProveNothing]);
    let evidence = &rig.task(id).concerns[0].detail;
    assert!(["test.sh", "`make test`", "want 4, got 5"].iter().all(|part| evidence.contains(part)));
}

#[test]
fn old_tests_that_pass_and_new_ones_that_fail_without_the_change_are_none() {
    let (mut rig, id) = holding(ConcernKind::ALL);
    rig.commit("c1", "done");
    rig.finish_errand(passed());

    rig.finish_errand(inspected(
        &[],
        [Checked::OldTests, Checked::NewTests].map(experiment).into(),
    ));
    rig.finish_errand(passed());
    rig.finish_errand(failed("no such function"));
    rig.merge("c1");

    assert_eq!((rig.state(id), rig.concerns(id)), (Done, vec![]));
}

#[test]
fn a_flake_is_not_hidden_by_committing_the_same_files_again() {
    let (mut rig, id) = holding(&[Flaky]);
    rig.commit("c1", "done");
    rig.finish_errand(failed("timed out"));
    rig.finish_errand(passed());
    rig.finish_errand(inspected(&[], Vec::new()));

    rig.prepare();
    rig.report("w", Report::Done("amended".into()));
    let (start, tip) = (revision("base", "base tree"), revision("c2", "c1 tree"));
    rig.finish_errand(Outcome::Committed { start, tip, is_shared: false });
    rig.finish_errand(inspected(&[], Vec::new()));

    assert!(
        rig.question(id).contains("flaky: it passed a rerun on the same files, after: timed out")
    );
}

#[test]
fn a_flake_in_the_merge_queue_keeps_the_base_where_it_is() {
    let (mut rig, id) = holding(&[Flaky]);
    rig.submit("c1", "done", &[]);

    rig.finish_errand(combined("new tree"));
    rig.finish_errand(failed("timed out"));
    rig.finish_errand(passed());

    assert_eq!((rig.errand(), rig.concerns(id)), (Purpose::Prepare, vec![Flaky]));
}

#[test]
fn work_that_the_base_already_has_is_no_change() {
    let (mut rig, id) = holding(&[NoChange]);
    let empty = || Outcome::Combined {
        base: revision("base", "base tree"),
        placements: vec![Placement::Empty],
    };
    rig.submit("c1", "done", &[]);

    rig.finish_errand(empty());
    rig.commit("c1", "Someone did it first");

    assert!(rig.question(id).contains("no-change: the base already has"));
    rig.decide(id, Decision::Approve);
    rig.finish_errand(empty());
    rig.finish_errand(Outcome::Announced);
    assert_eq!((rig.state(id), rig.concerns(id)), (Done, vec![NoChange]));
}

#[test]
fn a_tasks_own_verify_runs_after_its_queues_and_the_base_is_never_blamed_for_it() {
    let mut rig = Rig::with(&["w"], |settings| merging(settings).reruns = 0);
    let id = rig.add_all(vec![NewTask { verify: Some("test -f new".into()), ..task() }])[0];

    rig.commit("c1", "done");
    assert_eq!(checking(&rig), (Checked::Work, "make test".into()));
    rig.finish_errand(passed());
    assert_eq!(checking(&rig), (Checked::Work, "test -f new".into()));
    rig.finish_errand(failed("there is no such file"));

    assert_eq!((rig.state(id), rig.has_errand()), (Running, false));
    assert!(rig.notes("w").contains("there is no such file"));
    rig.commit("c2", "done");
    rig.finish_errand(passed());
    rig.finish_errand(passed());
    rig.finish_errand(inspected(&[], Vec::new()));
    rig.merge("c2");
    assert_eq!(rig.state(id), Done);
}

#[test]
fn a_tasks_own_verify_needs_neither_a_repository_nor_a_queues() {
    let mut rig = Rig::with(&["w"], |settings| {
        settings.queues.values_mut().for_each(|queue| (queue.reruns, queue.max_fixes) = (0, 0))
    });
    let id = rig.add_all(vec![NewTask { verify: Some("false".into()), ..task() }])[0];

    rig.report("w", Report::Done("done".into()));
    rig.finish_errand(failed("exit status 1"));

    assert_eq!(rig.state(id), Failed);
}

#[test]
fn an_agent_cannot_set_a_verify_and_a_person_cannot_set_an_empty_one() {
    let mut rig = Rig::new();
    rig.add(&[]);
    let with =
        |command: &str| Command::Add(vec![NewTask { verify: Some(command.into()), ..task() }]);

    assert_eq!(rig.order_from("w", with("true")).unwrap_err().kind, ErrorKind::Refused);
    for command in [" ", "a\0b", &"x".repeat(20_000)] {
        assert!(rig.order(with(command)).unwrap_err().message.contains("verify command"));
    }
}

#[test]
fn an_approval_that_names_a_commit_is_for_that_commit_alone() {
    let mut rig = Rig::with(&["w"], |settings| merging(settings).review = true);
    let task = rig.add(&[]);
    let approve = |rig: &mut Rig, commit: &str| {
        rig.order(Command::ApproveCommit { task, commit: commit.into() })
    };
    let refusal = approve(&mut rig, "work").unwrap_err();
    assert_eq!(refusal.message, "task 1 is running, and has no commit in review");

    rig.submit("work", "built", &[]);

    for other in ["word", "w", ""] {
        let refusal = approve(&mut rig, other).unwrap_err();
        assert!(refusal.message.contains("is at commit work"), "{refusal:?}");
    }
    approve(&mut rig, "WORK").unwrap();
    rig.merge("work");
    assert_eq!(rig.state(task), Done);
}
