//! Which of the database's schemas holds the tables.
//!
//! A new store gets the schema `reveille`, unless the URL sets a `search_path`. One that release
//! 0.1.0 made stays where it is, since that release may be reading it.

use super::connection::Connection;
use crate::sql::Row;
use crate::{Error, Result};

/// The schema of a store that exists, and then the one that a new store would get.
///
/// A store is known by its table `format`, which has one column of the same name. If two are in
/// sight, the older is the one that this fleet has been using.
const FIND: &str = "
    WITH url AS (SELECT source = 'client' AS has_path FROM pg_settings WHERE name = 'search_path')
    SELECT (
        SELECT quote_ident(nspname) FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE relname = 'format' AND relkind = 'r' AND relnatts = 1
            AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = pg_class.oid AND attname = 'format')
            AND (nspname = ANY (current_schemas(false)) OR nspname = 'reveille' AND NOT has_path)
        ORDER BY pg_class.oid LIMIT 1
    ), CASE WHEN has_path THEN quote_ident(current_schema()) ELSE 'reveille' END FROM url";

/// `IF NOT EXISTS` would need the right to make a schema, even if there is one.
const MAKE_OWN: &str = "DO $$ BEGIN
    IF to_regnamespace('reveille') IS NULL THEN CREATE SCHEMA reveille; END IF;
END $$;";

/// Release 0.1.0 would not see our schema, and would start a second fleet beside it. Through this
/// view it finds a format that it refuses. If the view cannot be made, nor could its tables.
const KEEP_OUT_FIRST_RELEASE: &str = "DO $$ BEGIN
    CREATE VIEW format AS SELECT format FROM reveille.format;
    COMMENT ON VIEW format IS 'Keeps Reveille 0.1.0 from starting a second fleet here. Drop it if you need the name.';
EXCEPTION WHEN duplicate_table OR duplicate_object OR insufficient_privilege OR invalid_schema_name THEN NULL;
END $$;";

const OWN: &str = "reveille";

/// Its name, quoted for a statement.
pub(super) struct Namespace {
    pub(super) name: String,
    has_store: bool,
}

impl Namespace {
    pub(super) fn find(connection: &Connection) -> Result<Self> {
        let row = connection.run(FIND)?.pop().unwrap_or(Row(Vec::new()));
        match (row.text(0), row.text(1)) {
            ("", "") => Err(Error::BadUrl(
                "no schema in its search_path exists; create one, or leave search_path out".into(),
            )),
            ("", new) => Ok(Self { name: new.to_owned(), has_store: false }),
            (found, _) => Ok(Self { name: found.to_owned(), has_store: true }),
        }
    }

    /// Makes room for a store, unless there is one. The caller has the writers' lock.
    pub(super) fn claim(&self, connection: &Connection) -> Result<()> {
        if self.has_store {
            return Ok(());
        }
        let format = format!("CREATE TABLE {}.format (format BIGINT NOT NULL);", self.name);
        let script = match self.name.as_str() {
            OWN => [MAKE_OWN, &format, KEEP_OUT_FIRST_RELEASE].concat(),
            _ => format,
        };
        connection.run(&script).map(drop).map_err(|error| match error {
            Error::Database(source) => Error::NoSchema { name: self.name.clone(), source },
            error => error,
        })
    }
}
