//! A connection that is used by blocking calls, none of which waits for ever.
//!
//! Behind a pooler such as PgBouncer, each transaction may have another session of the server, and
//! other programs have those in between. So nothing is then left in a session.

use std::collections::HashMap;
use std::error::Error as _;
use std::sync::{LazyLock, mpsc as blocking};
use std::time::Duration;

use futures_util::future::{join, poll_fn};
use futures_util::stream::{FuturesOrdered, StreamExt};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::APPLICATION;
use super::address::{Address, Plan};
use crate::sql::{Row, Value};
use crate::{Error, Result};

const CONNECT_WITHIN: Duration = Duration::from_secs(4);
/// Longer than a host that has been cut off can keep the writers' lock.
const ANSWER_WITHIN: Duration = Duration::from_secs(9);
/// A setting's `reset_val` is what the server was told as the session began. A pooler begins its
/// own sessions, and passes a client's name on later, with `SET`.
const NAME_AT_START: &str = "SELECT reset_val FROM pg_settings WHERE name = 'application_name'";

/// Callers may be inside a runtime of their own, which must not be blocked on from within.
static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("a runtime can be made");
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Path {
    Direct,
    Pooled,
}

/// Statements that are sent together. The answer is the rows of the last.
struct Call {
    statements: Vec<(String, Vec<Value>)>,
    path: Path,
    answer: blocking::Sender<Result<Vec<Row>>>,
}

pub(super) struct Connection {
    pub(super) path: Path,
    calls: mpsc::UnboundedSender<Call>,
    pub(super) notifications: blocking::Receiver<String>,
    task: tokio::task::AbortHandle,
}

impl Connection {
    pub(super) fn open(address: &Address) -> Result<Self> {
        let Plan { mut config, first, second, check } = address.plan()?;
        let tls = check.into_client().map_err(|error| Error::Database(error.into()))?;
        let (tls, advice) = (MakeRustlsConnect::new(tls), address.advice());
        let (calls, requests) = mpsc::unbounded_channel();
        let ((notify, notifications), (report, opened)) =
            (blocking::channel(), blocking::channel::<Result<()>>());
        let task = RUNTIME.spawn(async move {
            let mut connected = config.ssl_mode(first).connect(tls.clone()).await;
            if let (Err(_), Some(second)) = (&connected, second) {
                let again = config.ssl_mode(second).connect(tls).await;
                // If both fail, the try with TLS has the more telling error.
                if again.is_ok() || first == SslMode::Disable {
                    connected = again;
                }
            }
            let (client, mut socket) = match connected {
                Ok(pair) => pair,
                Err(error) => return drop(report.send(Err(refusal_to_connect(error, advice)))),
            };
            report.send(Ok(())).ok();
            let pump = async move {
                while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await
                {
                    if let AsyncMessage::Notification(notification) = message {
                        notify.send(notification.payload().to_owned()).ok();
                    }
                }
            };
            // A server may say why as it hangs up, and the call under way must still hear that.
            join(serve(client, requests), pump).await;
        });
        let mut connection =
            Self { path: Path::Pooled, calls, notifications, task: task.abort_handle() };
        opened.recv_timeout(CONNECT_WITHIN).map_err(|_| Error::Silent)??;
        if connection.run(NAME_AT_START)?.first().is_some_and(|row| row.text(0) == APPLICATION) {
            connection.path = Path::Direct;
        }
        Ok(connection)
    }

    pub(super) fn run(&self, sql: &str) -> Result<Vec<Row>> {
        self.call(vec![(sql.to_owned(), Vec::new())])
    }

    pub(super) fn call(&self, statements: Vec<(String, Vec<Value>)>) -> Result<Vec<Row>> {
        let (answer, answered) = blocking::channel();
        self.calls.send(Call { statements, path: self.path, answer }).ok();
        answered.recv_timeout(ANSWER_WITHIN).map_err(|_| Error::Silent)?
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(client: Client, mut calls: mpsc::UnboundedReceiver<Call>) {
    let mut prepared = HashMap::new();
    while let Some(Call { statements, path, answer }) = calls.recv().await {
        answer.send(run(&client, &mut prepared, path, statements).await).ok();
    }
}

/// All are sent before any answer is awaited, so that a transaction costs few round trips.
async fn run(
    client: &Client,
    prepared: &mut HashMap<String, Statement>,
    path: Path,
    statements: Vec<(String, Vec<Value>)>,
) -> Result<Vec<Row>> {
    let is_script = |sql: &str| sql.contains(';');
    let types = |values: &[Value]| values.iter().map(type_of).collect::<Vec<_>>();
    // What follows a script cannot be prepared ahead of it, since the script may set the schema.
    let before_scripts = statements.iter().take_while(|(sql, _)| !is_script(sql));
    for (sql, values) in before_scripts.filter(|_| path == Path::Direct) {
        if !prepared.contains_key(sql) {
            prepared
                .insert(sql.clone(), client.prepare_typed(&translate(sql), &types(values)).await?);
        }
    }
    let prepared = &*prepared;
    let send = |(sql, values): (String, Vec<Value>)| async move {
        if is_script(&sql) {
            return client.batch_execute(&sql).await.map(|()| Vec::new());
        }
        let types = types(&values);
        let owned: Vec<_> = values.into_iter().map(parameter).collect();
        let values: Vec<&(dyn ToSql + Sync)> = owned.iter().map(|value| &**value as _).collect();
        match prepared.get(&sql) {
            Some(statement) => client.query(statement, &values).await,
            None => {
                let typed: Vec<_> = values.into_iter().zip(types).collect();
                client.query_typed(&translate(&sql), &typed).await
            }
        }
    };
    let (mut answers, mut last) =
        (statements.into_iter().map(send).collect::<FuturesOrdered<_>>(), Vec::new());
    while let Some(rows) = answers.next().await {
        last = rows?;
    }
    Ok(last
        .iter()
        .map(|row| Row((0..row.len()).map(|column| value(row, column)).collect()))
        .collect())
}

/// Drops the names of indexes, and numbers the parameters.
fn translate(sql: &str) -> String {
    let mut parts = sql.split("INDEXED BY ");
    let plain: String = parts
        .next()
        .into_iter()
        .chain(parts.map(|rest| rest.trim_start_matches(|c: char| !c.is_whitespace())))
        .collect();
    plain
        .split('?')
        .enumerate()
        .map(|(index, part)| if index == 0 { part.to_owned() } else { format!("${index}{part}") })
        .collect()
}

fn type_of(value: &Value) -> Type {
    match value {
        Value::Integer(_) => Type::INT8,
        Value::Text(_) => Type::TEXT,
    }
}

/// Its text cannot hold a NUL, so that is spelled with another control character.
fn parameter(value: Value) -> Box<dyn ToSql + Send + Sync> {
    match value {
        Value::Integer(number) => Box::new(number),
        Value::Text(text) => {
            Box::new(text.map(|text| text.replace('\u{1}', "\u{1}1").replace('\0', "\u{1}0")))
        }
    }
}

fn value(row: &tokio_postgres::Row, column: usize) -> Value {
    match row.try_get::<_, Option<&str>>(column) {
        Ok(text) => {
            Value::Text(text.map(|text| text.replace("\u{1}0", "\0").replace("\u{1}1", "\u{1}")))
        }
        Err(_) => Value::Integer(row.try_get(column).unwrap_or_default()),
    }
}

fn refusal_to_connect(error: tokio_postgres::Error, advice: String) -> Error {
    let inner =
        error.source().and_then(|source| source.downcast_ref::<std::io::Error>()?.get_ref());
    match inner.and_then(|inner| inner.downcast_ref()) {
        Some(why @ rustls::Error::InvalidCertificate(_)) => {
            Error::BadCertificate { source: why.clone().into(), advice }
        }
        Some(_) | None => error.into(),
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error().cloned() else {
            return Self::Unreachable(error.into());
        };
        match *refusal.code() {
            SqlState::DISK_FULL => Self::Full,
            SqlState::INVALID_PASSWORD => Self::BadPassword(refusal.into()),
            SqlState::DATA_CORRUPTED | SqlState::INDEX_CORRUPTED => Self::Damaged(refusal.into()),
            SqlState::PROTOCOL_VIOLATION if refusal.message().contains("statement pooling") => {
                Self::BadPooler(refusal.into())
            }
            _ => Self::Database(refusal.into()),
        }
    }
}
