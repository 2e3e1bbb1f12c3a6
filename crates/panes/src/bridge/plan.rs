//! What is run to start an agent in a pane: its program, its arguments and its environment.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use reveille_core::text::shell_word;
use reveille_sandbox::{Confinement, KEEP_VERB};
use serde::{Deserialize, Serialize};

use super::settings::{Settings, last_value};
use super::{Bridge, Error, write_json};
use crate::command_line::CommandLine;
use crate::records;

/// It leaves the alternate screen, and tmux moves what was on the usual one into its history.
const CLEAR_SCREEN: &[u8] = b"\x1b[?1049l\x1b[H\x1b[2J";
/// The commands of ours that an agent runs.
const VERBS: [&str; 6] = ["done", "fail", "ask", "propose", "tell", "post"];
/// The pane's own, which the bridge's must not replace.
const TERMINAL_VARIABLES: [&str; 5] =
    ["TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX_PANE", "PWD"];

/// A command and its secrets. It goes by a private file, so that neither `ps` nor tmux sees them.
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    program: PathBuf,
    args: Vec<String>,
    env: Vec<(OsString, OsString)>,
    /// Those of the pane's own variables that are taken out.
    #[serde(default)]
    withheld: Vec<String>,
    /// Goes ahead of the pane's own PATH.
    bin: PathBuf,
    directory: PathBuf,
}

/// In a worker's directory: the file that Claude Code's hooks add to, its settings, and its role.
pub fn claude_files(dir: &Path) -> [PathBuf; 3] {
    ["hooks", "settings.json", "role"].map(|name| dir.join(name))
}

/// Becomes the agent. Returns only if that fails.
pub fn exec_plan(path: &Path) -> io::Error {
    let read = || Ok(serde_json::from_slice::<Plan>(&std::fs::read(path)?)?);
    let Plan { program, args, env, withheld, bin, directory } =
        match read().and_then(|plan| std::fs::remove_file(path).map(|()| plan)) {
            Ok(plan) => plan,
            Err(error) => return error,
        };
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([bin].into_iter().chain(std::env::split_paths(&inherited)))
        .unwrap_or(inherited);
    // A killed agent leaves its input box on show, which would be read as that of this one.
    io::stdout().write_all(CLEAR_SCREEN).and_then(|()| io::stdout().flush()).ok();
    let mut command = Command::new(&program);
    withheld.iter().for_each(|name| _ = command.env_remove(name));
    let error = command.args(args).env("PATH", path).envs(env).current_dir(directory).exec();
    io::Error::new(error.kind(), format!("{}: {error}", program.display()))
}

impl Bridge {
    /// The config's `relaunch` comes first, then the command that a person gave, then the config's own.
    pub(super) fn plan(&self, from_shell: bool) -> Result<Plan, Error> {
        let directory = self.location.directory.as_ref().filter(|_| self.is_adopted());
        let directory = directory
            .map_or_else(std::env::current_dir, |dir| Ok(dir.into()))
            .map_err(Error::Workdir)?;
        let (mut program, mut args) = match (self.custom_relaunch(), self.persons_command()) {
            (Some(line), _) => ("/bin/sh".into(), vec!["-c".to_owned(), line]),
            (None, Some(command)) => (command.program.clone(), self.args_after(command)),
            (None, None) => {
                let own = &self.launcher.args;
                let flags = self.setup.flags.iter().filter(|flag| !own.contains(flag));
                let args = own.iter().chain(flags).chain(&self.setup.tool_args).cloned();
                (self.launcher.program.clone(), args.chain(self.resume_args()).collect())
            }
        };
        if self.adds_hooks() {
            args.extend(self.claude_args(&args, &directory)?);
        }
        let bin = Path::new(&self.setup.reveille).with_file_name("");
        let (mut env, withheld) = (self.environment(from_shell), self.launcher.withheld.clone());
        if let Some(confinement) = &self.launcher.confinement {
            env.push((Confinement::VARIABLE.into(), confinement.into()));
            args.splice(..0, [KEEP_VERB.to_owned(), program.display().to_string()]);
            program = self.setup.reveille.as_str().into();
        }
        Ok(Plan { program, args, env, withheld, bin, directory })
    }

    pub(super) fn adds_hooks(&self) -> bool {
        self.setup.agent.as_str() == "claude" && self.custom_relaunch().is_none()
    }

    /// The conversation to resume, if there is one that can be.
    pub(super) fn resumed(&self) -> Option<&str> {
        let wanted = self.setup.resume.as_ref()?.as_str();
        match (self.setup.agent.as_str(), &self.location.thread) {
            // Claude Code exits if it is asked for a conversation that it has not saved.
            ("claude", _) if !self.is_adopted() => {
                let dir = records::config_dir(|name| std::env::var(name).ok());
                dir.is_none_or(|dir| records::find_transcript(&dir, wanted).is_some())
                    .then_some(wanted)
            }
            // Beside a person's other panes, the latest thread may be any of theirs.
            (_, Some(thread)) if self.is_adopted() => thread.id.as_deref(),
            (_, _) => Some(wanted),
        }
    }

    fn resume_args(&self) -> Vec<String> {
        let Some(id) = self.resumed() else { return Vec::new() };
        let spell = |arg: &String| match arg.as_str() {
            "--last" if crate::codex::is_id(id) => id.to_owned(),
            _ => arg.replace("{conversation}", id),
        };
        self.manifest.resume.iter().map(spell).collect()
    }

    fn custom_relaunch(&self) -> Option<String> {
        let (line, conversation) = (self.launcher.relaunch.as_ref()?, self.resumed());
        (conversation.is_some()
            || !line.contains("{conversation}") && self.location.agent.is_some())
        .then(|| line.replace("{conversation}", &shell_word(conversation.unwrap_or_default())))
    }

    /// A `command` in the config, such as a wrapper, is the user's word on how to start the agent.
    fn persons_command(&self) -> Option<&CommandLine> {
        let is_plain =
            self.launcher.program.file_stem().is_some_and(|name| name == self.setup.agent.as_str());
        self.location.command.as_ref().filter(|_| self.is_adopted() && is_plain)
    }

    fn args_after(&self, command: &CommandLine) -> Vec<String> {
        // Our flags would make Codex leave its shared server, which still has its thread locked.
        let ours = if self.location.thread.is_some() { &[][..] } else { &self.setup.tool_args };
        let more = [&self.launcher.args[..], ours].concat();
        [command.args_again(self.setup.agent.as_str(), &more), self.resume_args()].concat()
    }

    /// An adopted pane's shell has an environment of its own, to which only the config adds.
    fn environment(&self, from_shell: bool) -> Vec<(OsString, OsString)> {
        let withheld = &self.inspector.tmux.withheld;
        let passed = |name: &str| {
            let configured = self.launcher.variables.iter().any(|each| each == name)
                || ["REVEILLE_HOME", "REVEILLE_PORT", "REVEILLE_PORTS"].contains(&name);
            configured
                || !from_shell
                    && !TERMINAL_VARIABLES.contains(&name)
                    && !withheld.iter().any(|each| each == name)
        };
        let persons = self.persons_command().into_iter().flat_map(|command| &command.env);
        let added =
            persons.chain(&self.setup.tool_env).map(|(name, value)| (name.into(), value.into()));
        std::env::vars_os()
            .filter(|(name, _)| name.to_str().is_some_and(passed))
            .chain(added)
            .collect()
    }

    /// Hooks and a role, in files of our own. The user's files are not touched.
    fn claude_args(&self, given: &[String], workdir: &Path) -> Result<[String; 3], Error> {
        let [hooks, settings, role] = claude_files(&self.dir);
        let command = format!("{{ cat; echo; }} >> {}", shell_word(&hooks.to_string_lossy()));
        write_json(&settings, &Settings::from_args(given, workdir)?.with_hooks(&command))?;
        // Here too only the last counts, so our file must begin with the user's.
        let theirs = last_value(given, "--append-system-prompt-file")
            .map(|file| std::fs::read_to_string(workdir.join(file)).map(|text| text + "\n\n"));
        let roles = theirs.transpose().map_err(Error::Role)?.unwrap_or_default() + &self.setup.role;
        for (path, text) in [(&role, roles.as_str()), (&hooks, "")] {
            std::fs::write(path, text)
                .map_err(|source| Error::Write { path: path.clone(), source })?;
        }
        // A conversation that was adopted has been told to run these by their full path.
        let commands =
            VERBS.map(|verb| format!("Bash({} {verb}:*)", shell_word(&self.setup.reveille)));
        Ok([
            format!("--allowedTools={}", commands.join(",")),
            format!("--settings={}", settings.display()),
            format!("--append-system-prompt-file={}", role.display()),
        ])
    }

    pub(super) fn settings_path(&self) -> PathBuf {
        let [_, settings, _] = claude_files(&self.dir);
        settings
    }

    pub(super) fn hooks_path(&self) -> PathBuf {
        let [hooks, ..] = claude_files(&self.dir);
        hooks
    }

    pub(super) fn plan_path(&self) -> PathBuf {
        self.dir.join("plan.json")
    }
}
