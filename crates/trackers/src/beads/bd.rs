//! Running the user's own `bd`, and reading what it prints. Values go as `--flag=value`, and ids after `--`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use reveille_core::Timestamp;
use reveille_os::RunError;
use serde::Deserialize;
use serde_json::Value;

use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Bd {
    pub(crate) command: Vec<String>,
    pub(crate) dir: PathBuf,
    pub(crate) variables: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Issue {
    pub(super) id: String,
    pub(super) title: String,
    pub(super) description: String,
    pub(super) design: String,
    pub(super) acceptance_criteria: String,
    pub(super) issue_type: String,
    pub(super) status: String,
    pub(super) priority: i32,
    pub(super) assignee: String,
    pub(super) labels: Vec<String>,
    pub(super) parent: Option<String>,
    pub(super) updated_at: Timestamp,
}

impl Issue {
    pub(super) fn is_in_progress(&self) -> bool {
        self.status == "in_progress"
    }
}

impl Bd {
    /// `verb` is done to one item, in the name of `actor`.
    pub(super) fn change(&self, verb: &str, id: &str, actor: &str, flags: &[&str]) -> Result<()> {
        self.run(&[&[verb, &format!("--actor={actor}")], flags, &["--", id]].concat()).map(drop)
    }

    /// Pushes back the end of a claim's lease. A `bd` that has no such command has no leases either.
    pub(super) fn heartbeat(&self, id: &str, holder: &str) -> Result<()> {
        match self.change("heartbeat", id, holder, &[]) {
            Err(Error::Command(RunError::Failed { output, .. }))
                if output.contains("unknown command") =>
            {
                Ok(())
            }
            result => result,
        }
    }

    pub(super) fn issues(&self, args: &[&str]) -> Result<Vec<Issue>> {
        let output = self.run(&[args, &["--json", "--limit=0"]].concat())?;
        read_issues(&output)
            .map_err(|source| Error::BeadsOutput { verb: args[0].to_owned(), source })
    }

    /// Unlike `show`, this does not fail for an item that has been deleted.
    pub(super) fn issue(&self, id: &str) -> Result<Option<Issue>> {
        let found = self.issues(&["list", "--all", &format!("--id={id}")])?;
        Ok(found.into_iter().find(|issue| issue.id == id))
    }

    fn run(&self, args: &[&str]) -> Result<String> {
        let (program, first) = self.command.split_first().ok_or(Error::EmptyCommand)?;
        let mut command = Command::new(program);
        command.args(first).args(args).current_dir(&self.dir).envs(&self.variables);
        let ran = reveille_os::run(&mut command, "", TIMEOUT)
            .map_err(|source| Error::Spawn { program: program.clone(), source })?;
        Ok(ran.into_result(&format!("bd {}", args[0]))?)
    }
}

/// Under `BD_JSON_ENVELOPE=1`, which is to become the default, the list is the `data` of an object.
fn read_issues(output: &str) -> serde_json::Result<Vec<Issue>> {
    let mut printed: Value = serde_json::from_str(output)?;
    let list = printed.get_mut("data").map(Value::take).unwrap_or(printed);
    serde_json::from_value(list)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_with_or_without_its_envelope_and_an_error_is_not_an_empty_one() {
        for output in [r#"[{"id": "a"}]"#, r#"{"schema_version": 1, "data": [{"id": "a"}]}"#] {
            assert_eq!(read_issues(output).unwrap()[0].id, "a");
        }
        for output in [r#"{"error": "no"}"#, r#"{"schema_version": 1, "data": {"error": "no"}}"#] {
            assert!(read_issues(output).is_err());
        }
    }
}
