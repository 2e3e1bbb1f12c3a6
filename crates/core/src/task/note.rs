//! What a task's agent must be told, and how much of that it has heard.

use std::mem::discriminant;

use super::Assumption;
use crate::WorkerName;
use crate::errand::Feedback;
use crate::limits::INBOX_BYTES;
use crate::observation::Call;
use crate::record::{mirror, task as stored};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Note {
    /// An earlier attempt failed, and may have left changes in `workdir`.
    Retry {
        reason: String,
        workdir: Option<String>,
    },
    /// Work was under way in a conversation that cannot go on.
    HandOver {
        from: Option<WorkerName>,
        last_words: String,
        workdir: Option<String>,
    },
    /// The last turn was cut short by something other than the agent.
    Interrupted {
        by: String,
    },
    /// The last turn ended without a report.
    Nudge,
    Answer(String),
    /// It was sent to this task, and not to its worker.
    Message {
        from: String,
        text: String,
    },
    /// A person's answer to what the agent has assumed. It is delivered and kept as a message is.
    Correction {
        assumptions: Vec<Assumption>,
        answer: String,
    },
    Approved(Call),
    Rejected {
        call: Call,
        why: String,
    },
    /// Something about the state in which its branch was handed to it.
    Caveat(String),
    Feedback(Feedback),
    /// Its work has failed just as it did before the last fix.
    SameFailure,
    /// Go on with the instructions in its worker's config.
    Continue,
    /// Say anything, to show that a turn can run.
    Probe,
}

impl Note {
    /// Its sender and its text, if it may join a turn that is under way.
    fn as_message(&self) -> Option<(&str, &str)> {
        match self {
            Self::Message { from, text } => Some((from, text)),
            Self::Correction { answer, .. } => Some(("a person", answer)),
            Self::Retry { .. }
            | Self::HandOver { .. }
            | Self::Interrupted { .. }
            | Self::Nudge
            | Self::Answer(_)
            | Self::Approved(_)
            | Self::Rejected { .. }
            | Self::Caveat(_)
            | Self::Feedback(_)
            | Self::SameFailure
            | Self::Continue
            | Self::Probe => None,
        }
    }

    /// Such a note has served its purpose once the model answers.
    fn only_asks_to_go_on(&self) -> bool {
        match self {
            Self::Interrupted { .. } | Self::Nudge | Self::Continue | Self::Probe => true,
            Self::Retry { .. }
            | Self::HandOver { .. }
            | Self::Answer(_)
            | Self::Message { .. }
            | Self::Correction { .. }
            | Self::Approved(_)
            | Self::Rejected { .. }
            | Self::Caveat(_)
            | Self::Feedback(_)
            | Self::SameFailure => false,
        }
    }

    /// Whether `earlier` need not be said once this is.
    fn replaces(&self, earlier: &Self) -> bool {
        match self {
            // A person who says "yes" twice has answered two questions.
            Self::Answer(_) | Self::Message { .. } | Self::Correction { .. } => false,
            Self::Rejected { .. } | Self::Caveat(_) | Self::Feedback(_) => self == earlier,
            // Each of these says how things stand now. Only the latest approval is in force.
            Self::Retry { .. }
            | Self::HandOver { .. }
            | Self::Interrupted { .. }
            | Self::Nudge
            | Self::Approved(_)
            | Self::SameFailure
            | Self::Continue
            | Self::Probe => discriminant(self) == discriminant(earlier),
        }
    }
}

/// The notes for a task's agent, oldest first.
///
/// An agent saves its conversation a moment late. So a note is kept until the turn that answered it
/// has ended, and is said again if the agent dies before that.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Notes(Vec<(Note, Progress)>);

/// How far a note has got towards the agent's saved conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Progress {
    Unsent,
    Sent,
    /// It was sent in mid-turn, so only a good end of that turn shows that it was read.
    Joined,
    Answered,
    /// The conversation has this message. It is kept for any that starts afresh.
    Read,
}

impl Notes {
    const MOST: usize = 16;
    const LEFT_OUT: &str =
        "Some earlier notes about this task were left out, as there were too many.";

    pub(crate) fn add(&mut self, note: Note) {
        self.0.retain(|(earlier, _)| !note.replaces(earlier));
        self.0.push((note, Progress::Unsent));
        if self.0.len() > Self::MOST {
            let left_out = Note::Caveat(Self::LEFT_OUT.to_owned());
            self.0.retain(|(note, _)| *note != left_out);
            self.0
                .splice(..self.0.len().saturating_sub(Self::MOST), [(left_out, Progress::Unsent)]);
        }
    }

    /// For the prompt that opens a turn: all but those that its conversation has for good.
    pub(super) fn send(&mut self, is_fresh: bool) -> Vec<Note> {
        let due = self.0.iter_mut().filter(|(_, progress)| is_fresh || *progress != Progress::Read);
        let send = |(note, progress): &mut (Note, Progress)| {
            *progress = Progress::Sent;
            note.clone()
        };
        due.map(send).collect()
    }

    /// Messages have only half of the places, so that they never push out the rest.
    pub(super) fn has_room_for_message(&self, text: &str) -> bool {
        let unread = self.messages().filter(|(_, _, progress)| *progress != Progress::Read);
        Self::fit(unread.map(|(_, text, _)| text).chain([text]))
    }

    fn fit<'a>(texts: impl Iterator<Item = &'a str>) -> bool {
        let sizes: Vec<usize> = texts.map(str::len).collect();
        sizes.len() <= Self::MOST / 2 && sizes.iter().sum::<usize>() <= INBOX_BYTES
    }

    /// The oldest that have been read make way for it.
    pub(super) fn add_message(&mut self, message: Note) {
        let text = message.as_message().map_or("", |(_, text)| text);
        while !Self::fit(self.messages().map(|(_, text, _)| text).chain([text]))
            && let Some(oldest) =
                self.0.iter().position(|(_, progress)| *progress == Progress::Read)
        {
            self.0.remove(oldest);
        }
        self.add(message);
    }

    fn messages(&self) -> impl Iterator<Item = (&str, &str, Progress)> {
        self.0.iter().filter_map(|(note, progress)| {
            note.as_message().map(|(from, text)| (from, text, *progress))
        })
    }

    /// Each one's sender and text.
    pub(super) fn unsent_messages(&self) -> impl Iterator<Item = (&str, &str)> {
        let unsent = self.messages().filter(|(_, _, progress)| *progress == Progress::Unsent);
        unsent.map(|(from, text, _)| (from, text))
    }

    /// The unsent messages, to join the turn under way.
    pub(super) fn send_messages(&mut self) -> Vec<Note> {
        let mut sent = Vec::new();
        for (note, progress) in &mut self.0 {
            if note.as_message().is_some() && *progress == Progress::Unsent {
                *progress = Progress::Joined;
                sent.push(note.clone());
            }
        }
        sent
    }

    /// The turn has ended well, with no input left waiting.
    pub(crate) fn confirm_messages(&mut self) {
        self.put_away(Progress::Joined);
    }

    /// A message is for the task, whichever attempt reads it.
    pub(super) fn keep_only_messages(&mut self) {
        self.0.retain(|(note, _)| note.as_message().is_some());
        self.mark_unsent();
    }

    /// The model has answered the prompt.
    pub(crate) fn mark_answered(&mut self) {
        self.0.retain(|(note, _)| !note.only_asks_to_go_on());
        for (_, progress) in self.0.iter_mut().filter(|(_, progress)| *progress == Progress::Sent) {
            *progress = Progress::Answered;
        }
    }

    /// The agent has saved what its model answered.
    pub(crate) fn mark_saved(&mut self) {
        self.put_away(Progress::Answered);
    }

    fn put_away(&mut self, these: Progress) {
        self.0.retain(|(note, progress)| *progress != these || note.as_message().is_some());
        let kept = self.0.iter_mut().filter(|(_, progress)| *progress == these);
        kept.for_each(|(_, progress)| *progress = Progress::Read);
    }

    /// The agent has gone, and what it had not saved with it.
    pub(crate) fn mark_unsent(&mut self) {
        let unsaved = self.0.iter_mut().filter(|(_, progress)| *progress != Progress::Read);
        unsaved.for_each(|(_, progress)| *progress = Progress::Unsent);
    }

    /// The approved call has been made.
    pub(crate) fn remove_approval(&mut self) {
        self.0.retain(|(note, _)| !matches!(note, Note::Approved(_)));
    }

    /// Why a person last rejected `call`, for an agent that is still waiting to hear.
    pub(crate) fn take_rejection(&mut self, call: &Call) -> Option<String> {
        let (index, why) = self.0.iter().enumerate().rev().find_map(|(index, (note, _))| {
            let Note::Rejected { call: rejected, why } = note else { return None };
            (rejected == call).then(|| (index, why.clone()))
        })?;
        self.0.remove(index);
        Some(why)
    }

    pub(super) fn reason_for_retry(&self) -> Option<&str> {
        self.0.iter().find_map(|(note, _)| {
            if let Note::Retry { reason, .. } = note { Some(reason.as_str()) } else { None }
        })
    }

    /// Each with whether its agent has yet to read it.
    pub(super) fn corrections(&self) -> impl Iterator<Item = (&Note, bool)> {
        let all = self.0.iter().filter(|(note, _)| matches!(note, Note::Correction { .. }));
        all.map(|(note, progress)| (note, matches!(progress, Progress::Unsent | Progress::Joined)))
    }

    pub(super) fn has_unanswered_hand_over(&self) -> bool {
        self.0.iter().any(|(note, progress)| {
            matches!(note, Note::HandOver { .. }) && *progress != Progress::Answered
        })
    }
}

impl From<Notes> for Vec<stored::PendingNote> {
    fn from(notes: Notes) -> Self {
        let store = |(note, progress): (Note, Progress)| stored::PendingNote {
            note: note.into(),
            progress: progress.into(),
        };
        notes.0.into_iter().map(store).collect()
    }
}

impl From<Vec<stored::PendingNote>> for Notes {
    fn from(notes: Vec<stored::PendingNote>) -> Self {
        Self(notes.into_iter().map(|each| (each.note.into(), each.progress.into())).collect())
    }
}

mirror!(enum Progress = stored::Progress { Unsent, Sent, Joined, Answered, Read });
