//! `review`: going through all that needs a person, in the terminal. This file follows the keyboard;
//! `sheet` says what is read, and `screen` draws it.

mod screen;
mod sheet;

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use reveille_api::view::{Choice, ReportItem, TextUse, Verb};
use reveille_api::{Query, Subject};
use reveille_core::Timestamp;
use reveille_core::errand::Landing;

use self::screen::Screen;
use self::sheet::Sheet;
use crate::action::{Action, added_by, key_of};
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::full_screen::{give_terminal_back, take_terminal};
use crate::print::{aside, say};

/// No key decides anything until a sheet has been on show this long with no such key pressed. So
/// one that is pressed twice, or held down, cannot reach the next sheet.
const SETTLING: Duration = Duration::from_millis(500);

/// What a person does with one sheet.
enum Step {
    Decide(Choice, String),
    Skip,
    Quit,
}

pub(super) fn review(
    fleet: &mut Fleet,
    named: Vec<Subject>,
    since: Timestamp,
    project: Option<&str>,
    json: bool,
) -> Result {
    if json {
        return Err(Exit::usage("`review` is for reading; `reveille report --json` has its items"));
    }
    let subjects = if named.is_empty() { waiting(fleet, since, project)? } else { named };
    if subjects.is_empty() {
        aside("nothing waits for you");
        return Ok(());
    }
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return super::for_each(subjects, |subject| {
            let sheet = Sheet::read(fleet, &subject, None)?;
            say(format!("── {} ──\n", sheet.title));
            sheet.lines.iter().for_each(|(_, line)| say(line));
            Ok(())
        });
    }
    let mut session =
        Session { fleet, terminal: take_terminal()?, notice: String::new(), decided: Vec::new() };
    let outcome = session.go_through(&subjects);
    give_terminal_back();
    session.decided.iter().for_each(say);
    outcome
}

/// Riskiest first, as in the report.
fn waiting(fleet: &mut Fleet, since: Timestamp, project: Option<&str>) -> Result<Vec<Subject>> {
    let project = super::place::filter(fleet, project)?;
    let (items, mut subjects) =
        (fleet.query::<Vec<ReportItem>>(Query::ReportItems { since, project })?, Vec::new());
    for item in items.iter().filter(|item| item.section.needs_person()) {
        subjects.extend(item.tasks.iter().map(|task| Subject::Task(task.id)));
        match item.asking_worker() {
            Some(name) => subjects.push(Subject::Worker(name)),
            None if item.tasks.is_empty() => {
                aside(format!("{}: {}\n    fix: {}", item.subject, item.text, item.command))
            }
            None => {}
        }
    }
    Ok(subjects)
}

struct Session<'a> {
    fleet: &'a mut Fleet,
    terminal: DefaultTerminal,
    /// What came of the last decision.
    notice: String,
    /// All that did, which is printed at the end.
    decided: Vec<String>,
}

impl Session<'_> {
    fn go_through(&mut self, subjects: &[Subject]) -> Result {
        for (index, subject) in subjects.iter().enumerate() {
            let place = format!("{} of {}", index + 1, subjects.len());
            let (mut seen, mut unsent) = (None::<Landing>, String::new());
            loop {
                let sheet = match Sheet::read(self.fleet, subject, seen.as_ref()) {
                    Ok(sheet) => sheet,
                    Err(error) => break self.note(error.message),
                };
                seen = sheet.change.as_ref().map(|change| change.found.commits.clone());
                let (choice, text) = match self.await_step(&sheet, &place, &unsent)? {
                    Step::Decide(choice, text) => (choice, text),
                    Step::Skip => break self.notice.clear(),
                    Step::Quit => return Ok(()),
                };
                match self.decide(&sheet, &choice, &text) {
                    Ok(outcome) => break self.note(outcome),
                    // It is read again, as it now is.
                    Err(exit) => {
                        (self.notice, unsent) =
                            (format!("Not done: {}", exit.message.unwrap_or_default()), text)
                    }
                }
            }
        }
        Ok(())
    }

    fn note(&mut self, outcome: String) {
        self.decided.push(outcome.clone());
        self.notice = outcome;
    }

    /// `unsent` is a note whose decision was refused.
    fn await_step(&mut self, sheet: &Sheet, place: &str, unsent: &str) -> Result<Step> {
        let mut screen = Screen::new(sheet, place, &self.notice);
        let mut settles_at = Instant::now() + SETTLING;
        loop {
            screen.is_settled = Instant::now() >= settles_at;
            self.terminal.draw(|frame| screen.draw(frame))?;
            if !screen.is_settled
                && !event::poll(settles_at.saturating_duration_since(Instant::now()))?
            {
                continue;
            }
            let key = match (event::read()?, &mut screen.prompt) {
                (Event::Key(key), _) if key.is_press() => key,
                (Event::Paste(text), Some((_, typed))) => {
                    typed.push_str(&text.replace("\r\n", "\n").replace('\r', "\n"));
                    continue;
                }
                (_, _) => continue,
            };
            let is_plain = !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
            let choice = sheet
                .choices
                .iter()
                .find(|its| is_plain && key.code == KeyCode::Char(key_of(its.verb)));
            match (key.code, choice) {
                (KeyCode::Char('c'), _) if key.modifiers == KeyModifiers::CONTROL => {
                    return Ok(Step::Quit);
                }
                _ if screen.prompt.is_some() => {
                    if let Some(step) = type_into(&mut screen.prompt, key) {
                        return Ok(step);
                    }
                }
                (_, Some(_)) if !screen.is_settled => settles_at = Instant::now() + SETTLING,
                (_, Some(choice)) if choice.verb == Verb::Approve => {
                    return Ok(Step::Decide(choice.clone(), String::new()));
                }
                (_, Some(choice)) => {
                    let typed = if choice.text == TextUse::Unused { "" } else { unsent };
                    screen.prompt = Some((choice.clone(), typed.to_owned()));
                }
                (KeyCode::Char('n') | KeyCode::Right, _) => return Ok(Step::Skip),
                (KeyCode::Char('q'), _) => return Ok(Step::Quit),
                (KeyCode::Char('d'), _) => self.open_diff(sheet)?,
                (code, _) => screen.scroll(code),
            }
        }
    }

    fn open_diff(&mut self, sheet: &Sheet) -> Result {
        let Some(change) = &sheet.change else { return Ok(()) };
        self.aside(|_| {
            super::diff::show(&change.reader, &change.found.commits, false)?;
            // A pager leaves at once if all of it fits on the screen.
            aside("Press Enter to go on.");
            Ok(io::stdin().read_line(&mut String::new()).map(drop)?)
        })
    }

    fn decide(&mut self, sheet: &Sheet, choice: &Choice, text: &str) -> Result<String> {
        let (subject, verb) = (sheet.subject.clone(), choice.verb);
        let action = Action {
            subject: subject.clone(),
            verb,
            text: text.to_owned(),
            changes: Default::default(),
            has_flag: false,
        };
        let reply = self
            .fleet
            .order(action.command()?.if_unchanged(subject.clone(), sheet.version.clone()))?;
        let outcome = match subject {
            Subject::Task(id) if verb == Verb::Takeover => {
                self.aside(|fleet| super::takeover::takeover(fleet, id, false, true, false))?;
                format!("task {id} is yours, until `reveille handback {id}`")
            }
            Subject::Task(id) => format!("task {id}: {}", choice.label),
            Subject::Worker(name) => format!("{name}: {}", choice.label),
        };
        Ok(added_by(&reply).map_or(outcome.clone(), |added| format!("{outcome}, in task {added}")))
    }

    /// Lends the terminal to another program.
    fn aside(&mut self, run: impl FnOnce(&mut Fleet) -> Result) -> Result {
        give_terminal_back();
        let outcome = run(self.fleet);
        self.terminal = take_terminal()?;
        outcome
    }
}

fn type_into(prompt: &mut Option<(Choice, String)>, key: KeyEvent) -> Option<Step> {
    let (choice, typed) = prompt.as_mut()?;
    match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
        (KeyCode::Enter, _) if choice.text == TextUse::Needed && typed.trim().is_empty() => {}
        (KeyCode::Enter, _) => {
            return prompt.take().map(|(choice, typed)| Step::Decide(choice, typed));
        }
        (KeyCode::Esc, _) => *prompt = None,
        (KeyCode::Backspace, _) => drop(typed.pop()),
        (KeyCode::Char('u'), true) => typed.clear(),
        (KeyCode::Char(c), false) if choice.text != TextUse::Unused => typed.push(c),
        (_, _) => {}
    }
    None
}
