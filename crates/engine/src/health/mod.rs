//! Finding out what a person must hear of, and seeing that they do.

mod gathered;
mod incidents;
mod notifications;
mod review;

pub(crate) use gathered::gather_failures;
#[cfg(test)]
pub(crate) use incidents::Incidents;
pub(crate) use notifications::{Notifications, Outbox};
pub(crate) use review::Review;
