//! A database for the real `bd`.
//!
//! `bd` expects Dolt, which no registry that the tests use has. Dolt is MySQL with version control, and
//! `bd` needs only the MySQL part to track work. So it gets a real MySQL, behind a relay that turns each
//! statement about version control into one that does nothing.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use tempfile::TempDir;

use crate::{http, until};

const MYSQL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/mysql");
/// It ends when its input does, so also when the test is killed.
const SERVE: &str = r#"
    cp -R "$0/empty" data
    "$0/bin/mysqld" --no-defaults --user="$(id -un)" --datadir="$PWD/data" --tmpdir="$PWD" \
        --socket="$PWD/socket" --skip-networking --mysqlx=0 --skip-log-bin --performance-schema=0 \
        --innodb-redo-log-capacity=8M --innodb-buffer-pool-size=16M --innodb-doublewrite=0 \
        --innodb-flush-method=nosync --innodb-use-native-aio=0 --character-set-server=utf8mb4 \
        --sql-mode= 2> log &
    read -r _ || true
    kill -KILL $!
    wait
"#;

/// The first byte of a client's packet, for the two kinds that hold a statement.
const QUERY: u8 = 0x03;
const PREPARE: u8 = 0x16;

pub(super) struct Database {
    /// That of the relay, on loopback.
    pub(super) port: u16,
    server: Child,
    /// The relay serves for as long as this is kept.
    _socket: Arc<Socket>,
    _dir: TempDir,
}

struct Socket(PathBuf);

impl Database {
    pub(super) fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut command = Command::new("/bin/sh");
        command.args(["-ec", SERVE, MYSQL]).env_clear().env("PATH", "/usr/bin:/bin");
        let mut server = command.current_dir(&dir).stdin(Stdio::piped()).spawn().unwrap();
        let socket = Arc::new(Socket(dir.path().join("socket")));
        until("MySQL is ready", || {
            let log = std::fs::read_to_string(dir.path().join("log")).unwrap_or_default();
            let has_failed = server.try_wait().unwrap().is_some() || log.contains("Aborting");
            assert!(!has_failed, "MySQL cannot be started; run scripts/test: {log}");
            UnixStream::connect(&socket.0).is_ok()
        });
        Self { port: http::listen(&socket, relay).port(), server, _socket: socket, _dir: dir }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.server.wait().ok();
    }
}

fn relay(client: &TcpStream, socket: &Socket) -> io::Result<()> {
    let server = &UnixStream::connect(&socket.0)?;
    client.set_nodelay(true)?;
    std::thread::scope(|scope| {
        scope.spawn(move || {
            io::copy(&mut { server }, &mut { client }).ok();
            client.shutdown(Shutdown::Both).ok();
        });
        while pass_on_packet(client, server).is_ok() {}
        server.shutdown(Shutdown::Both)
    })
}

/// A packet begins with three bytes of length, and its number within its command.
fn pass_on_packet(mut client: &TcpStream, mut server: &UnixStream) -> io::Result<()> {
    let mut head = [0; 4];
    client.read_exact(&mut head)?;
    let [low, middle, high, number] = head;
    let mut payload = vec![0; u32::from_le_bytes([low, middle, high, 0]) as usize];
    client.read_exact(&mut payload)?;
    if let (0, [kind @ (QUERY | PREPARE), statement @ ..]) = (number, &payload[..])
        && let Some(other) = without_dolt(&String::from_utf8_lossy(statement), *kind == PREPARE)
    {
        payload = [&[*kind], other.as_bytes()].concat();
    }
    let [low, middle, high, _] = (payload.len() as u32).to_le_bytes();
    server.write_all(&[&[low, middle, high, number], &payload[..]].concat())
}

/// What to run in the place of a statement that only Dolt knows. It takes as many parameters.
fn without_dolt(statement: &str, is_prepared: bool) -> Option<String> {
    let parameters = if is_prepared { statement.matches('?').count() } else { 0 };
    if ["CALL DOLT_", "REPLACE INTO dolt_ignore"].iter().any(|start| statement.starts_with(start)) {
        Some(format!("DO 0{}", ", ?".repeat(parameters)))
    } else {
        (statement == "SELECT table_name FROM dolt_status").then(|| "SELECT '' LIMIT 0".to_owned())
    }
}
