//! What to do next. The order of the checks here is the order of a worker's priorities.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use super::agent::{Phase, READY_WITHIN};
use super::{Duty, Standing, Step, Worker, standing};
use crate::action::Grounds;
use crate::observation::Obstacle;
use crate::remedy::{Hold, Reason, Subject, Wake};
use crate::time::MINUTE;

/// A daemon's restart loses contact for a moment, which is not worth a state of its own.
const BRIEF_LOSS: Duration = Duration::from_secs(5);

/// A check either settles how the worker stands, or passes on to the next.
pub(super) type Check = ControlFlow<Standing>;

impl Worker {
    /// `None` means that the worker is free to take a task.
    pub(super) fn decide(&mut self, step: &mut Step) -> Option<Standing> {
        let standing = self.check(step).break_value();
        // A canary that is not about to try would keep the whole account waiting.
        let trying = match &standing {
            Some(Standing::Held(hold)) => {
                let about_its_account = hold.kind.remedy().subject == Subject::Account;
                let on_its_way =
                    [Reason::Starting, Reason::Replacing, Reason::ContextFull].contains(&hold.kind);
                about_its_account
                    || on_its_way
                    || self.awaits_credentials()
                        && [Reason::StaleLogin, Reason::GaveUp].contains(&hold.kind)
            }
            Some(Standing::Idle | Standing::Working | Standing::Unchanged) | None => true,
        };
        if !trying {
            step.account.stand_down(&self.name);
        }
        standing
    }

    fn check(&mut self, step: &mut Step) -> Check {
        self.check_contact(step)?;
        if let Some(grounds) = self.kill_order.take() {
            self.kill(grounds, step);
            if grounds == Grounds::DownNow && self.is_delivering(step) {
                self.release("its worker is stopping", true, step);
            }
        }
        self.enforce_limits(step);
        self.check_obstacle(step)?;
        self.check_phase(step)?;

        // From here on the agent is idle, or there is none.
        self.conclude(step);
        self.await_calm(step)?;
        self.check_restart(step)?;
        self.await_person(step)?;
        if self.duty != Duty::Serve && !self.is_delivering(step) {
            self.release("its worker is stopping", true, step);
        }
        self.tidy(step)?;
        self.run_errands(step)?;
        self.check_orders(step)?;
        self.heal(step)?;
        self.await_background(step)?;
        self.pass_gate(step)?;
        if self.job.is_some() {
            return Break(self.speak_for_task(step));
        }
        // A worker that has given up proves itself on a probe, which costs no task anything.
        let on_probation = self.gave_up_on().is_some() && !self.is_one_shot(step);
        if step.spec.is_resident() || on_probation || self.chat.interrupted_by.is_some() {
            return Break(self.without_task(step));
        }
        // A task is better left in the queue than held by an agent that may never start.
        self.warm_up(step)
    }

    /// "Cannot tell" is never a reason to act.
    fn check_contact(&mut self, step: &mut Step) -> Check {
        let Some(since) = self.unreachable_since else { return Continue(()) };
        if self.agent.is_none() && self.duty != Duty::Serve {
            return Continue(());
        }
        if !step.alarm.reached(since + BRIEF_LOSS) {
            return Break(Standing::Unchanged);
        }
        Break(Standing::Held(Hold {
            kind: Reason::Unreachable,
            detail: "its holder does not answer".to_owned(),
            since,
            wake: Wake::OnEvent,
            escalates_at: since + MINUTE,
        }))
    }

    /// No timer runs against an agent that a dialog or a person is holding up.
    fn check_obstacle(&mut self, step: &mut Step) -> Check {
        let living = self
            .agent
            .as_ref()
            .filter(|agent| !matches!(agent.phase, Phase::Retiring { .. } | Phase::Killed { .. }));
        let Some((obstacle, detail, since)) = living.and_then(|agent| agent.obstacle.clone())
        else {
            return Continue(());
        };
        // A turn at a dialog is going nowhere. One that cannot be seen may be going well.
        let nothing_to_wait_for = obstacle != Obstacle::Unreadable || self.turn().is_none();
        if (self.duty == Duty::Stop || self.restart) && nothing_to_wait_for {
            if self.turn().is_some() {
                let serving = self.duty == Duty::Serve;
                self.kill(
                    if serving { Grounds::RestartObstructed } else { Grounds::StopObstructed },
                    step,
                );
                // The bridge may be stuck too. It gets as long to exit as after a retirement.
                let since = step.now();
                self.agent.iter_mut().for_each(|agent| agent.phase = Phase::Retiring { since });
                return Break(self.await_exit(since));
            }
            self.agent.iter_mut().for_each(|agent| agent.phase = Phase::Idle);
            return Break(self.retire("a person's order cannot wait for what is in the way", step));
        }
        let (kind, patience) = match obstacle {
            Obstacle::Dialog => (Reason::Dialog, step.spec.heal.park_after),
            Obstacle::Person => (Reason::InUse, step.spec.heal.escalate_after),
            Obstacle::Unreadable => (Reason::Unreadable, MINUTE.min(step.spec.heal.escalate_after)),
        };
        Break(Standing::Held(Hold {
            kind,
            detail,
            since,
            wake: Wake::OnEvent,
            escalates_at: since + patience,
        }))
    }

    fn check_phase(&mut self, step: &mut Step) -> Check {
        let Some(agent) = &mut self.agent else { return Continue(()) };
        match agent.phase {
            Phase::Starting if step.alarm.reached(agent.launched_at + READY_WITHIN) => {
                agent.phase = Phase::Idle;
                Continue(())
            }
            Phase::Starting => Break(Standing::Held(standing::starting(agent.launched_at))),
            Phase::Idle => Continue(()),
            Phase::Busy(_) => Break(self.watch_turn(step)),
            Phase::Retiring { since } => Break(self.await_retirement(since, step)),
            Phase::Killed { since } => Break(self.await_exit(since)),
        }
    }

    /// An agent that may be about to start a turn by itself is not yet idle.
    fn await_calm(&self, step: &mut Step) -> Check {
        match &self.agent {
            Some(agent) if !step.alarm.reached(agent.calm_at) => Break(Standing::Working),
            Some(_) | None => Continue(()),
        }
    }

    fn check_restart(&mut self, step: &mut Step) -> Check {
        match &self.agent {
            None => self.restart = false,
            // Background work is part of the turn, as far as a restart is concerned.
            Some(agent) if self.restart && agent.background == 0 => {
                return Break(self.retire("a person asked for a restart", step));
            }
            Some(agent) if agent.cannot_clear && agent.background == 0 => {
                return Break(self.retire("it could not clear its conversation", step));
            }
            Some(_) => {}
        }
        Continue(())
    }

    fn check_orders(&mut self, step: &mut Step) -> Check {
        let Some(agent) = &self.agent else {
            return match self.duty {
                Duty::Stop | Duty::Leave => {
                    let detail = if self.off {
                        "stopped; `reveille start` ends that"
                    } else {
                        "stopped by a person"
                    };
                    Break(self.held_by_order(Reason::Stopped, detail, step))
                }
                Duty::Serve => self.check_pause(step),
            };
        };
        if self.duty != Duty::Serve {
            return Break(self.retire("the worker is stopping", step));
        }
        if agent.digest != step.spec.digest && self.job.is_none() && agent.background == 0 {
            return Break(self.retire("its config has changed", step));
        }
        self.check_pause(step)
    }

    fn check_pause(&mut self, step: &mut Step) -> Check {
        if self.paused && self.job.is_none() {
            let detail = format!("paused by a person; `reveille resume {}` ends that", self.name);
            return Break(self.held_by_order(Reason::Paused, &detail, step));
        }
        Continue(())
    }

    /// A worker that cannot run claims nothing.
    fn pass_gate(&mut self, step: &mut Step) -> Check {
        let now = step.now();
        if step.account.over_budget(step.account_spec, now).is_some()
            || !step.account.admit(&self.name, step.log)
        {
            step.account.stand_down(&self.name);
            let since = step.account.hold(step.account_spec, now).map_or(now, |hold| hold.since);
            self.shed("its account is held", since, step);
            self.clear_up(step)?;
        }
        if let Some(hold) = step
            .account
            .hold(step.account_spec, now)
            .filter(|_| !step.account.is_canary(&self.name))
        {
            return Break(Standing::Held(hold));
        }
        if self.agent.as_ref().is_some_and(|agent| agent.credentials != step.account.credentials())
        {
            return Break(self.retire("the account's credentials may have changed", step));
        }
        Continue(())
    }
}
