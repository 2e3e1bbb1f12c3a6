//! Nights, reserves, hours and assumptions: who sets them, and the invariant that no task starts outside them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use reveille_api::{Command, Subject};
use reveille_core::hours::Hours;
use reveille_core::night::NightTerms;
use reveille_core::task::Decision;
use reveille_core::time::{HOUR, MINUTE};
use reveille_core::usage::Reserve;
use reveille_core::{Event, Kind, Settings, TaskId, TaskState, Timestamp, Usd, WorkerName};
use reveille_engine::Input;
use reveille_store::Page;

use crate::breach::{Result, ensure};
use crate::world::World;

/// The hours of an account that has any: from 20:00 until 14:00 on the next day, in UTC.
const HOURS: (u32, u32) = (20, 14);

/// A fifth of the storms have terms. Those of them that land work in git have stacks too.
pub(crate) fn are_in(seed: u64) -> bool {
    seed % 5 == 4
}

pub(crate) fn vary(settings: &mut Settings, rng: &mut Rng) {
    for account in settings.accounts.values_mut() {
        let hours = Hours::new(&format!("{}:00-{}:00", HOURS.0, HOURS.1), Some("UTC")).unwrap();
        account.hours = rng.bool().then_some(hours);
        account.leave = rng.bool().then(|| reserve(rng));
    }
    for queue in settings.queues.values_mut().filter(|queue| queue.repo.is_some()) {
        (queue.stack, queue.review) = (true, rng.u8(..3) > 0);
        // One worker could not finish all of the chains before the calm ends.
        queue.prefer.clear();
    }
}

fn reserve(rng: &mut Rng) -> Reserve {
    rng.u8(10..60).try_into().unwrap()
}

/// An account's weekly window, as its vendor counts it. A week is shorter here.
#[derive(Clone, Debug, Default)]
pub(crate) struct Meter {
    used_percent: u8,
    resets_at: Timestamp,
    /// What each worker's agent has last shown of this window.
    shown: BTreeMap<WorkerName, u8>,
}

impl Meter {
    /// Counts a turn of a worker whose agent shows the result.
    pub(crate) fn count_turn(
        &mut self,
        worker: &WorkerName,
        now: Timestamp,
        rng: &mut Rng,
    ) -> (u8, Timestamp) {
        if self.resets_at <= now {
            // Agents give it in whole seconds.
            let resets_at = (now + HOUR * rng.u32(2..12)).as_millis() / 1000 * 1000;
            *self = Self { resets_at: Timestamp::from_millis(resets_at), ..Self::default() };
        }
        self.used_percent = (self.used_percent + rng.u8(..12)).min(99);
        self.shown.insert(worker.clone(), self.used_percent);
        (self.used_percent, self.resets_at)
    }
}

/// What the log has said of the terms, up to the event `read`.
#[derive(Default)]
pub(crate) struct TermsLedger {
    read: u64,
    night: Option<NightTerms>,
    spent: Usd,
    /// The tasks that wait to start, and those of them that did so when a night ended.
    waiting: BTreeSet<TaskId>,
    left: BTreeSet<TaskId>,
    /// The tasks with an assumption that no person has seen.
    assuming: BTreeSet<TaskId>,
}

impl World {
    /// Does one thing that people do about nights and assumptions.
    pub(crate) fn set_terms(&mut self) {
        let rng = &mut self.rng;
        let command = match rng.u8(..8) {
            ..2 => {
                let until = self.now + MINUTE * rng.u32(10..400) * self.weather.stretch.min(16);
                let (leave, spend) =
                    (rng.bool().then(|| reserve(rng)), rng.bool().then(|| 3.0.into()));
                Command::BeginNight {
                    terms: NightTerms { until, leave, spend },
                    usage: BTreeMap::new(),
                }
            }
            2 => Command::EndNight,
            3.. => {
                let Some(task) = self.terms.as_ref().and_then(|terms| terms.assuming.last()) else {
                    return;
                };
                let decision =
                    if rng.bool() { Decision::Approve } else { Decision::Answer("No.".to_owned()) };
                Command::Decide { subject: Subject::Task(*task), decision }
            }
        };
        self.order(command);
    }

    /// For the calm, in which every worker must come to be idle.
    pub(crate) fn lift_terms(&mut self) {
        self.order(Command::EndNight);
        if self
            .settings
            .accounts
            .values()
            .any(|account| account.hours.is_some() || account.leave.is_some())
        {
            self.settings
                .accounts
                .values_mut()
                .for_each(|account| (account.hours, account.leave) = (None, None));
            for host in &mut self.hosts {
                host.inputs
                    .push(Input::Reload { ticket: 0, settings: host.share_of(&self.settings) });
            }
        }
    }

    /// It follows each step, so that all that agents have shown came before the events that it reads.
    pub(crate) fn check_terms(&mut self) -> Result {
        let Some(mut terms) = self.terms.take() else { return Ok(()) };
        let events =
            self.read().events(&Page::After { seq: terms.read, limit: usize::MAX }.into()).unwrap();
        for (seq, event) in events {
            terms.read = seq;
            self.check_against_terms(&event, &mut terms)?;
        }
        self.terms = Some(terms);
        Ok(())
    }

    fn check_against_terms(&mut self, event: &Event, terms: &mut TermsLedger) -> Result {
        let (id, summary) = (event.task.unwrap_or(TaskId(0)), &mut self.ledger.summary);
        if let Some(state) =
            event.detail("state").filter(|_| event.kind.as_str().starts_with("task."))
        {
            terms.waiting.remove(&id);
            terms
                .waiting
                .extend(matches!(state, TaskState::Queued | TaskState::Blocked).then_some(id));
        }
        match event.kind {
            Kind::NightBegan => {
                let [until, leave, spend] = ["until", "leave", "spend_usd"];
                let new = NightTerms {
                    until: event.detail(until).unwrap(),
                    leave: event.detail(leave),
                    spend: event.detail(spend),
                };
                if terms.night.replace(new).is_none() {
                    terms.spent = Usd::ZERO;
                }
            }
            Kind::NightEnded => {
                let has_run_out = terms.night.take().is_some_and(|night| night.until <= event.at);
                terms.left.extend(terms.waiting.iter().filter(|_| has_run_out));
                summary.nights += u64::from(has_run_out);
            }
            Kind::TurnEnded => terms.spent += event.detail("cost_usd").unwrap(),
            Kind::TaskQueued | Kind::TaskBlocked if event.message.contains("a person") => {
                _ = terms.left.remove(&id)
            }
            Kind::WorkerState => summary.reserves += u64::from(event.details["hold"] == "reserve"),
            Kind::WorkerReported
                if event.message.starts_with("assumes") && event.task.is_some() =>
            {
                terms.assuming.insert(id);
            }
            Kind::TaskSettled
                if ["approved", "answered", "confirmed"]
                    .iter()
                    .any(|word| event.message.contains(word)) =>
            {
                terms.assuming.remove(&id);
            }
            Kind::TaskDone => {
                ensure(
                    !terms.assuming.remove(&id) || event.details.contains_key("review_of"),
                    || format!("task {id} is done on an assumption that nobody has seen"),
                )?;
            }
            Kind::TaskClaimed => {
                return self.check_start(id, event.worker.as_ref().unwrap(), event.at, terms);
            }
            _ => {}
        }
        Ok(())
    }

    fn check_start(
        &self,
        id: TaskId,
        worker: &WorkerName,
        at: Timestamp,
        terms: &TermsLedger,
    ) -> Result {
        let outside = |what: &str| format!("task {id} starts on {worker} {what}");
        let (account, night) =
            (self.settings.account(&self.settings.workers[worker].account), terms.night);
        ensure(!terms.left.contains(&id) && night.is_none_or(|night| at < night.until), || {
            outside("after its night")
        })?;
        let is_spent = night.and_then(|night| night.spend).is_some_and(|most| terms.spent >= most);
        ensure(!is_spent, || outside("with the night's money spent"))?;
        let time_of_day = at.since(at.midnight());
        let is_off =
            account.hours.is_some() && (HOUR * HOURS.1..HOUR * HOURS.0).contains(&time_of_day);
        ensure(!is_off, || outside("off hours"))?;
        let reserve = night.and_then(|night| night.leave).or(account.leave).unwrap_or_default();
        let meter = self.vendors[self.holders[worker].account].meter.as_ref().unwrap();
        let counts = meter.resets_at > night.map_or(at, |night| night.until);
        let is_low = meter.shown.get(worker).is_some_and(|used| 100 - used < reserve.percent());
        ensure(!(counts && is_low), || outside("within the reserve"))
    }
}
