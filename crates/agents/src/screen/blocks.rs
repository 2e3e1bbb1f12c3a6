//! Dividing a turn's output into the things that were printed, and telling who printed each.

use super::Reader;
use super::text::{indent, without_glyph, without_sidebar};

/// One thing that was printed, with its wrapped lines joined and its glyph removed.
pub(super) struct Block {
    pub(super) text: String,
    pub(super) source: Source,
    /// Whether it is drawn as the agent draws a failure.
    pub(super) is_error: bool,
    /// In characters: all of a reply, but only the first line of anything else.
    pub(super) length: usize,
    /// What stands before its first word.
    lead: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Model,
    /// What a tool printed is never a fault, whatever it quotes.
    Tool,
    Agent,
}

/// What the next line may be a continuation of.
#[derive(Clone, Copy)]
enum Open {
    Nothing,
    /// A line with no glyph.
    Text,
    Marked,
    /// A tool's output, which takes every line that is indented further than this.
    Output(usize),
    /// A prompt or an aside, whose wrapped lines are no evidence either.
    Ignored,
    /// One whose lines all have a bar at their side.
    Framed,
}

pub(super) fn blocks(turn: &[&str], reader: &Reader) -> Vec<Block> {
    let (mut blocks, mut open) = (Vec::<Block>::new(), Open::Nothing);
    // Whether a tool has been called, and its output has yet to be seen.
    let mut is_in_call = false;
    // The first block of the latest run of lines that have a bar at their side.
    let (mut frame, mut was_framed) = (None, false);
    for line in turn.iter().map(|line| without_sidebar(line)) {
        let (words, is_indented) = (without_glyph(line), line.starts_with(' '));
        let in_reply = blocks.last().is_some_and(|block| block.source == Source::Model);
        let is_reply = reader.reply.is_match(line);
        let in_error = blocks.last().is_some_and(|block| block.is_error);
        let opens_error = !is_indented && !in_error && reader.is_drawn_as_error(line);
        let is_marked = is_reply || opens_error || reader.notice.is_match(line);
        let is_framed = line.trim_start().starts_with('┃');
        if is_framed && !was_framed {
            frame = Some(blocks.len());
        } else if !is_framed && !words.is_empty() {
            if let Some(first) = frame.filter(|_| reader.after_error.is_match(line)) {
                join_as_error(&mut blocks, first, reader);
            }
            frame = None;
        }
        was_framed = is_framed;
        let continues = !is_marked
            && match open {
                // A reply runs on over blank lines. A notice may wrap to the margin.
                Open::Nothing => is_indented && in_reply,
                Open::Text => is_indented || reader.manifest.wraps_to_margin,
                Open::Marked => {
                    is_indented
                        || reader.manifest.wraps_to_margin
                        || line.starts_with(char::is_lowercase)
                }
                Open::Output(_) | Open::Ignored | Open::Framed => false,
            };
        match open {
            Open::Framed if is_framed => {}
            Open::Ignored | Open::Output(_) if words.is_empty() => {}
            _ if words.is_empty() => open = Open::Nothing,
            Open::Output(margin) if indent(line) > margin => extend(&mut blocks, words),
            _ if reader.prompt.is_match(line) || reader.aside.is_match(line) => {
                open = if is_framed { Open::Framed } else { Open::Ignored };
                is_in_call = reader.call.is_match(line);
            }
            Open::Ignored if is_indented && !is_marked => {}
            Open::Nothing | Open::Text | Open::Marked if continues => extend(&mut blocks, words),
            Open::Nothing
            | Open::Text
            | Open::Marked
            | Open::Output(_)
            | Open::Ignored
            | Open::Framed => {
                let source;
                (source, open) = if is_reply {
                    (Source::Model, Open::Marked)
                } else if is_in_call && is_indented {
                    (Source::Tool, Open::Output(indent(line)))
                } else {
                    (Source::Agent, if is_marked { Open::Marked } else { Open::Text })
                };
                is_in_call = reader.call.is_match(line);
                blocks.push(Block {
                    text: words.to_owned(),
                    source,
                    is_error: reader.is_drawn_as_error(line),
                    length: words.chars().count(),
                    lead: line[..line.find(words).unwrap_or(0)].to_owned(),
                });
            }
        }
    }
    // A narrow pane can wrap the words that give an error away onto a later line.
    for block in blocks.iter_mut().filter(|block| block.source == Source::Agent) {
        block.is_error |= reader.is_drawn_as_error(&format!("{}{}", block.lead, block.text));
    }
    blocks
}

/// Makes one error of the blocks from `first` on, which are the lines of one frame.
fn join_as_error(blocks: &mut Vec<Block>, first: usize, reader: &Reader) {
    if blocks.get(first).is_none_or(|block| reader.not_error.is_match(&block.text)) {
        return;
    }
    for line in blocks.split_off(first + 1) {
        extend(blocks, &line.text);
    }
    blocks[first].is_error = true;
}

fn extend(blocks: &mut [Block], words: &str) {
    if let Some(block) = blocks.last_mut() {
        block.text.push(' ');
        block.text.push_str(words);
        block.length += if block.source == Source::Model { words.chars().count() + 1 } else { 0 };
    }
}
