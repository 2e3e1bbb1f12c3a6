//! Pairing an ACP agent's tool calls with their results. A call's input may come in any of its updates.

use std::collections::{BTreeMap, VecDeque};

use agent_client_protocol_schema::v1::{ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolKind};
use reveille_core::Observation;
use reveille_core::text::quote;
use serde::{Deserialize, Serialize};

use super::read::{call, words};
use crate::TRACKED;
use crate::ended_call::StartedCall;

/// How the ids of Gemini CLI's calls begin, if they look at a background job.
const POLLING_TOOLS: [&str; 2] = ["read_background_output__", "list_background_processes__"];

/// The longest cycle of calls for which Gemini CLI stops its own turn.
const LONGEST_CYCLE: usize = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ToolCalls {
    /// Those that have no result yet, by their ids.
    open: BTreeMap<String, StartedCall>,
    /// The last few that have ended, latest first.
    ended: VecDeque<StartedCall>,
}

impl ToolCalls {
    /// Whether the last call had the input of one just before it, whatever came of them.
    pub(super) fn last_was_repeat(&self) -> bool {
        self.ended.iter().skip(1).any(|earlier| Some(earlier) == self.ended.front())
    }

    /// Returns the call, if this update ends it.
    pub(super) fn read(&mut self, update: &ToolCallUpdate) -> Option<Observation> {
        let (id, fields) = (quote(&update.tool_call_id.0), &update.fields);
        let earlier = self.open.remove(&id);
        let is_over =
            matches!(fields.status, Some(ToolCallStatus::Completed | ToolCallStatus::Failed));
        // The last update may leave the input out, or give the call another title.
        let tells_input = fields.raw_input.is_some() || earlier.is_none() && fields.title.is_some();
        let started = match earlier {
            Some(earlier) if is_over || !tells_input => earlier,
            Some(_) | None => tells_input.then(|| start(update))?,
        };
        if is_over {
            self.ended.truncate(LONGEST_CYCLE);
            self.ended.push_front(started.clone());
            return Some(started.end(&result(update)));
        }
        if self.open.len() < TRACKED {
            self.open.insert(id, started);
        }
        None
    }
}

fn start(update: &ToolCallUpdate) -> StartedCall {
    if POLLING_TOOLS.iter().any(|tool| update.tool_call_id.0.starts_with(tool)) {
        StartedCall::Wait
    } else if update.fields.kind == Some(ToolKind::Execute) {
        StartedCall::command(&call(update), "")
    } else {
        StartedCall::new(&call(update), "")
    }
}

/// What is not text, such as a diff or a screenshot, counts with all of its data.
fn result(update: &ToolCallUpdate) -> String {
    let part = |part: &ToolCallContent| match part {
        ToolCallContent::Content(text) if !words(&text.content).is_empty() => {
            words(&text.content).to_owned()
        }
        other => serde_json::to_string(other).unwrap_or_default(),
    };
    update.fields.content.iter().flatten().map(part).collect::<Vec<_>>().join("\n")
}
