//! A real Gitea of a test's own, with the repository `acme/app`.

use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Ran, http, until};

const NOBODY: u32 = 65534;
const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/gitea/bin/gitea");
const PASSWORD: &str = "made-up-password";
const CONFIG: &str = "
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[log]
LEVEL = error
[api]
MAX_RESPONSE_ITEMS = 2
[server]
HTTP_ADDR = 127.0.0.1
DISABLE_SSH = true
OFFLINE_MODE = true
GRACEFUL_HAMMER_TIME = 2s
";
/// It ends when its input does, so also when the test is killed.
const SERVE: &str = "./gitea web >> log.txt 2>&1 & read -r _ || true; kill $!; wait";

pub struct Gitea {
    port: u16,
    server: Option<Child>,
    /// Each user's name and token.
    tokens: Vec<(&'static str, String)>,
    dir: TempDir,
}

impl Gitea {
    /// `boss` owns the organisation. `bot` and `reviewer` may write to its repository, and `stranger`
    /// may only read it. Its pages have two items, so that any list needs several.
    pub fn start() -> Self {
        let (port, dir) = (http::spare_port(), tempfile::tempdir().unwrap());
        let mut gitea = Self { port, server: None, tokens: Vec::new(), dir };
        // The checkout may be closed to the user that it runs as.
        let copied = Command::new("cp").arg(PROGRAM).arg(gitea.dir.path()).status().unwrap();
        assert!(copied.success(), "Gitea is missing; run scripts/test");
        if gitea.is_roots() {
            std::os::unix::fs::chown(gitea.dir.path(), Some(NOBODY), None).unwrap();
        }
        let config = format!("{CONFIG}HTTP_PORT = {port}\nROOT_URL = {}/\n", gitea.url());
        let boss = format!(
            "--admin --username boss --email boss@localhost.invalid --password {PASSWORD} --must-change-password=false"
        );
        let set_up = format!(
            "mkdir -p custom/conf; cat > custom/conf/app.ini; ./gitea migrate; ./gitea admin user create {boss} --access-token"
        );
        let said = Ran::of(&mut gitea.shell(&set_up), config.as_bytes()).ok();
        gitea.tokens.push((
            "boss",
            said.split_whitespace()
                .find(|word| word.len() == 40 && !word.contains('/'))
                .unwrap()
                .to_owned(),
        ));
        gitea.resume();

        gitea.ask("boss", "POST", "/orgs", json!({"username": "acme"}));
        gitea.ask(
            "boss",
            "POST",
            "/orgs/acme/repos",
            json!({"name": "app", "default_branch": "main"}),
        );
        for name in ["bot", "reviewer", "stranger"] {
            let user = json!({"username": name, "email": format!("{name}@localhost.invalid"), "password": PASSWORD, "must_change_password": false});
            gitea.ask("boss", "POST", "/admin/users", user);
            gitea.tokens.push((name, gitea.new_token(name, "write:repository,write:issue")));
        }
        for name in ["bot", "reviewer"] {
            gitea.repo(
                "boss",
                "PUT",
                &format!("/collaborators/{name}"),
                json!({"permission": "write"}),
            );
        }
        gitea
    }

    pub fn new_token(&self, user: &str, scopes: &str) -> String {
        let terms = format!("--username {user} --token-name {scopes} --scopes {scopes}");
        let mut made =
            self.shell(&format!("./gitea admin user generate-access-token --raw {terms}"));
        Ran::of(&mut made, b"").ok().trim().to_owned()
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn token(&self, user: &str) -> &str {
        &self.tokens.iter().find(|(name, _)| *name == user).unwrap().1
    }

    /// It has the user's password in it, so that a test can tell if a token reaches an agent.
    pub fn remote(&self, user: &str) -> String {
        format!("http://{user}:{PASSWORD}@127.0.0.1:{}/acme/app.git", self.port)
    }

    /// The bare repository, for a test to read.
    pub fn git_dir(&self) -> String {
        format!("{}/data/gitea-repositories/acme/app.git", self.dir.path().display())
    }

    /// Returns the status and the body.
    pub fn try_ask(&self, user: &str, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}/api/v1{path}", self.url()));
        let request = request
            .header("authorization", format!("token {}", self.token(user)))
            .header("content-type", "application/json");
        let agent: ureq::Agent =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let mut response = agent.run(request.body(body.to_string()).unwrap()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        (response.status().as_u16(), serde_json::from_str(&text).unwrap_or_default())
    }

    #[track_caller]
    pub fn ask(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.try_ask(user, method, path, body);
        assert!(status < 300, "{method} {path}: {status}: {answer}");
        answer
    }

    /// The same, for a path below the repository's.
    #[track_caller]
    pub fn repo(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        self.ask(user, method, &format!("/repos/acme/app{path}"), body)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.repo("boss", "GET", path, Value::Null)
    }

    pub fn stop(&mut self) {
        self.server.take().map(|mut server| server.wait());
    }

    pub fn resume(&mut self) {
        self.server = Some(self.shell(SERVE).stdin(Stdio::piped()).spawn().unwrap());
        until("Gitea is ready", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    fn is_roots(&self) -> bool {
        [0, NOBODY].contains(&self.dir.path().metadata().unwrap().uid())
    }

    /// Gitea refuses to run as root.
    fn shell(&self, script: &str) -> Command {
        let (mut command, dir) = (Command::new("/bin/sh"), self.dir.path());
        command.args(["-ec", script]).current_dir(dir).env_clear();
        command.env("PATH", "/usr/bin:/bin").env("HOME", dir).env("TMPDIR", dir);
        if self.is_roots() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.stop();
    }
}
