//! Noticing that someone has mended a login, or that an agent's program is back after an update.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use reveille_config::{Config, Program};
use reveille_core::time::{MINUTE, SECOND, backoff};
use reveille_core::{AccountName, AgentName, WorkerName};

/// Files are looked at this often, and only while something is held that they could heal.
pub(crate) const LOOK_EVERY: Duration = SECOND;
/// Under `HOME`. On macOS a login is kept in this file, among other secrets.
const KEYCHAIN: &str = "Library/Keychains/login.keychain-db";

/// The files of each account, or of each worker, that waits for them to change.
pub(crate) struct Watches<Owner>(BTreeMap<Owner, Watch>);

struct Watch {
    fingerprint: Option<u64>,
    /// An agent that rewrites its own login as it fails must not cause a relaunch loop.
    changes: u32,
    quiet_until: Instant,
}

impl<Owner: Clone + Ord> Watches<Owner> {
    pub(crate) fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// Returns those of the `awaiting` whose files have changed. A `fingerprint` of `None` means that
    /// there is nothing to try.
    pub(crate) fn changed(
        &mut self,
        awaiting: Vec<Owner>,
        fingerprint: impl Fn(&Owner) -> Option<u64>,
    ) -> Vec<Owner> {
        self.0.retain(|owner, _| awaiting.contains(owner));
        let now = Instant::now();
        let has_changed = |owner: &Owner| {
            let first = || Watch { fingerprint: fingerprint(owner), changes: 0, quiet_until: now };
            let watch = self.0.entry(owner.clone()).or_insert_with(first);
            if now < watch.quiet_until {
                return false;
            }
            let earlier = std::mem::replace(&mut watch.fingerprint, fingerprint(owner));
            let differs = watch.fingerprint.is_some() && watch.fingerprint != earlier;
            let wait = match differs {
                true => backoff(LOOK_EVERY, watch.changes, MINUTE * 15, 0),
                false => LOOK_EVERY / 2,
            };
            watch.quiet_until = now + wait;
            watch.changes += u32::from(differs);
            differs
        };
        awaiting.into_iter().filter(has_changed).collect()
    }
}

pub(crate) fn credentials(account: &AccountName, config: &Config) -> Option<u64> {
    let workers = config.settings.workers.iter().filter(|(_, spec)| spec.account == *account);
    let programs = workers.filter_map(|(name, spec)| Some((spec, config.programs.get(name)?)));
    Some(fingerprint(programs.flat_map(|(spec, program)| {
        let keychain = program.variable("HOME").map(|home| PathBuf::from(home).join(KEYCHAIN));
        let env_files = program.env_files().map(PathBuf::from);
        env_files.chain(login_file(&spec.agent, program)).chain(keychain)
    })))
}

/// `None` while the worker's agent could not be started at all.
pub(crate) fn program(worker: &WorkerName, config: &Config) -> Option<u64> {
    let (path, _) = crate::launch::find(config.programs.get(worker)?).ok()?;
    Some(fingerprint([path]))
}

/// From the files' sizes and times. What is in the agent's own login file is none of our business.
fn fingerprint(files: impl IntoIterator<Item = PathBuf>) -> u64 {
    let mut digest = DefaultHasher::new();
    for file in files {
        let metadata = file.metadata().ok();
        metadata.map(|metadata| (metadata.len(), metadata.modified().ok())).hash(&mut digest);
    }
    digest.finish()
}

/// Where the agent's own login is written, unless that is to a keychain.
fn login_file(agent: &AgentName, program: &Program) -> Option<PathBuf> {
    let [dir_variable, usual_dir, file] =
        reveille_agents::profile(agent.as_str()).ok()?.login_file?;
    let variable = |name: &str| program.variable(name).map(PathBuf::from);
    Some(variable(dir_variable).or_else(|| Some(variable("HOME")?.join(usual_dir)))?.join(file))
}
