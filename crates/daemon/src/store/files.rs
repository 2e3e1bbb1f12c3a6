//! Backing a store up, restoring it, and moving it to a server.

use std::fs;
use std::path::{Path, PathBuf};

use reveille_api::{Error, Home};
use reveille_config::Config;
use reveille_engine::{mark_as_backup, rename_host};
use reveille_os::Lock;
use reveille_store::{Database, Sqlite};

use super::{Location, failure};
use crate::applied;

/// Moves the fleet in the state directory to the config's database, as that config's host.
pub fn copy(home: &Home, config: &Config) -> Result<(), Error> {
    if config.store.is_none() {
        return Err(Error::invalid("there is no database to copy to; set url under [store] first"));
    }
    if !Sqlite::exists(&home.database()) {
        return Err(Error::invalid(format!(
            "there is no fleet in {} to copy",
            home.path().display()
        )));
    }
    let (_held, target) = (lock_while_down(home)?, Location::of(home, config)?);
    let copy = || {
        let mut source = Database::from(Sqlite::open(&home.database())?);
        source.copy_to(&mut target.open_to_write()?, |copy| {
            rename_host(copy, "", &config.settings.host)
        })
    };
    copy().map_err(failure)?;
    applied::save(home, config)
}

/// Writes the store, as it is at one moment, to a new SQLite file. The fleet goes on meanwhile.
pub fn backup(home: &Home, file: &Path) -> Result<(), Error> {
    let location = Location::of(home, &applied::load(home).unwrap_or_default())?;
    if location.shared().is_none() && !Sqlite::exists(&home.database()) {
        return Err(Error::invalid(format!(
            "there is no fleet in {} to back up",
            home.path().display()
        )));
    }
    if file.exists() {
        let file = file.display();
        return Err(Error::invalid(format!(
            "{file} already exists; name another file, or move it away first"
        )));
    }
    let (mut source, host) =
        (location.open_to_read().map_err(failure)?, location.membership().host);
    let copied = source.copy_to_file(file, |copy| {
        rename_host(copy, &host, "").and_then(|()| mark_as_backup(copy))
    });
    copied.map_err(|error| match error {
        reveille_store::Error::File { source, .. } => {
            Error::invalid(format!("{} cannot be written: {source}", file.display()))
        }
        error => failure(error),
    })
}

/// Makes a backup the state directory's store. Returns where the store that it replaces has been put.
pub fn restore(home: &Home, file: &Path) -> Result<Option<PathBuf>, Error> {
    let unusable = |why: &dyn std::fmt::Display| {
        Error::invalid(format!("{} cannot be restored: {why}", file.display()))
    };
    let opened = Sqlite::open_existing(file)
        .and_then(|found| found.map(|store| store.check_pages().map(|()| store)).transpose());
    let backup = match opened {
        Ok(Some(backup)) => backup,
        Ok(None) => {
            return Err(unusable(
                &"there is no such file, or it is not a store; `reveille backup` makes one",
            ));
        }
        Err(reveille_store::Error::Damaged(why)) => {
            return Err(unusable(&format_args!("{why}; try another backup")));
        }
        Err(error) => return Err(unusable(&error)),
    };
    home.create()?;
    let _held = lock_while_down(home)?;
    let draft = home.path().join("restoring.db");
    Database::from(backup).copy_to_file(&draft, mark_as_backup).map_err(failure)?;
    put_in_place(&draft, home).map_err(|error| {
        Error::unavailable(format!("{} cannot be replaced: {error}", home.database().display()))
    })
}

/// The old store goes with its write-ahead log, which SQLite would otherwise apply to the new one.
fn put_in_place(draft: &Path, home: &Home) -> std::io::Result<Option<PathBuf>> {
    let (store, millis) = (home.database(), crate::now().as_millis());
    let kept = home.path().join(format!("replaced-{millis}.db"));
    for ending in ["db", "db-wal", "db-shm"] {
        if store.with_extension(ending).exists() {
            fs::rename(store.with_extension(ending), kept.with_extension(ending))?;
        }
    }
    fs::rename(draft, &store)?;
    reveille_os::sync_parent(&store)?;
    Ok(kept.exists().then_some(kept))
}

fn lock_while_down(home: &Home) -> Result<Lock, Error> {
    let lock = Lock::try_take(&home.daemon_lock()).map_err(Error::unavailable)?;
    lock.ok_or_else(|| Error::refused("the fleet is running; run `reveille down` first"))
}
