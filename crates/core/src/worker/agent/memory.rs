//! The conversation that an agent has in memory, and how to get another one there.

use crate::record::{mirror, worker as stored};
use crate::{ConversationId, TaskId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Memory {
    loaded: Loaded,
    /// The task that a model has answered about in this launch, and so certainly has in memory.
    knows: Option<TaskId>,
    /// It has failed to clear its conversation, so only a new agent can give an empty one.
    cannot_clear: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Loaded {
    Blank,
    /// The id is unknown until the agent names it.
    Used(Option<ConversationId>),
}

/// What it takes for an agent to have a certain conversation in memory.
pub(crate) enum Load {
    Nothing,
    Clear,
    /// A conversation can be resumed only as an agent starts.
    Relaunch,
}

impl Memory {
    pub(super) fn new(resume: Option<ConversationId>) -> Self {
        let loaded = resume.map_or(Loaded::Blank, |id| Loaded::Used(Some(id)));
        Self { loaded, knows: None, cannot_clear: false }
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.loaded == Loaded::Blank
    }

    pub(crate) fn knows(&self, task: TaskId) -> bool {
        self.knows == Some(task)
    }

    pub(crate) fn cannot_clear(&self) -> bool {
        self.cannot_clear
    }

    /// What it takes to have `wanted`, or an empty conversation if that is `None`.
    pub(crate) fn to_load(&self, wanted: Option<&ConversationId>) -> Load {
        match (&self.loaded, wanted) {
            (Loaded::Blank, None) => Load::Nothing,
            (Loaded::Used(Some(loaded)), Some(wanted)) if loaded == wanted => Load::Nothing,
            (Loaded::Used(_), None) => Load::Clear,
            (Loaded::Blank | Loaded::Used(_), Some(_)) => Load::Relaunch,
        }
    }

    pub(super) fn mark_used(&mut self) {
        if self.is_blank() {
            self.loaded = Loaded::Used(None);
        }
    }

    pub(crate) fn set_conversation(&mut self, id: ConversationId) {
        self.loaded = Loaded::Used(Some(id));
    }

    pub(crate) fn learn(&mut self, task: TaskId) {
        self.knows = Some(task);
    }

    pub(crate) fn clearing_ended(&mut self, worked: bool) {
        if worked {
            self.loaded = Loaded::Blank;
        } else {
            self.cannot_clear = true;
        }
    }
}

mirror!(struct Memory = stored::Memory { loaded, knows, cannot_clear });
mirror!(enum Loaded = stored::Loaded { Blank, Used(id) });
