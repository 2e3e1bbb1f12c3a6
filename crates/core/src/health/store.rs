//! Findings about what the store has lost.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Severity::Warning;
use super::{Alert, Finding, LOSS_WINDOW, Survey};
use crate::text::{counted, quote};
use crate::{Alarm, TaskId, Timestamp};

/// One finding names this many records, and counts the rest.
const NAMED: usize = 10;

/// A record that could not be read, and has been replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SetAside {
    pub at: Timestamp,
    /// What it was the record of, such as "task 7".
    pub subject: String,
    pub why: String,
}

/// The store was found to have been restored from a backup, or replaced by an empty one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rollback {
    pub at: Timestamp,
    pub last_stored: TaskId,
    /// The last task that it no longer has, if that is known.
    pub last_lost: Option<TaskId>,
    pub next_id: TaskId,
}

impl fmt::Display for Rollback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { last_stored, next_id, .. } = self;
        match (last_stored.0 + 1, self.last_lost) {
            (first, Some(last)) if first == last.0 => {
                write!(
                    f,
                    "the store has been restored or replaced, and task {last} is missing from it"
                )
            }
            (first, Some(last)) => {
                write!(
                    f,
                    "the store has been restored or replaced, and tasks {first} to {last} are missing from it"
                )
            }
            (_, None) => write!(
                f,
                "the store is a backup, and has no task that was added after task {last_stored}"
            ),
        }?;
        write!(f, "; ids go on from {next_id}, so that none is used twice")
    }
}

pub(super) fn examine(survey: &Survey, alarm: &mut Alarm) -> Vec<Finding> {
    let mut is_recent = |at| !alarm.reached(at + LOSS_WINDOW);
    let told_once =
        |at, finding: Finding| Finding { arose_at: Some(at), ..finding }.alert(Alert::Once);
    let mut found = Vec::new();
    if let Some(rollback) = survey.rollback.filter(|rollback| is_recent(rollback.at)) {
        let finding = Finding::new(Warning, "store-rolled-back", "store", rollback.to_string())
            .fix("none, if you meant it; else run reveille down, and reveille store restore FILE");
        found.push(told_once(rollback.at, finding));
    }
    if let Some(latest) = survey.set_aside.last().filter(|latest| is_recent(latest.at)) {
        let count = survey.set_aside.len();
        let named = survey.set_aside.iter().rev().take(NAMED);
        let mut subjects: Vec<String> = named.map(|record| record.subject.clone()).collect();
        subjects.extend((count > NAMED).then(|| format!("{} more", count - NAMED)));
        let problem = format!(
            "{} could not be read, and had to be set aside: {}. For {}, {}",
            counted(count, "record"),
            subjects.join(", "),
            latest.subject,
            quote(&latest.why)
        );
        let finding = Finding::new(Warning, "bad-record", "store", problem)
            .fix("check the disk; retry a task that has failed for this. The store's table set_aside has each as it was");
        found.push(told_once(latest.at, finding));
    }
    found
}
