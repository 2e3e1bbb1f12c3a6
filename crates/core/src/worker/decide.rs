//! What to do next. The sequence of checks in [`Worker::check`] is a worker's list of priorities.

use std::ops::ControlFlow::{self, Break, Continue};

use super::agent::{Agent, Phase, Purpose, Tidying};
use super::chat::Ruling;
use super::job::{Conclusion, Job};
use super::status::{Check, Status};
use super::{Duty, Next, Step, Worker};
use crate::account::Model;
use crate::action::{Grounds, Prompt};
use crate::health::Shortage;
use crate::observation::Request;
use crate::remedy::{Hold, Reason, Subject, Wake};
use crate::settings::Permissions;
use crate::task::{Note, Question};
use crate::text::quote;
use crate::{Action, Kind};

impl Worker {
    /// Does whatever the facts now call for.
    pub fn advance(&mut self, step: &mut Step) -> Next {
        self.follow_task(step);
        let Break(status) = self.check(step) else { return Next::Offer };
        // Only one worker may test a held account. If this one cannot start a turn soon, let another.
        if matches!(&status, Status::Held(hold) if !self.can_test_account(hold.kind)) {
            step.account.stand_down(&self.name);
        }
        self.show(status, step);
        Next::Rest
    }

    /// Answers [`Next::Offer`]. Given no task, it always rests.
    pub fn offer(&mut self, step: &mut Step) -> Next {
        if step.task.is_some() {
            self.claim(step);
            return self.advance(step);
        }
        self.wait_for_model(&self.model(step), step)
    }

    /// Answers [`Next::Offer`] when there is a task, and the machine has no room for it.
    pub fn wait_for_room(&mut self, shortage: Shortage, step: &mut Step) -> Next {
        let status = match self.speak_without_task(step) {
            Status::Idle => self.status.held_by_shortage(shortage, step),
            status => status,
        };
        self.show(status, step);
        Next::Rest
    }

    /// Passes if the worker is free to take a task.
    fn check(&mut self, step: &mut Step) -> Check {
        // A worker with no agent can stop without its holder.
        if self.slot.agent().is_some() || self.orders.is_serving() {
            self.slot.check_contact(&mut step.alarm)?;
        }
        self.obey_kill_order(step);
        if let Some(grounds) = self.job.as_ref().and_then(|job| job.enforce_limits(step)) {
            self.abandon(grounds, step);
        }
        self.check_obstacle(step)?;
        self.check_phase(step)?;

        // From here on the agent is idle, or there is none.
        self.give_way_to_person(step);
        self.conclude(step);
        self.ask_about_loop(step);
        if self.slot.agent().is_some_and(|agent| !agent.background().is_calm(&mut step.alarm)) {
            return Break(Status::Working);
        }
        self.check_restart(step)?;
        self.await_person(step)?;
        if !self.orders.is_serving() && !self.is_delivering(step) {
            self.park("its worker is stopping", step);
        }
        if step.is_project_held && self.errand().is_none() && !self.is_delivering(step) {
            self.park("its project's work is held", step);
        }
        self.tidy(step)?;
        self.run_errands(step)?;
        self.check_orders(step)?;
        self.heal(step)?;
        self.await_report(step)?;
        self.pass_gate(step)?;
        self.probe_for_unknown_error(step)?;
        self.keep_to_rest(step)?;
        self.pass_model_limit(step)?;
        if self.job.is_some() {
            return Break(self.speak_for_task(step));
        }
        // A worker that has given up proves itself on a probe, which costs no task anything.
        let must_probe = self.gave_up_on().is_some() && !self.slot.is_one_shot(step.spec);
        // A message may be about the last task, so it has a turn of its own and never opens the next.
        let must_chat = self.chat.interrupted_by().is_some()
            || self.inbox.has_unsent() && !self.slot.is_one_shot(step.spec);
        // If that turn must wait for its model, tasks for other models need not.
        let can_chat = must_chat && self.ask_for_model(step).is_none();
        if step.spec.is_resident() || must_probe || can_chat {
            return Break(self.speak_without_task(step));
        }
        // The agent starts first, as a task is better left in the queue than held by one that fails to.
        self.warm_up(step)
    }

    /// Whether a worker under this hold is still on its way to a turn that would test its account.
    fn can_test_account(&self, reason: Reason) -> bool {
        reason.remedy().subject == Subject::Account
            || matches!(reason, Reason::Starting | Reason::Replacing | Reason::ContextFull)
            || matches!(reason, Reason::StaleLogin | Reason::GaveUp) && self.awaits_credentials()
    }

    pub(super) fn show(&mut self, mut status: Status, step: &mut Step) {
        let (owner, one_shot) = (self.owner(), self.slot.is_one_shot(step.spec));
        let unchanged = matches!(status, Status::Unchanged);
        if let Some(job) = &mut self.job {
            job.run_clock(unchanged || matches!(status, Status::Working), step);
        }
        if self.orders.is_serving() {
            status = self.healing.unless_healed(status, one_shot, &owner, step);
        }
        self.status.update(status, self.duty(), &owner, step);
        if unchanged || !self.inbox.has_unsent() {
            return;
        }
        let why = match self.hold() {
            Some(hold) => format!("the worker is {}: {}", self.state(), hold.detail),
            None if one_shot => "a command gets its messages when it next runs".to_owned(),
            None => return,
        };
        self.inbox.log_delay(&why, &owner, step.log);
    }
}

/// Checks of the agent, and of what people have ordered.
impl Worker {
    fn obey_kill_order(&mut self, step: &mut Step) {
        let Some(grounds) = self.orders.take_kill() else { return };
        self.kill(grounds, step);
        if grounds == Grounds::DownNow && self.is_delivering(step) {
            self.park("its worker is stopping", step);
        }
    }

    /// No timer runs against an agent that a dialog or a person is holding up. But an order that
    /// waits for the turn to end would wait for ever, so it is carried out now.
    fn check_obstacle(&mut self, step: &mut Step) -> Check {
        let Some(obstruction) = self.slot.agent().and_then(Agent::obstruction) else {
            return Continue(());
        };
        let ordered = self.duty() == Duty::Stop || self.orders.wants_restart();
        let in_turn = self.slot.turn().is_some();
        let hold = obstruction.hold(&step.spec.heal);
        Break(if !ordered && !in_turn {
            self.work_around_obstacle(step)?;
            Status::Held(hold)
        } else if !ordered || in_turn && obstruction.may_hide_work() {
            Status::Held(hold)
        } else if in_turn {
            self.kill_obstructed(step)
        } else {
            self.retire("a person's order cannot wait for what is in the way", step)
        })
    }

    /// Does what needs no word with the agent. A task that is finished is delivered, and one that has
    /// not begun goes back for other workers.
    fn work_around_obstacle(&mut self, step: &mut Step) -> Check {
        self.give_way_to_person(step);
        self.conclude(step);
        if self.slot.has_background_jobs() {
            return Continue(());
        }
        self.run_errands(step)?;
        if self.leased(&mut step.task).is_some_and(|task| !task.has_begun()) {
            self.release("nothing can be said in its worker's pane", step);
            self.run_errands(step)?;
        }
        Continue(())
    }

    fn check_phase(&mut self, step: &mut Step) -> Check {
        let Some(agent) = self.slot.agent_mut() else { return Continue(()) };
        agent.presume_ready(&mut step.alarm);
        match *agent.phase() {
            Phase::Starting => Break(Status::Held(agent.hold_while_starting())),
            Phase::Idle => Continue(()),
            Phase::Busy(_) => Break(self.watch_turn(step)),
            Phase::Retiring { since } | Phase::Killed { since } => {
                if agent.exit_deadline().is_some_and(|deadline| step.alarm.reached(deadline)) {
                    self.kill(Grounds::WouldNotExit, step);
                }
                Break(self.slot.await_exit(since))
            }
        }
    }

    fn check_restart(&mut self, step: &mut Step) -> Check {
        let Some(agent) = self.slot.agent() else {
            self.orders.mark_restarted();
            return Continue(());
        };
        // A restart waits for background jobs as it does for the turn that started them.
        if agent.background().has_jobs() {
            Continue(())
        } else if self.orders.wants_restart() {
            Break(self.retire("a person asked for a restart", step))
        } else if agent.memory().cannot_clear() {
            Break(self.retire("it could not clear its conversation", step))
        } else {
            Continue(())
        }
    }

    fn check_orders(&mut self, step: &mut Step) -> Check {
        match self.slot.agent() {
            Some(_) if !self.orders.is_serving() => {
                return Break(self.retire("the worker is stopping", step));
            }
            None if !self.orders.is_serving() => {
                self.slot.end_vacancy(step)?;
                let detail = if self.is_off() {
                    "stopped; `reveille start` ends that"
                } else {
                    "stopped by a person"
                };
                return Break(self.status.held_by_order(Reason::Stopped, detail.to_owned(), step));
            }
            Some(agent)
                if agent.launch().digest != step.spec.digest
                    && self.job.is_none()
                    && !agent.background().has_jobs() =>
            {
                return Break(self.retire("its config has changed", step));
            }
            Some(_) | None => {}
        }
        if self.is_paused() && self.job.is_none() {
            let detail = format!("paused by a person; `reveille resume {}` ends that", self.name);
            return Break(self.status.held_by_order(Reason::Paused, detail, step));
        }
        Continue(())
    }

    /// Passes if the account allows a turn. A worker that cannot run one claims no task.
    fn pass_gate(&mut self, step: &mut Step) -> Check {
        let now = step.now();
        if step.account.over_budget(step.account_spec, now).is_some()
            || !step.account.admit(&self.name, step.log)
        {
            step.account.stand_down(&self.name);
            let since = step.account.hold(step.account_spec, now).map_or(now, |hold| hold.since);
            self.offer_to_others("its account is held", since, step);
            self.clear_up(step)?;
        }
        if let Some(hold) = step.account.hold(step.account_spec, now)
            && !step.account.is_canary(&self.name)
        {
            return Break(Status::Held(hold));
        }
        let credentials = step.account.credentials();
        if self.slot.agent().is_some_and(|agent| agent.launch().credentials != credentials) {
            return Break(self.retire("the account's credentials may have changed", step));
        }
        Continue(())
    }

    /// The canary of an account with an unknown error says nothing that could be the error's cause.
    fn probe_for_unknown_error(&mut self, step: &mut Step) -> Check {
        if !step.account.has_unknown_error() || self.slot.is_one_shot(step.spec) {
            return Continue(());
        }
        if self.job.is_some() {
            self.park("its account is being probed for an error of no known kind", step);
            self.clear_up(step)?;
        }
        Break(self.open_turn(Purpose::Probe, Some(Note::Probe), step))
    }

    /// Passes unless the account rests. A task that has begun goes on, and a person's message is read.
    fn keep_to_rest(&mut self, step: &mut Step) -> Check {
        let Some(hold) = step.rest() else { return Continue(()) };
        if self.leased(&mut step.task).is_some_and(|task| task.has_begun()) {
            return Continue(());
        }
        if self.job.is_some() {
            self.release("its account rests", step);
            self.clear_up(step)?;
        }
        let one_shot = self.slot.is_one_shot(step.spec);
        if self.chat.interrupted_by().is_some()
            || self.inbox.has_unsent() && (!one_shot || step.spec.is_resident())
        {
            return Break(self.speak_without_task(step));
        }
        // A fault is healed now, so that it neither pages anyone nor costs time once the rest is over.
        let is_unproven = self.healing.needs_probe() || step.account.is_canary(&self.name);
        let may_have_changed = hold.kind == Reason::Reserve && step.account.usage.is_doubted();
        if !one_shot && (is_unproven || may_have_changed) {
            let status = self.open_turn(Purpose::Probe, Some(Note::Probe), step);
            if self.slot.turn().is_some_and(|turn| turn.purpose() == Purpose::Probe) {
                step.account.usage.end_doubt();
            }
            return Break(status);
        }
        step.account.stand_down(&self.name);
        if self.slot.time_out_idle(self.chat.last_turn(), &step.spec.heal, &mut step.alarm) {
            return Break(self.retire("it has been idle for idle_timeout", step));
        }
        Break(self.status.resting(hold))
    }
}

/// A turn that is under way.
impl Worker {
    pub(super) fn begin_turn(
        &mut self,
        purpose: Purpose,
        actions: impl IntoIterator<Item = Action>,
        step: &mut Step,
    ) -> Status {
        if let Some(agent) = self.slot.agent_mut() {
            agent.begin_turn(purpose, step.now());
            step.actions.extend(actions);
        }
        self.watch_turn(step)
    }

    fn watch_turn(&mut self, step: &mut Step) -> Status {
        if let Break(status) = self.answer_requests(step) {
            return status;
        }
        if let Some(silence) = self.slot.turn_mut().and_then(|turn| turn.check_for_stall(step)) {
            self.stalled(silence, step);
        }
        self.check_for_loop(step);
        let Some(turn) = self.slot.turn() else { return self.slot.await_exit(step.now()) };
        if let Some((deadline, grounds)) = turn.kill_deadline(&step.spec.heal) {
            if step.alarm.reached(deadline) {
                self.kill(grounds, step);
                return self.slot.await_exit(step.now());
            }
        } else if self.has_messages(step)
            && matches!(turn.purpose(), Purpose::Task | Purpose::Chat)
            && !self.slot.is_one_shot(step.spec)
            && !step.account.is_closed()
            && self.orders.is_serving()
        {
            let messages = match self.must_keep_messages() {
                true => Vec::new(),
                false => self.inbox.send(&self.owner(), step.log),
            };
            let notes = self.leased(&mut step.task).map(|task| task.send_notes(true, step.log));
            let notes = notes.unwrap_or_default();
            let prompt = Prompt { messages, notes, joins_turn: true, ..Prompt::default() };
            step.actions.push(Action::Say(prompt));
        }
        Status::Working
    }

    /// Whether any has yet to be sent, for the worker or for the task that its agent has been given.
    fn has_messages(&self, step: &mut Step) -> bool {
        let is_on_task = self.slot.turn().is_none_or(|turn| turn.purpose() == Purpose::Task);
        let task = self.leased(&mut step.task).filter(|task| is_on_task && task.delivery.is_none());
        self.inbox.has_unsent() && !self.must_keep_messages()
            || task.is_some_and(|task| task.messages_waiting() > 0)
    }

    pub(super) fn must_keep_messages(&self) -> bool {
        self.job.as_ref().is_some_and(Job::is_ahead_of_messages)
    }

    /// Passes once every request for permission has been answered.
    fn answer_requests(&mut self, step: &mut Step) -> Check {
        while let Some(request) = self.slot.requests_mut().and_then(|all| all.first().cloned()) {
            let answer = self.answer_for(&request, step)?;
            if let Action::Deny { why, .. } = &answer {
                let message = quote(&format!("{why} ({})", request.call));
                self.record(Kind::PermissionDenied, message, step.log);
            }
            if let Some(turn) = self.slot.turn_mut() {
                turn.answer_request(answer, step);
            }
        }
        Continue(())
    }

    /// Breaks while a person has yet to rule on the request.
    fn answer_for(&mut self, request: &Request, step: &mut Step) -> ControlFlow<Status, Action> {
        let allow = || Continue(Action::Allow { request: request.id.clone() });
        let deny = |why: &str, stop| {
            Continue(Action::Deny { request: request.id.clone(), why: why.to_owned(), stop })
        };
        if self.leased(&mut step.task).is_some_and(|task| task.use_approval(&request.call)) {
            return allow();
        }
        match step.spec.permissions {
            Permissions::Allow => return allow(),
            Permissions::Deny => {
                return deny("This tool call is not allowed here. Find another way.", false);
            }
            Permissions::Ask => {}
        }
        if self.slot.requests_mut().is_some_and(|requests| requests.mark_first_asked()) {
            let question = Question::Permission(request.call.clone());
            match self.leased(&mut step.task) {
                Some(task) => task.ask(question, step.log),
                None => self.chat.ask(question, &self.owner(), step.log),
            }
        }
        if self.await_person(step)? {
            return deny(
                "Nobody has answered yet. Stop here; you will be told the decision.",
                true,
            );
        }
        // An approval for a task was used above, so any ruling that its task has is a rejection.
        let ruling = match self.leased(&mut step.task) {
            Some(task) => task.notes.take_rejection(&request.call).map(|why| Ruling::Deny { why }),
            None => self.chat.take_ruling(),
        };
        match ruling.unwrap_or(Ruling::Deny { why: String::new() }) {
            Ruling::Allow => allow(),
            Ruling::Deny { why } => {
                deny(format!("A person declined this tool call. {why}").trim_end(), false)
            }
        }
    }
}

/// The task, between its agent's turns.
impl Worker {
    fn claim(&mut self, step: &mut Step) {
        assert!(self.job.is_none(), "a worker holds one task at a time");
        let Some(task) = &mut step.task else { return };
        let lease = task.claim(&self.name, &self.host, &step.spec.workdir, step.queue, step.log);
        self.job =
            Some(Job::new(lease, self.inbox.has_unsent() && !self.slot.is_one_shot(step.spec)));
        self.healing.task_claimed();
        if let Some(model) = task.model.take_if(|_| step.spec.is_adopted()) {
            let message = format!("an adopted agent keeps the model that it has, and not {model}");
            step.log.record(Kind::ModelFallback, message).worker(&self.name).task(task.id);
        }
        let model = Model::of(task.model.clone(), &self.name, step.spec);
        step.account.model_limits.begin_try(&model, &self.name, &step.spec.heal, step.alarm.now());
        let keeps_context = step.spec.keeps_context();
        if !keeps_context {
            self.chat.forget_conversation();
        }
        // A conversation can be resumed only on the account that began it. A worker that keeps one
        // conversation for all its tasks resumes no other.
        let can_resume = task.conversation.as_ref().is_none_or(|conversation| {
            conversation.account == step.spec.account
                && (!keeps_context || self.chat.conversation() == Some(&conversation.id))
        });
        if !can_resume {
            task.restart_conversation();
        }
    }

    /// This comes before the agent's report takes effect, or the work could land under the person.
    fn give_way_to_person(&mut self, step: &mut Step) {
        if let (Some(job), Some(task)) = (&self.job, &mut step.task)
            && task.is_wanted_by_person()
        {
            task.hand_to_person(job.pending_summary(), step.queue, step.log);
            self.drop_job(step);
        }
    }

    fn conclude(&mut self, step: &mut Step) {
        match self.job.as_mut().and_then(|job| job.conclude(step)) {
            Some(Conclusion::Delivering) => self.dismiss_agent(step),
            Some(Conclusion::LeaseEnded) => self.drop_job(step),
            Some(Conclusion::Asking) | None => {}
        }
    }

    fn run_errands(&mut self, step: &mut Step) -> Check {
        if self.job.is_none() {
            return self.errands.shelve(&mut self.last_launch, step);
        }
        self.errands.run(&mut self.last_launch, step)?;
        if step.task.as_ref().is_some_and(|task| task.lease().is_none()) {
            self.drop_job(step);
            return self.clear_up(step);
        }
        Continue(())
    }

    /// Whether it is delivering a task with nothing in the way. A stop waits for that, as for a turn.
    fn is_delivering(&self, step: &mut Step) -> bool {
        self.leased(&mut step.task).is_some_and(|task| task.delivery.is_some())
            && !self.errands.is_retrying()
    }

    /// Waits a little for the answer to an open question, and then parks the task so that the
    /// worker can move on. Passes with whether it stopped waiting.
    fn await_person(&mut self, step: &mut Step) -> ControlFlow<Status, bool> {
        let open = match self.leased(&mut step.task) {
            Some(task) => task.question().map(|question| (question, task.since)),
            None => self.chat.question(),
        };
        let Some((question, since)) = open else { return Continue(false) };
        let deadline = since + step.spec.heal.park_after;
        // A kept conversation is the only one that its agent has, so it cannot move on.
        let must_wait = step.spec.keeps_context() && !self.slot.is_one_shot(step.spec);
        if !self.orders.is_serving() || !must_wait && step.alarm.reached(deadline) {
            // The turn is about to be stopped, long after its agent has saved how it began.
            if let Some(task) = self.leased(&mut step.task).filter(|_| self.slot.turn().is_some()) {
                task.notes.mark_saved();
            }
            self.park("its worker has moved on", step);
            return Continue(true);
        }
        let detail = quote(&match self.lease() {
            Some(lease) => format!("task {} {question}", lease.task),
            None => format!("{} {question}", self.name),
        });
        let wake = if must_wait { Wake::OnEvent } else { Wake::At(deadline) };
        Break(Status::Held(Hold {
            kind: Reason::Question,
            detail,
            since,
            wake,
            escalates_at: since,
        }))
    }

    /// Follows up a turn that ended without a report. If the agent has background jobs, it is
    /// probably waiting for them, and will go on by itself.
    fn await_report(&mut self, step: &mut Step) -> Check {
        let (owner, has_messages) = (self.owner(), self.has_messages(step));
        let (Some(agent), Some(job)) = (self.slot.agent(), &mut self.job) else {
            return Continue(());
        };
        let Some(since) = job.unreported_since() else { return Continue(()) };
        if agent.background().has_jobs()
            && !step.alarm.reached(since + step.spec.heal.background_for)
        {
            return if has_messages { Continue(()) } else { Break(Status::Working) };
        }
        if job.nudge(&owner, step) {
            self.await_person(step)?;
            self.clear_up(step)?;
        }
        Continue(())
    }

    /// Passes once nothing of the last task is left running.
    fn tidy(&mut self, step: &mut Step) -> Check {
        let Some(agent) = self.slot.agent_mut() else { return Continue(()) };
        match agent.background_mut().tidy(step) {
            Tidying::NotNeeded => return Continue(()),
            Tidying::UnderWay => return Break(Status::Working),
            Tidying::Refused => {
                return Break(self.retire("it would not stop its background jobs", step));
            }
            Tidying::JustFinished => {}
        }
        if step.spec.keeps_context()
            || self.job.is_some()
            || agent.memory().is_blank()
            || !self.orders.is_serving()
        {
            return Continue(());
        }
        // The conversation is cleared now, so that the next task does not have to wait for that.
        self.chat.forget_conversation();
        Break(self.begin_turn(Purpose::Clear, [Action::Clear], step))
    }

    /// Tidies and shelves after a task that was let go later in the step than those checks ran.
    pub(super) fn clear_up(&mut self, step: &mut Step) -> Check {
        self.tidy(step)?;
        match self.job {
            Some(_) => Continue(()),
            None => self.errands.shelve(&mut self.last_launch, step),
        }
    }
}
