//! Which workers are to be advanced now, and what each of the others is waiting for.

use std::collections::{BTreeMap, BTreeSet};

use reveille_core::{Timestamp, WorkerName};

/// Something that another worker's step can bring about.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Waiting {
    /// It found no task when it last asked for one.
    Task,
    /// It is held with a task in hand, which a free worker could take over.
    Relief,
    /// Its task waits for room to be checked, or for another host to push its work.
    Delivery,
}

#[derive(Default)]
pub(crate) struct Agenda {
    /// Those with a task sort first, so that one of them becomes its account's canary.
    to_advance: BTreeSet<(bool, WorkerName)>,
    timers: BTreeMap<WorkerName, Timestamp>,
    timers_in_order: BTreeSet<(Timestamp, WorkerName)>,
    waiting: [BTreeSet<WorkerName>; 3],
}

impl Agenda {
    pub(super) fn schedule(&mut self, name: &WorkerName, has_task: bool) {
        self.to_advance.insert((!has_task, name.clone()));
    }

    pub(super) fn next_to_advance(&mut self) -> Option<WorkerName> {
        self.to_advance.pop_first().map(|(_, name)| name)
    }

    pub(super) fn is_clear(&self) -> bool {
        self.to_advance.is_empty()
    }

    pub(super) fn set_timer(&mut self, name: &WorkerName, time: Option<Timestamp>) {
        if let Some(old) = self.timers.remove(name) {
            self.timers_in_order.remove(&(old, name.clone()));
        }
        self.timers.extend(time.map(|time| (name.clone(), time)));
        self.timers_in_order.extend(time.map(|time| (time, name.clone())));
    }

    pub(super) fn take_due_timer(&mut self, now: Timestamp) -> Option<WorkerName> {
        let (_, name) = self.timers_in_order.first().filter(|(time, _)| *time <= now)?.clone();
        self.set_timer(&name, None);
        Some(name)
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        let at_once = (!self.is_clear()).then_some(Timestamp::default());
        at_once.or_else(|| self.timers_in_order.first().map(|(time, _)| *time))
    }

    /// Returns whether it was not waiting for that already.
    pub(super) fn wait(&mut self, what: Waiting, name: &WorkerName) -> bool {
        self.waiting[what as usize].insert(name.clone())
    }

    pub(super) fn stop_waiting(&mut self, what: Waiting, name: &WorkerName) {
        self.waiting[what as usize].remove(name);
    }

    pub(super) fn is_waiting(&self, what: Waiting, name: &WorkerName) -> bool {
        self.waiting[what as usize].contains(name)
    }

    pub(super) fn waiting(&self, what: Waiting) -> impl Iterator<Item = &WorkerName> {
        self.waiting[what as usize].iter()
    }

    pub(super) fn take_waiting(&mut self, what: Waiting) -> BTreeSet<WorkerName> {
        std::mem::take(&mut self.waiting[what as usize])
    }

    pub(super) fn forget(&mut self, name: &WorkerName) {
        self.set_timer(name, None);
        self.waiting.iter_mut().for_each(|names| _ = names.remove(name));
    }
}
