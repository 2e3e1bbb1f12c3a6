//! One connection to the holder's socket. No peer can make the holder wait.

use std::io::{self, ErrorKind, Write};
use std::os::unix::net::UnixStream;

use serde::Serialize;

use crate::chunk::{CHUNK_BYTES, read_chunk};
use crate::journal::Journal;
use crate::lines::Lines;
use crate::protocol::{self, MESSAGE_BYTES, ToHolder};

#[derive(Debug)]
pub(crate) struct Peer {
    pub(crate) stream: UnixStream,
    lines: Lines,
    /// If this is the daemon, the offset in the journal that it has been sent up to.
    pub(crate) sent: Option<u64>,
}

impl Peer {
    pub(crate) fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self { stream, lines: Lines::new(MESSAGE_BYTES), sent: None })
    }

    /// An error means that the peer has gone, or does not speak the protocol.
    pub(crate) fn receive(&mut self) -> io::Result<Vec<ToHolder>> {
        let piece = match read_chunk(&self.stream) {
            Ok(chunk) if chunk.is_empty() => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(chunk) => self.lines.push(&chunk),
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            Err(error) => return Err(error),
        };
        let bytes = piece.map(|piece| piece.bytes).unwrap_or_default();
        Ok(serde_json::Deserializer::from_slice(&bytes).into_iter().collect::<Result<_, _>>()?)
    }

    /// For the short first message of a connection, which always fits in the socket's buffer.
    pub(crate) fn answer(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.stream.write_all(&protocol::encode(message))
    }

    pub(crate) fn is_daemon(&self) -> bool {
        self.sent.is_some()
    }

    pub(crate) fn is_behind(&self, journal: &Journal) -> bool {
        self.sent.is_some_and(|sent| sent < journal.unacknowledged().end)
    }

    pub(crate) fn catch_up(&mut self, journal: &Journal) -> io::Result<()> {
        while let Some(sent) = self.sent.filter(|_| self.is_behind(journal)) {
            let unsent = journal.unacknowledged().end - sent;
            let mut chunk = vec![0; unsent.min(CHUNK_BYTES as u64) as usize];
            journal.read(sent, &mut chunk)?;
            match self.stream.write(&chunk) {
                Ok(written) => self.sent = Some(sent + written as u64),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
