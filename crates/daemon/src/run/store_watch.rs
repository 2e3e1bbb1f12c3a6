//! Looking for damage to the store, and telling a person when it takes no writes.
//!
//! These notifications cannot go by way of the store that they are about, so they are tried from
//! memory for as long as the daemon lives.

use std::sync::Arc;
use std::time::Duration;

use reveille_config::Config;
use reveille_core::Kind;
use reveille_engine::{Engine, Input};
use reveille_store::{Database, Error};
use serde_json::json;
use tokio::task::JoinSet;

use super::{Inbox, Message};
use crate::store::{Location, Writer};
use crate::{notify, now};

/// A store that is away for less than this is not worth waking anyone for.
const WORTH_TELLING: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct OutageNotices {
    /// Whether a person has been told of an outage that is not over, and that it needs them.
    told: Option<bool>,
    /// The last word about it, on its way by each route.
    sending: JoinSet<()>,
}

impl OutageNotices {
    pub(super) fn follow(&mut self, engine: &Engine<Writer>, config: &Arc<Config>) {
        let (kind, message) = match engine.outage() {
            Some(outage) => {
                let needs_a_person = outage.error.needs_a_person();
                let is_due = needs_a_person || now().since(outage.since) >= WORTH_TELLING;
                if !is_due || self.told >= Some(needs_a_person) {
                    return;
                }
                self.told = Some(needs_a_person);
                let why = &outage.error;
                (
                    Kind::IncidentOpened,
                    format!("store: nothing can be recorded, so no new work starts: {why}"),
                )
            }
            None if engine.store_is_sound() && self.told.take().is_some() => {
                (Kind::IncidentCleared, "store: cleared; it takes writes again".to_owned())
            }
            None => return,
        };
        let settings = &config.settings;
        let payload = json!({
            "seq": null, "at": now(), "kind": kind, "worker": null, "task": null, "message": message,
            "owner": settings.owner, "host": settings.host, "severity": "error", "check": "store", "subject": "store",
        });
        let insist = |route: &_| notify::insist(*route, payload.clone(), config.clone());
        self.sending = settings.routes.iter().map(insist).collect();
    }

    /// Gives a notification that is on its way a moment to arrive, before the daemon ends.
    pub(super) async fn finish(&mut self) {
        let all = std::mem::take(&mut self.sending).join_all();
        tokio::time::timeout(Duration::from_secs(1), all).await.ok();
    }
}

/// Reads the store through on a thread of its own, so that what is damaged is found now, and not
/// in the middle of the night when work reaches it.
pub(super) fn audit(location: Location, inbox: Inbox) {
    std::thread::spawn(move || {
        let read_through = || {
            let mut store = location.open_to_read()?;
            if let Database::Sqlite(file) = &store {
                file.check_pages()?;
            }
            reveille_engine::audit(&mut store)
        };
        let message = match read_through() {
            Ok(unreadable) if unreadable.is_empty() => return,
            Ok(unreadable) => Message::Input(Input::Unreadable(unreadable)),
            Err(error @ Error::Damaged(_)) => Message::StoreFailed(error),
            Err(error) => return tracing::warn!(%error, "the store could not be read through"),
        };
        inbox.blocking_send(message).ok();
    });
}
