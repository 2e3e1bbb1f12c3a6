//! MCP tools: for a worker's agent, its reports; for a person's own agent, the fleet.

mod arguments;
mod person;
mod worker;

use std::sync::{Arc, Mutex, PoisonError};

use reveille_api::Query;
use reveille_core::TaskId;
use rmcp::model::{ContentBlock, IntoContents};
use rmcp::{ServerHandler, ServiceExt};
use serde_json::Value;

use self::person::PersonTools;
use self::worker::WorkerTools;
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

fn task_id(word: &str) -> exit::Result<TaskId> {
    word.parse().map_err(Exit::usage)
}

fn task_ids(words: &[String]) -> exit::Result<Vec<TaskId>> {
    words.iter().map(|word| task_id(word)).collect()
}

pub(super) fn serve(fleet: Fleet) -> exit::Result {
    let shared = SharedFleet(Arc::new(Mutex::new(fleet)));
    if crate::keeper::door::find().is_some() || crate::identity::agent().is_some() {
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
