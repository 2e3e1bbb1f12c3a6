//! Talking to other repositories, each time within a limit.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use reveille_core::CommitId;
use reveille_core::text::shell_word;
use reveille_os::RunError;

use super::Git;
use super::call::{Call, is_id};
use super::hooks::Refusal;
use crate::error::{Error, Result};
use crate::shell::end_of;
use crate::walls;

/// For asking what a remote has, which is also how one that hangs is noticed.
const PROBE_TIMEOUT: Duration = Duration::from_secs(15);
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(600);
/// A transfer over HTTP is given up after 30 seconds with nothing received.
const STALL_SETTINGS: [&str; 2] = ["http.lowSpeedLimit=1", "http.lowSpeedTime=30"];
const FETCH: [&str; 7] = [
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--no-auto-gc",
];
/// A server's hook that says one of these would refuse any work at all.
const NOT_ABOUT_THE_WORK: [&str; 13] = [
    "protected branch",
    "branch is protected",
    "through a pull request",
    "not allowed to push",
    "not allowed to force push",
    "permission denied",
    "access denied",
    "read-only",
    "no space left",
    "quota exceeded",
    "cannot lock ref",
    "unable to create",
    "internal server error",
];

/// A ref that is refused in these words would be by itself too.
const BY_A_RULE: [&str; 8] = [
    "declined",
    "denied",
    "deny",
    "prohibited",
    "not allowed",
    "not permitted",
    "checked out",
    "unpack",
];

/// A remote's refs, by their full names.
pub(crate) type Listing = BTreeMap<String, CommitId>;

#[derive(Clone)]
pub(crate) struct Push<'a> {
    pub(crate) remote: &'a str,
    pub(crate) refspecs: Vec<String>,
    /// A ref, and where the remote must have it. `None` is for a ref that it must not have.
    pub(crate) lease: Option<(&'a str, Option<&'a CommitId>)>,
    /// The time for the `pre-push` hook. With `None`, it does not run.
    pub(crate) hook_time: Option<Duration>,
}

pub(crate) enum Pushed {
    Accepted,
    RefusedHere(String),
    /// The remote will not have this work, and these are its words.
    RefusedThere(String),
    /// The remote answered, and declined for a reason that is not in the work.
    Declined(Error),
}

pub(crate) enum Offered {
    Clashed,
    /// The remote cannot take refs all together or not at all, so it was sent none.
    NotAtomic,
    Taken,
}

impl Git {
    /// Each pattern is a full name, which may end in `*`.
    pub(crate) fn list_remote(&self, remote: &str, patterns: &[String]) -> Result<Listing> {
        // Without this option, the server sends every ref that it has.
        let heads =
            patterns.iter().all(|name| name.starts_with("refs/heads/")).then_some("--heads");
        let call = self.call(&["ls-remote"]).args(heads).args(["--", remote]).args(patterns);
        let said = call.within(PROBE_TIMEOUT).text()?;
        let refs = said.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs.filter(|(id, _)| is_id(id)).map(|(id, name)| (name.into(), id.into())).collect())
    }

    /// Brings the objects of these refs or commits. It moves no ref, and so takes no lock.
    pub(crate) fn fetch_objects(&self, remote: &str, names: &[&str]) -> Result<()> {
        transfer(self.call(&FETCH)).args(["--refmap=", "--", remote]).args(names).run()
    }

    /// Brings commits from a repository on this machine. No ref moves.
    pub(crate) fn import(&self, git_dir: &Path, commits: &[&CommitId]) -> Result<()> {
        if commits.is_empty() {
            return Ok(());
        }
        // They come from the workspace's git, and anything else would be read as a ref to move.
        if let Some(odd) = commits.iter().find(|commit| !is_id(commit.as_str())) {
            return Err(self.garbled("fetch", format!("{odd:?} is not a commit's id")));
        }
        // Only version 2 of the protocol can ask for a commit that no ref names.
        let call = self.call(&FETCH).setting("protocol.version=2");
        let call = call.setting("protocol.file.allow=always").setting("fetch.fsckObjects=false");
        let ids = commits.iter().map(|commit| commit.as_str());
        let call = match walls::workspace_of(git_dir) {
            Some(workspace) => sending_from_inside(call, &workspace)?,
            None => call,
        };
        call.args([OsStr::new("--"), git_dir.as_os_str()]).args(ids).run()
    }

    /// Brings a submodule's branches and tags from its origin, or else just one commit.
    pub(crate) fn fetch_submodule(&self, commit: Option<&CommitId>) -> Result<()> {
        // The address comes from a tracked file, so it gets no more trust than git would give it,
        // except that it may be a path.
        let guarded = |call: Call| {
            call.env("GIT_PROTOCOL_FROM_USER", "0").setting("protocol.file.allow=always")
        };
        guarded(self.call(&["ls-remote", "origin", "HEAD"])).within(PROBE_TIMEOUT).run()?;
        let all =
            ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/remotes/origin-tags/*"];
        let wanted = commit.map_or(all.to_vec(), |commit| vec![commit.as_str()]);
        guarded(transfer(self.call(&FETCH))).args(["origin"]).args(wanted).run()
    }

    /// Several refs are pushed together or not at all.
    pub(crate) fn push(&self, push: &Push) -> Result<Pushed> {
        match self.run_push(push) {
            Ok(Ok(())) => Ok(Pushed::Accepted),
            Ok(Err(Refusal(words))) => Ok(Pushed::RefusedHere(words)),
            Err(error) => classify(error),
        }
    }

    /// For a push of refs that clash, which a remote should not be able to take. It is an error if
    /// anything but that clash stands in the way.
    pub(crate) fn offer(&self, push: &Push) -> Result<Offered> {
        let error = match self.run_push(push) {
            Ok(Ok(())) => return Ok(Offered::Taken),
            Ok(Err(Refusal(words))) => return Err(Error::PushRefused(words)),
            Err(error) => error,
        };
        let reasons = refusals(&error);
        let is_ruled_out = |why: &&str| BY_A_RULE.iter().any(|word| why.contains(word));
        if error.says(&["does not support --atomic"]) {
            Ok(Offered::NotAtomic)
        } else if reasons.is_empty() || reasons.iter().any(is_ruled_out) {
            Err(error)
        } else {
            Ok(Offered::Clashed)
        }
    }

    fn run_push(&self, push: &Push) -> Result<Result<(), Refusal>> {
        let lease = push.lease.map(|(name, id)| {
            format!("--force-with-lease={name}:{}", id.map_or("", CommitId::as_str))
        });
        let options = ["push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no"];
        let call = transfer(self.call(&options))
            .args((push.refspecs.len() > 1).then_some("--atomic"))
            .args(lease)
            .args(["--", push.remote])
            .args(&push.refspecs);
        match push.hook_time {
            Some(time) => self.run_refusable(call, &["pre-push"], time + TRANSFER_TIMEOUT),
            None => call.run().map(Ok),
        }
    }

    pub(crate) fn fetch_large_files(&self, remote: &str, commit: &CommitId) -> Result<()> {
        transfer(self.call(&["lfs", "fetch", remote, commit.as_str()])).run()
    }

    /// Uploads the large files of a commit, as LFS's own `pre-push` hook would.
    pub(crate) fn push_large_files(&self, remote: &str, commit: &CommitId) -> Result<()> {
        transfer(self.call(&["lfs", "push", remote, commit.as_str()])).run()
    }
}

/// The sending side obeys the workspace's config, and reads whatever objects that borrows.
fn sending_from_inside(call: Call, workspace: &Path) -> Result<Call> {
    let sender = walls::confine_git(
        Command::new("git").arg("upload-pack").env("GIT_PROTOCOL", "version=2"),
        workspace,
    )?;
    let words = [sender.get_program()].into_iter().chain(sender.get_args());
    let line = Vec::from_iter(words.map(|word| shell_word(&word.to_string_lossy()))).join(" ");
    let variables = sender.get_envs().filter_map(|(name, value)| Some((name.to_str()?, value?)));
    let call = variables.fold(call, |call, (name, value)| call.env(name, value));
    Ok(call.args([format!("--upload-pack=cd / && exec {line}")]))
}

fn transfer(call: Call) -> Call {
    STALL_SETTINGS.into_iter().fold(call, Call::setting).within(TRANSFER_TIMEOUT)
}

/// Why each ref of a push was not taken.
fn refusals(error: &Error) -> Vec<&str> {
    let Error::Git(RunError::Failed { output, .. }) = error else { return Vec::new() };
    let refused = output.lines().filter(|line| line.starts_with("!\t"));
    refused.filter_map(|line| line.rsplit('\t').next()).collect()
}

fn classify(error: Error) -> Result<Pushed> {
    let Error::Git(RunError::Failed { output, .. }) = &error else { return Err(error) };
    let reasons = refusals(&error);
    if reasons.is_empty() && !error.says(&["does not support --atomic"]) {
        return Err(error);
    }
    let about_the_work = ["declined", "non-fast-forward", "fetch first"];
    let is_refusal = reasons.iter().any(|why| about_the_work.iter().any(|word| why.contains(word)));
    Ok(if is_refusal && !error.says(&NOT_ABOUT_THE_WORK) {
        Pushed::RefusedThere(end_of(output).to_owned())
    } else {
        Pushed::Declined(error)
    })
}
