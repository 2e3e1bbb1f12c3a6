//! A store of either kind.

use std::path::Path;

use crate::sql::Transaction;
use crate::{Postgres, Read, Result, Sqlite, Store, Write, copy};

pub enum Database {
    Sqlite(Box<Sqlite>),
    Postgres(Box<Postgres>),
}

impl From<Sqlite> for Database {
    fn from(store: Sqlite) -> Self {
        Self::Sqlite(Box::new(store))
    }
}

impl From<Postgres> for Database {
    fn from(store: Postgres) -> Self {
        Self::Postgres(Box::new(store))
    }
}

impl Database {
    /// Copies all of it, as it is at one moment, into an empty store of the same format. `adapt`
    /// runs on the copy before that is committed.
    pub fn copy_to(
        &mut self,
        target: &mut Self,
        adapt: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        copy::to_store(&self.begin(false)?, target.begin(true)?, adapt)
    }

    /// The same, into a new SQLite file.
    pub fn copy_to_file(
        &mut self,
        path: &Path,
        adapt: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        copy::to_file(&self.begin(false)?, path, adapt)
    }

    fn begin(&mut self, writing: bool) -> Result<Transaction<'_>> {
        match self {
            Self::Sqlite(store) => store.begin(writing),
            Self::Postgres(store) => store.begin(writing),
        }
    }
}

impl Store for Database {
    fn read(&mut self) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.begin(false)?))
    }

    fn write(&mut self) -> Result<Box<dyn Write + '_>> {
        Ok(Box::new(self.begin(true)?))
    }
}
