//! An agent's commands. Its reports go to the agent's holder, so they work while the daemon is away.

use std::path::Path;

use reveille_api::{Caller, NewTask};
use reveille_core::TaskId;
use reveille_core::limits::{self, ASSUMPTION_BYTES, RESULT_BYTES};
use reveille_core::observation::Report;
use reveille_core::task::Assumption;
use reveille_holder::protocol::Receipt;
use reveille_panes::Unattributed;
use serde_json::json;

use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::keeper::door::{self, Request};
use crate::print;

pub(super) fn command(what: Report, json: bool) -> Result {
    let message = report(&what)?;
    super::present(&json!({"message": message}), json, |_| print::aside(&message));
    Ok(())
}

pub(super) fn question(question: String, assume: Option<String>) -> Report {
    match assume {
        Some(choice) => Report::Assume(Assumption { question, choice }),
        None => Report::Ask(question),
    }
}

/// Returns what to tell the agent.
pub(crate) fn report(report: &Report) -> Result<String> {
    if let Some(door) = door::find() {
        return door::ask(&door, &Request::Report(report.clone()));
    }
    let verb = report.verb();
    let (dir, token) = crate::identity::attribute().map_err(|why| match why {
        Unattributed::Stranger => Exit::usage(format!(
            "`{verb}` is for an agent that Reveille runs; a person has `approve`, `cancel` and `answer`"
        )),
        Unattributed::Detached(_) | Unattributed::UnknownThread | Unattributed::Ambiguous(..) => {
            Exit::failure(format!("`{verb}` was refused: {why}"))
        }
    })?;
    hand_to_holder(report, &dir, &token).map(str::to_owned)
}

/// `dir` is the holder's, and `token` that of the agent's launch.
pub(crate) fn hand_to_holder(report: &Report, dir: &Path, token: &str) -> Result<&'static str> {
    let verb = report.verb();
    if let Report::Assume(Assumption { question, choice }) = report {
        limits::check("question", question, ASSUMPTION_BYTES).map_err(Exit::usage)?;
        limits::check("choice", choice, ASSUMPTION_BYTES).map_err(Exit::usage)?;
    } else if !matches!(report, Report::Done(result) if result.trim().is_empty()) {
        limits::check("report", report.text(), RESULT_BYTES).map_err(Exit::usage)?;
    }
    let receipt =
        reveille_holder::report(dir, token, serde_json::to_value(report).map_err(Exit::failure)?)
            .map_err(|error| {
            Exit::failure(format!(
                "`{verb}` was not recorded: this agent's holder cannot be reached ({error})"
            ))
        })?;
    match (receipt, report) {
        (Receipt::Accepted, Report::Done(_) | Report::Fail(_)) => {
            Ok("Recorded. End your turn now.")
        }
        (Receipt::Accepted | Receipt::NoLease, Report::Ask(_)) => {
            Ok("Recorded. End your turn now; the answer will come as a message.")
        }
        (Receipt::Accepted | Receipt::NoLease, Report::Assume(_)) => {
            Ok("Noted. Carry on with that choice; a person will confirm or correct it.")
        }
        (Receipt::NoLease, _) => Err(Exit::failure(format!(
            "`{verb}` was refused: this agent holds no lease on a task now"
        ))),
        (Receipt::Stale, _) => Err(Exit::failure(format!(
            "`{verb}` was refused: its launch has ended, and its lease with it"
        ))),
        (Receipt::NotSaved(why), _) => {
            Err(Exit::failure(format!("`{verb}` was not recorded: {why}; try again")))
        }
    }
}

pub(crate) fn propose(
    fleet: &mut Fleet,
    text: String,
    after: Vec<TaskId>,
    verify: Option<String>,
) -> Result<TaskId> {
    match door::find() {
        Some(door) => door::ask(&door, &Request::Propose { text, after, verify })?
            .parse()
            .map_err(Exit::failure),
        None => submit_proposal(fleet, text, after, verify),
    }
}

pub(crate) fn submit_proposal(
    fleet: &mut Fleet,
    text: String,
    after: Vec<TaskId>,
    verify: Option<String>,
) -> Result<TaskId> {
    if matches!(fleet.caller(), Caller::Person { .. }) {
        return Err(Exit::usage(
            "`propose` is for an agent that Reveille runs; a person has `add`",
        ));
    }
    Ok(super::add::submit(fleet, NewTask { text, after, verify, ..NewTask::default() })?.0)
}
