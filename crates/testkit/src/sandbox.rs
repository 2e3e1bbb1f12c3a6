//! A private world for one test: its own HOME, environment, keys and model, and nothing left after.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use reveille_os::{Lock, Process, Table, end_all};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Model, PATIENCE, eventually, until};

/// Inherited by all that a test starts, which is how the sandbox finds them again.
const MARKER: &str = "REVEILLE_TEST_SANDBOX";

pub struct Sandbox {
    pub model: Model,
    pub program: PathBuf,
    pub state: PathBuf,
    env: Vec<(String, OsString)>,
    dir: TempDir,
    /// Deletes the directory if the test is killed outright. A fleet ends when its state has gone.
    janitor: Child,
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    pub fn new(program: impl Into<PathBuf>) -> Self {
        let (dir, model) =
            (tempfile::Builder::new().prefix("rv").tempdir().unwrap(), Model::start());
        let root = dir.path().canonicalize().unwrap();
        for name in ["home", "bin", "tmp", "work"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        let mut janitor = Command::new("/bin/sh");
        janitor
            .args(["-c", "read -r _; rm -rf \"$0\""])
            .arg(&root)
            .stdin(Stdio::piped())
            .process_group(0);
        let (program, state, janitor) =
            (program.into(), root.join("state"), janitor.spawn().unwrap());
        let mut sandbox = Self { model, program, state, env: Vec::new(), dir, janitor };
        sandbox
            .set(MARKER, &root)
            .set("HOME", root.join("home"))
            .set("USER", "tester")
            .set("LANG", "C.UTF-8")
            .set("TZ", "UTC");
        sandbox
            .set("PATH", format!("{}/bin:/usr/bin:/bin", root.display()))
            .set("SHELL", "/bin/bash");
        sandbox
            .set("TMPDIR", root.join("tmp"))
            .set("CLAUDE_CODE_TMPDIR", root.join("tmp"))
            .set("XDG_RUNTIME_DIR", root.join("tmp"))
            .set("DBUS_SYSTEM_BUS_ADDRESS", format!("unix:path={}/no-bus", root.display()));
        // Whatever is not for loopback goes to the mock, which refuses it.
        let url = sandbox.model.url();
        sandbox
            .set("ANTHROPIC_BASE_URL", &url)
            .set("HTTPS_PROXY", &url)
            .set("HTTP_PROXY", &url)
            .set("NO_PROXY", "127.0.0.1,localhost")
            .set("TMUX_TMPDIR", &root);
        sandbox
            .set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
            .set("CLAUDE_CODE_MAX_RETRIES", "0");
        sandbox
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) -> &mut Self {
        self.env.push((name.to_owned(), value.into()));
        self
    }

    /// The directory that holds all else.
    pub fn root(&self) -> PathBuf {
        self.dir.path().canonicalize().unwrap()
    }

    /// Under the directory in which commands run.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join("work").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        // By way of a rename, so that nothing ever reads half of it.
        fs::write(self.path(".draft"), contents).unwrap();
        fs::rename(self.path(".draft"), self.path(name)).unwrap();
    }

    /// Written by a child, as a descriptor of ours could leak into a fork and make it "text file busy".
    pub fn write_script(&self, name: &str, body: &str) {
        self.write(".script", format!("#!/bin/bash\n{body}\n"));
        assert!(self.program_command("cp").args([".script", ".copy"]).status().unwrap().success());
        fs::set_permissions(self.path(".copy"), fs::Permissions::from_mode(0o755)).unwrap();
        fs::rename(self.path(".copy"), self.path(name)).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Waits for a file that ends in a newline, and returns it trimmed.
    #[track_caller]
    pub fn await_file(&self, name: &str) -> String {
        eventually(&format!("{name} is written"), || {
            Some(self.read(name)).filter(|text| text.ends_with('\n'))
        })
        .trim()
        .to_owned()
    }

    /// The process whose id a task writes to this file.
    #[track_caller]
    pub fn await_process(&self, name: &str) -> Process {
        Process::with_pid(self.await_file(name).parse().unwrap()).unwrap()
    }

    /// Any program, in the sandbox's environment.
    pub fn program_command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(self.env.iter().cloned()).env("REVEILLE_HOME", &self.state);
        command.current_dir(self.path("")).stdin(Stdio::null());
        command
    }

    /// Runs a script that must succeed, and returns what it printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let ran = Ran::of(self.program_command("bash").args(["-ec", script]), b"");
        assert_eq!(ran.code, 0, "{script}: {ran:?}");
        ran.out.trim_end().to_owned()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program_command(&self.program);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args), b"")
    }

    pub fn run_in(&self, dir: &str, args: &[&str]) -> Ran {
        Ran::of(self.command(args).current_dir(self.path(dir)), b"")
    }

    #[track_caller]
    pub fn ok_in(&self, dir: &str, args: &[&str]) -> String {
        self.run_in(dir, args).ok().trim_end().to_owned()
    }

    /// Runs a command that must succeed, and returns what it printed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        let ran = self.run(args);
        assert_eq!(ran.code, 0, "reveille {args:?}: {ran:?}");
        ran.out.trim_end().to_owned()
    }

    /// Whatever its exit status.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        let ran = self.run(&[args, &["--json"]].concat());
        serde_json::from_str(&ran.out)
            .unwrap_or_else(|error| panic!("reveille {args:?}: {error}: {ran:?}"))
    }

    #[track_caller]
    pub fn up(&self, config: &str) {
        // So that tests which know nothing of a key can be run with it, as `scripts/conformance` does.
        let more =
            std::env::var("REVEILLE_TEST_WORKER_KEYS").map(|keys| format!("\n{keys}\nagent = "));
        self.write(
            "reveille.toml",
            more.map_or(config.into(), |more| config.replace("\nagent = ", &more)),
        );
        self.ok(&["up"]);
    }

    #[track_caller]
    pub fn add(&self, text: &str) -> String {
        self.ok(&["add", text])
    }

    /// Waits for a task to finish, and returns it.
    #[track_caller]
    pub fn finish(&self, id: &str) -> Value {
        let ran = self.run(&["wait", id, "--timeout", &format!("{}s", PATIENCE.as_secs())]);
        assert!(ran.code <= 1, "task {id} did not finish: {ran:?}");
        self.json(&["show", id])
    }

    /// Waits for a task to be done at its first attempt, and returns its result.
    #[track_caller]
    pub fn done(&self, id: &str) -> String {
        let task = self.finish(id);
        assert_eq!(
            (task["state"].as_str(), task["attempts"].as_u64()),
            (Some("done"), Some(1)),
            "{task}"
        );
        task["result"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn await_task(&self, id: &str, state: &str) -> Value {
        eventually(&format!("task {id} is {state}"), || {
            Some(self.json(&["show", id])).filter(|task| task["state"] == state)
        })
    }

    pub fn workers(&self) -> Vec<Value> {
        self.json(&["status"])["workers"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn worker(&self, name: &str) -> Value {
        self.workers().into_iter().find(|worker| worker["name"] == name).unwrap()
    }

    #[track_caller]
    pub fn await_worker(&self, name: &str, state: &str) -> Value {
        eventually(&format!("{name} is {state}"), || {
            Some(self.worker(name)).filter(|worker| worker["state"] == state)
        })
    }

    #[track_caller]
    pub fn agent(&self, worker: &str) -> Process {
        eventually("it has an agent", || {
            Process::with_pid(self.worker(worker)["agent_pid"].as_u64()?.try_into().ok()?)
        })
    }

    /// The owner of `daemon.lock`, `guardian.lock` or `workers/NAME/lock`.
    #[track_caller]
    pub fn owner(&self, lock: &str) -> Process {
        eventually(&format!("{lock} has an owner"), || Lock::owner(&self.state.join(lock)))
    }

    /// Kills the daemon so that it stays dead. The guardian is stopped first, or either would replace the other.
    pub fn crash(&self) {
        let both = [self.owner("guardian.lock"), self.owner("daemon.lock")];
        for signal in [reveille_os::Signal::STOP, reveille_os::Signal::KILL] {
            assert!(both.iter().all(|process| process.signal(signal)));
        }
        until("they have died", || !both.iter().any(|process| process.is_alive()));
    }

    /// Ends every process of the fleet at once, as a power cut would.
    pub fn cut_power(&self) {
        let locks = self.lock_owners();
        for process in self.processes() {
            process.signal(reveille_os::Signal::STOP);
        }
        end_all(Duration::ZERO, |table| [self.roots(table), locks.clone()].concat());
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.ok(&["events", "--json", "--kind", kind])
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Waits for at least `count` events of a kind, and returns all that there are.
    #[track_caller]
    pub fn await_events(&self, kind: &str, count: usize) -> Vec<Value> {
        eventually(&format!("there are {count} {kind} events"), || {
            Some(self.events(kind)).filter(|events| events.len() >= count)
        })
    }

    /// What `doctor` says under one check.
    pub fn finding(&self, check: &str) -> Option<Value> {
        self.json(&["doctor"])["findings"]
            .as_array()
            .unwrap()
            .iter()
            .find(|finding| finding["check"] == check)
            .cloned()
    }

    /// Every living process that this sandbox has started, at any remove.
    pub fn processes(&self) -> Vec<Process> {
        let table = Table::read();
        table.family(&self.roots(&table)).iter().map(|sample| sample.process).collect()
    }

    fn roots(&self, table: &Table) -> Vec<Process> {
        let root = self.dir.path().canonicalize().unwrap_or_default();
        [table.marked(MARKER, &root.to_string_lossy()), self.lock_owners()].concat()
    }

    /// Holders have no environment to be found by.
    fn lock_owners(&self) -> Vec<Process> {
        let dirs = ["workers", "checkers"].map(|name| fs::read_dir(self.state.join(name)));
        dirs.into_iter()
            .flatten()
            .flatten()
            .flatten()
            .flat_map(|dir| ["lock", "errand.lock"].map(|name| Lock::owner(&dir.path().join(name))))
            .flatten()
            .collect()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // A peer of the bad night has no program to ask, and a second panic would skip the clean-up.
        if std::thread::panicking() && self.program.is_file() {
            let mut story = vec![self.run(&["status"]).out, self.run(&["events", "-n", "60"]).out];
            // Most tests are about their first task, whose events the daemon's can drown.
            story.push(self.run(&["why", "1"]).out);
            story.push(self.run(&["events", "--task", "1", "-n", "20"]).out);
            let workers =
                fs::read_dir(self.state.join("workers")).into_iter().flatten().flatten().take(2);
            story.extend(workers.map(|dir| {
                self.run(&["logs", "-n", "25", &dir.file_name().to_string_lossy()]).out
            }));
            story.extend(fs::read_to_string(self.state.join("daemon.log")));
            story.extend(crate::terminal::screens(self));
            story.iter().flat_map(|text| text.lines()).for_each(|line| eprintln!("{line:.220}"));
        }
        self.cut_power();
        self.janitor.wait().ok();
    }
}

impl Ran {
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut stdin, process) = (child.stdin.take().unwrap(), Process::with_pid(child.id()));
        let (finished, deadline) = std::sync::mpsc::channel::<()>();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input).ok());
            // A command that hangs fails its test, and not the whole run.
            scope.spawn(move || {
                if deadline.recv_timeout(PATIENCE * 2)
                    == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
                {
                    process.map(|process| process.signal(reveille_os::Signal::KILL));
                }
            });
            let output = child.wait_with_output().unwrap();
            drop(finished);
            output
        });
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(128),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    /// Asserts that it succeeded, and returns what it printed.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.out
    }

    /// Asserts the exit status, and that stderr holds each of `words`.
    #[track_caller]
    pub fn fails(&self, code: i32, words: &[&str]) {
        assert_eq!(self.code, code, "{self:?}");
        words
            .iter()
            .for_each(|word| assert!(self.err.contains(word), "{word:?} is not in {:?}", self.err));
    }
}
