//! Whatever a power loss or damage leaves in a journal, a holder takes it over, and the next reads what that wrote.
#![no_main]

#[allow(dead_code)]
#[path = "../crates/holder/src/journal.rs"]
mod journal;

use journal::Journal;
use reveille_holder::protocol;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let mut journal = Journal::open(file.path().to_owned()).unwrap();
    let found = journal.end();
    journal.take_over();
    journal.flush().unwrap();
    let reopened = Journal::open(file.path().to_owned()).unwrap();
    assert!(
        reopened.end() > found && reopened.end() == journal.end() && !reopened.has_open_launch()
    );
});
