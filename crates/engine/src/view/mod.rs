//! Answers to queries. They come from the store alone, so they work with no daemon, and a slow
//! one holds up no worker.

mod history;
mod inbox;
mod report;
mod why;

use std::collections::BTreeSet;

use reveille_api::view;
use reveille_api::{Error, EventQuery, Query, Reply, reply};
use reveille_core::health::{
    self, FAILURES_IN_A_ROW, Host, QueueSurvey, RECURRENCE_WINDOW, Survey,
};
use reveille_core::task::Work;
use reveille_core::text::{clip, suggest};
use reveille_core::{
    Account, Alarm, Kind, Settings, Task, TaskId, TaskState, Timestamp, Worker, WorkerName,
};
use reveille_store::{EventFilter, Page, Read};

use crate::Alerts;
use crate::fleet::{SOURCES, Standing, fact};
use crate::presence::{ALERTS, PRESENCE, Presence, STANDING, of_all, whole_fleet};

const PAGE: usize = 1000;
/// A page of tasks ends once its texts come to this much.
const PAGE_BYTES: usize = 4 << 20;
/// How much of a text a listing gets.
const BRIEF_CHARS: usize = 200;
/// How many of the tasks that wait for a person are findings at one time.
const WAITING: usize = 100;

/// What a query needs that the store does not know.
pub struct Context<'a> {
    pub now: Timestamp,
    pub daemon: view::Daemon,
    pub host: &'a dyn Fn() -> Host,
    pub diff: &'a dyn Fn(&Work) -> Result<String, String>,
}

/// Unlike a refusal, a failure of the store may pass.
fn stored<T>(result: reveille_store::Result<T>) -> Result<T, Error> {
    result.map_err(Error::unavailable)
}

pub(crate) fn no_task(id: TaskId) -> Error {
    Error::invalid(format!("there is no task {id}; `reveille tasks` lists them"))
}

pub(crate) fn no_worker(name: &WorkerName, settings: &Settings) -> Error {
    let hint = suggest(name.as_str(), settings.workers.keys().map(WorkerName::as_str));
    Error::invalid(format!("there is no worker {:?}; {hint}", clip(name.as_str(), 64)))
}

pub fn answer(query: Query, store: &dyn Read, context: &Context) -> Reply {
    let now = context.now;
    let reader = Reader { store, now, settings: std::cell::OnceCell::new() };
    match query {
        Query::Status => reply(reader.status(context.daemon.clone())?),
        Query::Task(id) => reply(reader.task(&reader.find(id)?, false)?),
        Query::Tasks { state, after, brief } => reply(reader.tasks(state, after, brief)?),
        Query::Progress { ids } => reply(reader.progress(&ids)?),
        Query::Events(query) => reply(stored(events(store, query))?),
        Query::Transcript { worker, after, last } => {
            let lines = stored(store.transcript(
                &worker,
                after.map_or(Page::Last(last), |seq| Page::After { seq, limit: PAGE }),
            ))?;
            if lines.is_empty()
                && after.is_none()
                && !reader.settings()?.workers.contains_key(&worker)
            {
                return Err(no_worker(&worker, reader.settings()?));
            }
            reply(
                lines
                    .into_iter()
                    .map(|(seq, line)| view::TranscriptLine { seq, line })
                    .collect::<Vec<_>>(),
            )
        }
        Query::Latest { count } => {
            let after =
                TaskId(stored(store.last_task())?.0.saturating_sub(count.min(PAGE / 4) as u64));
            reply(reader.tasks(None, after, true)?)
        }
        Query::TaskTranscript(id) => {
            reply(stored(store.task_transcript(reader.find(id)?.id, PAGE))?)
        }
        Query::Diff(id) => reply(
            reader.find(id)?.work.as_ref().map(context.diff).transpose().map_err(Error::refused)?,
        ),
        Query::Timeline { since, workers } => {
            reply(stored(history::timeline(store, since, now, &workers))?)
        }
        Query::Series { since } => reply(stored(history::series(store, since, now))?),
        Query::Totals => reply(stored(history::totals(store, now))?),
        Query::Why(subject) => reply(reader.why(&subject, context.daemon.pid.is_some())?),
        Query::Doctor => reply(doctor(&stored(survey(store, (context.host)(), now))?, now)),
        Query::Inbox => reply(reader.inbox((context.host)())?),
        Query::Report { since } => reply(reader.report(since, (context.host)())?),
    }
}

pub fn doctor(survey: &Survey, now: Timestamp) -> view::Doctor {
    let findings = health::examine(survey, &mut Alarm::at(now));
    view::Doctor { healthy: health::is_healthy(&findings), findings, probes: Vec::new() }
}

struct Reader<'a> {
    store: &'a dyn Read,
    now: Timestamp,
    settings: std::cell::OnceCell<Settings>,
}

impl Reader<'_> {
    fn settings(&self) -> Result<&Settings, Error> {
        match self.settings.get() {
            Some(settings) => Ok(settings),
            None => stored(whole_fleet(self.store))
                .map(|settings| self.settings.get_or_init(|| settings)),
        }
    }

    fn workers(&self) -> Result<Vec<Worker>, Error> {
        stored(self.store.workers())
    }

    fn find(&self, id: TaskId) -> Result<Task, Error> {
        stored(self.store.task(id))?.ok_or_else(|| no_task(id))
    }

    fn hold(&self, hold: Option<&reveille_core::Hold>) -> Option<view::Hold> {
        hold.map(|hold| view::Hold::new(hold, self.now))
    }

    fn status(&self, daemon: view::Daemon) -> Result<view::Status, Error> {
        let settings = self.settings()?;
        let mut workers: Vec<view::Worker> =
            self.workers()?.iter().filter_map(|worker| self.worker(worker, settings)).collect();
        // builder-2 comes before builder-10.
        workers.sort_by_cached_key(|worker| {
            let stem = worker.name.as_str().trim_end_matches(|c: char| c.is_ascii_digit());
            (stem.to_owned(), worker.name.as_str().len())
        });
        let mut counts = stored(self.store.counts())?;
        let names: BTreeSet<_> = settings.queues.keys().chain(counts.keys()).cloned().collect();
        let queues = names.into_iter().map(|name| {
            let counts = counts.remove(&name).unwrap_or_default();
            let tasks = TaskState::ALL
                .iter()
                .map(|state| (*state, counts.get(state).copied().unwrap_or(0)))
                .collect();
            Ok(view::Queue {
                queued_since: stored(self.store.due_since(&name, TaskState::Queued))?,
                workers: workers.iter().filter(|worker| worker.queues.contains(&name)).count(),
                name,
                tasks,
            })
        });
        let queues = queues.collect::<Result<_, Error>>()?;
        let mut accounts = Vec::new();
        for (name, spec) in &settings.accounts {
            let account =
                stored(self.store.account(name))?.unwrap_or_else(|| Account::new(name.clone()));
            let warning = account.warning.filter(|warning| warning.resets_at > self.now);
            accounts.push(view::Account {
                name: name.clone(),
                hold: self.hold(account.hold(spec, self.now).as_ref()),
                canary: account.canary().cloned(),
                resets_at: account.resets_at().or(warning.map(|warning| warning.resets_at)),
                near_limit: warning.is_some(),
                used_percent: warning.and_then(|warning| warning.used_percent),
                cost_today_usd: account.spent_today(self.now),
            });
        }
        let host = |(name, Presence { heard_at, silent, down, .. })| view::Host {
            name,
            heard_at,
            silent,
            down,
        };
        let hosts = stored(of_all(self.store, PRESENCE))?.into_iter().map(host).collect();
        Ok(view::Status { daemon, workers, queues, accounts, hosts })
    }

    fn worker(&self, worker: &Worker, settings: &Settings) -> Option<view::Worker> {
        let spec = settings.workers.get(worker.name())?;
        Some(view::Worker {
            name: worker.name().clone(),
            state: worker.state(),
            since: worker.since(),
            task: worker.lease().filter(|_| !worker.is_out_of_touch()).map(|lease| lease.task),
            host: if worker.host.is_empty() { &settings.host } else { &worker.host }.clone(),
            agent_pid: worker.agent_pid(),
            account: worker.account(spec).clone(),
            hold: self.hold(worker.hold()),
            agent: spec.agent.clone(),
            in_pane: spec.pane.is_some(),
            queues: spec.queues.clone(),
            paused: worker.is_paused(),
            restarting: worker.is_restarting(),
            messages_waiting: worker.messages_waiting(),
            unrecognised_messages: worker.unrecognised(),
        })
    }

    fn task(&self, task: &Task, brief: bool) -> Result<view::Task, Error> {
        let chars = if brief { BRIEF_CHARS } else { usize::MAX };
        let question = task.question().map(|question| inbox::question(question, task.id, chars));
        let work = task.work.as_ref().map(|work| view::Work {
            repo: work.site.repo.path.clone(),
            branch: work.site.branch.name(),
            commit: work.commit.clone(),
            saved: work.dirty.then(|| work.site.branch.saved_ref()),
            landed: work.landed,
        });
        Ok(view::Task {
            id: task.id,
            state: task.state(),
            text: stored(self.store.task_text(task.id, chars))?,
            queue: task.terms.queue.clone(),
            worker: task.worker.clone(),
            attempts: task.attempts,
            result: task.result().map(|result| clip(result, chars).into_owned()),
            priority: task.terms.priority,
            key: stored(self.store.task_key(task.id))?,
            after: task.terms.after.clone(),
            pinned_to: task.terms.pinned_to.clone(),
            proposed_by: task.terms.proposed_by.clone(),
            proposed_in: task.terms.proposed_in,
            item: task.terms.item.clone(),
            schedule: task.terms.schedule.clone(),
            work,
            question,
            hold: self.hold(task.hold(&self.settings()?.queue(&task.terms.queue)).as_ref()),
            cost_usd: task.cost,
            tokens: task.tokens,
            added_at: task.added_at,
            since: task.since,
        })
    }

    fn tasks(
        &self,
        state: Option<TaskState>,
        after: TaskId,
        brief: bool,
    ) -> Result<Vec<view::Task>, Error> {
        let (mut page, mut bytes) = (Vec::new(), 0);
        for task in stored(self.store.tasks(state, after, PAGE / 4))? {
            let task = page.push_mut(self.task(&task, brief)?);
            bytes += task.text.len() + task.result.as_ref().map_or(0, String::len);
            if bytes >= PAGE_BYTES {
                break;
            }
        }
        Ok(page)
    }

    fn progress(&self, ids: &[TaskId]) -> Result<view::Progress, Error> {
        let mut progress = view::Progress::new();
        for id in ids {
            *progress.entry(self.find(*id)?.state()).or_default() += 1;
        }
        if ids.is_empty() {
            for (state, count) in stored(self.store.counts())?.into_values().flatten() {
                *progress.entry(state).or_default() += count;
            }
        }
        Ok(progress)
    }
}

fn events(
    store: &dyn Read,
    EventQuery { after, last, kind, worker, task }: EventQuery,
) -> reveille_store::Result<view::Events> {
    let page = last.map_or(Page::After { seq: after, limit: PAGE }, Page::Last);
    let found = store.events(&EventFilter { page, kind, worker, task, since: None })?;
    let next = match found.last() {
        Some((seq, _)) if found.len() == PAGE && last.is_none() => *seq,
        Some(_) | None => store.last_event()?.max(after),
    };
    Ok(view::Events {
        events: found.into_iter().map(|(seq, event)| view::Event { seq, event }).collect(),
        next,
    })
}

pub(crate) fn survey(
    store: &dyn Read,
    host: Host,
    now: Timestamp,
) -> reveille_store::Result<Survey> {
    let mut queues = Vec::new();
    for (name, counts) in store.counts()? {
        let last_done =
            store.latest_finished(&name, TaskState::Done, 1)?.pop().map(|task| task.since);
        let failures = store.latest_finished(&name, TaskState::Failed, FAILURES_IN_A_ROW)?;
        let due = [TaskState::Queued, TaskState::Running, TaskState::Verifying]
            .into_iter()
            .filter(|state| counts.contains_key(state));
        let due_since = due
            .map(|state| store.due_since(&name, state))
            .collect::<reveille_store::Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .min();
        queues.push(QueueSurvey { due_since, last_done, failures, name, counts });
    }
    let recent = |kind| {
        let filter = EventFilter {
            kind: Some(kind),
            since: Some(now - RECURRENCE_WINDOW),
            ..Page::Last(PAGE).into()
        };
        store.events(&filter).map(|events| events.into_iter().map(|(_, event)| event).collect())
    };
    Ok(Survey {
        settings: whole_fleet(store)?,
        workers: store.workers()?,
        accounts: store.accounts()?,
        queues,
        waiting: store.tasks(Some(TaskState::NeedsHuman), TaskId(0), WAITING)?,
        awaited: store.awaited_workers()?,
        heals: recent(Kind::WorkerHealed)?,
        refusals: recent(Kind::MessageRefused)?,
        failing_routes: of_all::<Alerts>(store, ALERTS)?
            .iter()
            .flat_map(|(_, alerts)| alerts.failing_routes())
            .collect(),
        sources: fact(store, SOURCES)?,
        silent_hosts: of_all::<Presence>(store, PRESENCE)?
            .into_iter()
            .filter(|(_, presence)| presence.silent)
            .map(|(host, _)| host)
            .collect(),
        up_at: of_all::<Standing>(store, STANDING)?
            .iter()
            .map(|(_, standing)| standing.up_at)
            .max()
            .unwrap_or_default(),
        host,
    })
}
