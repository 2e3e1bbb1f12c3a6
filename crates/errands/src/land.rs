//! From a task's branch to the base: verify, rebase, verify again, fast-forward.

use reveille_core::errand::{Brief, Outcome};
use reveille_core::text::{clip, quote};
use reveille_os::RunError;

use crate::error::{Error, Result};
use crate::git::Git;
use crate::landing_mark::LandingMark;
use crate::repository::Repository;
use crate::shell::Shell;
use crate::worktree::Worktree;

const SUBJECT_BYTES: usize = 72;

pub(crate) fn verify(
    tree: &Worktree,
    brief: &Brief,
    command: Option<&str>,
    shell: &Shell,
) -> Result<Outcome> {
    let message = format!("{}\n\n{}", clip(&brief.title, SUBJECT_BYTES), quote(&brief.result));
    let commit = match tree.commit_all(&format!("{}\n", message.replace('\0', " ").trim_end()))? {
        Ok(commit) => Some(commit),
        Err(why) => return Ok(Outcome::CommandFailed(why.to_string())),
    };
    tree.share(true)?;
    let checked =
        if command.is_some() { tree.run_and_clean(|| shell.run(command))? } else { Ok(()) };
    Ok(checked.map_or_else(Outcome::from, |()| Outcome::Verified { commit }))
}

pub(crate) fn rebase(
    tree: &Worktree,
    command: Option<&str>,
    verified: Option<&str>,
    mark: Option<&LandingMark>,
    shell: &Shell,
) -> Result<Outcome> {
    let (git, old) = (&tree.git, current_base(&tree.repository)?);
    // A restored task can get this far without being prepared again, or while the remote was away.
    if let Some(landed) = mark.map_or(Ok(None), |mark| mark.find(&old, true))? {
        return Ok(landed);
    }
    tree.run_and_clean(|| {
        if !git.contains("HEAD", &old) {
            // A rebase would drop a merge, and with it the conflicts that were resolved there.
            let has_merges =
                !git.run(&["rev-list", "--merges", &format!("{old}..HEAD")])?.is_empty();
            let args: &[&str] = if has_merges {
                &["merge", "--no-edit", "--no-verify", &old]
            } else {
                &["rebase", &old]
            };
            if let Err(why) = git.run_as_author(args, "") {
                let files =
                    git.run(&["diff", "--name-only", "--diff-filter=U"])?.replace('\n', ", ");
                return if files.is_empty() {
                    Err(why)
                } else {
                    Ok(Outcome::Conflict { onto: old, files: quote(&files) })
                };
            }
        }
        let new = git.head()?;
        let checked = shell.run(command.filter(|_| new != old && verified != Some(&new)))?;
        let after_rebase = |output| {
            Outcome::CommandFailed(format!("on top of the work that has landed since, {output}"))
        };
        Ok(checked.map_or_else(after_rebase, |()| Outcome::Rebased { old, new }))
    })
}

/// Both ways of moving the base refuse anything but a fast-forward, so nothing that landed is lost.
pub(crate) fn land(
    repository: &Repository,
    old: &str,
    new: &str,
    mark: Option<&LandingMark>,
) -> Result<Outcome> {
    let (git, base) = (&repository.git, current_base(repository)?);
    if base == old {
        mark.iter().try_for_each(|mark| mark.write(old, new))?;
        let moved = match &repository.remote {
            Some(remote) => push(repository, remote, new, mark),
            None => advance_local(repository, new),
        };
        if let Err(why) = moved {
            return if current_base(repository)? == old {
                Err(why)
            } else {
                Ok(Outcome::BaseMoved)
            };
        }
    } else if !git.contains(&base, new) {
        return Ok(Outcome::BaseMoved);
    }
    if repository.remote.is_some() {
        // It has landed, and the local branch follows only if it can.
        advance_local(repository, new).ok();
    }
    Ok(Outcome::Landed)
}

/// The mark goes with the base, unless the remote will not take the two together.
fn push(
    repository: &Repository,
    remote: &str,
    new: &str,
    mark: Option<&LandingMark>,
) -> Result<()> {
    let (git, base) = (&repository.git, format!("{new}:{}", repository.base_ref()));
    match mark.map(|mark| git.run(&["push", "--atomic", "--", remote, &base, &mark.refspec()])) {
        None | Some(Err(Error::Git(RunError::Failed { .. }))) => {
            git.run(&["push", "--", remote, &base])
        }
        Some(pushed) => pushed,
    }
    .map(drop)
}

fn current_base(repository: &Repository) -> Result<String> {
    let _lock = repository.lock()?;
    repository.fetch_base().and_then(|()| repository.base_commit())
}

fn advance_local(repository: &Repository, new: &str) -> Result<()> {
    let (git, base) = (&repository.git, repository.base_ref());
    if git.contains(&base, new) {
        return Ok(());
    }
    match git.run(&["for-each-ref", "--format=%(worktreepath)", &base])?.as_str() {
        "" => git.run(&["fetch", "--no-write-fetch-head", ".", &format!("{new}:{base}")]).map(drop),
        checkout => Git(checkout.into())
            .run(&["merge", "--ff-only", "--no-overwrite-ignore", new])
            .map(drop)
            .map_err(|error| Error::CheckoutInTheWay {
                base: repository.base.clone(),
                checkout: checkout.to_owned(),
                source: Box::new(error),
            }),
    }
}
