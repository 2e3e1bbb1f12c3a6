//! The morning summary, worked out from the log.

use std::collections::BTreeMap;

use reveille_api::view;
use reveille_core::health::{self, Alert, Host, Severity};
use reveille_core::{Alarm, Event, Kind, TaskState, Timestamp, Usd, Worker, WorkerState};
use reveille_store::{EventFilter, Page};

use super::absences::Absences;
use super::{PAGE, Reader, Result, survey};

/// How many of the tasks that were done, and of those that failed, are listed.
const LISTED: usize = 100;

impl Reader<'_> {
    pub(super) fn report(&self, since: Timestamp, host: Host) -> Result<view::Report> {
        let survey = survey(self.store, host, self.now)?;
        let mut time = self.time_in_states(&survey.workers, since)?;
        let [working_secs, idle_secs] = [WorkerState::Working, WorkerState::Idle]
            .map(|state| time.remove(&state).unwrap_or(0.0));
        time.retain(|_, secs| *secs > 0.0);

        let (mut cost_usd, mut heals) = (Usd::ZERO, 0);
        self.each_event(Kind::TurnEnded, since, |event| {
            cost_usd += event.detail("cost_usd").unwrap_or_default()
        })?;
        for kind in [Kind::WorkerHealed, Kind::AccountOpened] {
            self.each_event(kind, since, |_| heals += 1)?;
        }
        let (mut reviews, mut with_concerns) = (0, Vec::new());
        self.each_event(Kind::TaskDone, since, |event| {
            reviews += u64::from(event.details.contains_key("review_of"));
            with_concerns.extend(event.task.filter(|_| event.details.contains_key("concerns")));
        })?;
        let mut done_with_concerns = Vec::new();
        for id in with_concerns {
            done_with_concerns
                .extend(self.store.task(id)?.map(|task| self.task(&task, true)).transpose()?);
        }
        let ((done, done_tasks), (failed, failed_tasks)) = (
            self.finished(&survey, TaskState::Done, since)?,
            self.finished(&survey, TaskState::Failed, since)?,
        );
        let open =
            [TaskState::Blocked, TaskState::Queued, TaskState::Running, TaskState::Verifying];
        let mut needs_person = health::examine(&survey, &mut Alarm::at(self.now));
        // Failures have a list of their own.
        needs_person.retain(|finding| {
            finding.alert != Alert::None
                || finding.severity == Severity::Error
                || finding.check == "needs-human"
        });
        Ok(view::Report {
            since,
            until: self.now,
            done,
            reviews,
            failed,
            open: survey.queues.iter().flat_map(|queue| open.map(|state| queue.count(state))).sum(),
            cost_usd,
            done_tasks,
            failed_tasks,
            done_with_concerns,
            needs_person,
            working_secs,
            idle_secs,
            lost_secs: time,
            heals,
        })
    }

    fn time_in_states(
        &self,
        workers: &[Worker],
        since: Timestamp,
    ) -> Result<BTreeMap<WorkerState, f64>> {
        let (absences, mut time) = (Absences::since(self.store, since)?, BTreeMap::new());
        let hosts: BTreeMap<_, _> =
            workers.iter().map(|worker| (worker.name(), worker.host.as_str())).collect();
        let mut spend = |host, state, from: Timestamp, to| {
            let span = view::Span { state, from: from.max(since), to, seq: None, ended_by: None };
            for piece in absences.split(host, span) {
                *time.entry(piece.state).or_default() += piece.to.since(piece.from).as_secs_f64();
            }
        };
        self.each_event(Kind::WorkerState, since, |event| {
            let host = event.worker.as_ref().and_then(|name| hosts.get(name).copied());
            if let (Some(state), Some(from)) = (event.detail("from"), event.detail("from_since")) {
                spend(host.unwrap_or_default(), state, from, event.at);
            }
        })?;
        workers
            .iter()
            .for_each(|worker| spend(&worker.host, worker.state(), worker.since(), self.now));
        Ok(time)
    }

    fn finished(
        &self,
        survey: &health::Survey,
        state: TaskState,
        since: Timestamp,
    ) -> Result<(u64, Vec<view::Task>)> {
        let (mut count, mut tasks) = (0, Vec::new());
        for queue in &survey.queues {
            count += self.store.count_finished(&queue.name, state, since)?;
            tasks.extend(
                self.store
                    .latest_finished(&queue.name, state, LISTED)?
                    .into_iter()
                    .filter(|task| task.since >= since),
            );
        }
        tasks.sort_by_key(|task| (task.since, task.id));
        let latest = &tasks[tasks.len().saturating_sub(LISTED)..];
        Ok((count, latest.iter().map(|task| self.task(task, true)).collect::<Result<_>>()?))
    }

    fn each_event(
        &self,
        kind: Kind,
        since: Timestamp,
        mut visit: impl FnMut(&Event),
    ) -> Result<()> {
        let mut seq = 0;
        loop {
            let filter = EventFilter {
                kind: Some(kind),
                since: Some(since),
                ..Page::After { seq, limit: PAGE }.into()
            };
            let page = self.store.events(&filter)?;
            page.iter().for_each(|(_, event)| visit(event));
            let Some((last, _)) = page.last() else { return Ok(()) };
            seq = *last;
        }
    }
}
