//! Who waits, and who is charged, for a model's limit, an unknown error and a refusal.

use reveille_core::account::Model;
use reveille_core::action::Grounds;
use reveille_core::observation::{Exit, Fault, Report};
use reveille_core::remedy::Reason;
use reveille_core::task::{Decision, Note, Question};
use reveille_core::time::{HOUR, MINUTE, SECOND};
use reveille_core::{Account, Kind, Observation, TaskState, Worker};

use crate::solo::{SWEPT, Solo, keeping, now, resident, usual};

fn limit_for(hours: u32) -> Fault {
    Fault::ModelLimit { resets_at: Some(now() + HOUR * hours) }
}

fn on_opus(spec: &mut reveille_core::settings::WorkerSpec) {
    spec.model = Some("opus".into());
}

fn is_limited(solo: &Solo, model: &str, worker: &str) -> bool {
    let model = Model::Named(model.into());
    solo.account.model_limits.against(&model, &worker.into(), solo.now).is_some()
}

#[test]
fn a_models_limit_parks_its_task_and_leaves_the_account_open() {
    let mut solo = Solo::working(on_opus);
    solo.meet(limit_for(48)).see(SWEPT).complete();

    assert_eq!(
        (solo.task().state(), solo.task().only_for()),
        (TaskState::Queued, Some(&"a".into()))
    );
    assert!(!solo.account.is_closed() && is_limited(&solo, "opus", "b"));
    assert!(!is_limited(&solo, "sonnet", "b"));
    let hold = solo.worker.hold().unwrap();
    assert_eq!((hold.kind, hold.escalates_at), (Reason::ModelLimit, now()));
    assert_eq!(Account::from_record(&solo.account.to_record().unwrap()).unwrap(), solo.account);
}

#[test]
fn one_worker_tries_a_limited_model_and_only_its_reply_ends_the_limit() {
    let mut solo = Solo::idle(on_opus);
    let mut early = solo.colleague();
    early.add_task();
    solo.add_task().meet(limit_for(1)).see(SWEPT);
    // Its turn was under way when the limit was met.
    early.account = solo.account.clone();
    assert!(is_limited(early.reply(), "opus", "b"));

    assert!(solo.wait(MINUTE * 15).said().is_some());
    assert!(is_limited(&solo, "opus", "b") && !is_limited(&solo, "opus", "a"));
    assert!(solo.reply().logged(Kind::AccountOpened).is_some());
    assert_eq!((solo.account.model_limits.is_empty(), solo.task().attempts), (true, 1));
}

#[test]
fn a_limit_on_an_agents_own_choice_holds_no_other_worker_and_ends_with_its_arguments() {
    let mut solo = Solo::idle(usual);
    solo.add_task().meet(limit_for(48)).see(SWEPT);
    assert_eq!(solo.held_for(), Some(Reason::ModelLimit));
    assert!(solo.colleague().add_task().said().is_some());

    solo.spec.digest += 1;
    assert!(solo.wait(SECOND).replace_agent().said().is_some());
}

#[test]
fn a_kept_conversation_waits_with_its_task_for_its_model() {
    let mut solo = Solo::working(keeping);
    solo.meet(limit_for(1));
    assert_eq!(
        (solo.task().state(), solo.held_for()),
        (TaskState::Running, Some(Reason::ModelLimit))
    );
    assert!(solo.wait_for_alarm().said().is_some());
}

#[test]
fn a_canary_that_meets_only_its_models_limit_opens_the_account() {
    let mut solo = Solo::working(on_opus);
    solo.meet(Fault::UsageLimit { resets_at: None }).wait_for_alarm().meet(limit_for(48));
    assert!(!solo.account.is_closed() && is_limited(&solo, "opus", "b"));
}

/// Meets an unknown error until the retries in place are used up.
fn keep_erring(solo: &mut Solo) -> &mut Solo {
    for _ in 0..3 {
        solo.meet(Fault::Other).wait_for_alarm();
    }
    assert_eq!(solo.meet(Fault::Other).kills(), Some(Grounds::RepeatedError));
    solo.exit(Exit::Signal(15))
}

/// Waits until a new agent is sent a probe.
fn await_probe(solo: &mut Solo) -> &mut Solo {
    while solo.worker.launch().is_none() {
        solo.wait_for_alarm();
    }
    assert_eq!(solo.see([Observation::Ready]).said().unwrap().notes, [Note::Probe]);
    solo
}

/// A task with one attempt, whose turns have met an unknown error, while its account is probed.
fn being_probed() -> Solo {
    let mut solo = Solo::working(usual);
    solo.queue.max_attempts = 1;
    assert!(keep_erring(&mut solo).account.is_closed());
    assert_eq!(await_probe(&mut solo).task().state(), TaskState::Queued);
    solo
}

#[test]
fn an_unknown_error_that_a_probe_does_not_meet_is_the_tasks() {
    let mut solo = being_probed();
    assert!(!solo.see([Observation::Replied]).complete().replace_agent().account.is_closed());
    assert!(keep_erring(&mut solo).task().result().unwrap().starts_with("set aside"));
    assert!(!solo.account.is_closed());
}

#[test]
fn an_unknown_error_that_a_probe_meets_too_is_the_accounts_however_often_it_comes() {
    let mut solo = being_probed();
    for _outage in 0..2 {
        for _ in 0..10 {
            await_probe(solo.meet(Fault::Other).exit(Exit::Signal(15)));
        }
        let hold = solo.account.hold(&solo.account_spec, solo.now).unwrap();
        assert!(hold.kind == Reason::UnknownError && hold.escalates_at < solo.now);

        solo.see([Observation::Replied]).complete().replace_agent();
        assert_eq!((solo.task().state(), solo.task().attempts), (TaskState::Running, 1));
        assert!(!solo.said().unwrap().brief, "it goes on in its conversation");
        await_probe(keep_erring(&mut solo));
    }
}

#[test]
fn a_worker_whose_own_error_is_unknown_holds_no_other_that_gets_answers() {
    let mut solo = Solo::working(usual);
    let mut other = solo.colleague();
    other.add_task().account = keep_erring(&mut solo).account.clone();
    assert!(other.account.is_closed() && !other.reply().account.is_closed());
}

#[test]
fn a_refusal_goes_to_a_person_at_once_and_the_answer_to_a_fresh_conversation() {
    let mut solo = Solo::working(usual);
    assert_eq!(solo.meet(Fault::Refused).said(), None);
    assert_eq!(solo.task().question(), Some(&Question::Refused("API Error".into())));

    let prompt = solo.decide(Decision::Answer("Only the docs.".into())).complete().said().cloned();
    assert!(prompt.as_ref().unwrap().brief && solo.task().attempts == 1);
    assert!(prompt.unwrap().notes.contains(&Note::Answer("Only the docs.".into())));
}

#[test]
fn a_refused_message_is_not_sent_again_and_a_report_outlives_a_refusal() {
    let mut solo = Solo::idle(resident);
    assert!(solo.tell("Forbidden.").meet(Fault::Refused).worker.question().is_some());
    assert_eq!(solo.tell("Allowed.").mail(), ["Allowed."]);

    let mut solo = Solo::working(usual);
    solo.report(Report::Done("built".into())).meet(Fault::Refused);
    assert_eq!(solo.task().state(), TaskState::Done);
}

#[test]
fn only_a_worker_that_waits_to_relaunch_has_its_program_watched() {
    let mut solo = Solo::idle(usual);
    assert!(!solo.replace_agent().worker.awaits_program());
    assert!(solo.exit(Exit::NotStarted("it is not on PATH".into())).worker.awaits_program());
    assert!(!solo.order(Worker::pause).worker.awaits_program());
}

#[test]
fn a_task_that_has_begun_is_parked_only_for_a_limit_that_lasts() {
    let mut solo = Solo::working(|spec| spec.heal.backoff = HOUR);
    assert_eq!(solo.meet(Fault::ModelLimit { resets_at: None }).task().state(), TaskState::Running);
    assert_eq!(solo.wait_for_alarm().task().state(), TaskState::Queued);
    assert_eq!(solo.now, now() + solo.spec.heal.park_after);
}

#[test]
fn a_message_that_waits_for_its_model_holds_up_no_task_and_opens_none() {
    let mut solo = Solo::idle(on_opus);
    solo.tell("About the last one.").meet(limit_for(48));
    solo.order(Worker::pause).add_task().task.as_mut().unwrap().terms.model = Some("sonnet".into());
    assert!(solo.order(Worker::resume).said().is_some_and(|prompt| prompt.brief));
    assert!(solo.mail().is_empty() && solo.reply().said().is_none());

    solo.finish().see(SWEPT).complete();
    assert_eq!(solo.wait_for_alarm().mail(), ["About the last one."]);
}

#[test]
fn a_probe_carries_neither_a_message_nor_a_colleagues_task() {
    let mut solo = Solo::idle(usual);
    let mut other = solo.colleague();
    other.add_task().reply().meet(Fault::Other);
    other.account = keep_erring(solo.tell("Cursed.")).account.clone();
    assert!(await_probe(&mut solo).mail().is_empty());

    other.wait(MINUTE).see(SWEPT).complete();
    assert_eq!(other.said().unwrap().notes, [Note::Probe]);
    assert_eq!(other.task().state(), TaskState::Queued);
}

#[test]
fn a_probe_that_is_refused_shows_that_the_account_works() {
    assert!(!being_probed().meet(Fault::Refused).account.is_closed());
}

#[test]
fn a_worker_whose_probe_has_failed_lets_another_make_the_next() {
    let mut solo = being_probed();
    for _ in 0..12 {
        solo.meet(Fault::Other).exit(Exit::Signal(15));
        let due = solo.account.hold(&solo.account_spec, solo.now).unwrap().wakes_at(solo.now);
        assert_eq!(solo.wait(due.since(solo.now)).account.canary(), None);
        assert_eq!(solo.colleague().said().unwrap().notes, [Note::Probe]);
        await_probe(&mut solo);
    }
}
