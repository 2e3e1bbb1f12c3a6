//! A real PostgreSQL of a test's own, a pooler in front of it, and a cable to it that can be cut.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tempfile::TempDir;

use crate::{Ran, http, until};

const NOBODY: u32 = 65534;
const SET_UP: &str = r#"
    echo "$PGPASSWORD" > password
    initdb --no-sync --username=tester --pwfile=password --auth=scram-sha-256 --encoding=UTF8 data
    new="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    $new -subj /CN=authority -keyout ca.key -out ca.crt
    $new -subj /CN=localhost -keyout data/server.key -out data/server.crt -CA ca.crt -CAkey ca.key \
        -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
    chmod 600 data/server.key
    echo "ssl = on" >> data/postgresql.conf
"#;
/// It ends when its input does, so also when the test is killed.
const SERVE: &str = "postgres -D data -k '' -h 127.0.0.1 -c max_connections=200 2>> log & read -r _ || true; kill -QUIT $!; wait";

pub struct Postgres {
    port: u16,
    server: Option<Child>,
    dir: TempDir,
}

impl Postgres {
    pub const PASSWORD: &str = "made-up";

    pub fn start() -> Self {
        let mut postgres =
            Self { port: http::spare_port(), server: None, dir: tempfile::tempdir().unwrap() };
        if postgres.is_roots() {
            std::os::unix::fs::chown(postgres.dir.path(), Some(NOBODY), None).unwrap();
        }
        let ran = Ran::of(&mut postgres.shell(SET_UP), b"");
        assert_eq!(ran.code, 0, "PostgreSQL cannot be set up; run scripts/test: {ran:?}");
        postgres.resume();
        postgres
    }

    pub fn url(&self) -> String {
        url_at(self.port)
    }

    pub fn ca_file(&self) -> PathBuf {
        self.path("ca.crt")
    }

    /// In the server's own directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Runs a script in the server's directory, as its user, and starts the server again.
    #[track_caller]
    pub fn reconfigure(&mut self, script: &str) {
        self.stop();
        Ran::of(&mut self.shell(script), b"").ok();
        self.resume();
    }

    /// As in a crash, with no checkpoint.
    pub fn stop(&mut self) {
        self.server.take().map(|mut server| server.wait());
    }

    pub fn resume(&mut self) {
        self.server = Some(self.shell(SERVE).stdin(Stdio::piped()).spawn().unwrap());
        until("PostgreSQL is ready", || self.shell("pg_isready -q").status().unwrap().success());
    }

    /// What libpq itself makes of a URL: the statement's output, or `None` if it fails.
    pub fn psql(&self, url: &str, home: &Path, statement: &str) -> Option<String> {
        let mut psql = self.shell("psql -Atq -v ON_ERROR_STOP=1 \"$URL\"");
        let ran = Ran::of(psql.env("URL", url).env("HOME", home), statement.as_bytes());
        (ran.code == 0).then(|| ran.out.trim_end().to_owned())
    }

    #[track_caller]
    pub fn sql(&self, statement: &str) -> String {
        let ran = Ran::of(
            self.shell("psql -Atq -v ON_ERROR_STOP=1 postgres tester")
                .env("PGOPTIONS", "-c search_path=public,reveille"),
            statement.as_bytes(),
        );
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.out.trim_end().to_owned()
    }

    /// The tables and their rows, as a script for [`Self::sql`] that any version can run.
    pub fn dump(&self) -> String {
        const OF_THIS_VERSION: [&str; 4] = ["--", "SET ", "\\restrict ", "\\unrestrict "];
        let dump = Ran::of(&mut self.shell("pg_dump --no-owner -U tester postgres"), b"").ok();
        dump.lines()
            .filter(|line| !line.is_empty())
            .filter(|line| !OF_THIS_VERSION.iter().any(|start| line.starts_with(start)))
            .flat_map(|line| [line, "\n"])
            .collect()
    }

    fn is_roots(&self) -> bool {
        [0, NOBODY].contains(&self.dir.path().metadata().unwrap().uid())
    }

    /// PostgreSQL refuses to run as root.
    fn shell(&self, script: &str) -> Command {
        let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let bin = versions.map(|version| version.path().join("bin")).max().unwrap_or_default();
        let mut command = Command::new("/bin/sh");
        command
            .args(["-ec", script])
            .current_dir(self.dir.path())
            .env_clear()
            .env("PATH", format!("{}:/usr/bin:/bin:/usr/sbin", bin.display()));
        command.envs([
            ("PGHOST", "127.0.0.1"),
            ("PGPORT", &self.port.to_string()),
            ("PGPASSWORD", Self::PASSWORD),
        ]);
        if self.is_roots() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

fn url_at(port: u16) -> String {
    format!("postgres://tester@localhost:{port}/postgres")
}

/// A real PgBouncer in front of a server. It has two sessions there, and gives them out in turn.
pub struct Pooler {
    port: u16,
    process: Child,
}

impl Pooler {
    pub fn before(postgres: &Postgres, mode: &str) -> Self {
        let (port, server, password) = (http::spare_port(), postgres.port, Postgres::PASSWORD);
        let script = format!(
            r#"echo '"tester" "{password}"' > users-{port}
            printf '%s\n' [databases] 'postgres = host=127.0.0.1 port={server}' [pgbouncer] \
                listen_addr=127.0.0.1 listen_port={port} unix_socket_dir= auth_type=scram-sha-256 \
                auth_file=users-{port} pool_mode={mode} default_pool_size=2 server_round_robin=1 > {port}.ini
            pgbouncer {port}.ini 2>> log & read -r _ || true; kill -KILL $!; wait"#
        );
        let process = postgres.shell(&script).stdin(Stdio::piped()).spawn().unwrap();
        until("PgBouncer listens; scripts/test installs it", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self { port, process }
    }

    pub fn url(&self) -> String {
        url_at(self.port)
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        self.process.wait().ok();
    }
}

/// While it is cut, nothing gets through and nothing is refused.
pub struct Cable {
    port: u16,
    state: Arc<(u16, AtomicBool)>,
}

impl Cable {
    pub fn to(postgres: &Postgres) -> Self {
        let state = Arc::new((postgres.port, AtomicBool::new(false)));
        let address = http::listen(&state, |near, (port, cut)| {
            let far = TcpStream::connect(("127.0.0.1", *port))?;
            std::thread::scope(|scope| {
                scope.spawn(|| relay(near, &far, cut));
                relay(&far, near, cut);
            });
            Ok(())
        });
        Self { port: address.port(), state }
    }

    pub fn url(&self) -> String {
        url_at(self.port)
    }

    pub fn cut(&self, cut: bool) {
        self.state.1.store(cut, Ordering::Relaxed);
    }
}

/// A connection that has lost something stays open and silent, as one with a dead peer does.
fn relay(mut from: &TcpStream, mut to: &TcpStream, cut: &AtomicBool) {
    let (mut buffer, mut broken) = ([0; 16 << 10], false);
    to.set_nodelay(true).ok();
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        broken |= cut.load(Ordering::Relaxed);
        if !broken && to.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    if !cut.load(Ordering::Relaxed) {
        to.shutdown(Shutdown::Both).ok();
    }
}
