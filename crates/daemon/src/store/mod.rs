//! Which store a config means, and opening it.

mod files;
pub(crate) mod last_id;
mod writer;

use std::borrow::Borrow;

pub use files::{backup, copy, restore};
use reveille_api::{Error, Home};
use reveille_config::{Config, SharedStore};
use reveille_engine::{Membership, allow_migration};
use reveille_store::{Address, Database, Postgres, Sqlite, Store};
pub(crate) use writer::Writer;

use crate::applied;

/// Where a fleet's store is.
#[derive(Clone)]
pub(crate) struct Location {
    home: Home,
    /// The server, and this host's name there, unless the store is SQLite in the state directory.
    shared: Option<(Address, String)>,
}

impl Location {
    pub(crate) fn of(home: &Home, config: &Config) -> Result<Self, Error> {
        let address = |store: &SharedStore| {
            let was_verified = applied::first_release_store(home).as_ref() == Some(&store.url);
            let address = Address {
                url: store.url.clone(),
                password: store.password().map_err(Error::invalid)?,
                ca_file: store.ca_file.clone(),
                dir: config.dir().to_owned(),
                default_root_file: SharedStore::default_root_file(),
                verification_record: was_verified.then(|| applied::verified_store(home)),
            };
            Ok((address, config.settings.host.clone()))
        };
        Ok(Self { home: home.clone(), shared: config.store.as_ref().map(address).transpose()? })
    }

    pub(crate) fn shared(&self) -> Option<&(Address, String)> {
        self.shared.as_ref()
    }

    pub(crate) fn membership(&self) -> Membership {
        let place = format!("{}:{}", reveille_os::host_name(), self.home.path().display());
        self.shared
            .as_ref()
            .map(|(_, host)| Membership { host: host.clone(), place })
            .unwrap_or_default()
    }

    /// Creates or migrates it as needed. Only the owner of the daemon's lock may do this.
    pub(crate) fn open_to_write(&self) -> reveille_store::Result<Database> {
        let file = self.home.database();
        let Some((address, host)) = &self.shared else {
            return Sqlite::open(&file).map(Database::from);
        };
        let store =
            Postgres::open(address.clone(), host, &file, |store| allow_migration(store, host))?;
        Ok(store.into())
    }

    /// One that has never been written reads as empty.
    pub(crate) fn open_to_read(&self) -> reveille_store::Result<Database> {
        self.check_not_lost()?;
        match &self.shared {
            Some((address, _)) => Ok(Postgres::at(address.clone()).into()),
            None => Sqlite::open_existing(&self.home.database())?
                .map_or_else(Sqlite::in_memory, Ok)
                .map(Database::from),
        }
    }

    /// A state directory that has given out ids has had a store, and an empty fleet is not the truth.
    fn check_not_lost(&self) -> reveille_store::Result<()> {
        let path = self.home.database();
        let has_had_tasks = || last_id::read(&self.home).is_some_and(|id| id.0 > 0);
        if self.shared.is_none() && !Sqlite::exists(&path) && has_had_tasks() {
            return Err(reveille_store::Error::Lost { path, rescued: None });
        }
        Ok(())
    }
}

/// Whether the config that was last applied names a server.
pub fn is_shared(home: &Home) -> bool {
    applied::load(home).is_some_and(|config| config.store.is_some())
}

/// Whether a daemon of this build could open the store now, migrating it if need be.
pub(crate) fn check_usable(home: &Home, config: &Config) -> Result<(), Error> {
    let location = Location::of(home, config)?;
    let check = || allow_migration(&*location.open_to_read()?.read()?, &location.membership().host);
    check().map_err(Error::refused)
}

/// Running agents have their place in one store, under one host's name.
pub(crate) fn check_unchanged(running: &Config, new: &Config) -> Result<(), Error> {
    let identity = |config: &Config| {
        config.store.as_ref().map(|store| (store.url.clone(), config.settings.host.clone()))
    };
    if identity(running) == identity(new) {
        return Ok(());
    }
    Err(Error::invalid(
        "the store or the host's name has changed; that takes `reveille down`, and then `up`",
    ))
}

/// Work that is still in SQLite would be stranded there.
pub(crate) fn check_nothing_left_behind(home: &Home, config: &Config) -> Result<(), Error> {
    let moves_to_server = config.store.is_some()
        && applied::load(home).is_some_and(|earlier| earlier.store.is_none());
    if !moves_to_server {
        return Ok(());
    }
    let Some(mut earlier) = Sqlite::open_existing(&home.database()).map_err(failure)? else {
        return Ok(());
    };
    let counts = earlier.read().and_then(|read| read.counts()).map_err(failure)?;
    if counts.values().flat_map(|states| states.keys()).all(|state| state.is_finished()) {
        return Ok(());
    }
    Err(Error::invalid(
        "there are unfinished tasks in the state directory's own store; run `reveille store copy`, or cancel them",
    ))
}

/// For a client, which may try again if the store is only unavailable.
pub(crate) fn failure(error: impl Borrow<reveille_store::Error>) -> Error {
    let error = error.borrow();
    use reveille_store::Error::{InUseByOlder, TooNew};
    if matches!(error, TooNew { .. } | InUseByOlder { .. }) {
        Error::refused(error)
    } else {
        Error::unavailable(error)
    }
}
