//! What the tools of a person's agent take. The comments are what that agent reads.

use reveille_api::NewTask;
use rmcp::schemars;
use serde::Deserialize;

use super::task_ids;
use crate::cli::Terms;
use crate::commands::add;
use crate::exit::Result;

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
pub(super) struct Add {
    /// All that an agent with no other context needs.
    pub(super) text: String,
    /// By default, that of the current directory.
    project: Option<String>,
    queue: Option<String>,
    /// Adding again with the same key adds nothing.
    key: Option<String>,
    /// Higher goes first.
    priority: Option<i32>,
    /// The ids of the tasks that must be done first.
    #[serde(default)]
    after: Vec<String>,
    /// A shell command that must pass for the task to be done.
    verify: Option<String>,
    model: Option<String>,
    /// The branch that it starts from and lands on, if not its queue's.
    base: Option<String>,
}

impl Add {
    pub(super) fn task(self) -> Result<NewTask> {
        let Self { text, project, queue, key, priority, after, verify, model, base } = self;
        let (after, worker) = (task_ids(&after)?, None);
        let terms = Terms { project, queue, key, priority, after, worker, verify, model, base };
        Ok(add::new_task(text, terms))
    }
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
pub(super) struct AddList {
    /// Markdown, where each top-level list item is a task and a numbered list runs in order. Or a JSON
    /// array of what `add` takes, where `after` may name another entry's `key`.
    pub(super) list: String,
    /// By default, that of the current directory.
    pub(super) project: Option<String>,
    /// Shows the tasks and their order, and adds nothing.
    #[serde(default)]
    pub(super) dry_run: bool,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
pub(super) struct Edit {
    pub(super) id: String,
    pub(super) text: Option<String>,
    pub(super) priority: Option<i32>,
    /// The ids of all the tasks that it comes after from now on.
    pub(super) after: Option<Vec<String>>,
    pub(super) queue: Option<String>,
    pub(super) model: Option<String>,
    pub(super) verify: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
pub(super) struct More {
    pub(super) id: String,
    /// What to tell the agent.
    pub(super) text: Option<String>,
    pub(super) model: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
pub(super) struct One {
    /// A task's id.
    pub(super) id: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
pub(super) struct Words {
    /// A task's id, or a worker's name.
    pub(super) id: String,
    /// What to tell the agent.
    #[serde(default)]
    pub(super) text: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
pub(super) struct Take {
    pub(super) id: String,
    /// Stops its turn, which could otherwise take a long time to end.
    #[serde(default)]
    pub(super) now: bool,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
pub(super) struct List {
    /// Such as queued, running, needs-human, done or failed.
    pub(super) state: Option<String>,
    /// The last id of the page before.
    pub(super) after: Option<String>,
    pub(super) project: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
pub(super) struct About {
    /// A task's id, or a worker's name.
    pub(super) subject: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
pub(super) struct Only {
    /// By default, all.
    pub(super) project: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
pub(super) struct Since {
    /// Such as 12h or 22:00. By default, 24h.
    pub(super) since: Option<String>,
    pub(super) project: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
pub(super) struct Directory {
    /// It must have a reveille.toml. By default, the current one.
    pub(super) dir: Option<String>,
}
