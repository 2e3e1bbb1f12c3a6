//! `doctor --probe`: one real turn for each account.
//!
//! The turns run in a fleet of their own, so they wait behind no task and need no daemon.

use std::collections::BTreeSet;
use std::time::Duration;

use reveille_api::view::{Event, Events, Probe};
use reveille_api::{Command, EventQuery, Home, Query};
use reveille_config::{Config, MissingPaths};
use reveille_core::Kind;
use reveille_core::health::{Finding, Severity};
use reveille_core::settings::Permissions;
use reveille_daemon::{Options, Supervisor, applied};

use super::lifecycle;
use super::wait::Pace;
use crate::exit::Result;
use crate::fleet::Fleet;

const TURN_WITHIN: Duration = Duration::from_secs(120);

pub(super) fn each_account(fleet: &mut Fleet) -> Result<Vec<Probe>> {
    let config =
        one_worker_each(Config::load(&lifecycle::config_path(fleet)?, MissingPaths::Refuse)?);
    // If this command is killed, its fleet is left with no relaunches and nothing to do.
    let dir = tempfile::Builder::new().prefix("reveille-probe-").tempdir()?;
    let mut trial = Fleet::new(Home::at(dir.path()), Some(config.path.clone()));
    applied::save(&trial.home, &config)?;
    let options = Options {
        home: trial.home.clone(),
        config: config.path.clone(),
        supervisor: Supervisor::Guardian,
        replacing: true,
    };
    let probes = lifecycle::start(&mut trial, &options).and_then(|_| run(&mut trial, &config));
    lifecycle::stop(&mut trial, true)?;
    probes
}

/// Without tasks, tools, notifications or panes. An adopted pane has a login that cannot be copied.
fn one_worker_each(config: Config) -> Config {
    let (mut trial, mut accounts) =
        (Config { path: config.path, ..Config::default() }, BTreeSet::new());
    for (name, mut spec) in config.settings.workers {
        let Some(program) = config.programs.get(&name).filter(|program| !program.adopted) else {
            continue;
        };
        if !spec.one_shot && accounts.insert(spec.account.clone()) {
            (spec.queues, spec.pane, spec.permissions) = (Vec::new(), None, Permissions::Deny);
            (spec.instructions, spec.heal.max_relaunches, spec.heal.continue_after) =
                (String::new(), 0, None);
            trial.programs.insert(name.clone(), program.clone());
            trial.settings.workers.insert(name, spec);
        }
    }
    trial
}

fn run(trial: &mut Fleet, config: &Config) -> Result<Vec<Probe>> {
    let (workers, mut probes) = (&config.settings.workers, Vec::new());
    for worker in workers.keys() {
        trial.order::<()>(Command::Tell {
            worker: worker.clone(),
            text: reveille_agents::PROBE.to_owned(),
        })?;
    }
    for (worker, spec) in workers {
        let (mut pace, mut verdict) = (Pace::new(Some(TURN_WITHIN)), None);
        while verdict.is_none() && pace.next(trial) {
            let Events { events, .. } = trial.query(Query::Events(EventQuery {
                worker: Some(worker.clone()),
                ..EventQuery::default()
            }))?;
            verdict = events.into_iter().find_map(|Event { event, .. }| match event.kind {
                Kind::WorkerFault => Some(Some(event.message)),
                Kind::TurnEnded if event.detail("outcome") == Some("completed") => Some(None),
                _ => None,
            });
        }
        let error =
            verdict.unwrap_or_else(|| Some(format!("no answer in {} s", TURN_WITHIN.as_secs())));
        probes.push(Probe { account: spec.account.clone(), worker: worker.clone(), error });
    }
    Ok(probes)
}

pub(super) fn finding(Probe { account, worker, error }: &Probe) -> Option<Finding> {
    let problem = format!("{worker} could not run a turn: {}", error.as_ref()?);
    let finding = Finding::new(Severity::Error, "probe", format!("account {account}"), problem);
    Some(finding.fix("check the account's login, its limit and the worker's args"))
}
