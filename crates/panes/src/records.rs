//! Finding and following the files in which a running Claude Code records what it does.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use reveille_agents::records::{Row, transcript};
use reveille_os::Process;
use serde::Deserialize;

/// The most that is read at once, and how far back a first look goes.
const WINDOW: u64 = 16 << 20;
const RECENT: u64 = 1 << 20;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SessionFile {
    pub(crate) session_id: String,
    #[serde(default)]
    status: String,
    #[serde(skip)]
    dir: PathBuf,
}

impl SessionFile {
    /// The agent may be a launcher, with the real one below it.
    pub(crate) fn of(agent: Process) -> Option<Self> {
        let dir = config_dir(|name| agent.variable(name))?;
        let read = |process: Process| {
            serde_json::from_slice::<Self>(
                &fs::read(dir.join(format!("sessions/{}.json", process.pid))).ok()?,
            )
            .ok()
        };
        let session = read(agent)
            .or_else(|| agent.family().iter().take(4).find_map(|member| read(member.process)))?;
        Some(Self { dir, ..session })
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.status == "busy"
    }

    /// There is none until the conversation has had a turn.
    pub(crate) fn transcript(&self) -> Option<PathBuf> {
        find_transcript(&self.dir, &self.session_id)
    }

    /// The last thing that was said or done.
    pub(crate) fn last_row(&self) -> Option<Row> {
        Tail::recent(self.transcript()?)
            .lines()
            .iter()
            .rev()
            .find_map(|line| transcript(line).pop())
    }
}

pub(crate) fn config_dir(variable: impl Fn(&str) -> Option<String>) -> Option<PathBuf> {
    variable("CLAUDE_CONFIG_DIR")
        .map(PathBuf::from)
        .or_else(|| Some(Path::new(&variable("HOME")?).join(".claude")))
}

pub(crate) fn find_transcript(dir: &Path, conversation: &str) -> Option<PathBuf> {
    let projects = fs::read_dir(dir.join("projects")).ok()?.flatten();
    projects
        .map(|project| project.path().join(format!("{conversation}.jsonl")))
        .find(|path| path.exists())
}

/// A file that grows by lines.
#[derive(Debug)]
pub(crate) struct Tail {
    pub(crate) path: PathBuf,
    offset: u64,
}

impl Tail {
    pub(crate) fn from_start(path: PathBuf) -> Self {
        Self { path, offset: 0 }
    }

    pub(crate) fn from_end(path: PathBuf) -> Self {
        Self { offset: path.metadata().map_or(0, |metadata| metadata.len()), path }
    }

    pub(crate) fn recent(path: PathBuf) -> Self {
        let tail = Self::from_end(path);
        Self { offset: tail.offset.saturating_sub(RECENT), ..tail }
    }

    /// The whole lines that are new since the last call.
    pub(crate) fn lines(&mut self) -> Vec<String> {
        let mut bytes = Vec::new();
        let opened = File::open(&self.path)
            .and_then(|mut file| file.seek(SeekFrom::Start(self.offset)).map(|_| file));
        opened.and_then(|file| file.take(WINDOW).read_to_end(&mut bytes)).ok();
        let overlong = if bytes.len() as u64 == WINDOW { bytes.len() } else { 0 };
        bytes.truncate(
            bytes.iter().rposition(|byte| *byte == b'\n').map_or(overlong, |last| last + 1),
        );
        self.offset += bytes.len() as u64;
        String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect()
    }
}
