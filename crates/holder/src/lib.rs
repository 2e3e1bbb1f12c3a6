//! The holder owns one worker's process tree, and journals all that it does.
//!
//! It outlives the daemon, which is why a daemon's restart interrupts no turn. It decides nothing
//! and reads no agent's protocol, so that it rarely needs an upgrade. It has one thread, which
//! sleeps until something happens.

mod job;
mod journal;
mod lines;
mod peer;
pub mod protocol;
mod serve;

use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use protocol::{Receipt, ToHolder};
pub use serve::serve;

/// The files in a holder's directory.
#[derive(Clone, Debug)]
pub struct Dir(pub PathBuf);

impl Dir {
    pub fn socket(&self) -> PathBuf {
        self.0.join("socket")
    }

    pub fn lock(&self) -> PathBuf {
        self.0.join("lock")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("holder.log")
    }

    fn journal(&self) -> PathBuf {
        self.0.join("journal")
    }
}

/// Hands an agent's report to its holder. It is on disk by the time that it is accepted.
pub fn report(dir: &Path, token: &str, report: serde_json::Value) -> io::Result<Receipt> {
    let mut stream = reveille_os::socket::connect(&Dir(dir.to_owned()).socket())?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    stream.write_all(&protocol::encode(&ToHolder::Report { token: token.to_owned(), report }))?;
    let line =
        reveille_os::socket::read_line(&mut BufReader::new(stream), protocol::MESSAGE_BYTES)?;
    Ok(serde_json::from_slice(&line)?)
}
