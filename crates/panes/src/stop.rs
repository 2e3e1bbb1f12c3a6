//! Stopping a worker's agent when there is no bridge to do it. Nothing here writes to disk.

use std::path::Path;
use std::time::Duration;

use reveille_agents::screen::Manifests;
use reveille_os::{Process, end_all};

use crate::{Inspection, Inspector, Location};

/// How long a process has between being asked to end and being killed.
const TERM_GRACE: Duration = Duration::from_secs(3);
/// How long an adopted agent has to act on its interrupt keys.
const INTERRUPT_WITHIN: Duration = Duration::from_secs(5);

/// Stops whatever the agent of the worker in `dir` is doing. It does nothing for a worker with no pane.
///
/// A pane that Reveille made is closed. An adopted agent belongs to its user, so it is only
/// interrupted, and is ended only if its screen shows that it is still working after that.
pub fn stop_agent(dir: &Path) {
    let Some(location) = Location::load(dir) else { return };
    if location.own_session.is_some() {
        // This comes first because it works even if tmux does not answer.
        location.agent.into_iter().for_each(end_process);
        close_pane(dir);
    } else {
        Inspector::new(location.tmux(), Manifests::default()).stop_turn(&location);
    }
}

/// Closes the pane that was made for the worker in `dir`, with or without an agent in it.
pub fn close_pane(dir: &Path) {
    let Some(location) = Location::load(dir) else { return };
    let tmux = location.tmux();
    if let Some(Ok(pane)) = location.own_session.map(|session| tmux.snapshot(&session)) {
        Process::with_pid(pane.pid).filter(|_| !pane.dead).into_iter().for_each(end_process);
        tmux.run(&["kill-pane", "-t", &pane.id], "").ok();
    }
}

/// Ends a process and all that descend from it.
pub(crate) fn end_process(process: Process) {
    end_all(TERM_GRACE, |_| vec![process]);
}

impl Inspector {
    /// Stops the turn of an adopted agent. The pane is left alone if another program is there now.
    pub(crate) fn stop_turn(&mut self, Location { pane, agent, .. }: &Location) {
        let Some(agent) = *agent else { return };
        let is_working = |inspection: &Inspection| {
            inspection.process.as_ref().is_some_and(|found| found.process == agent)
                && inspection.is_working()
        };
        let inspection = self.look(pane);
        if is_working(&inspection) {
            self.interrupt(&inspection);
            if self
                .inspect_until(pane, INTERRUPT_WITHIN, |inspection| !is_working(inspection))
                .is_err()
            {
                end_process(agent);
            }
        }
    }
}
