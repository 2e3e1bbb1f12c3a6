//! Freezing a whole fleet as text files, and thawing it in another sandbox at a later date.
//!
//! | File | What it holds |
//! |---|---|
//! | `store.sql` | A plain dump of the store. |
//! | `files.json` | Each other file's text, by its path in the sandbox. |
//! | `packs.json` | Each repository's objects. Release 0.1.0 has `git.json` in its place. |
//! | `issues.json` | The tracker's issues. |
//! | `tasks.json`, `status.json`, `events.json` | What the build that froze it answered. |
//! | `time` | When it was frozen. |
//!
//! Claude Code can resume its conversations after a thaw. Other agents find theirs gone.

mod clock;
mod files;
mod git;
mod placeholders;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

use self::placeholders::Placeholders;
use crate::{GitHub, Postgres, Ran, Sandbox};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Sqlite,
    Postgres,
}

impl Backend {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sqlite => "sqlite",
            Self::Postgres => "postgres",
        }
    }
}

/// A sandbox, with the servers that its fleet uses. The fleet ends before they do.
pub struct Fleet {
    pub sandbox: Sandbox,
    pub github: GitHub,
    pub postgres: Option<Postgres>,
}

/// What a build answers about a fleet.
#[derive(Debug)]
pub struct Recorded {
    pub tasks: Vec<Value>,
    pub status: Value,
    pub events: Vec<Value>,
}

impl Recorded {
    pub fn of(sandbox: &Sandbox) -> Self {
        let events = sandbox.ok(&["events", "--json", "--after", "0"]);
        Self {
            tasks: serde_json::from_value(sandbox.json(&["tasks"])).unwrap(),
            status: sandbox.json(&["status"]),
            events: events.lines().map(|line| serde_json::from_str(line).unwrap()).collect(),
        }
    }
}

impl Fleet {
    pub fn new(mut sandbox: Sandbox, backend: Backend) -> Self {
        sandbox.set("PGPASSWORD", Postgres::PASSWORD).set("GITHUB_TOKEN", GitHub::TOKEN);
        let postgres = (backend == Backend::Postgres).then(Postgres::start);
        Self { sandbox, github: GitHub::start(), postgres }
    }

    /// The config's `[store]` table, which SQLite does without.
    pub fn store_config(&self) -> String {
        let table = |postgres: &Postgres| format!("[store]\nurl = '{}'\n", postgres.url());
        self.postgres.as_ref().map(table).unwrap_or_default()
    }

    /// Cuts the fleet's power, and writes what is left of it to `dir`, which must be new.
    pub fn freeze(&self, dir: &Path) {
        self.sandbox.cut_power();
        let (placeholders, time) = (Placeholders::of(self), jiff::Timestamp::now());
        let Recorded { tasks, status, events } = Recorded::of(&self.sandbox);
        let texts = [
            ("store.sql", self.dump_store()),
            ("files.json", format!("{:#}", Value::from_iter(files::read(&self.sandbox)))),
            ("packs.json", format!("{:#}", Value::from_iter(git::pack(&self.sandbox)))),
            ("issues.json", one_a_line(&self.github.state().issues)),
            ("tasks.json", one_a_line(&tasks)),
            ("status.json", status.to_string()),
            ("events.json", one_a_line(&events)),
            ("time", time.to_string()),
        ];
        fs::create_dir_all(dir.parent().unwrap()).unwrap();
        fs::create_dir(dir).expect("what is frozen is never written over");
        for (name, text) in texts {
            fs::write(dir.join(name), format!("{}\n", placeholders.hide(text.trim_end()))).unwrap();
        }
    }

    /// Restores the fleet in `dir` as if its power had been cut a moment ago, and returns what was
    /// answered about it then. Nothing is started.
    pub fn thaw(&self, dir: &Path) -> Recorded {
        let read = |name| fs::read_to_string(dir.join(name)).unwrap();
        let by_name = |name: &str| {
            serde_json::from_str::<BTreeMap<String, String>>(
                &fs::read_to_string(dir.join(name)).unwrap_or("{}".into()),
            )
            .unwrap()
        };
        git::import(&self.sandbox, by_name("git.json"));
        let packs = by_name("packs.json");
        // A workspace's placeholder is known by the name of its repository.
        for dir in packs.keys().filter(|dir| dir.starts_with("work/")) {
            fs::create_dir_all(self.sandbox.root().join(dir)).unwrap();
        }

        let placeholders = Placeholders::of(self);
        let shift = clock::Shift::to_now(read("time").trim().parse().unwrap());
        let text = |name| placeholders.fill(&shift.apply(&read(name)));
        files::write(&self.sandbox, serde_json::from_str(&text("files.json")).unwrap());
        git::unpack(
            &self.sandbox,
            packs.into_iter().map(|(dir, pack)| (placeholders.fill(&dir), pack)).collect(),
        );
        git::rebuild_indexes(&self.sandbox);
        self.load_store(&text("store.sql"));
        self.github.state().issues = serde_json::from_str(&text("issues.json")).unwrap();
        Recorded {
            tasks: serde_json::from_str(&text("tasks.json")).unwrap(),
            status: serde_json::from_str(&text("status.json")).unwrap(),
            events: serde_json::from_str(&text("events.json")).unwrap(),
        }
    }

    fn dump_store(&self) -> String {
        const DUMP: &str = "import sqlite3, sys
db = sqlite3.connect(sys.argv[1])
print(*db.iterdump(), sep='\\n')
print('PRAGMA user_version = %d;' % db.execute('PRAGMA user_version').fetchone())
print('PRAGMA journal_mode = %s;' % db.execute('PRAGMA journal_mode').fetchone())";
        if let Some(postgres) = &self.postgres {
            return postgres.dump();
        }
        let mut python = self.sandbox.program_command("python3");
        Ran::of(python.args(["-c", DUMP]).arg(self.sandbox.state.join("reveille.db")), b"").ok()
    }

    fn load_store(&self, dump: &str) {
        match &self.postgres {
            Some(postgres) => drop(postgres.sql(dump)),
            None => rusqlite::Connection::open(self.sandbox.state.join("reveille.db"))
                .and_then(|store| store.execute_batch(dump))
                .unwrap(),
        }
    }
}

/// A JSON array that is compact, and can still be searched by line.
fn one_a_line(values: &[Value]) -> String {
    format!("[\n{}\n]", values.iter().map(Value::to_string).collect::<Vec<_>>().join(",\n"))
}
