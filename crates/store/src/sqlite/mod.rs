//! The SQLite back end: one file in the state directory, with no set-up.

mod files;

use std::cell::OnceCell;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use files::Files;
use reveille_core::Timestamp;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, TransactionBehavior};

use crate::migration::{self, FORMAT, Schema};
use crate::sql::{Row, Session, Transaction, Value};
use crate::{Error, News, Read, Result, Store, Write};

const SCHEMA: Schema = [include_str!("../sql/schema-1.sql"), include_str!("schema-2.sql")];
/// `EMFILE`, on Linux and macOS alike.
const TOO_MANY_FILES: i32 = 24;

#[derive(Debug)]
pub struct Sqlite {
    connection: Connection,
    format: u32,
    files: Option<Files>,
    /// Set once its files have gone: to a copy of what it held, if one could be made.
    rescued: OnceCell<Option<PathBuf>>,
}

impl Sqlite {
    /// Creates or migrates the database as needed. Only the owner of the daemon's lock may do this.
    pub fn open(path: &Path) -> Result<Self> {
        let mut store = Self::connect(Connection::open(path)?)?;
        store.connection.pragma_update(None, "journal_mode", "WAL")?;
        // In WAL mode, anything less can lose a commit to a power loss. macOS needs both.
        store.connection.pragma_update(None, "synchronous", "FULL")?;
        store.connection.pragma_update(None, "fullfsync", true)?;
        // A checkpoint syncs twice while all workers wait, and copies much the same pages however seldom it comes.
        store.connection.pragma_update(None, "wal_autocheckpoint", 3500)?;
        store.connection.pragma_update(None, "journal_size_limit", 16 << 20)?;
        if store.format < FORMAT {
            migration::migrate(store.begin(true)?, &SCHEMA, path, |_| Ok(()))?;
        }
        store.format = stored_format(&store.connection)?;
        Ok(Self { files: Some(Files::at(path)), ..store })
    }

    /// For reading beside a daemon, or without one. `None` if nothing has ever been stored.
    pub fn open_existing(path: &Path) -> Result<Option<Self>> {
        if !Self::exists(path) {
            return Ok(None);
        }
        let store =
            Self::connect(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?)?;
        store.connection.pragma_update(None, "query_only", true)?;
        // Only the writer's copy would be known to be the last.
        let (files, rescued) = (Some(Files::at(path)), OnceCell::from(None));
        Ok((store.format > 0).then_some(Self { files, rescued, ..store }))
    }

    /// Whether there is a file that is not empty.
    pub fn exists(path: &Path) -> bool {
        path.metadata().is_ok_and(|file| file.len() > 0)
    }

    pub fn in_memory() -> Result<Self> {
        Self::connect(Connection::open_in_memory()?)?.with_format(FORMAT)
    }

    /// An empty store of any format, in one file with no write-ahead log.
    pub(crate) fn create(path: &Path, format: u32) -> Result<Self> {
        Self::connect(Connection::open(path)?)?.with_format(format)
    }

    /// Reads every page, and fails if one is damaged.
    pub fn check_pages(&self) -> Result<()> {
        let verdict: String =
            self.connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        let first_fault = verdict.lines().last().unwrap_or_default();
        if verdict == "ok" { Ok(()) } else { Err(Error::Damaged(first_fault.into())) }
    }

    /// Fails if its files have been deleted, emptied or replaced. It reads none of them.
    pub fn check_in_place(&self) -> Result<()> {
        let Some(Files { path, .. }) = self.files.as_ref().filter(|files| !files.are_in_place())
        else {
            return Ok(());
        };
        let rescued = self.rescued.get_or_init(|| self.rescue(path)).clone();
        Err(Error::Lost { path: path.clone(), rescued })
    }

    /// A deleted file can still be read by a connection that has it open.
    fn rescue(&self, path: &Path) -> Option<PathBuf> {
        let second = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let copy = path.with_file_name(format!("rescued-{second}.db"));
        File::options().write(true).create_new(true).mode(0o600).open(&copy).ok()?;
        let copied = self.connection.execute("VACUUM INTO ?", [copy.to_str()]);
        if copied.is_ok() && Self::open_existing(&copy).is_ok_and(|store| store.is_some()) {
            return Some(copy);
        }
        std::fs::remove_file(copy).ok();
        None
    }

    fn connect(connection: Connection) -> Result<Self> {
        connection.busy_timeout(Duration::from_secs(3))?;
        connection.set_prepared_statement_cache_capacity(128);
        // A partial index would otherwise make SQLite plan a statement again for each new value.
        connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        let format = stored_format(&connection)?;
        Ok(Self { connection, format, files: None, rescued: OnceCell::new() })
    }

    fn with_format(mut self, format: u32) -> Result<Self> {
        migration::apply(self.begin(true)?, &SCHEMA[..format as usize])?;
        Ok(Self { format, ..self })
    }

    pub(crate) fn begin(&mut self, writing: bool) -> Result<Transaction<'_>> {
        self.check_in_place()?;
        let behaviour =
            if writing { TransactionBehavior::Immediate } else { TransactionBehavior::Deferred };
        Ok(Transaction::new(self.connection.transaction_with_behavior(behaviour)?, self.format))
    }
}

fn stored_format(connection: &Connection) -> Result<u32> {
    migration::check_format(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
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
        // Only a damaged record holds bytes that are not text, and it must not fail the whole query.
        let read = |row: &rusqlite::Row, column| {
            Ok(match row.get_ref(column)? {
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                    Value::Text(Some(String::from_utf8_lossy(bytes).into_owned()))
                }
                ValueRef::Integer(number) => Value::Integer(Some(number)),
                ValueRef::Null | ValueRef::Real(_) => Value::Integer(None),
            })
        };
        let rows = statement.query_map(rusqlite::params_from_iter(values), |row| {
            (0..width).map(|column| read(row, column)).collect::<rusqlite::Result<_>>().map(Row)
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    fn run_script(&self, sql: &str) -> Result<()> {
        Ok(self.execute_batch(sql)?)
    }

    fn set_format(&self, format: u32) -> Result<()> {
        Ok(self.pragma_update(None, "user_version", format)?)
    }

    fn like(&self) -> &'static str {
        "LIKE"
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
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Damaged(error.into())
            }
            Some(ErrorCode::SystemIoFailure) => Self::Disk(error.into()),
            // SQLite does not say why it cannot open a file, so the system is asked for another.
            Some(ErrorCode::CannotOpen) => match File::open("/dev/null") {
                Err(cause) if cause.raw_os_error() == Some(TOO_MANY_FILES) => {
                    Self::TooManyFiles(cause)
                }
                Err(_) | Ok(_) => Self::Database(error.into()),
            },
            _ => Self::Database(error.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_commit_is_synced_to_a_write_ahead_log() {
        let dir = tempfile::tempdir().unwrap();
        let Sqlite { connection, .. } = Sqlite::open(&dir.path().join("db")).unwrap();
        let sql = "SELECT journal_mode, synchronous FROM pragma_journal_mode, pragma_synchronous";
        let settings: (String, u8) = connection.query_row(sql, [], |row| row.try_into()).unwrap();
        assert_eq!(settings, ("wal".to_owned(), 2));
    }
}
