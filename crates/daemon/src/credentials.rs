//! Noticing that someone has mended a login.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use reveille_config::{Config, Program};
use reveille_core::time::{MINUTE, SECOND, backoff};
use reveille_core::{AccountName, AgentName};

/// Files are looked at this often, and only while an account is held for its credentials.
pub(crate) const LOOK_EVERY: Duration = SECOND;

#[derive(Default)]
pub(crate) struct Credentials(BTreeMap<AccountName, Watch>);

struct Watch {
    fingerprint: u64,
    /// An agent that rewrites its own login as it fails must not cause a relaunch loop.
    changes: u32,
    quiet_until: Instant,
}

impl Credentials {
    /// Returns those of the `awaiting` accounts whose credentials have changed.
    pub(crate) fn changed(
        &mut self,
        awaiting: &[AccountName],
        config: &Config,
    ) -> Vec<AccountName> {
        self.0.retain(|account, _| awaiting.contains(account));
        let (now, mut changed) = (Instant::now(), Vec::new());
        for account in awaiting {
            match self.0.entry(account.clone()) {
                Entry::Vacant(vacant) => {
                    vacant.insert(Watch {
                        fingerprint: fingerprint(account, config),
                        changes: 0,
                        quiet_until: now,
                    });
                }
                Entry::Occupied(watch) if now < watch.get().quiet_until => {}
                Entry::Occupied(mut watch) => {
                    let (watch, fingerprint) = (watch.get_mut(), fingerprint(account, config));
                    let differs =
                        std::mem::replace(&mut watch.fingerprint, fingerprint) != fingerprint;
                    let wait = if differs {
                        backoff(LOOK_EVERY, watch.changes, MINUTE * 15, 0)
                    } else {
                        LOOK_EVERY / 2
                    };
                    watch.quiet_until = now + wait;
                    watch.changes += u32::from(differs);
                    changed.extend(differs.then(|| account.clone()));
                }
            }
        }
        changed
    }
}

/// From the files' sizes and times. What is in the agent's own login file is none of our business.
fn fingerprint(account: &AccountName, config: &Config) -> u64 {
    let mut digest = DefaultHasher::new();
    for (name, spec) in config.settings.workers.iter().filter(|(_, spec)| spec.account == *account)
    {
        let Some(program) = config.programs.get(name) else { continue };
        for file in program.env_files().map(PathBuf::from).chain(login_file(&spec.agent, program)) {
            file.metadata()
                .ok()
                .map(|metadata| (metadata.len(), metadata.modified().ok()))
                .hash(&mut digest);
        }
    }
    digest.finish()
}

/// Where the agent's own login is written, unless that is to a keychain.
fn login_file(agent: &AgentName, program: &Program) -> Option<PathBuf> {
    let [dir_variable, usual_dir, file] =
        reveille_agents::profile(agent.as_str()).ok()?.login_file?;
    let variables = program.variables().unwrap_or_default();
    let variable = |name: &str| {
        variables.get(name).map(PathBuf::from).or_else(|| std::env::var_os(name).map(PathBuf::from))
    };
    Some(variable(dir_variable).or_else(|| Some(variable("HOME")?.join(usual_dir)))?.join(file))
}
