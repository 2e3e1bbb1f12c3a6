//! The two hidden commands that put a program in its sandbox, and what its keeper does for it.

pub(crate) mod door;

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use reveille_core::observation::{NO_SANDBOX, NO_SANDBOX_STATUS, OverMemory};
use reveille_holder::protocol::TOKEN_VARIABLE;
use reveille_sandbox::{Confinement, Error, Orphans, Outside};

use crate::exit::{Exit, Result};

/// The status of a shell that cannot find a command.
const NOT_FOUND: u8 = 127;

struct Keeper {
    /// The directory of the agent's holder. A queue's command has none.
    holder: Option<PathBuf>,
    is_in_pane: bool,
}

impl Keeper {
    /// As [`crate::identity::attribute`]. A pane's agent outlasts a launch, and so its token.
    fn launch(&self) -> Option<(PathBuf, String)> {
        let dir = self.holder.clone()?;
        let token = match self.is_in_pane {
            true => reveille_panes::Location::load(&dir)?.token()?.to_owned(),
            false => std::env::var(TOKEN_VARIABLE).ok()?,
        };
        Some((dir, token))
    }
}

impl Outside for Keeper {
    fn answer(&self, visitor: UnixStream) {
        door::answer(visitor, self.launch()).ok();
    }

    fn over_memory(&self, why: &str) {
        let news = serde_json::json!(OverMemory { over_memory: why.to_owned() });
        let told = self.launch().map(|(dir, token)| reveille_holder::report(&dir, &token, news));
        // In a pane this would be drawn over the agent's screen.
        if !self.is_in_pane || told.is_none() {
            crate::print::aside(format!("reveille: {why}"));
        }
    }
}

/// Ends as the program did, by a signal too.
pub(crate) fn keep(program: &OsString, args: &[OsString]) -> Result {
    let described = std::env::var(Confinement::VARIABLE).unwrap_or_default();
    let confinement: Confinement =
        serde_json::from_str(&described).map_err(|it| unavailable(it.into()))?;
    let keeper = Keeper {
        holder: confinement.holder.clone(),
        is_in_pane: confinement.orphans == Orphans::Keeper,
    };
    let status = reveille_sandbox::keep(confinement, program, args, keeper)
        .map_err(|error| failure(error, program))?;
    if let Some(signal) = status.signal() {
        signal_hook::low_level::emulate_default_handler(signal).ok();
    }
    match status.code().unwrap_or(128) {
        0 => Ok(()),
        code => Err(Exit { code: code.try_into().unwrap_or(u8::MAX), message: None }),
    }
}

pub(crate) fn enter(keeper: &Path, program: &OsString, args: &[OsString]) -> Exit {
    failure(reveille_sandbox::enter(keeper, program, args), program)
}

fn failure(error: Error, program: &OsString) -> Exit {
    match &error {
        Error::File { path, .. } if path == program => {
            Exit { code: NOT_FOUND, message: Some(error.to_string()) }
        }
        _ => unavailable(error),
    }
}

fn unavailable(error: Error) -> Exit {
    Exit { code: NO_SANDBOX_STATUS, message: Some(format!("{NO_SANDBOX}: {error}")) }
}
