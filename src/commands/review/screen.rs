//! Drawing one sheet, with the keys that apply to it.

use ratatui::Frame;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Text};
use reveille_api::view::{Choice, TextUse};
use reveille_core::text::harmless;

use super::sheet::{Sheet, Tone};
use crate::action::key_of;

/// The most that a long note takes of the screen.
const FOOTER_LINES: usize = 8;

pub(super) struct Screen<'a> {
    sheet: &'a Sheet,
    place: &'a str,
    notice: String,
    pub(super) is_settled: bool,
    /// The choice that waits for Enter, and what has been typed for it.
    pub(super) prompt: Option<(Choice, String)>,
    /// The sheet's lines, as they are wrapped for this width.
    wrapped: (u16, Vec<(Tone, String)>),
    top: usize,
    height: usize,
}

impl<'a> Screen<'a> {
    pub(super) fn new(sheet: &'a Sheet, place: &'a str, notice: &str) -> Self {
        let (notice, wrapped) = (harmless(notice), Default::default());
        Self { sheet, place, notice, is_settled: false, prompt: None, wrapped, top: 0, height: 1 }
    }

    pub(super) fn scroll(&mut self, key: KeyCode) {
        self.top = match key {
            KeyCode::Down | KeyCode::Char('j') | KeyCode::Enter => self.top + 1,
            KeyCode::Up | KeyCode::Char('k') => self.top.saturating_sub(1),
            KeyCode::PageDown | KeyCode::Char(' ') => self.top + self.height,
            KeyCode::PageUp | KeyCode::Char('b') => self.top.saturating_sub(self.height),
            KeyCode::Home | KeyCode::Char('g') => 0,
            KeyCode::End | KeyCode::Char('G') => self.wrapped.1.len(),
            _ => self.top,
        };
    }

    pub(super) fn draw(&mut self, frame: &mut Frame) {
        let width = frame.area().width.max(1);
        if self.wrapped.0 != width {
            let lines = self.sheet.lines.iter();
            let wrapped = lines
                .flat_map(|(tone, line)| wrap(line, width).into_iter().map(|part| (*tone, part)));
            self.wrapped = (width, wrapped.collect());
        }
        let mut footer = Vec::from_iter(self.footer().lines().flat_map(|line| wrap(line, width)));
        footer.drain(..footer.len().saturating_sub(FOOTER_LINES));
        let heights = [
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(1),
            Constraint::Length(footer.len() as u16),
        ];
        let [head, body, rule, foot] = Layout::vertical(heights).areas(frame.area());

        let lines = &self.wrapped.1;
        self.height = body.height.into();
        self.top = self.top.min(lines.len().saturating_sub(self.height));
        let shown = lines.iter().skip(self.top).take(self.height);
        let unread = match lines.len().saturating_sub(self.top + self.height) {
            0 => "end".to_owned(),
            count => format!("{count} more lines: space, j"),
        };
        frame.render_widget(
            Line::from(format!("{} · {}", self.place, self.sheet.title)).bold().reversed(),
            head,
        );
        frame.render_widget(
            Text::from_iter(shown.map(|(tone, line)| Line::styled(line, style_of(*tone)))),
            body,
        );
        frame.render_widget(
            Line::from(format!("{:─<1$}", format!("── {unread} "), width.into())).dim(),
            rule,
        );
        frame.render_widget(Text::from_iter(footer), foot);
    }

    fn footer(&self) -> String {
        let keys = match &self.prompt {
            Some((Choice { label, text: TextUse::Unused, .. }, _)) => {
                format!("{label}? Enter does it, and Esc does not.")
            }
            Some((Choice { label, .. }, typed)) => {
                format!("{label} (Enter sends, Esc does not): {}▏", harmless(typed))
            }
            None if !self.is_settled => "…".to_owned(),
            None => {
                let choices = self
                    .sheet
                    .choices
                    .iter()
                    .map(|its| format!("{} {}", key_of(its.verb), its.label));
                let diff = self.sheet.change.as_ref().map(|_| "d Diff in your pager");
                let others = diff.into_iter().chain(["n Skip", "q Quit"]).map(str::to_owned);
                Vec::from_iter(choices.chain(others)).join(" · ")
            }
        };
        format!("{}\n{keys}", self.notice).trim_start().to_owned()
    }
}

fn wrap(line: &str, width: u16) -> Vec<String> {
    textwrap::wrap(line, usize::from(width)).into_iter().map(Into::into).collect()
}

/// The terminal's own library drops the colours under `NO_COLOR`.
fn style_of(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Heading => Style::new().bold(),
        Tone::Good => Style::new().fg(Color::Green),
        Tone::Bad => Style::new().fg(Color::Red),
        Tone::Faint => Style::new().dim(),
    }
}
