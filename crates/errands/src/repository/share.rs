//! Moving work in progress between hosts, through the remote.
//!
//! Each lease has refs of its own, so a host that has lost its lease overwrites nobody's work.

use reveille_core::errand::{Branch, Site};

use super::task_refs::{Position, TaskRefs};
use super::{Repository, remote};
use crate::error::Result;
use crate::git::{Listing, Push, Pushed, RefUpdate, twice};
use crate::history::secrets;

/// For asking the remote, if this repository's work is shared.
pub(crate) fn pattern(repository: &Repository, branch: &Branch) -> Option<String> {
    sharing_remote(repository).map(|_| format!("{}/*", branch.shared_refs()))
}

/// Marks the work as this lease's, on this host.
pub(crate) fn updates(repository: &Repository, site: &Site, position: &Position) -> Vec<RefUpdate> {
    let Position { start, tip, saved } = position;
    let parts =
        [("start", start.as_ref()), ("saved", saved.as_ref().or(Some(tip))), ("tip", Some(tip))];
    let name = |part| format!("{}/{}/{part}", site.branch.shared_refs(), site.token);
    let updates = parts.into_iter().filter_map(|(part, id)| Some(RefUpdate::set(name(part), id?)));
    updates.filter(|_| sharing_remote(repository).is_some()).collect()
}

/// As [`push`], for work that goes on whether or not the remote can be reached.
pub(crate) fn push_if_possible(repository: &Repository, site: &Site, position: &Position) -> bool {
    !remote::is_away(repository) && push(repository, site, position).unwrap_or(false)
}

/// Lets other hosts have the work, and returns whether the remote took it. Work with a secret in it
/// stays here, as no person has seen it yet.
pub(crate) fn push(repository: &Repository, site: &Site, position: &Position) -> Result<bool> {
    let Some(remote) = sharing_remote(repository) else { return Ok(false) };
    if has_secret(repository, position)? {
        return Ok(false);
    }
    remote::list(repository, remote, &[repository.base_ref()])?;
    if repository.layout.common.join("lfs/objects").is_dir() {
        // No hook runs for this push, and without its large files the work cannot be checked out.
        let newest = position.saved.as_ref().unwrap_or(&position.tip);
        twice(|| repository.git.push_large_files(remote, newest)).ok();
    }
    let refspec = |update: RefUpdate| Some(format!("+{}:{}", update.new?, update.name));
    let refspecs = updates(repository, site, position).into_iter().filter_map(refspec).collect();
    let push = Push { remote, refspecs, lease: None, hook_time: None };
    Ok(matches!(twice(|| repository.git.push(&push))?, Pushed::Accepted))
}

/// All that the base lacks would be pushed, whether or not it is the task's own.
fn has_secret(repository: &Repository, Position { start, tip, saved }: &Position) -> Result<bool> {
    let (git, base) = (&repository.git, repository.known_base()?);
    let tips: Vec<_> = [tip].into_iter().chain(start).chain(saved).collect();
    let commits: Vec<_> = git.history(&tips, &[&base])?.into_iter().map(|node| node.id).collect();
    Ok(!secrets::in_commits(git, &base, &commits)?.is_empty())
}

/// Fetches the work of a later lease than any that this host has seen.
pub(crate) fn fetch_newer(
    repository: &Repository,
    branch: &Branch,
    local: &TaskRefs,
    listing: &Listing,
) -> Result<Option<Position>> {
    let prefix = format!("{}/", branch.shared_refs());
    let token = |name: &str| name.strip_prefix(&prefix)?.strip_suffix("/tip")?.parse::<u64>().ok();
    let known = local.all.iter().filter_map(|(name, _)| token(name)).max();
    let newest =
        listing.keys().filter_map(|name| token(name)).max().filter(|new| Some(*new) > known);
    let Some((remote, newest)) = sharing_remote(repository).zip(newest) else { return Ok(None) };
    let names = ["start", "tip", "saved"].map(|part| format!("{prefix}{newest}/{part}"));
    let listed: Vec<&str> =
        names.iter().filter(|name| listing.contains_key(*name)).map(String::as_str).collect();
    repository.git.fetch_objects(remote, &listed)?;
    let [start, tip, saved] = names.map(|name| listing.get(&name).cloned());
    Ok(tip.map(|tip| Position { start, saved: saved.filter(|saved| *saved != tip), tip }))
}

/// Fetches the objects of all that any host has shared of a task.
pub(crate) fn fetch_all(repository: &Repository, branch: &Branch) -> Result<()> {
    let Some((remote, listing)) = list(repository, branch)? else { return Ok(()) };
    repository.git.fetch_objects(remote, &listing.keys().map(String::as_str).collect::<Vec<_>>())
}

/// Deletes a task's shared refs from the remote.
pub(crate) fn withdraw(repository: &Repository, branch: &Branch) -> Result<()> {
    let Some((remote, listing)) = list(repository, branch)? else { return Ok(()) };
    let refspecs = listing.keys().map(|name| format!(":{name}")).collect();
    repository.git.push(&Push { remote, refspecs, lease: None, hook_time: None }).map(drop)
}

fn list<'a>(repository: &'a Repository, branch: &Branch) -> Result<Option<(&'a str, Listing)>> {
    let Some(remote) = sharing_remote(repository) else { return Ok(None) };
    let listing = remote::list(repository, remote, pattern(repository, branch).as_slice())?;
    Ok((!listing.is_empty()).then_some((remote, listing)))
}

fn sharing_remote(repository: &Repository) -> Option<&str> {
    repository.remote().filter(|_| repository.spec.shared)
}
