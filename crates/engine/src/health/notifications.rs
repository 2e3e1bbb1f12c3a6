//! The notifications that have still to get through. Each is stored in the step that makes it due.

use std::collections::BTreeSet;
use std::time::Duration;

use reveille_core::health::{Finding, Severity};
use reveille_core::record::Record;
use reveille_core::settings::Route;
use reveille_core::text::{counted, quote};
use reveille_core::time::{DAY, MINUTE, SECOND, backoff};
use reveille_core::{Event, Kind, Log, Settings, Timestamp};
use reveille_store::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::incidents;
use crate::fact::{self, OwnFact};
use crate::input::Throttled;
use crate::transaction::Transaction;
use crate::{Effect, Failure};

const LONGEST_RETRY: Duration = MINUTE.saturating_mul(5);
/// A notification that a route refuses for this long, and this often, makes way for those behind it.
/// The count is for a machine that has been off for most of that time.
const GIVE_UP_AFTER: (Duration, u32) = (DAY, 20);
/// Any burst meets a service's rate limit. A wait this short, this few times, is not a failure, and
/// to report it as one would only send the service more.
const USUAL_THROTTLING: (Duration, u32) = (MINUTE, 3);
const MOST_NOTICES: usize = 1000;

pub(crate) struct Notifications {
    outbox: OwnFact<Outbox>,
    /// The ids of those that the daemon is trying now.
    sending: BTreeSet<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Outbox {
    /// Oldest first. Each route sends one at a time, so that "cleared" never overtakes its incident.
    notices: Vec<Notice>,
    last_notice: u64,
    /// How many found the outbox full, and have yet to be told of.
    overflow: u64,
}

impl Record for Outbox {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Notice {
    id: u64,
    route: Route,
    payload: Value,
    since: Timestamp,
    due: Timestamp,
    failures: u32,
    error: Option<String>,
}

impl Outbox {
    pub(crate) fn unsent(&self) -> u64 {
        self.notices.len() as u64 + self.overflow
    }

    /// The last error of each route whose notifications are not getting through.
    pub(crate) fn failing_routes(&self) -> Vec<(String, String)> {
        let failing = |notice: &Notice| Some((notice.route.to_string(), notice.error.clone()?));
        self.notices.iter().filter_map(failing).collect()
    }
}

impl Notifications {
    pub(crate) fn load(tx: &Transaction) -> Result<Self> {
        Ok(Self { outbox: OwnFact::load(fact::OUTBOX, tx)?, sending: BTreeSet::new() })
    }

    pub(crate) fn enqueue(&mut self, seq: u64, event: Event, routes: &[Route]) {
        let (outbox, since) = (&mut *self.outbox, event.at);
        if outbox.notices.len() + routes.len() > MOST_NOTICES {
            outbox.overflow += 1;
            return;
        }
        let payload =
            serde_json::to_value(reveille_api::view::Event { seq, event }).unwrap_or_default();
        for &route in routes {
            outbox.last_notice += 1;
            let (id, payload) = (outbox.last_notice, payload.clone());
            outbox.notices.push(Notice {
                id,
                route,
                payload,
                since,
                due: since,
                failures: 0,
                error: None,
            });
        }
    }

    /// Once there is room again, logs one incident for all that found the outbox full.
    pub(crate) fn report_overflow(&mut self, settings: &Settings, log: &mut Log) {
        if self.outbox.overflow == 0 || self.outbox.notices.len() > MOST_NOTICES / 2 {
            return;
        }
        let lost = counted(std::mem::take(&mut self.outbox.overflow), "notification");
        let problem =
            format!("{lost} could not be sent, because {MOST_NOTICES} were waiting already");
        let finding = Finding::new(Severity::Warning, "notify-overflow", "notify", problem)
            .fix("reveille inbox has what still needs you, and reveille events --kind incident.opened has all");
        incidents::open(&finding, settings, log);
    }

    /// Follows a new config: what waits goes at once, by the routes that there now are.
    pub(crate) fn reroute(&mut self, routes: &[Route], now: Timestamp) {
        let Some(&first) = routes.first() else { return self.outbox.notices.clear() };
        for notice in &mut self.outbox.notices {
            notice.due = now;
            if !routes.contains(&notice.route) {
                (notice.route, notice.error) = (first, None);
            }
        }
    }

    /// The first notice of each route, unless it is on its way.
    fn next_of_each_route(&self) -> impl Iterator<Item = &Notice> {
        let first =
            |route: &Route| self.outbox.notices.iter().find(|notice| notice.route == *route);
        Route::ALL.iter().filter_map(first).filter(|notice| !self.sending.contains(&notice.id))
    }

    pub(crate) fn send_due(&mut self, tx: &mut Transaction) {
        let due: Vec<Notice> =
            self.next_of_each_route().filter(|notice| notice.due <= tx.now()).cloned().collect();
        for Notice { id, route, payload, .. } in due {
            self.sending.insert(id);
            tx.emit(Effect::Notify { notice: id, route, payload });
        }
    }

    pub(crate) fn delivered(&mut self, id: u64, result: Result<(), Failure>, log: &mut Log) {
        self.sending.remove(&id);
        let notices = &mut self.outbox.notices;
        let Some(index) = notices.iter().position(|notice| notice.id == id) else { return };
        let (now, notice) = (log.now(), &mut notices[index]);
        let (route, about) = (notice.route, notice.payload["seq"].clone());
        let mut record = |kind, message: String| {
            _ = log.record(kind, message).with("route", route).with("about", &about)
        };
        let Err(error) = result else {
            record(Kind::NotificationSent, format!("notified by {route}"));
            notices.remove(index);
            return;
        };
        let asked = error.downcast_ref::<Throttled>().map(|throttled| throttled.wait);
        let is_usual = asked.is_some_and(|wait| wait <= USUAL_THROTTLING.0)
            && notice.failures < USUAL_THROTTLING.1;
        let gives_up =
            now.since(notice.since) >= GIVE_UP_AFTER.0 && notice.failures >= GIVE_UP_AFTER.1;
        let wait =
            backoff(SECOND, notice.failures, LONGEST_RETRY, 0).max(asked.unwrap_or_default());
        (notice.due, notice.failures) = (now + wait, notice.failures.saturating_add(1));
        if is_usual {
            return;
        }
        let error = quote(&error.to_string());
        if notice.error.is_none() || gives_up {
            let next = if gives_up { "it is given up" } else { "it will be retried" };
            record(
                Kind::NotificationFailed,
                format!("notifying by {route} failed, and {next}: {error}"),
            );
        }
        notice.error = Some(error);
        if gives_up {
            notices.remove(index);
        }
    }

    pub(super) fn failing_routes(&self) -> Vec<(String, String)> {
        self.outbox.failing_routes()
    }

    pub(crate) fn rewrite_if_named(&mut self, name: &str) {
        self.outbox.rewrite_if_named(name);
    }

    pub(crate) fn save(&mut self, tx: &mut Transaction) -> Result<()> {
        self.outbox.save(tx)
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        self.next_of_each_route().map(|notice| notice.due).min()
    }
}
