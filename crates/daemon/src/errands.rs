//! Work that blocks, each piece on a thread of its own: errands, and the trackers.

use std::sync::Arc;

use reveille_api::Home;
use reveille_config::Config;
use reveille_core::errand::{Brief, Errand, Purpose};
use reveille_core::source::{Outage, Settlement};
use reveille_core::{SourceName, WorkerName};
use reveille_engine::Input;
use reveille_errands::{Desk, Plan};

use crate::launch;
use crate::run::{Inbox, Message};

/// The errand is wanted for as long as what this returns is kept.
pub(crate) fn start(
    worker: WorkerName,
    errand: Errand,
    brief: Brief,
    config: Arc<Config>,
    home: Home,
    inbox: Inbox,
) -> Arc<()> {
    let interest = Arc::new(());
    let wanted = Arc::downgrade(&interest);
    std::thread::spawn(move || {
        let program = config.programs.get(&worker);
        let tracker = if let Purpose::Claim { item, .. } = &errand.purpose {
            config.trackers.get(&item.source).cloned()
        } else {
            None
        };
        let workdir = program.map_or(config.dir(), |program| &program.workdir).to_owned();
        let (id, plan) = (
            errand.id,
            Plan {
                errand,
                brief,
                worker: worker.clone(),
                workdir,
                worktrees: home.worktrees(),
                tracker,
            },
        );
        let runner = || {
            let variables = program
                .map(|program| program.variables())
                .transpose()
                .map_err(|error| error.to_string())?;
            let mut command = crate::own_command().map_err(|error| error.message)?;
            command.arg("errand").env_clear().envs(launch::environment(
                variables.into_iter().flatten(),
                &worker,
                &config,
                &home,
            ));
            crate::in_background(&mut command, &home.log());
            Ok(command)
        };
        if let Some(outcome) =
            Desk(home.worker(&worker)).see_through(&plan, || wanted.strong_count() > 0, runner)
        {
            inbox.blocking_send(Message::Input(Input::ErrandEnded { worker, id, outcome })).ok();
        }
    });
    interest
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
