//! The configs that Reveille writes.

use std::path::Path;

use reveille_agents::{AGENTS, Profile};
use reveille_core::text::shell_word;

use crate::{program, toolchain};

/// The agents whose programs are on the PATH.
pub fn installed() -> Vec<&'static Profile> {
    let with_own_program = AGENTS.iter().copied().filter(|agent| agent.package.is_some());
    with_own_program.filter(|agent| program::is_installed(agent.name, Path::new("."))).collect()
}

/// What `init` has found of the repository that a config is for.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Landing {
    /// From the config's directory.
    pub repo: String,
    pub base: String,
    pub setup: Option<String>,
    pub verify: Option<String>,
    /// The files that those two were told from.
    pub markers: Vec<&'static str>,
}

impl Landing {
    /// For a config in `dir`, which is in the checkout at `top`. The build files beside the config
    /// count first.
    pub fn of(dir: &Path, top: &Path, base: String) -> Self {
        let inner = dir.strip_prefix(top).unwrap_or(Path::new(""));
        let up: Vec<&str> = inner.components().map(|_| "..").collect();
        let (found, enter) = match toolchain::find(dir) {
            found if found.is_empty() || up.is_empty() => (toolchain::find(top), None),
            found => (found, Some(format!("cd {}", shell_word(&inner.to_string_lossy())))),
        };
        let script = |commands: Vec<String>| {
            (!commands.is_empty())
                .then(|| Vec::from_iter(enter.iter().cloned().chain(commands)).join(" && "))
        };
        Self {
            repo: if up.is_empty() { ".".to_owned() } else { up.join("/") },
            base,
            setup: script(found.iter().filter_map(|each| each.setup.clone()).collect()),
            verify: script(found.iter().map(|each| each.verify.clone()).collect()),
            markers: found.iter().map(|each| each.marker).collect(),
        }
    }
}

/// Work is merged only if there is something to check it with.
fn landing_keys(landing: Option<&Landing>) -> String {
    let key = |name, value: Option<&str>, example| match value {
        Some(value) => format!("{name} = {}", toml::Value::from(value)),
        None => format!("# {name} = {example:?}"),
    };
    let verify = landing.and_then(|its| its.verify.as_deref());
    [
        key("repo", landing.map(|its| &*its.repo), "."),
        key("base", landing.map(|its| &*its.base), "main"),
        key("setup", landing.and_then(|its| its.setup.as_deref()), "npm ci"),
        key("verify", verify, "make test"),
        key("land", verify.map(|_| "merge"), "merge"),
    ]
    .join("\n")
}

/// What `init` writes: a worker for `agent`, and one in comments for each of the `others`.
pub fn starter(
    agent: &Profile,
    others: &[&Profile],
    landing: Option<&Landing>,
    sandbox: bool,
) -> String {
    let sandbox = if sandbox { "sandbox = true" } else { "# sandbox = true" };
    let args = |agent: &Profile| toml::Value::from(agent.unattended_args.to_vec());
    let commented_out = |other: &&Profile| {
        let name = other.name;
        format!(
            "# {name} is installed too. A second vendor works on while the first is limited or down.\n# [worker.{name}]\n# agent = {name:?}\n# args = {}\n# sandbox = true\n\n",
            args(other)
        )
    };
    include_str!("starter.toml")
        .replace("{agent}", agent.name)
        .replace("{sandbox}", sandbox)
        .replace("{args}", &args(agent).to_string())
        .replace("{others}", &others.iter().map(commented_out).collect::<String>())
        .replace("{landing}", &landing_keys(landing))
}

/// What `run` uses when there is no config: the starter, working in `workdir`.
pub fn implicit(agent: &Profile, workdir: &Path) -> String {
    let workdir = toml::Value::String(workdir.display().to_string());
    starter(agent, &[], None, false).replacen(
        "# workdir = \"work/{name}\"",
        &format!("workdir = {workdir}"),
        1,
    )
}
