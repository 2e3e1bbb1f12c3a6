//! Stopping a worker's agent, with or without a bridge. Nothing here writes to disk.

use std::path::Path;
use std::time::Duration;

use reveille_agents::screen::Manifests;
use reveille_os::{Process, end_all_except};

use crate::codex::{Thread, is_shared_server};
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
        end_agent(&location);
        close_pane(dir);
    } else if !Inspector::new(location.tmux(), Manifests::default()).stop_turn(&location) {
        end_agent(&location);
    }
}

/// Closes the pane that was made for the worker in `dir`, with or without an agent in it.
pub fn close_pane(dir: &Path) {
    let Some(location) = Location::load(dir).filter(|location| location.own_session.is_some())
    else {
        return;
    };
    let tmux = location.tmux();
    if let Some(pane) = tmux.snapshot(&location.pane).ok().filter(|pane| location.is(pane)) {
        let root = Process::with_pid(pane.pid).filter(|_| !pane.dead);
        end_all_except(TERM_GRACE, |_| Vec::from_iter(root), is_shared_server);
        tmux.run(&["kill-pane", "-t", &pane.id], "").ok();
    }
}

/// Ends an agent and its tools, and nothing that serves another pane.
pub(crate) fn end_agent(Location { agent, thread, .. }: &Location) {
    let roots =
        |_: &_| agent.iter().copied().chain(thread.iter().flat_map(Thread::tools)).collect();
    end_all_except(TERM_GRACE, roots, is_shared_server);
}

impl Inspector {
    /// Interrupts the agent if it is working. Returns false if it is working still.
    pub(crate) fn stop_turn(&mut self, location: &Location) -> bool {
        let is_working = |inspection: &Inspection| {
            inspection.process.as_ref().is_some_and(|found| Some(found.process) == location.agent)
                && inspection.is_working()
        };
        let inspection = self.look_at(location);
        if !is_working(&inspection) {
            return true;
        }
        self.interrupt(&inspection);
        let has_stopped = |inspection: &Inspection| !is_working(inspection);
        self.inspect_until(&location.pane, INTERRUPT_WITHIN, has_stopped).is_ok()
    }
}
