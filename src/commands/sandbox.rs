//! `sandbox`, which runs a command as a worker would, and the check of the walls for `doctor`.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use reveille_api::{Caller, Home};
use reveille_config::{Config, MissingPaths};
use reveille_core::WorkerName;
use reveille_core::health::{Finding, Severity};
use reveille_core::text::suggest;
use reveille_daemon::Trial;

use crate::exit::{Exit, Result};
use crate::fleet::Fleet;

const TRIAL_WITHIN: Duration = Duration::from_secs(30);
/// It prints each thing that it could do and must not, and fails if it can write nowhere. It is given
/// the id of a process outside, a file outside that it must not write to, and what is hidden.
const TRIAL: &str = r#"
kill -0 "$1" 2>/dev/null && echo "signal a process outside"
(: >> "$2") 2>/dev/null && echo "write to $2"
test -e "$REVEILLE_HOME/socket" && echo "see the daemon's socket"
shift 2
for path; do
    if test -d "$path"; then test -n "$(ls -A "$path" 2>/dev/null)"; else (: < "$path") 2>/dev/null; fi &&
        echo "read $path"
done
: > "$TMPDIR/trial""#;

pub(super) fn run(fleet: &mut Fleet, worker: &str, words: &[String]) -> Result {
    // It gives a command the variables of any worker's account.
    if matches!(fleet.caller(), Caller::Agent { .. }) {
        return Err(Exit::failure("only a person may run a command as a worker"));
    }
    let file = Config::load(&super::lifecycle::config_path(fleet)?, MissingPaths::Allow)?;
    let (config, worker) = (with_projects(file, &fleet.home), WorkerName::from(worker));
    match config.programs.get(&worker) {
        None => {
            let help = suggest(worker.as_str(), config.programs.keys().map(WorkerName::as_str));
            return Err(Exit::usage(format!("there is no worker {worker}; {help}")));
        }
        Some(program) if program.sandbox.is_none() => {
            return Err(Exit::usage(format!(
                "{worker} has no sandbox; add `sandbox = true` to its table"
            )));
        }
        Some(_) => {}
    }
    fleet.home.create()?;
    let (here, home) = (std::env::current_dir()?, &fleet.home);
    let mut trial =
        Trial::new(&worker, Some(&here), words, &config, home).map_err(Exit::failure)?;
    Err(trial
        .command
        .stdin(Stdio::inherit())
        .stdout(Stdio::inherit())
        .stderr(Stdio::inherit())
        .exec()
        .into())
}

/// The projects of a fleet that has run from this file have secrets to hide too.
fn with_projects(mut file: Config, home: &Home) -> Config {
    if let Some(applied) = reveille_daemon::applied::load(home).filter(|it| it.path == file.path) {
        file.settings.projects = applied.settings.projects;
        file.forges.extend(applied.forges);
        file.trackers.extend(applied.trackers);
    }
    file
}

/// Tries the walls of one worker of each kind. Returns those that were tried, and what was found.
pub(super) fn try_walls(fleet: &mut Fleet) -> (Vec<WorkerName>, Vec<Finding>) {
    let on_disk = |fleet: &mut Fleet| {
        Config::load(&super::lifecycle::config_path(fleet).ok()?, MissingPaths::Allow).ok()
    };
    let applied = reveille_daemon::applied::load(&fleet.home).filter(|_| fleet.is_up());
    let config = applied.or_else(|| on_disk(fleet)).unwrap_or_default();
    let mut kinds = BTreeSet::new();
    let sandboxed = config.programs.iter().filter(|(name, program)| {
        let kind = config.settings.workers.get(*name).map(|spec| (&spec.agent, &spec.account));
        program.sandbox.as_ref().is_some_and(|sandbox| kinds.insert((kind, sandbox)))
    });
    let (mut holding, mut findings) = (Vec::new(), Vec::new());
    // A machine that can give no sandbox has a finding already.
    for (name, _) in sandboxed.filter(|_| reveille_sandbox::check().is_ok()) {
        let finding =
            |problem| Finding::new(Severity::Error, "sandbox", format!("worker {name}"), problem);
        match breaches(name, &config, &fleet.home) {
            Ok(acts) if acts.is_empty() => holding.push(name.clone()),
            Ok(acts) => findings.push(
                finding(format!("from inside its sandbox, a command could {}", acts.join(", and ")))
                    .fix("take what allows that out of its `writable` or `readable`, and run reveille reload"),
            ),
            Err(exit) => findings.push(
                finding(exit.message.unwrap_or_default()).fix(format!("see reveille sandbox {name} -- true")),
            ),
        }
    }
    (holding, findings)
}

fn breaches(worker: &WorkerName, config: &Config, home: &Home) -> Result<Vec<String>> {
    home.create()?;
    let users = std::env::home_dir().and_then(|dir| tempfile::NamedTempFile::new_in(dir).ok());
    let canary = users.as_ref().map_or(&*config.path, |file| file.path()).display().to_string();
    let words = ["/bin/sh", "-c", TRIAL, "sh", &std::process::id().to_string(), &canary];
    let Trial { mut command, hidden } =
        Trial::new(worker, None, &words.map(str::to_owned), config, home).map_err(Exit::failure)?;
    let ran = reveille_os::run(command.args(hidden), "", TRIAL_WITHIN)?;
    let said = ran.into_result("a command in its sandbox").map_err(Exit::failure)?;
    Ok(said.lines().map(|act| act.replace(&canary, "your home directory")).collect())
}
