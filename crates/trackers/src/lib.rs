//! The trackers that can feed a queue, behind one interface.
//!
//! This crate is internal to Reveille. It is not offered as a library, and any release may change it.
//!
//! Every call blocks, and is safe to repeat. Nothing that matters is remembered between calls: the
//! tracker itself says what is claimed, and the engine settles each claim of ours whose task has finished.

mod beads;
mod error;
mod github;
mod poller;

use std::collections::BTreeMap;

use reveille_config::{Tracker, TrackerKind};
use reveille_core::WorkerName;
use reveille_core::source::{Listing, Ready, Renewal, Settled, Settlement, is_holder};

pub use crate::error::Error;
pub use crate::poller::Poller;

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub trait Client: Send {
    /// For a client that is kept, before each spell of use. Its env file may have changed.
    fn refresh(&mut self, variables: BTreeMap<String, String>) -> Result<()>;

    fn list(&self) -> Result<Listing>;

    /// The outer error means that the tracker could not answer, and the inner one that its answer is no.
    fn claim(&self, request: &ClaimRequest) -> Result<Result<(), Unclaimable>>;

    /// Does nothing if the item has since been closed, or has passed to someone else.
    fn renew(&self, renewal: &Renewal) -> Result<()>;

    fn settle(&self, settlement: &Settlement) -> Result<Settled>;
}

/// To take an item that is ready, or that one of `claimants` has.
#[derive(Clone, Copy)]
pub struct ClaimRequest<'a> {
    pub id: &'a str,
    pub worker: &'a WorkerName,
    pub claimants: &'a [WorkerName],
    /// The digest of the text that an item which is unclaimed must have.
    pub text: Option<u64>,
}

impl ClaimRequest<'_> {
    fn may_take_from(&self, holder: &str) -> bool {
        self.claimants.iter().chain([self.worker]).any(|claimant| is_holder(holder, claimant))
    }

    fn is_outdated_by(&self, item: &Ready) -> bool {
        self.text.is_some_and(|text| text != item.version().text)
    }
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
    #[error("{item} has just been edited; the task comes back with its new text")]
    Edited { item: String },
}

pub fn open(tracker: &Tracker) -> Result<Box<dyn Client>> {
    let (label, variables) = (tracker.label.clone(), tracker.variables()?);
    Ok(match tracker.kind.clone() {
        TrackerKind::Beads { command, dir } => {
            Box::new(beads::Beads { bd: beads::Bd { command, dir, variables }, label })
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
