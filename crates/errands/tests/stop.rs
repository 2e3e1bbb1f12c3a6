//! Stopping a real errand. Each test starts its own program again, as the errand's process.
#![allow(clippy::unwrap_used)]

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use reveille_core::errand::{Branch, Brief, Errand, Outcome, Purpose, Site};
use reveille_core::settings::Repo;
use reveille_core::{LaunchId, TaskId};
use reveille_errands::{ErrandDir, Plan};
use reveille_os::Process;
use tempfile::TempDir;

const SERVE_IN: &str = "REVEILLE_TEST_ERRAND_DIR";
/// Writes its process id to the file `$1`, and lasts until that is gone, as it is after any test.
const WAIT: &str = "echo $$ > $1; while test -e $1; do sleep 0.02; done";

#[test]
fn a_stop_ends_a_check_and_all_that_it_started_and_writes_nothing() {
    let bench = Bench::new();
    let command = "(env -i sh wait $PWD/orphan &); trap '' TERM; sh wait $PWD/check".to_owned();
    let errand = bench.start(Purpose::Verify { command: Some(command) }, None);
    let started = ["check", "orphan"].map(|name| bench.await_process(name));
    let files = || bench.sh("ls -li worker; cat worker/*");
    let before = files();

    bench.dir().stop();

    assert_eq!(started.map(Process::is_alive), [false; 2]);
    assert_eq!((errand.join().unwrap(), files()), (None, before));
}

#[test]
fn a_stop_lets_a_move_of_the_base_finish() {
    let bench = Bench::new();
    let commit = "git -c user.name=t -c user.email=t@localhost commit -q --allow-empty -m";
    bench.sh(&format!("git init -qb main .; {commit} old; git checkout -qb work; {commit} new"));
    let hook = "#!/bin/sh\ntest $1 != prepared || ! grep -q heads/main || sh wait $PWD/hook";
    fs::write(bench.path("hook.sh"), hook).unwrap();
    bench.sh("install -D hook.sh .git/hooks/reference-transaction");
    let [old, new] = ["main", "work"].map(|branch| bench.sh(&format!("git rev-parse {branch}")));
    let path = bench.path("").display().to_string();
    let repo = Repo { path, base: None, push: None, setup: None, shared: false };
    let site = Site { repo, branch: Branch::of(TaskId(1), 0), token: 1 };
    let errand = bench.start(Purpose::Land { old, new: new.clone() }, Some(site));
    let hook = bench.await_process("hook");

    bench.dir().stop();

    assert!(hook.is_alive());
    fs::remove_file(bench.path("hook")).unwrap();
    errand.join().unwrap();
    assert_eq!(bench.sh("git rev-parse main"), new);
    assert!(bench.sh("cat worker/errand.json").contains(r#""lands":true,"outcome":"landed""#));
}

struct Bench(TempDir);

impl Bench {
    /// In an errand's process, this runs the errand and does not return.
    fn new() -> Self {
        if let Some(dir) = std::env::var_os(SERVE_IN) {
            reveille_errands::serve(&ErrandDir(dir.into())).unwrap();
            std::process::exit(0);
        }
        let bench = Self(tempfile::tempdir().unwrap());
        fs::write(bench.path("wait"), WAIT).unwrap();
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn dir(&self) -> ErrandDir {
        ErrandDir(self.path("worker"))
    }

    /// The errand is wanted only until its process has first been started.
    fn start(&self, purpose: Purpose, site: Option<Site>) -> JoinHandle<Option<Outcome>> {
        let timeout = Duration::from_secs(600);
        let plan = Plan {
            errand: Errand { id: LaunchId(1), task: TaskId(1), site, purpose, timeout },
            brief: Brief::default(),
            worker: "w".into(),
            workdir: self.path(""),
            worktrees: self.path("worktrees"),
            tracker: None,
        };
        let (dir, mut command) = (self.dir(), self.command(std::env::current_exe().unwrap()));
        command.args(["--exact", thread::current().name().unwrap()]).stdout(Stdio::null());
        command.env(SERVE_IN, &dir.0);
        thread::spawn(move || {
            let (command, started) = (Cell::new(Some(command)), Cell::new(false));
            let once = || {
                started.set(true);
                command.take().ok_or("it was started twice")
            };
            dir.run_to_end(&plan, || !started.get(), once)
        })
    }

    fn await_process(&self, name: &str) -> Process {
        let started = Instant::now();
        loop {
            let text = fs::read_to_string(self.path(name)).unwrap_or_default();
            if let Some(pid) = text.strip_suffix('\n') {
                return Process::with_pid(pid.parse().unwrap()).unwrap();
            }
            assert!(started.elapsed() < Duration::from_secs(180), "{name} never started");
            thread::sleep(Duration::from_millis(10));
        }
    }

    fn sh(&self, script: &str) -> String {
        let ran = self.command("sh".into()).args(["-ec", script]).output().unwrap();
        assert!(ran.status.success(), "{script}: {ran:?}");
        String::from_utf8(ran.stdout).unwrap().trim().to_owned()
    }

    fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir(self.path(""));
        command
    }
}
