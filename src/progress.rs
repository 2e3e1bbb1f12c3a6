//! A line on stderr that is rewritten in place, when stderr is a terminal.

use std::io;

use indicatif::{ProgressBar, ProgressStyle};

use crate::print;

/// It is cleared when it is dropped.
#[derive(Default)]
pub(crate) struct Progress(Option<ProgressBar>);

impl Progress {
    /// `text` is not called if nobody would see it.
    pub(crate) fn show(&mut self, text: impl FnOnce() -> String) {
        let Some(columns) = print::columns(io::stderr()) else { return };
        let line = self.0.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
            ProgressBar::no_length().with_style(style)
        });
        // The text may be an agent's, and indicatif would pass its escapes on to the terminal.
        line.set_message(print::one_line(&text(), columns - 1));
    }

    /// Makes way for other output. The next [`Self::show`] draws the line again.
    pub(crate) fn clear(&mut self) {
        self.0 = None;
    }
}
