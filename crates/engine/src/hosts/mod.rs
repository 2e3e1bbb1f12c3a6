//! Sharing a store with other hosts: who may run under which name, and what is left when one goes.

mod heartbeat;
mod presence;

use std::collections::BTreeMap;

use reveille_api::Error;
use reveille_core::dispatch::HostState;
use reveille_core::project::Projects;
use reveille_core::text::{clip, counted, suggest};
use reveille_core::{Kind, Settings, WorkerState};
use reveille_store::{Read, Result, Write};

pub(crate) use self::heartbeat::Heartbeat;
pub(crate) use self::presence::{
    Mail, Presence, check_room_for_order, own_presence, send_mail, sign_off, take_mail,
};
use crate::RequestError;
use crate::fact::{self, of_host};
use crate::health::Outbox;
use crate::transaction::Transaction;

/// Who a daemon is to the others. The default is for one that has its store to itself, where a
/// machine's change of name must not make it another host.
#[derive(Clone, Debug, Default)]
pub struct Membership {
    pub host: String,
    /// Tells it from another daemon that has been given the same name.
    pub place: String,
}

/// The settings of all hosts together.
pub(crate) fn whole_fleet(store: &dyn Read) -> Result<Settings> {
    let each = fact::of_all_hosts(store, fact::SETTINGS)?.into_iter().map(|(_, settings)| settings);
    Ok(each.reduce(Settings::join).unwrap_or_default())
}

/// Those that this host last served, or has been given tasks for since.
pub fn recorded_projects(store: &dyn Read, host: &str) -> Result<Projects> {
    Ok(fact::read::<Settings>(store, &of_host(fact::SETTINGS, host))?.projects)
}

/// The other hosts, but for those that have been given up.
pub(crate) fn others(tx: &Transaction) -> Result<BTreeMap<String, HostState>> {
    if tx.host().is_empty() {
        return Ok(BTreeMap::new());
    }
    let mut all = fact::of_all_hosts::<Presence>(tx.read(), fact::PRESENCE)?;
    all.retain(|(host, presence)| host != tx.host() && !presence.silent);
    let state = |presence: Presence| if presence.down { HostState::Down } else { HostState::Up };
    Ok(all.into_iter().map(|(host, presence)| (host, state(presence))).collect())
}

/// The refusal for a daemon whose host's name is in use by another.
pub(crate) fn name_conflict(tx: &Transaction) -> Result<Option<Error>> {
    let (earlier, host) = (own_presence(tx)?, tx.host());
    let is_taken = earlier.place != tx.membership.place && earlier.is_running(tx.shared_clock());
    Ok(is_taken.then(|| {
        let place = earlier.place;
        Error::invalid(format!(
            "host {host} is running already, at {place}; give this one another `host`"
        ))
    }))
}

/// Takes the names of the workers in `settings` from hosts that are down. If one is still in use,
/// it takes none, and returns the refusal.
pub(crate) fn take_over_workers(
    settings: &Settings,
    tx: &mut Transaction,
) -> Result<Option<Error>> {
    let mut taken = tx.store.workers()?;
    taken.retain(|worker| worker.host != tx.host() && settings.workers.contains_key(worker.name()));
    for worker in &taken {
        let (name, host) = (worker.name(), &worker.host);
        if worker.state() != WorkerState::Stopped || !Presence::of(tx.read(), host)?.down {
            return Ok(Some(Error::invalid(format!(
                "worker {name} belongs to host {host}; rename it here, or run `reveille down` there first"
            ))));
        }
    }
    for worker in taken {
        tx.update_fact(&of_host(fact::SETTINGS, &worker.host), |theirs: &mut Settings, _| {
            Ok(theirs.workers.remove(worker.name()))
        })?;
        tx.store.delete_worker(worker.name())?;
    }
    Ok(None)
}

/// Drops a host that is silent or down, with its workers.
pub(crate) fn forget(host: &str, tx: &mut Transaction) -> Result<(), RequestError> {
    let hosts: Vec<(String, Presence)> = fact::of_all_hosts(tx.read(), fact::PRESENCE)?;
    let Some((_, presence)) = hosts.iter().find(|(name, _)| name == host) else {
        let hint = suggest(host, hosts.iter().map(|(name, _)| name.as_str()));
        return Err(Error::invalid(format!("there is no host {:?}; {hint}", clip(host, 64))).into());
    };
    if !presence.silent && !presence.down || host == tx.host() {
        let why = format!(
            "host {host} is running, or is this one; run `reveille down` there, and this on another"
        );
        return Err(Error::refused(why).into());
    }
    for worker in tx.store.workers()?.iter().filter(|worker| worker.host == host) {
        tx.store.delete_worker(worker.name())?;
    }
    let unsent = fact::read::<Outbox>(tx.read(), &of_host(fact::OUTBOX, host))?.unsent();
    if unsent > 0 {
        let lost = counted(unsent, "notification");
        let message =
            format!("host {host} never sent {lost}; `reveille inbox` has what still needs you");
        tx.log.record(Kind::NotificationFailed, message);
    }
    fact::OF_EACH_HOST.iter().try_for_each(|name| tx.store.delete_fact(&of_host(name, host)))?;
    tx.log.record(Kind::HostForgotten, format!("host {host} is forgotten"));
    Ok(())
}

/// The rule for a shared store of an older format: it is migrated only while no other host runs.
///
/// Such a host's daemon could no longer show that it lives, so its tasks would be taken and run
/// again while its own turns on them went on.
pub fn allow_migration(store: &dyn Read, own_host: &str) -> Result<()> {
    let clock = store.clock().unwrap_or_default();
    let all = fact::of_all_hosts::<Presence>(store, fact::PRESENCE)?.into_iter();
    let running = all.filter(|(host, presence)| host != own_host && presence.is_running(clock));
    let hosts: Vec<String> = running.map(|(host, _)| host).collect();
    if store.format() == reveille_store::FORMAT || hosts.is_empty() {
        return Ok(());
    }
    Err(reveille_store::Error::InUseByOlder { found: store.format(), hosts })
}

/// Makes a fleet that had its store to itself one host of a shared one, or the reverse.
pub fn rename_host(store: &mut dyn Write, from: &str, to: &str) -> Result<()> {
    for name in fact::OF_EACH_HOST {
        let value = store.fact(&of_host(name, from))?.filter(|_| name != fact::PRESENCE);
        store.delete_fact(&of_host(name, from))?;
        value.map(|value| store.set_fact(&of_host(name, to), &value)).transpose()?;
    }
    for mut worker in
        store.workers()?.into_iter().filter(|worker| worker.host == from && from != to)
    {
        to.clone_into(&mut worker.host);
        store.save_worker(&worker, &store.link(worker.name())?)?;
    }
    Ok(())
}
