//! `show`: all about one task.

use reveille_api::Query;
use reveille_api::view::{Check, CiCheck, Follows, PullRequest, Review, Task};
use reveille_core::delivery::CheckVerdict;
use reveille_core::{TaskId, TaskState, Usd};

use super::several::for_each;
use crate::exit::Result;
use crate::fleet::Fleet;
use crate::print::{self, say};

pub(super) fn all(fleet: &mut Fleet, ids: Vec<TaskId>, json: bool) -> Result {
    for_each(ids.into_iter().enumerate(), |(index, id)| {
        if index > 0 && !json {
            say("");
        }
        show(fleet, id, json)
    })
}

pub(super) fn show(fleet: &mut Fleet, id: TaskId, json: bool) -> Result {
    super::present(&fleet.query(Query::Task(id))?, json, |task: &Task| {
        let after: Vec<String> = task.after.iter().map(TaskId::to_string).collect();
        let stands_on: Vec<String> = task.stands_on.iter().map(TaskId::to_string).collect();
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
            ("project", Some(task.project.to_string()).filter(|name| !name.is_empty())),
            ("queue", Some(format!("{}, at priority {}", task.queue, task.priority))),
            ("worker", task.worker.as_ref().or(task.pinned_to.as_ref()).map(ToString::to_string)),
            ("model", task.model.as_ref().map(ToString::to_string)),
            ("follows", task.follows.as_ref().map(follows)),
            ("attempts", Some(task.attempts.to_string())),
            ("added", Some(print::clock(task.added_at))),
            ("proposer", proposer(task)),
            ("reverts", task.reverts.map(|id| format!("task {id}"))),
            ("its revert", task.reverted_in.map(|id| format!("task {id}"))),
            ("item", task.item.as_ref().map(|item| format!("{} of {}", item.id, item.source))),
            ("schedule", task.schedule.clone()),
            ("base", task.base.clone()),
            ("branch", unlanded.map(|work| format!("{} in {}", work.branch, work.repo))),
            ("commit", unlanded.and_then(|work| work.commit.clone())),
            ("pr", task.pull_request.as_ref().map(pull_request)),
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
            ("stands on", Some(stands_on.join(", ")).filter(|ids| !ids.is_empty())),
            ("key", task.key.clone()),
            (
                "cost",
                (task.cost_usd > Usd::ZERO || task.tokens != Default::default())
                    .then(|| cost(task)),
            ),
            (
                "tokens",
                (task.tokens != Default::default())
                    .then(|| format!("{} in, {} out", task.tokens.input, task.tokens.output)),
            ),
            (
                "messages",
                (task.messages_waiting > 0).then(|| format!("{} unread", task.messages_waiting)),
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
            ("plan", task.plan.as_deref().map(|tasks| plan(task, tasks))),
        ];
        for (name, value) in fields {
            value.iter().for_each(|value| say(format!("{name:<10}{}", print::hanging(value, 10))));
        }
    });
    Ok(())
}

fn pull_request(PullRequest { url, state, base, checks, .. }: &PullRequest) -> String {
    let check = |CiCheck { name, state, url }: &CiCheck| {
        format!("\n{name}: {state} {url}").trim_end().to_owned()
    };
    format!("{url} ({state}, for {base}){}", checks.iter().map(check).collect::<String>())
}

pub(super) fn proposer(task: &Task) -> Option<String> {
    let worker = task.proposed_by.as_ref()?;
    Some(task.proposed_in.map_or(worker.to_string(), |id| format!("{worker}, during task {id}")))
}

pub(super) fn describe(check: &Check) -> String {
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

/// Tokens with no cost were not free. Their agent reports none, and its worker has no `price`.
fn cost(task: &Task) -> String {
    let is_unknown = task.cost_usd == Usd::ZERO && task.tokens != Default::default();
    if is_unknown { "unknown".to_owned() } else { task.cost_usd.to_string() }
}

fn follows(Follows { task, resumed }: &Follows) -> String {
    let how = match resumed {
        Some(true) => ", in its conversation",
        Some(false) => {
            ", whose conversation cannot be resumed; the agent gets its text, result and diff"
        }
        None => "",
    };
    format!("task {task}{how}")
}

fn plan(Task { id, state, .. }: &Task, tasks: &[Task]) -> String {
    let mut lines = Vec::new();
    for task in tasks {
        let after = task.after.iter().map(|id| format!(", after {id}")).collect::<String>();
        lines.push(format!(
            "task {} ({}{after}): {}",
            task.id,
            task.state,
            print::hanging(&task.text, 4)
        ));
        lines.push(format!(
            "    verify: {}",
            print::hanging(task.verify.as_deref().unwrap_or("none of its own"), 12)
        ));
    }
    if tasks.is_empty() {
        lines.push("it has proposed no task".to_owned());
    } else if *state == TaskState::Done
        && tasks.iter().any(|task| task.state == TaskState::Proposed)
    {
        lines.push(format!(
            "reveille edit ID changes one; then reveille approve {id}, or reveille reject {id}"
        ));
    }
    lines.join("\n")
}
