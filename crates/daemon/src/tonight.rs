//! The parts of `doctor --tonight` that are done as a daemon would do them. They need no daemon.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use reveille_api::{Error, Home};
use reveille_config::{Config, MissingPaths};
use reveille_core::errand::{Branch, Errand, Outcome, Purpose, Rehearsal, Runner, Site};
use reveille_core::night::{Forecast, NightTerms};
use reveille_core::settings::{Land, QueueSpec, Route};
use reveille_core::usage::Reading;
use reveille_core::{AccountName, Kind, LaunchId, Log, QueueName, SourceName, TaskId, WorkerName};
use reveille_errands::ErrandDir;
use reveille_store::Store;

use crate::projects::{self, Record};
use crate::store::{self, Location};
use crate::{applied, errands, launch, notify, now};

/// The config that the fleet runs if it `is_up`, and else the one that it would start with.
pub fn config(home: &Home, path: &Path, is_up: bool) -> Result<Config, Error> {
    let applied = applied::load(home);
    if let Some(running) = applied.as_ref().filter(|running| is_up && running.path == path) {
        return Ok(running.clone());
    }
    let config = Config::load(path, MissingPaths::Refuse).map_err(Error::invalid)?;
    let location = Location::of(home, &config)?;
    let mut store = location.open_to_read().map_err(store::failure)?;
    let record = Record::read(&mut store, &location.membership().host, applied.as_ref());
    Ok(projects::serve(home, config, record.without_idle()))
}

/// That of the running daemon, which its agents, errands and notifications inherit.
pub fn environment(home: &Home) -> Option<Vec<(String, String)>> {
    let mut variables = reveille_os::Lock::owner(&home.daemon_lock())?.environment();
    variables.retain(|(name, _)| !launch::SERVICE_VARIABLES.contains(&name.as_str()));
    (!variables.is_empty()).then_some(variables)
}

pub fn forecast(
    home: &Home,
    config: &Config,
    terms: NightTerms,
    usage: &BTreeMap<AccountName, Vec<Reading>>,
) -> Result<Forecast, Error> {
    let location = Location::of(home, config)?;
    let host = location.membership().host;
    let read = || {
        let mut store = location.open_to_read()?;
        reveille_engine::view::forecast(
            &*store.read()?,
            (&host, &config.settings),
            terms,
            usage,
            now(),
        )
    };
    read().map_err(store::failure)
}

/// A route, and how a test by it went.
type Sent = (Route, Result<(), String>);

pub fn notify(config: &Config) -> Result<Vec<Sent>, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Error::unavailable)?;
    let (mut log, config) = (Log::at(now()), Arc::new(config.clone()));
    let event =
        log.record(Kind::Post, "This is a test. The night's report will reach you this way.");
    event
        .with("owner", &config.settings.owner)
        .with("host", &config.settings.host)
        .with("check", "test");
    let payload = reveille_api::reply(reveille_api::view::Event { seq: 0, event: event.clone() })?;
    let send = |route: &Route| {
        let sent = runtime.block_on(notify::deliver(*route, payload.clone(), config.clone()));
        (*route, sent.map_err(|error| error.to_string()))
    };
    Ok(config.settings.routes.iter().map(send).collect())
}

/// How many items are ready in each tracker, or why that cannot be read.
pub fn trackers(config: &Config) -> Vec<(&SourceName, Result<usize, String>)> {
    let ready =
        |tracker| reveille_trackers::open(tracker)?.list().map(|listing| listing.ready.len());
    config
        .trackers
        .iter()
        .map(|(name, tracker)| (name, ready(tracker).map_err(|why| why.to_string())))
        .collect()
}

/// For each queue that opens pull requests, the repository on its forge, or why that cannot be used.
pub fn forges(config: &Config) -> Vec<(&QueueName, Result<&str, String>)> {
    let all = config.forges.iter().map(|(queue, forge)| {
        let tried = reveille_forges::Follower::new(forge.clone()).try_access();
        (queue, tried.map(|()| forge.repo.as_str()).map_err(|error| error.trouble(forge).why))
    });
    all.collect()
}

/// One queue's repository, to be tried in a state directory that will be thrown away.
pub struct Rehearser<'a> {
    pub scratch: &'a Home,
    pub config: &'a Config,
    pub rules: &'a QueueSpec,
    /// The one whose variables its commands get.
    pub worker: Option<&'a WorkerName>,
    /// Each has a checkout of its own.
    pub number: usize,
}

impl Rehearser<'_> {
    fn dir(&self) -> ErrandDir {
        ErrandDir(self.scratch.runner(&Runner::Checker(self.number)))
    }

    /// The error says why no checkout could be made.
    pub fn run(&self, is_wanted: impl Fn() -> bool) -> Result<Rehearsal, String> {
        let (Self { scratch, config, rules, worker, .. }, runner) =
            (self, Runner::Checker(self.number));
        let site = rules.repo.clone().map(|repo| Site {
            repo,
            branch: Branch::of(TaskId(0), fastrand::u16(..)),
            token: 0,
            start: None,
            review_of: None,
            is_for_plan: false,
        });
        let purpose = Purpose::Rehearse {
            verify: rules.verify.clone(),
            merges: rules.land == Land::Merge,
            needs_base: rules.land == Land::PullRequest,
        };
        let errand = Errand {
            id: LaunchId(1),
            task: TaskId(0),
            site,
            purpose,
            timeout: rules.verify_timeout,
        };
        let plan =
            errands::plan(runner.clone(), *worker, errand, Default::default(), config, scratch);
        let command = || launch::errand_command(&runner, *worker, config, scratch);
        match self.dir().run_to_end(&plan, is_wanted, command) {
            Some(Outcome::Rehearsed(rehearsal)) => Ok(rehearsal),
            Some(Outcome::Hindered(why)) => Err(why),
            Some(_) | None => Err("it was stopped".to_owned()),
        }
    }

    /// Ends a [`Self::run`] that is no longer wanted, from another thread.
    pub fn stop(&self) {
        self.dir().stop();
    }
}
