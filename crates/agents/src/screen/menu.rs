//! Leaving a menu by an option that is known to be harmless.
//!
//! Options move. In Gemini CLI's limit dialog the second is "Stop" for one login and "Upgrade" for
//! another. So an option is chosen by its text, one key at a time, and Enter is pressed only on a
//! screen that shows the pointer beside it.

use std::cmp::Ordering;

use super::text::indent;

/// The only keys that a reading can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Key {
    Up,
    Down,
    Enter,
    Escape,
}

impl Key {
    pub(super) fn tmux_name(self) -> &'static str {
        match self {
            Self::Up => "Up",
            Self::Down => "Down",
            Self::Enter => "Enter",
            Self::Escape => "Escape",
        }
    }
}

/// How a rule says that its dialog or countdown is left.
#[derive(Debug)]
pub(super) enum WayOut {
    /// There is nothing to leave.
    NotNeeded,
    Escape,
    /// By an option whose whole text is one of these.
    Choose(Vec<String>),
    /// The rule names keys that could choose anything, as 0.1.0 allowed. They are never pressed.
    Unsafe,
}

impl WayOut {
    pub(super) fn new(dismiss: &[String], harmless: Vec<String>) -> Self {
        if !harmless.is_empty() {
            Self::Choose(harmless)
        } else if dismiss.is_empty() {
            Self::NotNeeded
        } else if dismiss.iter().all(|key| key == Key::Escape.tmux_name()) {
            Self::Escape
        } else {
            Self::Unsafe
        }
    }

    pub(super) fn next_step(&self, dialog: &[&str]) -> Step {
        match self {
            Self::NotNeeded => Step::Nothing,
            Self::Escape => Step::Press(Key::Escape),
            Self::Choose(harmless) => {
                key_towards(&lowest_menu(dialog), harmless).map_or(Step::AskAPerson, Step::Press)
            }
            Self::Unsafe => Step::AskAPerson,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Nothing,
    Press(Key),
    AskAPerson,
}

struct Choice {
    number: usize,
    text: String,
    /// The column at which its text starts, and so at which a wrapped line of it does.
    column: usize,
    has_pointer: bool,
}

fn key_towards(menu: &[Choice], harmless: &[String]) -> Option<Key> {
    let pointers: Vec<usize> = (0..menu.len()).filter(|index| menu[*index].has_pointer).collect();
    // A menu that is half drawn can show no pointer, or two.
    let [pointer] = pointers[..] else { return None };
    let nearest = (0..menu.len())
        .filter(|index| harmless.contains(&menu[*index].text))
        .min_by_key(|index| index.abs_diff(pointer))?;
    Some(match nearest.cmp(&pointer) {
        Ordering::Less => Key::Up,
        Ordering::Equal => Key::Enter,
        Ordering::Greater => Key::Down,
    })
}

/// Only the lowest menu takes keys. One above it is quoted, for example in a command to approve.
fn lowest_menu(dialog: &[&str]) -> Vec<Choice> {
    let mut menu = Vec::<Choice>::new();
    for line in dialog.iter().map(|line| without_frame(line)) {
        match (choice(line), menu.last_mut()) {
            (Some(next), Some(last)) if next.number == last.number + 1 => menu.push(next),
            (Some(first), _) => menu = vec![first],
            (None, Some(last)) if indent(line) == last.column => {
                last.text = format!("{} {}", last.text, first_column(line));
            }
            // A pointer further down belongs to a menu without numbers, or to an input line.
            (None, _) if line.trim_start().starts_with(POINTERS) => menu.clear(),
            (None, _) => {}
        }
    }
    menu
}

const POINTERS: [char; 4] = ['❯', '›', '>', '●'];

/// What follows the last option above the menu that has the pointer. An option up there is quoted.
pub(super) fn without_earlier_menus<'a, 'b>(lines: &'a [&'b str]) -> &'a [&'b str] {
    let at = |row: usize| choice(without_frame(lines[row]));
    let pointer = (0..lines.len()).rfind(|row| at(*row).is_some_and(|choice| choice.has_pointer));
    let first = pointer.and_then(|pointer| {
        (0..=pointer).rfind(|row| at(*row).is_some_and(|choice| choice.number == 1))
    });
    let earlier = (0..first.unwrap_or(0)).rfind(|row| at(*row).is_some());
    &lines[earlier.map_or(0, |row| row + 1)..]
}

pub(super) fn is_option(line: &str) -> bool {
    choice(without_frame(line)).is_some()
}

fn choice(line: &str) -> Option<Choice> {
    let after_pointer = line.trim_start().strip_prefix(POINTERS);
    let (number, text) = after_pointer.unwrap_or(line).trim_start().split_once(". ")?;
    Some(Choice {
        number: number.parse::<u8>().ok()?.into(),
        text: first_column(text).to_owned(),
        column: line.chars().count() - text.chars().count(),
        has_pointer: after_pointer.is_some(),
    })
}

fn without_frame(line: &str) -> &str {
    // A scroll bar may stand beside the frame.
    line.trim_start().strip_prefix('│').unwrap_or(line).trim_end_matches([' ', '│', '█'])
}

/// An option's description may stand beside it.
fn first_column(text: &str) -> &str {
    text.trim().split("  ").next().unwrap_or_default()
}
