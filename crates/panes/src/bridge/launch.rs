//! Getting an agent into the pane: the one that is there, or else a new one.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use reveille_agents::screen::PaneState;
use reveille_core::Observation;
use reveille_core::observation::Exit;
use reveille_core::text::shell_word;
use serde::{Deserialize, Serialize};

use super::settings::Settings;
use super::{Bridge, Error, observe, write_json};
use crate::location::own_session;
use crate::{Inspection, records};

/// How long a shell must have been alone before it is not just a wrapper on its way to the agent.
const SHELL_SETTLES: Duration = Duration::from_millis(700);
const APPEAR_WITHIN: Duration = Duration::from_secs(20);
/// The pane's own, which the bridge's must not replace.
const TERMINAL_VARIABLES: [&str; 5] =
    ["TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX_PANE", "PWD"];

/// A command and its secrets. It goes by a private file, so that neither `ps` nor tmux sees them.
#[derive(Serialize, Deserialize)]
struct Plan {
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
    let mut command = Command::new(&program);
    withheld.iter().for_each(|name| _ = command.env_remove(name));
    let error = command.args(args).env("PATH", path).envs(env).current_dir(directory).exec();
    io::Error::new(error.kind(), format!("{}: {error}", program.display()))
}

/// A launch that has been started: when, and whether with our hooks.
pub(super) type Launched = Option<(Instant, bool)>;

impl Bridge {
    /// One step towards having an agent. Returns the bridge's end if there is not going to be one.
    pub(super) fn find_or_start_agent(
        &mut self,
        inspection: &Inspection,
        launched: &mut Launched,
    ) -> Result<Option<Exit>, Error> {
        let own = self.location.pane == own_session(&self.setup);
        if let (Some(found), Some(pane)) =
            (inspection.process.as_ref().filter(|_| inspection.agent.is_some()), &inspection.pane)
        {
            let agent = found.process;
            self.location.hooked = if launched.is_some_and(|(_, hooked)| hooked) {
                Some(agent)
            } else {
                self.location.hooked.filter(|old| *old == agent)
            };
            (self.location.agent, self.location.pane) = (Some(agent), pane.id.clone());
            (self.location.found_under, self.location.directory) =
                (Some(self.setup.pane.clone()), Some(pane.directory.clone()));
            self.location.address = agent.variable("TMUX").zip(agent.variable("TMUX_PANE"));
            self.location.save(&self.dir)?;
            // If the agent is all that the pane runs, its exit must leave the pane for the next one.
            self.inspector
                .tmux
                .run(&["set-option", "-p", "-t", &pane.id, "remain-on-exit", "on"], "")
                .ok();
            self.started = Instant::now();
            observe(Observation::Started { pid: agent.pid });
            return Ok(None);
        }
        if let Some((since, _)) = launched {
            let back_at_shell = inspection.reading.state == PaneState::DeadShell
                && since.elapsed() > APPEAR_WITHIN / 4
                && !self.plan_path().exists();
            let ended = matches!(inspection.reading.state, PaneState::Dead | PaneState::Absent)
                || back_at_shell;
            let late =
                since.elapsed() > APPEAR_WITHIN && inspection.reading.state != PaneState::Unknown;
            return Ok((ended || late).then(|| self.exit()));
        }
        let Some(pane) = &inspection.pane else {
            return match inspection.reading.state {
                PaneState::Absent if own => self.start(None, launched).map(|()| None),
                PaneState::Absent if self.location.found_under.is_some() => {
                    self.location.pane = own_session(&self.setup);
                    Ok(None)
                }
                PaneState::Absent => {
                    eprintln!("there is no pane {}: {}", self.location.pane, inspection.evidence());
                    Ok(Some(self.exit()))
                }
                _ => Ok(None),
            };
        };
        let at_shell = inspection.reading.state == PaneState::DeadShell
            && self.started.elapsed() > SHELL_SETTLES
            && !pane.diverted;
        if pane.dead || at_shell {
            self.location.directory = self
                .location
                .directory
                .take()
                .or(Some(pane.directory.clone()).filter(|dir| !dir.is_empty()));
            self.start(Some((&pane.id, pane.dead)), launched)?;
        }
        Ok(None)
    }

    /// In a new session, in a dead pane, or from the shell that has the user's environment.
    fn start(&mut self, pane: Option<(&str, bool)>, launched: &mut Launched) -> Result<(), Error> {
        let (plan, hooked) = self.plan(pane.is_some_and(|(_, dead)| !dead))?;
        let path = self.plan_path();
        write_json(&path, &plan)?;
        let (path, tmux) = (path.display().to_string(), &self.inspector.tmux);
        let command = [self.setup.reveille.as_str(), "pane", "exec", &path];
        let started = match pane {
            None => {
                let session =
                    ["new-session", "-d", "-x", "160", "-y", "50", "-s", &self.location.pane];
                tmux.run(
                    &[&session[..], &command, &[";", "set-option", "-p", "remain-on-exit", "on"]]
                        .concat(),
                    "",
                )
                .map(drop)
            }
            Some((pane, true)) => {
                tmux.run(&[&["respawn-pane", "-t", pane], &command[..]].concat(), "").map(drop)
            }
            // Whatever was left on the shell's line is cleared first. The space keeps this out of its history.
            Some((pane, false)) => tmux.press(pane, "C-u").and_then(|()| {
                tmux.insert(pane, &format!(" {}\r", command.map(shell_word).join(" ")), false)
            }),
        };
        *launched = Some((Instant::now(), hooked));
        Ok(started?)
    }

    fn plan(&self, from_shell: bool) -> Result<(Plan, bool), Error> {
        let is_claude = self.setup.agent.as_str() == "claude";
        // Claude Code exits if it is asked for a conversation that it has not saved.
        let saved = |id: &&str| {
            !is_claude
                || records::config_dir(|name| std::env::var(name).ok()).is_none_or(|dir| {
                    records::find_transcript(&dir, id).is_some() || self.setup.pane.target.is_some()
                })
        };
        let conversation = self.setup.resume.as_ref().map(|id| id.as_str()).filter(saved);
        let custom = self.launcher.relaunch.as_ref().filter(|line| {
            conversation.is_some()
                || !line.contains("{conversation}") && self.location.found_under.is_some()
        });
        let (program, mut args) = match custom {
            Some(line) => (
                "/bin/sh".into(),
                vec![
                    "-c".to_owned(),
                    line.replace("{conversation}", &shell_word(conversation.unwrap_or_default())),
                ],
            ),
            None => {
                let resume = conversation.iter().flat_map(|id| {
                    self.manifest.resume.iter().map(move |arg| arg.replace("{conversation}", id))
                });
                let own = &self.launcher.args;
                let flags = self.setup.flags.iter().filter(|flag| !own.contains(flag));
                let args = own.iter().chain(flags).chain(&self.setup.tool_args).cloned();
                (self.launcher.program.clone(), args.chain(resume).collect())
            }
        };
        let inherited =
            self.location.directory.as_ref().filter(|_| self.setup.pane.target.is_some());
        let directory = inherited
            .map_or_else(std::env::current_dir, |dir| Ok(dir.into()))
            .map_err(Error::Workdir)?;
        let hooked = is_claude && custom.is_none();
        if hooked {
            args.extend(self.claude_args(&directory)?);
        }
        // An adopted pane's shell has an environment of its own, to which only the config adds.
        let withheld = &self.inspector.tmux.withheld;
        let passed = |name: &str| {
            let configured = self.launcher.variables.iter().any(|each| each == name)
                || ["REVEILLE_HOME", "REVEILLE_PORT", "REVEILLE_PORTS"].contains(&name);
            configured
                || !from_shell
                    && !TERMINAL_VARIABLES.contains(&name)
                    && !withheld.iter().any(|each| each == name)
        };
        let tool_env = self.setup.tool_env.iter().map(|(name, value)| (name.into(), value.into()));
        let env = std::env::vars_os()
            .filter(|(name, _)| name.to_str().is_some_and(passed))
            .chain(tool_env)
            .collect();
        let bin = Path::new(&self.setup.reveille).with_file_name("");
        Ok((
            Plan { program, args, env, withheld: self.launcher.withheld.clone(), bin, directory },
            hooked,
        ))
    }

    /// Hooks and a role, in files of our own. The user's files are not touched.
    fn claude_args(&self, workdir: &Path) -> Result<[String; 2], Error> {
        let [hooks, settings, role] =
            [self.hooks_path(), self.dir.join("settings.json"), self.dir.join("role")];
        let command = format!("{{ cat; echo; }} >> {}", shell_word(&hooks.to_string_lossy()));
        write_json(
            &settings,
            &Settings::from_args(&self.launcher.args, workdir)?.with_hooks(&command),
        )?;
        for (path, text) in [(&role, self.setup.role.as_str()), (&hooks, "")] {
            std::fs::write(path, text)
                .map_err(|source| Error::Write { path: path.clone(), source })?;
        }
        Ok([
            format!("--settings={}", settings.display()),
            format!("--append-system-prompt-file={}", role.display()),
        ])
    }

    pub(super) fn hooks_path(&self) -> PathBuf {
        self.dir.join("hooks")
    }

    fn plan_path(&self) -> PathBuf {
        self.dir.join("plan.json")
    }
}
