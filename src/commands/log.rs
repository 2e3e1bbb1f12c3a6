//! The shared log, and a worker's transcript.

use reveille_api::view::{Event, Events, TranscriptLine};
use reveille_api::{EventQuery, Query};
use reveille_core::{Kind, WorkerName};

use super::wait::Pace;
use crate::cli::EventArgs;
use crate::exit::Result;
use crate::fleet::Fleet;
use crate::print::{self, say};

pub(super) fn events(fleet: &mut Fleet, args: EventArgs, json: bool) -> Result {
    let worker = args.worker.as_deref().map(Into::into);
    let mut query =
        EventQuery { after: args.after, last: args.last, kind: args.kind, worker, task: args.task };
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

pub(super) fn transcript(
    fleet: &mut Fleet,
    worker: WorkerName,
    last: usize,
    follow: bool,
    json: bool,
) -> Result {
    let (mut pace, mut after, mut task) = (Pace::new(None), None, None);
    while pace.next(fleet) {
        while let Some(lines) = ask::<Vec<TranscriptLine>>(
            fleet,
            Query::Transcript { worker: worker.clone(), after, last: last.max(1) },
            follow,
        )? {
            // Even for none, the last is fetched, to know where following starts.
            for line in lines.iter().filter(|_| after.is_some() || last > 0) {
                super::present(line, json, |TranscriptLine { line, .. }| {
                    if let Some(id) =
                        line.task.filter(|_| std::mem::replace(&mut task, line.task) != line.task)
                    {
                        say(format!("── task {id} ──"));
                    }
                    let speaker = print::speaker(line.speaker);
                    let lead = format!("{}  {speaker:<7}", print::clock(line.at));
                    say(format!("{lead}{}", print::hanging(&line.text, lead.len())));
                });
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
