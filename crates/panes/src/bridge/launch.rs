//! Getting an agent into the pane: the one that is there, or else a new one.

use std::path::Path;
use std::time::{Duration, Instant};

use reveille_agents::screen::PaneState;
use reveille_core::Observation;
use reveille_core::observation::{Exit, Remains};
use reveille_core::text::shell_word;
use reveille_os::Process;

use super::{Bridge, Ending, Error, observe, write_json};
use crate::Inspection;
use crate::codex::Thread;
use crate::command_line::CommandLine;
use crate::tmux::Snapshot;

/// How long a shell must have been alone before it is not just a wrapper on its way to the agent.
const SHELL_SETTLES: Duration = Duration::from_millis(700);
const APPEAR_WITHIN: Duration = Duration::from_secs(20);

impl Bridge {
    /// One step towards having an agent. Returns how that ends, if there is not going to be one.
    pub(super) fn find_or_start_agent(
        &mut self,
        inspection: &Inspection,
    ) -> Result<Option<Ending>, Error> {
        let state = inspection.reading.state;
        self.obstacles.shell_in_use = false;
        let found = inspection.process.as_ref().filter(|_| inspection.agent.is_some());
        match (found, &inspection.pane, self.launched_at) {
            // A program has its name a moment before its arguments and its environment can be read.
            (Some(found), _, _)
                if found.process.program().args.is_empty()
                    && self.started.elapsed() < APPEAR_WITHIN => {}
            (Some(found), Some(pane), _) => self.take_agent(found.process, pane, inspection)?,
            (_, _, Some(since)) => {
                let is_back_at_shell = inspection.is_at_shell()
                    && since.elapsed() > APPEAR_WITHIN / 4
                    && !self.plan_path().exists();
                let is_late = since.elapsed() > APPEAR_WITHIN && state != PaneState::Unknown;
                if matches!(state, PaneState::Dead | PaneState::Absent)
                    || is_back_at_shell
                    || is_late
                {
                    // It holds secrets, and a shell that gets to the command late must start nothing.
                    std::fs::remove_file(self.plan_path()).ok();
                    return Ok(Some(self.departure()));
                }
            }
            // The last agent is out of sight, as when tmux has lost its socket, and must not be joined.
            (_, _, None) if self.location.agent.is_some_and(Process::is_alive) => {}
            (_, None, None) if state != PaneState::Absent => {}
            (_, None, None) if self.is_adopted() && self.location.found_under.is_none() => {
                let last_words =
                    format!("there is no pane {}: {}", self.location.pane, inspection.evidence());
                return Ok(Some(Ending::Vacated {
                    exit: Exit::Left(Remains::Nothing),
                    last_words,
                }));
            }
            (_, None, None) => self.start(None)?,
            (None, Some(pane), None) if pane.dead => self.start(Some(pane))?,
            (None, Some(pane), None) => {
                if inspection.is_at_shell() && self.started.elapsed() > SHELL_SETTLES {
                    match self.inspector.shell_line(inspection) {
                        Some(line) if line.is_fresh(self.location.prompt.as_ref()) => {
                            self.start(Some(pane))?
                        }
                        Some(_) | None => self.obstacles.shell_in_use = true,
                    }
                }
            }
        }
        Ok(None)
    }

    fn take_agent(
        &mut self,
        agent: Process,
        pane: &Snapshot,
        inspection: &Inspection,
    ) -> Result<(), Error> {
        if self.launcher.needs_sandbox
            && agent.variable(reveille_sandbox::INSIDE_VARIABLE).is_none()
        {
            return Err(Error::Unconfined { pane: pane.id.clone() });
        }
        if self.location.agent != Some(agent) {
            self.meet_new_agent(agent, pane, inspection);
        }
        let location = &mut self.location;
        (location.agent, location.token) = (Some(agent), Some(self.token.clone()));
        if !location.is_unproven || location.directory.is_none() {
            location.directory = Some(pane.directory.clone());
        }
        location.address = agent.variable("TMUX").zip(agent.variable("TMUX_PANE"));
        // If an earlier bridge met it, that one may have been of a release that kept neither of these.
        if self.launched_at.is_none() && location.command.is_none() && location.hooked.is_none() {
            self.location.command = self.command_of(agent, pane, inspection);
        }
        if self.location.thread.is_none() {
            self.location.thread = self.thread_of(agent, inspection);
        }
        self.location.save(&self.dir)?;
        // If the agent is all that the pane runs, its exit must leave the pane for the next one.
        let keep = ["set-option", "-p", "-t", &pane.id, "remain-on-exit", "on"];
        self.inspector.tmux.run(&keep, "").ok();
        (self.has_agent, self.started) = (true, Instant::now());
        observe(Observation::Started { pid: agent.pid });
        Ok(())
    }

    /// One that we started carries on from the last. One that a person started is theirs.
    fn meet_new_agent(&mut self, agent: Process, pane: &Snapshot, inspection: &Inspection) {
        // The bridge that started it may have died before it appeared.
        let our_settings = format!("--settings={}", self.settings_path().display());
        let has_our_hooks = agent.program().args.contains(&our_settings);
        let is_ours = self.launched_at.is_some() || has_our_hooks;
        self.location.is_unproven = !is_ours;
        if is_ours {
            self.location.hooked = self.adds_hooks().then_some(agent);
            self.is_resuming = self.resumed().is_some();
            if !self.is_resuming {
                self.location.thread = None;
            }
        } else {
            let command = self.command_of(agent, pane, inspection);
            self.is_resuming =
                command.as_ref().is_some_and(|its| its.resumes(self.setup.agent.as_str()));
            self.location.hooked = None;
        }
    }

    /// Whether the agent's program is there to be spoken to, and not for a chore such as logging in.
    pub(super) fn shows_conversation(&self, inspection: &Inspection) -> bool {
        let (Some(name), Some(found)) = (&inspection.agent, &inspection.process) else {
            return false;
        };
        // The box on show may be one that a killed agent has left.
        let is_runtime = self.inspector.manifests.is_runtime(&found.comm);
        let command = || CommandLine::of(found.process, is_runtime, Path::new("/"));
        inspection.reading.typed.is_some() && !command().is_some_and(|its| its.logs_in(name))
    }

    /// What was kept of the last agent gives way to a person's own, once that proves to be one.
    pub(super) fn note_persons_agent(&mut self, inspection: &Inspection) {
        if self.location.is_unproven
            && self.shows_conversation(inspection)
            && let (Some(agent), Some(pane)) = (self.location.agent, &inspection.pane)
        {
            self.location.command = self.command_of(agent, pane, inspection);
            self.location.thread = self.thread_of(agent, inspection);
            self.location.directory = Some(pane.directory.clone());
            (self.location.draft, self.location.is_unproven) = (None, false);
            self.save();
        }
    }

    fn thread_of(&self, agent: Process, inspection: &Inspection) -> Option<Thread> {
        let named = self.location.command.as_ref().and_then(CommandLine::codex_thread);
        Thread::of(agent, named.filter(|_| self.launched_at.is_none()))
            .filter(|_| inspection.agent.as_deref() == Some("codex"))
    }

    fn command_of(
        &self,
        agent: Process,
        pane: &Snapshot,
        inspection: &Inspection,
    ) -> Option<CommandLine> {
        let is_runtime = self.inspector.manifests.is_runtime(&agent.program().name);
        CommandLine::of(agent, is_runtime, Path::new(&pane.directory)).filter(|_| {
            self.is_adopted() && inspection.agent.as_deref() == Some(self.setup.agent.as_str())
        })
    }

    /// In a new pane, in a dead one, or from the shell that has the user's environment.
    fn start(&mut self, pane: Option<&Snapshot>) -> Result<(), Error> {
        if self.location.directory.is_none() {
            self.location.directory =
                pane.map(|pane| pane.directory.clone()).filter(|dir| !dir.is_empty());
        }
        // The last agent may have been a Codex that was still there after the config named another.
        self.location.thread.take_if(|_| self.setup.agent.as_str() != "codex");
        write_json(&self.plan_path(), &self.plan(pane.is_some_and(|pane| !pane.dead))?)?;
        let (reveille, path) =
            (self.setup.reveille.clone(), self.plan_path().display().to_string());
        let (command, tmux) = ([reveille.as_str(), "pane", "exec", &path], &self.inspector.tmux);
        match pane {
            None => self.make_pane(&command)?,
            Some(Snapshot { id, dead: true, .. }) => {
                tmux.run(&[&["respawn-pane", "-t", id], &command[..]].concat(), "")?;
            }
            // A key that was pressed since the line was read must not become part of the command.
            // The space keeps that out of the shell's history.
            Some(Snapshot { id, dead: false, .. }) => {
                tmux.press(id, "C-u")?;
                tmux.insert(id, &format!(" {}\r", command.map(shell_word).join(" ")), false)?;
            }
        }
        self.launched_at = Some(Instant::now());
        Ok(())
    }
}
