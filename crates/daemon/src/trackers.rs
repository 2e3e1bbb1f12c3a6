//! Polling trackers, each on a thread of its own, and giving each the rest that it asks for.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use reveille_config::Config;
use reveille_core::SourceName;
use reveille_core::errand::Outcome;
use reveille_core::source::{Outage, Synced, Upkeep};
use reveille_core::time::HOUR;
use reveille_engine::Input;
use reveille_trackers::Poller;

use crate::now;
use crate::run::{Inbox, Message};

#[derive(Default)]
pub(crate) struct Trackers {
    /// Each is kept, for what it knows to be unchanged.
    pollers: BTreeMap<SourceName, Arc<Mutex<Poller>>>,
    rests: Rests,
}

impl Trackers {
    pub(crate) fn rests(&self) -> Rests {
        self.rests.clone()
    }

    pub(crate) fn sync(
        &mut self,
        source: SourceName,
        upkeep: Upkeep,
        config: Arc<Config>,
        inbox: Inbox,
    ) {
        self.pollers.retain(|name, _| config.trackers.contains_key(name));
        let (poller, rests) =
            (self.pollers.entry(source.clone()).or_default().clone(), self.rests());
        std::thread::spawn(move || {
            let synced = match (config.trackers.get(&source), rests.of(&source)) {
                (None, _) => Synced::from(Outage::from("it has left the config".to_owned())),
                (Some(_), Some(rest)) => Synced::from(rest),
                (Some(tracker), None) => {
                    let synced = lock(&poller).sync(tracker, &upkeep);
                    synced.outage.iter().for_each(|outage| rests.note(&source, outage));
                    synced
                }
            };
            inbox.blocking_send(Message::Input(Input::Synced { source, synced })).ok();
        });
    }
}

/// The rate limits that are being waited out. Polls and claims share them, as they share a token.
#[derive(Clone, Default)]
pub(crate) struct Rests(Arc<Mutex<BTreeMap<SourceName, Outage>>>);

impl Rests {
    /// Runs the errand that makes a claim, unless its tracker has asked for a rest.
    pub(crate) fn claim(
        &self,
        source: &SourceName,
        errand: impl FnOnce() -> Option<Outcome>,
    ) -> Option<Outcome> {
        if let Some(rest) = self.of(source) {
            return Some(Outcome::Hindered(rest.why));
        }
        let outcome = errand()?;
        let Outcome::Limited { why, until } = outcome else { return Some(outcome) };
        self.note(source, &Outage { why: why.clone(), until: Some(until) });
        Some(Outcome::Hindered(why))
    }

    fn of(&self, source: &SourceName) -> Option<Outage> {
        lock(&self.0).get(source).filter(|rest| rest.until > Some(now())).cloned()
    }

    /// No limit of GitHub's lasts over an hour, so a later end is a mistake in somebody's clock.
    fn note(&self, source: &SourceName, outage: &Outage) {
        if let Some(until) = outage.until {
            let rest = Outage { why: outage.why.clone(), until: Some(until.min(now() + HOUR)) };
            lock(&self.0).insert(source.clone(), rest);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use reveille_core::Timestamp;

    use super::*;

    #[test]
    fn a_limit_that_one_claim_meets_stops_all_calls_to_that_tracker_until_it_ends() {
        let (rests, [a, b]) = (Rests::default(), ["a", "b"].map(SourceName::from));
        let limited = |until| move || Some(Outcome::Limited { why: "slow down".into(), until });
        let hindered = Some(Outcome::Hindered("slow down".into()));

        assert_eq!(rests.claim(&a, limited(now() + HOUR)), hindered);
        assert_eq!(rests.claim(&b, limited(Timestamp::default())), hindered);

        assert_eq!(rests.claim(&a, || Some(Outcome::Claimed)), hindered);
        assert_eq!(rests.claim(&b, || Some(Outcome::Claimed)), Some(Outcome::Claimed));
        assert!(rests.of(&a).is_some() && rests.of(&b).is_none());
    }
}
