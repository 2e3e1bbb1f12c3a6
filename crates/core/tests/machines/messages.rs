//! Messages, questions and requests: what passes between an agent and a person.

use reveille_core::action::Grounds;
use reveille_core::observation::{Exit, Fault, Outcome, Report};
use reveille_core::task::{Decision, Dependencies, Note};
use reveille_core::time::{HOUR, SECOND};
use reveille_core::worker::Message;
use reveille_core::{Action, Kind, Log, Observation, Refusal, Worker};

use crate::solo::{Solo, asks, completed, keeping, now, resident, usual};

#[test]
fn an_agents_budget_is_for_an_hour() {
    let mut worker = Worker::new("w".into(), now());
    let tries = [now(), now(), now() + HOUR / 2, now() + HOUR, now() + HOUR, now() + HOUR, now()];
    let allowed = tries.map(|at| worker.spend_budget(2, at).is_ok());
    assert_eq!(allowed, [true, true, false, true, true, false, true]);
    assert!(
        worker
            .spend_budget(1, now())
            .unwrap_err()
            .to_string()
            .ends_with("try again at Jan 15 13:00:00 UTC")
    );
}

#[test]
fn an_inbox_is_bounded_by_count_and_by_size() {
    for (bytes, fit) in [(1, 100), (32 * 1024 - 2, 3)] {
        let (mut worker, mut log) = (Worker::new("w".into(), now()), Log::at(now()));
        while worker.tell(Message::new("me", "x".repeat(bytes)), &mut log).is_ok() {}
        assert_eq!(worker.messages_waiting(), fit);
        let next = Message::new("me", "x".repeat(bytes));
        assert_eq!(worker.can_tell(&next), Err(Refusal::InboxFull { worker: "w".into() }));
    }
}

#[test]
fn a_resident_command_is_run_for_a_message() {
    let mut solo = Solo::idle(|spec| (spec.one_shot, spec.queues) = (true, Vec::new()));
    assert!(matches!(solo.tell("Go.").actions[..], [Action::Launch { prompt: Some(_), .. }]));
}

#[test]
fn a_message_is_sent_again_unless_the_model_has_read_it_in_a_turn_that_ended() {
    let mut solo = Solo::idle(resident);
    solo.tell("opening").reply().tell("later").see([Observation::Replied]);
    assert_eq!(solo.clone().replace_agent().mail(), ["opening", "later"]);
    assert_eq!(solo.clone().meet(Fault::Overloaded).wait_for_alarm().mail(), ["later"]);
    let more = Observation::TurnEnded { outcome: completed(), more: true };
    assert_eq!(solo.clone().see([more]).replace_agent().mail(), ["later"]);
    assert_eq!(solo.complete().tell("next").replace_agent().mail(), ["next"]);
    assert_eq!(
        Solo::idle(resident).tell("unanswered").tell("too").replace_agent().mail(),
        ["unanswered", "too"]
    );
}

#[test]
fn only_a_message_that_was_sent_before_is_marked_as_a_repeat() {
    let mut solo = Solo::idle(resident);
    solo.tell("sent").reply().exit(Exit::Signal(9)).tell("kept").see([Observation::Ready]);
    let messages = solo.said().unwrap().messages.iter();
    let marks = messages.map(|message| (&*message.text, message.is_repeat));
    assert_eq!(marks.collect::<Vec<_>>(), [("sent", true), ("kept", false)]);
}

#[test]
fn a_message_waits_while_the_worker_stops_and_its_delay_is_logged_once() {
    let mut solo = Solo::working(usual);
    assert_eq!(
        solo.tell("sent")
            .order(|worker, _| worker.stop(false))
            .tell("kept")
            .worker
            .messages_waiting(),
        1
    );

    assert!(solo.logged(Kind::MessageDelayed).is_none());

    let mut solo = Solo::idle(resident);
    solo.order(Worker::pause);
    for text in ["one", "two"] {
        assert!(
            solo.tell(text).logged(Kind::MessageDelayed).is_some()
                && solo.wait(SECOND).events.is_empty()
        );
    }
    assert!(
        solo.order(Worker::resume)
            .reply()
            .complete()
            .order(Worker::pause)
            .tell("three")
            .logged(Kind::MessageDelayed)
            .is_some()
    );
}

#[test]
fn a_question_outside_a_task_needs_a_turn_of_chat() {
    let ask = || Report::Ask("Which?".into());
    assert!(Solo::idle(usual).report(ask()).logged(Kind::ReportRefused).is_some());
    let mut solo = Solo::idle(usual);
    assert!(
        solo.see([Observation::TurnStarted]).report(ask()).complete().worker.question().is_some()
    );
    assert_eq!(solo.wait(SECOND * 30).worker.question(), None);

    let mut solo = Solo::working(usual);
    solo.finish().see([Observation::TurnStarted, Observation::Conversation("old".into())]);
    assert!(
        solo.report(ask()).logged(Kind::ReportRefused).is_some(),
        "what the last task left has asked"
    );
    assert!(matches!(solo.exit(Exit::Lost).actions[..], [Action::Launch { resume: None, .. }]));
}

#[test]
fn requests_are_put_to_a_person_one_at_a_time_and_are_bounded() {
    let mut solo = Solo::working(keeping);
    assert!(solo.see((0..64).map(asks)).actions.is_empty());
    assert!(matches!(solo.see([asks(64)]).actions[..], [Action::Deny { stop: false, .. }]));
    let withdrawn = |id: &str| [Observation::PermissionWithdrawn { id: id.into() }];
    assert!(solo.see(withdrawn("1")).events.is_empty());
    assert!(solo.see(withdrawn("0")).task().question().unwrap().to_string().ends_with("Bash: 2"));

    let task = solo.task.as_mut().unwrap();
    task.decide(Decision::Approve, Dependencies::Done, &mut Log::at(now())).unwrap();
    assert_eq!(solo.wait(SECOND).actions, [Action::Allow { request: "2".into() }]);
    assert_eq!(solo.complete().said().unwrap().notes, [Note::Nudge], "the approval has been used");
}

#[test]
fn a_turn_that_is_being_stopped_gets_no_leave_and_no_further_turn() {
    let mut solo = Solo::working(usual);
    solo.task.as_mut().unwrap().cancel(&mut Log::at(now())).unwrap();
    assert!(matches!(solo.wait(SECOND).see([asks(1)]).actions[..], [Action::Deny { .. }]));
    assert_eq!(
        solo.see([Observation::TurnEnded { outcome: Outcome::Interrupted, more: true }]).actions,
        [Action::Interrupt]
    );
    assert_eq!(
        [29, 1].map(|seconds| solo.wait(SECOND * seconds).kills()),
        [None, Some(Grounds::Cancelled)]
    );
}

#[test]
fn a_residents_request_is_refused_with_the_reason_or_lapses_with_its_turn() {
    let mut solo = Solo::idle(resident);
    solo.tell("Go.").reply().see([asks(1)]);
    assert_eq!(solo.clone().complete().worker.question(), None);
    assert!(solo.clone().tell("No answer.").worker.question().is_some());
    solo.order(|worker, log| {
        worker.decide_for(Decision::Reject("Unsafe.".into()), "p", log).unwrap()
    });
    assert!(matches!(&solo.actions[..], [Action::Deny { why, .. }] if why.ends_with("Unsafe.")));
}

#[test]
fn an_agent_is_told_to_go_on_only_with_a_chat_that_it_had_begun() {
    let mut solo = Solo::idle(resident);
    solo.tell("One.").reply().complete().tell("Two.");
    assert_eq!(solo.clone().replace_agent().said().unwrap().notes, []);
    assert_eq!(solo.reply().replace_agent().said().unwrap().notes.len(), 1);
}
