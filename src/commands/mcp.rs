//! The agent's three reports, as MCP tools.

use reveille_core::observation::Report;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, ServiceExt, schemars, tool, tool_handler, tool_router};
use serde::Deserialize;

use crate::exit::{self, Exit};

#[derive(Clone)]
struct Tools;

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Said {
    /// What a person will read: the result, the reason or the question.
    #[serde(default)]
    text: String,
}

#[tool_router]
impl Tools {
    #[tool(
        description = "Report that your task is finished, with a summary of the result. Then end your turn."
    )]
    fn done(&self, Parameters(Said { text }): Parameters<Said>) -> Result<String, String> {
        send(&Report::Done(text))
    }

    #[tool(description = "Report that you cannot do your task, and why. Then end your turn.")]
    fn fail(&self, Parameters(Said { text }): Parameters<Said>) -> Result<String, String> {
        send(&Report::Fail(text))
    }

    #[tool(
        description = "Ask a person what only they can decide. Then end your turn; the answer comes as a message."
    )]
    fn ask(&self, Parameters(Said { text }): Parameters<Said>) -> Result<String, String> {
        send(&Report::Ask(text))
    }
}

#[tool_handler(name = "reveille")]
impl ServerHandler for Tools {}

fn send(report: &Report) -> Result<String, String> {
    super::report(report).map(str::to_owned).map_err(|exit| exit.message.unwrap_or_default())
}

pub(super) fn serve() -> exit::Result {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let service = Tools.serve(rmcp::transport::stdio()).await.map_err(Exit::failure)?;
        service.waiting().await.map(drop).map_err(Exit::failure)
    })
}
