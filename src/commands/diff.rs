//! `diff`: a task's own change, through the user's own git.

use std::io::{self, IsTerminal, Write};
use std::process::{Command, Stdio};

use reveille_api::Query;
use reveille_api::view::Details;
use reveille_core::TaskId;
use reveille_core::errand::Landing;
use reveille_core::text::{harmless, steers_terminal};
use reveille_errands::{ChangeReader, ChangedFile};
use serde_json::json;

use crate::change::Change;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{self, aside};

const PLAIN: [&str; 3] = ["--no-color", "--no-ext-diff", "--no-textconv"];

pub(super) fn diff(fleet: &mut Fleet, id: TaskId, stat: bool, new: bool, json: bool) -> Result {
    let details: Details = fleet.query(Query::Details(id))?;
    let Some(change) = Change::of(&details, &fleet.home)? else {
        let why = match &details.task.review {
            Some(review) => {
                format!("it is a review; `reveille diff {}` shows what it judges", review.of)
            }
            None if details.task.state.is_finished() => "it has changed nothing in git".to_owned(),
            None => format!("it is {}, and has no work in git so far", details.task.state),
        };
        if json {
            print::json(
                &json!({"id": id, "from": null, "to": null, "uncommitted": false, "files": []}),
            );
        }
        aside(format!("task {id} has no diff: {why}"));
        return Ok(());
    };
    let commits = match new {
        true => change.since(details.sent_back.as_ref())?.ok_or_else(|| {
            Exit::failure(format!(
                "task {id} has no earlier version that you have sent back; leave out --new"
            ))
        })?,
        false => change.found.commits.clone(),
    };
    if !json {
        return show(&change.reader, &commits, stat);
    }
    let file = |ChangedFile { path, lines, .. }| {
        let (added, removed) = lines.unzip();
        json!({"path": path.to_string_lossy(), "added": added, "removed": removed})
    };
    let files =
        Vec::from_iter(change.reader.files(&commits).map_err(Exit::failure)?.into_iter().map(file));
    let (from, to, uncommitted) = (&commits.old, &commits.new, change.found.has_uncommitted);
    let patch = (!stat).then(|| plain_text(&change.reader, &commits)).transpose()?;
    print::json(
        &json!({"id": id, "from": from, "to": to, "uncommitted": uncommitted, "files": files, "patch": patch}),
    );
    Ok(())
}

pub(super) fn show(reader: &ChangeReader, commits: &Landing, stat: bool) -> Result {
    // Git would pass a file's escapes on to the terminal, where they could hide a line from its reader.
    if !stat && io::stdout().is_terminal() {
        let text = plain_text(reader, commits)?.replace("\r\n", "\n");
        if text.contains(|c| steers_terminal(c) && !"\n\t\x0c".contains(c)) {
            let notice = "[This change has characters that a terminal would obey. They are spelled out here.]";
            return page(&format!("{notice}\n{}", harmless(&text)), reader.users_git());
        }
    }
    let mut git = reader.users_diff(commits, if stat { &["--stat"] } else { &[] });
    // A git that a signal has ended has lost its reader, as when the pager is left early.
    match super::run_in_foreground(&mut git)?.code() {
        Some(0 | 141) | None => Ok(()),
        Some(_) => Err(Exit::FAILED),
    }
}

fn plain_text(reader: &ChangeReader, commits: &Landing) -> Result<String> {
    let output = reader.users_diff(commits, &PLAIN).stderr(Stdio::inherit()).output()?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() { Ok(text) } else { Err(Exit::FAILED) }
}

fn page(text: &str, mut git: Command) -> Result {
    let pager =
        String::from_utf8_lossy(&git.args(["var", "GIT_PAGER"]).output()?.stdout).into_owned();
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes()).and_then(|()| io::Seek::rewind(&mut file))?;
    let mut command = Command::new("sh");
    command.args(["-c", &pager]).env("LESS", std::env::var_os("LESS").unwrap_or("FRX".into()));
    super::run_in_foreground(command.stdin(file)).map(drop)
}
