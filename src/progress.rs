//! A line on stderr that is rewritten in place, when stderr is a terminal.

use std::io::{self, Write};

use crate::print;

#[derive(Default)]
pub(crate) struct Progress {
    shown: bool,
}

impl Progress {
    /// `text` is not called if nobody would see it.
    pub(crate) fn show(&mut self, text: impl FnOnce() -> String) {
        if let Some(columns) = print::columns(io::stderr()) {
            write!(io::stderr(), "\r{}\x1b[K", print::one_line(&text(), columns - 1)).ok();
            self.shown = true;
        }
    }

    pub(crate) fn clear(&mut self) {
        if std::mem::take(&mut self.shown) {
            write!(io::stderr(), "\r\x1b[K").ok();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
