//! MCP tools: for a worker's agent, its reports; for a person's own agent, the fleet.

use std::sync::{Arc, Mutex, PoisonError};

use reveille_api::view::Task;
use reveille_api::{NewTask, Query};
use reveille_core::TaskId;
use reveille_core::observation::Report;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{ContentBlock, IntoContents};
use rmcp::{ServerHandler, ServiceExt, schemars, tool, tool_handler, tool_router};
use serde::Deserialize;
use serde_json::Value;

use crate::exit::{self, Exit};
use crate::fleet::Fleet;

type Answer = exit::Result<String>;

/// A tool that fails tells the agent what the command would have told a person.
impl IntoContents for Exit {
    fn into_contents(self) -> Vec<ContentBlock> {
        self.message.unwrap_or_default().into_contents()
    }
}

#[derive(Clone)]
struct SharedFleet(Arc<Mutex<Fleet>>);

impl SharedFleet {
    fn with(&self, call: impl FnOnce(&mut Fleet) -> Answer) -> Answer {
        call(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn query(&self, query: Query) -> Answer {
        self.with(|fleet| Ok(fleet.query::<Value>(query)?.to_string()))
    }
}

#[derive(Clone)]
struct WorkerTools(SharedFleet);

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Said {
    /// What a person will read.
    #[serde(default)]
    text: String,
}

#[tool_router]
impl WorkerTools {
    #[tool(
        description = "Report that your task is finished, with a summary of the result. Then end your turn."
    )]
    fn done(&self, Parameters(Said { text }): Parameters<Said>) -> Answer {
        self.report(&Report::Done(text))
    }

    #[tool(description = "Report that you cannot do your task, and why. Then end your turn.")]
    fn fail(&self, Parameters(Said { text }): Parameters<Said>) -> Answer {
        self.report(&Report::Fail(text))
    }

    #[tool(
        description = "Ask a person what only they can decide. Then end your turn; the answer comes as a message."
    )]
    fn ask(&self, Parameters(Said { text }): Parameters<Said>) -> Answer {
        self.report(&Report::Ask(text))
    }

    #[tool(
        description = "File other work that you came across, for a person to approve. Then carry on with your own task."
    )]
    fn propose(&self, Parameters(Said { text }): Parameters<Said>) -> Answer {
        self.0
            .with(|fleet| Ok(format!("Proposed as task {}.", super::agent::propose(fleet, text)?)))
    }

    fn report(&self, report: &Report) -> Answer {
        self.0.with(|_| super::report(report).map(str::to_owned))
    }
}

#[tool_handler(name = "reveille")]
impl ServerHandler for WorkerTools {}

#[derive(Clone)]
struct PersonTools(SharedFleet);

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Add {
    /// All that an agent with no other context needs, to do the task.
    text: String,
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
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct List {
    /// Such as queued, running, needs-human, done or failed.
    state: Option<String>,
    /// The last id of the page before.
    after: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct About {
    /// A task's id, or a worker's name.
    subject: String,
}

#[tool_router]
impl PersonTools {
    #[tool(description = "Queue a task for the fleet of coding agents. Returns its id.")]
    fn add(
        &self,
        Parameters(Add { text, queue, key, priority, after, verify }): Parameters<Add>,
    ) -> Answer {
        let after =
            after.iter().map(|id| id.parse()).collect::<Result<_, _>>().map_err(Exit::usage)?;
        let task = NewTask {
            text,
            queue: queue.as_deref().map(Into::into),
            key,
            priority,
            after,
            worker: None,
            verify,
        };
        self.0.with(|fleet| Ok(super::add::submit(fleet, task)?.to_string()))
    }

    #[tool(
        description = "List a page of the fleet's tasks, oldest first, with their texts and results cut short."
    )]
    fn list(&self, Parameters(List { state, after }): Parameters<List>) -> Answer {
        let (state, after) = (
            state.map(|state| state.parse()).transpose().map_err(Exit::usage)?,
            after.map_or(Ok(TaskId(0)), |id| id.parse()).map_err(Exit::usage)?,
        );
        let row = |task: &Task| serde_json::json!({"id": task.id, "state": task.state, "text": task.text, "result": task.result});
        self.0.with(|fleet| {
            Ok(fleet
                .query::<Vec<Task>>(Query::Tasks { state, after, brief: true })?
                .iter()
                .map(row)
                .collect::<Value>()
                .to_string())
        })
    }

    #[tool(description = "Show each worker, queue and account, with whatever holds it.")]
    fn status(&self) -> Answer {
        self.0.query(Query::Status)
    }

    #[tool(description = "Explain what a task or a worker is waiting for, and what ends the wait.")]
    fn why(&self, Parameters(About { subject }): Parameters<About>) -> Answer {
        self.0.query(Query::Why(subject.as_str().into()))
    }
}

#[tool_handler(name = "reveille")]
impl ServerHandler for PersonTools {}

pub(super) fn serve(fleet: Fleet) -> exit::Result {
    let shared = SharedFleet(Arc::new(Mutex::new(fleet)));
    if crate::identity::agent().is_some() {
        run(WorkerTools(shared))
    } else {
        run(PersonTools(shared))
    }
}

fn run(tools: impl ServerHandler) -> exit::Result {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let service = tools.serve(rmcp::transport::stdio()).await.map_err(Exit::failure)?;
        service.waiting().await.map(drop).map_err(Exit::failure)
    })
}
