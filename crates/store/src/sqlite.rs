//! The SQLite back end: one file in the state directory, with no set-up.

use std::path::Path;
use std::time::Duration;

use reveille_core::Timestamp;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, TransactionBehavior};

use crate::sql::{self, MIGRATIONS, Row, Session, Transaction, Value};
use crate::{Error, News, Read, Result, Store, Write};

#[derive(Debug)]
pub struct Sqlite(Connection);

impl Sqlite {
    /// Creates or upgrades the database as needed. Only the owner of the daemon's lock may do this.
    pub fn open(path: &Path) -> Result<Self> {
        let mut store = Self::connect(Connection::open(path)?)?;
        store.0.pragma_update(None, "journal_mode", "WAL")?;
        // In WAL mode, anything less can lose a commit to a power loss. macOS needs both.
        store.0.pragma_update(None, "synchronous", "FULL")?;
        store.0.pragma_update(None, "fullfsync", true)?;
        store.0.pragma_update(None, "journal_size_limit", 16 << 20)?;
        store.migrate()?;
        Ok(store)
    }

    /// For reading beside a daemon, or without one. `None` if nothing has ever been stored.
    pub fn open_existing(path: &Path) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        let store =
            Self::connect(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?)?;
        store.0.pragma_update(None, "query_only", true)?;
        Ok((store.format()? > 0).then_some(store))
    }

    pub fn in_memory() -> Result<Self> {
        let mut store = Self::connect(Connection::open_in_memory()?)?;
        store.migrate()?;
        Ok(store)
    }

    fn connect(connection: Connection) -> Result<Self> {
        connection.busy_timeout(Duration::from_secs(3))?;
        connection.set_prepared_statement_cache_capacity(128);
        // A partial index would otherwise make SQLite plan a statement again for each new value.
        connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        Ok(Self(connection))
    }

    fn format(&self) -> Result<u32> {
        sql::check_format(self.0.pragma_query_value(None, "user_version", |row| row.get(0))?)
    }

    fn migrate(&mut self) -> Result<()> {
        for (migration, format) in MIGRATIONS.iter().zip(1..).skip(self.format()? as usize) {
            let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", format)?;
            transaction.commit()?;
        }
        Ok(())
    }

    pub(crate) fn begin(&mut self, writing: bool) -> Result<Transaction<'_>> {
        let behaviour =
            if writing { TransactionBehavior::Immediate } else { TransactionBehavior::Deferred };
        Ok(Transaction::new(self.0.transaction_with_behavior(behaviour)?))
    }
}

impl Store for Sqlite {
    fn read(&mut self) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.begin(false)?))
    }

    fn write(&mut self) -> Result<Box<dyn Write + '_>> {
        Ok(Box::new(self.begin(true)?))
    }
}

impl Session for rusqlite::Transaction<'_> {
    fn query(&self, sql: &str, values: &[Value]) -> Result<Vec<Row>> {
        let mut statement = self.prepare_cached(sql)?;
        let width = statement.column_count();
        let read = |row: &rusqlite::Row, column| match row.get_ref(column)? {
            ValueRef::Text(_) => row.get(column).map(Value::Text),
            ValueRef::Null | ValueRef::Integer(_) | ValueRef::Real(_) | ValueRef::Blob(_) => {
                row.get(column).map(Value::Integer)
            }
        };
        let rows = statement.query_map(rusqlite::params_from_iter(values), |row| {
            (0..width).map(|column| read(row, column)).collect::<rusqlite::Result<_>>().map(Row)
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    fn claim_clause(&self) -> &'static str {
        ""
    }

    fn clock(&self) -> Option<Timestamp> {
        None
    }

    fn commit(self: Box<Self>, _: News) -> Result<()> {
        Ok((*self).commit()?)
    }
}

impl ToSql for Value {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Integer(number) => number.to_sql(target),
            Self::Text(text) => text.to_sql(target),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full,
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            Some(ErrorCode::SystemIoFailure) => Self::Other(format!("{error}; is the disk full?")),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Other(format!("a record cannot be read: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_commit_is_synced_to_a_write_ahead_log() {
        let dir = tempfile::tempdir().unwrap();
        let Sqlite(connection) = Sqlite::open(&dir.path().join("db")).unwrap();
        let sql = "SELECT journal_mode, synchronous FROM pragma_journal_mode, pragma_synchronous";
        let settings: (String, u8) = connection.query_row(sql, [], |row| row.try_into()).unwrap();
        assert_eq!(settings, ("wal".to_owned(), 2));
    }
}
