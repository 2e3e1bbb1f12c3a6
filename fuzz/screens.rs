//! No screen, and no reset time on one, makes the reader panic or ask for more than one known key.
#![no_main]

use std::sync::LazyLock;

use jiff::tz::TimeZone;
use reveille_agents::screen::{Manifests, PaneState, Reader};
use reveille_core::Timestamp;

static READERS: LazyLock<[Reader; 4]> = LazyLock::new(|| {
    ["claude", "codex", "gemini", "opencode"]
        .map(|agent| Manifests::default().reader(agent).unwrap())
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let rule = "─".repeat(40);
    let as_banner =
        format!("  ⎿  You've hit your limit · resets {text:.60}\n\n{rule}\n❯ \n{rule}\n");
    for (reader, screen) in
        READERS.iter().map(|reader| (reader, text)).chain([(&READERS[0], &*as_banner)])
    {
        let reading =
            reader.read(screen, Timestamp::from_millis(1_800_000_000_000), || TimeZone::UTC);
        assert!(reading.resets_at.is_none() || reading.state == PaneState::RateLimited);
        assert!(matches!(&*reading.dismiss.concat(), "" | "Up" | "Down" | "Enter" | "Escape"));
    }
});
