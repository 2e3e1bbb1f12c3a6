//! The configs that Reveille writes.

use std::path::Path;

/// What `init` writes.
pub const STARTER: &str = include_str!("starter.toml");

/// What `run` uses when there is no config: the starter, working in `workdir`.
pub fn implicit(workdir: &Path) -> String {
    let workdir = toml::Value::String(workdir.display().to_string());
    STARTER.replacen("# workdir = \"work/{name}\"", &format!("workdir = {workdir}"), 1)
}
