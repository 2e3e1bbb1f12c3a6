//! Moving the base to a commit that has been checked, if it is still where that was built on.

use reveille_core::errand::{Entry, Feedback, Landing, Outcome};

use super::Job;
use crate::error::Result;
use crate::git::{Push, Pushed};
use crate::repository::landing_mark::LandingMark;
use crate::repository::local_base::{self, Moved};
use crate::repository::remote::{self, Base};

pub(crate) fn run(job: &Job, landings: &[(Entry, Landing)]) -> Result<Outcome> {
    let (Some((_, first)), Some((_, last))) = (landings.first(), landings.last()) else {
        return Ok(Outcome::Landed);
    };
    let repository = &job.repository;
    let whole = Landing { old: first.old.clone(), new: last.new.clone() };
    // With a remote, the state of the user's checkout does not stand in the way of a landing.
    let recovered = local_base::recover(repository);
    if repository.remote().is_none() {
        recovered?;
    }
    let base = remote::fetch_base(repository, &[])?;
    if let Some(outcome) = settled(job, &base, &whole)? {
        return Ok(outcome);
    }
    // Commits that no ref holds can be pruned, and are then combined again.
    if !repository.git.has(&whole.new)? {
        return Ok(Outcome::BaseMoved);
    }
    let marks = landings.iter().flat_map(|(entry, landing)| {
        LandingMark::of(entry.task, entry.added_at).updates(&entry.tip, landing)
    });
    let mut marks: Vec<_> = marks.collect();
    if !repository.git.has_all(landings.iter().map(|(entry, _)| &entry.tip))? {
        marks.retain(|mark| !mark.name.ends_with("/tip"));
    }
    repository.update_refs(&marks)?;
    let moved = match repository.remote() {
        Some(remote) => push(job, remote, &base, &whole, landings),
        None => local_base::advance(repository, &whole).map(|moved| match moved {
            Moved::Done => Outcome::Landed,
            Moved::Elsewhere => Outcome::BaseMoved,
            Moved::Obstructed(why) => Outcome::Obstructed(why),
        }),
    };
    if matches!(moved, Ok(Outcome::Landed)) {
        return moved;
    }
    // What looked like a failure may have taken effect, or have lost a race.
    settled(job, &remote::fetch_base(repository, &[])?, &whole)?.map_or(moved, Ok)
}

/// The outcome, unless the base is still at `old`.
fn settled(job: &Job, base: &Base, whole: &Landing) -> Result<Option<Outcome>> {
    if base.tip == whole.old && whole.old != whole.new {
        return Ok(None);
    }
    if !job.repository.is_on(&base.tip, &whole.new)? {
        return Ok(Some(Outcome::BaseMoved));
    }
    job.follow(whole);
    Ok(Some(Outcome::Landed))
}

fn push(
    job: &Job,
    remote: &str,
    base: &Base,
    whole: &Landing,
    landings: &[(Entry, Landing)],
) -> Result<Outcome> {
    let (repository, name) = (&job.repository, job.repository.base_ref());
    let (workspace, _) = job.workspace_at(&job.site.branch, &whole.new)?;
    if repository.may_have_hook(&["pre-push"])? {
        // The hook may need what `setup` installs, and will say so if that is missing.
        job.set_up()?.ok();
    }
    let marks = landings
        .iter()
        .flat_map(|(entry, landing)| LandingMark::of(entry.task, entry.added_at).refspecs(landing));
    let mut push = Push {
        remote,
        refspecs: [format!("{}:{name}", whole.new)].into_iter().chain(marks).collect(),
        lease: Some((&name, base.listing.get(&name))),
        hook_time: Some(job.plan.errand.timeout),
    };
    let mut pushed = job.push(&workspace, &push)?;
    // The marks go with the base, unless the remote will not take them together.
    if matches!(pushed, Pushed::RefusedThere(_) | Pushed::Declined(_)) {
        push.refspecs.truncate(1);
        pushed = job.push(&workspace, &push)?;
    }
    match pushed {
        Pushed::Accepted => {
            // It has landed, and the next fetch would put this right.
            remote::note_pushed(repository, &repository.base, &whole.new).ok();
            job.follow(whole);
            Ok(Outcome::Landed)
        }
        Pushed::RefusedHere(words) | Pushed::RefusedThere(words) => {
            Ok(Outcome::Refused(Feedback::PushRefused(words)))
        }
        Pushed::Declined(error) => Err(error),
    }
}
