//! The parts of a screen: the last turn's output, the input box, and what is below or instead of it.

use super::Reader;
use super::blocks::{Block, Source, blocks};
use super::input::InputBox;
use super::menu::{is_option, without_earlier_menus};
use super::text::{Line, indent, without_glyph};

/// How many lines that are not blank a dialog can have, and a spinner can be from the input box.
const DIALOG_LINES: usize = 60;
const STATUS_LINES: usize = 16;
/// A line above the box is the agent's own note if it is indented this far and ends at the right edge.
const NOTE_INDENT: usize = 12;
const RIGHT_MARGIN: usize = 3;

pub(super) struct Layout<'a> {
    pub(super) typed: Option<String>,
    pub(super) screen: Vec<&'a str>,
    pub(super) footer: Vec<&'a str>,
    pub(super) dialog: Vec<&'a str>,
    pub(super) status: Vec<&'a str>,
    /// Where a spinner can be that is still turning.
    pub(super) since_last_output: Vec<&'a str>,
    /// Each item of the footer and the status line, without its glyph.
    pub(super) notes: Vec<&'a str>,
    pub(super) blocks: Vec<Block>,
}

impl<'a> Layout<'a> {
    pub(super) fn of(lines: &'a [Line], reader: &Reader) -> Self {
        let texts: Vec<&str> = lines.iter().map(|line| line.text.as_str()).collect();
        let input = InputBox::find(lines, reader);
        let (body, footer) = input.as_ref().map_or((&texts[..], &[][..]), |input| {
            (&texts[..input.first], &texts[input.last + 1..])
        });
        // With no box, a pointer beside an option is not a prompt.
        let opens_turn = |line| reader.opens_turn(line) && (input.is_some() || !is_option(line));
        let turn = &body[body.iter().rposition(|line| opens_turn(line)).unwrap_or(0)..];
        Self {
            dialog: if input.is_some() { footer.to_vec() } else { dialog(body, reader) },
            footer: footer.to_vec(),
            status: last_filled(turn, STATUS_LINES),
            since_last_output: since_last_output(body, reader),
            notes: input.as_ref().map(|input| notes(&texts, input)).unwrap_or_default(),
            blocks: blocks(turn, reader),
            typed: input.map(|input| input.typed),
            screen: texts,
        }
    }

    /// The blocks that could be a fault that still stands, the latest first. What came before the
    /// last reply has been recovered from.
    pub(super) fn possible_faults(&self, reader: &Reader) -> impl Iterator<Item = &Block> {
        let last_reply = self.blocks.iter().rposition(|block| block.source == Source::Model);
        self.blocks[last_reply.unwrap_or(0)..].iter().rev().filter(|block| match block.source {
            Source::Model => reader.manifest.replies_pass_for_banners,
            Source::Tool => false,
            Source::Agent => true,
        })
    }
}

fn last_filled<'a>(lines: &[&'a str], count: usize) -> Vec<&'a str> {
    let mut filled: Vec<&str> = lines.iter().copied().filter(|line| !line.is_empty()).collect();
    filled.drain(..filled.len().saturating_sub(count));
    filled
}

/// Blank lines are not counted, so a dialog is found however far it is from the bottom of the pane.
fn dialog<'a>(body: &[&'a str], reader: &Reader) -> Vec<&'a str> {
    let from =
        body.iter().rposition(|line| reader.opens_reply_at_margin(line)).map_or(0, |reply| {
            // Where a line across the pane ends the reply, all that is above it is the model's words.
            let edge = (reply..body.len()).find(|row| body[*row].starts_with(['─', '▔']));
            edge.unwrap_or(reply) + 1
        });
    without_earlier_menus(&last_filled(&body[from..], DIALOG_LINES)).to_vec()
}

/// To-do lists and queued prompts hang below a spinner, indented, and can be of any length. A banner
/// never does, so a spinner above one has stopped.
fn since_last_output<'a>(body: &[&'a str], reader: &Reader) -> Vec<&'a str> {
    let (mut lines, mut at_margin) = (Vec::new(), 0);
    for line in body.iter().rev().copied().filter(|line| !line.is_empty()) {
        lines.push(line);
        at_margin += usize::from(indent(line) < 2);
        if at_margin == STATUS_LINES
            || reader.opens_reply_at_margin(line)
            || reader.is_a_banner(line)
            || indent(line) < 2 && (reader.opens_turn(line) || reader.error.is_match(line))
        {
            break;
        }
    }
    lines
}

fn notes<'a>(lines: &[&'a str], input: &InputBox) -> Vec<&'a str> {
    // With no frame round a draft, its second line cannot be told from a footer.
    let is_open_ended = input.first == input.last && !input.typed.is_empty();
    let below = lines[input.last + 1..].iter().skip_while(|line| is_open_ended && !line.is_empty());
    let width = lines[input.first].chars().count();
    let above = lines[..input.first].iter().rev().take(2).filter(|line| {
        indent(line) >= NOTE_INDENT && line.chars().count().abs_diff(width) <= RIGHT_MARGIN
    });
    below
        .chain(above)
        .flat_map(|line| line.split("  "))
        .flat_map(|part| part.split(['|', '│']))
        .map(without_glyph)
        .filter(|note| !note.is_empty())
        .collect()
}
