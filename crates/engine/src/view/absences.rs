//! Times when no daemon ran. A worker's last recorded state says nothing about them.

use reveille_api::view::Span;
use reveille_core::{Event, Kind, Timestamp, WorkerState};
use reveille_store::{EventFilter, Page, Read, Result};

use super::PAGE;

const ENDED_BY: &str = "the return of its daemon, which was stopped or asleep; `reveille service install` starts one with the machine";

/// In order, each with its host, which is empty if the fleet had only one.
pub(super) struct Absences(Vec<(String, Span)>);

impl Absences {
    pub(super) fn since(store: &dyn Read, since: Timestamp) -> Result<Self> {
        let filter = EventFilter {
            kind: Some(Kind::DaemonAbsent),
            since: Some(since),
            ..Page::Last(PAGE).into()
        };
        let absence = |(seq, event): (u64, Event)| {
            let span = Span {
                seq: Some(seq),
                ended_by: Some(ENDED_BY.to_owned()),
                ..Span::of(WorkerState::Unknown, event.detail("since")?, event.at)
            };
            Some((event.detail("host")?, span))
        };
        Ok(Self(store.events(&filter)?.into_iter().filter_map(absence).collect()))
    }

    /// The pieces of a span of a worker on `host`, with each absence in its place.
    pub(super) fn split(&self, host: &str, mut span: Span) -> Vec<Span> {
        let mut pieces = Vec::new();
        for (_, absence) in self.0.iter().filter(|(of, _)| of.is_empty() || of == host) {
            let (from, to) = (absence.from.max(span.from), absence.to.min(span.to));
            if from < to {
                pieces.extend((span.from < from).then(|| Span { to: from, ..span.clone() }));
                pieces.push(Span { from, to, ..absence.clone() });
                span.from = to;
            }
        }
        pieces.extend((span.from < span.to).then_some(span));
        pieces
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use WorkerState::{Unknown, Working};

    use super::*;

    fn span((state, from, to): (WorkerState, u64, u64)) -> Span {
        let [from, to] = [from, to].map(|secs| Timestamp::default() + Duration::from_secs(secs));
        Span::of(state, from, to)
    }

    #[test]
    fn only_the_time_that_a_workers_own_host_was_away_is_unknown() {
        let away = [("", 0, 2), ("other", 3, 4), ("own", 5, 6), ("own", 8, 20), ("own", 30, 40)];
        let absences = Absences(
            away.map(|(host, from, to)| (host.to_owned(), span((Unknown, from, to)))).into(),
        );
        let pieces =
            [(Unknown, 1, 2), (Working, 2, 5), (Unknown, 5, 6), (Working, 6, 8), (Unknown, 8, 9)];
        assert_eq!(absences.split("own", span((Working, 1, 9))), pieces.map(span));
    }
}
