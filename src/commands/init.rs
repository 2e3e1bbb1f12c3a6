//! `init`: a first config, from what is installed and what the repository has.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use reveille_agents::{AGENTS, Profile};
use reveille_config::FILE_NAME;
use reveille_config::template::{self, Landing};
use reveille_sandbox::Policy;
use serde_json::json;

use crate::exit::{Exit, Result};
use crate::print::say;

const PERMISSIONS: &str = "\
It has permissions fit for unattended work: it may read, edit files
in its directory, and run any shell command. Any other tool call waits for your approval.
The file says how to narrow that, and how to be notified.";

const SANDBOXED: &str = "\
It runs in a sandbox, where it can write only to its workspace and cannot read your keys.
The network stays open.";

/// The first agent that is installed. If none is, the first that Reveille knows, so that the error
/// for its missing program says how to install it.
pub(super) fn usual_agent() -> &'static Profile {
    template::installed().first().copied().unwrap_or(AGENTS[0])
}

pub(super) fn init(named: Option<&Path>, agent: Option<&str>, json: bool) -> Result {
    let agent = match agent.map(reveille_agents::profile) {
        None => usual_agent(),
        Some(Ok(agent)) if agent.package.is_some() => agent,
        Some(Ok(agent)) => {
            return Err(Exit::usage(format!(
                "{} needs a `command`; run `reveille init`, and edit the file",
                agent.name
            )));
        }
        Some(Err(unknown)) => return Err(Exit::usage(unknown)),
    };
    let mut others = template::installed();
    let installed: Vec<&str> = others.iter().map(|each| each.name).collect();
    others.retain(|other| other.name != agent.name);
    let from_env = std::env::var_os(reveille_config::VARIABLE).filter(|path| !path.is_empty());
    let path = named.or(from_env.as_deref().map(Path::new)).unwrap_or(Path::new(FILE_NAME));
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    let landing = look_at_repository(path);
    let sandbox = try_sandbox(path, landing.is_ok());
    made.and_then(|()| fs::File::create_new(path))
        .and_then(|mut file| {
            file.write_all(
                template::starter(agent, &others, landing.as_ref().ok(), sandbox.is_ok())
                    .as_bytes(),
            )
        })
        .map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Exit::usage(format!(
                "{} already exists; edit it, or move it away first",
                path.display()
            )),
            _ => Exit::failure(format!("{} cannot be written: {error}", path.display())),
        })?;
    super::present(
        &json!({"config": path, "agent": agent.name, "installed": installed, "landing": landing.as_ref().ok(), "sandbox": sandbox.is_ok()}),
        json,
        |_| {
            let found = if installed.is_empty() { "none".to_owned() } else { installed.join(", ") };
            let walls = match &sandbox {
                Ok(()) => SANDBOXED.to_owned(),
                Err(why) => format!(
                    "Its commands run as you, with no sandbox: {why}.\n`sandbox = true` turns it on."
                ),
            };
            say(format!(
                "Wrote {}, with one {} worker. Agents found: {found}.\n\n{}\n\n{PERMISSIONS}\n\n{walls}\n\nNext: {}, then reveille add \"a task\"",
                path.display(),
                agent.name,
                landing.as_ref().map_or_else(Clone::clone, in_words),
                if has_fleet() {
                    "reveille project add, to share the workers of the fleet that you have"
                } else {
                    "reveille up"
                }
            ))
        },
    );
    Ok(())
}

/// With no repository, the agent would work in the config's own directory.
fn try_sandbox(config: &Path, has_repo: bool) -> std::result::Result<(), String> {
    if cfg!(target_os = "macos") {
        return Err("it is untried on macOS, and hides a login that is in the Keychain".to_owned());
    }
    let config = reveille_config::named_config(Some(config)).unwrap_or_default();
    let mut policy = Policy::new(&std::env::home_dir().unwrap_or_default(), PathBuf::new());
    let shared = config.parent().filter(|_| !has_repo).map_or(Ok(()), |dir| policy.share(dir));
    shared.and_then(|()| reveille_sandbox::check()).map_err(|why| why.to_string())
}

/// The error says, for the user, why work cannot land.
fn look_at_repository(config: &Path) -> std::result::Result<Landing, String> {
    let instead = |why| {
        format!("{why}, so agents will edit this directory itself, with no branch and no check.")
    };
    let config = reveille_config::named_config(Some(config)).unwrap_or_default();
    let dir = config.parent().unwrap_or(&config);
    let top =
        reveille_errands::top_of(dir).ok_or_else(|| instead("This is not a git repository"))?;
    let base = reveille_errands::default_branch_of(top)
        .map_err(|_| instead("The repository has no commit to start from"))?;
    Ok(Landing::of(dir, top, base))
}

fn in_words(Landing { base, setup, verify, markers, .. }: &Landing) -> String {
    let Some(verify) = verify else {
        return format!(
            "No way to test this repository was found, so each task's work stays on a branch from {base}.\n\
             Set `verify` and `land` in the file to have it merged."
        );
    };
    let setup = setup.as_ref().map_or(String::new(), |setup| format!("\n  setup   {setup}"));
    format!(
        "Each task gets a branch, and is merged into {base} once it passes. Going by {}:{setup}\n  verify  {verify}\n\
         These have not been run, so see that they pass on {base}.",
        markers.join(" and ")
    )
}

/// Whether a fleet runs from a real config, or has done and could again.
fn has_fleet() -> bool {
    let Ok(home) = crate::identity::home() else { return false };
    let is_real =
        |path: &Path| path.exists() && path.file_name() != home.implicit_config().file_name();
    reveille_daemon::recorded_config(&home).is_some_and(|path| is_real(&path))
}
