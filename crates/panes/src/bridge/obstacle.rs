//! Telling the worker what keeps its agent from being spoken to.

use std::time::{Duration, Instant};

use reveille_agents::pane::ToBridge;
use reveille_agents::screen::PaneState;
use reveille_core::Observation;
use reveille_core::observation::{Obstacle, Outcome};

use super::{BUSY_POLL, Bridge, STARTUP, observe};
use crate::Inspection;
use crate::dialog::Dialog;

/// A screen is unreadable for a moment whenever it is drawn.
const REDRAW: Duration = Duration::from_secs(3);
/// A dialog or a draft that lasts this long is more than a half-drawn screen.
const GLIMPSE: Duration = BUSY_POLL.saturating_mul(3);

#[derive(Default)]
pub(super) struct Obstacles {
    /// What seems to be in the way and since when; and what was last reported to be.
    pub(super) seen: Option<(Obstacle, Instant)>,
    pub(super) reported: Option<Obstacle>,
    /// Nothing is typed until it has gone.
    pub(super) dialog: Dialog,
    /// The shell is not known to be at an empty prompt, so the relaunch has not been typed.
    pub(super) shell_in_use: bool,
}

impl Bridge {
    fn find_obstacle(&self, inspection: &Inspection) -> Option<(Obstacle, String, Duration)> {
        let is_starting =
            !self.ready && self.started.elapsed() < STARTUP && inspection.reading.rule != "tmux";
        let evidence = inspection.evidence();
        if self.obstacles.shell_in_use {
            let detail = "the agent cannot be started while its pane's shell is not at an empty \
                          prompt; finish or clear what is there, or start the agent yourself";
            return Some((Obstacle::Person, detail.to_owned(), REDRAW));
        }
        if self.obstacles.dialog == Dialog::Stays {
            let detail = format!("its pane shows a dialog that could not be left: {evidence}");
            return Some((Obstacle::Dialog, detail, Duration::ZERO));
        }
        match inspection.reading.state {
            PaneState::NeedsInput => {
                Some((Obstacle::Dialog, format!("its pane shows a dialog: {evidence}"), GLIMPSE))
            }
            PaneState::Unknown | PaneState::DeadShell | PaneState::Absent | PaneState::Dead => {
                let detail = format!("its pane cannot be read: {evidence}");
                (!is_starting).then_some((Obstacle::Unreadable, detail, REDRAW))
            }
            PaneState::Idle
            | PaneState::Working
            | PaneState::RateLimited
            | PaneState::AuthDead
            | PaneState::ContextFull => {
                let doing = inspection.person().filter(|_| !self.tracker.is_busy())?;
                let patience = if inspection.has_our_text_unsent() { REDRAW } else { GLIMPSE };
                Some((Obstacle::Person, doing.to_owned(), patience))
            }
        }
    }

    pub(super) fn report_obstacle(&mut self, inspection: &Inspection) {
        let is_readable = inspection.reading.state != PaneState::Unknown;
        if is_readable && inspection.reading.dismiss.is_empty() {
            self.obstacles.dialog = Dialog::Gone;
        }
        let found = self.find_obstacle(inspection);
        let kind = found.as_ref().map(|(kind, ..)| *kind);
        let same = self.obstacles.seen.filter(|(seen, _)| Some(*seen) == kind);
        let since = same.map_or_else(Instant::now, |(_, since)| since);
        self.obstacles.seen = kind.map(|kind| (kind, since));
        if found.as_ref().is_none_or(|(.., patience)| since.elapsed() >= *patience) {
            self.tell_worker(found.map(|(kind, detail, _)| (kind, detail)));
        }
        // What cannot be typed is handed back, so that its task can go to another worker.
        if self.obstacles.reported.is_some()
            && !self.tracker.is_busy()
            && !self.pending.is_empty()
            && self.pending.iter().all(|message| matches!(message, ToBridge::Say(_)))
        {
            self.drop_pending();
            self.finish(Outcome::Interrupted);
        }
    }

    /// Reports a person without waiting to see whether they stay. It is for just before the worker
    /// is told that its agent is free, when it would at once claim a task or start a heal.
    pub(super) fn report_person(&mut self, inspection: &Inspection) {
        if let Some(doing) = inspection.person().filter(|_| !inspection.has_our_text_unsent()) {
            self.tell_worker(Some((Obstacle::Person, doing.to_owned())));
        }
    }

    fn tell_worker(&mut self, found: Option<(Obstacle, String)>) {
        let kind = found.as_ref().map(|(kind, _)| *kind);
        if std::mem::replace(&mut self.obstacles.reported, kind) != kind {
            observe(Observation::Obstructed(found));
        }
    }
}
