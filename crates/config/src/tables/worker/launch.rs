//! What a worker's launch depends on: whether it is all there, and whether any of it has changed.

use reveille_agents::Profile;
use reveille_core::WorkerName;
use reveille_core::settings::WorkerSpec;

use crate::Result;
use crate::document::Place;
use crate::program::{self, Program, ProgramError};
use crate::tables::CORRECT_THE_PATH;

/// Refuses a worker whose directory, program or tmux is missing.
pub(super) fn check(
    table: &Place,
    name: &WorkerName,
    agent: &Profile,
    spec: &WorkerSpec,
    program: &Program,
) -> Result<()> {
    let missing = |key, why: ProgramError| {
        table.at(key).error(format!("worker {:?}: {why}", name.as_str())).caused_by(why)
    };
    program.check_workdir().map_err(|why| missing("workdir", why).help(CORRECT_THE_PATH))?;
    program
        .find(&program.variables()?)
        .map_err(|why| missing("command", why).help(how_to_install(agent)))?;
    if spec.pane.is_some() && !program::is_installed("tmux", &program.workdir) {
        return Err(table
            .at("driver")
            .error("tmux is not on PATH")
            .help("install tmux 3.2 or later"));
    }
    Ok(())
}

fn how_to_install(agent: &Profile) -> String {
    match agent.package {
        Some(package) => {
            format!("install it with `npm install -g {package}`, or give its path in `command`")
        }
        None => "install it, or correct `command`; each argument is a string of its own".to_owned(),
    }
}

/// An agent that was launched under another digest is replaced between tasks.
///
/// The JSON below is therefore a format. If it changed for a config that has not, an upgrade would
/// replace every agent. A new key may add to it only where that key is set.
pub(super) fn digest(spec: &WorkerSpec, program: &Program) -> u64 {
    let launch = (
        program,
        &spec.agent,
        &spec.account,
        &spec.instructions,
        spec.finish,
        spec.keeps_context(),
        spec.is_resident(),
        &spec.pane,
    );
    let mut json = serde_json::to_vec(&launch).unwrap_or_default();
    json.extend(spec.auth_method.iter().flat_map(|method| method.bytes()));
    reveille_core::text::digest(&json)
}
