//! Telling apart the Codex panes that share one background server.
//!
//! By default the first Codex to start also starts a server, as its child, and that server runs the
//! turns and tools of every later one. So a tool's parents and its `TMUX_PANE` are those of the
//! first pane, whoever called it. What is the caller's own is the thread's id in its environment.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use reveille_os::Process;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::records::Tail;

/// A subagent's tools have its own thread in the second, and that of its pane in the first.
const THREAD_VARIABLES: [&str; 2] = ["CODEX_SESSION_ID", "CODEX_THREAD_ID"];
const ID_CHARS: usize = 36;
/// A file's time can be this much behind the clock.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// The conversation that a pane's Codex is in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Thread {
    home: PathBuf,
    pub(crate) id: Option<String>,
    /// How our last message began, and when it was typed, until it has been found in a thread.
    awaited: Option<(String, SystemTime)>,
}

impl Thread {
    pub(crate) fn of(agent: Process, id: Option<String>) -> Option<Self> {
        let home = agent.variable("CODEX_HOME").map(PathBuf::from);
        let home = home.or_else(|| Some(Path::new(&agent.variable("HOME")?).join(".codex")))?;
        Some(Self { home, id, awaited: None })
    }

    /// A person can change thread at any time, so each message shows afresh which it is.
    pub(crate) fn expect(&mut self, mark: &str) {
        self.awaited = Some((mark.to_owned(), SystemTime::now()));
    }

    pub(crate) fn forget(&mut self) {
        (self.id, self.awaited) = (None, None);
    }

    /// Looks for the message that is expected. Returns whether it has now been found.
    pub(crate) fn catch_up(&mut self) -> bool {
        let Some((mark, typed_at)) = &self.awaited else { return false };
        let is_recent = |file: &PathBuf| {
            let modified = file.metadata().and_then(|metadata| metadata.modified());
            modified.is_ok_and(|modified| modified + CLOCK_SLACK >= *typed_at)
        };
        // They are in `sessions/YEAR/MONTH/DAY`. A subagent's copy of the message is in a later one.
        let days = (0..3).fold(vec![self.home.join("sessions")], |dirs, _| entries(&dirs));
        let found =
            entries(&days).into_iter().filter(is_recent).find(|file| has_prompt(file, mark));
        let Some(id) = found.as_deref().and_then(id_in_name) else { return false };
        (self.id, self.awaited) = (Some(id), None);
        true
    }

    /// Whether `process` is one of its tools.
    pub(crate) fn runs(&self, process: Process) -> bool {
        self.id.is_some() && THREAD_VARIABLES.iter().any(|name| process.variable(name) == self.id)
    }

    /// Its tools that the shared server is running.
    pub(crate) fn tools(&self) -> Vec<Process> {
        let server = || {
            let file = fs::read(self.home.join("app-server-daemon/daemon.pid")).ok()?;
            let pid = serde_json::from_slice::<Value>(&file).ok()?["pid"].as_u64()?;
            Process::with_pid(pid.try_into().ok()?).filter(|server| is_shared_server(*server))
        };
        let family = server().map(Process::family).unwrap_or_default();
        family.iter().map(|member| member.process).filter(|each| self.runs(*each)).collect()
    }
}

/// Whether this process is a tool of any thread.
pub(crate) fn is_in_a_thread() -> bool {
    THREAD_VARIABLES.iter().any(|name| std::env::var_os(name).is_some())
}

/// Whether it is that server, or the process that keeps that server up to date.
pub(crate) fn is_shared_server(process: Process) -> bool {
    let args = process.program().args;
    args.get(1).is_some_and(|command| command == "app-server")
        && args.iter().any(|arg| arg == "daemon" || arg.starts_with("--listen"))
}

pub(crate) fn is_id(word: &str) -> bool {
    word.len() == ID_CHARS && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

fn entries(dirs: &[PathBuf]) -> Vec<PathBuf> {
    let all = dirs.iter().flat_map(fs::read_dir).flatten().flatten();
    let mut paths: Vec<PathBuf> = all.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The name is `rollout-TIME-ID.jsonl`.
fn id_in_name(file: &Path) -> Option<String> {
    let stem = file.file_stem()?.to_str()?;
    stem.get(stem.len().checked_sub(ID_CHARS)?..).filter(|id| is_id(id)).map(str::to_owned)
}

/// A tool's output that quotes another pane does not count.
fn has_prompt(file: &Path, mark: &str) -> bool {
    let is_prompt = |row: Value| {
        let mut parts = row["payload"]["content"].as_array().into_iter().flatten();
        row["payload"]["role"] == "user"
            && parts.any(|part| part["text"].as_str().is_some_and(|text| text.starts_with(mark)))
    };
    let lines = Tail::recent(file.to_owned()).lines();
    lines
        .iter()
        .filter(|line| line.contains(mark))
        .flat_map(|line| serde_json::from_str(line))
        .any(is_prompt)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_thread_is_the_one_that_was_told_the_mark_and_not_one_that_quotes_it() {
        let home = tempfile::tempdir().unwrap();
        let day = home.path().join("sessions/2026/01/02");
        fs::create_dir_all(&day).unwrap();
        let id = |digit: u8| format!("01a2cdb0-8e2a-7ee0-a692-83050b16580{digit}");
        let write = |digit, role: &str, text: &str| {
            let row = json!({"payload": {"role": role, "content": [{"text": text}]}});
            let name = format!("rollout-2026-01-02T03-04-05-{}.jsonl", id(digit));
            fs::write(day.join(name), format!("{row}\n")).unwrap();
        };
        let mut thread = Thread { home: home.path().to_owned(), id: Some(id(0)), awaited: None };
        thread.expect("[reveille 3fa2c1]");

        write(1, "assistant", "[reveille 3fa2c1] is on the other screen");
        write(2, "user", "What is [reveille 3fa2c1]?");
        assert!(!thread.catch_up() && thread.id == Some(id(0)));

        [3, 4].into_iter().for_each(|digit| write(digit, "user", "[reveille 3fa2c1] Build it."));
        assert!(thread.catch_up() && thread.id == Some(id(3)));
    }
}
