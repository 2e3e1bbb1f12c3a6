//! The engine's connection to the store. It is opened at its first use, so that a daemon can start
//! while the store is away, and then notify, take a person's stop, and go on when the store is back.

use reveille_store::{Database, Read, Result, Store, Write};

use super::Location;

pub(crate) struct Writer {
    location: Location,
    /// Whether a store that has gone may be replaced by an empty one. Only a person's `up` decides that.
    may_start_afresh: bool,
    database: Option<Database>,
}

impl Writer {
    pub(crate) fn new(location: Location, may_start_afresh: bool) -> Self {
        Self { location, may_start_afresh, database: None }
    }

    pub(crate) fn open(&mut self) -> Result<&mut Database> {
        let database = match self.database.take() {
            Some(database) => database,
            None if self.may_start_afresh => self.location.open_to_write()?,
            None => self.location.check_not_lost().and_then(|()| self.location.open_to_write())?,
        };
        Ok(self.database.insert(database))
    }

    /// Fails if SQLite's files have gone from under it. It reads none of them, so an idle daemon can ask.
    pub(crate) fn check_in_place(&self) -> Result<()> {
        match &self.database {
            Some(Database::Sqlite(store)) => store.check_in_place(),
            Some(Database::Postgres(_)) | None => Ok(()),
        }
    }
}

impl Store for Writer {
    fn read(&mut self) -> Result<Box<dyn Read + '_>> {
        self.open()?.read()
    }

    fn write(&mut self) -> Result<Box<dyn Write + '_>> {
        self.open()?.write()
    }
}
