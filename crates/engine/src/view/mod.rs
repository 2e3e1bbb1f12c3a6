//! Answers to queries. They come from the store alone, so they work with no daemon, and a slow
//! one holds up no worker.

mod absences;
mod details;
mod history;
mod inbox;
mod night;
mod projects;
mod report;
mod search;
mod status;
mod survey;
mod takeover;
mod tasks;
mod timeline;
mod why;

use std::cell::OnceCell;

use reveille_api::view;
use reveille_api::{Error, EventQuery, Query, reply};
use reveille_core::breaker::{Breakers, Trip};
use reveille_core::errand::Change;
use reveille_core::health::{self, Host, Survey};
use reveille_core::project::Projects;
use reveille_core::text::{clip, suggest};
use reveille_core::{
    Alarm, Event, Hold, Kind, ProjectName, QueueName, Settings, Task, TaskId, TaskState, Timestamp,
    Worker, WorkerName,
};
use reveille_store::{EventFilter, Page, Read};

pub(crate) use self::details::{standing_revert, title_of};
pub use self::night::forecast;
pub(crate) use self::night::{Occasion, log_night_report};
pub(crate) use self::projects::no_project;
pub(crate) use self::survey::survey;
use crate::hosts::whole_fleet;
use crate::{RequestError, fact};

type Result<T> = std::result::Result<T, RequestError>;

const PAGE: usize = 1000;

/// What a query needs that the store does not know.
pub struct Context<'a> {
    pub now: Timestamp,
    pub daemon: view::Daemon,
    /// As this host has them. A store that release 0.1.0 left has none.
    pub projects: &'a Projects,
    pub host: &'a dyn Fn() -> Host,
    pub diff: &'a dyn Fn(Change) -> std::result::Result<String, reveille_api::Error>,
}

pub(crate) fn no_task(id: TaskId) -> Error {
    Error::invalid(format!("there is no task {id}; `reveille tasks` lists them"))
}

pub(crate) fn no_worker(name: &WorkerName, settings: &Settings) -> Error {
    let hint = suggest(name.as_str(), settings.workers.keys().map(WorkerName::as_str));
    Error::invalid(format!("there is no worker {:?}; {hint}", clip(name.as_str(), 64)))
}

pub fn answer(query: Query, store: &dyn Read, context: &Context) -> Result<serde_json::Value> {
    let now = context.now;
    let reader = Reader::new(store, now, context.projects);
    Ok(match query {
        Query::Status => reply(reader.status(context.daemon.clone(), &reader.workers()?)?),
        Query::Task(id) => reply(reader.task_with_checks(id)?),
        Query::Tasks { state, after, brief } => reply(reader.tasks(state, after, brief)?),
        Query::Progress { ids } => reply(reader.progress(&ids)?),
        Query::Events(query) => reply(events(store, query)?),
        Query::Transcript { worker, after, last } => {
            let lines = store.transcript(
                &worker,
                after.map_or(Page::Last(last), |seq| Page::After { seq, limit: PAGE }),
            )?;
            if lines.is_empty()
                && after.is_none()
                && !reader.settings()?.workers.contains_key(&worker)
            {
                return Err(no_worker(&worker, reader.settings()?).into());
            }
            reply(
                lines
                    .into_iter()
                    .map(|(seq, line)| view::TranscriptLine { seq, line })
                    .collect::<Vec<_>>(),
            )
        }
        Query::Latest { count } => reply(reader.latest(count)?),
        Query::TaskTranscript(id) => reply(reader.transcript_of(id)?),
        Query::TaskLines { task, since, last } => {
            reply(store.task_transcript(reader.find(task)?.id, since, last)?)
        }
        Query::Takeover(id) => reply(reader.takeover(id)?),
        Query::Projects => reply(reader.projects()?),
        Query::Diff(id) => reply(reader.diff(id, context)?),
        Query::Details(id) => reply(reader.details(id)?),
        Query::LaterTasks(id) => reply(reader.later_tasks(id)?),
        Query::Search(search) => reply(reader.search(search)?),
        Query::ReportItems { since, project } => {
            reply(reader.report_items(since, project.as_ref(), (context.host)())?)
        }
        Query::Timeline { since, workers } => reply(reader.timeline(since, &workers)?),
        Query::Series { since } => reply(history::series(store, since, now)?),
        Query::Totals => reply(history::totals(store, now)?),
        Query::Why(subject) => reply(reader.why(&subject, context.daemon.pid.is_some())?),
        Query::Doctor => reply(doctor(&survey(store, (context.host)(), now)?, now)),
        Query::Inbox => {
            let survey = survey(store, (context.host)(), now)?;
            reply(reader.inbox(&survey.workers, &doctor(&survey, now).findings)?)
        }
        Query::Overview => reply(reader.overview(context)?),
        Query::Report { since } => reply(reader.report(since, None, (context.host)())?),
        Query::ProjectReport { since, project } => {
            reply(reader.report(since, Some(&project), (context.host)())?)
        }
    }?)
}

pub fn doctor(survey: &Survey, now: Timestamp) -> view::Doctor {
    let findings = health::examine(survey, &mut Alarm::at(now));
    view::Doctor {
        healthy: health::is_healthy(&findings),
        findings,
        probes: Vec::new(),
        tonight: None,
    }
}

struct Reader<'a> {
    store: &'a dyn Read,
    now: Timestamp,
    projects: &'a Projects,
    settings: OnceCell<Settings>,
    breakers: OnceCell<Breakers>,
}

impl<'a> Reader<'a> {
    fn new(store: &'a dyn Read, now: Timestamp, projects: &'a Projects) -> Self {
        Self { store, now, projects, settings: OnceCell::new(), breakers: OnceCell::new() }
    }

    fn settings(&self) -> Result<&Settings> {
        if let Some(settings) = self.settings.get() {
            return Ok(settings);
        }
        let mut settings = whole_fleet(self.store)?;
        // Each host has its own path to a project, and this one's is what its user means.
        let stored = std::mem::replace(&mut settings.projects, self.projects.clone());
        settings.projects.join(stored.all);
        settings.projects.own = settings.projects.own.or(stored.own);
        Ok(self.settings.get_or_init(|| settings))
    }

    fn project_of(&self, task: &Task) -> Result<ProjectName> {
        Ok(self.settings()?.projects.name_of(&task.terms.queue))
    }

    fn trip(&self, queue: &QueueName) -> Result<Option<Trip>> {
        let breakers = match self.breakers.get() {
            Some(breakers) => breakers,
            None => fact::read(self.store, fact::BREAKERS)
                .map(|all| self.breakers.get_or_init(|| all))?,
        };
        Ok(breakers.trip(queue, self.settings()?))
    }

    /// Why a task is waiting, which may be because of its whole project or queue.
    fn hold_of(&self, task: &Task) -> Result<Option<Hold>> {
        let trip = self.trip(&task.terms.queue)?.filter(|trip| trip.holds(task));
        let (settings, queue) = (self.settings()?, &task.terms.queue);
        let of_project =
            settings.projects.hold(queue, task.since).filter(|_| task.state() == TaskState::Queued);
        Ok(of_project
            .or(trip.map(|trip| trip.hold))
            .or_else(|| task.hold(settings.queue_or_default(queue))))
    }

    fn overview(&self, context: &Context) -> Result<view::Overview> {
        let survey = survey(self.store, (context.host)(), self.now)?;
        let doctor = doctor(&survey, self.now);
        Ok(view::Overview {
            status: self.status(context.daemon.clone(), &survey.workers)?,
            inbox: self.inbox(&survey.workers, &doctor.findings)?,
            doctor,
        })
    }

    /// `None` if its work is not in git.
    fn diff(&self, id: TaskId, context: &Context) -> Result<Option<String>> {
        let task = self.find(id)?;
        let text = task.change().map(context.diff).transpose()?;
        Ok(task.work.map(|_| text.unwrap_or_default()))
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

    fn workers(&self) -> Result<Vec<Worker>> {
        Ok(self.store.workers()?)
    }

    fn find(&self, id: TaskId) -> Result<Task> {
        Ok(self.store.task(id)?.ok_or_else(|| no_task(id))?)
    }

    fn hold(&self, hold: Option<&Hold>) -> Option<view::Hold> {
        hold.map(|hold| view::Hold::new(hold, self.now))
    }
}

fn events(
    store: &dyn Read,
    EventQuery { after, last, kind, worker, task, since }: EventQuery,
) -> reveille_store::Result<view::Events> {
    let page = last.map_or(Page::After { seq: after, limit: PAGE }, Page::Last);
    let found = store.events(&EventFilter { page, kind, worker, task, since })?;
    let next = match found.last() {
        Some((seq, _)) if found.len() == PAGE && last.is_none() => *seq,
        Some(_) | None => store.last_event()?.max(after),
    };
    Ok(view::Events {
        events: found.into_iter().map(|(seq, event)| view::Event { seq, event }).collect(),
        next,
    })
}
