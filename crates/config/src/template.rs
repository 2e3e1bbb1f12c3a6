//! The configs that Reveille writes.

use std::path::Path;

use reveille_agents::{AGENTS, Profile};

use crate::program;

/// The agents whose programs are on the PATH.
pub fn installed() -> Vec<&'static Profile> {
    let with_own_program = AGENTS.iter().copied().filter(|agent| agent.package.is_some());
    with_own_program.filter(|agent| program::is_installed(agent.name, Path::new("."))).collect()
}

/// What `init` writes: a worker for `agent`, and one in comments for each of the `others`.
pub fn starter(agent: &Profile, others: &[&Profile]) -> String {
    let args = |agent: &Profile| toml::Value::from(agent.unattended_args.to_vec());
    let commented_out = |other: &&Profile| {
        let name = other.name;
        format!(
            "# {name} is installed too. A second vendor works on while the first is limited or down.\n# [worker.{name}]\n# agent = {name:?}\n# args = {}\n\n",
            args(other)
        )
    };
    include_str!("starter.toml")
        .replace("{agent}", agent.name)
        .replace("{args}", &args(agent).to_string())
        .replace("{others}", &others.iter().map(commented_out).collect::<String>())
}

/// What `run` uses when there is no config: the starter, working in `workdir`.
pub fn implicit(agent: &Profile, workdir: &Path) -> String {
    let workdir = toml::Value::String(workdir.display().to_string());
    starter(agent, &[]).replacen("# workdir = \"work/{name}\"", &format!("workdir = {workdir}"), 1)
}
