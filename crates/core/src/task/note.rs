//! What a task's agent must be told, and how much of that it has heard.

use std::mem::discriminant;

use crate::WorkerName;
use crate::errand::Feedback;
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
    /// Such a note has served its purpose once the model answers.
    fn only_asks_to_go_on(&self) -> bool {
        match self {
            Self::Interrupted { .. } | Self::Nudge | Self::Continue | Self::Probe => true,
            Self::Retry { .. }
            | Self::HandOver { .. }
            | Self::Answer(_)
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
            Self::Answer(_) => false,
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
    Answered,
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

    /// All of them, for the prompt that opens a turn.
    pub(crate) fn send(&mut self) -> Vec<Note> {
        self.0.iter_mut().for_each(|(_, progress)| *progress = Progress::Sent);
        self.0.iter().map(|(note, _)| note.clone()).collect()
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
        self.0.retain(|(_, progress)| *progress != Progress::Answered);
    }

    /// The agent has gone, and what it had not saved with it.
    pub(crate) fn mark_unsent(&mut self) {
        self.0.iter_mut().for_each(|(_, progress)| *progress = Progress::Unsent);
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

mirror!(enum Progress = stored::Progress { Unsent, Sent, Answered });
