//! The file of records that the daemon has yet to acknowledge.
//!
//! The daemon is sent the file's bytes as they are, so damage is overwritten with spaces, which JSON
//! ignores. That moves no record, and needs no free disk.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use crate::protocol::{self, Entry, Exit, Position, Record, Trace};

/// With this much unacknowledged, the agent's output is left in its pipe, and so the agent waits.
const FULL: u64 = 4 << 20;
/// Reports are still taken from an agent whose output is held up, but not without end.
const OVERFULL: u64 = 64 << 20;
/// Less than this is not worth a rewrite.
const TRIM_FROM: u64 = 1 << 20;
const GROWTH: usize = 64 << 10;
/// After a power loss the daemon may have seen records that the file has lost. Skipping this many
/// numbers puts what is written next beyond them.
const RECOVERY_GAP: u64 = 1 << 32;
/// How each record begins. In a string its quotes would be escaped, so no output can imitate it.
const RECORD_START: &[u8] = br#"{"at":{"launch":"#;

/// Offsets count from the first byte ever written, so that trimming moves none of them.
#[derive(Debug)]
pub(crate) struct Journal {
    path: PathBuf,
    file: File,
    /// The offset that the file's first byte stands at. It wraps, as a checkpoint precedes the tail.
    base: u64,
    written: u64,
    acknowledged: u64,
    /// Each unacknowledged record's position and the offset of its end.
    index: VecDeque<(Position, u64)>,
    /// What the disk had no room for.
    backlog: Vec<u8>,
    end: Position,
    launch: LastLaunch,
    pub(crate) applied: u64,
    /// The value of `applied` in the last record.
    recorded: u64,
}

/// What the records say of the latest launch.
#[derive(Debug)]
enum LastLaunch {
    Ended,
    Open(Trace),
    /// It has not exited, and the record of its start has been lost.
    Untraced,
}

impl Journal {
    /// Keeps every whole record, whatever damage lies before or after it.
    pub(crate) fn open(path: PathBuf) -> io::Result<Self> {
        let file = reveille_os::private_file().open(&path)?;
        reveille_os::sync_parent(&path)?;
        let mut reader = BufReader::new(file.try_clone()?);
        let (index, backlog, end) = Default::default();
        let mut journal = Self {
            path,
            file,
            base: 0,
            written: 0,
            acknowledged: 0,
            index,
            backlog,
            end,
            launch: LastLaunch::Ended,
            applied: 0,
            recorded: 0,
        };
        let (mut line, mut offset) = (Vec::new(), 0);
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let line_end = offset + line.len() as u64;
            if let Some((start, record)) =
                last_record(&line).filter(|(_, found)| journal.can_follow(found))
            {
                journal.blank(journal.written..offset + start as u64)?;
                journal.written = line_end;
                journal.note(&record, line_end);
            }
            offset = line_end;
            line.clear();
        }
        journal.file.set_len(journal.written)?;
        Ok(journal)
    }

    pub(crate) fn end(&self) -> Position {
        self.end
    }

    pub(crate) fn trace(&self) -> Option<&Trace> {
        match &self.launch {
            LastLaunch::Open(trace) => Some(trace),
            LastLaunch::Ended | LastLaunch::Untraced => None,
        }
    }

    /// Whether there is a launch whose exit has not been recorded.
    pub(crate) fn has_open_launch(&self) -> bool {
        !matches!(self.launch, LastLaunch::Ended)
    }

    /// Writes the first record of a new holder, which has no agent running.
    pub(crate) fn take_over(&mut self) {
        self.end.seq += RECOVERY_GAP;
        self.append(if self.has_open_launch() {
            Entry::Exited(Exit::Lost)
        } else {
            Entry::Applied
        });
    }

    pub(crate) fn begin(&mut self, launch: u64, token: &str) {
        (self.end, self.applied) = (Position { launch, seq: 0 }, 1);
        self.append(Entry::Checkpoint(Some(Trace { token: token.to_owned(), process: None })));
    }

    pub(crate) fn append(&mut self, entry: Entry) {
        let record = Record {
            at: Position { seq: self.end.seq + 1, ..self.end },
            applied: self.applied,
            entry,
        };
        self.backlog.extend(protocol::encode(&record));
        self.note(&record, self.written + self.backlog.len() as u64);
    }

    /// Makes sure that the daemon hears of every instruction carried out.
    pub(crate) fn note_applied(&mut self) {
        if self.recorded != self.applied {
            self.append(Entry::Applied);
        }
    }

    /// Appends a record only if it can be made durable, so that a refusal leaves nothing behind.
    pub(crate) fn append_durably(&mut self, entry: Entry) -> io::Result<()> {
        self.flush()?;
        if self.written - self.acknowledged >= OVERFULL {
            return Err(io::Error::other("the journal is full; is the daemon running?"));
        }
        self.append(entry);
        if let Err(error) = self.flush() {
            self.backlog.clear();
            self.index.pop_back();
            self.file.set_len(self.written.wrapping_sub(self.base))?;
            return Err(error);
        }
        self.grow_ahead();
        self.file.sync_data()
    }

    /// The sync of a file that has grown must also write its length, and takes twice as long. So it
    /// grows seldom, by zeros, which `open` drops as it would half of a record.
    fn grow_ahead(&self) {
        let end = self.written.wrapping_sub(self.base);
        if self.file.metadata().is_ok_and(|file| file.len() <= end) {
            // With no room for them, the next sync is only slower.
            self.file.write_all_at(&vec![0; GROWTH], end).ok();
        }
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        if !self.backlog.is_empty() {
            self.file.write_all_at(&self.backlog, self.written.wrapping_sub(self.base))?;
            self.written += std::mem::take(&mut self.backlog).len() as u64;
        }
        Ok(())
    }

    pub(crate) fn is_stuck(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.written + self.backlog.len() as u64 - self.acknowledged >= FULL
    }

    /// The offsets of what a daemon that attaches now must be sent.
    pub(crate) fn unacknowledged(&self) -> Range<u64> {
        self.acknowledged..self.written
    }

    pub(crate) fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset.wrapping_sub(self.base))
    }

    /// Forgets the records up to `position`, but none past the offset `sent`, which is being read.
    pub(crate) fn acknowledge(&mut self, position: Position, sent: u64) {
        while let Some((_, end)) =
            self.index.pop_front_if(|(at, end)| *at <= position && *end <= sent)
        {
            self.acknowledged = end;
        }
        if self.acknowledged.wrapping_sub(self.base)
            >= TRIM_FROM.max(self.written - self.acknowledged)
        {
            // If there is no room for the copy, the next acknowledgement tries again.
            self.trim().ok();
        }
    }

    /// Blanks the unacknowledged records that have been damaged since they were written. A daemon
    /// that was sent one would hang up, and be sent it again each time that it attached.
    pub(crate) fn repair(&mut self) -> io::Result<()> {
        let (mut start, mut next, count) = (self.acknowledged, 0, self.index.len());
        let mut outcome = Ok(());
        while let Some(&(at, end)) = self.index.get(next).filter(|(_, end)| *end <= self.written) {
            let mut line = vec![0; (end - start) as usize];
            let is_whole = self.read(start, &mut line).is_ok()
                && line.ends_with(b"\n")
                && serde_json::from_slice::<Record>(&line).is_ok_and(|record| record.at == at);
            if is_whole {
                next += 1;
            } else {
                outcome = self.blank(start..end);
                if outcome.is_err() {
                    break;
                }
                self.index.remove(next);
            }
            start = end;
        }
        if self.index.len() < count {
            // The daemon waits for the last position, and for an exit. Either may have been lost.
            self.append(if self.has_open_launch() {
                Entry::Applied
            } else {
                Entry::Exited(Exit::Lost)
            });
        }
        outcome
    }

    fn blank(&self, range: Range<u64>) -> io::Result<()> {
        let spaces = vec![b' '; (range.end - range.start) as usize];
        self.file.write_all_at(&spaces, range.start.wrapping_sub(self.base))
    }

    pub(crate) fn is_deleted(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }

    /// Writes the file again if it has been deleted, from the descriptor that is still open.
    pub(crate) fn restore(&mut self) -> io::Result<()> {
        if self.is_deleted() { self.repair().and_then(|()| self.trim()) } else { Ok(()) }
    }

    fn trim(&mut self) -> io::Result<()> {
        // With records to follow, it is placed before them all, where no daemon will act on it.
        let at = if self.index.is_empty() { self.end } else { Position::default() };
        let mut kept = protocol::encode(&Record {
            at,
            applied: self.applied,
            entry: Entry::Checkpoint(self.trace().cloned()),
        });
        let header = kept.len();
        kept.resize(header + (self.written - self.acknowledged) as usize, 0);
        self.read(self.acknowledged, &mut kept[header..])?;
        self.file = reveille_os::replace_file(&self.path, &kept)?;
        self.base = self.acknowledged.wrapping_sub(header as u64);
        Ok(())
    }

    /// Positions only grow. No holder counts to half of a `u64`, and counting on could overflow.
    fn can_follow(&self, record: &Record) -> bool {
        record.at >= self.end && record.at.seq < u64::MAX / 2
    }

    fn note(&mut self, record: &Record, end: u64) {
        if record.at.launch != self.end.launch && !self.is_at_trimmed_head() {
            self.launch = LastLaunch::Untraced;
        }
        self.index.push_back((record.at, end));
        (self.end, self.applied, self.recorded) = (record.at, record.applied, record.applied);
        match (&record.entry, &mut self.launch) {
            (Entry::Checkpoint(Some(trace)), launch) => *launch = LastLaunch::Open(trace.clone()),
            (Entry::Checkpoint(None) | Entry::Exited(_), launch) => *launch = LastLaunch::Ended,
            (Entry::Started(process), LastLaunch::Open(trace)) => trace.process = Some(*process),
            (_, _) => {}
        }
    }

    /// Whether the only record so far is the checkpoint that `trim` puts ahead of the others.
    fn is_at_trimmed_head(&self) -> bool {
        self.end == Position::default() && !self.index.is_empty()
    }
}

/// The record that ends a line, and where it starts. Damage to a newline joins a whole record to
/// what is left of the one before.
fn last_record(line: &[u8]) -> Option<(usize, Record)> {
    let mut starts = (0..line.len()).filter(|start| line[*start..].starts_with(RECORD_START));
    starts.find_map(|start| Some((start, serde_json::from_slice(&line[start..]).ok()?)))
}

#[cfg(test)]
mod tests;
