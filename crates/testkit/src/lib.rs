//! What the end-to-end tests and benchmarks stand on: a model API on loopback, and a sandbox in
//! which the real program runs real agents against it.
//!
//! This crate is for testing Reveille, and is not offered as a library.
#![allow(clippy::unwrap_used)]

mod anthropic;
mod beads;
mod bedrock;
mod browser;
mod clis;
mod frozen;
mod gemini;
mod gitea;
mod github;
mod http;
mod link;
mod model;
mod openai;
mod postgres;
mod release;
mod sandbox;
mod script;
mod terminal;
mod webhook;

use std::time::{Duration, Instant};

pub use beads::Beads;
pub use browser::{Browser, Site};
pub use clis::Vendor;
pub use frozen::{Backend, Fleet, Recorded};
pub use gitea::Gitea;
pub use github::{GitHub, Pulls, Scripted};
pub use link::Link;
pub use model::{Answer, Fault, Model, Request, Usage, Window};
pub use postgres::{Cable, Pooler, Postgres};
pub use release::release;
pub use reveille_os::{Process, Signal};
pub use sandbox::{Ran, Sandbox};
pub use script::Reply;
pub use terminal::Terminal;
pub use webhook::{Ntfy, Received, Webhook};

/// Generous, because it is only ever used up by a test that fails.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Waits until `probe` finds something, and returns that.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        let probed_at = Instant::now();
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "timed out waiting until {what}");
        // Most probes run a program, and the time that those take is lost to what they wait for.
        let rest = (started.elapsed() / 8).max(probed_at.elapsed() * 4);
        std::thread::sleep(rest.clamp(Duration::from_millis(10), Duration::from_millis(600)));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}
