//! Findings about the machine, the daemon and the config.

use serde::{Deserialize, Serialize};

use super::Severity::{Error, Warning};
use super::{Alert, Finding, Survey};

const MIB: u64 = 1024 * 1024;
const LOW_DISK: u64 = 1024 * MIB;
const FULL_DISK: u64 = 64 * MIB;

/// What only the machine can tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    pub daemon_running: bool,
    /// Whether something restarts the daemon when it dies.
    pub guarded: bool,
    /// Whether something starts it after a reboot.
    pub service: bool,
    pub free_bytes: Option<u64>,
    #[serde(default)]
    pub shortage: Option<Shortage>,
    pub store_error: Option<StoreError>,
    pub heartbeat_error: Option<String>,
    /// How the config file differs from what runs.
    pub drift: Option<String>,
    /// What the running config names that no longer exists.
    pub missing: Vec<String>,
    /// The settings files with a Stop hook that seems to hand out work.
    pub stop_hooks: Vec<String>,
    /// For each kind of agent, the version that Reveille's tests ran against.
    pub tested_versions: Vec<(crate::AgentName, String)>,
}

/// What a machine has so little of that one more task could end those under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortage {
    Memory,
    Disk,
}

impl Shortage {
    /// Each bound is a part of the whole, so that a small machine is not short for ever.
    pub fn applies(self, free: u64, total: u64) -> bool {
        match self {
            Self::Memory => free < (total / 20).min(1024 * MIB),
            Self::Disk => free < (total / 50).min(512 * MIB),
        }
    }
}

impl std::fmt::Display for Shortage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Memory => "the machine is short of memory",
            Self::Disk => "the disk of the state directory is nearly full",
        })
    }
}

/// Why the store takes no writes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoreError {
    pub why: String,
    /// Whether it is damaged or gone, and will not come back by itself.
    pub needs_a_person: bool,
}

pub(super) fn examine(survey: &Survey) -> Vec<Finding> {
    let Survey { host, settings, .. } = survey;
    let mut found = Vec::new();
    if !host.daemon_running {
        let problem = "the daemon is not running, so no work is finishing";
        found.push(Finding::new(Error, "daemon-down", "daemon", problem).fix("reveille up"));
    } else if !host.service {
        let problem = match host.guarded {
            true => "no service is installed, so nothing starts the daemon after a reboot",
            false => "the daemon is unsupervised: nothing restarts it if it dies",
        };
        found.push(
            Finding::new(Warning, "unsupervised", "daemon", problem)
                .fix("reveille service install"),
        );
    }
    if let Some(StoreError { why, needs_a_person }) = &host.store_error {
        let finding =
            Finding::new(Error, "store", "store", format!("nothing can be recorded: {why}"));
        found.push(finding.fix(match needs_a_person {
            true => "reveille down --now, then reveille store restore FILE",
            false => "free space in the state directory, or bring the database back; work resumes by itself",
        }));
    }
    if let Some(free) = host.free_bytes.filter(|free| *free < LOW_DISK) {
        let problem = format!("only {} MiB of disk are free in the state directory", free / MIB);
        let finding = Finding::new(
            if free < FULL_DISK { Error } else { Warning },
            "low-disk",
            "disk",
            problem,
        );
        found.push(finding.fix("free some space").alert(if free < FULL_DISK {
            Alert::Incident
        } else {
            Alert::None
        }));
    }
    if let Some(drift) = &host.drift {
        let finding = Finding::new(Warning, "config-drift", "config", drift);
        found.push(finding.fix("reveille check, then reveille reload"));
    }
    for missing in &host.missing {
        let finding = Finding::new(Error, "config-missing", "config", missing);
        found.push(finding.fix("restore it, or take it out of the config and run reveille reload"));
    }
    for file in &host.stop_hooks {
        let problem = "it has a Stop hook that hands out work, which makes a second dispatcher";
        found.push(
            Finding::new(Warning, "stop-hook", file, problem)
                .fix("remove the hook, and feed the queue from a [source] instead"),
        );
    }
    if settings.routes.is_empty() {
        let problem =
            "there is no way to notify a person, so what needs one will wait until somebody looks";
        found.push(
            Finding::new(Warning, "no-route", "notify", problem)
                .fix("set command, webhook or desktop under [notify]"),
        );
    }
    for (route, error) in &survey.failing_routes {
        let finding = Finding::new(
            Error,
            "notify-failing",
            format!("notify.{route}"),
            format!("a notification failed: {error}"),
        );
        found.push(finding.fix(format!(
            "repair notify.{route} and run reveille reload; it is retried until then"
        )));
    }
    if let Some(error) = &host.heartbeat_error {
        let finding = Finding::new(
            Warning,
            "heartbeat-failing",
            "notify.heartbeat_url",
            format!("the heartbeat failed: {error}"),
        );
        found.push(finding.fix("check the URL and the network"));
    }
    for (agent, tested) in &host.tested_versions {
        let of_kind = survey
            .workers
            .iter()
            .filter(|w| settings.workers.get(w.name()).is_some_and(|s| s.agent == *agent));
        if let Some(version) =
            of_kind.filter_map(|worker| worker.version()).find(|version| version != tested)
        {
            let age = if numbers(version) > numbers(tested) { "newer than" } else { "not" };
            let problem = format!(
                "version {version} is running, which is {age} the {tested} that Reveille was tested with"
            );
            let finding =
                Finding::new(Warning, "untested-version", format!("agent {agent}"), problem);
            found.push(finding.fix(format!("watch its first tasks, or install {tested}")));
        }
    }
    found
}

/// The parts of a version, to compare it by.
fn numbers(version: &str) -> Vec<u64> {
    version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}
