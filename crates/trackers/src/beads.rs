//! A beads tracker, through the user's own `bd`. Values go as `--flag=value`, and ids after `--`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use reveille_core::source::{Claim, Listing, Ready, Settlement};
use reveille_core::{Timestamp, WorkerName};
use serde::Deserialize;

use crate::{Client, Error, Result, Unclaimable, is_among, task_text};

const TIMEOUT: Duration = Duration::from_secs(60);
/// Its priorities run from 0, the most urgent, to 4.
const USUAL_PRIORITY: i32 = 2;

pub(crate) struct Beads {
    pub(crate) command: Vec<String>,
    pub(crate) dir: PathBuf,
    pub(crate) label: Option<String>,
    pub(crate) variables: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Issue {
    id: String,
    title: String,
    description: String,
    design: String,
    acceptance_criteria: String,
    issue_type: String,
    priority: i32,
    assignee: String,
    updated_at: Timestamp,
}

impl Beads {
    fn run(&self, args: &[&str]) -> Result<String> {
        let (program, first) = self.command.split_first().ok_or(Error::EmptyCommand)?;
        let mut command = Command::new(program);
        command.args(first).args(args).current_dir(&self.dir).envs(&self.variables);
        let ran = reveille_os::run(&mut command, "", TIMEOUT)
            .map_err(|source| Error::Spawn { program: program.clone(), source })?;
        Ok(ran.into_result(&format!("bd {}", args[0]))?)
    }

    fn issues(&self, args: &[&str]) -> Result<Vec<Issue>> {
        let output = self.run(&[args, &["--json", "--limit=0"]].concat())?;
        serde_json::from_str(&output)
            .map_err(|source| Error::BeadsOutput { verb: args[0].to_owned(), source })
    }

    /// Epics are left out, since the work of one is done in its children.
    fn ready(&self) -> Result<Vec<Issue>> {
        let label = self.label.as_ref().map(|label| format!("--label={label}"));
        let args: Vec<&str> =
            ["ready", "--unassigned"].into_iter().chain(label.as_deref()).collect();
        Ok(self.issues(&args)?.into_iter().filter(|issue| issue.issue_type != "epic").collect())
    }

    fn claimed(&self) -> Result<Vec<Issue>> {
        self.issues(&["list", "--status=in_progress"])
    }

    fn assignee(&self, id: &str) -> Result<Option<String>> {
        Ok(self.claimed()?.into_iter().find(|issue| issue.id == id).map(|issue| issue.assignee))
    }
}

impl Client for Beads {
    fn list(&self) -> Result<Listing> {
        let ready = |issue: Issue| Ready {
            text: task_text(
                &issue.id,
                &issue.title,
                &[&issue.description, &issue.design, &issue.acceptance_criteria],
            ),
            priority: USUAL_PRIORITY.saturating_sub(issue.priority),
            id: issue.id,
        };
        let claim = |Issue { id, assignee, updated_at, .. }| Claim {
            release_by: format!(
                "bd update --status=open --assignee= -- '{}'",
                id.replace('\'', r"'\''")
            ),
            id,
            holder: assignee,
            updated_at,
        };
        let ready = self.ready()?.into_iter().map(ready).collect();
        Ok(Listing { ready, claims: self.claimed()?.into_iter().map(claim).collect() })
    }

    fn claim(
        &self,
        id: &str,
        worker: &WorkerName,
        claimants: &[WorkerName],
    ) -> Result<Result<(), Unclaimable>> {
        let actor = format!("--actor={worker}");
        match self.assignee(id)? {
            Some(assignee) if assignee == worker.as_str() => {}
            Some(assignee) if is_among(claimants, &assignee) => {
                drop(self.run(&["update", &actor, &format!("--assignee={worker}"), "--", id])?)
            }
            Some(by) => return Ok(Err(Unclaimable::Taken { item: id.to_owned(), by })),
            None if !self.ready()?.iter().any(|issue| issue.id == id) => {
                return Ok(Err(Unclaimable::NotReady { item: id.to_owned() }));
            }
            // This fails if someone else has just claimed it. The next try then sees who.
            None => drop(self.run(&["update", &actor, "--claim", "--", id])?),
        }
        Ok(Ok(()))
    }

    fn settle(&self, Settlement { id, holder, close, comment }: &Settlement) -> Result<()> {
        let (actor, comment) = (format!("--actor={holder}"), comment.replace('\0', " "));
        match (self.assignee(id)?.as_ref() == Some(holder), close) {
            (false, _) => Ok(()),
            (true, true) => {
                self.run(&["close", &actor, &format!("--reason={comment}"), "--", id]).map(drop)
            }
            (true, false) => {
                let notes = format!("--append-notes={comment}");
                self.run(&["update", &actor, "--status=open", "--assignee=", &notes, "--", id])
                    .map(drop)
            }
        }
    }
}
