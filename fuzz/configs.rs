//! Any file is taken as a config, an env file or a config of harness, or is refused in words.
#![no_main]

use std::sync::LazyLock;

use reveille_config::{Config, MissingPaths, harness};
use tempfile::TempDir;

static DIR: LazyLock<TempDir> = LazyLock::new(|| {
    let dir = tempfile::tempdir().unwrap();
    let config = "[worker.w]\nagent = 'command'\ncommand = ['true']\nenv_file = 'input'";
    std::fs::write(dir.path().join("names-the-input.toml"), config).unwrap();
    dir
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A config names other files to read, and those must stay among the fuzzer's own.
    let text = String::from_utf8_lossy(bytes);
    if ["\"/", "'/", "..", "~", "\\u", "\\U", "\\x", "\n/", "\0"].iter().any(|way_out| text.contains(way_out)) {
        return;
    }
    let input = DIR.path().join("input");
    std::fs::write(&input, bytes).unwrap();
    let error = match bytes.len() % 4 {
        0 => harness::import(&input).err(),
        1 => Config::load(&DIR.path().join("names-the-input.toml"), MissingPaths::Refuse).err(),
        _ => Config::load(&input, MissingPaths::Allow).err(),
    };
    assert!(error.is_none_or(|error| !error.to_string().is_empty()));
});
