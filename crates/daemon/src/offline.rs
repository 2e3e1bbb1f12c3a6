//! Requests while no daemon runs. They go through the daemon's own code, on the recorded store.

use std::path::Path;
use std::sync::Arc;

use reveille_api::{Error, Home, Order, Query, Reply};
use reveille_config::{Config, MissingPaths};
use reveille_engine::Engine;
use reveille_os::Lock;

use crate::host::Observer;
use crate::{applied, now, store};

pub fn query(home: &Home, config: Option<&Path>, query: Query) -> Reply {
    let config = Arc::new(applied::load(home).or_else(|| draft(config)).unwrap_or_default());
    let mut store = store::for_reading(home, &config)?;
    let observer = Observer {
        home: home.clone(),
        config,
        supervisor: None,
        store_error: None,
        heartbeat_error: None,
    };
    observer.answer(query, &mut store, Default::default())
}

/// `None` if the daemon's lock is taken, in which case the socket is worth another try.
pub fn order(home: &Home, config: Option<&Path>, order: Order) -> Option<Reply> {
    let lock = home
        .create()
        .and_then(|()| Lock::try_take(&home.daemon_lock()).map_err(Error::unavailable))
        .transpose()?;
    Some(lock.and_then(|_held| {
        let applied = applied::load(home);
        let draft = draft(config.or(applied.as_ref().map(|applied| &*applied.path)));
        let recorded = applied.or(draft.clone()).unwrap_or_default();
        let (store, membership) =
            (store::for_writing(home, &recorded)?, store::membership(home, &recorded));
        Engine::admit(store, membership, draft.map(|draft| draft.settings), order, now())
    }))
}

/// A mistake in the config is no reason to turn work away.
fn draft(path: Option<&Path>) -> Option<Config> {
    Config::load(path?, MissingPaths::Allow).ok()
}
