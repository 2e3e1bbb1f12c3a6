//! Finding the worker's pane, and making sure that it is no other's.

use std::fs::File;

use reveille_agents::screen::PaneState;
use reveille_os::Process;

use super::{Bridge, Error};
use crate::location::{own_session, target};
use crate::tmux::Snapshot;
use crate::{Inspection, Location};

impl Bridge {
    /// Looks at the pane that is known. If that has gone, what the config names takes its place only
    /// if it is a new pane, in which a person has started the agent again.
    pub(super) fn find_pane(&mut self) -> Result<Inspection, Error> {
        let was_found = self.location.found_under.is_some();
        let known = was_found.then(|| self.look());
        let is_lost =
            |known: &Inspection| matches!(known.reading.state, PaneState::Absent | PaneState::Dead);
        let (inspection, is_at_target) = match known {
            None => (self.inspector.look(&target(&self.setup)), true),
            Some(known) if is_lost(&known) => {
                self.note_end(&known);
                self.successor().map_or((known, false), |successor| (successor, true))
            }
            Some(known) => (known, false),
        };
        if let Some(pane) = &inspection.pane {
            if is_at_target {
                self.location.session = Some(pane.session_number());
            }
            self.claim(pane)?;
        }
        Ok(inspection)
    }

    /// Any pane that is there by now may have been there before the end. A dead one still has its place.
    fn note_end(&mut self, known: &Inspection) {
        if known.reading.state == PaneState::Absent && self.location.newest_at_end.is_none() {
            self.location.newest_at_end = self.inspector.tmux.newest_pane().ok();
            self.save();
        }
    }

    fn successor(&mut self) -> Option<Inspection> {
        let named = self.inspector.look(&target(&self.setup));
        let pane = named.pane.as_ref()?;
        let is_successor = named.agent.as_deref() == Some(self.setup.agent.as_str())
            && self.location.is_succeeded_by(pane)
            && self.rival_for(pane).is_none();
        is_successor.then_some(named)
    }

    /// The other worker that has this pane.
    fn rival_for(&self, pane: &Snapshot) -> Option<String> {
        let (dir, _) = Location::all(self.dir.parent()?).find(|(dir, other)| {
            *dir != self.dir && other.is(pane) && other.bridge.is_some_and(Process::is_alive)
        })?;
        Some(dir.file_name()?.to_string_lossy().into_owned())
    }

    pub(super) fn claim(&mut self, pane: &Snapshot) -> Result<(), Error> {
        if self.location.is(pane) && self.location.bridge.is_some() {
            return Ok(());
        }
        // Bridges start together, so they take turns at looking for a rival and saving their claim.
        let workers = self.dir.parent().and_then(|workers| File::open(workers).ok());
        let _turn = workers.inspect(|workers| _ = workers.lock());
        if let Some(worker) = self.rival_for(pane) {
            return Err(Error::Taken { pane: target(&self.setup), worker });
        }
        let location = &mut self.location;
        (location.pane, location.server) = (pane.id.clone(), pane.server);
        (location.bridge, location.newest_neighbour) = (Process::current(), pane.newest_on_server);
        location.newest_at_end = None;
        location.found_under = Some(self.setup.pane.clone());
        location.save(&self.dir)
    }

    pub(super) fn note_neighbours(&mut self, inspection: &Inspection) {
        if let Some(pane) = &inspection.pane
            && pane.newest_on_server > self.location.newest_neighbour
        {
            self.location.newest_neighbour = pane.newest_on_server;
            self.save();
        }
    }

    /// Runs `command` in a new pane of the worker's own session, which a person may have kept open.
    pub(super) fn make_pane(&mut self, command: &[&str]) -> Result<(), Error> {
        let (tmux, session) = (&self.inspector.tmux, own_session(&self.setup));
        let window = format!("={session}:");
        let place = match tmux.snapshot(&session) {
            Ok(_) => vec!["new-window", "-t", &window],
            Err(_) => vec!["new-session", "-d", "-x", "160", "-y", "50", "-s", &session],
        };
        let keep = [";", "set-option", "-p", "-t", &window, "remain-on-exit", "on"];
        let id =
            tmux.run(&[&place[..], &["-P", "-F", "#{pane_id}"], command, &keep].concat(), "")?;
        let pane = tmux.snapshot(id.trim())?;
        if !self.is_adopted() {
            self.location.session = Some(pane.session_number());
        }
        self.claim(&pane)
    }
}
