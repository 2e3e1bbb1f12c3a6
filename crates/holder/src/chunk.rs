//! One read from a pipe or a socket.

use std::io;
use std::os::fd::AsFd;

use rustix::buffer::spare_capacity;

/// The most that is read or sent at a time.
pub(crate) const CHUNK_BYTES: usize = 32 << 10;

/// Returns no bytes once the other end has closed.
///
/// The buffer is not zeroed first, so that a holder pays only for the pages that a read fills.
pub(crate) fn read_chunk(source: impl AsFd) -> io::Result<Vec<u8>> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    rustix::io::read(source, spare_capacity(&mut chunk))?;
    Ok(chunk)
}
