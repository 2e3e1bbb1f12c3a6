//! The trackers that can feed a queue, behind one interface.
//!
//! This crate is internal to Reveille. It is not offered as a library, and any release may change it.
//!
//! Every call blocks, and is safe to repeat. Nothing is remembered between calls: the tracker itself
//! says what is claimed, and the engine settles each claim of ours whose task has finished.

mod beads;
mod error;
mod github;

use reveille_config::{Tracker, TrackerKind};
use reveille_core::WorkerName;
use reveille_core::source::{Listing, Settlement};

pub use crate::error::Error;

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub trait Client {
    fn list(&self) -> Result<Listing>;

    /// Takes an item that is ready, or that one of `claimants` has. The outer error means that the
    /// tracker could not answer, and the inner one that its answer is no.
    fn claim(
        &self,
        id: &str,
        worker: &WorkerName,
        claimants: &[WorkerName],
    ) -> Result<Result<(), Unclaimable>>;

    /// Does nothing if the claim has since passed to someone else.
    fn settle(&self, settlement: &Settlement) -> Result<()>;
}

/// Why an item cannot be claimed. `item` is its id, as its tracker writes one.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unclaimable {
    #[error("{by} has claimed {item}")]
    Taken { item: String, by: String },
    #[error("{item} is no longer ready")]
    NotReady { item: String },
    #[error("{item} is no longer open")]
    Closed { item: String },
}

pub fn open(tracker: &Tracker) -> Result<Box<dyn Client>> {
    let (label, variables) = (tracker.label.clone(), tracker.variables()?);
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

fn is_among(claimants: &[WorkerName], name: &str) -> bool {
    claimants.iter().any(|claimant| claimant.as_str() == name)
}
