//! From a capture with escape sequences to lines of text.

use vte::{Params, Parser, Perform};

/// A screen is the last this many lines, each of at most this many bytes.
const ROWS: usize = 200;
const ROW_BYTES: usize = 2048;
/// A longer run of blank lines is cut to this, so that a tall pane's empty middle hides nothing.
const BLANK_ROWS: usize = 3;

/// What may stand between the margin and a banner's first word.
const GLYPHS: &str = "●⏺⎿└│┃*•▪◆·>-∷■✕✦⚠ℹ\u{fe0f} ";

#[derive(Debug, Default)]
pub(super) struct Line {
    pub(super) text: String,
    /// The same, with a space for each character that is faint or under the cursor. That is how
    /// agents draw a suggestion, as against what a person has typed.
    pub(super) solid: String,
}

#[derive(Default)]
struct Screen {
    lines: Vec<Line>,
    line: Line,
    blank_rows: usize,
    faint: bool,
    inverse: bool,
}

pub(super) fn lines(capture: &str) -> Vec<Line> {
    let mut screen = Screen::default();
    Parser::new().advance(&mut screen, capture.trim_start_matches('\u{feff}').as_bytes());
    screen.execute(b'\n');
    let end =
        screen.lines.iter().rposition(|line| !line.text.is_empty()).map_or(0, |last| last + 1);
    screen.lines.drain(end.saturating_sub(ROWS)..end).collect()
}

pub(super) fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

pub(super) fn without_glyph(line: &str) -> &str {
    line.trim_start_matches(|c| GLYPHS.contains(c)).trim_end_matches([' ', '│'])
}

/// A wide gap parts a line from whatever is drawn beside it.
pub(super) fn without_sidebar(line: &str) -> &str {
    const GAP: &str = "            ";
    line.split_once(GAP).map_or(line, |(own, _)| own)
}

impl Perform for Screen {
    fn print(&mut self, c: char) {
        let c = if c == '\u{a0}' { ' ' } else { c };
        if self.line.text.len() < ROW_BYTES {
            self.line.text.push(c);
            // As many spaces as it has bytes, so that an offset in one is an offset in the other.
            let hidden = self.faint || self.inverse;
            self.line.solid.extend(std::iter::repeat_n(
                if hidden { ' ' } else { c },
                if hidden { c.len_utf8() } else { 1 },
            ));
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => {
                let mut line = std::mem::take(&mut self.line);
                line.text.truncate(line.text.trim_end().len());
                line.solid.truncate(line.text.len());
                self.blank_rows = if line.text.is_empty() { self.blank_rows + 1 } else { 0 };
                if self.blank_rows <= BLANK_ROWS {
                    self.lines.push(line);
                }
            }
            b'\t' => self.print(' '),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: char) {
        let mut params = params.iter().filter(|_| action == 'm');
        while let Some(param) = params.next() {
            match param {
                [0] => (self.faint, self.inverse) = (false, false),
                [2 | 22] => self.faint = param == [2],
                [7 | 27] => self.inverse = param == [7],
                // A colour's own numbers are not attributes.
                [38 | 48 | 58] => {
                    let numbers = if params.next() == Some(&[2]) { 3 } else { 1 };
                    params.nth(numbers - 1);
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_faint_or_under_the_cursor_is_not_solid() {
        let cases = [
            ("a\x1b[2mb\x1b[22mc", "a c"),
            ("a\x1b[7mb\x1b[27mc", "a c"),
            ("\x1b[2;7ma\x1b[0mb\tc", " b c"),
            ("\x1b[2mé\x1b[mb", "  b"),
            ("\x1b[38;5;2ma\x1b[48;2;7;2;7mb", "ab"),
            ("\x1b[38;2;1;1;1;2ma\x1b[38;5;1;22mb", " b"),
            ("\x1b[2Ja", "a"),
        ];
        for (capture, solid) in cases {
            assert_eq!(lines(capture)[0].solid, solid, "{capture:?}");
        }
    }

    #[test]
    fn a_screen_is_bounded_both_ways() {
        let read = lines(&format!("{}{}\n\n", "old\n".repeat(ROWS), "x".repeat(ROW_BYTES * 2)));
        assert_eq!((read.len(), read[ROWS - 1].text.len()), (ROWS, ROW_BYTES));
    }
}
