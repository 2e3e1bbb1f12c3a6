//! Recording what happened. What to do about it is decided afterwards.

use super::agent::{Agent, Purpose, Turn};
use super::{Cause, LoopWatch, Message, Step, Worker, WorkerState};
use crate::action::Grounds;
use crate::observation::{Exit, Fault, Observation, Outcome, Report, Request};
use crate::settings::Finish;
use crate::task::{Note, Question};
use crate::text::{counted, quote};
use crate::{Action, ConversationId, Kind, LaunchId, Lease, Log, Timestamp, Usd, errand};

impl Worker {
    /// Takes in something that the present launch did.
    pub fn observe(&mut self, observation: Observation, step: &mut Step) {
        self.follow_task(step);
        let now = step.now();
        let Some(agent) = self.slot.agent_mut() else {
            return self.observe_vacancy(&observation, step);
        };
        match observation {
            Observation::Started { pid } => {
                agent.set_pid(pid);
                let message = format!("agent started as process {pid}");
                self.record(Kind::AgentStarted, message, step.log).with("pid", pid);
            }
            Observation::Ready => agent.mark_ready(),
            Observation::Version(version) => self.slot.set_version(&version),
            Observation::Conversation(id) => self.conversation_named(id, step),
            Observation::ResumeRefused => self.resume_refused(step),
            Observation::TurnStarted => agent
                .begin_turn(if self.job.is_some() { Purpose::Task } else { Purpose::Chat }, now),
            Observation::Activity => self.with_turn(|turn| turn.mark_active(now)),
            Observation::Replied => self.replied(step),
            Observation::ToolsRunning(running) => {
                self.with_turn(|turn| turn.set_tools_running(running))
            }
            Observation::CallEnded(call) => self.call_ended(call, step),
            Observation::Waited => self.with_loops(LoopWatch::reset),
            Observation::InputRead => self.with_loops(|loops| _ = loops.input_read()),
            Observation::Background(jobs) => agent.background_mut().set_jobs(jobs, now),
            Observation::PermissionAsked(request) => self.permission_asked(request, step),
            Observation::PermissionWithdrawn { id } => {
                if self.slot.requests_mut().is_some_and(|requests| requests.withdraw(&id)) {
                    self.withdraw_request(step);
                }
            }
            Observation::ToolDenied { tool } => {
                self.with_turn(Turn::mark_tool_denied);
                let message = format!("the agent's own rules denied {}", quote(&tool));
                self.record(Kind::PermissionDenied, message, step.log);
            }
            Observation::Spent(cost) => self.spent(cost, step),
            Observation::Used { tokens, cached } => {
                if let Some(task) = self.leased(&mut step.task) {
                    task.tokens += tokens;
                }
                if let Some(price) = step.spec.price {
                    self.spent(price.of(tokens, cached), step);
                }
            }
            Observation::Unrecognised => self.slot.count_unrecognised(),
            Observation::Usage(readings) => step.account.usage.record(&readings, now),
            Observation::NearLimit { used_percent, resets_at } => {
                step.account.warn(used_percent, resets_at, step.log)
            }
            Observation::ModelFallback { from, to } => {
                let (from, to) = (quote(&from), quote(&to));
                let message = format!("the agent switched from {from} to {to} by itself");
                self.record(Kind::ModelFallback, message, step.log)
                    .with("from", from)
                    .with("to", to);
            }
            Observation::TurnEnded { outcome, more } => self.turn_ended(outcome, more, step),
            Observation::Reported { lease, report } => self.reported(lease, report, step),
            Observation::Vitals(vitals) => {
                let one_shot = agent.launch().one_shot;
                self.with_turn(|turn| turn.measured(vitals, one_shot, step));
                self.loops.caught_up();
            }
            Observation::OverMemory(why) => self.over_memory(&why, step),
            Observation::Obstructed(found) => agent.set_obstacle(found, now),
            Observation::Swept { ended } => {
                agent.background_mut().mark_swept();
                if ended > 0 {
                    let message =
                        format!("ended what was left running: {}", counted(ended, "program"));
                    self.record(Kind::LeftoversEnded, message, step.log);
                }
            }
            Observation::Exited { exit, last_words } => self.exited(&exit, &last_words, step),
            Observation::Vacated { exit, last_words } => {
                let launch = agent.launch().id;
                self.exited(&exit, &last_words, step);
                self.slot.watch_vacancy(launch);
            }
            Observation::Reoccupied => {}
        }
    }

    /// Takes in what is seen of a pane that has no agent of this worker's.
    fn observe_vacancy(&mut self, observation: &Observation, step: &mut Step) {
        if let Observation::Exited { .. } = observation {
            self.slot.empty();
        } else if *observation == Observation::Reoccupied && self.healing.take_back() {
            let remedy = "an agent has been started in its pane; taking that one back";
            self.record(Kind::WorkerRemedy, remedy, step.log);
            // The person may well have logged in again.
            if step.account.awaits_credentials() {
                step.account.try_now(step.now());
            }
        }
    }

    /// Takes in the outcome of an errand. That of one which has been replaced is ignored.
    pub fn errand_ended(&mut self, id: LaunchId, outcome: errand::Outcome, step: &mut Step) {
        self.follow_task(step);
        if !self.errands.end(id, outcome, &self.owner(), step) {
            return;
        }
        let (Some(job), Some(task)) = (&mut self.job, &step.task) else { return };
        job.cancel_nudge();
        if task.lease().is_none() {
            self.drop_job(step);
        }
    }

    /// The holder does not answer, so from now on nothing can be told about the agent.
    pub fn lose_contact(&mut self, now: Timestamp) {
        self.slot.lose_contact(now);
    }

    /// The holder answers again, and all that the agent did meanwhile has been observed.
    pub fn regain_contact(&mut self, now: Timestamp) {
        self.slot.regain_contact(now);
        self.loops.stop_waiting_for_answers();
    }

    /// Another host has found this worker's host silent. The worker's own next step undoes this.
    pub fn fall_silent(&mut self, log: &mut Log) {
        if self.state() != WorkerState::Stopped {
            self.status.show_host_silent(&self.host, &self.owner(), log);
        }
    }

    /// The machine slept or its clock was set, so that `then` was followed at once by `now`.
    pub fn skip_time(&mut self, then: Timestamp, now: Timestamp) {
        if let Some(job) = &mut self.job {
            job.skip_time(then, now);
        }
        self.slot.restart_timers(now);
        if now < then {
            self.try_now(now);
        }
    }

    /// Logs a report that came under no lease of this worker's.
    pub fn refuse_report(&self, lease: Option<Lease>, report: &Report, log: &mut Log) {
        let why = match lease {
            Some(ended) => format!("lease {} has ended", ended.token),
            None => "no lease was open to it".to_owned(),
        };
        let message = format!("`{}` was refused, because {why}: {}", report.verb(), report.text());
        self.record(Kind::ReportRefused, quote(&message), log).task(lease.map(|lease| lease.task));
    }
}

/// What happens during a turn.
impl Worker {
    fn with_turn(&mut self, change: impl FnOnce(&mut Turn)) {
        if let Some(turn) = self.slot.turn_mut() {
            change(turn);
        }
    }

    /// Whether the agent is in a turn that is about no task. One that begins while the last task's
    /// leftovers are being ended is about that task.
    fn is_chatting(&self) -> bool {
        self.slot.turn().map(Turn::purpose) == Some(Purpose::Chat) && !self.slot.is_tidying()
    }

    fn conversation_named(&mut self, id: ConversationId, step: &mut Step) {
        // There is no turn yet when an agent that has just been adopted names its conversation.
        let purpose = self.slot.turn().map(Turn::purpose);
        if purpose == Some(Purpose::Clear) {
            return;
        }
        if let Some(agent) = self.slot.agent_mut() {
            agent.memory_mut().set_conversation(id.clone());
        }
        if step.spec.keeps_context() || self.is_chatting() {
            self.chat.set_conversation(id.clone());
        }
        if let Some(task) = self.leased(&mut step.task)
            && purpose.is_some_and(|purpose| purpose != Purpose::Probe)
        {
            task.set_conversation(id, step.account.name.clone());
        }
    }

    fn replied(&mut self, step: &mut Step) {
        let Some((purpose, is_first)) = self.slot.agent_mut().and_then(Agent::replied) else {
            return;
        };
        self.tell_account_of_reply(step);
        let task = self.leased(&mut step.task);
        let Some(agent) = self.slot.agent_mut() else { return };
        self.healing.model_answered();
        if is_first && purpose != Purpose::Probe {
            self.chat.mark_resumed();
            if let Some(task) = task.filter(|_| purpose == Purpose::Task) {
                agent.memory_mut().learn(task.id);
                if !task.has_begun() {
                    step.account.usage.count_task();
                }
                task.mark_answered();
            }
        }
    }

    fn permission_asked(&mut self, request: Request, step: &mut Step) {
        match self.slot.requests_mut().filter(|requests| requests.has_room()) {
            Some(requests) => requests.push(request),
            None => {
                let why = "Not now.".to_owned();
                step.actions.push(Action::Deny { request: request.id, why, stop: false });
            }
        }
    }

    /// The agent sees only that its tool was killed, and would run it again just as it was.
    fn over_memory(&mut self, why: &str, step: &mut Step) {
        self.record(Kind::OverMemory, quote(why), step.log);
        let advice = format!("{why} Find a way that needs less, such as fewer jobs at once.");
        let message = Message::new("Reveille", advice);
        // If there is no room for it, the agent has many such messages to read already.
        if let Some(task) = self.leased(&mut step.task) {
            task.tell(message, step.log).ok();
        } else if self.is_chatting() && self.inbox.has_room_for(&message) {
            self.inbox.push(message);
        }
    }

    fn spent(&mut self, cost: Usd, step: &mut Step) {
        self.with_turn(|turn| turn.spend(cost));
        step.account.spend(cost, step.alarm.now());
        if let Some(task) = self.leased(&mut step.task) {
            task.spend(cost);
        }
    }

    fn reported(&mut self, lease: Option<Lease>, report: Report, step: &mut Step) {
        let is_chatting = self.is_chatting();
        let is_current = lease == self.lease() && (lease.is_some() || is_chatting);
        match (&mut self.job, lease, report) {
            // One that is about no task has no work to hold, so it is only logged.
            (_, _, Report::Assume(assumption)) if is_current => {
                self.record(Kind::WorkerReported, format!("assumes: {assumption}"), step.log);
                self.leased(&mut step.task)
                    .into_iter()
                    .for_each(|task| task.assume(assumption.clone()));
            }
            (Some(job), Some(lease), report) if job.lease() == lease => {
                let message = quote(&format!("{}: {}", report.verb(), report.text()));
                job.set_report(report);
                self.record(Kind::WorkerReported, message, step.log).with("lease", lease.token);
            }
            (None, None, Report::Ask(question)) if is_chatting => {
                self.chat.ask(Question::Asked(question), &self.owner(), step.log)
            }
            (_, _, report) => self.refuse_report(lease, &report, step.log),
        }
    }
}

/// The end of a turn, or of the agent.
impl Worker {
    fn turn_ended(&mut self, mut outcome: Outcome, more: bool, step: &mut Step) {
        let Some(agent) = self.slot.agent() else { return };
        let Some(turn) = agent.turn().cloned() else { return };
        // If neither Reveille nor a person can have stopped the turn, starting it again at once
        // could loop without end. As a fault, it gets a backoff and a bound.
        if outcome == Outcome::Interrupted
            && turn.interrupted_for().is_none()
            && !agent.launch().shared
        {
            let detail = "the turn was aborted, and not by Reveille".to_owned();
            outcome = Outcome::Fault { fault: Fault::Other, detail };
        }
        self.leave_turn(&turn, &outcome, more, step);
        let completed = matches!(outcome, Outcome::Completed { .. });
        if completed && matches!(turn.purpose(), Purpose::Task | Purpose::Chat) {
            step.account.take_suspect(self.owner().task);
        }
        match (turn.purpose(), outcome) {
            (Purpose::Task | Purpose::Chat, Outcome::Fault { fault: Fault::Refused, detail }) => {
                self.good_turn(more, step);
                self.refused(detail, step);
            }
            // The agent adds what it finds in its directory. Whatever was refused, the API has answered.
            (Purpose::Probe, Outcome::Fault { fault: Fault::Refused, .. }) => {
                self.good_turn(more, step)
            }
            (Purpose::Compact, Outcome::Fault { fault: Fault::Refused, .. }) => {
                self.compaction_ended(false, step)
            }
            (_, Outcome::Fault { fault, detail }) => self.fault(fault, &detail, step),
            (Purpose::Clear, _) => {
                if let Some(agent) = self.slot.agent_mut() {
                    agent.memory_mut().clearing_ended(completed);
                }
            }
            (Purpose::Compact, _) => self.compaction_ended(completed, step),
            (Purpose::Task | Purpose::Chat | Purpose::Probe, Outcome::Interrupted) => {}
            (Purpose::Task | Purpose::Chat | Purpose::Probe, Outcome::Completed { last_words }) => {
                self.good_turn(more, step);
                self.turn_completed(last_words, !turn.had_tool_denied() && !more, step);
            }
            (Purpose::Task | Purpose::Chat | Purpose::Probe, Outcome::Failed { reason }) => {
                self.good_turn(more, step);
                if let Some(job) = &mut self.job {
                    job.turn_failed(reason);
                }
            }
            (Purpose::Task | Purpose::Chat | Purpose::Probe, Outcome::StoppedForRepeats) => {
                self.good_turn(more, step);
                self.stopped_for_repeats(step);
            }
        }
    }

    /// Settles what was said in the turn, and takes the agent out of it.
    fn leave_turn(&mut self, turn: &Turn, outcome: &Outcome, more: bool, step: &mut Step) {
        // By now the agent has saved whatever its model answered.
        if turn.has_replied() {
            self.inbox.confirm_opening();
            if let Some(task) = self.leased(&mut step.task) {
                task.notes.mark_saved();
            }
        }
        match (outcome, turn.interrupted_for()) {
            (
                Outcome::Completed { .. }
                | Outcome::Failed { .. }
                | Outcome::StoppedForRepeats
                | Outcome::Fault { fault: Fault::Refused, .. },
                _,
            ) => self.withdraw_request(step),
            (Outcome::Interrupted, Some(Grounds::Stall)) => {
                self.cut_short("it made no progress for too long", step)
            }
            (Outcome::Interrupted, Some(Grounds::Loop)) => {
                self.cut_short(Grounds::Loop.in_words(), step)
            }
            // A person who stops a turn of their own does not want it taken up again.
            (Outcome::Interrupted, None) if turn.purpose() != Purpose::Task => {}
            (Outcome::Interrupted, _) => self.cut_short("it was interrupted", step),
            (Outcome::Fault { detail, .. }, _) => {
                self.cut_short(&format!("the API failed ({})", quote(detail)), step)
            }
        }
        self.chat.mark_turn_ended(step.now());
        if let Some(agent) = self.slot.agent_mut() {
            agent.end_turn(more, step.now());
        }
        // Input that was waiting must not carry on with work that was to stop.
        if let Some(grounds) = turn.interrupted_for().filter(|_| more) {
            self.interrupt(grounds, step);
        }
        if turn.purpose() != Purpose::Clear {
            self.record(Kind::TurnEnded, format!("turn ended: {}", outcome.word()), step.log)
                .account(&step.account.name)
                .with("outcome", outcome.word())
                .with("cost_usd", turn.cost());
        }
    }

    /// The turn ran to its end, whatever became of the work.
    fn good_turn(&mut self, more: bool, step: &mut Step) {
        // With `more`, messages that were sent during the turn may not have been read yet.
        if !more {
            self.inbox.confirm_all();
            self.leased(&mut step.task).into_iter().for_each(|task| task.notes.confirm_messages());
        }
        self.tell_account_of_reply(step);
        self.healing.good_turn(&self.owner(), step);
    }

    /// A turn is `clean` if it was denied no tool, and no other follows it.
    fn turn_completed(&mut self, last_words: String, clean: bool, step: &mut Step) {
        let (Some(job), Some(task)) = (&mut self.job, &mut step.task) else { return };
        task.last_words = quote(&last_words);
        if task.is_review() {
            return job.review_turn_completed(
                last_words,
                self.slot.is_one_shot(step.spec),
                step.now(),
            );
        }
        let is_report = self.slot.is_one_shot(step.spec)
            || step.spec.finish == Finish::Turn && clean && !self.slot.has_background_jobs();
        job.turn_completed(last_words, is_report, step.now());
    }

    /// An agent that cannot resume its conversation exits, which is no crash.
    fn resume_refused(&mut self, step: &mut Step) {
        self.cut_short("its conversation was lost", step);
        self.restart_conversation(step);
        if let Some(agent) = self.slot.agent_mut().filter(|agent| !agent.is_killed()) {
            agent.mark_retiring(step.now());
        }
        let remedy = "the conversation cannot be resumed; starting a fresh one";
        self.record(Kind::WorkerRemedy, remedy, step.log);
    }

    fn exited(&mut self, exit: &Exit, last_words: &str, step: &mut Step) {
        let how = match last_words.trim() {
            "" => format!("the agent {exit}"),
            words => quote(&format!("the agent {exit}: {words}")),
        };
        self.cut_short(&how, step);
        let Some(agent) = self.slot.agent() else { return };
        // A person who comes to mend a pane begins by quitting its agent. As a crash, that would
        // take the place of the fault that they were called for.
        let is_being_mended = agent.launch().shared && self.healing.awaits_probe();
        let (expected, on_task) = (agent.is_exiting() || is_being_mended, agent.died_on_task(exit));
        // A command exits after every turn, which is not worth an event.
        if !(expected && agent.launch().one_shot) {
            self.record(Kind::AgentExited, &how, step.log)
                .with("pid", agent.pid())
                .with("expected", expected);
        }
        if !expected {
            self.record_fault(Cause::Crash.as_str(), &how, step);
        }
        if let (Some(job), Some(task)) = (&mut self.job, &mut step.task) {
            task.notes.mark_unsent();
            if *exit == Exit::Lost {
                job.discard_clock();
            }
            // The next agent must hear that the jobs which this one was waiting for are gone.
            if agent.background().has_jobs() {
                job.cancel_nudge();
                task.notes.add(Note::Interrupted { by: how.clone() });
            }
        }
        self.slot.empty();
        if matches!(exit, Exit::NotStarted(_)) {
            self.errands.forget_place();
        }
        if !expected {
            let remains = if let Exit::Left(remains) = exit { Some(*remains) } else { None };
            self.crashed(&how, on_task, remains, step);
        }
    }
}
