//! Where notifications go: a server whose answers are scripted, with or without TLS, and a real ntfy.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Ran, http, until};

const MAKE_CERTIFICATES: &str = r#"
    new="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    mkdir authorities
    $new -subj /CN=authority -keyout ca.key -out authorities/ca.crt
    $new -subj /CN=server -keyout server.key -out server.crt -CA authorities/ca.crt -CAkey ca.key \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
"#;

#[derive(Clone, Debug)]
pub struct Received {
    pub at: Instant,
    pub method: String,
    pub path: String,
    pub body: String,
}

struct Answer {
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
}

struct State {
    tls: Option<Arc<ServerConfig>>,
    answers: Mutex<VecDeque<Answer>>,
    received: Mutex<Vec<Received>>,
}

/// It answers 200, unless it has been given another answer.
pub struct Webhook {
    port: u16,
    state: Arc<State>,
    dir: TempDir,
}

impl Webhook {
    pub fn start() -> Self {
        Self::serve(None, tempfile::tempdir().unwrap())
    }

    /// Its certificate is from an authority of its own.
    pub fn with_tls() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Ran::of(&mut shell(MAKE_CERTIFICATES, dir.path()), b"").ok();
        let certificate = CertificateDer::from_pem_file(dir.path().join("server.crt")).unwrap();
        let key = PrivateKeyDer::from_pem_file(dir.path().join("server.key")).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|config| {
                config.with_no_client_auth().with_single_cert(vec![certificate], key)
            });
        Self::serve(Some(Arc::new(config.unwrap())), dir)
    }

    fn serve(tls: Option<Arc<ServerConfig>>, dir: TempDir) -> Self {
        let state = Arc::new(State { tls, answers: Mutex::default(), received: Mutex::default() });
        let address = http::listen(&state, |stream, state| {
            let Some(tls) = &state.tls else { return exchange(stream, state) };
            let session = ServerConnection::new(tls.clone()).map_err(io::Error::other)?;
            let mut stream = StreamOwned::new(session, stream);
            exchange(&mut stream, state)?;
            stream.conn.send_close_notify();
            stream.flush()
        });
        Self { port: address.port(), state, dir }
    }

    pub fn url(&self) -> String {
        let scheme = if self.state.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://127.0.0.1:{}", self.port)
    }

    /// The only file in its directory.
    pub fn ca_file(&self) -> PathBuf {
        self.dir.path().join("authorities/ca.crt")
    }

    /// For one request, after those that have answers already.
    pub fn answer(&self, status: u16, headers: &[(&str, &str)], body: &str) {
        let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.state.answers.lock().unwrap().push_back(Answer { status, headers, body: body.into() });
    }

    pub fn received(&self) -> Vec<Received> {
        self.state.received.lock().unwrap().clone()
    }
}

fn exchange(mut stream: impl Read + Write, state: &State) -> io::Result<()> {
    let http::Incoming { method, path, body, .. } = http::read(&mut stream)?;
    let body = String::from_utf8_lossy(&body).into_owned();
    state.received.lock().unwrap().push(Received { at: Instant::now(), method, path, body });
    let accepted = Answer { status: 200, headers: Vec::new(), body: String::new() };
    let answer = state.answers.lock().unwrap().pop_front().unwrap_or(accepted);
    http::respond(&mut stream, answer.status, "text/plain", &answer.headers)?;
    stream.write_all(answer.body.as_bytes())
}

pub struct Ntfy {
    port: u16,
    server: Child,
    _dir: TempDir,
}

impl Ntfy {
    /// It takes `burst` requests, and then answers 429.
    pub fn start(burst: u32) -> Self {
        let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/ntfy/bin/ntfy");
        assert!(program.exists(), "ntfy is not installed; run scripts/test");
        let (port, dir) = (http::spare_port(), tempfile::tempdir().unwrap());
        // It ends when its input does, so also when the test is killed.
        let script = format!(
            "touch empty.yml; \"$NTFY\" serve --config empty.yml --listen-http 127.0.0.1:{port} \
             --visitor-request-limit-burst {burst} --visitor-request-limit-replenish 1h 2> log &
             read -r _ || true; kill -KILL $!; wait"
        );
        let server = shell(&script, dir.path()).env("NTFY", program).stdin(Stdio::piped()).spawn();
        until("ntfy listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { port, server: server.unwrap(), _dir: dir }
    }

    pub fn url(&self, topic: &str) -> String {
        format!("http://127.0.0.1:{}/{topic}", self.port)
    }

    /// What a subscriber gets.
    pub fn messages(&self, topic: &str) -> Vec<Value> {
        let mut answer = ureq::get(format!("{}/json?poll=1", self.url(topic))).call().unwrap();
        let lines = answer.body_mut().read_to_string().unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Drop for Ntfy {
    fn drop(&mut self) {
        self.server.wait().ok();
    }
}

fn shell(script: &str, dir: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-ec", script]).current_dir(dir).env_clear().env("PATH", "/usr/bin:/bin");
    command
}
