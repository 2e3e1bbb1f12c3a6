//! Requests while no daemon runs. They go through the daemon's own code, on the recorded store.

use std::path::Path;
use std::sync::Arc;

use reveille_api::{Caller, Error, ErrorKind, Home, Order, ProjectChange, Query, Reply, reply};
use reveille_config::{Config, MissingPaths};
use reveille_core::Kind;
use reveille_engine::{Engine, Input};
use reveille_os::Lock;

use crate::brake::Brake;
use crate::errands::Errands;
use crate::host::Observer;
use crate::projects::{self, Record};
use crate::store::{self, Location, Writer, last_id};
use crate::{applied, now};

pub fn query(home: &Home, config: Option<&Path>, query: Query) -> Reply {
    let config = Arc::new(applied::or_draft(home, config));
    Observer::new(home.clone(), config, None).answer(query, &mut None, Default::default()).reply
}

/// `None` if the daemon's lock is taken, in which case the socket is worth another try.
pub fn order(home: &Home, config: Option<&Path>, order: Order) -> Option<Reply> {
    // The config that an agent finds is the copy in its workspace.
    let config = config.filter(|_| matches!(order.caller, Caller::Person { .. }));
    with_lock(home, || {
        let situation = Situation::of(home, config)?;
        let brake =
            Brake::new(home, Errands::default(), situation.location.shared().is_some(), false);
        match store_order(home, situation, &brake, order.clone()) {
            Err(error) if error.kind == ErrorKind::Unavailable && brake.stop(&order) => {
                Ok(().into())
            }
            reply => reply,
        }
    })
}

/// `config` counts as the fleet's only if it has never had one. `None` as for [`order`].
pub fn change_projects(home: &Home, config: Option<&Path>, change: ProjectChange) -> Option<Reply> {
    with_lock(home, || {
        let situation = Situation::of(home, config)?;
        let (writer, record) = situation.open()?;
        let recorded =
            record.projects.own().and_then(|own| draft(own.config.as_deref().map(Path::new)));
        let target =
            if let ProjectChange::Add { config, .. } = &change { Some(&**config) } else { None };
        let own = recorded.or_else(|| draft(situation.applied.as_ref().map(|its| &*its.path)));
        let own = own.or(situation.draft).or_else(|| draft(target));
        let own = own.ok_or_else(|| {
            Error::invalid("this fleet has no project; `reveille init` writes a config")
        })?;
        let mut config = projects::serve(home, own, record.projects.clone());
        let name = record.change(&mut config, change)?;
        let mut engine = Engine::without_daemon(writer, situation.location.membership(), None);
        let note = Input::Note(
            Kind::ConfigApplied,
            format!("project {name} has changed, for the next `up`"),
        );
        engine.step(now(), vec![Input::Projects(config.settings.projects), note]);
        engine.outage().map_or(reply(name), |outage| Err(store::failure(&outage.error)))
    })
}

fn with_lock(home: &Home, run: impl FnOnce() -> Reply) -> Option<Reply> {
    let lock = home
        .create()
        .and_then(|()| Lock::try_take(&home.daemon_lock()).map_err(Error::unavailable));
    Some(lock.transpose()?.and_then(|_held| run()))
}

struct Situation {
    applied: Option<Config>,
    /// The config that `up` would run, as it now stands.
    draft: Option<Config>,
    location: Location,
}

impl Situation {
    fn of(home: &Home, config: Option<&Path>) -> Result<Self, Error> {
        let applied = applied::load(home);
        let path = config.or(applied.as_ref().map(|applied| &*applied.path));
        // A mistake in the config is no reason to turn work away, or to give it to another project.
        let unread = path
            .filter(|path| path.exists() && applied.as_ref().is_none_or(|its| its.path != *path));
        let unread = unread.map(|path| Config { path: path.to_owned(), ..Config::default() });
        let draft = draft(path).or(unread);
        let location =
            Location::of(home, applied.as_ref().or(draft.as_ref()).unwrap_or(&Config::default()))?;
        Ok(Self { applied, draft, location })
    }

    fn open(&self) -> Result<(Writer, Record), Error> {
        let mut writer = Writer::new(self.location.clone(), false);
        writer.open().map_err(store::failure)?;
        let record =
            Record::read(&mut writer, &self.location.membership().host, self.applied.as_ref());
        Ok((writer, record))
    }
}

fn store_order(home: &Home, situation: Situation, brake: &Brake, order: Order) -> Reply {
    let (writer, Record { projects: known, .. }) = situation.open()?;
    let draft = situation.draft.map(|draft| projects::serve(home, draft, known.clone()).settings);
    let mut engine = Engine::without_daemon(writer, situation.location.membership(), draft)
        .after_id(last_id::read(home));
    let reply = brake.record_with(|mut inputs| {
        // A store that release 0.1.0 left must learn whose its tasks are before it is given another's.
        inputs.insert(0, Input::Projects(known));
        (engine.answer(now(), inputs, order), engine.outage().is_none())
    });
    engine.last_id().into_iter().for_each(|id| last_id::write(home, id));
    reply
}

pub(crate) fn draft(path: Option<&Path>) -> Option<Config> {
    Config::load(path?, MissingPaths::Allow).ok()
}
