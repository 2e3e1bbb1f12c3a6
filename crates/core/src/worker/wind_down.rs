//! The ways in which a worker ends a turn, an agent or a lease.

use super::agent::Purpose;
use super::status::Status;
use super::{Step, Worker};
use crate::action::Grounds;
use crate::task::{Note, Question};
use crate::{Action, Kind, Timestamp, Warrant};

/// Ending a turn or an agent.
impl Worker {
    /// A warrant for ending the present agent while no step can be stored. The caller must have
    /// `grounds`, and must pass the warrant to [`Worker::halted`] once steps can be stored again.
    pub fn warrant_to_halt(&self, grounds: Grounds) -> Option<Warrant> {
        self.launch().map(|launch| Warrant::issue(launch, grounds))
    }

    /// Records that the agent was ended under `warrant`, so that the exit that is observed next
    /// counts as a kill and not as a crash. A warrant for another launch is ignored.
    pub fn halted(&mut self, warrant: Warrant, step: &mut Step) {
        if self.launch() != Some(warrant.launch()) {
            return;
        }
        self.follow_task(step);
        let mut out_of_time = false;
        if let (Some(job), Some(task)) = (&mut self.job, &mut step.task) {
            out_of_time = warrant.grounds() == Grounds::TimeLimit
                && self.slot.turn().is_some()
                && job.fail_if_out_of_time(task, step.queue, step.log);
            job.discard_clock();
        }
        self.record_kill(warrant.grounds(), step);
        if out_of_time {
            self.abandon(Grounds::TimeLimit, step);
        }
    }

    pub(super) fn kill(&mut self, grounds: Grounds, step: &mut Step) {
        let warrant = self.record_kill(grounds, step);
        step.actions.extend(warrant.map(Action::Kill));
    }

    /// Does nothing if there is no agent, or if it has been killed already.
    fn record_kill(&mut self, grounds: Grounds, step: &mut Step) -> Option<Warrant> {
        self.slot.agent().filter(|agent| !agent.is_killed())?;
        let why = grounds.in_words();
        self.cut_short(&format!("the agent was ended because {why}"), step);
        self.slot.agent_mut()?.mark_killed(step.now());
        self.record(Kind::AgentKilled, format!("ending the agent because {why}"), step.log)
            .with("warrant", grounds)
            .with("pid", self.agent_pid());
        self.warrant_to_halt(grounds)
    }

    /// Ends a turn in a pane that is stuck behind an obstacle, because a person's order waits for it.
    pub(super) fn kill_obstructed(&mut self, step: &mut Step) -> Status {
        let serving = self.orders.is_serving();
        self.kill(if serving { Grounds::RestartObstructed } else { Grounds::StopObstructed }, step);
        // The pane's bridge carries out this kill, and may be stuck too. So it gets the same
        // deadline for its exit as after a retirement.
        if let Some(agent) = self.slot.agent_mut() {
            agent.mark_retiring(step.now());
        }
        self.slot.await_exit(step.now())
    }

    /// Lets an agent go that is between turns. No warrant is needed, because no turn is lost.
    pub(super) fn retire(&mut self, why: &str, step: &mut Step) -> Status {
        assert!(self.slot.turn().is_none(), "ending a turn takes a warrant");
        if let Some(agent) = self.slot.agent_mut() {
            agent.mark_retiring(step.now());
            step.actions.push(Action::Retire { for_good: !self.orders.is_serving() });
            self.record(Kind::AgentRetired, why, step.log);
        }
        self.slot.await_exit(step.now())
    }

    /// Stops the turn as gently as the agent allows. A command can only be killed.
    pub(super) fn interrupt(&mut self, grounds: Grounds, step: &mut Step) {
        if self.slot.is_one_shot(step.spec) {
            self.kill(grounds, step);
        } else if let Some(turn) = self.slot.turn_mut() {
            turn.interrupt(grounds, step);
        }
    }

    /// Arranges for a turn that did not finish to be taken up again. `by` says what stopped it.
    pub(super) fn cut_short(&mut self, by: &str, step: &mut Step) {
        let Some(turn) = self.slot.turn() else { return };
        match turn.purpose() {
            Purpose::Task => {
                if let Some(task) = self.leased(&mut step.task).filter(|task| task.has_begun()) {
                    task.notes.add(Note::Interrupted { by: by.to_owned() });
                }
            }
            Purpose::Chat if turn.has_replied() => self.chat.mark_interrupted(by),
            Purpose::Chat | Purpose::Probe | Purpose::Clear | Purpose::Compact => {}
        }
        self.withdraw_request(step);
        self.inbox.unsend();
    }

    /// The agent no longer waits for the permission that a person was asked for.
    pub(super) fn withdraw_request(&mut self, step: &mut Step) {
        self.chat.close_question(|question| matches!(question, Question::Permission(_)));
        if let Some(task) = self.leased(&mut step.task) {
            task.withdraw_request(step.log);
        }
    }
}

/// Ending a lease.
impl Worker {
    /// Notices that a person, or another host, has taken the task away.
    pub(super) fn follow_task(&mut self, step: &mut Step) {
        if self.job.is_some() && self.lease() != step.task.as_ref().and_then(|task| task.lease()) {
            self.abandon(Grounds::Cancelled, step);
        }
    }

    /// Lets go of a task that is no longer this worker's, and stops the turn that is working on it.
    pub(super) fn abandon(&mut self, grounds: Grounds, step: &mut Step) {
        if let Some(verb) = self.job.as_ref().and_then(|job| job.pending_verb()) {
            let message = format!("`{verb}` was refused: the lease ended before the turn did");
            self.record(Kind::ReportRefused, message, step.log);
        }
        self.drop_job(step);
        // What the task left running gets no time to finish, as nobody wants its work.
        if let Some(agent) = self.slot.agent_mut() {
            agent.background_mut().begin_tidying(step.now());
        }
        let purpose = self.slot.turn().map(|turn| turn.purpose());
        if matches!(purpose, Some(Purpose::Task | Purpose::Compact)) {
            self.interrupt(grounds, step);
        }
    }

    /// Lets another worker have the task while this one is held, as it has been from `since`. Work
    /// that has begun moves only if the hold lasts, and another worker can go on with it at once.
    pub(super) fn offer_to_others(&mut self, why: &str, since: Timestamp, step: &mut Step) {
        let Some(task) = &step.task else { return };
        if !task.has_begun() || step.relief && step.alarm.reached(since + step.queue.spill_after) {
            self.release(why, step);
        }
    }

    /// Gives the task back at no cost to it, for any worker to take.
    pub(super) fn release(&mut self, why: &str, step: &mut Step) {
        self.give_back(why, false, step);
    }

    /// Gives the task back at no cost to it. Work that has begun waits for this worker.
    pub(super) fn park(&mut self, why: &str, step: &mut Step) {
        self.give_back(why, true, step);
    }

    fn give_back(&mut self, why: &str, reserve: bool, step: &mut Step) {
        if self.job.is_none() {
            // With no task, all that the worker can be waiting on is a question of its own.
            self.chat.close_question(|_| true);
        } else if let Some(task) = &mut step.task {
            task.release(why, reserve, step.log);
            self.drop_job(step);
        }
    }

    /// Forgets a lease that has ended.
    pub(super) fn drop_job(&mut self, step: &mut Step) {
        if let Some(mut job) = self.job.take() {
            job.run_clock(false, step);
        }
        self.errands.lease_ended();
        self.dismiss_agent(step);
    }

    /// The agent's part in the task is over: its reports are refused, and what it left running is ended.
    pub(super) fn dismiss_agent(&mut self, step: &mut Step) {
        if let Some(agent) = self.slot.agent_mut() {
            agent.background_mut().begin_tidying(step.now() + step.spec.heal.tidy_after);
            step.actions.push(Action::Lease(None));
        }
    }
}
