//! Finding the input box, which is the evidence that an agent can be spoken to.

use regex_lite::Regex;

use super::Reader;
use super::text::{Line, without_sidebar};

pub(super) struct InputBox {
    /// Its first and last line on the screen.
    pub(super) first: usize,
    pub(super) last: usize,
    pub(super) typed: String,
}

impl InputBox {
    pub(super) fn find(lines: &[Line], reader: &Reader) -> Option<Self> {
        // Some agents draw a prompt that was sent as they draw the box. Its answer gives it away.
        let is_live = |found: &Self| {
            !lines[found.last + 1..].iter().any(|line| reader.opens_reply_at_margin(&line.text))
        };
        let lowest = |pattern| Self::lowest(lines, pattern, reader).filter(is_live);
        reader.inputs.iter().find_map(lowest).or_else(|| {
            let loose = reader.loose_inputs.iter().find_map(lowest)?;
            (!loose.is_a_menus_pointer(lines, reader)).then_some(loose)
        })
    }

    fn lowest(lines: &[Line], pattern: &Regex, reader: &Reader) -> Option<Self> {
        let join = |part: fn(&Line) -> &str| lines.iter().map(part).collect::<Vec<_>>().join("\n");
        let text = join(|line| &line.text);
        let found = pattern.captures_iter(&text).last().filter(|_| !lines.is_empty())?;
        let whole = found.name("box").unwrap_or(found.get(0)?);
        let solid = join(|line| &line.solid);
        let typed = found.name("typed").and_then(|typed| solid.get(typed.range()));
        let typed: Vec<&str> = typed
            .unwrap_or_default()
            .lines()
            .map(|line| without_sidebar(line.trim_start()).trim_matches([' ', '┃', '│']))
            .filter(|line| !line.is_empty())
            .collect();
        let typed = Some(typed.join("\n")).filter(|typed| !reader.placeholder.is_match(typed));
        let line_at = |offset| text[..offset].matches('\n').count();
        Some(Self {
            first: line_at(whole.start()),
            last: line_at(whole.end()),
            typed: typed.unwrap_or_default(),
        })
    }

    /// A menu's pointer looks like an input line that has no frame, so what is round it decides.
    /// A reply above it does not count, since a model can ask "Do you want to go on?" too. Nor does
    /// a dialog that an error or a closed frame has followed.
    fn is_a_menus_pointer(&self, lines: &[Line], reader: &Reader) -> bool {
        let ends_a_dialog = |text: &str| {
            text.starts_with('╰') || reader.reply.is_match(text) || reader.error.is_match(text)
        };
        let above = &lines[..self.first];
        let from = match above.iter().rposition(|line| ends_a_dialog(&line.text)) {
            Some(end) => (end + 1..self.first)
                .find(|row| lines[*row].text.starts_with(|c| c != ' '))
                .unwrap_or(self.first),
            None => above.iter().rposition(|line| reader.opens_turn(&line.text)).unwrap_or(0),
        };
        lines[from..].iter().any(|line| reader.is_of_a_dialog(&line.text))
    }
}
