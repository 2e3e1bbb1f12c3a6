//! Keeping a queue and its tracker in step.
//!
//! Each listing is compared with the store: what is ready becomes a task, or is an edit to one. A claim
//! of ours is renewed, and is settled once its task has finished. A listing shows all that is owed, so
//! a crash leaves no claim stuck.

use std::collections::BTreeMap;
use std::time::Duration;

use reveille_core::limits::TASK_BYTES;
use reveille_core::record::{Record, Upgrade};
use reveille_core::settings::SourceSpec;
use reveille_core::source::{
    Claim, Condition, Item, Listing, Outage, Ready, Renewal, Settled, Settlement, Synced,
    Unapproved, Upkeep, Version, is_holder,
};
use reveille_core::task::Terms;
use reveille_core::text::{clip, digest, quote};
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
    held: Vec<Renewal>,
    renew_every: Option<Duration>,
    /// When those that are `held` are next renewed.
    renew_at: Timestamp,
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

    fn begin(&mut self, spec: &SourceSpec, now: Timestamp) -> Upkeep {
        (self.began, self.next) = (Some(now), now + spec.every);
        let mut upkeep = Upkeep { renewals: Vec::new(), settlements: self.owed.clone() };
        if let Some(every) =
            self.renew_every.filter(|_| self.renew_at <= now && !self.held.is_empty())
        {
            (upkeep.renewals, self.renew_at) = (self.held.clone(), now + every);
        }
        upkeep
    }

    /// Takes what a listing calls for, and brings the next poll forward if that cannot wait for it.
    fn plan(&mut self, work: Outstanding, renew_every: Option<Duration>, now: Timestamp) {
        if work.owed.iter().any(|settlement| !self.owed.contains(settlement)) {
            self.next = now;
        }
        (self.owed, self.held, self.renew_every) = (work.owed, work.held, renew_every);
        match renew_every {
            Some(_) if !self.held.is_empty() => self.next = self.next.min(self.renew_at),
            // A worker may claim one at any moment, and only a listing shows that it has.
            Some(every) if work.has_waiting => self.next = self.next.min(now + every),
            Some(_) | None => {}
        }
    }
}

/// What one listing leaves to be done.
#[derive(Default)]
struct Outstanding {
    owed: Vec<Settlement>,
    held: Vec<Renewal>,
    /// Whether some item that is ready has a task that may start.
    has_waiting: bool,
    stale: Vec<Claim>,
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
                let upkeep = poll.begin(spec, tx.now());
                tx.emit(Effect::Sync { source: name.clone(), upkeep });
            }
        }
    }

    /// Takes the answer to a poll. `spec` is `None` if the source has left the config since.
    pub(crate) fn synced(
        &mut self,
        source: &SourceName,
        spec: Option<&SourceSpec>,
        Synced { settled, listing, outage }: Synced,
        queue: &mut Queue,
        tx: &mut Transaction,
    ) -> Result<()> {
        let Some(poll) = self.polls.get_mut(source) else { return Ok(()) };
        poll.has_answered = true;
        let (Some(began), Some(spec)) = (poll.began.take(), spec) else { return Ok(()) };
        let now = tx.now();
        poll.not_before =
            outage.as_ref().and_then(|outage| outage.until).unwrap_or_default().min(now + HOUR);
        let refused = record_settled(source, settled, tx);
        let Some(Listing { ready, claims, unapproved, renew_every }) = listing else {
            // What was owed may have been settled since, so it waits for a listing that shows it again.
            let has_waiting = true;
            poll.plan(Outstanding { has_waiting, ..Outstanding::default() }, poll.renew_every, now);
            return record_condition(source, outage, None, tx);
        };

        let mut work = Outstanding::default();
        for item in ready {
            let Some(task) = take_up(source, spec, &item, began, queue, tx)? else { continue };
            work.has_waiting |= !task.state().is_finished();
            // Its claim has lapsed, and another may take the item from under it.
            let holder = task.item_holder(item.version()).cloned();
            work.held.extend(holder.map(|worker| Renewal { id: item.id, worker }));
        }
        for claim in claims {
            let task = task_for(tx.read(), source, &claim.id)?.0;
            let mut claimants = task.iter().flat_map(|task| &task.claimants);
            match task.as_ref().zip(claimants.find(|name| is_holder(&claim.holder, name))) {
                Some((task, worker)) => {
                    if !task.state().is_finished() || refused.contains_key(&claim.id) {
                        work.held.push(Renewal { id: claim.id.clone(), worker: worker.clone() });
                    }
                    work.owed.extend(settlement(task, claim));
                }
                None if now.since(claim.updated_at) >= spec.stale_after => work.stale.push(claim),
                None => {}
            }
        }
        let seen =
            Seen { stale: std::mem::take(&mut work.stale), unapproved, refused, owed: &work.owed };
        record_condition(source, outage, Some(seen), tx)?;
        poll.plan(work, renew_every, now);
        Ok(())
    }

    /// Whether some tracker has yet to answer this daemon for the first time.
    pub(crate) fn are_unread(&self) -> bool {
        self.polls.values().any(|poll| !poll.has_answered)
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        self.polls.values().filter_map(Poll::due).min()
    }
}

/// Returns the refusals, by item.
fn record_settled(
    source: &SourceName,
    settled: Vec<(String, Settled)>,
    tx: &mut Transaction,
) -> BTreeMap<String, String> {
    let mut refused = BTreeMap::new();
    for (id, settled) in settled {
        let message = match settled {
            Settled::Closed => format!("{id} is closed in {source}"),
            Settled::Released => format!("{id} is released in {source}"),
            Settled::Reopened => format!("{id} has been reopened in {source}, so it is released"),
            Settled::NotOurs => continue,
            Settled::Refused(why) => {
                refused.insert(id, quote(&reveille_secrets::redact(&why)));
                continue;
            }
        };
        tx.log.record(Kind::SourceSettled, message);
    }
    refused
}

/// What a poll that got a listing has found for the health checks.
struct Seen<'a> {
    stale: Vec<Claim>,
    unapproved: Vec<Unapproved>,
    refused: BTreeMap<String, String>,
    owed: &'a [Settlement],
}

fn record_condition(
    source: &SourceName,
    outage: Option<Outage>,
    seen: Option<Seen>,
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
        condition.down = down;
        if let Some(Seen { stale, unapproved, refused, owed }) = seen {
            (condition.stale, condition.unapproved) = (stale, unapproved);
            // A refusal stands until its claim has gone, so a restart does not have it told twice.
            condition.refused.extend(refused);
            condition.refused.retain(|id, _| owed.iter().any(|settlement| settlement.id == *id));
        }
        Ok(())
    })
}

/// Returns the item's task. An item that failed is not run again until a person
/// retries it. One that is reopened is.
fn take_up(
    source: &SourceName,
    spec: &SourceSpec,
    item: &Ready,
    listed_at: Timestamp,
    queue: &mut Queue,
    tx: &mut Transaction,
) -> Result<Option<Task>> {
    match task_for(tx.read(), source, &item.id)? {
        // The listing may be older than what has happened to the task.
        (Some(task), _) if task.since >= listed_at => Ok(Some(task)),
        (Some(mut task), _) if task.state() != TaskState::Done => {
            let was = task.clone();
            follow_edits(&mut task, item, tx)?;
            task.reinstate(&mut tx.log);
            if task != was {
                queue.save(&task, tx)?;
            }
            Ok(Some(task))
        }
        (Some(_) | None, key) => {
            let terms = Terms {
                queue: spec.queue.clone(),
                priority: item.priority,
                item: Some(Item { source: source.clone(), id: item.id.clone() }),
                ..Terms::default()
            };
            let id = queue.add(&clip(&item.text, TASK_BYTES), Some(&key), terms, tx)?;
            let Some(mut task) = tx.store.task(id)? else { return Ok(None) };
            task.item_version = Some(item.version());
            queue.save(&task, tx).map(|()| Some(task))
        }
    }
}

fn follow_edits(task: &mut Task, item: &Ready, tx: &mut Transaction) -> Result<()> {
    let new = item.version();
    if !task.can_follow_item() || task.item_version == Some(new) {
        return Ok(());
    }
    let old = match task.item_version {
        Some(version) => version,
        None => Version {
            text: digest(tx.store.task_text(task.id, usize::MAX)?.as_bytes()),
            priority: task.terms.priority,
        },
    };
    let stored = task.clone();
    task.follow_item(old, new, &mut tx.log);
    let text = (new.text != old.text).then(|| clip(&item.text, TASK_BYTES));
    tx.store.edit_task(&stored, &task.terms, text.as_deref())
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
        finished_at: task.since,
    })
}
