//! Keeping a queue and its tracker in step.
//!
//! Each listing is compared with the store: what is ready becomes a task, and a claim of ours whose
//! task has finished is settled. Nothing is owed that a listing would not show, so a crash wedges no claim.

use std::collections::BTreeMap;

use reveille_core::limits::TASK_BYTES;
use reveille_core::settings::SourceSpec;
use reveille_core::source::{Claim, Condition, Item, Listing, Outage, Ready, Settlement};
use reveille_core::task::Terms;
use reveille_core::text::{clip, quote};
use reveille_core::time::HOUR;
use reveille_core::{Kind, SourceName, Task, TaskState, Timestamp};
use reveille_store::Result;

use super::Batch;
use crate::Effect;
use crate::fleet::{SOURCES, fact};

const STALE_CLAIMS_LISTED: usize = 50;

#[derive(Debug, Default)]
pub(crate) struct Poll {
    /// When the one that is under way began.
    began: Option<Timestamp>,
    next: Timestamp,
    /// A tracker's own request for a rest, which nothing brings forward.
    not_before: Timestamp,
    owed: Vec<Settlement>,
}

impl Poll {
    pub(crate) fn due(&self) -> Option<Timestamp> {
        self.began.is_none().then_some(self.next.max(self.not_before))
    }
}

impl Batch<'_> {
    pub(super) fn poll_soon(&mut self, source: &SourceName) {
        if let Some(poll) = self.fleet.polls.get_mut(source) {
            poll.next = self.now;
        }
    }

    pub(super) fn poll_sources(&mut self) {
        let sources = &self.fleet.settings.sources;
        self.fleet.polls.retain(|name, _| sources.contains_key(name));
        for (name, spec) in sources {
            let poll = self.fleet.polls.entry(name.clone()).or_default();
            if poll.due().is_some_and(|due| due <= self.now) {
                (poll.began, poll.next) = (Some(self.now), self.now + spec.every);
                self.effects
                    .push(Effect::Sync { source: name.clone(), settlements: poll.owed.clone() });
            }
        }
    }

    pub(super) fn synced(
        &mut self,
        source: &SourceName,
        listing: Option<Listing>,
        outage: Option<Outage>,
    ) -> Result<()> {
        let settings = self.fleet.settings.clone();
        let began = self.fleet.polls.get_mut(source).and_then(|poll| poll.began.take());
        let (Some(spec), Some(began)) = (settings.sources.get(source), began) else {
            return Ok(());
        };
        let mut conditions: BTreeMap<SourceName, Condition> = fact(&*self.store, SOURCES)?;
        let (was, mut owed) = (conditions.remove(source).unwrap_or_default(), Vec::new());
        let since = was.down.as_ref().map_or(self.now, |(since, _)| *since);
        let mut condition = Condition {
            down: outage.as_ref().map(|outage| (since, quote(&outage.why))),
            stale: Vec::new(),
        };
        let Listing { ready, claims } = listing.unwrap_or_default();
        for item in ready {
            self.take_up(source, spec, item, began)?;
        }
        for claim in claims {
            match self
                .task_for(source, &claim.id)?
                .0
                .filter(|task| task.claimants.iter().any(|name| name.as_str() == claim.holder))
            {
                Some(task) => owed.extend(settlement(&task, claim)),
                None if self.now.since(claim.updated_at) >= spec.stale_after => {
                    condition.stale.push(claim)
                }
                None => {}
            }
        }
        condition.stale.truncate(STALE_CLAIMS_LISTED);

        let poll = self.fleet.polls.entry(source.clone()).or_default();
        if owed.iter().any(|settlement| !poll.owed.contains(settlement)) {
            poll.next = self.now;
        }
        poll.not_before =
            outage.and_then(|outage| outage.until).unwrap_or_default().min(self.now + HOUR);
        for Settlement { id, close, .. } in
            std::mem::replace(&mut poll.owed, owed).into_iter().filter(|_| condition.down.is_none())
        {
            self.log.record(
                Kind::SourceSettled,
                format!("{id} is {} in {source}", if close { "closed" } else { "released" }),
            );
        }
        match (&was.down, &condition.down) {
            (None, Some((_, why))) => {
                _ = self.log.record(Kind::SourceDown, format!("source {source}: {why}"))
            }
            (Some(_), None) => {
                _ = self.log.record(Kind::SourceBack, format!("source {source} answers again"))
            }
            (None, None) | (Some(_), Some(_)) => {}
        }
        if condition == was {
            return Ok(());
        }
        conditions.insert(source.clone(), condition);
        self.set_fact(SOURCES, &conditions)
    }

    /// An item that failed is not run again until a person retries it. One that is reopened is.
    fn take_up(
        &mut self,
        source: &SourceName,
        spec: &SourceSpec,
        item: Ready,
        listed_at: Timestamp,
    ) -> Result<()> {
        match self.task_for(source, &item.id)? {
            (Some(task), _) if task.since >= listed_at => Ok(()),
            (Some(mut task), _) if task.state() != TaskState::Done => {
                let was = task.state();
                task.reinstate(&mut self.log);
                if task.state() == was { Ok(()) } else { self.save_task(&task, Some(was)) }
            }
            (Some(_) | None, key) => {
                let (queue, origin) =
                    (spec.queue.clone(), Item { source: source.clone(), id: item.id });
                let terms = Terms {
                    queue,
                    priority: item.priority,
                    item: Some(origin),
                    ..Terms::default()
                };
                self.add_task(&clip(&item.text, TASK_BYTES), Some(&key), terms).map(drop)
            }
        }
    }

    /// The latest task for an item, and the key for its next.
    fn task_for(&self, source: &SourceName, id: &str) -> Result<(Option<Task>, String)> {
        let (mut latest, mut round) = (None, 1);
        loop {
            let key = format!("source {source} {id} {round}");
            match self.store.task_with_key(&key)? {
                Some(found) => (latest, round) = (Some(found), round + 1),
                None => {
                    return Ok((latest.map(|id| self.store.task(id)).transpose()?.flatten(), key));
                }
            }
        }
    }
}

fn settlement(task: &Task, Claim { id, holder, .. }: Claim) -> Option<Settlement> {
    let place = task.work.as_ref().map(|work| match work.commit.as_ref().filter(|_| work.landed) {
        Some(commit) => format!(" It landed as {commit}."),
        None => format!(" Its work is on branch {}.", work.site.branch.name()),
    });
    let (place, result) = (place.unwrap_or_default(), quote(task.result().unwrap_or_default()));
    let comment = format!("Reveille's task {} is {}.{place}\n{result}", task.id, task.state());
    task.state().is_finished().then(|| Settlement {
        id,
        holder,
        close: task.state() == TaskState::Done,
        comment,
    })
}
