//! Copying every row of one store into another, as it is at one moment.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::sql::{Row, Transaction, Value};
use crate::{Error, News, Read, Result, Sqlite, Write};

const PAGE: usize = 200;

struct Table {
    name: &'static str,
    /// The first format that has it.
    since: u32,
    /// Its first columns.
    key: &'static [&'static str],
    /// The type of each column: `i` for an integer and `t` for text.
    types: &'static str,
}

const TABLES: [Table; 16] = [
    Table { name: "facts", since: 1, key: &["name"], types: "tt" },
    Table { name: "replies", since: 1, key: &["seq"], types: "itt" },
    Table { name: "texts", since: 1, key: &["id"], types: "itt" },
    Table { name: "tasks", since: 1, key: &["id"], types: "ittitiiiit" },
    Table { name: "dependencies", since: 1, key: &["needs", "task"], types: "ii" },
    Table { name: "counts", since: 1, key: &["queue", "state"], types: "tti" },
    Table { name: "workers", since: 1, key: &["name"], types: "ttt" },
    Table { name: "accounts", since: 1, key: &["name"], types: "tt" },
    Table { name: "events", since: 1, key: &["seq"], types: "iittit" },
    Table { name: "transcripts", since: 1, key: &["worker", "seq"], types: "tiiit" },
    Table { name: "tallies", since: 1, key: &["at", "name"], types: "iti" },
    Table { name: "waits", since: 2, key: &["task"], types: "iii" },
    Table { name: "skipped_ids", since: 2, key: &["up_to"], types: "i" },
    Table { name: "set_aside", since: 2, key: &["seq"], types: "iittt" },
    Table { name: "checks", since: 2, key: &["seq"], types: "iitt" },
    Table { name: "concerns", since: 2, key: &["task", "kind"], types: "it" },
];

/// Writes a SQLite file of the source's own format. It is whole and on disk before it has its name.
/// `adapt` runs on the copy before that is committed.
pub(crate) fn to_file(
    source: &Transaction,
    path: &Path,
    adapt: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let draft = path.with_added_extension("partial");
    let write = || {
        // A draft that a kill has left is emptied, and SQLite then ignores that draft's journal.
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        options.open(&draft).map_err(Error::in_file(path))?;
        let mut file = Sqlite::create(&draft, source.format())?;
        to_store(source, file.begin(true)?, adapt)?;
        fs::rename(&draft, path).map_err(Error::in_file(path))?;
        let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
        File::open(dir).and_then(|dir| dir.sync_all()).map_err(Error::in_file(dir))
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// The target must be empty, and of the source's format.
pub(crate) fn to_store(
    source: &Transaction,
    mut target: Transaction,
    adapt: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    for table in TABLES.iter().filter(|table| table.since <= source.format()) {
        copy_table(table, source, &target)?;
    }
    adapt(&mut target)?;
    Box::new(target).commit(News::None)
}

fn copy_table(table: &Table, source: &Transaction, target: &Transaction) -> Result<()> {
    let Table { name, key, types, .. } = table;
    if !target.session.query(&format!("SELECT 1 FROM {name} LIMIT 1"), &[])?.is_empty() {
        return Err(Error::NotEmpty);
    }
    let (order, marks) = (key.join(", "), |count| vec!["?"; count].join(", "));
    let insert = format!("INSERT INTO {name} VALUES ({})", marks(types.len()));
    let (mut after, mut last) = (String::new(), Vec::new());
    loop {
        let select = format!("SELECT * FROM {name} {after} ORDER BY {order} LIMIT {PAGE}");
        let rows = source.session.query(&select, &last)?;
        let Some(end) = rows.last() else { return Ok(()) };
        (after, last) =
            (format!("WHERE ({order}) > ({})", marks(key.len())), end.0[..key.len()].to_vec());
        for Row(values) in rows {
            let typed = values.into_iter().zip(types.chars()).map(|pair| match pair {
                (Value::Integer(None), 't') => Value::Text(None),
                (value, _) => value,
            });
            target.session.execute(&insert, &typed.collect::<Vec<_>>())?;
        }
    }
}
