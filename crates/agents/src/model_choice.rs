//! Which model a headless agent is on, and whether a turn needs it changed.

use reveille_core::action::Prompt;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ModelChoice {
    /// The agent's own choice, if it has said what that is.
    usual: Option<String>,
    /// With none, these two mean that choice.
    current: Option<String>,
    wanted: Option<String>,
}

impl ModelChoice {
    /// The agent is on a model of its own choice, as at the start of a conversation.
    pub(crate) fn begin(&mut self, usual: Option<&str>) {
        (self.usual, self.current) = (usual.map(str::to_owned), None);
    }

    /// A message that joins a turn stays on that turn's model.
    pub(crate) fn follow(&mut self, prompt: &Prompt) {
        if !prompt.joins_turn {
            self.wanted = prompt.model.as_ref().map(ToString::to_string);
        }
    }

    pub(crate) fn must_change(&self) -> bool {
        self.wanted != self.current
    }

    /// The model to change to. `None` if that is the agent's own choice, and it has not named that.
    pub(crate) fn target(&self) -> Option<&str> {
        self.wanted.as_deref().or(self.usual.as_deref())
    }

    pub(crate) fn changed(&mut self) {
        self.current.clone_from(&self.wanted);
    }
}
