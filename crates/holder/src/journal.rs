//! The file of records that the daemon has yet to acknowledge.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::protocol::{self, Entry, Position, Record, Trace};

/// With this much unacknowledged, the agent's output is left in its pipe, and so the agent waits.
const FULL: u64 = 4 << 20;
/// Reports are still taken from an agent whose output is held up, but not without end.
const OVERFULL: u64 = 64 << 20;
/// Less than this is not worth a rewrite.
const TRIM_FROM: u64 = 1 << 20;
/// After a power loss the daemon may have seen records that the file has lost. Skipping this many
/// numbers puts what is written next beyond them.
const RECOVERY_GAP: u64 = 1 << 32;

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
    /// The launch that has not exited, if there is one.
    trace: Option<Trace>,
    pub(crate) applied: u64,
    /// The value of `applied` in the last record.
    recorded: u64,
}

impl Journal {
    /// Keeps every whole record. What follows a torn one was never synced, so never promised.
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
            trace: None,
            applied: 0,
            recorded: 0,
        };
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let parsed = serde_json::from_slice::<Record>(&line).ok();
            // No holder counts that far, and counting on from there would overflow.
            let Some(record) = parsed.filter(|record| record.at.seq < u64::MAX / 2) else { break };
            journal.written += line.len() as u64;
            journal.note(&record, journal.written);
            line.clear();
        }
        journal.file.set_len(journal.written)?;
        Ok(journal)
    }

    pub(crate) fn end(&self) -> Position {
        self.end
    }

    pub(crate) fn trace(&self) -> Option<&Trace> {
        self.trace.as_ref()
    }

    /// Writes the first record of a new holder, which has no agent running.
    pub(crate) fn take_over(&mut self) {
        self.end.seq += RECOVERY_GAP;
        self.append(if self.trace.is_some() {
            Entry::Exited(protocol::Exit::Lost)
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

    /// Makes sure that the daemon hears of every order carried out.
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
        self.file.sync_data()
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
    pub(crate) fn unacknowledged(&self) -> std::ops::Range<u64> {
        self.acknowledged..self.written
    }

    pub(crate) fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min((self.written - offset).try_into().unwrap_or(usize::MAX));
        self.file.read_exact_at(&mut buffer[..length], offset.wrapping_sub(self.base))?;
        Ok(length)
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

    fn trim(&mut self) -> io::Result<()> {
        // With records to follow, it is placed before them all, where no daemon will act on it.
        let at = if self.index.is_empty() { self.end } else { Position::default() };
        let mut kept = protocol::encode(&Record {
            at,
            applied: self.applied,
            entry: Entry::Checkpoint(self.trace.clone()),
        });
        let header = kept.len();
        kept.resize(header + (self.written - self.acknowledged) as usize, 0);
        self.read(self.acknowledged, &mut kept[header..])?;
        self.file = reveille_os::replace_file(&self.path, &kept)?;
        self.base = self.acknowledged.wrapping_sub(header as u64);
        Ok(())
    }

    fn note(&mut self, record: &Record, end: u64) {
        self.index.push_back((record.at, end));
        (self.end, self.applied, self.recorded) = (record.at, record.applied, record.applied);
        match (&record.entry, &mut self.trace) {
            (Entry::Checkpoint(trace), current) => current.clone_from(trace),
            (Entry::Started(process), Some(trace)) => trace.process = Some(*process),
            (Entry::Exited(_), current) => *current = None,
            (_, _) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::protocol::{Exit, Stream};

    fn output(text: &str) -> Entry {
        Entry::Output { stream: Stream::Stdout, text: text.to_owned(), cut: false }
    }

    fn unread(journal: &Journal) -> Vec<Record> {
        let range = journal.unacknowledged();
        let mut bytes = vec![0; (range.end - range.start) as usize];
        journal.read(range.start, &mut bytes).unwrap();
        serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap).collect()
    }

    #[test]
    fn trimming_keeps_the_unread_tail_and_the_way_to_the_agent() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("journal");
        let mut journal = Journal::open(path.clone()).unwrap();
        journal.begin(7, "token");
        journal.append(output(&"x".repeat(FULL as usize)));
        let read_so_far = journal.end();
        journal.append(output("tail"));
        journal.flush().unwrap();
        assert!(journal.is_full());

        journal.acknowledge(read_so_far, u64::MAX);
        journal.append_durably(output("more")).unwrap();
        assert!(!journal.is_full());
        assert!(path.metadata().unwrap().len() < 1000);
        let entries: Vec<Entry> = unread(&journal).into_iter().map(|record| record.entry).collect();
        assert_eq!(entries, [output("tail"), output("more")]);

        let reopened = Journal::open(path).unwrap();
        assert_eq!(reopened.trace().unwrap().token, "token");
        assert_eq!(reopened.end(), journal.end());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_journal_torn_anywhere_keeps_its_whole_records_and_never_goes_back(
            texts in prop::collection::vec(any::<String>(), 1..6),
            tear in any::<prop::sample::Index>(),
            zeros in 0..20usize,
        ) {
            let dir = tempfile::tempdir().unwrap();
            let path = dir.path().join("journal");
            let mut journal = Journal::open(path.clone()).unwrap();
            journal.begin(1, "token");
            journal.flush().unwrap();
            let synced = journal.written as usize;
            texts.iter().for_each(|text| journal.append(output(text)));
            journal.flush().unwrap();
            let mut bytes = std::fs::read(&path).unwrap();
            let before = unread(&journal);
            bytes.truncate(synced + tear.index(bytes.len() - synced + 1));
            let whole = bytes.iter().filter(|byte| **byte == b'\n').count();
            bytes.extend(vec![0; zeros]);
            std::fs::write(&path, bytes).unwrap();

            let mut recovered = Journal::open(path).unwrap();
            recovered.take_over();
            recovered.flush().unwrap();
            let after = unread(&recovered);
            prop_assert_eq!(&after[..whole], &before[..whole]);
            prop_assert_eq!(&after[whole].entry, &Entry::Exited(Exit::Lost));
            prop_assert!(after[whole].at > journal.end());
        }
    }
}
