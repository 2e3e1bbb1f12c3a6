//! The morning summary, worked out from the log.

use std::collections::BTreeMap;

use reveille_api::view;
use reveille_core::health::{self, Alert, Host, QueueSurvey, Severity};
use reveille_core::remedy::Reason;
use reveille_core::{
    Alarm, Event, Kind, ProjectName, Task, TaskState, Timestamp, Usd, Worker, WorkerState,
};
use reveille_store::{EventFilter, Page};

use super::absences::Absences;
use super::{PAGE, Reader, Result, survey};
use crate::fleet::night::NightRecord;
use crate::fleet::pull_requests::followed_tasks;

/// How many of the tasks that were done, and of those that failed, are listed.
const LISTED: usize = 100;

#[derive(Clone, Copy, Default)]
struct Cost {
    usd: Usd,
    unpriced_turns: u64,
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, more: Self) {
        self.usd += more.usd;
        self.unpriced_turns += more.unpriced_turns;
    }
}

impl Reader<'_> {
    /// With `only`, all but worker time and heals are of that project alone.
    pub(super) fn report(
        &self,
        since: Timestamp,
        only: Option<&ProjectName>,
        host: Host,
    ) -> Result<view::Report> {
        let survey = survey(self.store, host, self.now)?;
        let counts = |project: &ProjectName| only.is_none_or(|only| only == project);
        let mut time = self.time_in_states(&survey.workers, since)?;
        let [working_secs, idle_secs] = [WorkerState::Working, WorkerState::Idle]
            .map(|state| time.remove(&state).unwrap_or(0.0));
        time.retain(|_, secs| *secs > 0.0);
        let mut heals = 0;
        for kind in [Kind::WorkerHealed, Kind::AccountOpened] {
            self.each_event(kind, since, |_| heals += 1)?;
        }
        let (mut reviews, mut done_with_concerns) = (0, Vec::new());
        for task in self.done_with_remark(since)? {
            match (counts(&self.project_of(&task)?), task.is_review()) {
                (true, true) => reviews += 1,
                (true, false) => done_with_concerns.push(self.task(&task, true)?),
                (false, _) => {}
            }
        }
        let mut needs_person = Vec::new();
        for finding in health::examine(&survey, &mut Alarm::at(self.now)) {
            // Failures have a list of their own.
            let is_for_person = finding.alert != Alert::None
                || finding.severity == Severity::Error
                || [Reason::NeedsHuman, Reason::PullRequest]
                    .map(Reason::as_str)
                    .contains(&&*finding.check);
            if is_for_person && self.project_of_finding(&finding)?.as_ref().is_none_or(counts) {
                needs_person.push(finding);
            }
        }
        let projects = &self.settings()?.projects;
        let queues: Vec<&QueueSurvey> =
            survey.queues.iter().filter(|queue| counts(&projects.name_of(&queue.name))).collect();
        let mut costs = self.costs(since)?;
        costs.retain(|project, _| project.as_ref().map_or(only.is_none(), counts));
        let each = self.each_project(&queues, &costs, since)?;
        let mut cost_usd = Usd::ZERO;
        costs.values().for_each(|cost| cost_usd += cost.usd);
        let mut left = NightRecord::read(self.store)?.left_tasks(self.store)?;
        left.retain(|task| counts(&projects.name_of(&task.terms.queue)));
        let mut pull_requests = Vec::new();
        for task in followed_tasks(self.store)?.iter().filter(|task| !task.state().is_finished()) {
            if counts(&self.project_of(task)?) {
                pull_requests.push(self.task(task, true)?);
            }
        }
        Ok(view::Report {
            pull_requests,
            left_for_later: left.len() as u64,
            since,
            until: self.now,
            done: each.iter().map(|project| project.done).sum(),
            reviews,
            failed: each.iter().map(|project| project.failed).sum(),
            open: each.iter().map(|project| project.open).sum(),
            cost_usd,
            done_tasks: self.finished(&queues, TaskState::Done, since)?,
            failed_tasks: self.finished(&queues, TaskState::Failed, since)?,
            done_with_concerns,
            needs_person,
            working_secs,
            idle_secs,
            lost_secs: time,
            heals,
            unpriced_turns: costs.values().map(|cost| cost.unpriced_turns).sum(),
            projects: each,
        })
    }

    /// The reviews that were done, and the tasks that were done in spite of a concern.
    fn done_with_remark(&self, since: Timestamp) -> Result<Vec<Task>> {
        let mut ids = Vec::new();
        self.each_event(Kind::TaskDone, since, |event| {
            let has = |key| event.details.contains_key(key);
            ids.extend(event.task.filter(|_| has("review_of") || has("concerns")));
        })?;
        ids.into_iter()
            .filter_map(|id| self.store.task(id).map_err(Into::into).transpose())
            .collect()
    }

    /// A turn that was about no task is in no project.
    fn costs(&self, since: Timestamp) -> Result<BTreeMap<Option<ProjectName>, Cost>> {
        let (settings, mut of_tasks) = (self.settings()?, BTreeMap::<_, Cost>::new());
        self.each_event(Kind::TurnEnded, since, |event| {
            let usd = event.detail("cost_usd").unwrap_or(Usd::ZERO);
            let spec = event.worker.as_ref().and_then(|name| settings.workers.get(name));
            let is_unpriced = usd == Usd::ZERO
                && event.detail("outcome") == Some("completed")
                && spec.is_some_and(|spec| !spec.one_shot);
            *of_tasks.entry(event.task).or_default() +=
                Cost { usd, unpriced_turns: is_unpriced.into() };
        })?;
        let mut costs = BTreeMap::<_, Cost>::new();
        for (id, cost) in of_tasks {
            // Reading each task is slow after a busy day, and with one project there is no need.
            let project = match (id, &settings.projects.all[..]) {
                (None, _) => None,
                (Some(_), [only]) => Some(only.name.clone()),
                (Some(id), _) => {
                    self.store.task(id)?.map(|task| self.project_of(&task)).transpose()?
                }
            };
            *costs.entry(project).or_default() += cost;
        }
        Ok(costs)
    }

    fn each_project(
        &self,
        queues: &[&QueueSurvey],
        costs: &BTreeMap<Option<ProjectName>, Cost>,
        since: Timestamp,
    ) -> Result<Vec<view::ProjectReport>> {
        let open =
            [TaskState::Blocked, TaskState::Queued, TaskState::Running, TaskState::Verifying];
        let mut all = BTreeMap::<_, view::ProjectReport>::new();
        for queue in queues {
            let name = self.settings()?.projects.name_of(&queue.name);
            let sums = all.entry(name.clone()).or_default();
            sums.done += self.store.count_finished(&queue.name, TaskState::Done, since)?;
            sums.failed += self.store.count_finished(&queue.name, TaskState::Failed, since)?;
            sums.open += open.iter().map(|state| queue.count(*state)).sum::<u64>();
            sums.cost_usd = costs.get(&Some(name.clone())).map_or(Usd::ZERO, |cost| cost.usd);
            sums.name = name;
        }
        let has_news = |sums: &view::ProjectReport| {
            sums.done + sums.failed + sums.open > 0 || sums.cost_usd > Usd::ZERO
        };
        Ok(all.into_values().filter(has_news).collect())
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
        queues: &[&QueueSurvey],
        state: TaskState,
        since: Timestamp,
    ) -> Result<Vec<view::Task>> {
        let mut tasks = Vec::new();
        for queue in queues {
            tasks.extend(
                self.store
                    .latest_finished(&queue.name, state, LISTED)?
                    .into_iter()
                    .filter(|task| task.since >= since),
            );
        }
        tasks.sort_by_key(|task| (task.since, task.id));
        let latest = &tasks[tasks.len().saturating_sub(LISTED)..];
        latest.iter().map(|task| self.task(task, true)).collect()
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
