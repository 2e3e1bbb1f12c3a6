//! One seed's sandbox: its repositories, its config, and the records that the scripts keep.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use reveille_testkit::Sandbox;

use crate::scenario::Scenario;
use crate::templates::Templates;

pub(crate) const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/model/scripts");
/// The queue that tasks are added to.
pub(crate) const QUEUE: &str = "work";
const GIT_CONFIG: &str = "[user]\nname = tester\nemail = tester@localhost\n\
    [protocol \"file\"]\nallow = always\n[maintenance]\nauto = false\n[receive]\nautoGc = false\n";

pub(crate) struct World<'a> {
    pub(crate) scenario: &'a Scenario,
    pub(crate) sandbox: Sandbox,
    /// The user's checkout.
    pub(crate) checkout: PathBuf,
    /// The repository whose `main` counts: the remote if there is one, or else the checkout.
    pub(crate) base_repo: PathBuf,
    /// The commit that the submodule can be bumped to.
    pub(crate) bump: String,
}

pub(crate) fn sandbox() -> Sandbox {
    let program = std::env::var_os("MODEL_PROGRAM")
        .map_or(env!("CARGO_BIN_EXE_reveille").into(), |path| fs::canonicalize(path).unwrap());
    let sandbox = Sandbox::new(program);
    fs::write(sandbox.root().join("home/.gitconfig"), GIT_CONFIG).unwrap();
    sandbox
}

impl<'a> World<'a> {
    pub(crate) fn new(scenario: &'a Scenario, templates: &Templates) -> Self {
        let mut sandbox = sandbox();
        let bump = templates.copy(scenario, &sandbox.path(""));
        let (checkout, records) = (sandbox.path("repo"), sandbox.path("records"));
        let base_repo = sandbox.path(if scenario.remote { "origin" } else { "repo" });
        sandbox.set("MODEL", records).set("MODEL_SCRIPTS", SCRIPTS);
        sandbox.set("MODEL_BASE_REPO", &base_repo).set("MODEL_BUMP", &bump);
        if scenario.hook {
            let hook = checkout.join(".git/hooks/pre-commit");
            fs::copy(format!("{SCRIPTS}/pre-commit"), hook).unwrap();
        }
        let world = Self { scenario, sandbox, checkout, base_repo, bump };
        world.make_records();
        world.set_gates();
        world.write_config(QUEUE);
        world
    }

    fn make_records(&self) {
        for dir in ["gates", "reached", "planned", "failures", "busy"] {
            fs::create_dir_all(self.path(dir)).unwrap();
        }
        let tasks = self.scenario.numbered_tasks().map(|(number, _)| format!("task-{number}"));
        for series in tasks.chain(["calls".to_owned(), "checks".to_owned()]) {
            fs::create_dir(self.path(&series)).unwrap();
            self.write(&format!("{series}/last"), "0\n");
        }
        self.write("ledger", "");
    }

    fn set_gates(&self) {
        for (gate, _) in &self.scenario.acts {
            self.write(&format!("gates/{gate}"), "");
        }
        if let Some((gate, status)) = self.scenario.git_failure {
            self.write(&format!("failures/{gate}"), &format!("{status}\n"));
        }
        let calls = self.scenario.planned_calls();
        calls.iter().for_each(|call| self.write(&format!("planned/{call}"), ""));
        if !calls.is_empty() {
            let shim = self.sandbox.root().join("bin/git");
            std::os::unix::fs::symlink(format!("{SCRIPTS}/git"), shim).unwrap();
        }
    }

    /// The workers go on serving [`QUEUE`] whatever the table is called.
    pub(crate) fn write_config(&self, queue: &str) {
        let Scenario { workers, remote, squash, batch, .. } = *self.scenario;
        let renamed = if queue == QUEUE { String::new() } else { format!(", '{queue}'") };
        let mut config = format!(
            "[worker.w]\nagent = 'command'\ncommand = ['sh']\ncount = {workers}\n\
             queues = ['{QUEUE}'{renamed}]\n\
             backoff = '10ms'\ncooldown = '0s'\npark_after = '0s'\ntidy_after = '10ms'\n\
             [queue.{queue}]\nrepo = 'repo'\nbase = 'main'\nland = 'merge'\n\
             backoff = '10ms'\nmax_fixes = 6\nverify = '. \"$MODEL_SCRIPTS/verify.sh\"'\n"
        );
        config.extend(remote.then_some("push = 'origin'\n"));
        config.extend(squash.then_some("squash = true\n"));
        config.extend(batch.map(|size| format!("batch = {size}\n")));
        self.sandbox.write("reveille.toml", config);
    }

    /// A path among the records.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.sandbox.path("records").join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: &str) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Adds a line to the ledger, as the scripts do.
    pub(crate) fn record(&self, line: &str) {
        let mut ledger = fs::File::options().append(true).open(self.path("ledger")).unwrap();
        ledger.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// What follows `words` on each line of the ledger that begins with them.
    pub(crate) fn recorded(&self, words: &str) -> Vec<String> {
        let ledger = self.read("ledger");
        let rests = ledger.lines().filter_map(|line| line.strip_prefix(words));
        rests.map(|rest| rest.trim().to_owned()).collect()
    }

    /// Runs a git command that must succeed.
    #[track_caller]
    pub(crate) fn git(&self, repo: &Path, args: &[&str]) -> String {
        let mut command = self.sandbox.program_command("/usr/bin/git");
        let output = command.current_dir(repo).args(args).output().unwrap();
        assert!(output.status.success(), "git {args:?}: {output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// The sandbox's mock model keeps a thread and a socket until its next connection. Thousands of
    /// seeds would use up the process's descriptors, so it is given one.
    pub(crate) fn close(self) {
        let url = self.sandbox.model.url();
        drop(self);
        TcpStream::connect(url.trim_start_matches("http://")).ok();
    }

    /// All that a person needs to see why a seed failed.
    pub(crate) fn story(&self) -> String {
        let ran =
            [&["status"][..], &["events", "-n", "150"]].map(|args| self.sandbox.run(args).out);
        let mut story = format!("{}\nledger:\n{}", ran.join("\n"), self.read("ledger"));
        for (number, _) in self.scenario.numbered_tasks() {
            story += &format!("\ntask {number}:\n{}", self.read(&format!("task-{number}/output")));
        }
        story
    }
}
