//! One machine's daemon, and the store that all of them share.

use reveille_core::{Settings, Timestamp, WorkerName};
use reveille_engine::{Effect, Engine, Input, Membership};
use reveille_store::{Error, Read, Sqlite, Store, Write};

/// A store that can refuse to begin a write. One that fails later is a crash before the commit.
#[derive(Default)]
pub(crate) struct Disk {
    /// Lent to a daemon for each of its steps.
    sqlite: Option<Sqlite>,
    refuses: bool,
}

impl Store for Disk {
    fn read(&mut self) -> reveille_store::Result<Box<dyn Read + '_>> {
        self.sqlite.as_mut().unwrap().read()
    }

    fn write(&mut self) -> reveille_store::Result<Box<dyn Write + '_>> {
        if self.refuses { Err(Error::Full) } else { self.sqlite.as_mut().unwrap().write() }
    }
}

pub(crate) struct Host {
    /// Empty if it is the only one.
    pub(crate) name: String,
    pub(crate) workers: Vec<WorkerName>,
    pub(crate) engine: Engine<Disk>,
    /// While there is no daemon: when the next starts, and whether by `up`.
    pub(crate) start_at: Option<(Timestamp, bool)>,
    /// Until then its store takes none of its writes.
    pub(crate) cut_until: Timestamp,
    pub(crate) inputs: Vec<Input>,
}

impl Host {
    pub(crate) fn new(name: String, workers: Vec<WorkerName>, now: Timestamp, seed: u64) -> Self {
        Self {
            engine: engine(&name, seed),
            name,
            workers,
            start_at: Some((now, true)),
            cut_until: Timestamp::default(),
            inputs: Vec::new(),
        }
    }

    pub(crate) fn share_of(&self, settings: &Settings) -> Box<Settings> {
        let mut own = settings.clone();
        own.workers.retain(|name, _| self.workers.contains(name));
        Box::new(own)
    }

    pub(crate) fn is_live(&self) -> bool {
        self.start_at.is_none() && self.engine.outage().is_none()
    }

    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        self.start_at.map(|(time, _)| time).or_else(|| self.engine.wake_at())
    }

    pub(crate) fn step(&mut self, now: Timestamp, store: &mut Option<Sqlite>) -> Vec<Effect> {
        *self.engine.store() = Disk { sqlite: store.take(), refuses: now < self.cut_until };
        let effects = self.engine.step(now, std::mem::take(&mut self.inputs));
        *store = self.engine.store().sqlite.take();
        effects
    }

    pub(crate) fn end_daemon(&mut self, until: Timestamp, up: bool, seed: u64) {
        self.engine = engine(&self.name, seed);
        self.start_at = Some((until, up || self.start_at.is_some_and(|(_, up)| up)));
        self.inputs.clear();
    }
}

fn engine(name: &str, seed: u64) -> Engine<Disk> {
    Engine::new(
        Disk::default(),
        Membership { host: name.to_owned(), place: name.to_owned() },
        String::new(),
        seed,
    )
}

#[cfg(test)]
mod tests {
    use reveille_api::{Caller, Command, Order};
    use reveille_core::time::HOUR;

    use super::*;

    /// Seed 196 met this once, and a change to the engine can move a seed off its coincidence.
    #[test]
    fn an_order_that_was_stored_has_the_same_answer_on_a_full_disk() {
        let (now, mut store) = (Timestamp::default(), Sqlite::in_memory().ok());
        let mut host = Host::new(String::new(), Vec::new(), now, 0);
        let post =
            || Order::new(Caller::Person { name: "p".into() }, Command::Post { text: "x".into() });
        let stored = post();
        let taken = [(stored.clone(), now), (stored, now + HOUR), (post(), now + HOUR)].map(
            |(order, cut_until)| {
                (host.inputs, host.cut_until) =
                    (vec![Input::Order { ticket: 1, order }], cut_until);
                host.step(now, &mut store)
                    .iter()
                    .any(|effect| matches!(effect, Effect::Reply { reply: Ok(_), .. }))
            },
        );
        assert_eq!(taken, [true, true, false]);
    }
}
