//! `status`: what, since when, and who fixes it.

use reveille_api::Query;
use reveille_api::view::{Account, Host, Status, Usage, Worker};
use reveille_core::text::counted;

use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{self, say};

/// The workers and the accounts are every project's.
pub(super) fn status(fleet: &mut Fleet, project: Option<&str>, json: bool) -> Result {
    let (only, mut status) =
        (super::place::filter(fleet, project)?, fleet.query::<Status>(Query::Status)?);
    let has_many = status.projects.len() > 1;
    if let Some(only) = only {
        status.queues.retain(|queue| queue.project == only);
        status.projects.retain(|project| project.name == only);
    }
    super::present(&status, json, |status| {
        print::table(&status.workers.iter().map(|each| worker(each, has_many)).collect::<Vec<_>>());
        if !status.workers.is_empty() {
            say("");
        }
        print::table(&summary(status));
    });
    match (status.daemon.pid, fleet.is_up()) {
        (Some(_), _) => Ok(()),
        (None, true) => {
            Err(Exit::failure("the daemon does not answer, so this is what it last recorded"))
        }
        (None, false) => Err(Exit::failure(
            "the daemon is not running, so this is what it last recorded; `reveille up` starts it",
        )),
    }
}

/// A row for each queue, and for each project, account and host of which there is something to say.
pub(crate) fn summary(status: &Status) -> Vec<[String; 2]> {
    let queues = status.queues.iter().map(|queue| {
        let tasks = super::wait::in_words(&queue.tasks);
        let mut notes = vec![tasks, counted(queue.workers, "worker")];
        notes.extend(queue.hold.iter().map(|hold| {
            format!(
                "{}; one is tried at {}",
                print::one_line(&hold.reason, 240),
                print::clock(hold.wakes_at)
            )
        }));
        let project =
            if status.projects.len() > 1 { format!("{}/", queue.project) } else { String::new() };
        [format!("queue {project}{}", queue.name), notes.join("; ")]
    });
    let accounts = status
        .accounts
        .iter()
        .filter_map(|each| Some([format!("account {}", each.name), account(each)?]));
    let hosts = status.hosts.iter().map(|Host { name, heard_at, silent, down }| {
        let workers =
            counted(status.workers.iter().filter(|worker| worker.host == *name).count(), "worker");
        let state = if *silent {
            format!("silent for {}", print::age(*heard_at))
        } else if *down {
            "down".to_owned()
        } else {
            "up".to_owned()
        };
        [format!("host {name}"), format!("{state}; {workers}")]
    });
    let held = status.projects.iter().filter_map(|project| {
        Some([
            format!("project {}", project.name),
            print::one_line(&project.hold.as_ref()?.reason, 400),
        ])
    });
    let night =
        status.night.iter().map(|night| ["night".to_owned(), super::night::in_words(night)]);
    let left = (status.left_for_later > 0)
        .then(|| ["left for later".to_owned(), left_for_later(status.left_for_later)]);
    night.chain(left).chain(held).chain(queues).chain(accounts).chain(hosts).collect()
}

pub(crate) fn worker(worker: &Worker, with_project: bool) -> [String; 4] {
    // A question names its task itself.
    let task = worker.task.filter(|_| worker.state != reveille_core::WorkerState::NeedsInput);
    let project: String =
        worker.project.iter().filter(|_| with_project).map(|name| format!(" of {name}")).collect();
    let mut notes: Vec<String> = task.iter().map(|id| format!("task {id}{project}")).collect();
    notes.extend(worker.hold.iter().map(|hold| print::one_line(&hold.reason, 240)));
    notes.extend((worker.paused && worker.hold.is_none()).then(|| "then it pauses".to_owned()));
    notes.extend(
        (worker.messages_waiting > 0)
            .then(|| format!("{} waiting", counted(worker.messages_waiting, "message"))),
    );
    notes.extend(worker.sandboxed.then(|| "sandboxed".to_owned()));
    [worker.name.to_string(), worker.state.to_string(), print::age(worker.since), notes.join("; ")]
}

pub(super) fn left_for_later(count: u64) -> String {
    format!(
        "{} that a night did not get to; once it is over, `reveille up` starts what was left",
        counted(count, "task")
    )
}

pub(super) fn usage(account: &Account) -> Vec<String> {
    let in_words = |Usage { window, used_percent, resets_at, .. }: &Usage| {
        format!("{window} {used_percent}% used, until {}", print::clock(*resets_at))
    };
    account.usage.iter().map(in_words).collect()
}

/// `None` if there is nothing to say.
fn account(account: &Account) -> Option<String> {
    let mut notes: Vec<String> =
        account.hold.iter().map(|hold| format!("held ({})", hold.kind)).collect();
    notes.extend(account.near_limit.then(|| {
        account
            .used_percent
            .map_or("near its limit".to_owned(), |used| format!("{used}% of its limit used"))
    }));
    notes
        .extend(account.resets_at.map(|time| format!("resets at {}", print::clock_and_wait(time))));
    notes.extend(account.model_limits.iter().map(|limit| {
        let until = limit.resets_at.map(|time| format!(" until {}", print::clock_and_wait(time)));
        format!("{} is at its limit{}", limit.model, until.unwrap_or_default())
    }));
    notes.extend(usage(account));
    notes.extend(account.leave_percent.map(|percent| format!("leaves {percent}%")));
    notes.extend(
        (account.cost_today_usd > reveille_core::Usd::ZERO)
            .then(|| format!("{} today", account.cost_today_usd)),
    );
    Some(notes.join("; ")).filter(|notes| !notes.is_empty())
}
