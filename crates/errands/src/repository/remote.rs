//! Finding out where the base is, from the remote if there is one.
//!
//! Objects are fetched without moving any ref, so no lock is held while the network is waited for.

use std::time::Duration;

use reveille_core::CommitId;

use super::Repository;
use super::locks::modified;
use crate::disk;
use crate::error::{Error, Result};
use crate::git::{Listing, RefUpdate, twice};

/// How long work that can do without the remote does not ask one that has failed to answer.
const AWAY_FOR: Duration = Duration::from_secs(60);
/// How often the base is fetched, if each time it is rewritten just after it was listed.
const FETCHES: usize = 3;

pub(crate) struct Base {
    pub(crate) tip: CommitId,
    /// What the remote has of the refs that were asked about, and of the base itself.
    pub(crate) listing: Listing,
}

/// `also` names more refs to ask about, in the same call.
pub(crate) fn fetch_base(repository: &Repository, also: &[String]) -> Result<Base> {
    let (git, name) = (&repository.git, repository.base_ref());
    let known = git.refs(&repository.base_refs())?;
    let Some(remote) = repository.remote() else {
        return Ok(Base { tip: repository.base_among(&known)?, listing: Listing::new() });
    };
    let patterns: Vec<String> = also.iter().cloned().chain([name.clone()]).collect();
    for _ in 0..FETCHES {
        let listing = list(repository, remote, &patterns)?;
        let Some(tip) = listing.get(&name).cloned() else {
            // The first landing will make the branch there.
            return Ok(Base { tip: repository.base_among(&known)?, listing });
        };
        let tracking = repository.tracking_ref(&repository.base);
        if tracking.as_ref().and_then(|name| known.get(name)) != Some(&tip) {
            twice(|| git.fetch_objects(remote, &[&name]))?;
            if !git.has(&tip)? {
                continue;
            }
            // This fails if another runner has moved the ref since, and that one knows better.
            let update = tracking.and_then(|name| known.update(&name, Some(&tip)));
            twice(|| repository.update_refs(update.as_slice())).ok();
        }
        return Ok(Base { tip, listing });
    }
    Err(Error::RemoteUnsettled(remote.to_owned()))
}

/// As [`fetch_base`], for a pull request, which needs a base that the remote has.
pub(crate) fn fetch_published_base(repository: &Repository, also: &[String]) -> Result<Base> {
    let base = fetch_base(repository, also)?;
    let remote = repository.remote().unwrap_or_default().to_owned();
    match base.listing.contains_key(&repository.base_ref()) {
        true => Ok(base),
        false => Err(Error::NoRemoteBase { remote, base: repository.base.clone() }),
    }
}

/// As [`fetch_base`], but if the remote does not answer, the base is where it was last seen.
pub(crate) fn fetch_base_if_possible(repository: &Repository, also: &[String]) -> Result<Base> {
    if !is_away(repository) {
        match fetch_base(repository, also) {
            Err(Error::RemoteAway { .. } | Error::RemoteUnsettled(_)) => {}
            Err(error) if error.is_timeout() => note_away(repository),
            fetched => return fetched,
        }
    }
    Ok(Base { tip: repository.known_base()?, listing: Listing::new() })
}

pub(crate) fn list(repository: &Repository, remote: &str, patterns: &[String]) -> Result<Listing> {
    match twice(|| repository.git.list_remote(remote, patterns)) {
        Ok(listing) => disk::remove(&repository.shared_file("away")).map(|()| listing),
        Err(error) => {
            note_away(repository);
            Err(Error::RemoteAway { remote: remote.to_owned(), source: Box::new(error) })
        }
    }
}

/// Whether the remote has just failed to answer.
pub(crate) fn is_away(repository: &Repository) -> bool {
    let file = repository.shared_file("away");
    let is_recent =
        modified(&file).and_then(|at| at.elapsed().ok()).is_some_and(|ago| ago < AWAY_FOR);
    is_recent && std::fs::read_to_string(file).ok().as_deref() == repository.remote()
}

/// Records that a branch has been pushed from a workspace, as a push from here would have.
pub(crate) fn note_pushed(repository: &Repository, branch: &str, tip: &CommitId) -> Result<()> {
    let update = repository.tracking_ref(branch).map(|name| RefUpdate::set(name, tip));
    twice(|| repository.update_refs(update.as_slice()))
}

fn note_away(repository: &Repository) {
    // If this cannot be written, the next task only has to wait for the remote as well.
    std::fs::write(repository.shared_file("away"), repository.remote().unwrap_or_default()).ok();
}
