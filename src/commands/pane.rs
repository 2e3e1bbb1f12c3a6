//! The `pane` commands, which need no daemon.

use std::io;
use std::path::PathBuf;

use reveille_agents::screen::{ManifestError, Manifests, PaneState};
use reveille_api::Command;
use reveille_config::text_file;
use reveille_core::limits::{self, TASK_BYTES};
use reveille_holder::protocol::{DIR_VARIABLE, TOKEN_VARIABLE};
use reveille_panes::{Inspection, Inspector, LoadError, Tmux, Undelivered, bridge};
use serde_json::json;

use crate::cli::PaneAction;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{aside, say};

/// Why a `pane` command has no state to print.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    #[error("the screen cannot be read: {0}")]
    Screen(#[source] io::Error),
    #[error(transparent)]
    Message(Box<dyn std::error::Error + Send + Sync>),
    #[error(transparent)]
    Undelivered(#[from] Undelivered),
}

pub(super) fn dispatch(
    action: PaneAction,
    fleet: impl Fn() -> Result<Fleet>,
    json: bool,
) -> Result {
    let inspection = match action {
        PaneAction::State { target, tmux_socket } => look(&target, tmux_socket),
        PaneAction::Classify { agent } => classify(agent.as_deref()),
        PaneAction::Tell { target, text, tmux_socket } => match tell(&target, text, tmux_socket) {
            Err(Error::Undelivered(refusal)) => return refuse(&target, refusal, fleet(), json),
            outcome => outcome,
        },
        PaneAction::Bridge => return run_bridge(),
        PaneAction::Exec { plan } => return Err(bridge::exec_plan(&plan).into()),
    };
    let inspection = inspection.map_err(|error| cannot_tell(error.to_string(), json))?;
    super::present(&inspection, json, |inspection| say(inspection.reading.state.as_str()));
    match inspection.reading.state.exit_code() {
        0 => Ok(()),
        code => Err(Exit {
            code,
            message: (inspection.reading.state == PaneState::Unknown)
                .then(|| inspection.evidence()),
        }),
    }
}

/// A failure of our own must never look like a healthy pane, nor like a broken one.
pub(crate) fn cannot_tell(why: String, json: bool) -> Exit {
    let state = PaneState::Unknown;
    super::present(&json!({"state": state, "rule": "failure", "line": why}), json, |_| {
        say(state.as_str())
    });
    Exit { code: state.exit_code(), message: Some(why) }
}

fn look(target: &str, socket: Option<String>) -> std::result::Result<Inspection, Error> {
    Ok(inspector(socket)?.look(target))
}

fn classify(agent: Option<&str>) -> std::result::Result<Inspection, Error> {
    let screen = read_screen().map_err(Error::Screen)?;
    Ok(inspector(None)?.classify(&screen, agent)?)
}

fn tell(
    target: &str,
    text: String,
    socket: Option<String>,
) -> std::result::Result<Inspection, Error> {
    let text = super::or_stdin(text)
        .map_err(|exit| Error::Message(exit.message.unwrap_or_default().into()))?;
    limits::check("message", &text, TASK_BYTES).map_err(|error| Error::Message(error.into()))?;
    Ok(inspector(socket)?.tell(target, &text)?)
}

fn run_bridge() -> Result {
    let dir = std::env::var_os(DIR_VARIABLE).map(PathBuf::from).unwrap_or_default();
    let token = std::env::var(TOKEN_VARIABLE).unwrap_or_default();
    let withheld = [TOKEN_VARIABLE, DIR_VARIABLE, "REVEILLE_WORKER"];
    bridge::serve(&dir, token, &withheld, manifests()).map_err(Exit::usage)
}

fn inspector(socket: Option<String>) -> std::result::Result<Inspector, LoadError> {
    Ok(Inspector::new(Tmux { socket, ..Tmux::default() }, manifests()?))
}

fn manifests() -> std::result::Result<Manifests, LoadError> {
    reveille_panes::load_manifests(
        reveille_config::user_dir().map(|dir| dir.join("screens")).as_deref(),
        text_file::read,
    )
}

/// A capture that was cut by bytes may end in half a character, which is no reason to refuse it.
fn read_screen() -> io::Result<String> {
    let mut bytes = Vec::new();
    io::Read::read_to_end(
        &mut io::Read::take(io::stdin(), limits::REQUEST_BYTES as u64),
        &mut bytes,
    )?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"))
}

/// The refusal goes in the log that people read, and not only to its sender.
fn refuse(
    target: &str,
    Undelivered { state, why }: Undelivered,
    fleet: Result<Fleet>,
    json: bool,
) -> Result {
    let note = Command::NoteRefusal {
        target: target.to_owned(),
        state: state.to_string(),
        evidence: why.clone(),
    };
    if let Err(exit) = fleet.and_then(|mut fleet| Ok(fleet.order::<()>(note)?)) {
        aside(format!("warning: the refusal was not logged: {}", exit.message.unwrap_or_default()));
    }
    super::present(&json!({"state": state, "rule": "refused", "line": why}), json, |_| {
        say(state.as_str())
    });
    Err(Exit {
        code: state.exit_code(),
        message: Some(format!("not sent, because {target} is {state}: {why}")),
    })
}
