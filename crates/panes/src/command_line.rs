//! The command with which a person started an agent, kept so that a heal can start it again.

use std::path::{Path, PathBuf};

use reveille_os::Process;
use serde::{Deserialize, Serialize};

/// A person may have set one for this command alone, and the conversation is kept where it says.
const HOME_VARIABLES: [&str; 3] = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"];

/// What must be known of an agent's flags to tell their values from a first prompt. Flags are parted
/// by spaces, and the spellings of one by commas. Any that is not listed takes one value, but
/// see [`Syntax::split_command`].
struct Syntax {
    switches: &'static str,
    /// Each takes one value, which may be a sentence.
    texts: &'static str,
    /// Each takes all the words up to the next flag.
    lists: &'static str,
    /// Each may be given more than once, as may a list.
    repeats: &'static str,
    /// These choose the conversation, and so does a subcommand.
    resumes: &'static str,
    /// These are for the first start alone.
    once: &'static str,
    /// The subcommands that log in or out.
    logins: &'static str,
}

const CLAUDE: Syntax = Syntax {
    switches: "--allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader --bare \
               --brief --chrome --no-chrome -c,--continue --dangerously-skip-permissions \
               --disable-slash-commands --exclude-dynamic-system-prompt-sections --fork-session --ide \
               --restricted --safe-mode --strict-mcp-config --tmux --verbose",
    texts: "--agent --agents --append-system-prompt --append-system-prompt-file --cloud -d,--debug \
            --debug-file --fallback-model --from-pr --json-schema --model -n,--name --plugin-dir \
            --remote-control --remote-control-session-name-prefix -r,--resume --setting-sources \
            --settings --system-prompt --system-prompt-file -w,--worktree",
    lists: "--add-dir --allowedTools,--allowed-tools --betas --disallowedTools,--disallowed-tools \
            --file --mcp-config --tools",
    repeats: "--plugin-dir --plugin-url",
    resumes: "-c,--continue -r,--resume --from-pr --teleport",
    once: "--file --fork-session --session-id --tmux -w,--worktree",
    logins: "auth setup-token",
};

const CODEX: Syntax = Syntax {
    switches: "--all --approve-for-me --dangerously-bypass-approvals-and-sandbox,--yolo \
               --dangerously-bypass-hook-trust --full-auto --include-non-interactive --last \
               --no-alt-screen --no-daemon --oss --search --strict-config --worktree",
    texts: "-a,--ask-for-approval --add-dir -C,--cd -c,--config -m,--model -p,--profile -s,--sandbox",
    lists: "-i,--image",
    repeats: "--add-dir -c,--config --disable --enable",
    resumes: "resume fork",
    once: "--all -i,--image --include-non-interactive --last --worktree",
    logins: "login logout",
};

const GEMINI: Syntax = Syntax {
    switches: "--accept-raw-output-risk -d,--debug --raw-output -s,--sandbox --screen-reader \
               --skip-trust -y,--yolo",
    texts: "-i,--prompt-interactive -m,--model --session-file -w,--worktree",
    lists: "--admin-policy --allowed-mcp-server-names --allowed-tools -e,--extensions \
            --include-directories --policy",
    repeats: "",
    resumes: "-r,--resume --session-file",
    once: "-i,--prompt-interactive --session-id -w,--worktree",
    logins: "",
};

const OPENCODE: Syntax = Syntax {
    switches: "--auto -c,--continue --fork --mdns --mini --no-replay --print-logs --pure",
    texts: "--agent -m,--model --prompt",
    lists: "--cors",
    repeats: "",
    resumes: "-c,--continue -s,--session",
    once: "--fork --prompt",
    logins: "auth providers",
};

/// A flag, and then its values.
type Flag = Vec<String>;

impl Syntax {
    fn of(agent: &str) -> Option<&'static Self> {
        let all =
            [("claude", &CLAUDE), ("codex", &CODEX), ("gemini", &GEMINI), ("opencode", &OPENCODE)];
        all.into_iter().find_map(|(name, syntax)| (name == agent).then_some(syntax))
    }

    /// Returns the flags, and the words that belong to none.
    fn split(&self, args: &[String]) -> (Vec<Flag>, Vec<String>) {
        let (mut flags, mut operands) = (Vec::<Flag>::new(), Vec::new());
        let mut room = 0;
        for arg in args.iter().take_while(|arg| *arg != "--") {
            match flags.last_mut() {
                _ if arg.starts_with('-')
                    && !(room == 1 && arg.contains(' ') && !arg.contains('=')) =>
                {
                    room = match arg {
                        _ if arg.contains('=') || listed(self.switches, arg).is_some() => 0,
                        _ if listed(self.lists, arg).is_some() => usize::MAX,
                        _ => 1,
                    };
                    flags.push(vec![arg.clone()]);
                }
                Some(flag) if room > 0 => {
                    flag.push(arg.clone());
                    room -= 1;
                }
                Some(_) | None => operands.push(arg.clone()),
            }
        }
        (flags, operands)
    }

    /// As [`Self::split`], for arguments that may end in a first prompt.
    ///
    /// A last sentence after a flag that is not listed may be that prompt or the flag's value, so both
    /// are left out. Kept, the prompt would be acted on again; alone, the flag would take our next word.
    fn split_command(&self, args: &[String]) -> (Vec<Flag>, Vec<String>) {
        let (mut flags, operands) = self.split(args);
        flags.pop_if(|flag| {
            matches!(&flag[..], [_, value] if value.contains(' '))
                && args.ends_with(flag)
                && listed(self.texts, &flag[0]).or(listed(self.lists, &flag[0])).is_none()
        });
        (flags, operands)
    }

    /// Whether the agent would refuse the two together, or let one override the other.
    fn clash(&self, one: &Flag, other: &Flag) -> bool {
        let spelling = |flag: &Flag| {
            let known = listed(self.switches, &flag[0]).or(listed(self.texts, &flag[0]));
            known.unwrap_or(name(&flag[0])).to_owned()
        };
        let adds_up = listed(self.lists, &one[0]).or(listed(self.repeats, &one[0])).is_some();
        one == other || !adds_up && spelling(one) == spelling(other)
    }
}

fn name(flag: &str) -> &str {
    flag.split_once('=').map_or(flag, |(name, _)| name)
}

/// All the spellings of `flag`, if it is in `table`.
fn listed(table: &'static str, flag: &str) -> Option<&'static str> {
    table.split_whitespace().find(|spellings| spellings.split(',').any(|each| each == name(flag)))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CommandLine {
    pub(crate) program: PathBuf,
    /// What a runtime is given ahead of the agent's own arguments.
    script: Vec<String>,
    args: Vec<String>,
    pub(crate) env: Vec<(String, String)>,
}

impl CommandLine {
    /// `None` if the process has overwritten it, as some do to set their title.
    pub(crate) fn of(process: Process, is_runtime: bool, directory: &Path) -> Option<Self> {
        let running = process.program();
        let (called, rest) = running.args.split_first()?;
        if !rest.is_empty() && rest.iter().all(String::is_empty) {
            return None;
        }
        let ahead =
            if is_runtime { rest.iter().position(|arg| !arg.starts_with('-'))? + 1 } else { 0 };
        // What was called is often a link, which leads to a newer version after an update.
        let path = process.variable("PATH").unwrap_or_default();
        let program = reveille_os::find_program(called, path.as_ref(), directory);
        let variable = |name: &str| Some((name.to_owned(), process.variable(name)?));
        Some(Self {
            program: program.unwrap_or(running.executable.into()),
            script: rest[..ahead].to_vec(),
            args: rest[ahead..].to_vec(),
            env: HOME_VARIABLES.into_iter().filter_map(variable).collect(),
        })
    }

    /// The arguments that start `agent` again, with no conversation chosen and no first prompt.
    /// Those of `more` follow, unless they clash with the person's own.
    pub(crate) fn args_again(&self, agent: &str, more: &[String]) -> Vec<String> {
        let Some(syntax) = Syntax::of(agent) else { return [&self.script[..], more].concat() };
        let (mut flags, _) = syntax.split_command(&self.args);
        flags.retain(|flag| {
            listed(syntax.resumes, &flag[0]).or(listed(syntax.once, &flag[0])).is_none()
        });
        for flag in syntax.split(more).0 {
            if !flags.iter().any(|own| syntax.clash(own, &flag)) {
                flags.push(flag);
            }
        }
        [self.script.clone(), flags.concat()].concat()
    }

    /// Whether it opens an earlier conversation.
    pub(crate) fn resumes(&self, agent: &str) -> bool {
        Syntax::of(agent).is_some_and(|syntax| {
            let (flags, operands) = syntax.split(&self.args);
            let mut words = flags.iter().map(|flag| &flag[0]).chain(operands.first());
            words.any(|word| listed(syntax.resumes, word).is_some())
        })
    }

    /// Whether it only logs in or out.
    pub(crate) fn logs_in(&self, agent: &str) -> bool {
        Syntax::of(agent).is_some_and(|syntax| {
            let (_, operands) = syntax.split(&self.args);
            operands.first().is_some_and(|word| listed(syntax.logins, word).is_some())
        })
    }

    /// The thread that it has Codex resume, if it names one.
    pub(crate) fn codex_thread(&self) -> Option<String> {
        match &CODEX.split(&self.args).1[..] {
            [command, id, ..] if command == "resume" && crate::codex::is_id(id) => Some(id.clone()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An underscore stands for a space within a word.
    fn words(line: &str) -> Vec<String> {
        line.split_whitespace().map(|word| word.replace('_', " ")).collect()
    }

    fn command(line: &str) -> CommandLine {
        CommandLine { args: words(line), ..CommandLine::default() }
    }

    #[test]
    fn flags_are_kept_without_the_first_prompt_or_the_choice_of_a_conversation() {
        let cases = [
            ("claude", "--allowedTools Bash Bash(git_log) -c", "--allowedTools Bash Bash(git_log)"),
            ("claude", "hello --resume abc --fork-session --model=opus", "--model=opus"),
            ("claude", "-w side --verbose hello", "--verbose"),
            ("claude", "--append-system-prompt -_be_brief", "--append-system-prompt -_be_brief"),
            ("claude", "--new-flag value --new-switch mend_it", "--new-flag value"),
            ("claude", "--new-flag my_value --verbose mend_it", "--new-flag my_value --verbose"),
            ("claude", "--effort high -- --not-a-flag", "--effort high"),
            ("codex", "-c a=1 resume --last --search hello", "-c a=1 --search"),
            ("codex", "-m big -i a.png b.png", "-m big"),
            ("gemini", "-y -i mend_it -r 3 -e one two", "-y -e one two"),
            ("opencode", "app -s id --prompt hello --agent plan", "--agent plan"),
        ];
        for (agent, given, kept) in cases {
            assert_eq!(command(given).args_again(agent, &[]), words(kept), "{agent} {given}");
        }
    }

    #[test]
    fn a_last_value_with_a_space_stays_with_its_flag() {
        let files = ["--append-system-prompt-file", "--system-prompt-file", "--debug-file"];
        for flag in files.into_iter().chain(["--agent"]) {
            let given = format!("{flag} my_role.md");
            let again = command(&given).args_again("claude", &words("--new-flag our_value"));
            assert_eq!(again, words(&format!("{given} --new-flag our_value")));
        }
    }

    #[test]
    fn a_login_is_told_from_a_prompt_or_a_value_that_speaks_of_one() {
        let logs_in = |line| command(line).logs_in("codex");
        let lines = ["-c a=1 login --device-auth", "login_is_broken", "-p login", ""];
        assert_eq!(lines.map(logs_in), [true, false, false, false]);
    }

    #[test]
    fn further_flags_add_to_the_persons_and_never_repeat_or_replace_one() {
        let again = command("-m mine -c a=1 --search")
            .args_again("codex", &words("--model=ours -c a=1 -c b=2 --search --oss"));
        assert_eq!(again, words("-m mine -c a=1 --search -c b=2 --oss"));
    }

    #[test]
    fn a_command_says_whether_it_resumes_and_which_thread() {
        let id = "01a2cdb0-8e2a-7ee0-a692-83050b1658be";
        let lines = [format!("-m big resume {id}"), format!("fork {id}"), "-m resume".to_owned()];
        let read =
            lines.map(|line| (command(&line).resumes("codex"), command(&line).codex_thread()));
        assert_eq!(read, [(true, Some(id.to_owned())), (true, None), (false, None)]);
    }
}
