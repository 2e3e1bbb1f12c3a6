//! Recording what happened to the agent. What to do about it is decided afterwards.

use std::time::Duration;

use super::agent::{Loaded, Phase};
use super::stall::Watch;
use super::tidy::Leftovers;
use super::turn::{Purpose, Turn};
use super::{Step, Worker};
use crate::observation::{Exit, Observation, Report};
use crate::task::{Conversation, Question};
use crate::text::{counted, quote};
use crate::{ConversationId, Kind, Lease, Timestamp, Usd};

/// How long after its background work an agent may still start a turn about it.
const AFTERMATH: Duration = Duration::from_secs(2);

impl Worker {
    /// Takes in something that the present launch did.
    pub fn observe(&mut self, observation: Observation, step: &mut Step) {
        self.follow_task(step);
        let now = step.now();
        let Some(agent) = &mut self.agent else { return };
        match observation {
            Observation::Started { pid } => {
                agent.pid = Some(pid);
                self.record(
                    Kind::AgentStarted,
                    format!("agent started as process {pid}"),
                    step.log,
                )
                .with("pid", pid);
            }
            Observation::Ready => {
                if agent.phase == Phase::Starting {
                    agent.phase = Phase::Idle;
                }
            }
            Observation::Version(version) => self.version = Some(quote(&version)),
            Observation::Conversation(id) => self.conversation_named(id, step),
            Observation::ResumeRefused => {
                self.cut_short("its conversation was lost", step);
                self.restart_conversation(step);
                if let Some(agent) =
                    self.agent.as_mut().filter(|agent| !matches!(agent.phase, Phase::Killed { .. }))
                {
                    agent.phase = Phase::Retiring { since: now };
                }
                self.record(
                    Kind::WorkerRemedy,
                    "the conversation cannot be resumed; starting a fresh one",
                    step.log,
                );
            }
            Observation::TurnStarted => {
                if matches!(agent.phase, Phase::Starting | Phase::Idle) {
                    agent.phase = Phase::Busy(Turn::new(
                        if self.job.is_some() { Purpose::Task } else { Purpose::Chat },
                        now,
                    ));
                }
            }
            Observation::Activity => self.with_turn(|turn| turn.watch = Watch::from(now)),
            Observation::Replied => self.replied(step),
            Observation::ToolsRunning(running) => {
                self.with_turn(|turn| turn.tools_running = running)
            }
            Observation::Background(count) => {
                if std::mem::replace(&mut agent.background, count) > 0 && count == 0 {
                    agent.calm_at = now + AFTERMATH;
                }
            }
            Observation::PermissionAsked(request) => self.permission_asked(request, step),
            Observation::PermissionWithdrawn { id } => self.permission_withdrawn(&id, step),
            Observation::ToolDenied { tool } => {
                self.with_turn(|turn| turn.tool_denied = true);
                self.record(
                    Kind::PermissionDenied,
                    format!("the agent's own rules denied {}", quote(&tool)),
                    step.log,
                );
            }
            Observation::Spent(cost) => self.spent(cost, step),
            Observation::Used(tokens) => {
                if let Some(task) = step.task.as_mut().filter(|_| self.job.is_some()) {
                    task.tokens += tokens;
                }
                step.spec.price.iter().for_each(|price| self.spent(price.of(tokens), step));
            }
            Observation::Unrecognised => self.unrecognised = self.unrecognised.saturating_add(1),
            Observation::NearLimit { used_percent, resets_at } => {
                step.account.warn(used_percent, resets_at, step.log)
            }
            Observation::ModelFallback { from, to } => {
                let (from, to) = (quote(&from), quote(&to));
                self.record(
                    Kind::ModelFallback,
                    format!("the agent switched from {from} to {to} by itself"),
                    step.log,
                )
                .with("from", from)
                .with("to", to);
            }
            Observation::TurnEnded { outcome, more } => self.end_turn(outcome, more, step),
            Observation::Reported { lease, report } => self.reported(lease, report, step),
            Observation::Vitals(vitals) => self.measured(vitals, step),
            Observation::Obstructed(found) => {
                let earlier = agent
                    .obstacle
                    .take()
                    .filter(|(was, ..)| found.as_ref().is_some_and(|(is, _)| is == was));
                let since = earlier.map_or(now, |(.., since)| since);
                agent.obstacle = found.map(|(obstacle, detail)| (obstacle, quote(&detail), since));
                self.restart_timers(now);
            }
            Observation::Swept { ended } => {
                if agent.leftovers == Leftovers::Sweeping {
                    agent.leftovers = Leftovers::Swept;
                }
                if ended > 0 {
                    let message =
                        format!("ended what was left running: {}", counted(ended, "program"));
                    self.record(Kind::LeftoversEnded, message, step.log);
                }
            }
            Observation::Exited { exit, last_words } => self.exited(&exit, &last_words, step),
        }
    }

    /// From now on nothing can be told about the agent.
    pub fn lose_contact(&mut self, now: Timestamp) {
        self.unreachable_since.get_or_insert(now);
    }

    /// All that the agent did meanwhile has been observed. Time out of contact is not silence.
    pub fn regain_contact(&mut self, now: Timestamp) {
        if self.unreachable_since.take().is_some() {
            self.restart_timers(now);
        }
    }

    /// The machine slept or its clock was set, so that `then` was followed at once by `now`.
    pub fn skip_time(&mut self, then: Timestamp, now: Timestamp) {
        if let Some(clock) = self.job.as_mut().and_then(|job| job.clock.as_mut()) {
            *clock = now - then.since(*clock);
        }
        self.restart_timers(now);
        if now < then {
            self.try_now(now);
        }
    }

    /// Restarts every timer that ends in a kill.
    fn restart_timers(&mut self, now: Timestamp) {
        let Some(agent) = &mut self.agent else { return };
        agent.calm_at = agent.calm_at.min(now + AFTERMATH);
        match &mut agent.phase {
            Phase::Starting => agent.launched_at = now,
            Phase::Idle | Phase::Killed { .. } => {}
            Phase::Retiring { since } => *since = now,
            Phase::Busy(turn) => {
                turn.watch = Watch::from(now);
                if let Some((since, _)) = &mut turn.interrupted {
                    *since = now;
                }
            }
        }
    }

    fn with_turn(&mut self, change: impl FnOnce(&mut Turn)) {
        if let Some(turn) = self.turn_mut() {
            change(turn);
        }
    }

    fn conversation_named(&mut self, id: ConversationId, step: &mut Step) {
        // An agent that is adopted comes with a conversation, before any turn.
        let purpose = self.turn().map_or(Purpose::Probe, |turn| turn.purpose);
        if purpose == Purpose::Clear {
            return;
        }
        if let Some(agent) = &mut self.agent {
            agent.loaded = Loaded::Used(Some(id.clone()));
        }
        if step.spec.keeps_context() || purpose == Purpose::Chat && !self.is_tidying() {
            self.chat.conversation = Some(id.clone());
        }
        if let Some(task) =
            step.task.as_mut().filter(|_| self.job.is_some() && purpose != Purpose::Probe)
        {
            let briefed = task.conversation.as_ref().is_some_and(|known| known.briefed);
            task.conversation =
                Some(Conversation { id, account: step.account.name.clone(), briefed });
        }
    }

    fn is_tidying(&self) -> bool {
        self.agent.as_ref().is_some_and(|agent| agent.leftovers != Leftovers::None)
    }

    fn replied(&mut self, step: &mut Step) {
        let Some(turn) = self
            .turn_mut()
            .filter(|turn| !matches!(turn.purpose, Purpose::Clear | Purpose::Compact))
        else {
            return;
        };
        let (first, purpose) = (!std::mem::replace(&mut turn.replied, true), turn.purpose);
        if let Some(agent) = &mut self.agent {
            agent.proven = true;
            if agent.loaded == Loaded::Blank {
                agent.loaded = Loaded::Used(None);
            }
        }
        self.model_answered(step);
        if !first {
            return;
        }
        self.chat.interrupted_by = None;
        if let Some(task) =
            step.task.as_mut().filter(|_| self.job.is_some() && purpose == Purpose::Task)
        {
            self.agent.iter_mut().for_each(|agent| agent.knows = Some(task.id));
            task.begun = true;
            task.notes.mark_answered();
            if let Some(conversation) = &mut task.conversation {
                conversation.briefed = true;
            }
        }
    }

    fn spent(&mut self, cost: Usd, step: &mut Step) {
        self.with_turn(|turn| turn.cost += cost);
        step.account.spend(cost, step.alarm.now());
        if let Some(task) = step.task.as_mut().filter(|_| self.job.is_some()) {
            task.cost += cost;
            task.used.cost += cost;
        }
    }

    fn reported(&mut self, lease: Option<Lease>, report: Report, step: &mut Step) {
        let message = quote(&format!("{}: {}", report.verb(), report.text()));
        let in_chat =
            self.turn().is_some_and(|turn| turn.purpose == Purpose::Chat) && !self.is_tidying();
        match (&mut self.job, lease, report) {
            (Some(job), Some(lease), report) if job.lease == lease => {
                job.report = Some(report);
                self.record(Kind::WorkerReported, message, step.log).with("lease", lease.token);
            }
            (None, None, Report::Ask(question)) if in_chat => {
                self.ask_outside_task(Question::Asked(question), step)
            }
            (_, _, report) => self.refuse_report(lease, &report, step.log),
        }
    }

    /// Logs a report that came under no lease of this worker's.
    pub fn refuse_report(&self, lease: Option<Lease>, report: &Report, log: &mut crate::Log) {
        let why = lease.map_or("no lease was open to it".to_owned(), |old| {
            format!("lease {} has ended", old.token)
        });
        log.record(
            Kind::ReportRefused,
            quote(&format!("`{}` was refused, because {why}: {}", report.verb(), report.text())),
        )
        .worker(&self.name)
        .task(lease.map(|lease| lease.task));
    }

    fn exited(&mut self, exit: &Exit, last_words: &str, step: &mut Step) {
        let how = match last_words.trim() {
            "" => format!("the agent {exit}"),
            words => quote(&format!("the agent {exit}: {words}")),
        };
        self.cut_short(&how, step);
        let Some(agent) = &self.agent else { return };
        let (asked_for, on_task) = match &agent.phase {
            Phase::Retiring { .. } | Phase::Killed { .. } => (true, false),
            Phase::Busy(turn) => {
                (false, turn.purpose == Purpose::Task && !matches!(exit, Exit::NotStarted(_)))
            }
            Phase::Idle => (false, agent.background > 0),
            Phase::Starting => (false, false),
        };
        let lost_background = agent.background > 0;
        if !agent.one_shot || !asked_for {
            self.record(Kind::AgentExited, &how, step.log)
                .with("pid", agent.pid)
                .with("expected", asked_for);
        }
        if !asked_for {
            self.record_fault(super::Cause::Crash.as_str(), &how, step);
        }
        self.agent = None;
        if matches!(exit, Exit::NotStarted(_)) {
            self.errands.forget_place();
        }
        if let (Some(job), Some(task)) = (&mut self.job, &mut step.task) {
            // Nobody knows when a lost agent stopped working.
            job.clock.take_if(|_| *exit == Exit::Lost);
            task.notes.mark_unsent();
            if lost_background {
                job.unreported_since = None;
                task.notes.add(crate::task::Note::Interrupted { by: how.clone() });
            }
        }
        if !asked_for {
            self.crashed(&how, on_task, step);
            self.note_remains(if let Exit::Left(remains) = exit { Some(*remains) } else { None });
        }
    }
}
