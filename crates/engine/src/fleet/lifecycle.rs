//! What befalls all of a host's workers at once: a start, new settings, a `down`, a jump in time.

use std::collections::btree_map::Entry;

use reveille_core::project::{Project, Served};
use reveille_core::settings::WorkerSpec;
use reveille_core::time::span_in_words;
use reveille_core::worker::Duty;
use reveille_core::{AccountName, Kind, Settings, Timestamp, WorkerName};
use reveille_store::Result;

use super::{Fleet, deliveries};
use crate::transaction::Transaction;

pub(crate) fn start(fleet: &mut Fleet, up: bool, tx: &mut Transaction) {
    let message = format!("the daemon started, version {}", env!("CARGO_PKG_VERSION"));
    tx.log.record(Kind::DaemonStarted, message);
    if fleet.config.started(up, tx.now()) {
        // Nobody was watching the credentials, and a person who has just mended them says `up`.
        fleet.accounts.edit_all(|account| {
            if account.awaits_credentials() {
                account.try_now(tx.now());
            }
        });
    }
}

/// Returns what changed, in words. No turn is touched: each worker follows when it is next free.
pub(crate) fn configure(fleet: &mut Fleet, mut settings: Settings, tx: &mut Transaction) -> String {
    let (old, down) = (fleet.config.settings().clone(), fleet.config.is_down());
    let (mut added, mut changed, mut removed) = (Vec::new(), Vec::new(), Vec::new());
    for (name, spec) in &settings.workers {
        let is_returning = fleet.workers.ensure(name, spec.autostart, tx).duty() == Duty::Leave;
        match old.workers.get(name) {
            Some(was) if !is_returning => changed.extend((was != spec).then(|| name.to_string())),
            Some(_) | None => added.push(name.to_string()),
        }
        if old.workers.get(name).is_some_and(|was| was.digest != spec.digest) {
            try_now(fleet, name, &spec.account, tx.now());
        }
    }
    fleet.workers.edit_all(|worker| {
        let name = worker.name().clone();
        if let Entry::Vacant(entry) = settings.workers.entry(name.clone()) {
            removed.extend((worker.duty() != Duty::Leave).then(|| name.to_string()));
            worker.leave();
            let spec = old.workers.get(&name).cloned();
            entry.insert(spec.unwrap_or_else(|| WorkerSpec::new("command")));
        } else if down {
            worker.stop(false);
        } else {
            worker.serve(&mut tx.log);
        }
    });
    // A worker that has moved to another account cannot go on trying for its old one.
    fleet.accounts.edit_all(|account| {
        let has_moved = |name: &WorkerName| {
            settings.workers.get(name).is_some_and(|spec| spec.account != account.name)
        };
        if let Some(canary) = account.canary().cloned().filter(has_moved) {
            account.stand_down(&canary);
        }
    });
    fleet.config.set_settings(settings);
    fleet.queue.reconsider();
    let dispatcher = fleet.deliveries.edit();
    if down {
        dispatcher.stop(false)
    } else {
        dispatcher.serve()
    }

    let groups = [("added", added), ("changed", changed), ("removed", removed)].into_iter();
    let groups: Vec<String> = groups
        .filter(|(_, names)| !names.is_empty())
        .map(|(verb, names)| format!("{verb} {}", names.join(", ")))
        .collect();
    let changes =
        if groups.is_empty() { "no worker changed".to_owned() } else { groups.join("; ") };
    format!("config applied: {changes}")
}

/// A project that has tasks is never forgotten, or its name could be given to another directory.
pub(crate) fn keep_projects_with_tasks(
    fleet: &Fleet,
    settings: &mut Settings,
    tx: &Transaction,
) -> Result<()> {
    let counts = tx.store.counts()?;
    let known = fleet.config.settings().projects.all.iter();
    let with_tasks = known.filter(|project| counts.keys().any(|queue| project.has(queue.as_str())));
    settings
        .projects
        .join(with_tasks.map(|project| Project { served: Served::No, ..project.clone() }));
    Ok(())
}

pub(crate) fn go_down(fleet: &mut Fleet, now: bool, tx: &mut Transaction) {
    fleet.config.go_down();
    let message = if now { "down --now" } else { "down, once the turns under way have ended" };
    tx.log.record(Kind::DaemonStopping, message);
    fleet.workers.edit_all(|worker| worker.stop(now));
    fleet.deliveries.edit().stop(now);
}

pub(crate) fn credentials_changed(fleet: &mut Fleet, account: &AccountName, tx: &mut Transaction) {
    let message = format!("the credentials of account {account} have changed; trying them");
    tx.log.record(Kind::WorkerRemedy, message).account(account);
    for name in fleet.workers_of(account) {
        try_now(fleet, &name, account, tx.now());
    }
}

pub(crate) fn program_changed(fleet: &mut Fleet, name: &WorkerName, tx: &mut Transaction) {
    tx.log.record(Kind::WorkerRemedy, "its program has changed; trying it").worker(name);
    fleet.workers.edit(name).into_iter().for_each(|member| member.worker.try_now(tx.now()));
}

/// Brings forward whatever remedy the worker, its account or that account's canary is waiting on.
pub(crate) fn try_now(fleet: &mut Fleet, name: &WorkerName, account: &AccountName, now: Timestamp) {
    let account = fleet.accounts.edit(account);
    account.try_now(now);
    for name in account.canary().into_iter().chain([name]) {
        fleet.workers.edit(name).into_iter().for_each(|member| member.worker.try_now(now));
    }
}

pub(crate) fn was_absent(since: Timestamp, tx: &mut Transaction) {
    let span = span_in_words(tx.now().since(since));
    let host = tx.host();
    tx.log
        .record(Kind::DaemonAbsent, format!("no daemon was running, or awake, for {span}"))
        .with("since", since)
        .with("host", host);
}

pub(crate) fn time_skipped(fleet: &mut Fleet, from: Timestamp, tx: &mut Transaction) -> Result<()> {
    let now = tx.now();
    let (way, span) = if now < from { ("back", from.since(now)) } else { ("on", now.since(from)) };
    let message = format!("time moved {way} by {}; timers start again", span_in_words(span));
    tx.log.record(Kind::ClockJumped, message);
    fleet.workers.edit_all(|worker| worker.skip_time(from, now));
    if now < from {
        fleet.accounts.edit_all(|account| account.try_now(now));
        deliveries::try_now(fleet, tx)?;
    }
    fleet.config.restart_uptime(now);
    Ok(())
}
