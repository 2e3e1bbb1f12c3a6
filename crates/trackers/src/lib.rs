//! The trackers that can feed a queue, behind one interface.
//!
//! Every call blocks, and is safe to repeat. Nothing is remembered between calls: the tracker itself
//! says what is claimed, and the engine settles each claim of ours whose task has finished.

mod beads;
mod github;

use reveille_config::{Tracker, TrackerKind};
use reveille_core::WorkerName;
use reveille_core::source::{Listing, Outage, Settlement};

pub type Result<T> = std::result::Result<T, Outage>;

pub trait Source {
    fn list(&self) -> Result<Listing>;

    /// Takes an item that is ready, or that one of `claimants` holds. The inner `Err` says why not.
    fn claim(
        &self,
        id: &str,
        worker: &WorkerName,
        claimants: &[WorkerName],
    ) -> Result<std::result::Result<(), String>>;

    /// Does nothing unless the claim is still its holder's.
    fn settle(&self, settlement: &Settlement) -> Result<()>;
}

pub fn open(tracker: &Tracker) -> Result<Box<dyn Source>> {
    let (label, variables) =
        (tracker.label.clone(), tracker.variables().map_err(|error| error.to_string())?);
    Ok(match tracker.kind.clone() {
        TrackerKind::Beads { command, dir } => {
            Box::new(beads::Beads { command, dir, label, variables })
        }
        TrackerKind::GitHub { api, repo } => {
            Box::new(github::GitHub::new(&api, &repo, label, &variables)?)
        }
    })
}

/// An item's title, and then each part that it has.
fn task_text(id: &str, title: &str, parts: &[&str]) -> String {
    let parts = parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty());
    let footer = format!("(This is {id} in the tracker. Reveille claims and closes it for you.)");
    [title.trim()]
        .into_iter()
        .chain(parts)
        .chain([footer.as_str()])
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn is_among(claimants: &[WorkerName], holder: &str) -> bool {
    claimants.iter().any(|claimant| claimant.as_str() == holder)
}
