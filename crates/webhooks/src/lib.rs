//! Posting a notification to Slack, Discord, Teams, ntfy or any other URL.
//!
//! Every call blocks, and makes one try. A webhook's URL is all that it takes to post there, so no
//! error holds any part of one. This crate does not know what is worth telling, or when to try again.
//!
//! This crate is internal to Reveille. It is not offered as a library, and any release may change it.

mod body;
mod error;
mod fit;
mod send;

pub use body::{Notification, Post, escape_markup};
pub use error::Error;
pub use send::ping;
