//! A queue's own commands: `setup`, `verify` and `on_done`.

use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use reveille_core::errand::Purpose;
use reveille_core::text::{quote, tail};
use reveille_core::time::span_in_words;
use reveille_os::{Table, end_all};
use reveille_secrets::redact;

use crate::error::{Error, Result};
use crate::repository::Repository;
use crate::runner::TERM_GRACE;
use crate::{Plan, walls};

/// How much of the end of a command's output is passed on.
const OUTPUT_BYTES: usize = 6000;

/// A queue's command ran, and did not succeed. `output` is the end of what it printed.
#[derive(Debug, thiserror::Error)]
pub enum CommandFailure {
    #[error("`{script}` ended with {status}{}", on_next_line(output))]
    Ended { script: String, status: ExitStatus, output: String },
    #[error("`{script}` was stopped after {} (verify_timeout){}", span_in_words(*after), on_next_line(output))]
    TimedOut { script: String, after: Duration, output: String },
}

fn on_next_line(output: &str) -> String {
    format!("\n{output}").trim_end().to_owned()
}

/// As much of the end of a program's output as is passed on.
pub(crate) fn end_of(output: &str) -> &str {
    tail(output, OUTPUT_BYTES)
}

pub(crate) struct Shell<'a> {
    plan: &'a Plan,
    dir: PathBuf,
    repository: Option<&'a Repository>,
}

impl<'a> Shell<'a> {
    pub(crate) fn in_workdir(plan: &'a Plan) -> Self {
        Self { plan, dir: plan.workdir.clone(), repository: None }
    }

    pub(crate) fn in_workspace(plan: &'a Plan, dir: PathBuf, repository: &'a Repository) -> Self {
        Self { plan, dir, repository: Some(repository) }
    }

    /// Runs the script, ends whatever it has left running, and returns the end of its output.
    pub(crate) fn run(&self, script: &str) -> Result<Result<String, CommandFailure>> {
        self.finish(script, walls::confine(self.command(script), &self.dir)?)
    }

    /// The same with no sandbox, for `on_done`, which tells the world and needs the user's logins.
    pub(crate) fn run_outside(&self, script: &str) -> Result<Result<String, CommandFailure>> {
        let mut command = self.command(script);
        // The repository's hooks may be among the files of the work.
        if walls::are_up() {
            command.env("GIT_CONFIG_PARAMETERS", "'core.hooksPath=/dev/null'");
        }
        self.finish(script, command)
    }

    fn command(&self, script: &str) -> Command {
        let (Plan { errand, brief, .. }, dir) = (self.plan, &self.dir);
        let mut command = Command::new("sh");
        command.arg("-c").arg(format!("exec 2>&1\n{script}")).current_dir(dir);
        command.env("REVEILLE_TASK", errand.task.to_string());
        command.env("REVEILLE_TASKS", self.tasks().join(" "));
        command.env("REVEILLE_TITLE", brief.title.replace('\0', " "));
        command.env("REVEILLE_RESULT", quote(&brief.result).replace('\0', " "));
        if let Some((repository, site)) = self.repository.zip(errand.site.as_ref()) {
            command.env("REVEILLE_BRANCH", site.branch.name());
            command.env("REVEILLE_BASE", &repository.base).env("REVEILLE_REPO", &site.repo.path);
        }
        command
    }

    fn finish(&self, script: &str, mut command: Command) -> Result<Result<String, CommandFailure>> {
        let (errand, dir) = (&self.plan.errand, &self.dir);
        let ran = reveille_os::run(&mut command, "", errand.timeout);
        if !Table::own_children().is_empty() {
            end_all(TERM_GRACE, |_| Table::own_children());
        }
        let ran = ran.map_err(|source| Error::CommandNotStarted { dir: dir.clone(), source })?;
        walls::check_ran(ran.status, ran.stderr.as_bytes())?;
        // Secrets go before the output is cut, as half a key would not be recognised.
        let output = end_of(&redact(&(ran.stdout + &ran.stderr))).to_owned();
        let script = redact(script).into_owned();
        Ok(match ran.status {
            Some(status) if status.success() => Ok(output),
            Some(status) => Err(CommandFailure::Ended { script, status, output }),
            None => Err(CommandFailure::TimedOut { script, after: errand.timeout, output }),
        })
    }

    fn tasks(&self) -> Vec<String> {
        if let Purpose::Check(request) = &self.plan.errand.purpose {
            return request.tasks.iter().map(ToString::to_string).collect();
        }
        vec![self.plan.errand.task.to_string()]
    }
}
