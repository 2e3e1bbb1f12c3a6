//! One step's transaction, with the events and effects that are to be committed with it.

use reveille_core::record::{self, Record};
use reveille_core::{Log, Timestamp};
use reveille_store::{News, Read, Result, Write};

use crate::{Effect, Membership, fact};

pub(crate) struct Transaction<'a> {
    pub(crate) store: Box<dyn Write + 'a>,
    pub(crate) log: Log,
    pub(crate) membership: &'a Membership,
    effects: Vec<Effect>,
    news: News,
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(
        store: Box<dyn Write + 'a>,
        membership: &'a Membership,
        now: Timestamp,
    ) -> Self {
        Self { store, log: Log::at(now), membership, effects: Vec::new(), news: News::None }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.log.now()
    }

    /// The time by the database's own clock, on which all hosts agree.
    pub(crate) fn shared_clock(&self) -> Timestamp {
        self.store.clock().unwrap_or(self.now())
    }

    pub(crate) fn read(&self) -> &dyn Read {
        &*self.store
    }

    /// Empty unless the store is shared.
    pub(crate) fn host(&self) -> &'a str {
        &self.membership.host
    }

    pub(crate) fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub(crate) fn announce(&mut self, news: News) {
        self.news = self.news.max(news);
    }

    pub(crate) fn set_fact(&mut self, name: &str, value: &impl Record) -> Result<()> {
        self.store.set_fact(name, &record::encode(value)?)
    }

    /// Reads a fact that other hosts may write too, and stores it again if `change` changes it.
    pub(crate) fn update_fact<R: Record + Clone + Default + PartialEq, T>(
        &mut self,
        name: &str,
        change: impl FnOnce(&mut R, &mut Self) -> Result<T>,
    ) -> Result<T> {
        let stored: R = fact::read(self.read(), name)?;
        let mut value = stored.clone();
        let outcome = change(&mut value, self)?;
        if value != stored {
            self.set_fact(name, &value)?;
        }
        Ok(outcome)
    }

    pub(crate) fn commit(mut self) -> Result<Vec<Effect>> {
        debug_assert!(self.log.events().is_empty(), "every event is stored before the commit");
        self.store.commit(self.news)?;
        self.effects.extend((self.news > News::None).then_some(Effect::Changed));
        Ok(self.effects)
    }
}
