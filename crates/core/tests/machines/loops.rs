//! An agent that repeats its tool calls, and fixes that keep failing in the same way.

use reveille_core::action::{Grounds, Prompt};
use reveille_core::observation::{EndedCall, Fingerprint, Outcome, Vitals};
use reveille_core::remedy::Reason;
use reveille_core::settings::WorkerSpec;
use reveille_core::task::{Decision, Note, Question};
use reveille_core::{Action, Observation, TaskState, errand};

use crate::solo::{SWEPT, Solo, resident, usual};

/// An agent in mid-turn, with the daemon and the holder that answer its worker.
struct Caller {
    solo: Solo,
    calls: usize,
    /// What a fingerprint of its workspace comes to.
    workspace: Option<u64>,
    reads_in_mid_turn: bool,
    /// After how many calls each of these happened.
    warned_at: Vec<usize>,
    interrupted_at: Option<usize>,
}

impl Caller {
    fn of(solo: Solo) -> Self {
        let (calls, warned_at, interrupted_at) = Default::default();
        Self { solo, calls, workspace: Some(0), reads_in_mid_turn: true, warned_at, interrupted_at }
    }

    fn new() -> Self {
        Self::of(Solo::working(usual))
    }

    fn call(&mut self, digest: usize) {
        let (call, result) = (format!("Bash: make {digest}"), "no rule".to_owned());
        self.calls += 1;
        self.see(Observation::CallEnded(EndedCall { digest: digest as u64, call, result }));
    }

    /// Goes round a cycle of calls until it is interrupted, or has made `most` more.
    fn cycle(&mut self, length: usize, most: usize) -> &mut Self {
        self.interrupted_at = None;
        for _ in 0..most {
            if self.interrupted_at.is_none() {
                self.call(self.calls % length);
            }
        }
        self
    }

    fn see(&mut self, observation: Observation) {
        self.solo.see([observation]);
        self.answer();
    }

    fn answer(&mut self) {
        for action in self.solo.actions.clone() {
            match action {
                Action::Fingerprint { id, .. } => {
                    let found = self.workspace.map(Fingerprint);
                    self.solo.order(|worker, _| worker.fingerprint_taken(id, found));
                    self.answer();
                }
                Action::MeasureVitals => self
                    .see(Observation::Vitals(Vitals { cpu: Default::default(), suspended: false })),
                Action::Say(prompt) if prompt.loop_seen.is_some() => {
                    self.warned_at.push(self.calls);
                    if self.reads_in_mid_turn {
                        self.see(Observation::InputRead);
                    }
                }
                Action::Interrupt => self.interrupted_at = Some(self.calls),
                other => assert!(!matches!(other, Action::Kill(_)), "{other:?}"),
            }
        }
    }

    fn was_left_alone(&self) -> bool {
        self.warned_at.is_empty() && self.interrupted_at.is_none()
    }
}

/// Lets the worker first tidy up, clear the conversation or replace the agent, if it is doing so.
fn next_prompt(solo: &mut Solo) -> Prompt {
    for _ in 0..3 {
        if let Some(prompt) = solo.said() {
            return prompt.clone();
        }
        if solo.actions.iter().any(|action| matches!(action, Action::Sweep { .. })) {
            solo.see(SWEPT);
        } else if solo.retires() {
            solo.replace_agent();
        } else {
            solo.complete();
        }
    }
    panic!("nothing was said: {:?}", solo.worker);
}

#[test]
fn a_cycle_is_warned_of_in_mid_turn_and_then_stopped_and_shown_to_a_person() {
    for (length, warned_at, stopped_at) in [(1, 16, 19), (2, 17, 20), (6, 21, 28)] {
        let mut agent = Caller::new();
        agent.cycle(length, 100);
        assert_eq!(
            (&agent.warned_at[..], agent.interrupted_at),
            (&[warned_at][..], Some(stopped_at))
        );

        let solo = agent.solo.end_turn(Outcome::Interrupted);

        assert_eq!((solo.task().attempts, solo.worker.lease(), solo.kills()), (1, None, None));
        let hold = solo.task().hold(&solo.queue).unwrap();
        assert_eq!(hold.kind, Reason::Looping);
        assert_eq!(hold.detail.matches("-> no rule").count(), length, "{}", hold.detail);
    }
}

#[test]
fn an_agent_that_heeds_the_warning_is_not_stopped_and_starts_with_a_clean_slate() {
    let mut agent = Caller::new();
    agent.cycle(1, 18).call(7);
    agent.cycle(1, 14);
    assert_eq!((&agent.warned_at[..], agent.interrupted_at), (&[16][..], None));
}

#[test]
fn a_changing_workspace_or_one_that_cannot_be_read_is_no_loop() {
    for workspace in [|call| Some(call), |_| None] {
        let mut agent = Caller::new();
        for call in 0..200 {
            agent.workspace = workspace(call);
            agent.call(0);
        }
        assert!(agent.was_left_alone());
    }
}

#[test]
fn nor_are_polls_with_a_wait_between_them_or_a_cycle_of_seven() {
    let mut agent = Caller::new();
    for _ in 0..200 {
        agent.call(0);
        agent.see(Observation::Waited);
    }
    assert!(agent.was_left_alone() && Caller::new().cycle(7, 200).was_left_alone());
}

#[test]
fn max_repeats_moves_the_warning_or_turns_it_off() {
    let with =
        |most| Caller::of(Solo::working(|spec: &mut WorkerSpec| spec.heal.max_repeats = most));
    assert_eq!(with(40).cycle(1, 100).warned_at, [41]);
    assert!(with(0).cycle(1, 200).was_left_alone());
}

#[test]
fn an_agent_that_cannot_hear_in_mid_turn_is_not_stopped_before_it_has_been_told() {
    let mut agent = Caller { reads_in_mid_turn: false, ..Caller::new() };
    assert_eq!(agent.cycle(1, 100).interrupted_at, Some(22));

    let solo = agent.solo.end_turn(Outcome::Interrupted);
    assert_eq!(solo.task().state(), TaskState::Running);
    assert!(solo.said().unwrap().loop_seen.is_some());

    solo.reply();
    assert_eq!(agent.cycle(1, 100).interrupted_at, Some(25));
    assert_eq!(agent.solo.end_turn(Outcome::Interrupted).task().state(), TaskState::NeedsHuman);
}

#[test]
fn an_agent_that_ignores_the_interrupt_is_ended_for_its_loop() {
    let mut agent = Caller::new();
    assert_eq!(agent.cycle(1, 100).solo.wait_for_alarm().kills(), Some(Grounds::Loop));
}

#[test]
fn an_answer_goes_to_the_same_attempt_and_starts_the_count_again() {
    let mut agent = Caller::new();
    agent.cycle(1, 100).solo.end_turn(Outcome::Interrupted).see(SWEPT);

    let solo = agent.solo.decide(Decision::Answer("Use cargo.".into()));

    assert!(next_prompt(solo).notes.contains(&Note::Answer("Use cargo.".into())));
    assert_eq!(solo.reply().task().attempts, 1);
    assert_eq!(agent.cycle(1, 100).warned_at, [16, 19 + 16]);
}

#[test]
fn a_loop_outside_any_task_is_a_question_of_the_workers() {
    let mut solo = Solo::idle(resident);
    solo.tell("Build it.").reply();
    let mut agent = Caller::of(solo);
    agent.cycle(1, 100).solo.end_turn(Outcome::Interrupted);
    assert!(matches!(agent.solo.worker.question(), Some(Question::Looping(_))));
}

#[test]
fn an_agents_own_stop_for_repeats_costs_an_attempt_only_in_the_end() {
    let mut solo = Solo::working(usual);
    for _ in 0..10 {
        assert!(solo.end_turn(Outcome::StoppedForRepeats).said().is_some());
        solo.reply();
    }
    assert!(solo.end_turn(Outcome::StoppedForRepeats).task().not_before().is_some());
}

/// Has the work of a task outside git fail with each output in turn, until the task stops. Returns
/// whether each failure that went back to the agent came with a warning.
fn fail_checks(solo: &mut Solo, outputs: impl IntoIterator<Item = String>) -> Vec<bool> {
    (solo.queue.backoff, solo.queue.reruns) = (Default::default(), 0);
    let mut warnings = Vec::new();
    for output in outputs {
        solo.finish().see(SWEPT);
        let took = Default::default();
        solo.end_errand(errand::Outcome::Checked { passed: false, output, took });
        if solo.task().state().is_finished() || solo.task().question().is_some() {
            break;
        }
        warnings.push(next_prompt(solo).notes.contains(&Note::SameFailure));
        solo.reply();
    }
    warnings
}

fn verified() -> Solo {
    let mut solo = Solo::idle(usual);
    solo.queue.verify = Some("make test".into());
    solo.add_task().reply();
    solo
}

fn alike() -> impl Iterator<Item = String> {
    (1..100).map(|run| format!("2 failed in 0.{run}s"))
}

#[test]
fn fixes_that_fail_alike_get_a_warning_and_then_a_fresh_attempt_and_then_a_person() {
    let mut solo = verified();

    assert_eq!(fail_checks(&mut solo, alike()), [false, true, true, true]);

    let hold = solo.task().hold(&solo.queue).unwrap();
    assert_eq!((hold.kind, solo.task().attempts, solo.worker.lease()), (Reason::Looping, 2, None));
    assert!(hold.detail.contains("5 times in a row; verify failed: 2 failed"), "{}", hold.detail);
    let notes =
        format!("{:?}", next_prompt(solo.see(SWEPT).decide(Decision::Answer("Skip it.".into()))));
    assert!(notes.contains("2 failed") && notes.contains("Skip it."), "{notes}");
}

#[test]
fn fixes_that_get_somewhere_have_all_of_their_attempts() {
    let mut solo = verified();
    let warnings = fail_checks(&mut solo, (1..100).rev().map(|left| format!("{left} failed")));
    assert_eq!((warnings, solo.task().state()), (vec![false; 11], TaskState::Failed));
}

#[test]
fn a_failure_that_ends_the_task_anyway_asks_nobody() {
    let mut solo = verified();
    (solo.queue.max_attempts, solo.queue.max_fixes) = (1, 4);
    fail_checks(&mut solo, alike());
    assert_eq!(solo.task().state(), TaskState::Failed);
}
