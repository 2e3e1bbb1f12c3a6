//! A blocking connection to the daemon.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use reveille_core::limits::REQUEST_BYTES;

use crate::{Error, Home, Reply, Request, newer_kinds};

#[derive(Debug, thiserror::Error)]
pub enum Unreachable {
    /// If a request was under way, it may or may not have been carried out.
    #[error("the daemon is not running")]
    Gone,
    #[error("the daemon does not answer")]
    Silent,
}

impl From<io::Error> for Unreachable {
    fn from(error: io::Error) -> Self {
        if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) {
            Self::Silent
        } else {
            Self::Gone
        }
    }
}

#[derive(Debug)]
pub struct Client {
    stream: BufReader<UnixStream>,
    /// As much of a reply as came before a timeout.
    line: Vec<u8>,
}

impl Client {
    pub fn connect(home: &Home) -> Result<Self, Unreachable> {
        let stream = reveille_os::socket::connect(&home.socket())?;
        Ok(Self { stream: BufReader::new(stream), line: Vec::new() })
    }

    pub fn call(&mut self, request: &Request, patience: Duration) -> Result<Reply, Unreachable> {
        let mut line = serde_json::to_vec(request).map_err(io::Error::from)?;
        if line.len() >= REQUEST_BYTES {
            let limit = REQUEST_BYTES >> 20;
            return Ok(Err(Error::invalid(format!(
                "the request is over the limit of {limit} MiB; send it in parts"
            ))));
        }
        line.push(b'\n');
        self.stream.get_ref().set_write_timeout(Some(patience.max(Duration::from_millis(1))))?;
        self.stream.get_mut().write_all(&line)?;
        self.await_reply(patience)
    }

    /// After [`Unreachable::Silent`], goes on waiting for the same reply.
    pub fn await_reply(&mut self, patience: Duration) -> Result<Reply, Unreachable> {
        self.stream.get_ref().set_read_timeout(Some(patience.max(Duration::from_millis(1))))?;
        self.stream.read_until(b'\n', &mut self.line)?;
        let line = std::mem::take(&mut self.line);
        if !line.ends_with(b"\n") {
            return Err(Unreachable::Gone);
        }
        let mut reply: Reply = serde_json::from_slice(&line).unwrap_or_else(|error| {
            Err(Error::refused(format!("the daemon's reply is not understood: {error}")))
        });
        reply.iter_mut().for_each(newer_kinds::restore);
        Ok(reply)
    }
}
