//! One round with a tracker: renewing claims, settling them, and listing it.

use reveille_config::Tracker;
use reveille_core::source::{Settled, Synced, Upkeep};

use crate::{Client, Error, Result, open};

/// Keeps its client from round to round, so that GitHub is asked only for what has changed.
#[derive(Default)]
pub struct Poller {
    kept: Option<(Tracker, Box<dyn Client>)>,
}

impl Poller {
    pub fn sync(&mut self, tracker: &Tracker, upkeep: &Upkeep) -> Synced {
        let mut synced = Synced::default();
        if let Err(error) = self.client(tracker).and_then(|it| round(it, upkeep, &mut synced)) {
            synced.outage = Some(error.into());
        }
        synced
    }

    fn client(&mut self, tracker: &Tracker) -> Result<&dyn Client> {
        let kept = self.kept.take().filter(|(config, _)| config == tracker);
        let kept =
            kept.map_or_else(|| open(tracker).map(|client| (tracker.clone(), client)), Ok)?;
        let (_, client) = self.kept.insert(kept);
        client.refresh(tracker.variables()?)?;
        Ok(&**client)
    }
}

fn round(client: &dyn Client, upkeep: &Upkeep, synced: &mut Synced) -> Result<()> {
    // Trouble with one item must not stop the rest, unless the tracker has asked for a rest.
    let mut go_on_after = |error: Error| match error.retry_at() {
        Some(_) => Err(error),
        None => {
            synced.outage.get_or_insert(error.into());
            Ok(())
        }
    };
    for renewal in &upkeep.renewals {
        client.renew(renewal).or_else(&mut go_on_after)?;
    }
    for settlement in &upkeep.settlements {
        let id = settlement.id.clone();
        match client.settle(settlement) {
            Ok(settled) => synced.settled.push((id, settled)),
            Err(error) if error.is_refusal() => {
                synced.settled.push((id, Settled::Refused(error.to_string())));
            }
            Err(error) => go_on_after(error)?,
        }
    }
    synced.listing = Some(client.list()?);
    Ok(())
}
