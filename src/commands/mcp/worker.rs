//! The tools of one of the fleet's own agents. None of them decides anything.

use reveille_core::observation::Report;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, ContentBlock, MetaObject};
use rmcp::{ServerHandler, schemars, tool, tool_handler, tool_router};
use serde::Deserialize;

use super::{Answer, SharedFleet, task_ids};
use crate::commands::agent;
use crate::exit;

/// With these on a tool's result, Claude Code runs the user's Stop hooks and ends its turn. That saves
/// a call to the model for each task, which would send the whole conversation to hear "OK".
const END_TURN: [&str; 2] = ["claude/endTurn", "claude/endTurnHonorsStopHooks"];

#[derive(Clone)]
pub(super) struct WorkerTools(pub(super) SharedFleet);

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Said {
    /// What a person will read.
    #[serde(default)]
    text: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Question {
    /// What a person will read.
    #[serde(default)]
    text: String,
    /// The answer that you go on with, for them to confirm or correct later.
    assume: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Proposal {
    /// All that an agent with no other context needs, to do the task.
    text: String,
    /// The ids of the tasks that must be done first.
    #[serde(default)]
    after: Vec<String>,
    /// Only in a plan: a shell command that passes once the task is done.
    verify: Option<String>,
}

#[tool_router]
impl WorkerTools {
    #[tool(
        description = "Report that your task is finished, with a summary of the result. Then end your turn."
    )]
    fn done(&self, Parameters(Said { text }): Parameters<Said>) -> exit::Result<CallToolResult> {
        self.report(&Report::Done(text))
    }

    #[tool(description = "Report that you cannot do your task, and why. Then end your turn.")]
    fn fail(&self, Parameters(Said { text }): Parameters<Said>) -> exit::Result<CallToolResult> {
        self.report(&Report::Fail(text))
    }

    #[tool(
        description = "Ask a person what only they can decide. They may be away for hours. If there is a sensible default, and the work could be changed afterwards, give it as `assume` and carry on. Never assume for something that cannot be undone. With no `assume`, end your turn; the answer comes as a message."
    )]
    fn ask(
        &self,
        Parameters(Question { text, assume }): Parameters<Question>,
    ) -> exit::Result<CallToolResult> {
        // Some models fill in every field, and leave those empty that they do not mean.
        self.report(&agent::question(text, assume.filter(|choice| !choice.trim().is_empty())))
    }

    #[tool(
        description = "File other work that you came across, or a task of a plan, for a person to approve. Then carry on with your own task."
    )]
    fn propose(
        &self,
        Parameters(Proposal { text, after, verify }): Parameters<Proposal>,
    ) -> Answer {
        let after = task_ids(&after)?;
        self.0.with(|fleet| {
            Ok(format!("Proposed as task {}.", agent::propose(fleet, text, after, verify)?))
        })
    }

    fn report(&self, report: &Report) -> exit::Result<CallToolResult> {
        let receipt = self.0.with(|_| crate::commands::report(report))?;
        let ends_turn = !matches!(report, Report::Assume(_))
            && std::env::var_os(reveille_agents::ENDS_TURN_VARIABLE).is_some();
        let meta = END_TURN.map(|key| (key.to_owned(), true.into())).into_iter().collect();
        let result = CallToolResult::success(vec![ContentBlock::text(receipt)]);
        Ok(result.with_meta(ends_turn.then_some(MetaObject(meta))))
    }
}

#[tool_handler(name = "reveille")]
impl ServerHandler for WorkerTools {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn these_are_the_tools_that_need_no_permission() {
        let mut trusted = reveille_agents::OWN_TOOLS;
        trusted.sort_unstable();
        let served = WorkerTools::tool_router().list_all().into_iter().map(|tool| tool.name);
        assert_eq!(Vec::from_iter(served), trusted);
    }
}
