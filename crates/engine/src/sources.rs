//! Keeping a queue and its tracker in step.
//!
//! Each listing is compared with the store: what is ready becomes a task, and a claim of ours whose
//! task has finished is settled. A listing shows all that is owed, so a crash leaves no claim stuck.

use std::collections::BTreeMap;

use reveille_core::limits::TASK_BYTES;
use reveille_core::record::{Record, Upgrade};
use reveille_core::settings::SourceSpec;
use reveille_core::source::{Claim, Condition, Item, Listing, Outage, Ready, Settlement};
use reveille_core::task::Terms;
use reveille_core::text::{clip, quote};
use reveille_core::time::HOUR;
use reveille_core::{Kind, Settings, SourceName, Task, TaskState, Timestamp};
use reveille_store::{Read, Result};
use serde::{Deserialize, Serialize};

use crate::fleet::Queue;
use crate::transaction::Transaction;
use crate::{Effect, fact};

#[derive(Default)]
pub(crate) struct Sources {
    polls: BTreeMap<SourceName, Poll>,
}

#[derive(Debug, Default)]
struct Poll {
    /// When the one that is under way began.
    began: Option<Timestamp>,
    next: Timestamp,
    /// A tracker's own request for a rest, which nothing brings forward.
    not_before: Timestamp,
    owed: Vec<Settlement>,
    has_answered: bool,
}

/// What the health checks need to know of each source.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Conditions {
    pub(crate) sources: BTreeMap<SourceName, Condition>,
}

impl Record for Conditions {
    const UPGRADES: &[Upgrade] = &[|fields| fact::nest(fields, "sources")];
}

impl Poll {
    fn due(&self) -> Option<Timestamp> {
        self.began.is_none().then_some(self.next.max(self.not_before))
    }
}

impl Sources {
    pub(crate) fn poll_soon(&mut self, source: &SourceName, now: Timestamp) {
        self.polls.get_mut(source).into_iter().for_each(|poll| poll.next = now);
    }

    pub(crate) fn poll_all_soon(&mut self, now: Timestamp) {
        self.polls.values_mut().for_each(|poll| poll.next = now);
    }

    pub(crate) fn poll(&mut self, settings: &Settings, tx: &mut Transaction) {
        let is_served = |name: &SourceName| !settings.projects.holds(name.as_str());
        self.polls.retain(|name, _| settings.sources.contains_key(name) && is_served(name));
        for (name, spec) in settings.sources.iter().filter(|(name, _)| is_served(name)) {
            let poll = self.polls.entry(name.clone()).or_default();
            if poll.due().is_some_and(|due| due <= tx.now()) {
                (poll.began, poll.next) = (Some(tx.now()), tx.now() + spec.every);
                tx.emit(Effect::Sync { source: name.clone(), settlements: poll.owed.clone() });
            }
        }
    }

    /// Takes the answer to a poll. `spec` is `None` if the source has left the config since.
    pub(crate) fn synced(
        &mut self,
        source: &SourceName,
        spec: Option<&SourceSpec>,
        listing: Option<Listing>,
        outage: Option<Outage>,
        queue: &mut Queue,
        tx: &mut Transaction,
    ) -> Result<()> {
        let Some(poll) = self.polls.get_mut(source) else { return Ok(()) };
        poll.has_answered = true;
        let (Some(began), Some(spec)) = (poll.began.take(), spec) else { return Ok(()) };
        let (now, Listing { ready, claims }) = (tx.now(), listing.unwrap_or_default());
        for item in ready {
            take_up(source, spec, item, began, queue, tx)?;
        }
        let (mut owed, mut stale) = (Vec::new(), Vec::new());
        for claim in claims {
            let is_ours =
                |task: &Task| task.claimants.iter().any(|name| name.as_str() == claim.holder);
            match task_for(tx.read(), source, &claim.id)?.0.filter(is_ours) {
                Some(task) => owed.extend(settlement(&task, claim)),
                None if now.since(claim.updated_at) >= spec.stale_after => stale.push(claim),
                None => {}
            }
        }

        if owed.iter().any(|settlement| !poll.owed.contains(settlement)) {
            poll.next = now;
        }
        poll.not_before =
            outage.as_ref().and_then(|outage| outage.until).unwrap_or_default().min(now + HOUR);
        let settled = std::mem::replace(&mut poll.owed, owed);
        for Settlement { id, close, .. } in settled.into_iter().filter(|_| outage.is_none()) {
            let how = if close { "closed" } else { "released" };
            tx.log.record(Kind::SourceSettled, format!("{id} is {how} in {source}"));
        }
        record_condition(source, outage, stale, tx)
    }

    /// Whether some tracker has yet to answer this daemon for the first time.
    pub(crate) fn are_unread(&self) -> bool {
        self.polls.values().any(|poll| !poll.has_answered)
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        self.polls.values().filter_map(Poll::due).min()
    }
}

fn record_condition(
    source: &SourceName,
    outage: Option<Outage>,
    stale: Vec<Claim>,
    tx: &mut Transaction,
) -> Result<()> {
    tx.update_fact(fact::SOURCES, |all: &mut Conditions, tx| {
        let condition = all.sources.entry(source.clone()).or_default();
        let down_since = condition.down.as_ref().map(|(since, _)| *since);
        let down = outage.map(|outage| (down_since.unwrap_or(tx.now()), quote(&outage.why)));
        match (down_since, &down) {
            (None, Some((_, why))) => {
                _ = tx.log.record(Kind::SourceDown, format!("source {source}: {why}"))
            }
            (Some(_), None) => {
                _ = tx.log.record(Kind::SourceBack, format!("source {source} answers again"))
            }
            (None, None) | (Some(_), Some(_)) => {}
        }
        *condition = Condition { down, stale };
        Ok(())
    })
}

/// An item that failed is not run again until a person retries it. One that is reopened is.
fn take_up(
    source: &SourceName,
    spec: &SourceSpec,
    item: Ready,
    listed_at: Timestamp,
    queue: &mut Queue,
    tx: &mut Transaction,
) -> Result<()> {
    match task_for(tx.read(), source, &item.id)? {
        (Some(task), _) if task.since >= listed_at => Ok(()),
        (Some(mut task), _) if task.state() != TaskState::Done => {
            let was = task.state();
            task.reinstate(&mut tx.log);
            if task.state() == was { Ok(()) } else { queue.save(&task, tx) }
        }
        (Some(_) | None, key) => {
            let terms = Terms {
                queue: spec.queue.clone(),
                priority: item.priority,
                item: Some(Item { source: source.clone(), id: item.id }),
                ..Terms::default()
            };
            queue.add(&clip(&item.text, TASK_BYTES), Some(&key), terms, tx).map(drop)
        }
    }
}

/// The latest task for an item, and the key for its next.
fn task_for(store: &dyn Read, source: &SourceName, id: &str) -> Result<(Option<Task>, String)> {
    let (mut latest, mut round) = (None, 1);
    loop {
        let key = format!("source {source} {id} {round}");
        match store.task_with_key(&key)? {
            Some(found) => (latest, round) = (Some(found), round + 1),
            None => return Ok((latest.map(|id| store.task(id)).transpose()?.flatten(), key)),
        }
    }
}

fn settlement(task: &Task, Claim { id, holder, .. }: Claim) -> Option<Settlement> {
    let place = task.work.as_ref().map(|work| match (&work.commit, work.landed) {
        (Some(commit), true) => format!(" It landed as {commit}."),
        (None, _) if task.state() == TaskState::Done => " It changed nothing.".to_owned(),
        (_, _) => format!(" Its work is on branch {}.", work.site.branch.name()),
    });
    let (place, result) = (
        place.unwrap_or_default(),
        quote(&reveille_secrets::redact(task.result().unwrap_or_default())),
    );
    let comment = format!("Reveille's task {} is {}.{place}\n{result}", task.id, task.state());
    task.state().is_finished().then(|| Settlement {
        id,
        holder,
        close: task.state() == TaskState::Done,
        comment,
    })
}
