//! Real turns that show whether an agent works, and `doctor --probe`, which runs one for each account.
//!
//! The turns run in a fleet of their own, so they wait behind no task and need no daemon.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use reveille_api::view::{Event, Events, Probe};
use reveille_api::{Command, EventQuery, Query};
use reveille_config::{Config, MissingPaths, Program};
use reveille_core::health::{Finding, Severity};
use reveille_core::settings::{Permissions, WorkerSpec};
use reveille_core::{Kind, WorkerName};

use super::lifecycle;
use super::scratch::Scratch;
use crate::exit::Result;
use crate::fleet::Fleet;

const TURN_WITHIN: Duration = Duration::from_secs(120);
/// So that a Ctrl-C is soon noticed.
const LOOK_EVERY: Duration = Duration::from_millis(200);

/// How a turn went.
#[derive(Default)]
pub(super) struct Turn {
    /// Why it did not run.
    pub(super) error: Option<String>,
    /// What its agent was not allowed to do.
    pub(super) denials: Vec<String>,
}

/// The workers that can be tried. An adopted pane has a login that cannot be copied, and a command has none.
pub(super) fn candidates(
    config: &Config,
) -> impl Iterator<Item = (&WorkerName, &WorkerSpec, &Program)> {
    let with_program = |(name, spec)| Some((name, spec, config.programs.get(name)?));
    let all = config.settings.workers.iter().filter_map(with_program);
    all.filter(|(_, spec, program): &(_, &WorkerSpec, _)| !spec.one_shot && !program.adopted)
}

/// Adds the worker to a config of probes, without its tasks, its pane, its instructions or its heals.
/// It starts only for its turn, as agents that start together can log each other out.
pub(super) fn enlist(
    probes: &mut Config,
    name: WorkerName,
    mut spec: WorkerSpec,
    program: Program,
) {
    (spec.queues, spec.pane, spec.autostart) = (Vec::new(), None, false);
    (spec.instructions, spec.heal.max_relaunches, spec.heal.continue_after) =
        (String::new(), 0, None);
    if spec.permissions == Permissions::Ask {
        spec.permissions = Permissions::Deny;
    }
    probes.settings.accounts.entry(spec.account.clone()).or_default();
    probes.programs.insert(name.clone(), program);
    probes.settings.workers.insert(name, spec);
}

/// Stops any other worker of the fleet first.
pub(super) fn run_turn(
    fleet: &mut Fleet,
    scratch: &Scratch,
    worker: &WorkerName,
    text: &str,
) -> Result<Turn> {
    fleet.order::<Vec<WorkerName>>(Command::Switch {
        name: worker.to_string(),
        on: true,
        only: true,
    })?;
    fleet.order::<()>(Command::Tell { worker: worker.clone(), text: text.to_owned() })?;
    let (mut turn, mut after, started) = (Turn::default(), 0, Instant::now());
    while started.elapsed() < TURN_WITHIN {
        scratch.check_interrupted()?;
        let query = EventQuery { worker: Some(worker.clone()), after, ..EventQuery::default() };
        let Events { events, next } = fleet.query(Query::Events(query))?;
        for Event { event, .. } in events {
            match event.kind {
                Kind::WorkerFault => return Ok(Turn { error: Some(event.message), ..turn }),
                Kind::TurnEnded if event.detail("outcome") == Some("completed") => return Ok(turn),
                Kind::PermissionDenied => turn.denials.push(event.message),
                _ => {}
            }
        }
        after = next;
        fleet.await_change(LOOK_EVERY);
    }
    Ok(Turn { error: Some(format!("no answer in {} s", TURN_WITHIN.as_secs())), ..turn })
}

pub(super) fn each_account(fleet: &mut Fleet) -> Result<Vec<Probe>> {
    let config = Config::load(&lifecycle::config_path(fleet)?, MissingPaths::Refuse)?;
    let (mut probes, mut accounts) =
        (Config { path: config.path.clone(), ..Config::default() }, BTreeSet::new());
    for (name, spec, program) in
        candidates(&config).filter(|(_, spec, _)| accounts.insert(&spec.account))
    {
        let spec = WorkerSpec { permissions: Permissions::Deny, ..spec.clone() };
        enlist(&mut probes, name.clone(), spec, program.clone());
    }
    let scratch = Scratch::beside(&fleet.home)?;
    scratch.with_fleet(&probes, |fleet| {
        let probe = |(worker, spec): (&WorkerName, &WorkerSpec)| {
            let Turn { error, .. } = run_turn(fleet, &scratch, worker, reveille_agents::PROBE)?;
            Ok(Probe { account: spec.account.clone(), worker: worker.clone(), error })
        };
        probes.settings.workers.iter().map(probe).collect()
    })
}

pub(super) fn finding(Probe { account, worker, error }: &Probe) -> Option<Finding> {
    let problem = format!("{worker} could not run a turn: {}", error.as_ref()?);
    let finding = Finding::new(Severity::Error, "probe", format!("account {account}"), problem);
    Some(finding.fix("check the account's login, its limit and the worker's args"))
}
