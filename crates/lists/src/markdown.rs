//! A plan in Markdown: each top-level list item is a task, with what is indented under it.
//!
//! This goes by indentation as people use it, and not by CommonMark, which loses tasks in two common
//! cases. Under "1. ", it takes a list that is indented by two spaces for more top-level items. And
//! after code that is pasted unindented into an item's fence, it takes the rest of the file for code.

use reveille_api::NewTask;

use crate::{Entry, Error, List, Problem};

/// The last few are what a list has when it is copied from a page or a document.
const BULLETS: [char; 7] = ['-', '*', '+', '•', '◦', '▪', '‣'];
const TICKS: [&str; 7] = ["[x]", "[X]", "[-]", "[✓]", "[✔]", "✅", "☑"];
const EMPTY_BOXES: [&str; 3] = ["[ ]", "[]", "☐"];
const TAB_STOP: usize = 4;

struct Item<'a> {
    line: usize,
    indent: usize,
    number: Option<u64>,
    /// Whether a heading or a paragraph comes between it and the item before.
    follows_break: bool,
    title: &'a str,
    body: Vec<BodyLine<'a>>,
}

struct BodyLine<'a> {
    text: &'a str,
    /// How far it is indented as Markdown. Any more belongs to the code that it is part of.
    margin: usize,
}

pub(crate) fn parse(text: &str) -> Result<List, Error> {
    let mut list = List::default();
    let mut items = items(text, &mut list.doubtful)?;
    let outermost = items.iter().map(|item| item.indent).min().ok_or(Problem::NoList.at(1))?;
    // Those that are under no item, and yet far in, are lines of an indented block of code.
    items.retain(|item| item.indent < outermost + TAB_STOP);
    let (mut last_number, mut last_in_order) = (None, None);
    for item in items {
        if let Some(number) = item.number {
            let starts_again =
                number <= 1 && (item.follows_break || last_number.is_none_or(|last| last > number));
            last_in_order.take_if(|_| starts_again);
        }
        last_number = item.number;
        let Some(text) = item.text() else {
            list.ticked += 1;
            list.doubtful.extend(item.has_open_box().then_some(item.line));
            continue;
        };
        if text.is_empty() {
            return Err(Problem::EmptyItem.at(item.line));
        }
        let earlier = item.number.and_then(|_| last_in_order.replace(list.entries.len()));
        let task = NewTask { text, after_entries: Vec::from_iter(earlier), ..NewTask::default() };
        list.entries.push(Entry { line: item.line, task });
    }
    list.doubtful.sort_unstable();
    Ok(list)
}

/// Adds to `stray_code` the line of each block of code that comes right after an item, and is no part of it.
fn items<'a>(text: &'a str, stray_code: &mut Vec<usize>) -> Result<Vec<Item<'a>>, Error> {
    let lines: Vec<&str> = text.lines().collect();
    let (mut items, mut is_open) = (Vec::<Item>::new(), false);
    let mut at = front_matter(&lines);
    while let Some(&text) = lines.get(at) {
        let (indent, content) = (indent_of(text), text.trim());
        let current = items.last_mut().filter(|_| is_open);
        let is_under = current.as_ref().is_some_and(|item| indent >= item.indent + 2);
        let is_adjacent = at > 0 && !lines[at - 1].trim().is_empty();
        let marker = marker(content).filter(|_| !is_rule(content));
        if content.starts_with("<!--") {
            at = end_of(&lines, at, at, "comment", |line| line.contains("-->"))? + 1;
            continue;
        }
        let fence = fence(marker.map_or(content, |(_, title)| title));
        let last = fence.map_or(Ok(at), |fence| {
            let closes = |line: &str| {
                line.trim().starts_with(fence) && line.trim().trim_matches(['`', '~']).is_empty()
            };
            end_of(&lines, at, at + 1, "block of code", closes)
        })?;
        let block = lines[at..=last].iter().map(|text| BodyLine { text, margin: indent });
        match (current, marker) {
            (Some(item), _) if is_under || content.is_empty() => item.body.extend(block),
            (_, Some((number, title))) => {
                let (line, follows_break, body) = (at + 1, !is_open, block.skip(1).collect());
                items.push(Item { line, indent, number, follows_break, title, body });
                is_open = true;
            }
            (Some(item), None) if fence.is_some() && (is_adjacent || item.introduces_more()) => {
                item.body.extend(block)
            }
            (Some(item), None) if is_adjacent && !is_heading(content, &lines[at + 1..]) => {
                item.body.extend(block)
            }
            (item, None) => {
                stray_code.extend(item.and(fence).map(|_| at + 1));
                is_open = false;
            }
        }
        at = last + 1;
    }
    Ok(items)
}

impl Item<'_> {
    /// `None` if it is ticked or struck out.
    fn text(&self) -> Option<String> {
        // A link can begin like a box.
        let without =
            |mark: &&str| self.title.strip_prefix(*mark).filter(|rest| !rest.starts_with('('));
        let title = EMPTY_BOXES.iter().find_map(without).unwrap_or(self.title).trim_start();
        let is_struck = title.strip_prefix("~~").and_then(|rest| rest.strip_suffix("~~"));
        if TICKS.iter().any(|tick| without(tick).is_some())
            || is_struck.is_some_and(|inner| !inner.contains("~~"))
        {
            return None;
        }
        let indented = self
            .body
            .iter()
            .filter(|line| !line.text.trim().is_empty() && line.margin > self.indent);
        let least = indented.map(|line| line.margin).min().unwrap_or(self.indent);
        let body = self.body.iter().map(|line| without_indent(line.text, line.margin.min(least)));
        Some(Vec::from_iter([title].into_iter().chain(body)).join("\n").trim().to_owned())
    }

    fn has_open_box(&self) -> bool {
        let mut nested = self.body.iter().filter_map(|line| marker(line.text.trim()));
        nested.any(|(_, title)| EMPTY_BOXES.iter().any(|mark| title.starts_with(mark)))
    }

    /// Whether its last words end in a colon.
    fn introduces_more(&self) -> bool {
        let written = self.body.iter().map(|line| line.text.trim()).rfind(|text| !text.is_empty());
        written.unwrap_or(self.title).ends_with(':')
    }
}

/// How many lines it has, if there is any. A rule that a list follows is none.
fn front_matter(lines: &[&str]) -> usize {
    let has_key =
        lines.get(1).is_some_and(|line| line.contains(':') && marker(line.trim()).is_none());
    let end = lines.iter().skip(1).position(|line| line.trim_end() == "---");
    end.filter(|_| has_key && lines[0].trim_end() == "---").map_or(0, |end| end + 2)
}

/// The first line, from `from` on, that closes what the line `start` opens.
fn end_of(
    lines: &[&str],
    start: usize,
    from: usize,
    what: &'static str,
    closes: impl Fn(&str) -> bool,
) -> Result<usize, Error> {
    (from..lines.len()).find(|at| closes(lines[*at])).ok_or(Problem::Unclosed(what).at(start + 1))
}

/// A list item's number, if it has one, and the rest of its line.
fn marker(content: &str) -> Option<(Option<u64>, &str)> {
    let digits = content.len() - content.trim_start_matches(|c: char| c.is_ascii_digit()).len();
    let (number, rest) = match digits {
        0 => (None, content.strip_prefix(BULLETS)?),
        _ => (Some(content[..digits].parse().ok()?), content[digits..].strip_prefix(['.', ')'])?),
    };
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then(|| (number, rest.trim_start()))
}

/// The run of marks that opens a block of code.
fn fence(content: &str) -> Option<&str> {
    let mark = content.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let (run, rest) = content.split_at(content.len() - content.trim_start_matches(mark).len());
    (run.len() >= 3 && !rest.contains(mark)).then_some(run)
}

fn is_rule(content: &str) -> bool {
    let marks: String = content.split_whitespace().collect();
    marks.len() >= 3 && ['-', '*', '_', '='].iter().any(|mark| marks.trim_matches(*mark).is_empty())
}

/// People also head a list with a line that ends in a colon, or is bold.
fn is_heading(content: &str, following: &[&str]) -> bool {
    let next = following.iter().find(|line| !line.trim().is_empty());
    let is_label = content.ends_with(':') || content.starts_with("**") && content.ends_with("**");
    content.starts_with('#') && content.trim_start_matches('#').starts_with(char::is_whitespace)
        || is_rule(content)
        || is_label && next.is_some_and(|line| indent_of(line) < 2 && marker(line.trim()).is_some())
}

/// The column after each character of a line's indentation, with where that character ends.
fn columns(line: &str) -> impl Iterator<Item = (usize, usize)> {
    let blanks = line.char_indices().take_while(|(_, c)| c.is_whitespace());
    blanks.scan(0_usize, |column, (at, c)| {
        *column = if c == '\t' { (*column + 1).next_multiple_of(TAB_STOP) } else { *column + 1 };
        Some((*column, at + c.len_utf8()))
    })
}

fn indent_of(line: &str) -> usize {
    columns(line).last().map_or(0, |(column, _)| column)
}

fn without_indent(line: &str, most: usize) -> &str {
    &line
        [columns(line).take_while(|(column, _)| *column <= most).last().map_or(0, |(_, end)| end)..]
}
