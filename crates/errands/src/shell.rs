//! A queue's own commands: `setup`, `verify` and `on_done`.

use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use reveille_core::errand::Outcome;
use reveille_core::text::quote;
use reveille_core::time::span_in_words;
use reveille_os::{Table, end_all};

use crate::Plan;
use crate::error::{Error, Result};
use crate::runner::TERM_GRACE;
use crate::worktree::Worktree;

/// How much of the end of a failure's output is passed on.
const OUTPUT_BYTES: usize = 6000;

/// A queue's command ran, and did not succeed. `output` is the end of what it printed.
#[derive(Debug, thiserror::Error)]
pub enum CommandFailure {
    #[error("`{script}` ended with {status}{}", on_next_line(output))]
    Ended { script: String, status: ExitStatus, output: String },
    #[error("`{script}` was stopped after {} (verify_timeout){}", span_in_words(*after), on_next_line(output))]
    TimedOut { script: String, after: Duration, output: String },
}

impl From<CommandFailure> for Outcome {
    fn from(failure: CommandFailure) -> Self {
        Self::CommandFailed(failure.to_string())
    }
}

fn on_next_line(output: &str) -> String {
    format!("\n{output}").trim_end().to_owned()
}

pub(crate) struct Shell<'a> {
    plan: &'a Plan,
    tree: Option<&'a Worktree>,
}

impl<'a> Shell<'a> {
    pub(crate) fn new(plan: &'a Plan, tree: Option<&'a Worktree>) -> Self {
        Self { plan, tree }
    }

    /// Runs the script, if there is one, and then ends whatever it has left running.
    pub(crate) fn run(&self, script: Option<&str>) -> Result<Result<(), CommandFailure>> {
        let Some(script) = script else { return Ok(Ok(())) };
        let Plan { errand, brief, workdir, .. } = self.plan;
        let dir: &Path = self.tree.map_or(workdir, |tree| &tree.git.0);
        let mut command = Command::new("sh");
        command.arg("-c").arg(format!("exec 2>&1\n{script}")).current_dir(dir);
        command.env("REVEILLE_TASK", errand.task.to_string());
        command.env("REVEILLE_TITLE", brief.title.replace('\0', " "));
        command.env("REVEILLE_RESULT", quote(&brief.result).replace('\0', " "));
        if let Some(tree) = self.tree {
            command
                .env("REVEILLE_BRANCH", tree.site.branch.name())
                .env("REVEILLE_BASE", &tree.repository.base);
            command.env("REVEILLE_REPO", &tree.repository.git.0);
        }
        let ran = reveille_os::run(&mut command, "", errand.timeout);
        end_all(TERM_GRACE, |_| Table::own_children());
        let ran = ran.map_err(|source| Error::CommandNotStarted { dir: dir.to_owned(), source })?;
        let (script, mut output) = (script.to_owned(), ran.stdout + &ran.stderr);
        output.drain(..output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES)));
        Ok(match ran.status {
            Some(status) if status.success() => Ok(()),
            Some(status) => Err(CommandFailure::Ended { script, status, output }),
            None => Err(CommandFailure::TimedOut { script, after: errand.timeout, output }),
        })
    }
}
