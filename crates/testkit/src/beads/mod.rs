//! A live beads tracker for a sandbox: the real `bd` 0.62, on a database of its own.

mod database;

use std::fs;

use serde_json::Value;

use self::database::Database;
use crate::{Ran, Sandbox};

const BD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/beads/bin/bd");

/// The program `./bd` in its sandbox, which works from any directory, and fails while there is a file `down`.
pub struct Beads<'a> {
    sandbox: &'a Sandbox,
    database: Database,
}

impl<'a> Beads<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        Self::with(sandbox, "exec \"$real\" \"$@\"")
    }

    /// The same behind a stand-in for what `bd` 1.3 does otherwise, since no registry has that. It
    /// adds a line to the file `heartbeats` for each of those.
    pub fn like_version_1_3(sandbox: &'a Sandbox) -> Self {
        Self::with(sandbox, include_str!("version_1_3.sh"))
    }

    fn with(sandbox: &'a Sandbox, script: &str) -> Self {
        let (beads, dir) = (Self { sandbox, database: Database::start() }, sandbox.path("tracker"));
        fs::create_dir(&dir).unwrap();
        let down = "test -e ../down && { echo 'Dolt server unreachable' >&2; exit 1; }";
        // Each call is short, and costs less with one thread and no collection of garbage.
        let start = format!("export GOGC=off GOMAXPROCS=1; cd {dir:?}; real={BD:?}");
        sandbox.write_script("bd", &format!("{start}\n{down}\n{script}"));
        let port = format!("--server-port={}", beads.database.port);
        beads.run(&[
            "init",
            "--prefix=t",
            "--server-host=127.0.0.1",
            &port,
            "--skip-hooks",
            "--skip-agents",
        ]);
        beads
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        let mut command = self.sandbox.program_command(self.sandbox.path("bd"));
        let ran = Ran::of(command.args(args), b"");
        assert_eq!(ran.code, 0, "bd {args:?}: {ran:?}");
        ran.out.trim().to_owned()
    }

    /// Returns its id.
    #[track_caller]
    pub fn create(&self, title: &str, flags: &[&str]) -> String {
        self.run(&[&["create", "--silent", &format!("--title={title}")], flags].concat())
    }

    #[track_caller]
    pub fn items(&self, status: &str) -> Vec<Value> {
        let listed = self.run(&["list", "--json", "--limit=0", &format!("--status={status}")]);
        serde_json::from_str(&listed).unwrap()
    }
}

impl Drop for Beads<'_> {
    fn drop(&mut self) {
        // `bd` keeps a file in /tmp, whatever TMPDIR says. The fleet must not have it written again.
        fs::write(self.sandbox.path("down"), "").ok();
        fs::remove_file(format!("/tmp/beads-dolt-circuit-127-0-0-1-{}.json", self.database.port))
            .ok();
    }
}
