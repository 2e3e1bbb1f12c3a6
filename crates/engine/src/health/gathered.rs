//! Telling a person of things that can come in their thousands: failed tasks, and questions.
//!
//! The first is told at once. While more keep coming, each notification waits twice as long as the
//! last, and covers all that have come in the meantime. All hosts share this record.

use std::time::Duration;

use reveille_core::health::{self, Finding, Severity, Survey};
use reveille_core::record::Record;
use reveille_core::text::{clip, counted};
use reveille_core::time::{MINUTE, SECOND, backoff};
use reveille_core::{Alarm, Event, Kind, Settings, TaskId, Timestamp};
use reveille_store::Result;
use serde::{Deserialize, Serialize};

use super::incidents;
use crate::fact;
use crate::transaction::Transaction;

const LONGEST_WAIT: Duration = MINUTE.saturating_mul(10);
/// One notification gives the reasons of this many failures, and counts the rest.
const NAMED: usize = 10;
const REASON_BYTES: usize = 200;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Gathered {
    /// The first few failures that nobody has been told of, with their reasons, and how many there are.
    failures: Vec<(TaskId, String)>,
    failure_count: u64,
    failure_pace: Pace,
    /// How many tasks waited beyond those that are told one by one, when that was last looked at.
    questions_told: u64,
    question_pace: Pace,
}

impl Record for Gathered {}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Pace {
    /// How many notifications there have been since the last quiet spell.
    told: u32,
    last_told_at: Timestamp,
}

impl Pace {
    /// Whether another may go now, in which case it is counted. If not, the alarm is set for it.
    fn allows(&mut self, alarm: &mut Alarm) -> bool {
        let now = alarm.now();
        if !(self.last_told_at..self.last_told_at + LONGEST_WAIT * 2).contains(&now) {
            self.told = 0;
        }
        let wait = |told| self.last_told_at + backoff(SECOND, told, LONGEST_WAIT, 0);
        let allowed = self.told.checked_sub(1).is_none_or(|told| alarm.reached(wait(told)));
        if allowed {
            *self = Self { told: self.told.saturating_add(1), last_told_at: now };
        }
        allowed
    }
}

/// Keeps the failures among `events` for the next review. One that a person ordered is no news, and
/// that of a review is told with the work that then waits for a person.
pub(crate) fn gather_failures(events: &[Event], tx: &mut Transaction) -> Result<()> {
    let is_news = |event: &&Event| {
        event.kind == Kind::TaskFailed
            && event.detail("by_order") != Some(true)
            && !event.details.contains_key("review_of")
    };
    let failures: Vec<&Event> = events.iter().filter(is_news).collect();
    if failures.is_empty() {
        return Ok(());
    }
    tx.update_fact(fact::GATHERED, |gathered: &mut Gathered, _| {
        gathered.failure_count += failures.len() as u64;
        let named = failures.iter().filter_map(|event| Some((event.task?, event.message.clone())));
        gathered.failures.extend(named.take(NAMED.saturating_sub(gathered.failures.len())));
        Ok(())
    })
}

impl Gathered {
    pub(super) fn tell(
        &mut self,
        survey: &Survey,
        settings: &Settings,
        alarm: &mut Alarm,
        tx: &mut Transaction,
    ) -> Result<()> {
        // The failures that hold a queue are told once, as that hold.
        let trips = || survey.queues.iter().filter_map(|queue| queue.trip.as_ref());
        let is_told = |(id, _): &mut (TaskId, _)| trips().any(|trip| trip.suspects.contains(id));
        if self.failure_count == self.failures.len() as u64 {
            self.failure_count -= self.failures.extract_if(.., is_told).count() as u64;
        }
        if let Some(&(first, _)) = self.failures.first()
            && self.failure_pace.allows(alarm)
        {
            let queue = tx.store.task(first)?.map(|task| task.terms.queue).unwrap_or_default();
            let finding = self.failure_finding(format!("queue {queue}"));
            incidents::open(&finding, settings, &mut tx.log).task(first);
            (self.failures, self.failure_count) = (Vec::new(), 0);
        }
        let unlisted = survey.unlisted_questions();
        if unlisted <= self.questions_told {
            self.questions_told = unlisted;
        } else if self.question_pace.allows(alarm) {
            self.questions_told = unlisted;
            health::unlisted_questions(survey)
                .iter()
                .for_each(|finding| _ = incidents::open(finding, settings, &mut tx.log));
        }
        Ok(())
    }

    fn failure_finding(&self, subject: String) -> Finding {
        let (problem, fix) = match &self.failures[..] {
            [(id, reason)] if self.failure_count == 1 => (
                format!("task {id} failed: {reason}"),
                format!("reveille retry {id} runs it again"),
            ),
            named => {
                let mut lines = vec![format!("{} failed.", counted(self.failure_count, "task"))];
                lines.extend(named.iter().map(|(id, reason)| {
                    format!("task {id} failed: {}", clip(reason, REASON_BYTES))
                }));
                let rest = self.failure_count.saturating_sub(named.len() as u64);
                lines.extend((rest > 0).then(|| format!("and {rest} more")));
                (
                    lines.join("\n"),
                    "reveille inbox lists them; reveille retry ID runs one again".to_owned(),
                )
            }
        };
        Finding::new(Severity::Warning, "failed", subject, problem).fix(fix)
    }
}
