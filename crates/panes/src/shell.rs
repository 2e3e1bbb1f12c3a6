//! Whether a pane's shell is waiting for a new command, with nothing of a person's on its line.
//!
//! A prompt can look like anything, so there are two ways to be sure. The line is the one that the
//! shell drew when the agent exited; or it ends as prompts usually do, with nothing after that.

use reveille_os::Program;
use serde::{Deserialize, Serialize};

use crate::{Inspection, Inspector};

const PROMPT_ENDS: [&str; 4] = ["$ ", "# ", "% ", "❯ "];

/// The row of the screen that has the cursor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ShellLine {
    before: String,
    after: String,
    /// Unlike other shells, fish ends its prompt with `>`, and has none for a command's later lines.
    is_fish: bool,
}

impl ShellLine {
    fn new(row: &str, cursor: usize, is_fish: bool) -> Self {
        let before = row.chars().chain(std::iter::repeat(' ')).take(cursor).collect();
        Self { before, after: row.chars().skip(cursor).collect(), is_fish }
    }

    /// The length of the prompt, if it ends as prompts usually do.
    fn usual_prompt(&self) -> Option<usize> {
        let ends = PROMPT_ENDS.iter().chain(self.is_fish.then_some(&"> "));
        ends.filter_map(|end| Some(self.before.find(end)? + end.len())).min()
    }

    /// Whether nothing shows that it is any other than an empty prompt.
    pub(crate) fn may_be_fresh(&self) -> bool {
        // The later lines of a command begin `> `, or in zsh with words such as `heredoc> `.
        let is_continuation = self.before.split_once("> ").is_some_and(|(words, _)| {
            !self.is_fish && words.chars().all(|c| c.is_ascii_lowercase() || c == ' ')
        });
        let has_text = self.usual_prompt().is_some_and(|end| !self.before[end..].trim().is_empty());
        self.before.ends_with(' ')
            && !self.before.trim().is_empty()
            && !is_continuation
            && !has_text
    }

    /// `drawn` is the line as it was just after the agent exited.
    pub(crate) fn is_fresh(&self, drawn: Option<&Self>) -> bool {
        // Beyond a gap is a prompt on the right, and a rule is what a killed agent has left.
        let is_clear =
            self.after.is_empty() || self.after.starts_with("  ") || self.after.starts_with('─');
        self.may_be_fresh() && (Some(self) == drawn || self.usual_prompt().is_some() && is_clear)
    }
}

/// A shell that runs a script or a `-c` command would take what is typed as that script's input.
fn is_interactive(Program { args, .. }: &Program) -> bool {
    let takes_value = |flag: &str| ["--rcfile", "--init-file", "-o", "-O", "-C"].contains(&flag);
    args.iter().zip(args.iter().skip(1)).all(|(previous, arg)| match arg.strip_prefix('-') {
        Some(flags) => flags != "-command" && (flags.starts_with('-') || !flags.contains('c')),
        None => takes_value(previous),
    })
}

impl Inspector {
    /// `None` unless keys would go to an interactive shell, and nowhere else.
    pub(crate) fn shell_line(&self, inspection: &Inspection) -> Option<ShellLine> {
        let pane =
            inspection.pane.as_ref().filter(|pane| inspection.is_at_shell() && !pane.diverted)?;
        let shell = Some(inspection.process.as_ref()?.process.program()).filter(is_interactive)?;
        let (row, cursor) = self.tmux.cursor_row(&pane.id).ok()?;
        Some(ShellLine::new(&row, cursor, shell.name == "fish"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A `|` stands for the cursor.
    fn line(shown: &str) -> ShellLine {
        let cursor = shown.chars().position(|c| c == '|').unwrap();
        ShellLine::new(shown.replace('|', "").trim_end(), cursor, shown.starts_with("fish"))
    }

    #[test]
    fn a_usual_prompt_is_fresh_only_while_it_is_empty_and_begins_a_command() {
        let fresh =
            ["bash-5.2# |", "me@host:~/a$ |", "host% |    12:00", "❯ |", "$ |────", "fish ~> |"];
        let in_use = [
            "> |",
            "heredoc> |",
            "for dquote> |",
            "> costs 5$ |",
            "$ rm -r |",
            "$ ls # |",
            "$ |ls",
            "Password: |",
            "|",
            "    |",
            "fish ~> ls > |",
        ];
        fresh.iter().for_each(|shown| assert!(line(shown).is_fresh(None), "{shown}"));
        in_use.iter().for_each(|shown| assert!(!line(shown).is_fresh(None), "{shown}"));
    }

    #[test]
    fn any_other_prompt_is_fresh_while_it_is_as_the_shell_drew_it() {
        let drawn = line("➜  work git:(main) |");
        assert!(drawn.is_fresh(Some(&drawn)) && !drawn.is_fresh(None));
        assert!(!line("➜  work git:(main) git |").is_fresh(Some(&drawn)));
        for typed_ahead in [line("> |"), line("$ and then |")] {
            assert!(!typed_ahead.is_fresh(Some(&typed_ahead)));
        }
    }

    #[test]
    fn a_shell_with_a_script_or_a_command_is_not_interactive() {
        let is = |line: &str| {
            let args = line.split(' ').map(str::to_owned).collect();
            is_interactive(&Program { args, ..Program::default() })
        };
        assert_eq!(["-bash", "zsh -il", "bash --norc", "bash --rcfile mine"].map(is), [true; 4]);
        assert_eq!(["sh -c read", "bash -lc read", "bash -e loop.sh"].map(is), [false; 3]);
    }
}
