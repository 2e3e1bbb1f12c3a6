//! The machine as every tool finds it: the project, and a Claude Code that is logged in.

use std::path::Path;
use std::process::Command;

use reveille_testkit::{Ran, Sandbox, Signal};

use crate::Night;
use crate::task::Kind;

/// The project's directory, under the one in which commands run.
pub(crate) const PROJECT: &str = "toolbox";
pub(crate) const CHECK: &str = "python3 -m unittest";

pub struct World {
    pub(crate) sandbox: Sandbox,
}

impl World {
    /// `program` is what the sandbox runs as Reveille.
    pub(crate) fn new(night: &Night, program: &Path) -> Self {
        let mut sandbox = Sandbox::new(program);
        let flaky = night.tasks.iter().find(|task| task.kind == Kind::Flaky).unwrap();
        sandbox.set("FLAKY_WITH", flaky.module()).set("PYTHONDONTWRITEBYTECODE", "1");
        // The night's outages last seconds. With its usual ten retries, Claude Code would outlast them by itself.
        sandbox.set("CLAUDE_CODE_MAX_RETRIES", "2");
        sandbox.write_home(".gitconfig", "[user]\nname = Owner\nemail = owner@localhost\n");
        std::fs::create_dir(sandbox.path(PROJECT)).unwrap();
        let world = Self { sandbox };
        world.sh(include_str!("project.sh"));
        world
    }

    /// Each launch reads its login once. The login names the process and the time, which is how the
    /// API tells whom to kill, and whose login is stale.
    pub(crate) fn with_claude(self) -> Self {
        let sandbox = self.sandbox.with_agent("claude", true);
        let program = sandbox.path("../bin/claude").canonicalize().unwrap();
        let login = "CLAUDE_CODE_OAUTH_TOKEN=sk-ant-oat01-made-up-$$-${EPOCHREALTIME/./}";
        sandbox.write_script("../bin/claude", &format!("{login} exec {program:?} \"$@\""));
        Self { sandbox }
    }

    pub(crate) fn in_project(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.sandbox.program_command(program);
        command.current_dir(self.sandbox.path(PROJECT));
        command
    }

    /// Runs a script in the project, and returns what it printed.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        Ran::of(self.in_project("sh").args(["-c", script]), b"").ok()
    }

    /// Only a process of this world's own is signalled.
    pub(crate) fn kill(&self, pid: u32) {
        for process in self.sandbox.processes().iter().filter(|process| process.pid == pid) {
            process.signal(Signal::KILL);
        }
    }
}
