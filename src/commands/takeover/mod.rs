//! `takeover` and `handback`.

mod program;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use reveille_api::view::{TakenWork, Takeover, Task};
use reveille_api::{Caller, Command, Query};
use reveille_core::text::shell_word;
use reveille_core::{ConversationId, Refusal, TaskId};
use reveille_daemon::takeover::Workspace;
use serde::Serialize;

use super::several::{for_each, ids_and_text};
use super::wait::Pace;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{aside, say};
use crate::progress::Progress;

#[derive(Serialize)]
pub(super) struct Taken {
    id: TaskId,
    dir: PathBuf,
    conversation: Option<ConversationId>,
    /// What opens the agent there. It needs the variables that its worker has too.
    command: Option<String>,
    notes: Vec<String>,
    #[serde(skip)]
    program: Option<std::process::Command>,
}

/// Returns once the work is in the person's directory. Asking again finds it there as they left it.
pub(super) fn take(
    fleet: &mut Fleet,
    id: TaskId,
    now: bool,
    patience: Option<Duration>,
) -> Result<Taken> {
    let work = await_work(fleet, id, now, patience)?;
    let stays = |error: reveille_api::Error| {
        Exit::failure(format!(
            "{error}\nTask {id} is still yours: `reveille takeover {id}` tries again, and `reveille handback {id} --agent` gives it back"
        ))
    };
    let (dir, mut notes) =
        Workspace { home: &fleet.home, task: id, work: &work }.prepare().map_err(stays)?;
    if work.site.is_none() {
        notes.push(
            "its queue has no `repo`, so this is where its worker does other tasks too".to_owned(),
        );
    }
    // The work is theirs even if the agent's program or its env file has gone.
    let interactive = program::of(&work, &fleet.home).unwrap_or_else(|exit| {
        notes.extend(exit.message);
        None
    });
    let (program, caveat) = interactive.map(|its| (its.command, its.caveat)).unzip();
    notes.extend(caveat.flatten());
    let command = program.as_ref().map(|program| {
        let words = [program.get_program()].into_iter().chain(program.get_args());
        Vec::from_iter(words.map(|word| shell_word(&word.to_string_lossy()))).join(" ")
    });
    Ok(Taken { id, dir, conversation: work.conversation, command, notes, program })
}

fn await_work(
    fleet: &mut Fleet,
    id: TaskId,
    now: bool,
    patience: Option<Duration>,
) -> Result<TakenWork> {
    fleet.order::<()>(Command::TakeOver { task: id, now })?;
    let (mut pace, mut line) = (Pace::new(patience), Progress::default());
    while pace.next(fleet) {
        let awaited = match fleet.poll(Query::Takeover(id))? {
            Some(Takeover::Ready(work)) => return Ok(*work),
            // Its attempt ended, or it was parked, before its turn did.
            Some(Takeover::Unasked) => {
                fleet.order::<()>(Command::TakeOver { task: id, now })?;
                fleet.forget_changes();
                continue;
            }
            Some(Takeover::AwaitingTurn) => "its turn to end; --now would stop it",
            Some(Takeover::Saving) | None => "its worker to save the work",
        };
        if !fleet.is_up() {
            return Err(Exit::failure(format!(
                "a worker still has task {id}, and the daemon is not running; run `reveille up`, and then this again"
            )));
        }
        line.show(|| format!("{} · waiting for {awaited}", pace.elapsed()));
    }
    Err(Exit::timeout(format!(
        "task {id} will be yours once its turn has ended; ask again then, or with `now`, or hand it back"
    )))
}

/// With `open`, and at a terminal, it lasts until the person leaves the agent's program.
pub(super) fn takeover(fleet: &mut Fleet, id: TaskId, now: bool, open: bool, json: bool) -> Result {
    let taken = take(fleet, id, now, None)?;
    super::present(&taken, json, |taken| {
        say(taken.dir.display().to_string());
        taken.notes.iter().for_each(|note| aside(format!("note: {note}")));
    });
    if json {
        return Ok(());
    }
    if open && io::stdin().is_terminal() && io::stdout().is_terminal() {
        super::run_in_foreground(
            taken
                .program
                .unwrap_or_else(program::shell)
                .current_dir(&taken.dir)
                .env("PWD", &taken.dir),
        )?;
    } else if let Some(command) = taken.command {
        aside(format!("To go on with its agent, run this there:\n  {command}"));
    }
    if matches!(fleet.query(Query::Takeover(id))?, Takeover::Ready(_)) {
        aside(format!(
            "Task {id} is yours, in {}\n  reveille handback {id}                  checks it, and delivers it\n  \
             reveille handback {id} \"what is left\"   has an agent go on",
            taken.dir.display()
        ));
    }
    Ok(())
}

/// Where the work goes next.
#[derive(Clone)]
pub(super) enum Onward {
    Delivery,
    Agent { note: Option<String> },
}

/// The work that a person has of a task. `None` if its agent still has it, until its turn ends.
fn work_to_give_back(fleet: &mut Fleet, id: TaskId) -> Result<Option<Box<TakenWork>>> {
    // The engine would refuse too, but only once the person's directory had been changed.
    if matches!(fleet.caller(), Caller::Agent { .. }) {
        return Err(Exit::failure("only a person may hand a task back"));
    }
    match fleet.query(Query::Takeover(id))? {
        Takeover::Ready(work) => Ok(Some(work)),
        Takeover::AwaitingTurn => Ok(None),
        Takeover::Saving => Err(Exit::failure(format!(
            "the worker of task {id} is still saving its work; try again"
        ))),
        Takeover::Unasked => {
            let state = fleet.query::<Task>(Query::Task(id))?.state;
            Err(Exit::failure(Refusal::NotTakenOver { task: id, state }))
        }
    }
}

/// The directory is removed last, so a refusal at any step leaves the person all that they had.
/// Returns what they should know of that.
pub(super) fn give_back(fleet: &mut Fleet, id: TaskId, onward: Onward) -> Result<Vec<String>> {
    let Some(work) = work_to_give_back(fleet, id)? else {
        let note = if let Onward::Agent { note } = onward { note } else { None };
        fleet.order::<()>(Command::HandBackToAgent { task: id, note })?;
        return Ok(vec![format!("the turn of task {id} had not ended, so its agent keeps it")]);
    };
    let home = fleet.home.clone();
    let workspace = Workspace { home: &home, task: id, work: &work };
    let command = match onward {
        Onward::Delivery => Command::HandBack { task: id, committed: workspace.commit()? },
        Onward::Agent { note } => {
            workspace.save().map(|()| Command::HandBackToAgent { task: id, note })?
        }
    };
    fleet.order::<()>(command)?;
    let left = |error| vec![format!("your directory is left as it is: {error}")];
    Ok(workspace.remove().unwrap_or_else(left))
}

/// `words` are ids, and then any note.
pub(super) fn handback(
    fleet: &mut Fleet,
    words: Vec<String>,
    to_agent: bool,
    json: bool,
) -> Result {
    let (mut ids, note) = ids_and_text(words)?;
    if ids.is_empty() {
        let here = super::place::taken_over(fleet);
        ids.push(here.ok_or(Exit::usage(
            "this is not the directory of a task that you have taken over; give its id",
        ))?);
    }
    // A note that is only a number looks like one more id, and work must not land for that.
    ids.iter().try_for_each(|id| work_to_give_back(fleet, *id).map(drop))?;
    let onward = if to_agent || note.is_some() { Onward::Agent { note } } else { Onward::Delivery };
    for_each(ids, |id| {
        give_back(fleet, id, onward.clone())?
            .iter()
            .for_each(|note| aside(format!("note: {note}")));
        super::tasks::present_state(fleet, id, json)
    })
}
