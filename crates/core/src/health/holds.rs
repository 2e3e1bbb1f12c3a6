//! Findings about holds. Workers held for one cause make one finding, and so one notification.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Severity::{Error, Warning};
use super::{Alert, Finding, Survey};
use crate::remedy::{Hold, Reason, Subject, Wake};
use crate::rest::Allowance;
use crate::text::counted;
use crate::usage::Reserve;
use crate::worker::{Cause, Duty};
use crate::{Account, Settings, Timestamp};
use crate::{AccountName, Alarm, TaskState, Worker};

/// A timer that is this late is not going to fire.
const OVERDUE: Duration = Duration::from_secs(60);
/// This many relaunches without a good turn are a warning.
const RESTART_LOOP: u32 = 2;
/// This many deaths without a good turn are an error.
const CRASH_LOOP: u32 = 3;

pub(super) fn examine(survey: &Survey, alarm: &mut Alarm) -> Vec<Finding> {
    let mut found = held(survey, alarm);
    found.extend(waiting_for_people(survey));
    for host in &survey.silent_hosts {
        let finding = Finding::new(
            Error,
            Reason::HostSilent.as_str(),
            format!("host {host}"),
            "it is silent, and its tasks have gone to the others",
        );
        let fix = format!(
            "run reveille up there; or, if it is gone for good, reveille store forget {host}"
        );
        found.push(finding.fix(fix).alert(Alert::Incident));
    }
    for worker in &survey.workers {
        let name = worker.name();
        if let Some(Hold { wake: Wake::At(time), kind, .. }) = worker.hold()
            && alarm.reached(*time + OVERDUE)
        {
            let problem =
                format!("its {kind} hold should have been looked at by {}", time.in_words());
            let finding = Finding::new(Error, "hold-overdue", format!("worker {name}"), problem);
            found.push(finding.fix("reveille daemon restart").alert(Alert::Incident));
        }
        found.extend(crash_loop(survey, worker, alarm).or_else(|| restart_loop(worker)));
    }
    let now = alarm.now();
    for account in &survey.accounts {
        found.extend(unkept_reserve(survey, account, now));
        if let Some(warning) = account.warning.filter(|warning| warning.resets_at > now) {
            let used =
                warning.used_percent.map_or("most".to_owned(), |percent| format!("{percent}%"));
            let problem = format!(
                "{used} of its usage limit is used; it resets at {}",
                warning.resets_at.in_words()
            );
            let finding =
                Finding::new(Warning, "near-limit", format!("account {}", account.name), problem);
            found.push(finding.fix("none is needed; if it runs out, work waits for the reset"));
        }
    }
    found
}

/// A reserve is only as good as the agents' reports, and some kinds of login bring none.
fn unkept_reserve(survey: &Survey, account: &Account, now: Timestamp) -> Option<Finding> {
    let (spec, night) = (survey.settings.accounts.get(&account.name)?, survey.night.as_ref());
    let reserve = Allowance { account, spec, night }.reserve(now)?;
    (reserve.percent() > 0 && account.usage.is_unreported())
        .then(|| no_usage(&account.name, reserve, "its agents report no usage"))
}

pub fn no_usage(account: &AccountName, reserve: Reserve, why: &str) -> Finding {
    let problem = format!("nothing makes sure that {reserve} is left: {why}");
    Finding::new(Warning, "no-usage", format!("account {account}"), problem).fix(
        "Claude Code and Codex report it on a subscription, outside a pane. For any other, use max_daily_cost, or night --spend",
    )
}

/// An agent that dies after each start is held only between launches, so its holds never escalate.
fn crash_loop(survey: &Survey, worker: &Worker, alarm: &mut Alarm) -> Option<Finding> {
    let (name, deaths) = (worker.name(), worker.deaths());
    if deaths.count < CRASH_LOOP || worker.duty() != Duty::Serve || alarm.reached(deaths.expire_at)
    {
        return None;
    }
    // A worker that gives up notifies a person. If it is about to, one notification is enough.
    let gives_up_soon = survey.settings.workers.get(name)?.heal.max_relaunches <= CRASH_LOOP;
    if gives_up_soon && worker.gave_up_on().is_some() {
        return None;
    }
    let problem = format!("{} died without a good turn", counted(deaths.count, "agent"));
    let finding = Finding::new(Error, "crash-loop", format!("worker {name}"), problem)
        .fix(format!("find the cause with reveille logs {name}, and mend it"));
    Some(finding.alert(if gives_up_soon { Alert::None } else { Alert::Incident }))
}

fn restart_loop(worker: &Worker) -> Option<Finding> {
    let (name, relaunches) = (worker.name(), worker.relaunches());
    (relaunches >= RESTART_LOOP && worker.gave_up_on().is_none()).then(|| {
        let problem = format!("{} without a good turn", counted(relaunches, "relaunch"));
        Finding::new(Warning, "restart-loop", format!("worker {name}"), problem)
            .fix(format!("reveille logs {name}"))
    })
}

/// The holds that are one incident: those of one account, with one remedy.
#[derive(Default)]
struct Group<'a> {
    workers: Vec<&'a Worker>,
    holds: Vec<Hold>,
}

fn held(survey: &Survey, alarm: &mut Alarm) -> Vec<Finding> {
    let mut groups: BTreeMap<(&AccountName, Reason), Group> = BTreeMap::new();
    for account in survey
        .accounts
        .iter()
        .filter(|account| survey.settings.accounts.contains_key(&account.name))
    {
        if let Some(hold) = account.hold(&survey.settings.account(&account.name), alarm.now()) {
            groups.entry((&account.name, incident(hold.kind, None))).or_default().holds.push(hold);
        }
        for limit in account.model_limits.in_force(alarm.now()) {
            let group = groups.entry((&account.name, Reason::ModelLimit)).or_default();
            group.holds.push(limit.hold(&account.name));
        }
    }
    for worker in &survey.workers {
        let (Some(hold), Some(spec)) = (worker.hold(), survey.settings.workers.get(worker.name()))
        else {
            continue;
        };
        let account = worker.account(spec);
        // Whatever a worker is doing about a fault that it gave up on, the incident goes on.
        let kind = incident(hold.kind, worker.gave_up_on());
        let group = groups.entry((account, kind)).or_default();
        group.workers.push(worker);
        if hold.kind.remedy().subject != Subject::Account {
            group.holds.push(hold.clone());
        }
    }
    groups
        .into_iter()
        .filter_map(|((account, kind), group)| finding(survey, account, kind, &group, alarm))
        .collect()
}

/// The kind of incident that a hold belongs to. Every stage of a login fault is one incident, as is
/// every stage of an unknown error.
fn incident(kind: Reason, gave_up_on: Option<Cause>) -> Reason {
    match (kind, gave_up_on) {
        (Reason::StaleLogin | Reason::LoginLost | Reason::NoCredential, _)
        | (Reason::GaveUp, Some(Cause::Login)) => Reason::LoginLost,
        (Reason::UnknownError, _) => Reason::Overloaded,
        (kind, _) => kind,
    }
}

fn finding(
    survey: &Survey,
    account: &AccountName,
    kind: Reason,
    group: &Group,
    alarm: &mut Alarm,
) -> Option<Finding> {
    let hold = group.holds.iter().min_by_key(|hold| hold.escalates_at)?;
    let first =
        group.workers.iter().find(|worker| worker.hold() == Some(hold)).or(group.workers.first());
    let fix = fix(survey, account, kind, first.copied())?;
    // These usually pass in a moment, and are worth a word only once they have lasted.
    let is_routine = matches!(kind, Reason::Starting | Reason::Replacing | Reason::InUse);
    let escalated = alarm.reached(hold.escalates_at);
    if is_routine && !escalated {
        return None;
    }
    let names: Vec<&str> =
        group.workers.iter().take(8).map(|worker| worker.name().as_str()).collect();
    let who = match group.workers.len() {
        0 => String::new(),
        count if count > names.len() => {
            format!(" ({} and {} more)", names.join(", "), count - names.len())
        }
        _ => format!(" ({})", names.join(", ")),
    };
    let problem = format!("{}{who}: {}", hold.kind.remedy().holds, hold.detail);
    let severity = if escalated || [Reason::Unreachable, Reason::Unreadable].contains(&kind) {
        Error
    } else {
        Warning
    };
    let finding =
        Finding::new(severity, kind.as_str(), format!("account {account}"), problem).fix(fix);
    Some(finding.alert(if escalated { Alert::Incident } else { Alert::None }))
}

/// What a person can do about a hold of `worker`'s. `None` if another finding reports that hold.
fn fix(
    survey: &Survey,
    account: &AccountName,
    kind: Reason,
    worker: Option<&Worker>,
) -> Option<String> {
    let name = worker.map_or("NAME", |worker| worker.name().as_str());
    Some(match kind {
        // These are reported through their tasks, queues and hosts.
        Reason::Question
        | Reason::Paused
        | Reason::Stopped
        | Reason::HostSilent
        | Reason::Proposed
        | Reason::Dependency
        | Reason::Backoff
        | Reason::Queued
        | Reason::Night
        | Reason::NeedsHuman
        | Reason::Breaker
        | Reason::Project
        | Reason::TakenOver
        | Reason::Looping
        | Reason::Check
        | Reason::Reviewer
        | Reason::Stack
        | Reason::MergeQueue | Reason::PullRequest | Reason::CiSilent | Reason::ForgeDown
        | Reason::RedBase
        | Reason::CannotLand => return None,
        Reason::Reserve | Reason::OffHours | Reason::NightCost => return None,
        Reason::StaleLogin | Reason::LoginLost | Reason::NoCredential => {
            login_fix(survey, account, name)
        }
        Reason::NoCredit => format!("add credit to the account or raise its limit on spending, then run reveille resume {name}"),
        Reason::ModelLimit => "none is needed, as its tasks resume at the reset; \
                               reveille edit ID --model NAME gives one that has not begun another model"
            .to_owned(),
        Reason::UsageLimit => "none is needed, as work resumes at the reset; \
                               a worker on another account would go on meanwhile"
            .to_owned(),
        Reason::DailyCost => format!(
            "wait, or raise max_daily_cost under [account.{account}] and run reveille reload"
        ),
        Reason::Overloaded | Reason::UnknownError => {
            "none is needed if it passes; check the network and the vendor's status page".to_owned()
        }
        Reason::GaveUp if worker.and_then(Worker::gave_up_on) == Some(Cause::Model) => {
            "name a model that the account can use in the worker's model or args, then run reveille reload"
                .to_owned()
        }
        Reason::GaveUp => format!(
            "find the cause with reveille logs {name}, mend it, then run reveille resume {name}"
        ),
        Reason::Dialog | Reason::InUse | Reason::Unreadable => {
            format!("see to the pane with reveille attach {name}")
        }
        // The source's own finding reports it.
        Reason::TrackerDown if survey.sources.values().any(|source| source.down.is_some()) => {
            return None;
        }
        Reason::Worktree | Reason::TrackerDown => format!(
            "clear the way; it is tried again within a minute, or at once by reveille resume {name}"
        ),
        Reason::MachineShort => "free some; work resumes by itself".to_owned(),
        Reason::Unreachable => {
            format!("see workers/{name}/holder.log in the state directory, and check the disk")
        }
        Reason::Starting
        | Reason::Replacing
        | Reason::Crashed
        | Reason::DeadShell
        | Reason::Absent
        | Reason::Stalled
        | Reason::ContextFull => {
            format!("see reveille logs {name}; reveille restart --now {name} starts it again")
        }
    })
}

fn login_fix(survey: &Survey, account: &AccountName, worker: &str) -> String {
    let advice = login_advice(&survey.settings, account, worker);
    format!(
        "{advice}. Work resumes by itself when the credentials change; reveille resume {worker} forces a try"
    )
}

/// How a person mends the login of an account, which `worker` is on.
pub fn login_advice(settings: &Settings, account: &AccountName, worker: &str) -> String {
    let place = settings
        .account(account)
        .env_file
        .unwrap_or(format!("an env_file for [account.{account}]"));
    let how =
        settings.workers.get(worker).map_or("put a working credential", |spec| &spec.login_advice);
    format!("{how} in {place}")
}

fn waiting_for_people(survey: &Survey) -> Vec<Finding> {
    let mut found = Vec::new();
    for task in &survey.waiting {
        if let Some(question) = task.question() {
            let problem = crate::text::quote(&question.to_string());
            let finding =
                Finding::new(Warning, "needs-human", format!("task {}", task.id), problem);
            found.push(
                Finding { arose_at: Some(task.since), ..finding }
                    .fix(question.fix(task.id))
                    .alert(if task.is_taken_over() { Alert::None } else { Alert::Once }),
            );
        }
    }
    found.extend(unlisted_questions(survey));
    for worker in &survey.workers {
        if let Some(question) = worker.question() {
            let problem = crate::text::quote(&question.to_string());
            let finding =
                Finding::new(Warning, "needs-human", format!("worker {}", worker.name()), problem);
            found.push(finding.fix(question.fix(worker.name())).alert(Alert::Once));
        }
    }
    let proposed: u64 = survey.queues.iter().map(|queue| queue.count(TaskState::Proposed)).sum();
    if proposed > 0 {
        let problem = format!("agents have proposed {}", counted(proposed, "task"));
        let finding = Finding::new(Warning, "proposed", "tasks", problem);
        found.push(finding.fix("reveille inbox, then approve or reject them").alert(Alert::Once));
    }
    found
}

/// It has no alert of its own, because its number keeps changing. The engine paces its notifications.
pub fn unlisted_questions(survey: &Survey) -> Option<Finding> {
    let (listed, unlisted) = (survey.waiting.len() as u64, survey.unlisted_questions());
    let all = listed + unlisted;
    let problem = format!(
        "{all} wait for a person: the oldest {listed}, each told of by itself, and {unlisted} more"
    );
    (unlisted > 0).then(|| {
        Finding::new(Warning, "needs-human", "tasks", problem).fix("reveille inbox lists them all")
    })
}
