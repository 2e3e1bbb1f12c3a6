//! Applying a remedy, and seeing it through. A worker is healed by a good turn, never by a process that started.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::decide::Check;
use super::turn::Purpose;
use super::{Duty, Standing, Step, Worker};
use crate::account::Barrier;
use crate::action::Grounds;
use crate::observation::Remains;
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::Heal;
use crate::text::{counted, quote};
use crate::time::span_in_words;
use crate::{Action, Kind, Timestamp, words};

/// A task is not handed to another worker to save a wait shorter than this.
const WORTH_SHEDDING: Duration = Duration::from_secs(5);
/// A conversation that overflows again after this many replies is long, not too large to fit.
const REPLIES_THAT_FIT: u32 = 20;

words! {
    /// A fault of the worker, as against one of its account.
    pub enum Cause {
        Login = "login",
        Crash = "crash",
        Stall = "stall",
        Overload = "overload",
        Error = "error",
        Context = "context",
        Model = "model",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Trouble {
    pub(super) cause: Cause,
    detail: String,
    since: Timestamp,
    stage: Stage,
    /// Only rare probes are made, and a person has been asked for.
    pub(super) gave_up: bool,
    remains: Option<Remains>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// A new process is needed, when the [`verdict`] allows one.
    Relaunch,
    /// Try again then: in place, or for a lost login with a new process.
    Retry {
        at: Timestamp,
    },
    Compact,
    /// The remedy has been applied, and a turn will show whether it worked.
    Confirm,
    /// The model has answered, and the turn has yet to end well.
    Answering,
}

/// The remedies spent since the last good turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Tries {
    pub(super) relaunches: u32,
    pub(super) last_relaunch: Option<Timestamp>,
    pub(super) retries: u32,
    pub(super) stalls: u32,
    pub(super) overflows: u32,
    pub(super) replies_since_overflow: u32,
    /// Whether a task has already been blamed for them.
    pub(super) excused: bool,
    #[serde(default)]
    pub(super) deaths: Deaths,
}

/// The agents that have died since the last good turn, unless that was long ago.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Deaths {
    pub(crate) count: u32,
    /// If no other agent has died by then, these no longer count.
    pub(crate) expire_at: Timestamp,
}

impl Deaths {
    pub(super) fn add(&mut self, heal: &Heal, now: Timestamp) {
        let earlier = if now < self.expire_at { self.count } else { 0 };
        // The next agent may have to wait before it can even start.
        let expire_at = now + heal.cooldown.max(heal.probe_every) + crate::time::HOUR;
        *self = Self { count: earlier.saturating_add(1), expire_at };
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    GiveUp,
    CoolDown { until: Timestamp },
    Relaunch,
}

/// Whether to relaunch for a confirmed fault. The first rule that matches wins.
fn verdict(
    relaunches: u32,
    last_relaunch: Option<Timestamp>,
    heal: &Heal,
    now: Timestamp,
) -> Verdict {
    match last_relaunch.map(|last| last + heal.cooldown) {
        _ if relaunches >= heal.max_relaunches => Verdict::GiveUp,
        Some(until) if now < until => Verdict::CoolDown { until },
        Some(_) | None => Verdict::Relaunch,
    }
}

impl Worker {
    pub(super) fn enter_trouble(
        &mut self,
        cause: Cause,
        detail: &str,
        stage: Stage,
        step: &mut Step,
    ) {
        let now = step.now();
        let earlier = self.trouble.take();
        let gave_up = earlier.as_ref().is_some_and(|trouble| trouble.gave_up);
        // A fault goes on until the model answers. After that, or after a relaunch at rest, it is a new one.
        let ongoing = earlier.filter(|old| {
            gave_up || old.cause == cause && cause != Cause::Crash && old.stage != Stage::Answering
        });
        let stage =
            if gave_up { Stage::Retry { at: now + step.spec.heal.probe_every } } else { stage };
        let since = ongoing.map_or(now, |trouble| trouble.since);
        self.trouble =
            Some(Trouble { cause, detail: quote(detail), since, stage, gave_up, remains: None });
        if cause != Cause::Login {
            step.account.stand_down(&self.name);
        }
    }

    pub(super) fn give_up(&mut self, step: &mut Step) {
        let Some(trouble) = &mut self.trouble else { return };
        trouble.stage = Stage::Retry { at: step.now() + step.spec.heal.probe_every };
        let (cause, detail) = (trouble.cause, trouble.detail.clone());
        if !std::mem::replace(&mut trouble.gave_up, true) {
            self.record(Kind::WorkerGaveUp, format!("gave up: {detail}"), step.log)
                .account(&step.account.name)
                .with("cause", cause);
        }
        if cause == Cause::Login {
            step.account.close(
                Barrier::LoginLost,
                &detail,
                &self.name,
                &step.spec.heal,
                step.noise,
                step.log,
            );
        }
    }

    /// Applies the remedy that is due, or waits until one is.
    pub(super) fn heal(&mut self, step: &mut Step) -> Check {
        let Some(&Trouble { cause, stage, gave_up, .. }) = self.trouble.as_ref() else {
            return Continue(());
        };
        if cause == Cause::Login
            && matches!(stage, Stage::Relaunch | Stage::Retry { .. })
            && !step.account.take_turn_to_log_in(&self.name)
        {
            return self.wait_in_trouble(Wake::OnEvent, step);
        }
        match stage {
            Stage::Confirm | Stage::Answering => Continue(()),
            Stage::Compact if self.wanted_conversation(step).is_none() => {
                self.compacted(false, step);
                Continue(())
            }
            Stage::Compact => {
                self.load(self.wanted_conversation(step), step)?;
                self.set_stage(Stage::Confirm);
                self.record(Kind::WorkerRemedy, "compacting the conversation", step.log);
                Break(self.begin_turn(Purpose::Compact, [Action::Compact], step))
            }
            Stage::Retry { at } if !step.alarm.reached(at) => {
                self.wait_in_trouble(Wake::At(at), step)
            }
            Stage::Retry { .. } => {
                self.record(
                    Kind::WorkerRemedy,
                    if gave_up { "probing" } else { "retrying in place" },
                    step.log,
                );
                self.set_stage(Stage::Confirm);
                if gave_up { self.replace_agent(cause, step) } else { Continue(()) }
            }
            Stage::Relaunch => self.relaunch(cause, step),
        }
    }

    fn relaunch(&mut self, cause: Cause, step: &mut Step) -> Check {
        let (now, heal) = (step.now(), step.spec.heal);
        match verdict(self.tries.relaunches, self.tries.last_relaunch, &heal, now) {
            Verdict::GiveUp => {
                self.give_up(step);
                self.wait_in_trouble(Wake::At(now + heal.probe_every), step)
            }
            Verdict::CoolDown { until } => self.wait_in_trouble(Wake::At(until), step),
            Verdict::Relaunch => {
                self.tries.relaunches += 1;
                self.tries.last_relaunch = Some(now);
                self.set_stage(Stage::Confirm);
                let message =
                    format!("relaunch {} of {}", self.tries.relaunches, heal.max_relaunches);
                self.record(Kind::WorkerRemedy, message, step.log).with("cause", cause);
                self.replace_agent(cause, step)
            }
        }
    }

    fn replace_agent(&mut self, cause: Cause, step: &mut Step) -> Check {
        if self.agent.is_none() || cause != Cause::Login {
            return Continue(());
        }
        self.kill(Grounds::StaleLogin, step);
        Break(self.await_exit(step.now()))
    }

    fn wait_in_trouble(&mut self, wake: Wake, step: &mut Step) -> Check {
        let long = match wake {
            Wake::At(time) => time.since(step.now()) > WORTH_SHEDDING,
            Wake::OnEvent => step.account.is_closed(),
        };
        if self.gave_up_on().is_some() {
            self.release("its worker has given up", false, step);
        } else if let Some(since) =
            self.trouble.as_ref().map(|trouble| trouble.since).filter(|_| long)
        {
            self.shed("its worker is waiting out a fault", since, step);
        }
        self.clear_up(step)?;
        self.trouble_hold(wake, step).map_or(Continue(()), |hold| Break(Standing::Held(hold)))
    }

    fn trouble_hold(&self, wake: Wake, step: &Step) -> Option<Hold> {
        let Trouble { cause, detail, since, stage, gave_up, remains } = self.trouble.as_ref()?;
        let next = match (wake, stage) {
            (Wake::At(time), _) if *gave_up => format!("the next probe is at {}", time.in_words()),
            (Wake::At(time), Stage::Relaunch) => format!("it is relaunched at {}", time.in_words()),
            (Wake::At(time), _) => format!("it tries again at {}", time.in_words()),
            (Wake::OnEvent, _)
                if step.account.canary().is_some_and(|canary| *canary != self.name) =>
            {
                "another worker of its account is trying first".to_owned()
            }
            (Wake::OnEvent, _) => "a remedy is being tried".to_owned(),
        };
        let kind = match cause {
            _ if *gave_up => Reason::GaveUp,
            Cause::Model => Reason::GaveUp,
            Cause::Login => Reason::StaleLogin,
            Cause::Crash => match remains {
                Some(Remains::Shell) => Reason::DeadShell,
                Some(Remains::Nothing) => Reason::Absent,
                Some(Remains::DeadPane) | None => Reason::Crashed,
            },
            Cause::Stall => Reason::Stalled,
            Cause::Overload | Cause::Error => Reason::Overloaded,
            Cause::Context => Reason::ContextFull,
        };
        let detail = match self.tries.relaunches {
            0 => format!("{detail}; {next}"),
            count => format!("{detail} (after {}); {next}", counted(count, "relaunch")),
        };
        let escalates_at = if *gave_up { *since } else { *since + step.spec.heal.escalate_after };
        Some(Hold { kind, detail, since: *since, wake, escalates_at })
    }

    /// A remedy under way is not yet a cure, so the fault stays on show until the model answers.
    pub(super) fn unless_unhealed(&self, standing: Standing, step: &Step) -> Standing {
        let in_motion = match &standing {
            Standing::Idle | Standing::Working => true,
            Standing::Held(hold) => matches!(hold.kind, Reason::Starting | Reason::Replacing),
            Standing::Unchanged => false,
        };
        // A command has no answer to wait for, and its next turn may be a long time coming.
        let unproven =
            self.needs_proof() && (!self.is_one_shot(step) || self.gave_up_on().is_some());
        let wake = match self.trouble {
            Some(Trouble { stage: Stage::Retry { at }, .. }) if at > step.now() => Wake::At(at),
            Some(_) | None => Wake::OnEvent,
        };
        match self.trouble_hold(wake, step) {
            Some(hold) if in_motion && unproven && self.duty == Duty::Serve => Standing::Held(hold),
            Some(_) | None => standing,
        }
    }

    /// Whether a turn is worth running only to see that one can. A crash waits for real work.
    pub(super) fn needs_proof(&self) -> bool {
        let unproven =
            |trouble: &Trouble| trouble.stage != Stage::Answering && trouble.cause != Cause::Crash;
        self.trouble.as_ref().is_some_and(|trouble| trouble.gave_up || unproven(trouble))
    }

    pub(super) fn model_answered(&mut self, step: &mut Step) {
        step.account.replied(&self.name, step.log);
        self.set_stage(Stage::Answering);
        self.tries.replies_since_overflow =
            (self.tries.replies_since_overflow + 1).min(REPLIES_THAT_FIT);
        if self.tries.replies_since_overflow == REPLIES_THAT_FIT {
            self.tries.overflows = 0;
        }
        if self.trouble.as_ref().is_some_and(|trouble| trouble.cause == Cause::Overload) {
            self.tries.retries = 0;
        }
    }

    /// With `more`, messages sent during the turn may not have been read yet.
    pub(super) fn good_turn(&mut self, more: bool, step: &mut Step) {
        if !more {
            self.inbox.confirm_all();
        }
        step.account.replied(&self.name, step.log);
        self.tries = Tries::default();
        if let Some(Trouble { cause, since, .. }) = self.trouble.take() {
            let message = format!(
                "a real turn succeeded, {} after the {cause} fault",
                span_in_words(step.now().since(since))
            );
            self.record(Kind::WorkerHealed, message, step.log)
                .account(&step.account.name)
                .with("cause", cause)
                .with("since", since);
        }
    }

    /// Cuts short any wait for a remedy, because a person says so or the cause may have gone.
    pub fn try_now(&mut self, now: Timestamp) {
        self.errands.try_now(now);
        self.tries.last_relaunch = None;
        if let Some(Trouble { stage: Stage::Retry { at }, .. }) = &mut self.trouble {
            *at = now.min(*at);
        }
    }

    pub fn gave_up_on(&self) -> Option<Cause> {
        self.trouble.as_ref().filter(|trouble| trouble.gave_up).map(|trouble| trouble.cause)
    }

    pub fn awaits_credentials(&self) -> bool {
        self.trouble.as_ref().is_some_and(|trouble| trouble.cause == Cause::Login)
    }

    /// How often it has been relaunched since its last good turn.
    pub fn relaunches(&self) -> u32 {
        self.tries.relaunches
    }

    pub(crate) fn deaths(&self) -> Deaths {
        self.tries.deaths
    }

    pub(super) fn note_remains(&mut self, remains: Option<Remains>) {
        if let Some(trouble) = &mut self.trouble {
            trouble.remains = remains;
        }
    }

    pub(super) fn set_stage(&mut self, stage: Stage) {
        if let Some(trouble) = &mut self.trouble {
            trouble.stage = stage;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::MINUTE;

    #[test]
    fn each_rule_of_the_verdict_decides_a_case_of_its_own() {
        let (heal, now) = (Heal::default(), Timestamp::from_millis(1_000_000));
        let (recent, long_ago) = (now - MINUTE, now - heal.cooldown);
        assert_eq!(verdict(3, Some(long_ago), &heal, now), Verdict::GiveUp);
        assert_eq!(
            verdict(3, Some(recent), &heal, now),
            Verdict::GiveUp,
            "giving up comes before cooling down"
        );
        assert_eq!(verdict(2, Some(recent), &heal, now), Verdict::CoolDown { until: now + MINUTE });
        assert_eq!(verdict(2, Some(long_ago), &heal, now), Verdict::Relaunch);
        assert_eq!(
            verdict(0, None, &heal, now),
            Verdict::Relaunch,
            "a first relaunch is never delayed"
        );
    }
}
