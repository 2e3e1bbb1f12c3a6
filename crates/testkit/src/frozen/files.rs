//! A sandbox's plain files, apart from those that are frozen in another way or not at all.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::{Ran, Sandbox};

/// Hidden files in `home` are the agents' own, of which only Claude Code's transcripts are listed.
const LIST: &str = r"find state work home \( \
    -path 'home/.*' -o -path 'state/reveille.db*' -o -name '*.log' -o -path work/.script \
    -o -path '*.git/objects/??' -o -path '*.git/objects/pack' \
    -o -path '*.git/*index' -o -path '*.git/*logs' \
    -o -path '*.git/hooks' -o -path '*.git/info' -o -path '*.git/description' \
\) -prune -o -type f -print
find home -path 'home/.claude/projects/*.jsonl'";

/// A longer record is an agent's greeting, which lists its commands and tools. The daemon read it
/// long before the freeze, and such records would make up most of what is frozen.
const JOURNAL_RECORD_BYTES: usize = 1500;

/// By path from the sandbox's root.
pub(super) fn read(sandbox: &Sandbox) -> BTreeMap<String, String> {
    let mut shell = sandbox.program_command("sh");
    let paths = Ran::of(shell.args(["-ec", LIST]).current_dir(sandbox.root()), b"").ok();
    let text = |path: &str| {
        let text = fs::read_to_string(sandbox.root().join(path)).expect(path);
        if path.ends_with("/journal") {
            text.trim_end_matches('\0')
                .split_inclusive('\n')
                .filter(|line| line.len() <= JOURNAL_RECORD_BYTES)
                .collect()
        } else if path.starts_with("home/.claude/") {
            messages_of(&text)
        } else {
            text
        }
    };
    paths.lines().map(|path| (path.to_owned(), text(path))).collect()
}

pub(super) fn write(sandbox: &Sandbox, files: BTreeMap<String, String>) {
    for (path, text) in files {
        let path = sandbox.root().join(path);
        reveille_os::create_private_dir(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

/// A Claude Code transcript without the records that describe the machine and the agent. Each
/// message is linked to the one before it, as a conversation is resumed by following those links.
fn messages_of(transcript: &str) -> String {
    let (mut kept, mut parent) = (String::new(), Value::Null);
    for mut record in transcript.lines().flat_map(serde_json::from_str::<Value>) {
        if record["type"] == "user" || record["type"] == "assistant" {
            record["parentUuid"] = std::mem::replace(&mut parent, record["uuid"].clone());
            kept += &format!("{record}\n");
        }
    }
    kept
}
