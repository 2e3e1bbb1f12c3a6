//! A connection that is used by blocking calls, none of which waits for ever.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, mpsc as blocking};
use std::time::Duration;

use futures_util::future::{Either, poll_fn, select};
use futures_util::stream::{FuturesOrdered, StreamExt};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Config, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::sql::{Row, Value};
use crate::{Error, Result};

const CONNECT_WITHIN: Duration = Duration::from_secs(4);
/// Longer than a host that has been cut off can keep the writers' lock.
const ANSWER_WITHIN: Duration = Duration::from_secs(9);
const SESSION: &str = "SET idle_in_transaction_session_timeout = '5s'; SET synchronous_commit = on; SET enable_seqscan = off; SET jit = off";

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

#[derive(Clone, Default)]
pub struct Address {
    pub url: String,
    pub password: Option<String>,
    /// Trusted in place of the public authorities.
    pub ca_file: Option<PathBuf>,
}

/// Statements that are sent together. The answer is the rows of the last.
struct Call {
    statements: Vec<(String, Vec<Value>)>,
    answer: blocking::Sender<Result<Vec<Row>>>,
}

pub(super) struct Connection {
    calls: mpsc::UnboundedSender<Call>,
    pub(super) notifications: blocking::Receiver<String>,
    task: tokio::task::AbortHandle,
}

impl Address {
    /// Unless the URL says otherwise, TLS is required of any server but this machine's. A
    /// certificate is always verified.
    fn config(&self) -> Result<(Config, MakeRustlsConnect)> {
        let url = self
            .url
            .replace("sslmode=verify-full", "sslmode=require")
            .replace("sslmode=verify-ca", "sslmode=require");
        let mut config: Config = url.parse().map_err(|error| Error::BadUrl(Box::new(error)))?;
        let is_local = |host: &Host| !matches!(host, Host::Tcp(name) if name != "localhost" && !name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()));
        if !url.contains("sslmode=") {
            config.ssl_mode(if config.get_hosts().iter().all(is_local) && self.ca_file.is_none() {
                SslMode::Disable
            } else {
                SslMode::Require
            });
        }
        self.password.iter().for_each(|password| _ = config.password(password));
        config.application_name("reveille");

        let mut roots = rustls::RootCertStore::empty();
        match &self.ca_file {
            None => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
            Some(path) => {
                let found = CertificateDer::pem_file_iter(path)
                    .map_err(std::io::Error::other)
                    .map_err(Error::in_file(path))?;
                roots.add_parsable_certificates(found.flatten());
            }
        }
        let tls = rustls::ClientConfig::builder_with_provider(Arc::new(
            rustls::crypto::aws_lc_rs::default_provider(),
        ))
        .with_safe_default_protocol_versions();
        let tls = tls
            .map_err(|error| Error::Database(error.into()))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok((config, MakeRustlsConnect::new(tls)))
    }
}

impl Connection {
    pub(super) fn open(address: &Address) -> Result<Self> {
        let ((config, tls), (calls, requests)) = (address.config()?, mpsc::unbounded_channel());
        let ((notify, notifications), (report, opened)) =
            (blocking::channel(), blocking::channel::<Result<()>>());
        let task = RUNTIME.spawn(async move {
            let (client, mut socket) = match config.connect(tls).await {
                Ok(pair) => pair,
                Err(error) => return drop(report.send(Err(error.into()))),
            };
            report.send(Ok(())).ok();
            let pump = async {
                while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await
                {
                    if let AsyncMessage::Notification(notification) = message {
                        notify.send(notification.payload().to_owned()).ok();
                    }
                }
            };
            select(std::pin::pin!(serve(client, requests)), std::pin::pin!(pump)).await;
        });
        let connection = Self { calls, notifications, task: task.abort_handle() };
        opened.recv_timeout(CONNECT_WITHIN).map_err(|_| Error::Silent)??;
        connection.call(vec![(SESSION.to_owned(), Vec::new())]).map(|_| connection)
    }

    pub(super) fn call(&self, statements: Vec<(String, Vec<Value>)>) -> Result<Vec<Row>> {
        let (answer, answered) = blocking::channel();
        self.calls.send(Call { statements, answer }).ok();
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
    while let Some(Call { statements, answer }) = calls.recv().await {
        answer.send(run(&client, &mut prepared, statements).await).ok();
    }
}

/// All are sent before any answer is awaited, so that a transaction costs few round trips.
async fn run(
    client: &Client,
    prepared: &mut HashMap<String, Statement>,
    statements: Vec<(String, Vec<Value>)>,
) -> Result<Vec<Row>> {
    let is_script = |sql: &str| sql.contains(';');
    for (sql, values) in statements.iter().filter(|(sql, _)| !is_script(sql)) {
        if !prepared.contains_key(sql) {
            let types: Vec<Type> = values
                .iter()
                .map(|value| if let Value::Integer(_) = value { Type::INT8 } else { Type::TEXT })
                .collect();
            prepared.insert(sql.clone(), client.prepare_typed(&translate(sql), &types).await?);
        }
    }
    let send = |(sql, values): (String, Vec<Value>)| match prepared.get(&sql) {
        None => Either::Left(async move { client.batch_execute(&sql).await.map(|()| Vec::new()) }),
        Some(statement) => Either::Right(async move {
            let values: Vec<Box<dyn ToSql + Send + Sync>> =
                values.into_iter().map(parameter).collect();
            client
                .query(statement, &values.iter().map(|value| &**value as _).collect::<Vec<_>>())
                .await
        }),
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

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error().cloned() else {
            return Self::Unreachable(error.into());
        };
        match *refusal.code() {
            SqlState::DISK_FULL => Self::Full,
            SqlState::INVALID_PASSWORD => Self::BadPassword(refusal.into()),
            SqlState::DATA_CORRUPTED | SqlState::INDEX_CORRUPTED => Self::Damaged(refusal.into()),
            _ => Self::Database(refusal.into()),
        }
    }
}
