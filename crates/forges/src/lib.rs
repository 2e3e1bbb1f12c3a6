//! Opening and following pull requests, on GitHub and on Gitea or Forgejo.
//!
//! This crate is internal to Reveille. It is not offered as a library, and any release may change it.
//!
//! It answers the [requests](reveille_core::forge) of tasks, and decides nothing about them. Every
//! call blocks. What it remembers only saves requests, so a new [`Follower`] is as right as an old one.
//!
//! | Module | Its job |
//! |---|---|
//! | `follower` | One poll: which pull requests are worth a look. |
//! | `look` | What one pull request shows, and whose remarks count. |
//! | `change` | Opening, replying, merging and closing, each safe to repeat. |
//! | `forge` | The trait, with what `github` and `gitea` have in common. |
//! | `writing` | All that Reveille writes on a forge. |
//! | `log` | The useful part of a check's log. |

mod change;
mod error;
mod follower;
mod forge;
mod gitea;
mod github;
mod log;
mod look;
mod writing;

pub use crate::error::Error;
pub use crate::follower::Follower;

type Result<T, E = Error> = std::result::Result<T, E>;
