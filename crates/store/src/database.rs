//! A store of either kind, and copying one into another.

use crate::sql::{Row, Transaction, Value};
use crate::{Error, News, Postgres, Read, Result, Sqlite, Store, Write};

/// Each table, its key, and the type of each of its columns: `i` for an integer and `t` for text.
const TABLES: [(&str, &[&str], &str); 11] = [
    ("facts", &["name"], "tt"),
    ("replies", &["seq"], "itt"),
    ("texts", &["id"], "itt"),
    ("tasks", &["id"], "ittitiiiit"),
    ("dependencies", &["needs", "task"], "ii"),
    ("counts", &["queue", "state"], "tti"),
    ("workers", &["name"], "ttt"),
    ("accounts", &["name"], "tt"),
    ("events", &["seq"], "iittit"),
    ("transcripts", &["worker", "seq"], "tiiit"),
    ("tallies", &["at", "name"], "iti"),
];

/// Either back end.
pub enum Database {
    Sqlite(Sqlite),
    Postgres(Box<Postgres>),
}

impl Database {
    /// Copies all of it, as it is at one moment, into a store that is empty. `adapt` runs on the
    /// copy before that is committed.
    pub fn copy_to(
        &mut self,
        target: &mut Self,
        adapt: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let mut copy = target.begin(true)?;
        self.begin(false)?.copy_to(&copy)?;
        adapt(&mut copy)?;
        Box::new(copy).commit(News::None)
    }

    fn begin(&mut self, writing: bool) -> Result<Transaction<'_>> {
        match self {
            Self::Sqlite(store) => store.begin(writing),
            Self::Postgres(store) => store.begin(writing),
        }
    }
}

impl Store for Database {
    fn read(&mut self) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.begin(false)?))
    }

    fn write(&mut self) -> Result<Box<dyn Write + '_>> {
        Ok(Box::new(self.begin(true)?))
    }
}

impl Transaction<'_> {
    /// Copies every row into an empty store.
    fn copy_to(&self, target: &Transaction) -> Result<()> {
        const PAGE: usize = 200;
        for (table, key, types) in TABLES {
            if !target.session.query(&format!("SELECT 1 FROM {table} LIMIT 1"), &[])?.is_empty() {
                return Err(Error::Other(
                    "it holds a fleet already; copy into an empty database".to_owned(),
                ));
            }

            let (order, marks) = (key.join(", "), |count| vec!["?"; count].join(", "));
            let mut last: Vec<Value> = Vec::new();
            loop {
                let after = if last.is_empty() {
                    String::new()
                } else {
                    format!("WHERE ({order}) > ({})", marks(key.len()))
                };
                let rows = self.session.query(
                    &format!("SELECT * FROM {table} {after} ORDER BY {order} LIMIT {PAGE}"),
                    &last,
                )?;
                let Some(end) = rows.last() else { break };
                last = end.0[..key.len()].to_vec();
                for Row(values) in rows {
                    let typed = values.into_iter().zip(types.chars()).map(|pair| match pair {
                        (Value::Integer(None), 't') => Value::Text(None),
                        (value, _) => value,
                    });
                    target.session.execute(
                        &format!("INSERT INTO {table} VALUES ({})", marks(types.len())),
                        &typed.collect::<Vec<_>>(),
                    )?;
                }
            }
        }
        Ok(())
    }
}
