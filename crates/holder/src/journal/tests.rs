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
    assert!(path.metadata().unwrap().len() < 1000 + GROWTH as u64);
    let entries: Vec<Entry> = unread(&journal).into_iter().map(|record| record.entry).collect();
    assert_eq!(entries, [output("tail"), output("more")]);

    let reopened = Journal::open(path).unwrap();
    assert_eq!(reopened.trace().unwrap().token, "token");
    assert_eq!(reopened.end(), journal.end());
}

#[test]
fn a_second_report_does_not_make_the_file_longer_and_both_are_read_again() {
    let dir = tempfile::tempdir().unwrap();
    let (mut journal, path) = launch_that_printed(&dir, &[]);
    let lengths = ["one", "two"].map(|text| {
        journal.append_durably(output(text)).unwrap();
        path.metadata().unwrap().len()
    });

    assert_eq!(lengths[0], lengths[1]);
    assert_eq!(entries(&Journal::open(path).unwrap())[1..], [output("one"), output("two")]);
}

/// A journal of one launch that has printed each of `texts`, and the path of its file.
fn launch_that_printed(dir: &tempfile::TempDir, texts: &[&str]) -> (Journal, PathBuf) {
    let path = dir.path().join("journal");
    let mut journal = Journal::open(path.clone()).unwrap();
    journal.begin(1, "token");
    texts.iter().for_each(|text| journal.append(output(text)));
    journal.flush().unwrap();
    (journal, path)
}

fn entries(journal: &Journal) -> Vec<Entry> {
    unread(journal).into_iter().map(|record| record.entry).collect()
}

#[test]
fn a_launch_whose_checkpoint_is_gone_is_still_recorded_as_lost() {
    let dir = tempfile::tempdir().unwrap();
    let (_, path) = launch_that_printed(&dir, &["kept"]);
    let text = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, text.split_once('\n').unwrap().1).unwrap();

    let mut recovered = Journal::open(path).unwrap();
    assert!(recovered.has_open_launch() && recovered.trace().is_none());
    recovered.take_over();
    recovered.flush().unwrap();

    assert_eq!(entries(&recovered), [output("kept"), Entry::Exited(Exit::Lost)]);
}

#[test]
fn damage_under_a_live_holder_is_skipped_and_a_lost_exit_is_written_again() {
    let dir = tempfile::tempdir().unwrap();
    let (mut journal, path) = launch_that_printed(&dir, &["damaged", "kept"]);
    journal.append_durably(Entry::Exited(Exit::Code(0))).unwrap();
    let text = std::fs::read_to_string(&path).unwrap();
    let text = text.trim_end_matches('\0');
    std::fs::write(&path, text[..text.len() - 5].replace("damaged", "\0\0\0\0\0\0\0")).unwrap();

    for _attach in 0..2 {
        journal.repair().unwrap();
        journal.flush().unwrap();
        assert_eq!(entries(&journal)[1..], [output("kept"), Entry::Exited(Exit::Lost)]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damage_anywhere_loses_only_the_records_that_it_touches(
        start in any::<prop::sample::Index>(),
        length in 1..150usize,
        garbage in prop::sample::select(&[0u8, 0xff, b'\n']),
    ) {
        let dir = tempfile::tempdir().unwrap();
        let (journal, path) = launch_that_printed(&dir, &["a", "b", "c", "d"]);
        let (before, mut bytes) = (unread(&journal), std::fs::read(&path).unwrap());
        let start = start.index(bytes.len());
        let damaged = start..bytes.len().min(start + length);
        bytes[damaged.clone()].fill(garbage);
        std::fs::write(&path, bytes).unwrap();

        let mut recovered = Journal::open(path).unwrap();
        recovered.take_over();
        recovered.flush().unwrap();

        let (mut after, mut offset) = (unread(&recovered), 0);
        prop_assert_eq!(after.pop().unwrap().entry, Entry::Exited(Exit::Lost));
        prop_assert!(after.iter().all(|record| before.contains(record)));
        for record in before {
            let end = offset + protocol::encode(&record).len();
            let is_touched = offset < damaged.end && damaged.start < end;
            prop_assert!(is_touched || after.contains(&record));
            offset = end;
        }
    }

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
