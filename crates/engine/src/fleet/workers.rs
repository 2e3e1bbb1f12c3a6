//! This host's workers, each with the link to its holder.
//!
//! A worker can be changed only through [`Workers::edit`], which has it saved and advanced, or
//! [`Workers::edit_from_journal`], for changes that would be made again after a crash.

use std::collections::{BTreeMap, BTreeSet};

use reveille_core::worker::Duty;
use reveille_core::{Timestamp, Worker, WorkerName, WorkerState};
use reveille_store::{Key, News, Result};

use super::agenda::{Agenda, Waiting};
use super::link::Link;
use crate::transaction::Transaction;
use crate::{Assignment, Effect};

pub(crate) struct Member {
    pub(crate) worker: Worker,
    pub(super) link: Link,
    pub(super) assignment: Option<Assignment>,
    /// What the daemon has been told of that, if anything since the load.
    announced: Option<Option<Assignment>>,
}

impl Member {
    fn new(mut worker: Worker, link: Link, now: Timestamp) -> Self {
        worker.lose_contact(now);
        Self { worker, link, assignment: None, announced: None }
    }
}

#[derive(Default)]
pub(crate) struct Workers {
    members: BTreeMap<WorkerName, Member>,
    pub(super) agenda: Agenda,
    /// Those that this step has borrowed for a change, and those of them that must be saved.
    touched: BTreeSet<WorkerName>,
    changed: BTreeSet<WorkerName>,
}

impl Workers {
    pub(super) fn load(tx: &Transaction) -> Result<Self> {
        let mut workers = Self::default();
        for worker in tx.store.workers()?.into_iter().filter(|worker| worker.host == tx.host()) {
            let text = tx.store.link(worker.name())?;
            match Link::from_record(&text) {
                Ok(link) => {
                    let name = worker.name().clone();
                    workers.members.insert(name.clone(), Member::new(worker, link, tx.now()));
                    workers.schedule_advance(&name);
                }
                Err(error) => {
                    tx.store.note_unreadable(Key::Worker(worker.name().clone()), &error, &text)
                }
            }
        }
        Ok(workers)
    }

    /// As [`Workers::edit`], but it makes a worker of this name if there is none.
    pub(crate) fn ensure(
        &mut self,
        name: &WorkerName,
        autostart: bool,
        tx: &mut Transaction,
    ) -> &mut Worker {
        self.save_with_step(name);
        let member = self.members.entry(name.clone()).or_insert_with(|| {
            let mut worker = Worker::new(name.clone(), tx.now());
            tx.host().clone_into(&mut worker.host);
            worker.switch(autostart, false, &mut tx.log);
            Member::new(worker, Link::default(), tx.now())
        });
        self.agenda.schedule(name, member.worker.lease().is_some());
        &mut member.worker
    }

    pub(crate) fn get(&self, name: &WorkerName) -> Option<&Worker> {
        self.members.get(name).map(|member| &member.worker)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Worker> {
        self.members.values().map(|member| &member.worker)
    }

    /// The worker whose present launch was given this token.
    pub(crate) fn with_token(&self, token: &str) -> Option<&WorkerName> {
        self.members.iter().find(|(_, member)| member.link.has_token(token)).map(|(name, _)| name)
    }

    /// Whether each holder has told all that it knows, or has been let go.
    pub(crate) fn are_all_heard_from(&self) -> bool {
        self.members.values().all(|member| member.link.is_settled())
    }

    pub(crate) fn edit(&mut self, name: &WorkerName) -> Option<&mut Member> {
        self.schedule_advance(name);
        self.save_with_step(name);
        self.members.get_mut(name)
    }

    pub(super) fn edit_all(&mut self, mut change: impl FnMut(&mut Worker)) {
        for name in self.members.keys().cloned().collect::<Vec<_>>() {
            self.edit(&name).into_iter().for_each(|member| change(&mut member.worker));
        }
    }

    /// Most of an agent's output changes only when it was last heard from. That is not worth a
    /// synced commit, so the worker is saved only when its step or its link has had some other effect.
    pub(super) fn edit_from_journal(&mut self, name: &WorkerName) -> Option<&mut Member> {
        self.touched.insert(name.clone());
        self.members.get_mut(name)
    }

    pub(super) fn save_with_step(&mut self, name: &WorkerName) {
        self.touched.insert(name.clone());
        self.changed.insert(name.clone());
    }

    pub(crate) fn schedule_advance(&mut self, name: &WorkerName) {
        if let Some(member) = self.members.get(name) {
            self.agenda.schedule(name, member.worker.lease().is_some());
        }
    }

    pub(super) fn schedule_all(&mut self) {
        for (name, member) in &self.members {
            self.agenda.schedule(name, member.worker.lease().is_some());
        }
    }

    /// Schedules those whose timers have run out.
    pub(super) fn schedule_due(&mut self, now: Timestamp) {
        while let Some(name) = self.agenda.take_due_timer(now) {
            self.schedule_advance(&name);
        }
    }

    /// Schedules those that wait for this, and leaves them on its list.
    pub(super) fn schedule_waiting(&mut self, what: Waiting) {
        let names: Vec<WorkerName> = self.agenda.waiting(what).cloned().collect();
        names.iter().for_each(|name| self.schedule_advance(name));
    }

    /// Schedules those that wait for this, and empties its list.
    pub(super) fn wake(&mut self, what: Waiting) {
        self.agenda.take_waiting(what).iter().for_each(|name| self.schedule_advance(name));
    }

    /// Saves the workers that changed, and turns what is waiting for their holders into effects.
    /// Returns those that had left the config, and have now stopped and been deleted.
    pub(super) fn save(&mut self, tx: &mut Transaction) -> Result<Vec<WorkerName>> {
        let (mut gone, changed) = (Vec::new(), std::mem::take(&mut self.changed));
        for name in std::mem::take(&mut self.touched) {
            let Some(member) = self.members.get_mut(&name) else { continue };
            let Member { worker, link, assignment, announced } = member;
            if announced.replace(*assignment) != Some(*assignment) {
                tx.emit(Effect::Assigned { worker: name.clone(), assignment: *assignment });
            }
            if changed.contains(&name) || link.must_be_saved() {
                tx.store.save_worker(worker, &link.to_record()?)?;
                tx.announce(News::Visible);
                link.saved(&name, tx);
            }
            // The acknowledgement goes ahead of any spawn. It tells a holder that has lost its
            // journal to look for what the last launch left running.
            link.send_instructions(&name, tx);
            let stopped = worker.state() == WorkerState::Stopped;
            link.keep_holder(!stopped, &name, tx);
            if stopped && worker.duty() == Duty::Leave {
                self.members.remove(&name);
                self.agenda.forget(&name);
                tx.store.delete_worker(&name)?;
                tx.emit(Effect::Removed(name.clone()));
                gone.push(name);
            }
        }
        Ok(gone)
    }
}
