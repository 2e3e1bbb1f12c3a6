//! Typing into a pane: only into an agent's empty input box, once, and with proof that it was sent.

use std::time::{Duration, Instant};

use reveille_agents::screen::PaneState;
use reveille_core::text::harmless;

use crate::records::Tail;
use crate::{Inspection, Inspector, TmuxError};

const APPEAR_WITHIN: Duration = Duration::from_secs(10);
/// An Enter that follows a paste sooner than this is taken for part of it.
const PASTE_PAUSE: Duration = Duration::from_millis(200);
/// Two escapes together would be read as the start of a sequence.
const KEY_PAUSE: Duration = Duration::from_millis(300);
const SENT_WITHIN: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(40);
/// How each message of ours begins.
const MARK: &str = "[reveille ";

#[derive(Clone, Debug, thiserror::Error)]
#[error("{why}")]
pub struct Undelivered {
    pub state: PaneState,
    pub why: String,
}

/// A message that has left the input box.
pub(crate) struct Sent {
    mark: String,
    /// The output that was there before it.
    before: String,
}

impl Sent {
    /// A slow agent looks idle for a while after it takes a message, still showing its last turn.
    pub(crate) fn is_answered(&self, inspection: &Inspection) -> bool {
        let reading = &inspection.reading;
        let is_new = inspection.shows(&self.mark) || inspection.steady_output() != self.before;
        reading.state == PaneState::NeedsInput
            || is_new && (reading.replied || reading.fault().is_some())
    }
}

/// A mark makes its message findable, and keeps a leading `/` or `!` from being a command.
pub(crate) fn new_mark() -> String {
    format!("{MARK}{:06x}]", fastrand::u32(..1 << 24))
}

impl Inspection {
    /// What a person is doing there, if typing would get in their way.
    pub(crate) fn person(&self) -> Option<&'static str> {
        let typing = self.reading.typed.as_ref().is_some_and(|typed| !typed.is_empty());
        self.is_diverted()
            .then_some("the pane is in copy mode, or synchronised with others")
            .or(typing.then_some("there is unsent text in its input box"))
    }

    /// What is drawn anew each second is not output.
    pub(crate) fn steady_output(&self) -> String {
        self.reading.output.chars().filter(|c| c.is_alphabetic()).collect()
    }

    pub(crate) fn shows_history(&self) -> bool {
        self.reading.replied || self.shows(MARK)
    }

    pub(crate) fn has_our_text_unsent(&self) -> bool {
        self.reading.typed.as_ref().is_some_and(|typed| typed.starts_with(MARK))
    }

    fn shows(&self, mark: &str) -> bool {
        self.pane.as_ref().is_some_and(|pane| pane.screen.contains(mark))
    }

    fn refusal(&self) -> Undelivered {
        let (state, why) = match (self.reading.state, self.person()) {
            (PaneState::Idle | PaneState::Working, Some(doing)) => {
                (PaneState::NeedsInput, doing.to_owned())
            }
            (PaneState::Idle | PaneState::Working, None) => {
                (PaneState::Unknown, "no input box is to be seen".to_owned())
            }
            (state, _) => (state, self.evidence()),
        };
        Undelivered { state, why }
    }

    /// Whether keys would go to an agent's input box, and nowhere else.
    fn takes_keys(&self) -> bool {
        self.reading.typed.is_some()
            && self.reading.state != PaneState::NeedsInput
            && self.pane.as_ref().is_some_and(|pane| !pane.diverted)
    }

    pub(crate) fn is_ready_for_text(&self) -> bool {
        self.takes_keys() && self.person().is_none()
    }
}

impl Inspector {
    /// Says `text` to a healthy agent, and returns how the pane stood.
    pub fn tell(&mut self, target: &str, text: &str) -> Result<Inspection, Undelivered> {
        let inspection = self.look(target);
        if inspection.reading.state.exit_code() != 0 {
            return Err(inspection.refusal());
        }
        self.say(&inspection, new_mark(), text).map(|_| inspection)
    }

    pub(crate) fn say(
        &mut self,
        inspection: &Inspection,
        mark: String,
        text: &str,
    ) -> Result<Sent, Undelivered> {
        // An escape would end the paste. A space at the end closes a menu of completions.
        let body = format!("{} ", harmless(text).trim_end());
        // Agents set a long paste apart as data, so something typed must say that it is meant.
        let lead = if body.contains('\n') || body.len() > 500 {
            format!("{mark} Act on this: ")
        } else {
            format!("{mark} ")
        };
        self.submit(inspection, &mark, &lead, &body)?;
        Ok(Sent { mark, before: inspection.steady_output() })
    }

    /// Puts a person's unsent text back in an empty input box, and does not send it.
    pub(crate) fn restore_draft(&mut self, pane: &str, draft: &str) {
        self.tmux.insert(pane, &harmless(draft), true).ok();
        self.inspect_until(pane, APPEAR_WITHIN, |inspection| inspection.person().is_some()).ok();
    }

    /// Runs one of the agent's own commands, such as `/clear`.
    pub(crate) fn run_command(
        &mut self,
        inspection: &Inspection,
        command: &str,
    ) -> Result<(), Undelivered> {
        self.submit(inspection, command, command, "")
    }

    fn submit(
        &mut self,
        inspection: &Inspection,
        mark: &str,
        lead: &str,
        body: &str,
    ) -> Result<(), Undelivered> {
        let Some(pane) = inspection
            .pane
            .as_ref()
            .map(|pane| pane.id.clone())
            .filter(|_| inspection.is_ready_for_text())
        else {
            return Err(inspection.refusal());
        };
        let failed = |why: &str| Undelivered { state: PaneState::Unknown, why: why.to_owned() };
        let unanswered = |error: TmuxError| failed(&format!("typing stopped part-way: {error}"));
        let mut transcript = inspection
            .session
            .as_ref()
            .and_then(|session| session.transcript())
            .map(Tail::from_end);
        let typed = |inspection: &Inspection| inspection.reading.typed.clone().unwrap_or_default();

        // The harmless lead goes first and alone. Only where that shows up in the box does the rest follow.
        self.tmux.insert(&pane, lead, false).map_err(unanswered)?;
        self.inspect_until(&pane, APPEAR_WITHIN, |inspection| {
            inspection.takes_keys() && typed(inspection).starts_with(mark)
        })
        .map_err(|_| failed("what was typed did not appear in the input box"))?;
        if !body.is_empty() {
            self.tmux.insert(&pane, body, true).map_err(unanswered)?;
            self.inspect_until(&pane, APPEAR_WITHIN, |inspection| {
                typed(inspection) != lead.trim_end()
            })
            .map_err(|_| failed("the paste did not appear"))?;
        }
        // A second Enter is safe while the text is still there. The text itself is never sent again.
        for pressed in [false, true, true] {
            std::thread::sleep(PASTE_PAUSE);
            let before = self
                .inspect_until(&pane, SENT_WITHIN, Inspection::takes_keys)
                .map_err(|inspection| inspection.refusal())?;
            // An agent that is still starting can take the last Enter late.
            if typed(&before).is_empty() {
                return if pressed {
                    Ok(())
                } else {
                    Err(failed("something emptied the input box"))
                };
            }
            self.tmux.press(&pane, "Enter").map_err(unanswered)?;
            let recorded = |tail: &mut Tail| tail.lines().iter().any(|line| line.contains(mark));
            // Seeing the agent turn busy proves nothing. It must be this message that has left the box.
            let left_box = |inspection: &Inspection| {
                inspection.reading.typed.as_ref().map_or_else(
                    || inspection.shows(mark) && inspection.agent.is_some(),
                    String::is_empty,
                )
            };
            match self.inspect_until(&pane, SENT_WITHIN, |inspection| {
                transcript.as_mut().is_some_and(recorded) || left_box(inspection)
            }) {
                Ok(_) => return Ok(()),
                Err(after) if after.reading.state == PaneState::NeedsInput => return Ok(()),
                Err(_) => {}
            }
        }
        Err(failed("the text was typed, but the agent did not take it"))
    }

    /// Presses the keys that stop a turn, unless they would go somewhere other than the agent.
    pub(crate) fn interrupt(&mut self, inspection: &Inspection) {
        if let (Some(pane), Some(agent)) = (&inspection.pane, &inspection.agent)
            && !pane.diverted
            && let Ok(keys) = self.reader(agent).map(|reader| reader.manifest.interrupt.clone())
        {
            self.press(&pane.id, &keys);
        }
    }

    pub(crate) fn press(&self, pane: &str, keys: &[String]) {
        for key in keys {
            self.tmux.press(pane, key).ok();
            std::thread::sleep(KEY_PAUSE);
        }
    }

    pub(crate) fn inspect_until(
        &mut self,
        pane: &str,
        patience: Duration,
        mut wanted: impl FnMut(&Inspection) -> bool,
    ) -> Result<Inspection, Box<Inspection>> {
        let started = Instant::now();
        loop {
            std::thread::sleep(POLL);
            let inspection = self.look(pane);
            if wanted(&inspection) {
                return Ok(inspection);
            }
            if started.elapsed() > patience {
                return Err(Box::new(inspection));
            }
        }
    }
}
