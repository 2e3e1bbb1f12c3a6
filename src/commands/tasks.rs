//! Looking at tasks, and deciding about them.

use std::io;

use reveille_api::view::{Check, Review, Task};
use reveille_api::{Command, Error, Query, Subject};
use reveille_core::delivery::CheckVerdict;
use reveille_core::task::Decision;
use reveille_core::text::counted;
use reveille_core::{TaskId, TaskState, Usd};
use serde_json::json;

use crate::exit::Result;
use crate::fleet::Fleet;
use crate::print::{self, say};

pub(super) fn list(fleet: &mut Fleet, state: Option<TaskState>, json: bool) -> Result {
    let room =
        print::columns(io::stdout()).map_or(100, |columns| columns.saturating_sub(50).max(24));
    let mut rows = vec![["ID", "STATE", "QUEUE", "WORKER", "SINCE", "TEXT"].map(str::to_owned)];
    let (mut after, mut opening) = (TaskId(0), '[');
    loop {
        let page: Vec<Task> = fleet.query(Query::Tasks { state, after, brief: !json })?;
        let Some(last) = page.last() else { break };
        after = last.id;
        for task in page {
            if json {
                // A page at a time, so that a million tasks are never all in memory.
                print::emit(&format!(
                    "{}{}",
                    std::mem::replace(&mut opening, ','),
                    print::to_json(&task)
                ));
            } else {
                let worker = task.worker.as_ref().map_or("-".to_owned(), ToString::to_string);
                let (age, text) = (print::age(task.since), marked(&task, room));
                rows.push([
                    task.id.to_string(),
                    task.state.to_string(),
                    task.queue.to_string(),
                    worker,
                    age,
                    text,
                ]);
            }
        }
    }
    match (json, after) {
        (true, TaskId(0)) => say("[]"),
        (true, _) => say("]"),
        (false, TaskId(0)) => print::aside("no tasks"),
        (false, _) => print::table(&rows),
    }
    Ok(())
}

/// One line of a task's text, after the kinds of its concerns. Those are never cut.
pub(super) fn marked(task: &Task, room: usize) -> String {
    let mut kinds: Vec<&str> = task.concerns.iter().map(|concern| concern.kind.as_str()).collect();
    kinds.dedup();
    let mark = if kinds.is_empty() { String::new() } else { format!("[{}] ", kinds.join(", ")) };
    format!("{mark}{}", print::one_line(&task.text, room.saturating_sub(mark.len()).max(24)))
}

pub(super) fn show(fleet: &mut Fleet, id: TaskId, json: bool) -> Result {
    super::present(&fleet.query(Query::Task(id))?, json, |task: &Task| {
        let after: Vec<String> = task.after.iter().map(TaskId::to_string).collect();
        let work = task.work.as_ref();
        let is_empty =
            task.state == TaskState::Done && work.is_some_and(|work| work.commit.is_none());
        let unlanded = work.filter(|work| !work.landed && !is_empty);
        let checks: Vec<String> = task.checks.iter().map(describe).collect();
        let concerns: Vec<String> = task.concerns.iter().map(ToString::to_string).collect();
        let review = task.review.as_ref().map(|Review { of, commit, approves }| {
            let verdict =
                approves.map_or("", |yes| if yes { "; it approves" } else { "; it objects" });
            format!("of task {of}, at {commit:.12}{verdict}")
        });
        let fields = [
            ("task", Some(task.id.to_string())),
            ("state", Some(format!("{} for {}", task.state, print::age(task.since)))),
            ("queue", Some(format!("{}, at priority {}", task.queue, task.priority))),
            ("worker", task.worker.as_ref().or(task.pinned_to.as_ref()).map(ToString::to_string)),
            ("attempts", Some(task.attempts.to_string())),
            ("added", Some(print::clock(task.added_at))),
            (
                "proposer",
                task.proposed_by.as_ref().map(|worker| {
                    task.proposed_in
                        .map_or(worker.to_string(), |id| format!("{worker}, during task {id}"))
                }),
            ),
            ("item", task.item.as_ref().map(|item| format!("{} of {}", item.id, item.source))),
            ("schedule", task.schedule.clone()),
            ("branch", unlanded.map(|work| format!("{} in {}", work.branch, work.repo))),
            ("commit", unlanded.and_then(|work| work.commit.clone())),
            ("approved", work.and_then(|work| work.approved.clone())),
            ("saved", work.and_then(|work| work.saved.clone())),
            ("landed", work.filter(|work| work.landed).and_then(|work| work.commit.clone())),
            ("landed", is_empty.then(|| "nothing, as it changed nothing on the base".to_owned())),
            ("review", review.or(task.reviewed_in.map(|id| format!("approved in task {id}")))),
            ("concerns", Some(concerns.join("\n")).filter(|lines| !lines.is_empty())),
            ("explained", task.explanation.clone()),
            ("verify", task.verify.clone()),
            ("checks", Some(checks.join("\n")).filter(|lines| !lines.is_empty())),
            ("after", Some(after.join(", ")).filter(|ids| !ids.is_empty())),
            ("key", task.key.clone()),
            (
                "cost",
                Some(task.cost_usd).filter(|cost| *cost > Usd::ZERO).map(|cost| cost.to_string()),
            ),
            (
                "tokens",
                (task.tokens != Default::default())
                    .then(|| format!("{} in, {} out", task.tokens.input, task.tokens.output)),
            ),
            ("text", Some(task.text.clone())),
            (
                "waiting",
                task.hold
                    .as_ref()
                    .filter(|_| task.question.is_none())
                    .map(|hold| hold.reason.clone()),
            ),
            ("question", task.question.as_ref().map(|question| question.text.clone())),
            ("settle", task.question.as_ref().map(|question| question.fix.clone())),
            ("result", task.result.clone()),
        ];
        for (name, value) in fields {
            value.iter().for_each(|value| say(format!("{name:<10}{}", print::hanging(value, 10))));
        }
    });
    Ok(())
}

fn describe(check: &Check) -> String {
    let verdict = match check.verdict {
        CheckVerdict::Pass if check.flaky => "passed a rerun",
        CheckVerdict::Pass => "passed",
        CheckVerdict::Fail => "failed",
    };
    let commit = check.commit.as_ref().map_or(String::new(), |commit| format!(" {commit:.12}"));
    format!(
        "{} {}{commit} {verdict} in {:.1}s",
        print::clock(check.time),
        check.of,
        check.took_secs
    )
}

pub(super) fn cancel(fleet: &mut Fleet, id: TaskId, json: bool) -> Result {
    fleet.order::<()>(Command::Cancel(id))?;
    if super::present_unrecorded(fleet, &format!("task {id} is stopped"), json) {
        return Ok(());
    }
    present_state(fleet, id, json)
}

pub(super) fn retry_queue(fleet: &mut Fleet, queue: &str, json: bool) -> Result {
    let ids: Vec<TaskId> = fleet.order(Command::RetryQueue(queue.into()))?;
    super::present(&json!({"queue": queue, "retried": ids}), json, |_| {
        say(format!("retried {} of queue {queue}", counted(ids.len(), "failed task")))
    });
    Ok(())
}

pub(super) fn approve_commit(
    fleet: &mut Fleet,
    subjects: &[String],
    commit: String,
    json: bool,
) -> Result {
    let [task] = subjects else {
        return Err(Error::invalid("--commit names the work of one task; give one id").into());
    };
    let task = task.parse().map_err(Error::invalid)?;
    change(fleet, task, Command::ApproveCommit { task, commit }, json)
}

pub(super) fn change(fleet: &mut Fleet, id: TaskId, command: Command, json: bool) -> Result {
    fleet.order::<()>(command)?;
    present_state(fleet, id, json)
}

fn present_state(fleet: &mut Fleet, id: TaskId, json: bool) -> Result {
    super::present(&fleet.query(Query::Task(id))?, json, |task: &Task| {
        say(format!("task {id} is {}", task.state))
    });
    Ok(())
}

pub(super) fn decide(
    fleet: &mut Fleet,
    subject: Subject,
    decision: Decision,
    json: bool,
) -> Result {
    let command = Command::Decide { subject: subject.clone(), decision };
    match subject {
        Subject::Task(id) => change(fleet, id, command, json),
        Subject::Worker(name) => super::workers::order(fleet, name, |_| command, json),
    }
}
