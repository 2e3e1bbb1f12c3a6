//! A queue's own commands: `setup`, `verify` and `on_done`.

use std::path::Path;
use std::process::Command;

use reveille_core::text::quote;
use reveille_core::time::span_in_words;
use reveille_os::{Table, end_all};

use crate::runner::TERM_GRACE;
use crate::worktree::Worktree;
use crate::{Plan, Result};

/// How much of the end of a failure's output is passed on.
const OUTPUT_BYTES: usize = 6000;

pub(crate) struct Shell<'a> {
    plan: &'a Plan,
    tree: Option<&'a Worktree>,
}

impl<'a> Shell<'a> {
    pub(crate) fn new(plan: &'a Plan, tree: Option<&'a Worktree>) -> Self {
        Self { plan, tree }
    }

    /// The inner `Err` is the command's own failure. What it leaves running is ended.
    pub(crate) fn run(&self, script: Option<&str>) -> Result<Result<()>> {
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
        let ran =
            ran.map_err(|error| format!("a command cannot be run in {}: {error}", dir.display()))?;
        let ending = match ran.status {
            Some(status) if status.success() => return Ok(Ok(())),
            Some(status) => format!("ended with {status}"),
            None => format!("was stopped after {} (verify_timeout)", span_in_words(errand.timeout)),
        };
        let output = ran.stdout + &ran.stderr;
        let end = &output[output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES))..];
        Ok(Err(format!("`{script}` {ending}\n{end}").trim_end().to_owned()))
    }
}
