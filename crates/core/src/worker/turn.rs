//! A turn under way: its interruption and its end.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::agent::{Loaded, Phase};
use super::stall::Watch;
use super::{Standing, Step, Worker};
use crate::action::{Grounds, Prompt};
use crate::observation::{Fault, Outcome, Report, Request};
use crate::settings::Finish;
use crate::task::Note;
use crate::text::quote;
use crate::{Action, Kind, Timestamp, Usd};

/// How long an agent has to honour an interrupt before it is killed.
const INTERRUPT_WITHIN: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Turn {
    pub(super) purpose: Purpose,
    pub(super) replied: bool,
    pub(super) tools_running: bool,
    pub(super) tool_denied: bool,
    pub(super) cost: Usd,
    pub(super) requests: VecDeque<Request>,
    /// Whether the first of `requests` has been put to a person.
    pub(super) asked: bool,
    /// When it was told to stop, and the grounds for a kill if it does not.
    pub(super) interrupted: Option<(Timestamp, Grounds)>,
    pub(super) watch: Watch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Purpose {
    Task,
    /// Messages, a resident's own work, or a turn that the agent began by itself.
    Chat,
    Probe,
    Clear,
    Compact,
}

impl Turn {
    pub(super) fn new(purpose: Purpose, now: Timestamp) -> Box<Self> {
        Box::new(Self {
            purpose,
            replied: false,
            tools_running: false,
            tool_denied: false,
            cost: Usd::ZERO,
            requests: VecDeque::new(),
            asked: false,
            interrupted: None,
            watch: Watch::from(now),
        })
    }
}

impl Worker {
    pub(super) fn begin_turn(
        &mut self,
        purpose: Purpose,
        actions: impl IntoIterator<Item = Action>,
        step: &mut Step,
    ) -> Standing {
        if let Some(agent) = &mut self.agent {
            agent.phase = Phase::Busy(Turn::new(purpose, step.now()));
            step.actions.extend(actions);
        }
        self.watch_turn(step)
    }

    pub(super) fn watch_turn(&mut self, step: &mut Step) -> Standing {
        if let Some(standing) = self.settle_requests(step) {
            return standing;
        }
        if self.turn().is_some_and(|turn| turn.interrupted.is_none()) {
            self.watch_for_stall(step);
        }
        let Some(turn) = self.turn() else { return self.await_exit(step.now()) };
        if let Some((since, grounds)) = turn.interrupted {
            if step.alarm.reached(since + INTERRUPT_WITHIN.min(step.spec.heal.stall_after)) {
                self.kill(grounds, step);
                return self.await_exit(step.now());
            }
            return Standing::Working;
        }
        let takes_mail =
            matches!(turn.purpose, Purpose::Task | Purpose::Chat) && !self.is_one_shot(step);
        if takes_mail
            && self.inbox.has_unsent()
            && !step.account.is_closed()
            && self.duty == super::Duty::Serve
        {
            let messages = self.send_mail(step);
            step.actions.push(Action::Say(Prompt { messages, ..Prompt::default() }));
        }
        Standing::Working
    }

    /// Stops the turn as gently as the agent allows.
    pub(super) fn interrupt(&mut self, grounds: Grounds, step: &mut Step) {
        if self.is_one_shot(step) {
            return self.kill(grounds, step);
        }
        let now = step.now();
        if let Some(turn) = self.turn_mut().filter(|turn| turn.interrupted.is_none()) {
            turn.interrupted = Some((now, grounds));
            turn.requests.clear();
            step.actions.push(Action::Interrupt);
        }
    }

    /// Arranges for a turn that did not finish to be taken up again.
    pub(super) fn cut_short(&mut self, by: &str, step: &mut Step) {
        let Some(&Turn { purpose, replied, .. }) = self.turn() else { return };
        self.withdraw_question(step);
        self.inbox.unsend();
        match (purpose, step.task.as_mut().filter(|_| self.job.is_some())) {
            (Purpose::Task, Some(task)) if task.begun => {
                task.notes.add(Note::Interrupted { by: by.to_owned() })
            }
            (Purpose::Chat, _) if replied && self.chat.conversation.is_some() => {
                self.chat.interrupted_by = Some(by.to_owned());
            }
            (
                Purpose::Task | Purpose::Chat | Purpose::Probe | Purpose::Clear | Purpose::Compact,
                _,
            ) => {}
        }
    }

    pub(super) fn end_turn(&mut self, outcome: Outcome, more: bool, step: &mut Step) {
        let Some(turn) = self.turn().cloned() else { return };
        // Starting such a turn again at once could loop without end.
        let shared = self.agent.as_ref().is_some_and(|agent| agent.shared);
        let outcome = if outcome == Outcome::Interrupted && turn.interrupted.is_none() && !shared {
            Outcome::Fault {
                fault: Fault::Other,
                detail: "the turn was aborted, and not by Reveille".to_owned(),
            }
        } else {
            outcome
        };
        if turn.replied {
            self.inbox.confirm_opening();
            if let Some(task) = step.task.as_mut().filter(|_| self.job.is_some()) {
                task.notes.mark_saved();
            }
        }
        match &outcome {
            Outcome::Completed { .. } | Outcome::Failed { .. } => self.withdraw_question(step),
            Outcome::Interrupted
                if turn.interrupted.is_some_and(|(_, grounds)| grounds == Grounds::Stall) =>
            {
                self.cut_short("it made no progress for too long", step);
            }
            // A person who stops a turn of their own does not want it taken up again.
            Outcome::Interrupted if turn.interrupted.is_none() && turn.purpose != Purpose::Task => {
            }
            Outcome::Interrupted => self.cut_short("it was interrupted", step),
            Outcome::Fault { detail, .. } => {
                self.cut_short(&format!("the API failed ({})", quote(detail)), step)
            }
        }
        self.leave_turn(&turn, more, step);
        if !matches!(turn.purpose, Purpose::Clear) {
            self.record_turn(&turn, &outcome, step);
        }
        match (turn.purpose, outcome) {
            (_, Outcome::Fault { fault, detail }) => self.fault(fault, &detail, step),
            (Purpose::Clear, Outcome::Completed { .. }) => {
                if let Some(agent) = &mut self.agent {
                    agent.loaded = Loaded::Blank;
                }
            }
            (Purpose::Clear, Outcome::Failed { .. } | Outcome::Interrupted) => {
                self.agent.iter_mut().for_each(|agent| agent.cannot_clear = true)
            }
            (Purpose::Compact, Outcome::Completed { .. }) => self.compacted(true, step),
            (Purpose::Compact, Outcome::Failed { .. } | Outcome::Interrupted) => {
                self.compacted(false, step)
            }
            (Purpose::Task | Purpose::Chat | Purpose::Probe, Outcome::Interrupted) => {}
            (Purpose::Task | Purpose::Chat | Purpose::Probe, Outcome::Completed { last_words }) => {
                self.good_turn(more, step);
                self.turn_completed(last_words, !turn.tool_denied && !more, step);
            }
            (Purpose::Task | Purpose::Chat | Purpose::Probe, Outcome::Failed { reason }) => {
                self.good_turn(more, step);
                if let Some(job) = &mut self.job {
                    job.report.get_or_insert(Report::Fail(reason));
                }
            }
        }
    }

    fn leave_turn(&mut self, turn: &Turn, more: bool, step: &mut Step) {
        let now = step.now();
        self.chat.last_turn = now;
        let Some(agent) = &mut self.agent else { return };
        agent.phase = match (more, agent.one_shot) {
            (_, true) => Phase::Retiring { since: now },
            (true, false) => Phase::Busy(Turn::new(turn.purpose, now)),
            (false, false) => Phase::Idle,
        };
        // Input that was waiting must not carry on with work that was to stop.
        if let Some((_, grounds)) = turn.interrupted.filter(|_| more) {
            self.interrupt(grounds, step);
        }
    }

    fn record_turn(&self, turn: &Turn, outcome: &Outcome, step: &mut Step) {
        let outcome = match outcome {
            Outcome::Completed { .. } => "completed",
            Outcome::Failed { .. } => "failed",
            Outcome::Interrupted => "interrupted",
            Outcome::Fault { .. } => "fault",
        };
        self.record(Kind::TurnEnded, format!("turn ended: {outcome}"), step.log)
            .account(&step.account.name)
            .with("outcome", outcome)
            .with("cost_usd", turn.cost);
    }

    fn turn_completed(&mut self, last_words: String, clean: bool, step: &mut Step) {
        let one_shot = self.is_one_shot(step);
        let nothing_running = self.agent.as_ref().is_some_and(|agent| agent.background == 0);
        let (Some(job), Some(task)) = (&mut self.job, &mut step.task) else { return };
        task.last_words = quote(&last_words);
        let by_turn = one_shot || step.spec.finish == Finish::Turn && clean && nothing_running;
        match &mut job.report {
            Some(Report::Done(result)) if result.is_empty() => *result = last_words,
            Some(_) => {}
            None if by_turn => job.report = Some(Report::Done(last_words)),
            None => job.unreported_since = Some(step.alarm.now()),
        }
    }
}
