//! A sandbox's one way out: a socket on which its keeper takes reports and proposals.
//!
//! Each launch has its own, and a request has no field for who is asking.

use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reveille_api::Home;
use reveille_core::TaskId;
use reveille_core::limits::REQUEST_BYTES;
use reveille_core::observation::Report;
use reveille_holder::protocol::encode;
use reveille_os::socket::{connect, read_line};
use reveille_sandbox::DOOR_VARIABLE;
use serde::{Deserialize, Serialize};

use crate::commands::agent;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;

/// A visitor that says nothing keeps the next one waiting only this long.
const REQUEST_WITHIN: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Report(Report),
    Propose { text: String, after: Vec<TaskId>, verify: Option<String> },
}

/// What the command prints, or else its exit status and its error.
type Answer = std::result::Result<String, (u8, Option<String>)>;

/// The door, if this process is in a sandbox that has one.
pub(crate) fn find() -> Option<PathBuf> {
    // An MCP server may be given few of its agent's variables.
    let linked = || Some(crate::identity::home().ok()?.door()).filter(|link| link.exists());
    std::env::var_os(DOOR_VARIABLE).map(PathBuf::from).or_else(linked)
}

pub(crate) fn ask(door: &Path, request: &Request) -> Result<String> {
    let exchange = || {
        let mut stream = connect(&door.canonicalize()?)?;
        stream.write_all(&encode(request))?;
        io::Result::Ok(serde_json::from_reader::<_, Answer>(BufReader::new(stream))?)
    };
    let answer = exchange().map_err(|error| {
        Exit::failure(format!(
            "this was not recorded: the sandbox's door does not answer ({error})"
        ))
    })?;
    answer.map_err(|(code, message)| Exit { code, message })
}

/// `launch` is the holder's directory and the token of the launch whose door this is.
pub(super) fn answer(mut visitor: UnixStream, launch: Option<(PathBuf, String)>) -> io::Result<()> {
    visitor.set_read_timeout(Some(REQUEST_WITHIN))?;
    let line = read_line(&mut BufReader::new(&visitor), REQUEST_BYTES)?;
    let done = match (serde_json::from_slice(&line), launch) {
        (Err(_), _) => Err(Exit::usage("a sandbox's door takes only reports and proposals")),
        (Ok(_), None) => {
            Err(Exit::failure("this was refused: no worker's agent runs in this sandbox"))
        }
        (Ok(Request::Report(report)), Some((dir, token))) => {
            agent::hand_to_holder(&report, &dir, &token).map(str::to_owned)
        }
        (Ok(Request::Propose { text, after, verify }), Some((_, token))) => {
            let fleet = Home::from_env().map(|home| Fleet::as_agent(home, token));
            fleet
                .map_err(Exit::from)
                .and_then(|mut it| agent::submit_proposal(&mut it, text, after, verify))
                .map(|id| id.to_string())
        }
    };
    let answer: Answer = done.map_err(|exit| (exit.code, exit.message));
    visitor.write_all(&encode(&answer))
}
