//! A worker's fault, the remedies that have been spent on it, and the one that is due next.
//!
//! A worker is healed by a good turn, never by a process that started.

use std::time::Duration;

use super::Step;
use super::status::Status;
use super::step::Owner;
use crate::account::Barrier;
use crate::observation::Remains;
use crate::record::{mirror, worker as stored};
use crate::remedy::{Hold, Reason, Wake};
use crate::settings::Heal;
use crate::text::{counted, quote};
use crate::time::{HOUR, MINUTE, backoff, span_in_words};
use crate::{Kind, Timestamp, words};

const LONGEST_RETRY: Duration = MINUTE.saturating_mul(2);
/// An error of no known kind is retried in place this often before the agent is replaced.
const ERROR_RETRIES: u32 = 3;
/// A conversation that takes this many replies to overflow again is merely long. Its task does fit.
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Healing {
    trouble: Option<Trouble>,
    tries: Tries,
}

/// The latest fault since the last good turn.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Trouble {
    cause: Cause,
    detail: String,
    since: Timestamp,
    stage: Stage,
    /// A person has been notified, and only rare probes are made. Each goes through the stages too.
    gave_up: bool,
    remains: Option<Remains>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Tries {
    relaunches: u32,
    last_relaunch: Option<Timestamp>,
    retries: u32,
    stalls: u32,
    overflows: u32,
    replies_since_overflow: u32,
    /// Whether a task that was set aside has already earned the worker one more relaunch.
    excused: bool,
    deaths: Deaths,
}

/// The agents that have died since the last good turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Deaths {
    pub(crate) count: u32,
    /// If no other agent has died by then, these no longer count.
    pub(crate) expire_at: Timestamp,
}

/// What the worker must do about its fault now.
pub(super) enum Due {
    /// Nothing but its usual work, which starts an agent if there is none.
    Nothing,
    Wait(Wake),
    Compact,
    /// End the agent, so that the next one reads the credentials again.
    NewLogin,
}

/// The rungs of the ladder for stalls, of which each stall without a good turn climbs one.
pub(super) enum StallRemedy {
    Interrupt,
    Relaunch,
    FreshConversation,
    GiveUp,
}

/// The rungs of the ladder for a conversation that no longer fits.
pub(super) enum OverflowRemedy {
    /// It is now [`Due`].
    Compact,
    FreshConversation,
    NoneLeft,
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

/// What can be asked of it.
impl Healing {
    pub(super) fn gave_up_on(&self) -> Option<Cause> {
        self.trouble.as_ref().filter(|trouble| trouble.gave_up).map(|trouble| trouble.cause)
    }

    pub(super) fn cause(&self) -> Option<Cause> {
        self.trouble.as_ref().map(|trouble| trouble.cause)
    }

    pub(super) fn since(&self) -> Option<Timestamp> {
        self.trouble.as_ref().map(|trouble| trouble.since)
    }

    pub(super) fn relaunches(&self) -> u32 {
        self.tries.relaunches
    }

    pub(super) fn deaths(&self) -> Deaths {
        self.tries.deaths
    }

    /// Whether it has given up, and is trying nothing until its next probe.
    pub(super) fn awaits_probe(&self) -> bool {
        matches!(self.trouble, Some(Trouble { gave_up: true, stage: Stage::Retry { .. }, .. }))
    }

    /// Whether a turn is worth running only to see that one can. After a crash it is not: the next
    /// real work will show that.
    pub(super) fn needs_probe(&self) -> bool {
        self.trouble.as_ref().is_some_and(|trouble| {
            trouble.gave_up || trouble.stage != Stage::Answering && trouble.cause != Cause::Crash
        })
    }

    /// The fault, as a hold that ends at `wake`.
    pub(super) fn hold(&self, wake: Wake, owner: &Owner, step: &Step) -> Option<Hold> {
        let Trouble { cause, detail, since, stage, gave_up, remains } = self.trouble.as_ref()?;
        let next = match (wake, stage) {
            (Wake::At(time), _) if *gave_up => format!("the next probe is at {}", time.in_words()),
            (Wake::At(time), Stage::Relaunch) => format!("it is relaunched at {}", time.in_words()),
            (
                Wake::At(time),
                Stage::Retry { .. } | Stage::Compact | Stage::Confirm | Stage::Answering,
            ) => format!("it tries again at {}", time.in_words()),
            (Wake::OnEvent, _)
                if step.account.canary().is_some_and(|canary| *canary != owner.name) =>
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

    /// Keeps the fault on show in place of `status` until the model answers, because a remedy that
    /// is under way may not work.
    pub(super) fn unless_healed(
        &self,
        status: Status,
        one_shot: bool,
        owner: &Owner,
        step: &mut Step,
    ) -> Status {
        if let Status::Held(obstacle) = &status
            && matches!(obstacle.kind, Reason::Dialog | Reason::InUse | Reason::Unreadable)
            && let Some(Trouble { gave_up: true, detail, since, .. }) = &self.trouble
        {
            // A person has been told of the fault, and what they do in the pane is no new incident.
            let (since, detail) = (*since, format!("{detail}; and now {}", obstacle.detail));
            let (kind, wake) = (Reason::GaveUp, Wake::OnEvent);
            return Status::Held(Hold { kind, detail, since, wake, escalates_at: since });
        }
        // The worker's own error is the older part of the same incident, which must not seem to pass.
        if let Status::Held(Hold { kind: Reason::UnknownError, wake, .. }) = status
            && let Some(own) = self.hold(wake, owner, step)
        {
            return Status::Held(own);
        }
        let looks_well = match &status {
            Status::Idle | Status::Working => true,
            Status::Held(hold) => matches!(hold.kind, Reason::Starting | Reason::Replacing),
            Status::Unchanged => false,
        };
        // A command has no answer to wait for, and its next turn may be a long time coming.
        let unproven = self.needs_probe() && (!one_shot || self.gave_up_on().is_some());
        if !looks_well || !unproven {
            return status;
        }
        // The hold that is hidden still needs its timer, in case the agent never starts or exits.
        if let Status::Held(Hold { wake: Wake::At(time), .. }) = status {
            step.alarm.set(time);
        }
        let wake = match self.trouble {
            Some(Trouble { stage: Stage::Retry { at }, .. }) if at > step.now() => Wake::At(at),
            Some(_) | None => Wake::OnEvent,
        };
        self.hold(wake, owner, step).map_or(status, Status::Held)
    }
}

/// The faults.
impl Healing {
    /// A turn failed for a `cause` that the API gave.
    pub(super) fn turn_failed(
        &mut self,
        cause: Cause,
        detail: &str,
        owner: &Owner,
        step: &mut Step,
    ) {
        let wait = backoff(step.spec.heal.backoff, self.tries.retries, LONGEST_RETRY, step.noise);
        let stage = match cause {
            Cause::Login | Cause::Crash => Stage::Relaunch,
            Cause::Overload | Cause::Error => Stage::Retry { at: step.now() + wait },
            Cause::Model | Cause::Stall | Cause::Context => Stage::Confirm,
        };
        let earlier = if self.cause() == Some(cause) { self.tries.retries } else { 0 };
        self.tries.retries = earlier.saturating_add(1);
        self.enter(cause, detail, stage, owner, step);
    }

    /// Whether retries in place have run out. If so, the next agent has them all again.
    pub(super) fn use_up_retries(&mut self) -> bool {
        let used_up = self.tries.retries > ERROR_RETRIES;
        if used_up {
            self.tries.retries = 0;
        }
        used_up
    }

    pub(super) fn crashed(
        &mut self,
        how: &str,
        remains: Option<Remains>,
        owner: &Owner,
        step: &mut Step,
    ) {
        self.enter(Cause::Crash, how, Stage::Relaunch, owner, step).remains = remains;
        let (now, heal, deaths) = (step.now(), &step.spec.heal, self.tries.deaths);
        let earlier = if now < deaths.expire_at { deaths.count } else { 0 };
        // The hour is counted from the latest time at which the next agent is started.
        let expire_at = now + heal.cooldown.max(heal.probe_every) + HOUR;
        self.tries.deaths = Deaths { count: earlier.saturating_add(1), expire_at };
    }

    pub(super) fn stalled(
        &mut self,
        detail: &str,
        one_shot: bool,
        owner: &Owner,
        step: &mut Step,
    ) -> StallRemedy {
        self.tries.stalls = self.tries.stalls.saturating_add(1);
        self.enter(Cause::Stall, detail, Stage::Confirm, owner, step);
        match self.tries.stalls {
            1 if !one_shot => StallRemedy::Interrupt,
            ..=2 => StallRemedy::Relaunch,
            3 => StallRemedy::FreshConversation,
            4.. => StallRemedy::GiveUp,
        }
    }

    pub(super) fn overflowed(
        &mut self,
        detail: &str,
        owner: &Owner,
        step: &mut Step,
    ) -> OverflowRemedy {
        self.tries.overflows = self.tries.overflows.saturating_add(1);
        self.tries.replies_since_overflow = 0;
        self.enter(Cause::Context, detail, Stage::Confirm, owner, step);
        match self.tries.overflows {
            ..=1 => {
                self.set_stage(Stage::Compact);
                OverflowRemedy::Compact
            }
            2 => OverflowRemedy::FreshConversation,
            3.. => OverflowRemedy::NoneLeft,
        }
    }

    fn enter(
        &mut self,
        cause: Cause,
        detail: &str,
        stage: Stage,
        owner: &Owner,
        step: &mut Step,
    ) -> &mut Trouble {
        let (now, gave_up) = (step.now(), self.gave_up_on().is_some());
        // A fault that recurs before the model has answered is the same fault, and keeps its start.
        // Each crash is a new one.
        let ongoing = self.trouble.take().filter(|old| {
            gave_up || old.cause == cause && cause != Cause::Crash && old.stage != Stage::Answering
        });
        let since = ongoing.map_or(now, |trouble| trouble.since);
        let stage =
            if gave_up { Stage::Retry { at: now + step.spec.heal.probe_every } } else { stage };
        // A worker with a fault of its own cannot test the account, unless the fault is its login.
        if cause != Cause::Login {
            step.account.stand_down(&owner.name);
        }
        let detail = quote(detail);
        self.trouble.insert(Trouble { cause, detail, since, stage, gave_up, remains: None })
    }
}

/// The remedies.
impl Healing {
    /// Chooses the next remedy, and counts it as spent. Call it only between turns.
    pub(super) fn next_remedy(&mut self, owner: &Owner, step: &mut Step) -> Due {
        let Some(&Trouble { cause, stage, gave_up, .. }) = self.trouble.as_ref() else {
            return Due::Nothing;
        };
        let needs_login = cause == Cause::Login;
        if needs_login
            && matches!(stage, Stage::Relaunch | Stage::Retry { .. })
            && !step.account.reserve_login(&owner.name)
        {
            return Due::Wait(Wake::OnEvent);
        }
        let (now, heal) = (step.now(), &step.spec.heal);
        match stage {
            Stage::Confirm | Stage::Answering => return Due::Nothing,
            Stage::Compact => return Due::Compact,
            Stage::Retry { at } if !step.alarm.reached(at) => return Due::Wait(Wake::At(at)),
            Stage::Retry { .. } => {
                let remedy = if gave_up { "probing" } else { "retrying in place" };
                owner.record(Kind::WorkerRemedy, remedy, step.log);
            }
            Stage::Relaunch => {
                match verdict(self.tries.relaunches, self.tries.last_relaunch, heal, now) {
                    Verdict::GiveUp => {
                        self.give_up(owner, step);
                        return Due::Wait(Wake::At(now + heal.probe_every));
                    }
                    Verdict::CoolDown { until } => return Due::Wait(Wake::At(until)),
                    Verdict::Relaunch => {
                        self.tries.relaunches += 1;
                        self.tries.last_relaunch = Some(now);
                        let remedy = format!(
                            "relaunch {} of {}",
                            self.tries.relaunches, heal.max_relaunches
                        );
                        owner.record(Kind::WorkerRemedy, remedy, step.log).with("cause", cause);
                    }
                }
            }
        }
        self.mark_applied();
        if needs_login { Due::NewLogin } else { Due::Nothing }
    }

    /// The remedy has been applied, and the next turn will show whether it worked.
    pub(super) fn mark_applied(&mut self) {
        self.set_stage(Stage::Confirm);
    }

    /// A new agent has come unasked, which is as good as the remedy that was awaited. It counts as
    /// a relaunch, since a script may be starting one that keeps dying. Returns whether there is a fault.
    pub(super) fn take_back(&mut self) -> bool {
        if self.trouble.is_some() {
            self.tries.relaunches = self.tries.relaunches.saturating_add(1);
        }
        self.mark_applied();
        self.trouble.is_some()
    }

    /// A fresh conversation is tried at once, so no remedy is left for the next overflow.
    pub(super) fn compaction_failed(&mut self) {
        self.mark_applied();
        self.tries.overflows = 2;
    }

    pub(super) fn give_up(&mut self, owner: &Owner, step: &mut Step) {
        let Some(trouble) = &mut self.trouble else { return };
        trouble.stage = Stage::Retry { at: step.now() + step.spec.heal.probe_every };
        if !std::mem::replace(&mut trouble.gave_up, true) {
            owner
                .record(Kind::WorkerGaveUp, format!("gave up: {}", trouble.detail), step.log)
                .account(&step.account.name)
                .with("cause", trouble.cause);
        }
        if trouble.cause == Cause::Login {
            step.close_gate(Barrier::LoginLost, &trouble.detail, &owner.name);
        }
    }

    /// Cuts short any wait for a remedy.
    pub(super) fn try_now(&mut self, now: Timestamp) {
        self.skip_cooldown();
        if let Some(Trouble { stage: Stage::Retry { at }, .. }) = &mut self.trouble {
            *at = now.min(*at);
        }
    }

    pub(super) fn retry_no_sooner(&mut self, time: Timestamp) {
        if let Some(Trouble { stage: Stage::Retry { at }, .. }) = &mut self.trouble {
            *at = time.max(*at);
        }
    }

    pub(super) fn skip_cooldown(&mut self) {
        self.tries.last_relaunch = None;
    }

    fn set_stage(&mut self, stage: Stage) {
        if let Some(trouble) = &mut self.trouble {
            trouble.stage = stage;
        }
    }
}

/// The signs that the fault has passed, or was not the worker's.
impl Healing {
    /// The overflows of one task are not held against the next.
    pub(super) fn task_claimed(&mut self) {
        self.tries.overflows = 0;
    }

    /// A task was set aside for the deaths, so the worker gets one more relaunch, at once. That
    /// happens only once between good turns, or a broken agent would set a whole queue aside.
    pub(super) fn excuse_deaths(&mut self, heal: &Heal) {
        if !std::mem::replace(&mut self.tries.excused, true) {
            self.tries.relaunches =
                self.tries.relaunches.min(heal.max_relaunches.saturating_sub(1));
            self.skip_cooldown();
        }
    }

    /// A task failed for not fitting in the model's context, which is no fault of the worker.
    pub(super) fn excuse_overflow(&mut self) {
        self.trouble.take_if(|trouble| !trouble.gave_up);
    }

    pub(super) fn model_answered(&mut self) {
        self.set_stage(Stage::Answering);
        let replies = self.tries.replies_since_overflow.saturating_add(1);
        self.tries.replies_since_overflow = replies.min(REPLIES_THAT_FIT);
        if replies >= REPLIES_THAT_FIT {
            self.tries.overflows = 0;
        }
        if self.cause() == Some(Cause::Overload) {
            self.tries.retries = 0;
        }
    }

    /// The one thing that heals a worker.
    pub(super) fn good_turn(&mut self, owner: &Owner, step: &mut Step) {
        if let Some(Trouble { cause, since, .. }) = std::mem::take(self).trouble {
            let after = span_in_words(step.now().since(since));
            let message = format!("a real turn succeeded, {after} after the {cause} fault");
            owner
                .record(Kind::WorkerHealed, message, step.log)
                .account(&step.account.name)
                .with("cause", cause)
                .with("since", since);
        }
    }
}

mirror!(struct Healing = stored::Healing { trouble?, tries });
mirror!(struct Trouble = stored::Trouble { cause, detail, since, stage, gave_up, remains });
mirror!(enum Stage = stored::Stage { Relaunch, Retry { at }, Compact, Confirm, Answering });
mirror!(struct Tries = stored::Tries {
    relaunches, last_relaunch, retries, stalls, overflows, replies_since_overflow, excused, deaths
});
mirror!(struct Deaths = stored::Deaths { count, expire_at });

#[cfg(test)]
mod tests {
    use super::*;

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
