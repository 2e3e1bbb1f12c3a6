//! Taking the whole terminal, and giving it back.

use std::io;

use ratatui::DefaultTerminal;
use ratatui::crossterm::cursor::Show;
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::execute;

/// A paste then comes as one event, so that no line of it is taken for keys.
pub(crate) fn take_terminal() -> io::Result<DefaultTerminal> {
    ratatui::try_init()
        .and_then(|terminal| execute!(io::stdout(), EnableBracketedPaste).map(|()| terminal))
}

pub(crate) fn give_terminal_back() {
    execute!(io::stdout(), DisableBracketedPaste, Show).ok();
    ratatui::try_restore().ok();
}
