//! Typing into a pane: only into an agent's empty input box, once, and with proof that it was sent.

use std::time::{Duration, Instant};

use reveille_agents::screen::PaneState;
use reveille_core::text::harmless;

use crate::records::Tail;
use crate::{Inspector, Sight};

const APPEAR_WITHIN: Duration = Duration::from_secs(10);
/// An Enter that follows a paste sooner than this is taken for part of it.
const PASTE_PAUSE: Duration = Duration::from_millis(200);
/// Two escapes together would be read as the start of a sequence.
const KEY_PAUSE: Duration = Duration::from_millis(300);
const SENT_WITHIN: Duration = Duration::from_secs(3);
const GLANCE: Duration = Duration::from_millis(40);
/// How each message of ours begins.
const MARK: &str = "[reveille ";

#[derive(Clone, Debug)]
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
    pub(crate) fn is_answered(&self, sight: &Sight) -> bool {
        let reading = &sight.reading;
        let is_new = sight.shows(&self.mark) || sight.steady_output() != self.before;
        reading.state == PaneState::NeedsInput
            || is_new && (reading.replied || reading.fault().is_some())
    }
}

impl Sight {
    /// What a person is doing there, if typing would get in their way.
    pub(crate) fn person(&self) -> Option<&'static str> {
        let typing = self.reading.typed.as_ref().is_some_and(|typed| !typed.is_empty());
        let diverted = self.pane.as_ref().is_some_and(|pane| pane.diverted);
        diverted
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
    pub fn tell(&mut self, target: &str, text: &str) -> Result<Sight, Undelivered> {
        let sight = self.look(target);
        if sight.reading.state.exit_code() != 0 {
            return Err(sight.refusal());
        }
        self.say(&sight, text).map(|_| sight)
    }

    /// The mark makes the message findable, and keeps a leading `/` or `!` from being a command.
    pub(crate) fn say(&mut self, sight: &Sight, text: &str) -> Result<Sent, Undelivered> {
        let mark = format!("{MARK}{:06x}]", fastrand::u32(..1 << 24));
        // An escape would end the paste. A space at the end closes a menu of completions.
        let body = format!("{} ", harmless(text).trim_end());
        // Agents set a long paste apart as data, so something typed must say that it is meant.
        let lead = if body.contains('\n') || body.len() > 500 {
            format!("{mark} Act on this: ")
        } else {
            format!("{mark} ")
        };
        self.submit(sight, &mark, &lead, &body)?;
        Ok(Sent { mark, before: sight.steady_output() })
    }

    /// Runs one of the agent's own commands, such as `/clear`.
    pub(crate) fn run_command(&mut self, sight: &Sight, command: &str) -> Result<(), Undelivered> {
        self.submit(sight, command, command, "")
    }

    fn submit(
        &mut self,
        sight: &Sight,
        mark: &str,
        lead: &str,
        body: &str,
    ) -> Result<(), Undelivered> {
        let Some(pane) =
            sight.pane.as_ref().map(|pane| pane.id.clone()).filter(|_| sight.is_ready_for_text())
        else {
            return Err(sight.refusal());
        };
        let failed = |why: &str| Undelivered { state: PaneState::Unknown, why: why.to_owned() };
        let unanswered = |_| failed("tmux failed part-way");
        let mut transcript =
            sight.session.as_ref().and_then(|session| session.transcript()).map(Tail::from_end);
        let typed = |sight: &Sight| sight.reading.typed.clone().unwrap_or_default();

        // The harmless lead goes first and alone. Only where that shows up in the box does the rest follow.
        self.tmux.insert(&pane, lead, false).map_err(unanswered)?;
        self.await_sight(&pane, APPEAR_WITHIN, |sight| {
            sight.takes_keys() && typed(sight).starts_with(mark)
        })
        .map_err(|_| failed("what was typed did not appear in the input box"))?;
        if !body.is_empty() {
            self.tmux.insert(&pane, body, true).map_err(unanswered)?;
            self.await_sight(&pane, APPEAR_WITHIN, |sight| typed(sight) != lead.trim_end())
                .map_err(|_| failed("the paste did not appear"))?;
        }
        // A second Enter is safe while the text is still there. The text itself is never sent again.
        for pressed in [false, true, true] {
            std::thread::sleep(PASTE_PAUSE);
            let before = self
                .await_sight(&pane, SENT_WITHIN, Sight::takes_keys)
                .map_err(|sight| sight.refusal())?;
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
            let left_box = |sight: &Sight| {
                sight
                    .reading
                    .typed
                    .as_ref()
                    .map_or_else(|| sight.shows(mark) && sight.agent.is_some(), String::is_empty)
            };
            match self.await_sight(&pane, SENT_WITHIN, |sight| {
                transcript.as_mut().is_some_and(recorded) || left_box(sight)
            }) {
                Ok(_) => return Ok(()),
                Err(after) if after.reading.state == PaneState::NeedsInput => return Ok(()),
                Err(_) => {}
            }
        }
        Err(failed("the text was typed, but the agent did not take it"))
    }

    /// Presses the keys that stop a turn, unless they would go somewhere other than the agent.
    pub(crate) fn interrupt(&mut self, sight: &Sight) {
        if let (Some(pane), Some(agent)) = (&sight.pane, &sight.agent)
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

    pub(crate) fn await_sight(
        &mut self,
        pane: &str,
        patience: Duration,
        mut wanted: impl FnMut(&Sight) -> bool,
    ) -> Result<Sight, Box<Sight>> {
        let started = Instant::now();
        loop {
            std::thread::sleep(GLANCE);
            let sight = self.look(pane);
            if wanted(&sight) {
                return Ok(sight);
            }
            if started.elapsed() > patience {
                return Err(Box::new(sight));
            }
        }
    }
}
