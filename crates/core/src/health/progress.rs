//! Findings about queues. A process that runs is not health; a task that finishes is.

use super::Severity::{Error, Warning};
use super::{Alert, FAILURE_WINDOW, FAILURES_IN_A_ROW, Finding, QueueSurvey, Survey};
use crate::breaker::Trip;
use crate::settings::WorkerSpec;
use crate::text::{counted, quote};
use crate::time::span_in_words;
use crate::worker::Duty;
use crate::{Alarm, TaskState, Worker, WorkerState};

pub(super) fn examine(survey: &Survey, alarm: &mut Alarm) -> Vec<Finding> {
    let mut found = Vec::new();
    // A project that is held has a finding of its own, which is why its queues do not move.
    let projects = &survey.settings.projects;
    for queue in survey.queues.iter().filter(|queue| !projects.holds(queue.name.as_str())) {
        match &queue.trip {
            // That is why nothing finishes, and why tasks have failed.
            Some(trip) => found.push(tripped(survey, queue, trip)),
            None => found
                .extend([stuck(survey, queue, alarm), failing(queue, alarm)].into_iter().flatten()),
        }
    }
    for name in &survey.awaited {
        let problem = match survey.workers.iter().find(|worker| worker.name() == name) {
            None => "is not in the config",
            Some(worker) if is_paused(worker) => "is paused",
            Some(worker) if worker.is_off() => "is stopped",
            Some(_) => continue,
        };
        let finding = Finding::new(
            Error,
            "pinned",
            format!("worker {name}"),
            format!("tasks wait for it alone, and it {problem}"),
        );
        found.push(
            finding.fix("bring the worker back, or cancel those tasks").alert(Alert::Incident),
        );
    }
    found
}

/// A worker whose account rests is in the same state, and comes back by itself.
fn is_paused(worker: &Worker) -> bool {
    worker.state() == WorkerState::Paused && worker.rests_until().is_none()
}

fn tripped(
    survey: &Survey,
    QueueSurvey { name, .. }: &QueueSurvey,
    Trip { hold, suspects, .. }: &Trip,
) -> Finding {
    let mend = match suspects.first() {
        Some(first) => format!(
            "find the cause with reveille events --task {first}, mend it, then run reveille retry --queue {}",
            survey.settings.projects.address_of(name)
        ),
        None => "clear the way, then run reveille reload".to_owned(),
    };
    let fix = format!("{mend}. One task is tried now and then meanwhile");
    Finding::new(Error, hold.kind.as_str(), format!("queue {name}"), &hold.detail)
        .fix(fix)
        .alert(Alert::Incident)
}

fn stuck(survey: &Survey, queue: &QueueSurvey, alarm: &mut Alarm) -> Option<Finding> {
    let (name, due_since) = (&queue.name, queue.due_since?);
    let work = counted(
        [TaskState::Queued, TaskState::Running, TaskState::Verifying]
            .map(|state| queue.count(state))
            .iter()
            .sum::<u64>(),
        "task",
    );
    let finding =
        |check, problem: String| Finding::new(Error, check, format!("queue {name}"), problem);
    let with_spec = |worker| Some((worker, survey.settings.workers.get(Worker::name(worker))?));
    let serving: Vec<(&Worker, &WorkerSpec)> = survey
        .workers
        .iter()
        .filter_map(with_spec)
        .filter(|(_, spec)| spec.queues.contains(name))
        .collect();
    // Work that is being delivered goes on whatever has become of the workers.
    let needs_workers = queue.count(TaskState::Queued) + queue.count(TaskState::Running) > 0
        || survey.workers.iter().any(|worker| {
            worker.lease().is_some() && serving.iter().any(|(each, _)| each.name() == worker.name())
        });
    if serving.is_empty() && needs_workers {
        let projects = &survey.settings.projects;
        let config =
            projects.own().filter(|_| projects.are_many()).and_then(|own| own.config.as_ref());
        let place = config.map_or(String::new(), |path| format!(" in {path},"));
        let fix = format!(
            "add {:?} to a worker's queues{place} and run reveille reload",
            name.short().as_str()
        );
        return Some(
            finding("unserved", format!("no worker serves it, and it has {work}"))
                .fix(fix)
                .alert(Alert::Incident),
        );
    }
    if !serving.is_empty()
        && serving.iter().all(|(worker, _)| worker.duty() == Duty::Stop && !worker.is_off())
    {
        return None;
    }

    // Tasks that wait for a rest to end are no fault. Only one that a worker has now can be late.
    let has_rest = serving.iter().any(|(worker, _)| worker.rests_until().is_some());
    let working = serving.iter().filter(|(worker, _)| worker.state() == WorkerState::Working);
    let working_since = working.map(|(worker, _)| worker.since()).min();
    let due_since = if has_rest { due_since.max(working_since?) } else { due_since };
    // A night lost to a hold is that hold's incident, and the queue gets a fresh start after it.
    let reopened = survey
        .accounts
        .iter()
        .filter(|account| serving.iter().any(|(_, spec)| spec.account == account.name));
    let recovered = serving.iter().map(|(worker, _)| worker.recovered_at());
    let starts = reopened
        .map(|account| account.opened_at)
        .chain(recovered)
        .chain(queue.last_done)
        .chain([survey.up_at]);
    let since = starts.fold(due_since, Ord::max);
    let overdue = alarm.reached(since + survey.settings.queue(name).progress_within);

    let first = serving.first().map(|(worker, _)| worker).filter(|_| needs_workers);
    if let Some(first) = first
        && serving.iter().all(|(worker, _)| !worker.state().is_available())
    {
        let why = first.hold().map_or("", |hold| &hold.detail);
        let problem = format!(
            "it has {work}, and no worker can work: {} is {}: {why}",
            first.name(),
            first.state()
        );
        // Every other hold escalates by itself.
        let alert =
            overdue && serving.iter().all(|(worker, _)| is_paused(worker) || worker.is_off());
        let finding = finding("no-progress", problem).fix(format!("reveille why {}", first.name()));
        return Some(finding.alert(if alert { Alert::Incident } else { Alert::None }));
    }
    overdue.then(|| {
        let problem = format!(
            "it has {work}, and none has finished for {}",
            span_in_words(alarm.now().since(since))
        );
        let look = first.map_or("reveille tasks --state verifying".to_owned(), |first| {
            format!("reveille logs {}", first.name())
        });
        let fix = format!("see {look}; if its tasks do take this long, raise progress_within");
        // An obstacle to delivery has told a person already.
        let is_told = survey.obstructed.iter().any(|task| task.terms.queue == *name);
        finding("no-progress", problem).fix(fix).alert(if is_told {
            Alert::None
        } else {
            Alert::Incident
        })
    })
}

fn failing(queue: &QueueSurvey, alarm: &mut Alarm) -> Option<Finding> {
    let latest =
        queue.failures.first().filter(|task| !alarm.reached(task.since + FAILURE_WINDOW))?;
    let in_a_row = queue.failures.iter().filter(|task| Some(task.since) > queue.last_done).count();
    let (id, reason) = (latest.id, quote(latest.result().unwrap_or_default()));
    // The engine tells of each failure as it happens, so one by itself needs no alert.
    let (severity, check, alert, problem) = match in_a_row {
        FAILURES_IN_A_ROW.. => (
            Error,
            "failing",
            Alert::Once,
            format!("its last {in_a_row} tasks all failed; task {id}: {reason}"),
        ),
        _ => (Warning, "failed", Alert::None, format!("task {id} failed: {reason}")),
    };
    let finding = Finding::new(severity, check, format!("queue {}", queue.name), problem);
    Some(
        finding
            .fix(format!(
                "reveille tasks --state failed lists them; reveille retry {id} runs it again"
            ))
            .alert(alert),
    )
}
