//! `run`: from nothing to a result in one command.

use std::io::{self, IsTerminal};
use std::time::Duration;

use reveille_api::view::{Question, QuestionKind, Task, TranscriptLine, Why};
use reveille_api::{Command, NewTask, ProjectChange, Query, Subject};
use reveille_config::template;
use reveille_core::remedy::Reason;
use reveille_core::task::Decision;
use reveille_core::{TaskId, TaskState};

use super::place::{Place, Surroundings};
use super::wait::Pace;
use super::{add, lifecycle};
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{self, aside};
use crate::progress::Progress;

pub(super) fn run(
    fleet: &mut Fleet,
    mut task: NewTask,
    timeout: Option<Duration>,
    json: bool,
) -> Result {
    let names_fleets_own = task.project.is_some() || task.queue.is_some() || task.worker.is_some();
    let is_alone = fleet.config.is_none()
        && match Surroundings::of(fleet).place {
            Place::Served(project) => project.config.is_none(),
            Place::Unserved(_) => false,
            Place::Nowhere => true,
        };
    let is_up = fleet.ping().is_some();
    if is_alone && !is_up && task.project.is_none() {
        write_implicit_config(fleet)?;
    }
    if lifecycle::ensure_up(fleet)? {
        aside("started the fleet; `reveille down` stops it");
    }
    // Nothing but a name from the running fleet's config says that the task is meant for elsewhere.
    if is_alone && !(is_up && names_fleets_own) && task.project.is_none() {
        let dir = std::env::current_dir()?;
        aside(format!(
            "no config, so an agent works in {}, where it may edit files and run commands",
            dir.display()
        ));
        task.project = Some(fleet.change_projects(ProjectChange::Visit { dir })?.to_string());
    }
    let (id, added) = add::submit(fleet, task)?;
    added.notes.iter().for_each(|note| aside(format!("note: {note}")));
    let task = follow(fleet, id, timeout)?;
    let result = task.result.as_deref().unwrap_or_default().trim_end();
    super::present(&task, json, |task| {
        if task.state == TaskState::Done {
            print::say(result);
        }
    });
    match task.state {
        TaskState::Done => Ok(()),
        state => {
            Err(Exit::failure(format!("task {id} {state}: {result}").trim_end_matches([':', ' '])))
        }
    }
}

/// For a fleet of one worker, with the first agent that is installed.
fn write_implicit_config(fleet: &mut Fleet) -> Result {
    let (path, here) = (fleet.home.implicit_config(), std::env::current_dir()?);
    fleet.home.create()?;
    reveille_os::replace_file(
        &path,
        template::implicit(super::init::usual_agent(), &here).as_bytes(),
    )?;
    *fleet = Fleet::locate(fleet.home.clone(), Some(&path));
    Ok(())
}

pub(super) fn follow(fleet: &mut Fleet, id: TaskId, timeout: Option<Duration>) -> Result<Task> {
    let (mut pace, mut line) = (Pace::new(timeout), Progress::default());
    let (mut asked_at, mut printed_hold) = (None, None);
    while pace.next(fleet) {
        let Some(task) = fleet.poll::<Task>(Query::Task(id))? else { continue };
        if task.state.is_finished() {
            return Ok(task);
        }
        let is_taken_over = task.hold.as_ref().is_some_and(|hold| hold.kind == Reason::TakenOver);
        if let Some(question) = task
            .question
            .as_ref()
            .filter(|_| !is_taken_over)
            .filter(|_| asked_at.replace(task.since) != Some(task.since))
        {
            line.clear();
            ask_person(fleet, id, question)?;
        }
        // A hold that may need a person is printed once, even where there is no terminal.
        let chain = fleet
            .poll::<Why>(Query::Why(Subject::Task(id)))?
            .map(|why| why.chain)
            .unwrap_or_default();
        if let Some(queue) = chain.last().filter(|link| link.state == "unserved") {
            return Err(Exit::failure(format!(
                "task {id} is stored, but waits in {}: {}",
                queue.subject, queue.explanation
            )));
        }
        let routine = [
            Reason::Queued,
            Reason::Starting,
            Reason::Replacing,
            Reason::NeedsHuman,
            Reason::Looping,
            Reason::Question,
            Reason::Check,
            Reason::Reviewer,
            Reason::MergeQueue,
        ];
        let hold = chain
            .iter()
            .rev()
            .find_map(|link| link.hold.as_ref())
            .filter(|hold| !routine.contains(&hold.kind));
        if let Some(hold) = hold.filter(|hold| printed_hold.replace(hold.kind) != Some(hold.kind)) {
            line.clear();
            aside(format!("waiting: {}\n`reveille doctor` says what would help", hold.reason));
        }
        line.show(|| {
            format!(
                "{} · task {id} {} · {}",
                pace.elapsed(),
                task.state,
                latest_line(fleet, &task).unwrap_or_default()
            )
        });
    }
    Err(Exit::timeout(format!(
        "task {id} has not finished, and goes on; `reveille wait {id}` follows it"
    )))
}

fn latest_line(fleet: &mut Fleet, task: &Task) -> Option<String> {
    let worker = task.worker.clone()?;
    let mut lines: Vec<TranscriptLine> =
        fleet.poll(Query::Transcript { worker: worker.clone(), after: None, last: 1 }).ok()??;
    lines
        .pop()
        .filter(|last| last.line.task == Some(task.id))
        .map(|last| format!("{worker}: {}", last.line.text))
}

fn ask_person(fleet: &mut Fleet, id: TaskId, question: &Question) -> Result {
    let (lead, prompt) = match question.kind {
        QuestionKind::Question
        | QuestionKind::Proposal
        | QuestionKind::Incident
        | QuestionKind::Merge => ("The agent asks", "Your answer: "),
        QuestionKind::Review => ("The work is ready for review", "What to change, or \"done\": "),
        QuestionKind::OnDone => {
            ("The work is finished, but on_done failed", "Run it again? [y/n] ")
        }
        QuestionKind::Permission => ("The agent wants permission for", "Allow it? [y/n] "),
        QuestionKind::NoReport => {
            ("The agent stopped without reporting. Its last words", "Your answer, or \"done\": ")
        }
    };
    aside(format!("{lead}: {}", print::hanging(&question.text, 2)));
    let decision = loop {
        let mut typed = String::new();
        if io::stdin().is_terminal() {
            eprint!("{prompt}");
            io::stdin().read_line(&mut typed)?;
        }
        if typed.is_empty() {
            aside(format!("waiting for: {}", question.fix));
            return Ok(());
        }
        match (question.kind, typed.trim().to_lowercase().as_str()) {
            (QuestionKind::Permission | QuestionKind::OnDone, "y" | "yes")
            | (QuestionKind::NoReport | QuestionKind::Review, "done") => break Decision::Approve,
            (QuestionKind::Permission | QuestionKind::OnDone, "n" | "no") => {
                break Decision::Reject(String::new());
            }
            (QuestionKind::Permission | QuestionKind::OnDone, _) | (_, "") => {}
            (_, _) => break Decision::Answer(typed.trim().to_owned()),
        }
    };
    // Someone may have settled it elsewhere meanwhile, and a "yes" must not go to the next question.
    if fleet.query::<Task>(Query::Task(id))?.question.as_ref() != Some(question) {
        aside("that has been settled already");
        return Ok(());
    }
    Ok(fleet.order(Command::Decide { subject: Subject::Task(id), decision })?)
}
