//! Commands that a hook may refuse.
//!
//! Git ends in the same way whether a hook refused or git itself failed. Its trace tells them
//! apart, as it records how each hook ended.

use std::path::Path;
use std::time::Duration;

use reveille_core::time::span_in_words;
use reveille_os::RunError;
use serde::Deserialize;

use super::call::Call;
use super::{Git, NewCommit};
use crate::disk;
use crate::error::{Error, Result};
use crate::shell::end_of;

/// The hooks that can refuse a commit.
pub(crate) const COMMIT_HOOKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];

/// What a hook said as it refused.
pub(crate) struct Refusal(pub(crate) String);

#[derive(Deserialize)]
struct TraceEvent {
    event: String,
    /// That of a git which another has started has a slash in it.
    sid: String,
    child_id: u32,
    hook_name: Option<String>,
    code: Option<i32>,
}

impl Git {
    /// Commits what is staged, as a person's `git commit` would.
    pub(crate) fn commit(
        &self,
        commit: &NewCommit,
        within: Duration,
    ) -> Result<Result<(), Refusal>> {
        let args = ["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"];
        self.run_refusable(commit.describe(self.call(&args)), &COMMIT_HOOKS, within)
    }

    /// Runs the hook as a push would, with the remote's name and address, and a line for each ref.
    pub(crate) fn run_pre_push(
        &self,
        remote: [&str; 2],
        refs: String,
        within: Duration,
    ) -> Result<Result<(), Refusal>> {
        // An alias runs at the top of the files, and `git hook run` is newer than the oldest git.
        let alias = "alias.reveille-pre-push=!hook=$(git rev-parse --git-path hooks/pre-push); \
                     test -x \"$hook\" || exit 0; exec \"$hook\"";
        let call = self.call(&["reveille-pre-push"]).setting(alias).args(remote).input(refs);
        // Large files are sent from outside, where the credentials are.
        match call.env("GIT_LFS_SKIP_PUSH", "1").with_hooks().within(within).run() {
            Err(Error::Git(RunError::Failed { output, .. })) => {
                Ok(Err(refused("pre-push", &output)))
            }
            Err(Error::Git(RunError::TimedOut { .. })) => Ok(Err(stopped("pre-push", within))),
            ran => ran.map(Ok),
        }
    }

    pub(super) fn run_refusable(
        &self,
        call: Call,
        hooks: &[&str],
        within: Duration,
    ) -> Result<Result<(), Refusal>> {
        let trace = self.dir.join(".git/reveille-trace");
        disk::remove(&trace)?;
        let ran = call.with_hooks().within(within).env("GIT_TRACE2_EVENT", &trace).run();
        let refuser = ran.as_ref().err().and_then(|_| unsuccessful_hook(&trace, hooks));
        disk::remove(&trace)?;
        match (ran, refuser) {
            (Err(Error::Git(RunError::Failed { output, .. })), Some((hook, Some(_)))) => {
                Ok(Err(refused(&hook, &output)))
            }
            (Err(Error::Git(RunError::TimedOut { .. })), Some((hook, _))) => {
                Ok(Err(stopped(&hook, within)))
            }
            (ran, _) => ran.map(Ok),
        }
    }
}

fn refused(hook: &str, output: &str) -> Refusal {
    Refusal(format!("the {hook} hook refused it:\n{}", end_of(output)))
}

fn stopped(hook: &str, after: Duration) -> Refusal {
    Refusal(format!("the {hook} hook was stopped after {} (verify_timeout)", span_in_words(after)))
}

/// The last of `hooks` to start, unless it succeeded. It has no exit code if it never ended.
fn unsuccessful_hook(trace: &Path, hooks: &[&str]) -> Option<(String, Option<i32>)> {
    let trace = disk::read(trace).ok()?;
    let events: Vec<TraceEvent> = String::from_utf8_lossy(&trace)
        .lines()
        .filter_map(|line| serde_json::from_str::<TraceEvent>(line).ok())
        .filter(|event| !event.sid.contains('/'))
        .collect();
    let is_hook = |name: &str| hooks.contains(&name);
    let start = events.iter().rfind(|event| event.hook_name.as_deref().is_some_and(is_hook))?;
    let end =
        events.iter().find(|event| event.event == "child_exit" && event.child_id == start.child_id);
    let code = end.and_then(|end| end.code);
    Some((start.hook_name.clone()?, code)).filter(|_| code != Some(0))
}
