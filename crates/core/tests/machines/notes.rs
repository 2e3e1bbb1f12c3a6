//! Nothing that is said about a task is lost: not its text, its notes or its summaries.

use reveille_core::limits::RESULT_BYTES;
use reveille_core::observation::{Exit, Fault, Report};
use reveille_core::settings::WorkerSpec;
use reveille_core::task::{Decision, Note};
use reveille_core::time::MINUTE;
use reveille_core::{Observation, TaskState};

use crate::solo::{SWEPT, Solo, asks, checked, keeping, usual};

fn answer(text: &str) -> Note {
    Note::Answer(text.into())
}

/// The notes of the last prompt, but for those that say that a turn was cut short.
fn notes(solo: &Solo) -> Vec<Note> {
    let notes = solo.said().unwrap().notes.iter().cloned();
    notes.filter(|note| !matches!(note, Note::Interrupted { .. })).collect()
}

/// Its agent has asked a question, and has just been given the answer.
fn answered(text: &str) -> Solo {
    let mut solo = Solo::working(usual);
    solo.report(Report::Ask("Which?".into())).complete().decide(Decision::Answer(text.into()));
    solo
}

#[test]
fn a_resumed_agent_is_reminded_of_its_task_until_its_model_has_answered() {
    let told = |solo: &Solo| solo.said().map(|prompt| (prompt.brief, prompt.reminder));
    for change in [usual as fn(&mut WorkerSpec), keeping] {
        let mut solo = Solo::working(change);
        assert_eq!(told(solo.clone().complete()), Some((false, false)));
        assert_eq!(told(solo.clone().wait(MINUTE).replace_agent()), Some((false, true)));
        assert_eq!(told(solo.replace_agent()), Some((false, true)));
        assert_eq!(told(solo.meet(Fault::Overloaded).wait_for_alarm()), Some((false, true)));
        assert_eq!(told(solo.reply().complete()), Some((false, false)));
    }
}

#[test]
fn a_note_is_said_again_if_its_agent_dies_before_the_turn_ends() {
    let mut solo = answered("8080");
    assert_eq!(notes(solo.reply().clone().replace_agent()), [answer("8080")]);
    assert_eq!(notes(solo.clone().complete()), [Note::Nudge]);
    assert_eq!(notes(solo.meet(Fault::Overloaded).wait_for_alarm()), []);
}

#[test]
fn a_turn_that_the_agent_began_by_itself_does_not_use_up_a_note() {
    let mut solo = Solo::working(keeping);
    solo.report(Report::Ask("Which?".into())).complete().see([Observation::TurnStarted]);
    solo.decide(Decision::Answer("8080".into())).reply().complete();
    assert_eq!(notes(&solo), [answer("8080"), Note::Nudge]);
}

#[test]
fn every_answer_arrives_in_order_up_to_a_bound_that_is_owned_up_to() {
    let mut solo = answered("0");
    for count in 1..20 {
        solo.report(Report::Ask("And?".into())).complete();
        solo.decide(Decision::Answer(count.to_string()));
        if count == 1 {
            assert_eq!(notes(&solo), [answer("0"), answer("1")]);
        }
    }
    let notes = notes(&solo);
    assert!(matches!(&notes[0], Note::Caveat(text) if text.contains("left out")), "{notes:?}");
    assert_eq!(notes[1..], Vec::from_iter((4..20).map(|count| answer(&count.to_string()))));
}

#[test]
fn a_ruling_on_one_call_leaves_the_note_about_another() {
    let mut solo = Solo::working(usual);
    solo.see([asks("first")]).wait_for_alarm().complete().see(SWEPT).complete();
    solo.decide(Decision::Reject("Unsafe.".into())).replace_agent().reply();
    solo.see([asks("second")]).decide(Decision::Reject("Slow.".into())).replace_agent();
    assert!(matches!(&notes(&solo)[..], [Note::Rejected { why, .. }] if why == "Unsafe."));
}

/// The result of a task whose command reports each of `summaries`, and is sent back between them.
fn result_of(summaries: &[&str], send_back: fn(&mut Solo)) -> String {
    let mut solo = Solo::idle(|spec| spec.one_shot = true);
    (solo.queue.verify, solo.queue.reruns) = (Some("test".into()), 0);
    (solo.queue.review, solo.queue.max_fixes) = (true, 9);
    solo.add_task();
    for (index, summary) in summaries.iter().enumerate() {
        if index > 0 {
            send_back(&mut solo);
        }
        solo.reply().report(Report::Done((*summary).into())).complete().exit(Exit::Code(0));
    }
    solo.queue.review = false;
    assert_eq!(solo.end_errand(checked(true)).task().state(), TaskState::Done);
    solo.task().result().unwrap().to_owned()
}

fn fail_the_check(solo: &mut Solo) {
    solo.end_errand(checked(false));
}

#[test]
fn a_result_covers_the_whole_task_however_the_work_was_sent_back() {
    let review: fn(&mut Solo) = |solo| {
        solo.end_errand(checked(true)).decide(Decision::Answer("Shorter.".into()));
    };
    for send_back in [fail_the_check, review] {
        let result = result_of(&["the real summary", "fixed the test"], send_back);
        assert_eq!(result, "the real summary\n\nfixed the test");
    }
}

#[test]
fn a_result_covers_every_done_of_one_turn_unless_the_agent_took_it_back() {
    let result = |reports: &[Report]| {
        let mut solo = Solo::working(usual);
        reports.iter().for_each(|report| _ = solo.report(report.clone()));
        solo.complete().task().result().unwrap().to_owned()
    };
    let (first, last) = (Report::Done("built".into()), Report::Done("and tested".into()));
    assert_eq!(result(&[first.clone(), last.clone()]), "built\n\nand tested");
    assert_eq!(result(&[first, Report::Fail("no".into()), last]), "and tested");
}

#[test]
fn a_result_repeats_nothing() {
    assert_eq!(result_of(&["one", "two", "one\n", "two"], fail_the_check), "one\n\ntwo");
    assert_eq!(result_of(&["one", "one\nand two"], fail_the_check), "one\nand two");
    assert_eq!(result_of(&["1", "12"], fail_the_check), "1\n\n12");
}

#[test]
fn a_result_that_is_too_long_keeps_the_start_of_both_ends_and_says_what_was_cut() {
    let (first, last) = ("é".repeat(RESULT_BYTES / 2), "z".repeat(RESULT_BYTES));
    let result = result_of(&[&first, "fixed the test"], fail_the_check);
    assert!((RESULT_BYTES - 100..=RESULT_BYTES).contains(&result.len()));
    assert!(result.ends_with("é\n[the rest of the earlier summaries was cut]\n\nfixed the test"));

    let result = result_of(&[&first, &last], fail_the_check);
    assert!(result.len() <= RESULT_BYTES && result.starts_with('é'));
    assert!(result.ends_with("z\n[the rest of this summary was cut]"));
}
