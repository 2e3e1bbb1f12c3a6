//! The parts of a screen: the last turn's output, the input box, and what is below or instead of it.

use super::Reader;
use super::manifest::Place;
use super::menu::is_option;
use super::text::Line;

/// How far up a dialog can reach, and how far a spinner can be from the input box.
const DIALOG_LINES: usize = 24;
const STATUS_LINES: usize = 16;
/// What may stand between the margin and a banner's first word.
const GLYPHS: &str = "●⏺⎿│┃*•▪◆·>-∷■✕✦⚠ℹ ";

pub(super) struct Layout<'a> {
    pub(super) typed: Option<String>,
    pub(super) footer: Vec<&'a str>,
    pub(super) dialog: Vec<&'a str>,
    pub(super) status: Vec<&'a str>,
    pub(super) blocks: Vec<Block>,
    pub(super) replies_pass_for_banners: bool,
}

/// One thing that was printed, with its wrapped lines joined and its glyph removed.
pub(super) struct Block {
    pub(super) text: String,
    pub(super) is_reply: bool,
    /// In characters: all of a reply, but only the first line of anything else.
    pub(super) length: usize,
}

impl<'a> Layout<'a> {
    pub(super) fn of(lines: &'a [Line], reader: &Reader) -> Self {
        let texts: Vec<&str> = lines.iter().map(|line| line.text.as_str()).collect();
        let tail = &texts[texts.len().saturating_sub(DIALOG_LINES)..];
        // A menu's pointer looks like an input line that has no frame.
        let is_menu = || {
            reader.rules.iter().any(|rule| {
                rule.place == Place::Dialog && tail.iter().any(|line| rule.pattern.is_match(line))
            })
        };
        let found = find_box(lines, &reader.inputs, reader)
            .or_else(|| find_box(lines, &reader.loose_inputs, reader).filter(|_| !is_menu()));
        let (body, footer) = found.as_ref().map_or((&texts[..], &[][..]), |(first, last, _)| {
            (&texts[..*first], &texts[*last + 1..])
        });

        let is_prompt =
            |line| reader.prompt.is_match(line) && (found.is_some() || !is_option(line));
        let turn = &body[body.iter().rposition(|line| is_prompt(line)).unwrap_or(0)..];
        let mut status: Vec<&str> = turn.iter().copied().filter(|line| !line.is_empty()).collect();
        status.drain(..status.len().saturating_sub(STATUS_LINES));
        Self {
            dialog: if found.is_some() { footer } else { tail }.to_vec(),
            footer: footer.to_vec(),
            typed: found.map(|(_, _, typed)| typed),
            status,
            blocks: blocks(turn, reader),
            replies_pass_for_banners: reader.manifest.replies_pass_for_banners,
        }
    }

    /// What came before the last reply has been recovered from.
    pub(super) fn current_blocks(&self) -> &[Block] {
        &self.blocks[self.blocks.iter().rposition(|block| block.is_reply).unwrap_or(0)..]
    }
}

/// The first and last line of the lowest input box, and what is typed in it.
fn find_box(
    lines: &[Line],
    patterns: &[regex_lite::Regex],
    reader: &Reader,
) -> Option<(usize, usize, String)> {
    let join = |part: fn(&Line) -> &str| lines.iter().map(part).collect::<Vec<_>>().join("\n");
    let (text, solid) = (join(|line| &line.text), join(|line| &line.solid));
    let found = patterns.iter().find_map(|pattern| pattern.captures_iter(&text).last())?;
    let whole = found.name("box").unwrap_or(found.get(0)?);
    let typed = found.name("typed").and_then(|typed| solid.get(typed.range())).unwrap_or_default();
    let typed: Vec<&str> = typed
        .lines()
        .map(|line| without_sidebar(line.trim_start()).trim_matches([' ', '┃', '│']))
        .filter(|line| !line.is_empty())
        .collect();
    let typed = Some(typed.join("\n"))
        .filter(|typed| !reader.placeholder.is_match(typed))
        .unwrap_or_default();
    let line_at = |offset| text[..offset].matches('\n').count();
    Some((line_at(whole.start()), line_at(whole.end()), typed))
}

/// A wide gap parts a line from whatever is drawn beside it.
fn without_sidebar(line: &str) -> &str {
    const GAP: &str = "            ";
    line.split_once(GAP).map_or(line, |(own, _)| own)
}

fn blocks(turn: &[&str], reader: &Reader) -> Vec<Block> {
    enum Open {
        Nothing,
        Block,
        /// A prompt or an aside, whose wrapped lines are no evidence either.
        Ignored,
        /// One whose lines all have a bar at their side.
        Framed,
    }
    let (mut blocks, mut open) = (Vec::<Block>::new(), Open::Nothing);
    for line in turn.iter().map(|line| without_sidebar(line)) {
        let words = line.trim_start_matches(|c| GLYPHS.contains(c)).trim_end_matches([' ', '│']);
        let (indented, length) = (line.starts_with(' '), words.chars().count());
        let in_reply = blocks.last().is_some_and(|block| block.is_reply);
        let is_reply = reader.reply.is_match(line);
        let opens = is_reply || reader.notice.is_match(line);
        let is_framed = line.trim_start().starts_with('┃');
        match open {
            Open::Framed if is_framed => {}
            Open::Ignored if words.is_empty() => {}
            _ if words.is_empty() => open = Open::Nothing,
            _ if reader.prompt.is_match(line) || reader.aside.is_match(line) => {
                open = if is_framed { Open::Framed } else { Open::Ignored }
            }
            Open::Ignored if indented && !opens => {}
            // A reply runs on over blank lines. A notice may wrap to the margin.
            Open::Block | Open::Nothing
                if !opens
                    && (indented && in_reply
                        || matches!(open, Open::Block)
                            && (indented || reader.manifest.wraps_to_margin)) =>
            {
                if let Some(block) = blocks.last_mut() {
                    block.text = format!("{} {words}", block.text);
                    block.length += if block.is_reply { length + 1 } else { 0 };
                }
            }
            Open::Nothing | Open::Block | Open::Ignored | Open::Framed => {
                blocks.push(Block { text: words.to_owned(), is_reply, length });
                open = Open::Block;
            }
        }
    }
    blocks
}
