//! The HTTP API. `docs/dashboards.md` describes it.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Path, Query as Params, Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use reveille_api::{Command, Error, ErrorKind, EventQuery, NewTask, Query};
use reveille_core::task::Decision;
use reveille_core::time::{DAY, parse_span};
use reveille_core::{TaskId, TaskState, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Web, metrics};
use crate::fleet::Fleet;
use crate::print;

type Shared = State<Arc<Web>>;
type Answer<T = Json<Value>> = Result<T, ApiError>;

struct ApiError(Error);

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = match self.0.kind {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::Refused => StatusCode::CONFLICT,
            ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(json!({"error": self.0.message}))).into_response()
    }
}

/// Every parameter that any route takes.
#[derive(Default, Deserialize)]
struct Options {
    since: Option<String>,
    workers: Option<String>,
    state: Option<TaskState>,
    after: Option<TaskId>,
    last: Option<usize>,
    seen: Option<u64>,
}

impl Options {
    fn since(&self) -> Result<Timestamp, Error> {
        Ok(print::now()
            - self.since.as_deref().map_or(Ok(DAY), parse_span).map_err(Error::invalid)?)
    }
}

pub(super) fn all(web: Arc<Web>) -> Router {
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
        .route("/", get(page))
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
        .route("/api/changes", get(changes))
        .route(
            "/api/why/{subject}",
            get(async |web: Shared, Path(subject): Path<String>| {
                ask(web, Query::Why(subject.as_str().into())).await
            }),
        )
        .route("/api/tasks", tasks.post(add))
        .route("/api/tasks/{id}", about_task(Query::Task))
        .route("/api/tasks/{id}/transcript", about_task(Query::TaskTranscript))
        .route("/api/tasks/{id}/diff", about_task(Query::Diff))
        .route("/api/tasks/{id}/{verb}", post(act))
        .route("/api/workers/{name}/{verb}", post(act))
        .layer(DefaultBodyLimit::max(reveille_core::limits::TASK_BYTES * 8))
        .layer(middleware::from_fn_with_state(web.clone(), guard))
        .with_state(web)
}

async fn guard(State(web): Shared, request: Request, next: Next) -> Response {
    let response = match web.gate.check(&request) {
        Ok(()) => next.run(request).await,
        Err(denial) => {
            (denial.status(), Json(json!({"error": denial.to_string()}))).into_response()
        }
    };
    (
        [
            (CACHE_CONTROL, "no-store"),
            (REFERRER_POLICY, "no-referrer"),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ],
        response,
    )
        .into_response()
}

async fn page() -> impl IntoResponse {
    let nonce = uuid::Uuid::new_v4().simple().to_string();
    let script = [
        include_str!("page/parts.js"),
        include_str!("page/charts.js"),
        include_str!("page/details.js"),
        include_str!("page/main.js"),
    ]
    .concat();
    let html = include_str!("page/index.html")
        .replace("{nonce}", &nonce)
        .replace("/*style*/", include_str!("page/style.css"))
        .replace("/*script*/", &script);
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    ([(CONTENT_SECURITY_POLICY, policy)], Html(html))
}

async fn with_fleet<T: Send + 'static>(
    State(web): Shared,
    call: impl FnOnce(&mut Fleet) -> Result<T, Error> + Send + 'static,
) -> Answer<T> {
    Ok(tokio::task::spawn_blocking(move || call(&mut web.fleet.again()))
        .await
        .map_err(Error::unavailable)??)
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

async fn changes(State(web): Shared, Params(Options { seen, .. }): Params<Options>) -> Json<u64> {
    let mut changes = web.changes.clone();
    tokio::time::timeout(Duration::from_secs(25), changes.wait_for(|count| Some(*count) != seen))
        .await
        .ok();
    Json(*web.changes.borrow())
}

async fn add(web: Shared, headers: HeaderMap, body: String) -> Answer {
    let wrong = |error| Error::invalid(format!("{error}; send JSON like {{\"text\": \"…\"}}"));
    let mut task: NewTask =
        serde_json::from_str(body.trim_start_matches('\u{feff}')).map_err(wrong)?;
    task.key = task.key.or(headers
        .get("idempotency-key")
        .map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned()));
    let [id]: [TaskId; 1] = with_fleet(web, |fleet| fleet.order(Command::Add(vec![task]))).await?;
    Ok(Json(json!({"id": id})))
}

async fn act(web: Shared, Path((subject, verb)): Path<(String, String)>, body: String) -> Answer {
    let fields: Value = if body.trim().is_empty() {
        Value::Null
    } else {
        serde_json::from_str(&body).map_err(Error::invalid)?
    };
    let (text, worker) =
        (fields["text"].as_str().unwrap_or_default().to_owned(), subject.as_str().into());
    let (id, decide) = (
        || subject.parse().map_err(Error::invalid),
        |decision| Command::Decide { subject: subject.as_str().into(), decision },
    );
    let command =
        match verb.as_str() {
            "approve" => decide(Decision::Approve),
            "reject" => decide(Decision::Reject(text)),
            "answer" => decide(Decision::Answer(text)),
            "cancel" => Command::Cancel(id()?),
            "retry" => Command::Retry(id()?),
            "tell" => Command::Tell { worker, text },
            "pause" => Command::Pause(worker),
            "resume" => Command::Resume(worker),
            _ => return Err(Error::invalid(
                "the actions are approve, reject, answer, cancel, retry, tell, pause and resume",
            )
            .into()),
        };
    with_fleet(web, |fleet| fleet.order::<Value>(command)).await.map(|_| Json(json!({})))
}
