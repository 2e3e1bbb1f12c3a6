//! Which store a config means, and copying one.

use std::path::Path;

use reveille_api::{Error, Home};
use reveille_config::{Config, SharedStore};
use reveille_engine::{Membership, rename_host};
use reveille_os::Lock;
use reveille_store::{Address, Database, Postgres, Sqlite, Store};

pub(crate) fn address(store: &SharedStore) -> Result<Address, Error> {
    Ok(Address {
        url: store.url.clone(),
        password: store.password().map_err(Error::invalid)?,
        ca_file: store.ca_file.clone(),
    })
}

pub(crate) fn membership(home: &Home, config: &Config) -> Membership {
    let place = format!("{}:{}", reveille_os::host_name(), home.path().display());
    config.store.as_ref().map_or_else(Membership::default, |_| Membership {
        host: config.settings.host.clone(),
        place,
    })
}

/// Only the owner of the daemon's lock may do this.
pub(crate) fn for_writing(home: &Home, config: &Config) -> Result<Database, Error> {
    match &config.store {
        Some(store) => Postgres::open(address(store)?, &config.settings.host)
            .map(|store| Database::Postgres(Box::new(store))),
        None => Sqlite::open(&home.database()).map(Database::Sqlite),
    }
    .map_err(failure)
}

/// One that has never been written reads as empty.
pub(crate) fn for_reading(home: &Home, config: &Config) -> Result<Database, Error> {
    match &config.store {
        Some(store) => Ok(Database::Postgres(Box::new(Postgres::at(address(store)?)))),
        None => Sqlite::open_existing(&home.database())
            .and_then(|store| store.map_or_else(Sqlite::in_memory, Ok))
            .map(Database::Sqlite)
            .map_err(failure),
    }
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
    let Some(earlier) = crate::applied::load(home)
        .filter(|earlier| earlier.store.is_none() && config.store.is_some())
    else {
        return Ok(());
    };
    let counts =
        for_reading(home, &earlier)?.read().and_then(|read| read.counts()).map_err(failure)?;
    if counts.values().flat_map(|states| states.keys()).all(|state| state.is_finished()) {
        return Ok(());
    }
    Err(Error::invalid(
        "there are unfinished tasks in the state directory's own store; run `reveille store copy`, or cancel them",
    ))
}

pub(crate) fn failure(error: reveille_store::Error) -> Error {
    if matches!(error, reveille_store::Error::TooNew { .. }) {
        Error::refused(error)
    } else {
        Error::unavailable(error)
    }
}

/// Moves the fleet in the state directory to the config's database, as that config's host.
pub fn copy(home: &Home, config: &Config) -> Result<(), Error> {
    if config.store.is_none() {
        return Err(Error::invalid("there is no database to copy to; set url under [store] first"));
    }
    let source = Sqlite::open_existing(&home.database()).map_err(failure)?;
    let source = source.ok_or_else(|| {
        Error::invalid(format!("there is no fleet in {} to copy", home.path().display()))
    })?;
    let _held = Lock::try_take(&home.daemon_lock())
        .map_err(Error::unavailable)?
        .ok_or_else(|| Error::refused("the fleet is running; run `reveille down` first"))?;
    let adopt = |copy: &mut dyn reveille_store::Write| rename_host(copy, "", &config.settings.host);
    Database::Sqlite(source).copy_to(&mut for_writing(home, config)?, adopt).map_err(failure)?;
    crate::applied::save(home, config)
}

/// Writes the store, as it is at one moment, to a new SQLite file. The fleet goes on meanwhile.
pub fn backup(home: &Home, file: &Path) -> Result<(), Error> {
    let config = crate::applied::load(home).unwrap_or_default();
    if config.store.is_none() && !home.database().exists() {
        return Err(Error::invalid(format!(
            "there is no fleet in {} to back up",
            home.path().display()
        )));
    }
    let (mut source, draft) = (for_reading(home, &config)?, file.with_added_extension("partial"));
    let unwritable = |error: std::io::Error| {
        Error::invalid(format!("{} cannot be written: {error}", file.display()))
    };
    if file.exists() {
        return Err(Error::invalid(format!(
            "{} already exists; name another file, or move it away first",
            file.display()
        )));
    }
    reveille_os::private_file().truncate(true).open(&draft).map_err(unwritable)?;
    let host = membership(home, &config).host;
    let alone = |copy: &mut dyn reveille_store::Write| rename_host(copy, &host, "");
    let copied = Sqlite::open(&draft)
        .and_then(|copy| source.copy_to(&mut Database::Sqlite(copy), alone))
        .map_err(failure);
    copied
        .and_then(|()| std::fs::rename(&draft, file).map_err(unwritable))
        .inspect_err(|_| drop(std::fs::remove_file(&draft)))
}
