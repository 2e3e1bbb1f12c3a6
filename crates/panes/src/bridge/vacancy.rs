//! A pane whose agent has gone: keeping what the next one needs, and watching for a person's own.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use reveille_agents::pane::FromBridge;
use reveille_agents::screen::PaneState;
use reveille_core::Observation;
use reveille_core::observation::{Exit, Remains};
use reveille_core::transcript::Speaker;

use super::{BUSY_POLL, Bridge, Ending, Wake, emit, observe};
use crate::Inspection;

const PROMPT_WITHIN: Duration = Duration::from_secs(4);
const VACANT_POLL: Duration = Duration::from_secs(2);

impl Bridge {
    /// Remembers what a person is typing, in case the agent goes before they send it.
    pub(super) fn note_draft(&mut self, inspection: &Inspection) {
        let Some(typed) = inspection.reading.typed.as_ref().filter(|_| self.ready) else { return };
        // A command is how a person quits the agent, and the last thing that its box shows.
        let is_command = typed.starts_with('/') || ["exit", "quit"].contains(&typed.as_str());
        let is_draft = !typed.is_empty() && !is_command && !inspection.has_our_text_unsent();
        self.location.draft = is_draft.then(|| typed.clone());
    }

    /// Waits for the pane to come to rest, and keeps the prompt that its shell has drawn.
    pub(super) fn settle(&mut self) -> Remains {
        let (began, mut earlier) = (Instant::now(), None);
        loop {
            std::thread::sleep(BUSY_POLL);
            let inspection = self.look();
            let line = self.inspector.shell_line(&inspection).filter(|line| line.may_be_fresh());
            self.location.prompt = line.clone().filter(|_| line == earlier);
            let is_over = self.location.prompt.is_some()
                || inspection.agent.is_some()
                || began.elapsed() > PROMPT_WITHIN;
            match inspection.reading.state {
                PaneState::Absent => return Remains::Nothing,
                PaneState::Dead => return Remains::DeadPane,
                _ if is_over => return Remains::Shell,
                _ => earlier = line,
            }
        }
    }

    /// The end of an agent that has gone unasked, or never came.
    pub(super) fn departure(&mut self) -> Ending {
        let remains = self.settle();
        let capture = ["capture-pane", "-p", "-J", "-t", &self.location.pane];
        let shown = (remains != Remains::Nothing).then(|| self.inspector.tmux.run(&capture, ""));
        let shown = shown.and_then(Result::ok).unwrap_or_default();
        let lines: Vec<&str> =
            shown.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let last_words = lines[lines.len().saturating_sub(3)..].join("\n");
        Ending::Vacated { exit: Exit::Left(remains), last_words }
    }

    /// Reports the agent's exit, and then any agent that is started in its place. It starts none
    /// itself: the worker replaces this bridge with another, both to relaunch and to take one back.
    pub(super) fn watch_vacancy(&mut self, exit: Exit, last_words: String, wakes: &Receiver<Wake>) {
        if !last_words.is_empty() {
            emit(&FromBridge::Said(Speaker::System, last_words.clone()));
        }
        observe(Observation::Vacated { exit, last_words });
        let mut rest = VACANT_POLL;
        while self.wait(wakes, &[], Instant::now(), rest).is_none() {
            if rest == VACANT_POLL
                && self.find_pane().is_ok_and(|seen| self.shows_conversation(&seen))
            {
                observe(Observation::Reoccupied);
                rest = Duration::MAX;
            }
        }
    }
}
