//! The holder owns one worker's process tree, and journals all that it does.
//!
//! It outlives the daemon, which is why a daemon's restart interrupts no turn. It decides nothing
//! and reads no agent's protocol, so that it rarely needs an upgrade. It has one thread, which
//! sleeps until something happens.
//!
//! This crate is internal to Reveille, and is not offered as a library.

mod chunk;
mod journal;
mod launch;
mod lines;
mod orphans;
mod ownership;
mod peer;
pub mod protocol;
mod serve;

use std::io::{self, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use protocol::{Receipt, ToHolder};
pub use serve::serve;

/// How long a report waits for a holder to put back a socket that was deleted.
const SOCKET_RESTORED_WITHIN: Duration = Duration::from_secs(5);
const RECEIPT_WITHIN: Duration = Duration::from_secs(60);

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

    /// Makes `workers/NAME`, unless the state directory that it belongs in has been deleted.
    pub fn create(&self) -> io::Result<()> {
        reveille_os::create_private_subdir(&self.0, 1)
    }

    /// The fleet's state directory, of which this is `workers/NAME`.
    fn state(&self) -> Option<&Path> {
        self.0.parent()?.parent()
    }

    fn connect(&self) -> io::Result<UnixStream> {
        let deadline = Instant::now() + SOCKET_RESTORED_WITHIN;
        loop {
            match reveille_os::socket::connect(&self.socket()) {
                Err(error) if error.kind() == ErrorKind::NotFound && Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(100));
                }
                connected => return connected,
            }
        }
    }
}

/// Hands an agent's report to its holder. It is on disk by the time that it is accepted.
pub fn report(dir: &Path, token: &str, report: serde_json::Value) -> io::Result<Receipt> {
    let mut stream = Dir(dir.to_owned()).connect()?;
    stream.set_read_timeout(Some(RECEIPT_WITHIN))?;
    stream.write_all(&protocol::encode(&ToHolder::Report { token: token.to_owned(), report }))?;
    let line =
        reveille_os::socket::read_line(&mut BufReader::new(stream), protocol::MESSAGE_BYTES)?;
    Ok(serde_json::from_slice(&line)?)
}
