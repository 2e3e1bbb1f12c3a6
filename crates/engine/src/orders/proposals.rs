//! The bounds on work that agents file: no repeats, a depth, and a budget for each day.

use reveille_api::{Error, NewTask};
use reveille_core::proposal::{COMPARED_CHARS, Gist};
use reveille_core::record::Record;
use reveille_core::settings::ProposalSpec;
use reveille_core::text::counted;
use reveille_core::time::DAY;
use reveille_core::{Task, TaskId, TaskState, Timestamp};
use reveille_store::Read;
use serde::{Deserialize, Serialize};

use super::Result;
use crate::fact;
use crate::transaction::Transaction;

/// A proposal is compared with this many of the newest tasks, and as many that are still proposed.
const COMPARED: usize = 2000;
/// What was done longer ago than this may need doing again.
const DONE_FOR_DAYS: u32 = 7;

#[derive(Default, Serialize, Deserialize)]
struct Proposed {
    /// The start of the last day on which anything was proposed, and how much.
    count: (Timestamp, usize),
}

impl Record for Proposed {}

/// A `verify` runs as the user, so an agent may set one only in a plan, which a person asked for and reads whole.
pub(super) fn check_powers(task: &NewTask, is_in_plan: bool) -> std::result::Result<(), Error> {
    if task.verify.is_some() && !is_in_plan {
        Err(Error::refused("only a person may set a task's verify; propose it without"))
    } else if task.is_plan || task.follows.is_some() {
        Err(Error::refused("only a person may ask for a plan or a follow-up; propose a task"))
    } else {
        Ok(())
    }
}

/// Charges them to the budget, and returns their depth. `origin` is the task that they were filed in.
pub(super) fn admit(
    tasks: &[NewTask],
    origin: Option<&Task>,
    limits: ProposalSpec,
    tx: &mut Transaction,
) -> Result<u32> {
    let depth = origin.map_or(0, |task| task.terms.depth) + 1;
    if depth > limits.max_depth {
        let why = "this task is itself too far from one that a person wrote (max_depth); mention the work in your report";
        return Err(Error::refused(why).into());
    }
    let (Proposed { count: (day, earlier) }, today) =
        (fact::read(tx.read(), fact::PROPOSED)?, tx.now().midnight());
    let count = tasks.len() + if day == today { earlier } else { 0 };
    if count > limits.per_day as usize {
        let budget = counted(limits.per_day, "proposal");
        let why = format!(
            "the fleet's budget of {budget} a day is spent (per_day); propose no more today"
        );
        return Err(Error::refused(why).into());
    }
    let mut known = comparable(tx.read(), tx.now())?;
    for (index, task) in tasks.iter().enumerate() {
        let gist = Gist::of(&task.text);
        if let Some((what, _)) = known.iter().find(|(_, other)| gist.repeats(other)) {
            let refusal = Error::refused(format!("this repeats {what}, and is not stored"));
            return Err(Error { item: Some(index), ..refusal }.into());
        }
        known.push(("another in this request".to_owned(), gist));
    }
    tx.set_fact(fact::PROPOSED, &Proposed { count: (today, count) })?;
    Ok(depth)
}

/// The tasks that a proposal must not repeat, each with words that name it.
fn comparable(store: &dyn Read, now: Timestamp) -> reveille_store::Result<Vec<(String, Gist)>> {
    let newest = store.newest_tasks(COMPARED)?;
    let mut tasks = store.tasks(Some(TaskState::Proposed), TaskId(0), COMPARED)?;
    tasks.retain(|task| newest.first().is_some_and(|first| task.id < first.id));
    tasks.extend(newest);
    tasks.retain(|task| task.state() != TaskState::Done || now < task.since + DAY * DONE_FOR_DAYS);
    let describe = |task: Task| {
        let gist = Gist::of(&store.task_text(task.id, COMPARED_CHARS)?);
        Ok((format!("task {}, which is {}", task.id, task.state()), gist))
    };
    tasks.into_iter().map(describe).collect()
}
