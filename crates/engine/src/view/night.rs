//! A night as people see it: the forecast before it, and the report after it.

use std::collections::BTreeMap;

use reveille_api::view;
use reveille_core::health::Host;
use reveille_core::night::{Evening, Forecast, Night, NightTerms};
use reveille_core::remedy::Reason;
use reveille_core::text::{clip, counted};
use reveille_core::usage::Reading;
use reveille_core::{Account, AccountName, Kind, Settings, TaskId, TaskState, Timestamp, Usd};
use reveille_store::{Read, Result};

use super::Reader;
use crate::RequestError;
use crate::fleet::night::{NightRecord, history};
use crate::hosts::whole_fleet;
use crate::transaction::Transaction;

/// The report is read on a phone, so each of its lists has this many short lines at most.
const LISTED: usize = 5;
const LINE_BYTES: usize = 100;

/// `own` are the settings that `host` is to run with, and `usage` is what has just been read.
pub fn forecast(
    store: &dyn Read,
    (host, own): (&str, &Settings),
    terms: NightTerms,
    usage: &BTreeMap<AccountName, Vec<Reading>>,
    now: Timestamp,
) -> Result<Forecast> {
    let workers = store.workers()?;
    let mut settings = own.clone();
    if !host.is_empty() {
        let mut others = whole_fleet(store)?;
        let is_elsewhere =
            |name: &_| workers.iter().any(|its| its.name() == name && its.host != host);
        others.workers.retain(|name, _| is_elsewhere(name));
        settings = Settings { projects: own.projects.clone(), ..others }.join(settings);
    }
    let mut accounts = Vec::new();
    for name in settings.accounts.keys() {
        let account =
            accounts.push_mut(store.account(name)?.unwrap_or_else(|| Account::new(name.clone())));
        usage.get(name).into_iter().for_each(|readings| account.usage.record(readings, now));
    }
    let mut tasks = Vec::new();
    for state in TaskState::ALL.iter().filter(|state| !state.is_finished()) {
        tasks.extend(store.tasks(Some(*state), TaskId(0), usize::MAX)?);
    }
    let mut histories = BTreeMap::new();
    for queue in store.counts()?.into_keys() {
        histories.extend(history(store, &queue)?.map(|history| (queue, history)));
    }
    let night = Night::under(terms, NightRecord::read(store)?.night.as_ref(), now);
    let (settings, tasks, workers, accounts, histories) =
        (&settings, &tasks, &workers, &accounts, &histories);
    Ok(Evening { settings, night, now, tasks, workers, accounts, histories }.forecast())
}

#[derive(Clone, Copy)]
pub(crate) enum Occasion {
    NothingLeft,
    End,
    /// What was under way at the end has come to rest.
    Overtime,
}

/// Logs the event that has the report sent.
pub(crate) fn log_night_report(
    since: Timestamp,
    occasion: Occasion,
    settings: &Settings,
    machine: &Host,
    tx: &mut Transaction,
) -> Result<()> {
    let reader = Reader::new(tx.read(), tx.now(), &settings.projects);
    let read = reader
        .report(since, None, machine.clone())
        .and_then(|report| Ok((report, reader.accounts()?)));
    let (report, accounts) = match read {
        Ok(read) => read,
        Err(RequestError::Store(error)) => return Err(error),
        Err(RequestError::Refused(_)) => return Ok(()),
    };
    let asking: u64 =
        tx.store.counts()?.values().filter_map(|states| states.get(&TaskState::NeedsHuman)).sum();
    let unmerged =
        report.needs_person.iter().filter(|its| its.check == Reason::PullRequest.as_str()).count()
            as u64;
    let (waiting, report) =
        (asking + unmerged, view::Report { open: report.open.saturating_sub(unmerged), ..report });
    let opening = match occasion {
        Occasion::NothingLeft => "Nothing is left that can run tonight",
        Occasion::End => "The night has ended",
        Occasion::Overtime => "The night's last work is over",
    };
    tx.log
        .record(Kind::NightReport, in_words(opening, &report, waiting, &accounts))
        .with("owner", &settings.owner)
        .with("host", &settings.host)
        .with("check", "night")
        .with("since", since)
        .with("done", report.done)
        .with("failed", report.failed)
        .with("waiting", waiting)
        .with("open", report.open)
        .with("left_for_later", report.left_for_later)
        .with("cost_usd", report.cost_usd);
    Ok(())
}

fn in_words(
    opening: &str,
    report: &view::Report,
    waiting: u64,
    accounts: &[view::Account],
) -> String {
    let view::Report { done, failed, open, cost_usd, left_for_later, .. } = report;
    let cost = if *cost_usd > Usd::ZERO { format!(" Cost: {cost_usd}.") } else { String::new() };
    let mut lines = vec![format!(
        "{opening}: {done} done, {waiting} waiting for you, {failed} failed, {open} still to do.{cost}"
    )];
    for account in accounts {
        let mut notes: Vec<String> = account
            .usage
            .iter()
            .map(|its| format!("{} {}% used", its.window, its.used_percent))
            .collect();
        notes.extend(account.hold.iter().map(|hold| format!("held ({})", hold.kind)));
        lines.extend(
            (!notes.is_empty()).then(|| format!("Account {}: {}.", account.name, notes.join(", "))),
        );
    }
    let needs = report.needs_person.iter().map(|its| format!("{}: {}", its.subject, its.problem));
    let failures = report
        .failed_tasks
        .iter()
        .map(|task| format!("task {}: {}", task.id, task.result.as_deref().unwrap_or_default()));
    let concerns = report.done_with_concerns.iter().map(|task| {
        let kinds: Vec<&str> = task.concerns.iter().map(|concern| concern.kind.as_str()).collect();
        format!("task {}: {}", task.id, kinds.join(", "))
    });
    lines.extend(list("Needs you", needs.collect(), report.needs_person.len()));
    lines.extend(list("Failed", failures.collect(), *failed as usize));
    lines.extend(list("Done, with concerns", concerns.collect(), report.done_with_concerns.len()));
    lines.extend((*left_for_later > 0).then(|| {
        format!(
            "{} left for later; `reveille up` starts what was left.",
            counted(*left_for_later, "task")
        )
    }));
    lines.push("`reveille report` has the rest.".to_owned());
    lines.join("\n")
}

fn list(title: &str, entries: Vec<String>, count: usize) -> Vec<String> {
    let line = |entry: &String| {
        let flat = entry.split_whitespace().collect::<Vec<_>>().join(" ");
        format!("- {}", clip(&flat, LINE_BYTES))
    };
    let heading = (count > 0).then(|| format!("{title}:"));
    let rest = (count > LISTED).then(|| format!("- and {} more", count - LISTED));
    heading.into_iter().chain(entries.iter().take(LISTED).map(line)).chain(rest).collect()
}
