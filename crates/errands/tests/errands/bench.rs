//! A repository in a temporary directory, and the errands of some runners on it.

use std::cell::Cell;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use reveille_core::concern::{Concern, ConcernKind, Experiment, Inspection};
use reveille_core::errand::{
    Branch, Brief, CheckRequest, Checked, Entry, Errand, Landing, Outcome, Placement, Purpose,
    Revision, Runner, Site,
};
use reveille_core::settings::Repo;
use reveille_core::{CommitId, LaunchId, TaskId, Timestamp};
use reveille_errands::{ErrandDir, Plan};
use tempfile::TempDir;

const SERVE_IN: &str = "REVEILLE_TEST_ERRAND_DIR";
pub(crate) const CHECKER: Runner = Runner::Checker(1);
/// Shell functions for the tests' scripts. `c NAME [TEXT]` commits one file.
const PRELUDE: &str = r#"c() { echo "${2:-$1}" > "$1"; git add -f "$1"; git commit -qm "$1"; }"#;

pub(crate) struct Bench {
    dir: TempDir,
    pub(crate) repo: Repo,
    last_id: Cell<u64>,
}

/// A task, as the store would know it.
#[derive(Clone)]
pub(crate) struct Task {
    pub(crate) id: TaskId,
    pub(crate) worker: Runner,
    pub(crate) site: Site,
    pub(crate) brief: Brief,
}

impl Task {
    pub(crate) fn branch(&self) -> String {
        self.site.branch.name()
    }

    pub(crate) fn entry(&self) -> Entry {
        Entry {
            task: self.id,
            added_at: self.brief.added_at.unwrap(),
            branch: self.site.branch.clone(),
            start: self.site.start.clone(),
            tip: self.brief.commit.clone().unwrap(),
            squash: false,
            attempted: Vec::new(),
        }
    }

    pub(crate) fn inspection(&self) -> Inspection {
        Inspection {
            tip: self.brief.commit.clone().unwrap(),
            squash: false,
            tests: None,
            protect: Vec::new(),
            verify: None,
            own_verify: None,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Inspected {
    pub(crate) concerns: Vec<Concern>,
    pub(crate) experiments: Vec<Experiment>,
}

impl Inspected {
    pub(crate) fn kinds(&self) -> Vec<ConcernKind> {
        self.concerns.iter().map(|concern| concern.kind).collect()
    }

    #[track_caller]
    pub(crate) fn detail(&self, kind: ConcernKind) -> &str {
        let found = self.concerns.iter().find(|concern| concern.kind == kind);
        &found.unwrap_or_else(|| panic!("no {kind} in {self:?}")).detail
    }

    pub(crate) fn experiment(&self, of: Checked) -> Option<&Experiment> {
        self.experiments.iter().find(|experiment| experiment.of == of)
    }
}

/// A made-up one, which is put together here so that this repository has none in its text.
pub(crate) fn github_token(seed: usize) -> String {
    let letters = ('a'..='z').chain('0'..='9').chain('A'..='Z').cycle().skip(seed).step_by(7);
    "ghp_".chars().chain(letters.take(36)).collect()
}

impl Bench {
    /// Every test calls this first. In an errand's process, it runs the errand and does not return.
    pub(crate) fn empty() -> Self {
        if let Some(dir) = std::env::var_os(SERVE_IN) {
            reveille_errands::serve(&ErrandDir(dir.into())).unwrap();
            std::process::exit(0);
        }
        let dir = tempfile::tempdir().unwrap();
        let repo = Repo { path: dir.path().join("repo").display().to_string(), ..Repo::default() };
        let bench = Self { dir, repo, last_id: Cell::new(0) };
        let config = "[user]\nname = Pat\nemail = pat@example.com\n[init]\ndefaultBranch = main\n";
        fs::write(bench.path(".gitconfig"), config).unwrap();
        fs::create_dir(bench.path("runners")).unwrap();
        bench
    }

    /// With `repo`, whose `main` has the file `shared` and ignores `target`.
    pub(crate) fn new() -> Self {
        let bench = Self::empty();
        bench.sh("git init -q repo; cd repo; c .gitignore /target; c shared");
        bench
    }

    /// The same, pushing to `origin.git`.
    pub(crate) fn with_remote() -> Self {
        let mut bench = Self::new();
        bench.sh("git clone -q --bare repo origin.git");
        bench.in_repo("git remote add origin ../origin.git; git fetch -q origin");
        bench.repo.push = Some("origin".into());
        bench
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn script(&self, name: &str, body: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // A file that this process has open for writing could not be run by another test's child.
        fs::write(self.path("draft"), format!("#!/bin/sh\n{body}\n")).unwrap();
        self.sh(&format!("cp draft '{name}'"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        let mut command = self.command("sh".into());
        command.env("PATH", "/usr/bin:/bin").args(["-ec", &format!("{PRELUDE}\n{script}")]);
        let ran = command.output().unwrap();
        assert!(ran.status.success(), "{script}: {ran:?}");
        String::from_utf8_lossy(&ran.stdout).trim_end().to_owned()
    }

    #[track_caller]
    pub(crate) fn in_repo(&self, script: &str) -> String {
        self.sh(&format!("cd '{}'; {script}", self.repo.path))
    }

    /// Runs a script where the task's agent would.
    #[track_caller]
    pub(crate) fn agent(&self, task: &Task, script: &str) -> String {
        self.sh(&format!("cd worktrees/{}/*-??????/; {script}", task.worker))
    }

    pub(crate) fn id(&self, name: &str) -> CommitId {
        self.in_repo(&format!("git rev-parse '{name}'")).as_str().into()
    }

    pub(crate) fn files(&self, name: impl std::fmt::Display) -> String {
        self.in_repo(&format!("git ls-tree -r --name-only {name} | grep -v ^.git | xargs"))
    }

    pub(crate) fn task(&self, number: u64) -> Task {
        let (id, added_at) = (TaskId(number), Some(Timestamp::from_millis(1000)));
        let site = Site {
            repo: self.repo.clone(),
            branch: Branch::of(id, 0),
            token: 1,
            start: None,
            review_of: None,
            is_for_plan: false,
        };
        let brief = Brief { title: format!("Task {number}"), added_at, ..Brief::default() };
        Task { id, worker: Runner::Worker("w".into()), site, brief }
    }

    pub(crate) fn plan(&self, runner: &Runner, task: &Task, purpose: Purpose) -> Plan {
        self.last_id.set(self.last_id.get() + 1);
        let (id, timeout) = (LaunchId(self.last_id.get()), Duration::from_secs(600));
        Plan {
            errand: Errand { id, task: task.id, site: Some(task.site.clone()), purpose, timeout },
            brief: task.brief.clone(),
            runner: runner.clone(),
            workdir: self.path(""),
            worktrees: self.path("worktrees"),
            tracker: None,
            walls: Default::default(),
        }
    }

    pub(crate) fn errand_dir(&self, runner: &Runner) -> ErrandDir {
        ErrandDir(self.path(&format!("runners/{runner}")))
    }

    /// A `git` in the directory `bin` is the one that the errand runs.
    pub(crate) fn errand_command(&self, dir: &ErrandDir) -> Command {
        let mut command = self.command(std::env::current_exe().unwrap());
        command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
        command.env("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display()));
        command.env(SERVE_IN, &dir.0).stdout(Stdio::null());
        command
    }

    pub(crate) fn run(&self, runner: &Runner, task: &Task, purpose: Purpose) -> Outcome {
        let dir = self.errand_dir(runner);
        let command = || Ok::<_, String>(self.errand_command(&dir));
        dir.run_to_end(&self.plan(runner, task, purpose), || true, command).unwrap()
    }

    /// Runs one of the worker's errands, and notes what the store would.
    pub(crate) fn work(&self, task: &mut Task, purpose: Purpose) -> Outcome {
        let outcome = self.run(&task.worker, task, purpose);
        if let Outcome::Prepared { start, .. } = &outcome {
            task.site.start.clone_from(start);
        } else if let Outcome::Committed { start, tip, .. } = &outcome {
            task.site.start = Some(start.commit.clone());
            task.brief.commit = Some(tip.commit.clone());
        }
        outcome
    }

    #[track_caller]
    pub(crate) fn prepare(&self, task: &mut Task) -> Outcome {
        let outcome = self.work(task, Purpose::Prepare);
        assert!(matches!(outcome, Outcome::Prepared { .. }), "{outcome:?}");
        outcome
    }

    /// Returns the start and the tip.
    #[track_caller]
    pub(crate) fn commit(&self, task: &mut Task) -> (Revision, Revision) {
        let outcome = self.work(task, Purpose::Commit);
        let Outcome::Committed { start, tip, .. } = outcome else { panic!("{outcome:?}") };
        (start, tip)
    }

    /// Returns whether anything was uncommitted.
    #[track_caller]
    pub(crate) fn shelve(&self, task: &mut Task) -> bool {
        let outcome = self.work(task, Purpose::Shelve { landed: false });
        let Outcome::Shelved { dirty, .. } = outcome else { panic!("{outcome:?}") };
        dirty
    }

    /// A task that has moved in, and whose agent has run the script.
    #[track_caller]
    pub(crate) fn begun(&self, number: u64, script: &str) -> Task {
        let mut task = self.task(number);
        self.prepare(&mut task);
        self.agent(&task, script);
        task
    }

    /// The same, committed and shelved.
    #[track_caller]
    pub(crate) fn done(&self, number: u64, script: &str) -> Task {
        let mut task = self.begun(number, script);
        self.commit(&mut task);
        self.shelve(&mut task);
        task
    }

    pub(crate) fn check(
        &self,
        runner: &Runner,
        task: &Task,
        revision: &Revision,
        command: &str,
    ) -> Outcome {
        let request = CheckRequest {
            command: command.into(),
            revision: Some(revision.clone()),
            of: Checked::Work,
            tasks: vec![task.id, TaskId(99)],
            is_rerun: false,
        };
        self.run(runner, task, Purpose::Check(request))
    }

    #[track_caller]
    pub(crate) fn inspect(&self, task: &Task) -> Inspected {
        self.inspect_by(task, task.inspection())
    }

    #[track_caller]
    pub(crate) fn inspect_with(&self, task: &Task, verify: &str) -> Inspected {
        self.inspect_by(task, Inspection { verify: Some(verify.into()), ..task.inspection() })
    }

    #[track_caller]
    pub(crate) fn inspect_by(&self, task: &Task, rules: Inspection) -> Inspected {
        match self.run(&CHECKER, task, Purpose::Inspect(rules)) {
            Outcome::Inspected { concerns, experiments } => Inspected { concerns, experiments },
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    pub(crate) fn combine(&self, entries: &[Entry]) -> (Revision, Vec<Placement>) {
        let purpose = Purpose::Combine { entries: entries.to_vec() };
        let outcome = self.run(&CHECKER, &self.task(entries[0].task.0), purpose);
        let Outcome::Combined { base, placements } = outcome else { panic!("{outcome:?}") };
        (base, placements)
    }

    /// Combines one entry, and returns the errand that would land it.
    #[track_caller]
    pub(crate) fn candidate(&self, entry: Entry) -> Purpose {
        let (base, placements) = self.combine(std::slice::from_ref(&entry));
        let [Placement::Applied(new)] = &placements[..] else { panic!("{placements:?}") };
        Purpose::MoveBase {
            landings: vec![(entry, Landing { old: base.commit, new: new.commit.clone() })],
        }
    }

    #[track_caller]
    pub(crate) fn land(&self, task: &Task) {
        assert_eq!(self.run(&CHECKER, task, self.candidate(task.entry())), Outcome::Landed);
    }

    fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.dir.path()).env("GIT_CONFIG_NOSYSTEM", "1");
        command.current_dir(self.dir.path());
        command
    }
}
