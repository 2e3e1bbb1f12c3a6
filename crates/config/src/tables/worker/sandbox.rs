//! A worker's `sandbox` and `memory`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::Place;
use crate::program::Sandbox;
use crate::value::Invalid;
use crate::{MissingPaths, Result};

const LEAST_MEMORY: u64 = 16 << 20;

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum SandboxKey {
    Switch(bool),
    Table(SandboxTable),
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields, extend("type" = ["boolean", "object"]))]
#[schemars(title = "true or false, or a table such as { writable = [\"~/.m2\"] }")]
#[serde(default)]
pub(super) struct SandboxTable {
    /// More paths that it may write to. Each must exist.
    writable: Vec<String>,
    /// Paths that it may read, and whose sockets it may connect to, though they would be hidden.
    readable: Vec<String>,
    /// More paths that it may not read.
    hidden: Vec<String>,
}

impl SandboxKey {
    pub(super) fn build(&self, place: &Place, missing: MissingPaths) -> Result<Option<Sandbox>> {
        let SandboxTable { writable, readable, hidden } = match self {
            Self::Switch(is_on) => return Ok(is_on.then(Sandbox::default)),
            Self::Table(table) => table,
        };
        let paths = |key, written: &[String], must_exist: bool| {
            let resolve = |text: &String| {
                let path = place.resolve(if text == "~" { "~/" } else { text });
                let refuse = |problem, help| Err(place.at(key).error(problem).help(help));
                if text.trim().is_empty() || text.contains('*') {
                    refuse(format!("{text:?} is not a path"), "name a file, or a whole directory")
                } else if must_exist && missing == MissingPaths::Refuse && !path.exists() {
                    refuse(
                        format!("{} does not exist", path.display()),
                        "make it, or correct the path",
                    )
                } else {
                    Ok(path)
                }
            };
            written.iter().map(resolve).collect::<Result<Vec<_>>>()
        };
        Ok(Some(Sandbox {
            writable: paths("writable", writable, true)?,
            readable: paths("readable", readable, false)?,
            hidden: paths("hidden", hidden, false)?,
        }))
    }
}

/// A number of bytes, in units of 1,024.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(title = "a size in quotes, such as \"4G\" or \"512M\"", extend("examples" = ["4G"]))]
pub(super) struct Memory(pub(super) u64);

impl TryFrom<String> for Memory {
    type Error = Invalid;

    fn try_from(text: String) -> std::result::Result<Self, Invalid> {
        let text = text.trim().to_ascii_uppercase();
        let short = text.trim_end_matches('B').trim_end_matches('I');
        let bytes = [('M', 20), ('G', 30), ('T', 40)].into_iter().find_map(|(unit, shift)| {
            let number: f64 = short.strip_suffix(unit)?.trim().parse().ok()?;
            number.is_finite().then(|| (number * (1u64 << shift) as f64) as u64)
        });
        match bytes {
            None => Err(Invalid::new("has a wrong value", "write it like \"4G\" or \"512M\"")),
            Some(..LEAST_MEMORY) => Err(Invalid::new("is too small", "the least is 16M")),
            Some(bytes) => Ok(Self(bytes)),
        }
    }
}
