//! The HTTP API. `docs/dashboards.md` describes it.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use reveille_api::view::{ConcernKind, Verb};
use reveille_api::{Changes, Command, Error, EventQuery, NewTask, Query, Search, Subject};
use reveille_core::time::{DAY, parse_span};
use reveille_core::{TaskId, TaskState, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::routes::{Params, Shared, with_fleet};
use super::{Web, metrics};
use crate::action::{Action, added_by};
use crate::print;

type Answer<T = Json<Value>> = super::routes::Answer<T>;

const LONGEST_WAIT: Duration = Duration::from_secs(25);

/// Every parameter that any route takes, but for those of a search.
#[derive(Default, Deserialize)]
struct Options {
    since: Option<String>,
    workers: Option<String>,
    state: Option<TaskState>,
    after: Option<TaskId>,
    last: Option<usize>,
    seen: Option<u64>,
    /// In seconds.
    wait: Option<u64>,
}

impl Options {
    fn since(&self) -> Result<Timestamp, Error> {
        ago(self.since.as_deref())
    }
}

/// By default, a day ago.
pub(super) fn ago(span: Option<&str>) -> Result<Timestamp, Error> {
    Ok(print::now() - span.map_or(Ok(DAY), parse_span).map_err(Error::invalid)?)
}

/// A search as an address has it. What is empty is no condition.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Searched {
    pub(super) q: String,
    pub(super) state: String,
    pub(super) project: String,
    /// A kind, or `any`.
    pub(super) concern: String,
    pub(super) before: Option<TaskId>,
}

impl Searched {
    pub(super) fn query(&self) -> Result<Query, Error> {
        let given = |word: &'_ str| Some(word.to_owned()).filter(|word| !word.is_empty());
        let unknown = |what: &'static str| {
            move |hint| Error::invalid(format!("there is no such {what}; {hint}"))
        };
        let concerns = match &*self.concern {
            "" => Vec::new(),
            "any" => ConcernKind::ALL.to_vec(),
            kind => vec![kind.parse().map_err(unknown("concern"))?],
        };
        Ok(Query::Search(Search {
            text: self.q.clone(),
            state: given(&self.state)
                .map(|state| state.parse())
                .transpose()
                .map_err(unknown("state"))?,
            project: given(&self.project).map(|name| name.as_str().into()),
            concerns,
            before: self.before,
        }))
    }
}

pub(super) fn routes() -> Router<Arc<Web>> {
    let with_options = |query: fn(Options) -> Result<Query, Error>| {
        get(async move |web: Shared, Params(options): Params<Options>| {
            ask(web, query(options)?).await
        })
    };
    let about_task = |query: fn(TaskId) -> Query| {
        get(async move |web: Shared, Path(id): Path<TaskId>| ask(web, query(id)).await)
    };
    let tasks = with_options(|Options { state, after, last, .. }| {
        Ok(last.map_or(
            Query::Tasks { state, after: after.unwrap_or(TaskId(0)), brief: false },
            |count| Query::Latest { count },
        ))
    });
    let timeline = with_options(|options| {
        let workers =
            options.workers.iter().flat_map(|names| names.split(',')).map(Into::into).collect();
        Ok(Query::Timeline { since: options.since()?, workers })
    });
    Router::new()
        .route("/metrics", get(prometheus))
        .route("/api/status", with_options(|_| Ok(Query::Status)))
        .route("/api/doctor", with_options(|_| Ok(Query::Doctor)))
        .route("/api/inbox", with_options(|_| Ok(Query::Inbox)))
        .route("/api/overview", with_options(|_| Ok(Query::Overview)))
        .route("/api/report", with_options(|options| Ok(Query::Report { since: options.since()? })))
        .route("/api/series", with_options(|options| Ok(Query::Series { since: options.since()? })))
        .route("/api/timeline", timeline)
        .route(
            "/api/events",
            get(async |web: Shared, Params(query): Params<EventQuery>| {
                ask(web, Query::Events(query)).await
            }),
        )
        .route(
            "/api/search",
            get(async |web: Shared, Params(searched): Params<Searched>| {
                ask(web, searched.query()?).await
            }),
        )
        .route("/api/changes", get(changes))
        .route(
            "/api/why/{subject}",
            get(async |web: Shared, Path(subject): Path<String>| {
                ask(web, Query::Why(subject.as_str().into())).await
            }),
        )
        .route("/api/tasks", tasks.post(add))
        .route("/api/tasks/{id}", about_task(Query::Task))
        .route("/api/tasks/{id}/details", about_task(Query::Details))
        .route("/api/tasks/{id}/transcript", about_task(Query::TaskTranscript))
        .route("/api/tasks/{id}/diff", about_task(Query::Diff))
        .route("/api/tasks/{id}/{verb}", post(act))
        .route("/api/workers/{name}/{verb}", post(act))
}

async fn ask(web: Shared, query: Query) -> Answer {
    with_fleet(web, |fleet| fleet.query(query)).await.map(Json)
}

async fn prometheus(web: Shared) -> Answer<impl IntoResponse> {
    let text = with_fleet(web, |fleet| {
        let totals: Vec<_> = fleet.query(Query::Totals)?;
        Ok(metrics::render(&fleet.query(Query::Status)?, &fleet.query(Query::Doctor)?, &totals))
    });
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], text.await?))
}

async fn changes(
    State(web): Shared,
    Params(Options { seen, wait, .. }): Params<Options>,
) -> Json<u64> {
    let mut changes = web.changes.clone();
    let wait = wait.map_or(LONGEST_WAIT, Duration::from_secs).min(LONGEST_WAIT);
    tokio::time::timeout(wait, changes.wait_for(|count| Some(*count) != seen)).await.ok();
    Json(*web.changes.borrow())
}

fn idempotency_key(headers: &HeaderMap) -> Option<String> {
    headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned())
}

fn parse<T: serde::de::DeserializeOwned>(body: &str) -> Result<T, Error> {
    let wrong = |error| Error::invalid(format!("{error}; send JSON like {{\"text\": \"…\"}}"));
    serde_json::from_str(body.trim_start_matches('\u{feff}')).map_err(wrong)
}

async fn add(web: Shared, headers: HeaderMap, body: String) -> Answer {
    let mut task: NewTask = parse(&body)?;
    task.key = task.key.or(idempotency_key(&headers));
    let [id]: [TaskId; 1] = with_fleet(web, |fleet| fleet.order(Command::Add(vec![task]))).await?;
    Ok(Json(json!({"id": id})))
}

async fn act(
    web: Shared,
    Path((subject, verb)): Path<(String, String)>,
    headers: HeaderMap,
    body: String,
) -> Answer {
    let fields: Value = if body.trim().is_empty() { Value::Null } else { parse(&body)? };
    let (name, text) =
        (subject.as_str().into(), fields["text"].as_str().unwrap_or_default().to_owned());
    let switch = |on| Command::Switch { name: subject.clone(), on, only: false };
    let mut command = match verb.as_str() {
        "pause" => Command::Pause(name),
        "resume" => Command::Resume(name),
        "start" => switch(true),
        "stop" => switch(false),
        "restart" => Command::Restart { worker: name, now: false },
        verb => {
            let unknown = |hint| Error::invalid(format!("there is no such action; {hint}"));
            let (verb, changes): (Verb, Option<Changes>) =
                (verb.parse().map_err(unknown)?, parse(&fields["changes"].to_string())?);
            Action {
                subject: subject.as_str().into(),
                verb,
                text,
                changes: changes.unwrap_or_default(),
                has_flag: fields[if verb == Verb::Takeover { "now" } else { "agent" }] == true,
            }
            .command()?
        }
    };
    if !fields["version"].is_null() {
        command =
            command.if_unchanged(Subject::from(&*subject), parse(&fields["version"].to_string())?);
    }
    let key = idempotency_key(&headers);
    let reply: Value =
        with_fleet(web, move |fleet| fleet.order_once(key.as_deref(), command)).await?;
    Ok(Json(added_by(&reply).map_or(json!({}), |id| json!({"id": id}))))
}
