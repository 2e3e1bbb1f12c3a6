//! Work that blocks, each piece on a thread of its own: errands, and the trackers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use reveille_api::Home;
use reveille_config::Config;
use reveille_core::errand::{Brief, Errand, Outcome, Purpose};
use reveille_core::source::{Outage, Settlement};
use reveille_core::{SourceName, WorkerName};
use reveille_engine::Input;
use reveille_errands::{ErrandDir, Plan};

use crate::launch;
use crate::run::{Inbox, Message};

/// The errand that each worker wants. Its thread sees it through for as long as its entry is kept,
/// so an older one is never started again.
#[derive(Clone, Default)]
pub(crate) struct Errands(Arc<Mutex<BTreeMap<WorkerName, Arc<()>>>>);

impl Errands {
    fn wanted(&self) -> MutexGuard<'_, BTreeMap<WorkerName, Arc<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// If its process is ended after this, nothing starts another until the engine asks again.
    pub(crate) fn abandon(&self, worker: &WorkerName) {
        self.wanted().remove(worker);
    }

    pub(crate) fn start(
        &self,
        worker: WorkerName,
        errand: Errand,
        brief: Brief,
        config: Arc<Config>,
        home: Home,
        inbox: Inbox,
    ) {
        let entry = Arc::new(());
        let wanted = Arc::downgrade(&entry);
        self.wanted().insert(worker.clone(), entry);
        std::thread::spawn(move || {
            let is_wanted = || wanted.strong_count() > 0;
            let (id, plan) = (errand.id, plan(&worker, errand, brief, &config, &home));
            let command = || launch::errand_command(&worker, &config, &home);
            // One that is still wanted has no outcome only if the store is older than the worker's directory.
            let superseded =
                || Outcome::Hindered("a later errand has run since the store was saved".to_owned());
            let outcome = ErrandDir(home.worker(&worker)).run_to_end(&plan, is_wanted, command);
            if let Some(outcome) = outcome.or_else(|| is_wanted().then(superseded)) {
                inbox
                    .blocking_send(Message::Input(Input::ErrandEnded { worker, id, outcome }))
                    .ok();
            }
        });
    }
}

fn plan(worker: &WorkerName, errand: Errand, brief: Brief, config: &Config, home: &Home) -> Plan {
    let tracker = if let Purpose::Claim { item, .. } = &errand.purpose {
        config.trackers.get(&item.source).cloned()
    } else {
        None
    };
    let workdir =
        config.programs.get(worker).map_or(config.dir(), |program| &program.workdir).to_owned();
    Plan { errand, brief, worker: worker.clone(), workdir, worktrees: home.worktrees(), tracker }
}

pub(crate) fn sync(
    source: SourceName,
    settlements: Vec<Settlement>,
    config: Arc<Config>,
    inbox: Inbox,
) {
    std::thread::spawn(move || {
        let mut refusal = None;
        let tracker = config
            .trackers
            .get(&source)
            .ok_or("it has left the config".to_owned().into())
            .and_then(|tracker| reveille_trackers::open(tracker).map_err(Outage::from));
        let listed = tracker.and_then(|tracker| {
            for settlement in &settlements {
                match tracker.settle(settlement).map_err(Outage::from) {
                    Err(outage) if outage.until.is_some() => return Err(outage),
                    // One item that cannot be closed must not stop the rest.
                    settled => refusal = refusal.take().or(settled.err()),
                }
            }
            Ok(tracker.list()?)
        });
        let (listing, outage) =
            listed.map_or_else(|outage| (None, Some(outage)), |listing| (Some(listing), refusal));
        inbox.blocking_send(Message::Input(Input::Synced { source, listing, outage })).ok();
    });
}
