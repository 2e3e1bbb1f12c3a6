//! The shared log, and the transcript of a worker or a task.

use std::sync::{Mutex, PoisonError};

use reveille_api::view::{Event, Events, Progress, TranscriptLine};
use reveille_api::{EventQuery, Query, Subject};
use reveille_core::transcript::Line;
use reveille_core::{Kind, TaskId, Timestamp, WorkerName};

use super::several::for_each;
use super::wait::Pace;
use crate::cli::EventArgs;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{self, say};

pub(super) fn events(fleet: &mut Fleet, args: EventArgs, json: bool) -> Result {
    let worker = args.worker.as_deref().map(Into::into);
    let mut query = EventQuery {
        after: args.after,
        last: args.last,
        kind: args.kind,
        worker,
        task: args.task,
        since: None,
    };
    let mut pace = Pace::new(None);
    while pace.next(fleet) {
        while let Some(Events { events, next }) =
            ask(fleet, Query::Events(query.clone()), args.follow)?
        {
            events.iter().for_each(|event| super::present(event, json, event_in_words));
            (query.after, query.last) = (next, None);
            if events.is_empty() {
                break;
            }
        }
        if !args.follow {
            break;
        }
    }
    Ok(())
}

fn event_in_words(Event { event, .. }: &Event) {
    let subjects = event
        .worker
        .iter()
        .map(ToString::to_string)
        .chain(event.task.map(|id| format!("task {id}")));
    let sender = event
        .detail::<&str>("from")
        .filter(|_| matches!(event.kind, Kind::Post | Kind::MessageStored));
    // An incident names its own subject.
    let subjects =
        subjects.filter(|_| !matches!(event.kind, Kind::IncidentOpened | Kind::IncidentCleared));
    let subject =
        subjects.chain(sender.map(|from| format!("from {from}"))).collect::<Vec<_>>().join(", ");
    let lead = format!(
        "{}  {:<20} {subject}{}",
        print::clock(event.at),
        event.kind,
        if subject.is_empty() { "" } else { ": " }
    );
    say(format!("{lead}{}", print::hanging(&event.message, 31)));
}

/// Those that are followed are followed together.
pub(super) fn transcripts(
    fleet: &Fleet,
    subjects: Vec<Subject>,
    last: usize,
    follow: bool,
    json: bool,
) -> Result {
    let show = |mut fleet: Fleet, subject| transcript(&mut fleet, subject, last, follow, json);
    if !follow {
        return for_each(subjects, |subject| show(fleet.again(), subject));
    }
    std::thread::scope(|scope| {
        let start = |subject| {
            let fleet = fleet.again();
            scope.spawn(move || show(fleet, subject))
        };
        for_each(Vec::from_iter(subjects.into_iter().map(start)), |thread| {
            thread.join().unwrap_or(Err(Exit::FAILED))
        })
    })
}

/// A task is followed until it has finished, and a worker for ever.
pub(super) fn transcript(
    fleet: &mut Fleet,
    subject: Subject,
    last: usize,
    follow: bool,
    json: bool,
) -> Result {
    match subject {
        Subject::Task(id) => task_transcript(fleet, id, last, follow, json),
        Subject::Worker(name) => worker_transcript(fleet, name, last, follow, json),
    }
}

fn task_transcript(
    fleet: &mut Fleet,
    task: TaskId,
    last: usize,
    follow: bool,
    json: bool,
) -> Result {
    // Lines of several workers have no numbers in common. So the place is a time, and how many lines of it were seen.
    let (mut pace, mut place) = (Pace::new(None), None::<(Timestamp, usize)>);
    while pace.next(fleet) {
        let Some(states) = ask::<Progress>(fleet, Query::Progress { ids: vec![task] }, follow)?
        else {
            continue;
        };
        let (since, seen) = place.unwrap_or_default();
        let query = Query::TaskLines {
            task,
            since,
            last: if place.is_none() && !follow { last } else { usize::MAX },
        };
        let Some(lines) = ask::<Vec<Line>>(fleet, query, follow)? else { continue };
        let skipped = if place.is_none() { lines.len().saturating_sub(last) } else { seen };
        lines.iter().skip(skipped).for_each(|line| super::present(line, json, line_in_words));
        let newest = lines.last().map_or(since, |line| line.at);
        place = Some((newest, lines.iter().filter(|line| line.at == newest).count()));
        if !follow || states.keys().all(|state| state.is_finished()) {
            break;
        }
    }
    Ok(())
}

/// It begins with its task, if the line that was printed last was of another.
fn line_in_words(line: &Line) {
    static LAST_TASK: Mutex<Option<TaskId>> = Mutex::new(None);
    let mut last_task = LAST_TASK.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(id) =
        line.task.filter(|_| std::mem::replace(&mut *last_task, line.task) != line.task)
    {
        say(format!("── task {id} ──"));
    }
    let lead = format!("{}  {:<7}", print::clock(line.at), print::speaker(line.speaker));
    say(format!("{lead}{}", print::hanging(&line.text, lead.len())));
}

fn worker_transcript(
    fleet: &mut Fleet,
    worker: WorkerName,
    last: usize,
    follow: bool,
    json: bool,
) -> Result {
    let (mut pace, mut after) = (Pace::new(None), None);
    while pace.next(fleet) {
        while let Some(lines) = ask::<Vec<TranscriptLine>>(
            fleet,
            Query::Transcript { worker: worker.clone(), after, last: last.max(1) },
            follow,
        )? {
            // Even for none, the last is fetched, to know where following starts.
            for line in lines.iter().filter(|_| after.is_some() || last > 0) {
                super::present(line, json, |TranscriptLine { line, .. }| line_in_words(line));
            }
            after = lines.last().map(|line| line.seq).or(after).or(Some(0));
            if lines.is_empty() || !follow {
                break;
            }
        }
        if !follow {
            break;
        }
    }
    Ok(())
}

/// Only a follower waits out a failure of the store.
fn ask<T: serde::de::DeserializeOwned>(
    fleet: &mut Fleet,
    query: Query,
    follow: bool,
) -> Result<Option<T>> {
    Ok(if follow { fleet.poll(query)? } else { Some(fleet.query(query)?) })
}
