//! What each key does.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use reveille_api::view::{InboxItem, QuestionKind, Worker};
use reveille_api::{Command, NewTask};
use reveille_core::WorkerName;
use reveille_core::task::Decision;

use super::Top;

pub(super) enum Intent {
    Quit,
    /// With what to say when it is done.
    Order(Command, String),
    Attach(WorkerName),
}

/// A line that is being typed. Its target is fixed when it is opened.
pub(super) struct Prompt {
    pub(super) target: Target,
    pub(super) typed: String,
}

pub(super) enum Target {
    NewTask,
    Message(WorkerName),
    Answer(String),
}

impl Prompt {
    /// A pasted newline is text, and sends nothing.
    pub(super) fn paste(&mut self, text: &str) {
        self.typed.push_str(&text.replace("\r\n", "\n").replace('\r', "\n"));
    }

    fn send(self) -> Intent {
        let text = self.typed;
        match self.target {
            Target::NewTask => Intent::Order(
                Command::Add(vec![NewTask { text, ..NewTask::default() }]),
                "added".to_owned(),
            ),
            Target::Message(worker) => Intent::Order(
                Command::Tell { worker: worker.clone(), text },
                format!("told {worker}"),
            ),
            Target::Answer(subject) => decide(&subject, Decision::Answer(text), "answered"),
        }
    }
}

fn decide(subject: &str, decision: Decision, done: &str) -> Intent {
    Intent::Order(
        Command::Decide { subject: subject.into(), decision },
        format!("{done} {subject}"),
    )
}

impl Top {
    pub(super) fn press(&mut self, key: KeyEvent) -> Option<Intent> {
        let interrupted =
            key.modifiers.contains(KeyModifiers::CONTROL) && key.code == KeyCode::Char('c');
        self.notice.clear();
        if let Some(prompt) = &mut self.prompt {
            match key.code {
                _ if interrupted => self.prompt = None,
                KeyCode::Esc => self.prompt = None,
                KeyCode::Enter => return self.prompt.take().map(Prompt::send),
                KeyCode::Backspace => _ = prompt.typed.pop(),
                KeyCode::Char(c) => prompt.typed.push(c),
                _ => {}
            }
            return None;
        }
        let asking = self
            .selected_item()
            .filter(|item| !matches!(item.kind, QuestionKind::Incident | QuestionKind::Merge))
            .map(|item| item.subject.clone());
        let mut ask = |target| self.prompt = Some(Prompt { target, typed: String::new() });
        match key.code {
            _ if interrupted => return Some(Intent::Quit),
            KeyCode::Char('q') => return Some(Intent::Quit),
            KeyCode::Char('a') => ask(Target::NewTask),
            KeyCode::Char('t') => ask(Target::Message(self.worker.clone()?)),
            KeyCode::Char('r') => ask(Target::Answer(asking?)),
            KeyCode::Char('y') => return Some(decide(&asking?, Decision::Approve, "approved")),
            KeyCode::Char('n') => {
                return Some(decide(&asking?, Decision::Reject(String::new()), "rejected"));
            }
            KeyCode::Char('p') => {
                let Worker { name, paused, .. } = self.selected_worker()?;
                let (order, done): (fn(_) -> _, _) =
                    if *paused { (Command::Resume, "resumed") } else { (Command::Pause, "paused") };
                return Some(Intent::Order(order(name.clone()), format!("{done} {name}")));
            }
            KeyCode::Enter => return self.worker.clone().map(Intent::Attach),
            KeyCode::Tab => self.in_inbox = !self.in_inbox,
            KeyCode::Down | KeyCode::Char('j') => self.select(1),
            KeyCode::Up | KeyCode::Char('k') => self.select(-1),
            KeyCode::PageDown => self.select(10),
            KeyCode::PageUp => self.select(-10),
            _ => {}
        }
        None
    }

    /// Moves in the list that has the keys, and keeps both selections on something that exists.
    pub(super) fn select(&mut self, by: isize) {
        fn moved<T: PartialEq>(mut all: Vec<T>, selected: Option<&T>, by: isize) -> Option<T> {
            let at = all.iter().position(|each| Some(each) == selected).unwrap_or(0);
            all.truncate(at.saturating_add_signed(by) + 1);
            all.pop()
        }
        let Some(reading) = &self.reading else { return };
        let (in_workers, in_inbox) = if self.in_inbox { (0, by) } else { (by, 0) };
        self.worker = moved(
            reading.status.workers.iter().map(|worker| worker.name.clone()).collect(),
            self.worker.as_ref(),
            in_workers,
        );
        self.item = moved(
            reading.inbox.iter().map(|item| item.subject.clone()).collect(),
            self.item.as_ref(),
            in_inbox,
        );
    }

    pub(super) fn selected_worker(&self) -> Option<&Worker> {
        self.reading
            .as_ref()?
            .status
            .workers
            .iter()
            .find(|worker| Some(&worker.name) == self.worker.as_ref())
    }

    pub(super) fn selected_item(&self) -> Option<&InboxItem> {
        self.reading.as_ref()?.inbox.iter().find(|item| Some(&item.subject) == self.item.as_ref())
    }
}
