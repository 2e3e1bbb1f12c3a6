//! Leaving a limit's menu or countdown, one step at a time.
//!
//! The reader gives only the next step for the screen that it is shown. So each step is taken on a
//! screen that has just been read, and no other is taken until that one has visibly had its effect.

use std::time::Duration;

use crate::{Inspection, Inspector, Location};

/// More than the longest menu needs.
const MAX_STEPS: usize = 8;
const EFFECT_WITHIN: Duration = Duration::from_secs(5);
/// A menu that is still being drawn may not yet show where its pointer is.
const DRAWN_WITHIN: Duration = Duration::from_millis(150);

/// Any other key, such as a digit, would choose by something other than an option's text.
const KEYS: [&str; 4] = ["Down", "Up", "Enter", "Escape"];

/// What has become of a limit's menu or countdown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Dialog {
    #[default]
    Gone,
    /// Keys would go to copy mode or to other panes, so it is to be left when they no longer would.
    OutOfReach,
    /// It has not gone at our keys, and is left to a person.
    Stays,
}

/// The screen, less the countdowns and spinners that change by themselves.
fn still(inspection: &Inspection) -> String {
    let screen = inspection.pane.iter().flat_map(|pane| pane.screen.chars());
    screen.filter(|c| !c.is_ascii_digit() && !('⠀'..='⣿').contains(c)).collect()
}

impl Inspector {
    pub(crate) fn leave_dialog(&mut self, location: &Location) -> Dialog {
        let mut earlier = self.look_at(location);
        for _ in 0..MAX_STEPS {
            if earlier.reading.dismiss.is_empty() {
                return Dialog::Gone;
            }
            std::thread::sleep(DRAWN_WITHIN);
            let seen = self.look_at(location);
            let keys = &seen.reading.dismiss;
            if *keys != earlier.reading.dismiss {
                earlier = seen;
                continue;
            }
            let key = match &keys[..] {
                _ if seen.is_diverted() => return Dialog::OutOfReach,
                [key] if KEYS.contains(&key.as_str()) => key,
                _ => return Dialog::Stays,
            };
            self.press(&location.pane, keys);
            // A second Enter could fall on a new dialog, so the first must end this one.
            let had_effect = |after: &Inspection| match key.as_str() {
                "Enter" => after.reading.dismiss != *keys,
                _ => still(after) != still(&seen),
            };
            match self.inspect_until(&location.pane, EFFECT_WITHIN, had_effect) {
                Ok(after) => earlier = after,
                Err(_) => return Dialog::Stays,
            }
        }
        if earlier.reading.dismiss.is_empty() { Dialog::Gone } else { Dialog::Stays }
    }
}
