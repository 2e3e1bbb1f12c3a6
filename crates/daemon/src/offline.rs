//! Requests while no daemon runs. They go through the daemon's own code, on the recorded store.

use std::path::Path;
use std::sync::Arc;

use reveille_api::{Error, Home, Order, Query, Reply};
use reveille_config::{Config, Presence};
use reveille_engine::Engine;
use reveille_engine::view::{Context, answer};
use reveille_os::Lock;
use reveille_store::{Sqlite, Store};

use crate::host::Observer;
use crate::{applied, now};

pub fn query(home: &Home, query: Query) -> Reply {
    let store = Sqlite::open_existing(&home.database())
        .and_then(|store| store.map_or_else(Sqlite::in_memory, Ok));
    let host = || {
        let config = Arc::new(applied::load(home).unwrap_or_default());
        Observer {
            home: home.clone(),
            config,
            supervisor: None,
            store_error: None,
            heartbeat_error: None,
        }
        .look()
    };
    let context = Context { now: now(), daemon: Default::default(), host: &host };
    answer(query, &*store.map_err(failure)?.read().map_err(failure)?, &context)
}

/// `None` if the daemon's lock is taken, in which case the socket is worth another try.
pub fn order(home: &Home, config: Option<&Path>, order: Order) -> Option<Reply> {
    let lock = home
        .create()
        .and_then(|()| Lock::try_take(&home.daemon_lock()).map_err(Error::unavailable))
        .transpose()?;
    Some(lock.and_then(|_held| {
        // A mistake in the config is no reason to turn work away.
        let path = config.map(Path::to_owned).or_else(|| applied::recorded_config(home));
        let draft = path
            .and_then(|path| Config::load(&path, Presence::Ignored).ok())
            .map(|config| config.settings);
        Engine::admit(Sqlite::open(&home.database()).map_err(failure)?, draft, order, now())
    }))
}

fn failure(error: reveille_store::Error) -> Error {
    match error {
        reveille_store::Error::TooNew { .. } => Error::refused(error),
        reveille_store::Error::Full
        | reveille_store::Error::Locked
        | reveille_store::Error::Other(_) => Error::unavailable(error),
    }
}
