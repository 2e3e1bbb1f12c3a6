//! What a person can order a worker to do. The next [`Worker::advance`] carries it out.

use super::permission::Ruling;
use super::{Duty, Message, Worker, WorkerState, standing};
use crate::action::Grounds;
use crate::task::{Decision, Question};
use crate::{Kind, Log, Refusal};

impl Worker {
    /// It finishes the task in hand, and takes no other.
    pub fn pause(&mut self, log: &mut Log) {
        self.paused = true;
        self.record(Kind::WorkerOrdered, "pause", log);
    }

    /// Ends a pause, and tries at once whatever remedy is waiting.
    pub fn resume(&mut self, log: &mut Log) {
        self.paused = false;
        self.try_now(log.now());
        self.record(Kind::WorkerOrdered, "resume", log);
    }

    pub fn restart(&mut self, now: bool, log: &mut Log) {
        self.restart = true;
        self.kill_order = now.then_some(Grounds::RestartNow).or(self.kill_order);
        self.try_now(log.now());
        self.record(Kind::WorkerOrdered, if now { "restart --now" } else { "restart" }, log);
    }

    /// Whether a restart has been ordered, and the old agent is still there.
    pub fn is_restarting(&self) -> bool {
        self.restart
    }

    pub fn stop(&mut self, now: bool) {
        if self.duty == Duty::Serve {
            self.duty = Duty::Stop;
        }
        self.kill_order = now.then_some(Grounds::DownNow).or(self.kill_order);
    }

    pub fn leave(&mut self) {
        self.duty = Duty::Leave;
    }

    /// While the fleet is `down`, a start waits for `up`.
    pub fn switch(&mut self, on: bool, down: bool, log: &mut Log) {
        if self.off == on && self.duty != Duty::Leave {
            self.off = !on;
            self.record(Kind::WorkerOrdered, if on { "start" } else { "stop" }, log);
            if !down {
                self.serve(log);
            }
        }
    }

    pub(crate) fn is_off(&self) -> bool {
        self.off
    }

    pub fn serve(&mut self, log: &mut Log) {
        if self.off {
            return self.duty = Duty::Stop;
        }
        let now = log.now();
        self.duty = Duty::Serve;
        if self.state == WorkerState::Stopped {
            self.hold = Some(standing::starting(now));
            self.enter(WorkerState::Starting, log);
            self.unreachable_since = None;
            self.try_now(now);
        }
    }

    /// Settles what the agent asked outside any task.
    pub fn decide_for(
        &mut self,
        decision: Decision,
        from: &str,
        log: &mut Log,
    ) -> Result<(), Refusal> {
        match self.question() {
            None => Err(Refusal::WorkerAsksNothing { worker: self.name.clone() }),
            Some(
                Question::Asked(_)
                | Question::Unreported(_)
                | Question::Review(_)
                | Question::Unannounced(_),
            ) => self.tell(Message { from: from.to_owned(), text: decision.into_answer() }, log),
            Some(Question::Permission(_)) => {
                let ruling = match decision {
                    Decision::Approve => Ruling::Allow,
                    Decision::Reject(why) | Decision::Answer(why) => Ruling::Deny(why),
                };
                self.record(
                    Kind::WorkerOrdered,
                    if ruling == Ruling::Allow { "approve" } else { "reject" },
                    log,
                );
                self.inbox.ruling = Some(ruling);
                self.chat.question = None;
                Ok(())
            }
        }
    }
}
