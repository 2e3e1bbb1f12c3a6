//! Where the workers' time and the accounts' allowance went, worked out from the log.

use std::collections::BTreeMap;

use reveille_api::view::{self, SpentOn};
use reveille_core::{
    AccountName, Kind, ProjectName, TaskId, TaskState, Timestamp, Usd, Worker, WorkerName,
    WorkerState,
};

use crate::view::absences::Absences;
use crate::view::{Reader, Result, title_of};

const COSTLIEST: usize = 3;

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) cost: Usd,
    pub(super) unpriced_turns: u64,
    turns: u64,
    working_secs: f64,
    is_review: bool,
}

#[derive(Default)]
pub(super) struct Spending {
    /// `None` stands for what was about no task.
    of_tasks: BTreeMap<Option<TaskId>, Tally>,
    of_accounts: BTreeMap<AccountName, Tally>,
    pub(super) secs_in: BTreeMap<WorkerState, f64>,
    /// The task that each worker has had from each time on. Its working time is that task's until it takes another.
    claims: BTreeMap<WorkerName, Vec<(Timestamp, Option<TaskId>)>>,
}

impl Spending {
    pub(super) fn read(reader: &Reader, workers: &[Worker], since: Timestamp) -> Result<Self> {
        let mut spending = Self::default();
        reader.each_event(Kind::TaskClaimed, since, |event| {
            spending.of_tasks.entry(event.task).or_default().is_review =
                event.details.contains_key("review_of");
            if let Some(worker) = &event.worker {
                spending.claims.entry(worker.clone()).or_default().push((event.at, event.task));
            }
        })?;
        spending.read_turns(reader, since)?;
        spending.read_states(reader, workers, since).map(|()| spending)
    }

    fn read_turns(&mut self, reader: &Reader, since: Timestamp) -> Result<()> {
        let settings = reader.settings()?;
        reader.each_event(Kind::TurnEnded, since, |event| {
            let cost = event.detail("cost_usd").unwrap_or(Usd::ZERO);
            let spec = event.worker.as_ref().and_then(|name| settings.workers.get(name));
            let calls_a_model = spec.is_none_or(|spec| !spec.one_shot);
            let is_unpriced = cost == Usd::ZERO
                && event.detail("outcome") == Some("completed")
                && spec.is_some_and(|spec| !spec.one_shot);
            let account = event.detail("account").filter(|_| calls_a_model);
            let of_account = account.map(|name| self.of_accounts.entry(name).or_default());
            for tally in
                of_account.into_iter().chain([self.of_tasks.entry(event.task).or_default()])
            {
                tally.add(Tally {
                    cost,
                    unpriced_turns: is_unpriced.into(),
                    turns: 1,
                    ..Tally::default()
                });
            }
            // This turn's task was claimed before the report begins.
            let claims = event.worker.clone().map(|name| self.claims.entry(name).or_default());
            if let Some(claims) =
                claims.filter(|all| all.first().is_none_or(|(at, _)| *at > event.at))
            {
                claims.insert(0, (since, event.task));
            }
        })
    }

    fn read_states(&mut self, reader: &Reader, workers: &[Worker], since: Timestamp) -> Result<()> {
        let absences = Absences::since(reader.store, since)?;
        let hosts: BTreeMap<_, _> =
            workers.iter().map(|it| (it.name(), it.host.as_str())).collect();
        let mut spend = |name: &WorkerName, state, from: Timestamp, to| {
            let span = view::Span::of(state, from.max(since), to);
            for piece in absences.split(hosts.get(name).copied().unwrap_or_default(), span) {
                *self.secs_in.entry(piece.state).or_default() +=
                    piece.to.since(piece.from).as_secs_f64();
                if piece.state == WorkerState::Working {
                    self.share_among_tasks(name, piece.from, piece.to);
                }
            }
        };
        reader.each_event(Kind::WorkerState, since, |event| {
            if let (Some(name), Some(state), Some(from)) =
                (&event.worker, event.detail("from"), event.detail("from_since"))
            {
                spend(name, state, from, event.at);
            }
        })?;
        workers.iter().for_each(|it| spend(it.name(), it.state(), it.since(), reader.now));
        Ok(())
    }

    fn share_among_tasks(&mut self, worker: &WorkerName, mut from: Timestamp, to: Timestamp) {
        let claims = self.claims.get(worker).map_or(&[][..], Vec::as_slice);
        let (earlier, later) = claims.split_at(claims.partition_point(|(at, _)| *at <= from));
        let mut task = earlier.last().and_then(|(_, task)| *task);
        for &(at, next) in later.iter().take_while(|(at, _)| *at < to).chain([&(to, None)]) {
            self.of_tasks.entry(task).or_default().working_secs += at.since(from).as_secs_f64();
            (from, task) = (at, next);
        }
    }

    /// Keeps only the tasks of `only`, and returns the sums of each project. What was about no task is in none.
    pub(super) fn by_project(
        &mut self,
        reader: &Reader,
        only: Option<&ProjectName>,
    ) -> Result<BTreeMap<Option<ProjectName>, Tally>> {
        let (projects, mut sums) = (&reader.settings()?.projects.all, BTreeMap::<_, Tally>::new());
        for (id, tally) in std::mem::take(&mut self.of_tasks) {
            // Reading each task is slow after a busy day, and with one project there is no need.
            let project = match (id, &projects[..]) {
                (None, _) => None,
                (Some(_), [only]) => Some(only.name.clone()),
                (Some(id), _) => {
                    reader.store.task(id)?.map(|task| reader.project_of(&task)).transpose()?
                }
            };
            if only.is_none() || project.as_ref() == only {
                sums.entry(project).or_default().add(tally);
                self.of_tasks.insert(id, tally);
            }
        }
        Ok(sums)
    }

    pub(super) fn by_outcome(&self, reader: &Reader) -> Result<Vec<view::Spent>> {
        let mut sums = BTreeMap::new();
        for (id, tally) in &self.of_tasks {
            let on = match id.map(|id| reader.store.task_state(id)).transpose()? {
                None => SpentOn::NoTask,
                Some(_) if tally.is_review => SpentOn::Reviews,
                Some(None | Some(TaskState::Done)) => SpentOn::Done,
                Some(Some(TaskState::NeedsHuman)) => SpentOn::Waiting,
                Some(Some(state)) if state.is_abandoned() => SpentOn::Failed,
                Some(Some(_)) => SpentOn::Unfinished,
            };
            let sum = sums.entry(on).or_insert(view::Spent {
                on,
                tasks: 0,
                secs: 0.0,
                cost_usd: Usd::ZERO,
            });
            sum.tasks += u64::from(id.is_some());
            sum.secs += tally.working_secs;
            sum.cost_usd += tally.cost;
        }
        let is_anything =
            |its: &view::Spent| its.tasks > 0 || its.secs >= 1.0 || its.cost_usd > Usd::ZERO;
        Ok(sums.into_values().filter(is_anything).collect())
    }

    pub(super) fn costliest(&self, reader: &Reader) -> Result<Vec<view::TaskSpent>> {
        let mut all =
            Vec::from_iter(self.of_tasks.iter().filter_map(|(id, tally)| Some(((*id)?, tally))));
        all.sort_by(|(_, one), (_, other)| {
            other.cost.cmp(&one.cost).then(other.working_secs.total_cmp(&one.working_secs))
        });
        let show = |(id, tally): (TaskId, &Tally)| {
            let title = title_of(id, reader.store)?;
            Ok(view::TaskSpent { id, title, secs: tally.working_secs, cost_usd: tally.cost })
        };
        all.into_iter().take(COSTLIEST).map(show).collect()
    }

    /// Those that have run a turn, or have reported their usage.
    pub(super) fn by_account(&self, reader: &Reader) -> Result<Vec<view::AccountReport>> {
        let show = |view::Account { name, usage, .. }| {
            let Tally { turns, cost, .. } =
                self.of_accounts.get(&name).copied().unwrap_or_default();
            (turns > 0 || !usage.is_empty()).then_some(view::AccountReport {
                name,
                turns,
                cost_usd: cost,
                usage,
            })
        };
        Ok(reader.accounts()?.into_iter().filter_map(show).collect())
    }
}

impl Tally {
    fn add(&mut self, more: Self) {
        self.cost += more.cost;
        self.unpriced_turns += more.unpriced_turns;
        self.turns += more.turns;
    }
}
