//! The PostgreSQL back end, which many hosts share.
//!
//! Each writing transaction begins by taking one advisory lock. Gates, budgets and the landing lane
//! then need no locking of their own, and events are numbered in the order of their commits.

mod address;
mod certificate;
mod connection;
mod listener;
mod namespace;

use std::cell::RefCell;
use std::path::Path;

pub use address::Address;
use connection::Connection;
use namespace::Namespace;
use reveille_core::Timestamp;

use crate::migration::{self, Schema};
use crate::sql::{Row, Session, Transaction, Value};
use crate::{Error, News, Read, Result, Store, Write};

const SCHEMA: Schema = [include_str!("schema-1.sql"), include_str!("schema-2.sql")];
const APPLICATION: &str = "reveille";
/// They last for one transaction, so that a pooler passes none of them on.
const SETTINGS: &str = "SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL synchronous_commit = on; \
    SET LOCAL enable_seqscan = off; SET LOCAL jit = off;";
/// The number spells "reveille".
const LOCK: &str = "SELECT pg_advisory_xact_lock(8243124870904048741);";
const FORMAT_AND_TIME: &str =
    "SELECT format, CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT) FROM format";
/// Statements whose results are not needed wait for the next that is, up to this many.
const UNSENT: usize = 200;

pub struct Postgres {
    address: Address,
    /// Made when it is needed, and dropped at any failure.
    connection: Option<Connection>,
    /// The schema in which that connection found the tables.
    namespace: String,
    /// Tells its own news from others'.
    sender: String,
}

struct Open<'a> {
    connection: RefCell<&'a mut Option<Connection>>,
    unsent: RefCell<Vec<(String, Vec<Value>)>>,
    sender: &'a str,
    began: Timestamp,
    finished: bool,
}

impl Postgres {
    /// Creates or migrates the tables as needed, which several daemons may do at once. A migration
    /// goes ahead only if `allow` says so, and names its backup after the file `beside`.
    pub fn open(
        address: Address,
        sender: &str,
        beside: &Path,
        allow: impl FnOnce(&dyn Read) -> Result<()>,
    ) -> Result<Self> {
        let connection = Connection::open(&address)?;
        connection.run(&format!("BEGIN; {SETTINGS} {LOCK}"))?;
        let namespace = Namespace::find(&connection)?;
        namespace.claim(&connection)?;
        connection.run("COMMIT;")?;
        let (connection, namespace) = (Some(connection), namespace.name);
        let mut store = Self { address, connection, namespace, sender: sender.to_owned() };
        migration::migrate(store.begin(true)?, &SCHEMA, beside, allow)?;
        Ok(store)
    }

    /// For reading. It connects at its first use.
    pub fn at(address: Address) -> Self {
        Self { address, connection: None, namespace: String::new(), sender: String::new() }
    }

    pub(crate) fn begin(&mut self, writing: bool) -> Result<Transaction<'_>> {
        let opening = |namespace: &str| {
            let (kind, lock) = if writing {
                ("", LOCK)
            } else {
                ("ISOLATION LEVEL REPEATABLE READ READ ONLY", "")
            };
            let begin =
                format!("BEGIN {kind}; {SETTINGS} SET LOCAL search_path = {namespace}; {lock}");
            vec![(begin, Vec::new()), (FORMAT_AND_TIME.to_owned(), Vec::new())]
        };
        // A connection that was kept may be to a server that has since restarted.
        let kept = self.connection.take();
        let kept = kept.and_then(|kept| Some((kept.call(opening(&self.namespace)).ok()?, kept)));
        let (rows, connection) = match kept {
            Some(opened) => opened,
            None => {
                let new = Connection::open(&self.address)?;
                self.namespace = Namespace::find(&new)?.name;
                (new.call(opening(&self.namespace))?, new)
            }
        };
        let row = rows.into_iter().next().unwrap_or(Row(Vec::new()));
        let format = row.number(0).map_or(0, |found| found.try_into().unwrap_or(u32::MAX));
        migration::check_format(format)?;
        self.connection = Some(connection);
        let open = Open {
            connection: RefCell::new(&mut self.connection),
            unsent: RefCell::default(),
            sender: &self.sender,
            began: row.time(1),
            finished: false,
        };
        Ok(Transaction::new(open, format))
    }

    /// Passes on the news of others' commits until `hear` returns false. Whatever came while there
    /// was no connection is made up for by urgent news when there is one again.
    pub fn listen(address: &Address, sender: &str, hear: impl FnMut(News) -> bool) {
        listener::listen(address, sender, hear);
    }
}

impl Store for Postgres {
    fn read(&mut self) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.begin(false)?))
    }

    fn write(&mut self) -> Result<Box<dyn Write + '_>> {
        Ok(Box::new(self.begin(true)?))
    }
}

impl Session for Open<'_> {
    fn query(&self, sql: &str, values: &[Value]) -> Result<Vec<Row>> {
        let (mut statements, mut connection) = (self.unsent.take(), self.connection.borrow_mut());
        statements.push((sql.to_owned(), values.to_vec()));
        let open = connection
            .as_ref()
            .ok_or_else(|| Error::Unreachable("the connection was lost".into()))?;
        open.call(statements).inspect_err(|_| **connection = None)
    }

    fn execute(&self, sql: &str, values: &[Value]) -> Result<()> {
        if self.unsent.borrow().len() >= UNSENT {
            return self.query(sql, values).map(drop);
        }
        self.unsent.borrow_mut().push((sql.to_owned(), values.to_vec()));
        Ok(())
    }

    fn run_script(&self, sql: &str) -> Result<()> {
        self.query(sql, &[]).map(drop)
    }

    fn set_format(&self, format: u32) -> Result<()> {
        self.run_script(&format!("DELETE FROM format; INSERT INTO format VALUES ({format})"))
    }

    fn like(&self) -> &'static str {
        "ILIKE"
    }

    fn claim_clause(&self) -> &'static str {
        "FOR UPDATE SKIP LOCKED"
    }

    fn clock(&self) -> Option<Timestamp> {
        Some(self.began)
    }

    fn commit(mut self: Box<Self>, news: News) -> Result<()> {
        if news != News::None {
            let payload = format!(
                "{} {}",
                if news == News::Urgent { "urgent" } else { "visible" },
                self.sender
            );
            self.execute("SELECT pg_notify('reveille', ?)", &[payload.into()])?;
        }
        self.finished = true;
        self.query("COMMIT;", &[]).map(drop)
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        if !self.finished {
            self.unsent.take();
            self.query("ROLLBACK;", &[]).ok();
        }
    }
}
