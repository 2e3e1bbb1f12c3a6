//! Requests while no daemon runs. They go through the daemon's own code, on the recorded store.

use std::path::Path;
use std::sync::Arc;

use reveille_api::{Error, ErrorKind, Home, Order, Query, Reply};
use reveille_config::{Config, MissingPaths};
use reveille_engine::Engine;
use reveille_os::Lock;

use crate::brake::Brake;
use crate::errands::Errands;
use crate::host::Observer;
use crate::store::{self, Location, Writer, last_id};
use crate::{applied, now};

pub fn query(home: &Home, config: Option<&Path>, query: Query) -> Reply {
    let config = Arc::new(applied::load(home).or_else(|| draft(config)).unwrap_or_default());
    Observer::new(home.clone(), config, None).answer(query, &mut None, Default::default()).reply
}

/// `None` if the daemon's lock is taken, in which case the socket is worth another try.
pub fn order(home: &Home, config: Option<&Path>, order: Order) -> Option<Reply> {
    let lock = home
        .create()
        .and_then(|()| Lock::try_take(&home.daemon_lock()).map_err(Error::unavailable));
    Some(lock.transpose()?.and_then(|_held| {
        let applied = applied::load(home);
        let draft = draft(config.or(applied.as_ref().map(|applied| &*applied.path)));
        let location = Location::of(home, &applied.or(draft.clone()).unwrap_or_default())?;
        let brake = Brake::new(home, Errands::default(), location.shared().is_some(), false);
        match store_order(home, location, draft, &brake, order.clone()) {
            Err(error) if error.kind == ErrorKind::Unavailable && brake.stop(&order) => {
                Ok(().into())
            }
            reply => reply,
        }
    }))
}

fn store_order(
    home: &Home,
    location: Location,
    draft: Option<Config>,
    brake: &Brake,
    order: Order,
) -> Reply {
    let (membership, mut writer) = (location.membership(), Writer::new(location, false));
    writer.open().map_err(store::failure)?;
    let mut engine = Engine::without_daemon(writer, membership, draft.map(|draft| draft.settings))
        .after_id(last_id::read(home));
    let reply =
        brake.record_with(|stops| (engine.answer(now(), stops, order), engine.outage().is_none()));
    engine.last_id().into_iter().for_each(|id| last_id::write(home, id));
    reply
}

/// A mistake in the config is no reason to turn work away.
fn draft(path: Option<&Path>) -> Option<Config> {
    Config::load(path?, MissingPaths::Allow).ok()
}
