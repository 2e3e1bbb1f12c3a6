//! The configs that Reveille writes.

use std::path::Path;

use reveille_agents::{AGENTS, Profile};

/// The agents whose programs are on the PATH.
pub fn installed() -> Vec<&'static Profile> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_here =
        |agent: &&Profile| reveille_os::find_program(agent.name, &path, Path::new(".")).is_some();
    AGENTS.iter().copied().filter(|agent| agent.package.is_some()).filter(is_here).collect()
}

/// What `init` writes: a worker for `agent`, and one in comments for each of the `others`.
pub fn starter(agent: &Profile, others: &[&Profile]) -> String {
    let args = |agent: &Profile| toml::Value::from(agent.unattended_args.to_vec());
    let spare = |other: &&Profile| {
        let name = other.name;
        format!(
            "# {name} is installed too. A second vendor works on while the first is limited or down.\n# [worker.{name}]\n# agent = {name:?}\n# args = {}\n\n",
            args(other)
        )
    };
    include_str!("starter.toml")
        .replace("{agent}", agent.name)
        .replace("{args}", &args(agent).to_string())
        .replace("{others}", &others.iter().map(spare).collect::<String>())
}

/// What `run` uses when there is no config: the starter, working in `workdir`.
pub fn implicit(agent: &Profile, workdir: &Path) -> String {
    let workdir = toml::Value::String(workdir.display().to_string());
    starter(agent, &[]).replacen("# workdir = \"work/{name}\"", &format!("workdir = {workdir}"), 1)
}
