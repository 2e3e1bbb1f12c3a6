//! The morning summary, worked out from the log.

mod items;
mod spending;

use std::collections::BTreeMap;

use reveille_api::view;
use reveille_core::health::{self, Alert, Host, QueueSurvey, Severity};
use reveille_core::remedy::Reason;
use reveille_core::{Alarm, Kind, ProjectName, Task, TaskState, Timestamp, Usd, WorkerState};

use self::items::Items;
use self::spending::{Spending, Tally};
use super::{Reader, Result, survey};
use crate::fleet::night::NightRecord;
use crate::fleet::pull_requests::followed_tasks;

/// How many of the tasks that were done, and of those that failed, are listed.
const LISTED: usize = 100;

impl Reader<'_> {
    /// With `only`, all but worker time, heals and accounts are of that project alone.
    pub(super) fn report(
        &self,
        since: Timestamp,
        only: Option<&ProjectName>,
        host: Host,
    ) -> Result<view::Report> {
        let survey = survey(self.store, host, self.now)?;
        let counts = |project: &ProjectName| only.is_none_or(|only| only == project);
        let findings = health::examine(&survey, &mut Alarm::at(self.now));
        let items = Items::list(self, (&survey, &findings), since, only)?;
        let mut spending = Spending::read(self, &survey.workers, since)?;
        let mut time = std::mem::take(&mut spending.secs_in);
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
        for finding in findings {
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
        let costs = spending.by_project(self, only)?;
        let each = self.each_project(&queues, &costs, since)?;
        let mut cost_usd = Usd::ZERO;
        costs.values().for_each(|tally| cost_usd += tally.cost);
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
            unpriced_turns: costs.values().map(|tally| tally.unpriced_turns).sum(),
            projects: each,
            items,
            spent: spending.by_outcome(self)?,
            costliest: spending.costliest(self)?,
            accounts: spending.by_account(self)?,
        })
    }

    pub(super) fn report_items(
        &self,
        since: Timestamp,
        only: Option<&ProjectName>,
        host: Host,
    ) -> Result<Vec<view::ReportItem>> {
        let survey = survey(self.store, host, self.now)?;
        Items::list(
            self,
            (&survey, &health::examine(&survey, &mut Alarm::at(self.now))),
            since,
            only,
        )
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

    fn each_project(
        &self,
        queues: &[&QueueSurvey],
        costs: &BTreeMap<Option<ProjectName>, Tally>,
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
            sums.cost_usd = costs.get(&Some(name.clone())).map_or(Usd::ZERO, |tally| tally.cost);
            sums.name = name;
        }
        let has_news = |sums: &view::ProjectReport| {
            sums.done + sums.failed + sums.open > 0 || sums.cost_usd > Usd::ZERO
        };
        Ok(all.into_values().filter(has_news).collect())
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
}
