//! The notifications that have still to get through.

use std::time::Duration;

use reveille_core::settings::Route;
use reveille_core::text::quote;
use reveille_core::time::{DAY, MINUTE, SECOND, backoff};
use reveille_core::{Event, Kind, Log, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Effect;

const LONGEST_RETRY: Duration = MINUTE.saturating_mul(5);
/// A notification that a route refuses for this long makes way for those behind it.
const GIVE_UP_AFTER: Duration = DAY;
const MOST_NOTICES: usize = 1000;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Alerts {
    /// Oldest first. Each route sends one at a time, so that "cleared" never overtakes its incident.
    notices: Vec<Notice>,
    last_notice: u64,
    #[serde(skip)]
    pub(crate) changed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct Notice {
    id: u64,
    route: Route,
    payload: Value,
    since: Timestamp,
    due: Timestamp,
    failures: u32,
    error: Option<String>,
    #[serde(skip)]
    sending: bool,
}

impl Alerts {
    pub(crate) fn enqueue(&mut self, seq: u64, event: &Event, routes: &[Route]) {
        let payload = serde_json::to_value(reveille_api::view::Event { seq, event: event.clone() })
            .unwrap_or_default();
        for route in routes.iter().copied().take(MOST_NOTICES.saturating_sub(self.notices.len())) {
            self.last_notice += 1;
            let (id, payload, since) = (self.last_notice, payload.clone(), event.at);
            self.notices.push(Notice {
                id,
                route,
                payload,
                since,
                due: since,
                failures: 0,
                error: None,
                sending: false,
            });
        }
    }

    /// Follows a new config: what waits goes at once, by the routes that there now are.
    pub(crate) fn reroute(&mut self, routes: &[Route], now: Timestamp) {
        self.changed = true;
        self.notices.retain_mut(|notice| {
            notice.due = now;
            if !routes.contains(&notice.route) {
                (notice.route, notice.error) =
                    (routes.first().copied().unwrap_or(notice.route), None);
            }
            !routes.is_empty()
        });
    }

    pub(crate) fn send_due(&mut self, now: Timestamp, effects: &mut Vec<Effect>) {
        for route in Route::ALL {
            let first = self.notices.iter_mut().find(|notice| notice.route == *route);
            if let Some(notice) = first.filter(|notice| !notice.sending && notice.due <= now) {
                notice.sending = true;
                effects.push(Effect::Notify {
                    notice: notice.id,
                    route: *route,
                    payload: notice.payload.clone(),
                });
            }
        }
    }

    pub(crate) fn delivered(&mut self, id: u64, result: Result<(), String>, log: &mut Log) {
        let Some(index) = self.notices.iter().position(|notice| notice.id == id) else { return };
        let (now, notice) = (log.now(), &mut self.notices[index]);
        let (route, about) = (notice.route, notice.payload["seq"].clone());
        self.changed = true;
        let Err(error) = result else {
            log.record(Kind::NotificationSent, format!("notified by {route}"))
                .with("route", route)
                .with("about", about);
            self.notices.remove(index);
            return;
        };
        let abandoned = now.since(notice.since) >= GIVE_UP_AFTER;
        if notice.error.is_none() || abandoned {
            let next = if abandoned { "it is given up" } else { "it will be retried" };
            log.record(
                Kind::NotificationFailed,
                format!("notifying by {route} failed, and {next}: {}", quote(&error)),
            )
            .with("route", route)
            .with("about", about);
        }
        notice.due = now + backoff(SECOND, notice.failures, LONGEST_RETRY, 0);
        (notice.failures, notice.error, notice.sending) =
            (notice.failures + 1, Some(quote(&error)), false);
        if abandoned {
            self.notices.remove(index);
        }
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        let firsts = Route::ALL
            .iter()
            .filter_map(|route| self.notices.iter().find(|notice| notice.route == *route));
        firsts.filter(|notice| !notice.sending).map(|notice| notice.due).min()
    }

    pub(crate) fn failing_routes(&self) -> Vec<(String, String)> {
        self.notices
            .iter()
            .filter_map(|notice| Some((notice.route.to_string(), notice.error.clone()?)))
            .collect()
    }
}
