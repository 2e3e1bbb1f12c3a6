//! The PostgreSQL back end, on a real server.
#![allow(clippy::unwrap_used)]

mod conformance;
mod server;

use std::path::PathBuf;

use reveille_store::{Address, Error, FORMAT, Postgres, Result, Store, backup_path};

struct Backend {
    server: reveille_testkit::Postgres,
    dir: tempfile::TempDir,
}

impl Backend {
    const NAME: &str = "postgres";

    fn new() -> Self {
        Self { server: reveille_testkit::Postgres::start(), dir: tempfile::tempdir().unwrap() }
    }

    /// What a migration's backup is named after.
    fn file(&self) -> PathBuf {
        self.dir.path().join("reveille.db")
    }

    fn address(&self) -> Address {
        let password = Some(reveille_testkit::Postgres::PASSWORD.to_owned());
        Address { url: self.server.url(), password, ..Address::default() }
    }

    fn open(&self) -> Result<Postgres> {
        Postgres::open(self.address(), "test", &self.file(), |_| Ok(()))
    }

    fn open_to_read(&self) -> Postgres {
        Postgres::at(self.address())
    }

    fn run(&self, statements: &str) {
        self.server.sql(statements);
    }
}

#[test]
fn daemons_can_make_the_tables_together_and_a_newer_format_is_refused() {
    let backend = Backend::new();
    let mut stores = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| backend.open()))
            .map(|thread| thread.join().unwrap().unwrap())
    });
    backend.run("UPDATE format SET format = 99");
    assert!(matches!(backend.open(), Err(Error::TooNew { found: 99, known: FORMAT })));
    assert!(matches!(stores[0].write(), Err(Error::TooNew { .. })));
}

#[test]
fn a_migration_that_is_not_allowed_does_nothing() {
    let backend = Backend::new();
    backend.run(&conformance::first_format());

    let opened = Postgres::open(backend.address(), "test", &backend.file(), |_| Err(Error::Locked));

    assert!(matches!(opened, Err(Error::Locked)) && !backup_path(&backend.file(), 1).exists());
    assert_eq!(backend.open_to_read().read().unwrap().format(), 1);
}

#[test]
fn a_new_store_has_the_same_tables_as_one_that_was_migrated() {
    const TABLES: &str = "SELECT table_name, column_name, data_type, is_nullable, collation_name FROM information_schema.columns
        WHERE table_schema = 'SCHEMA' ORDER BY 1, ordinal_position; SELECT replace(indexdef, 'SCHEMA.', '') FROM pg_indexes WHERE schemaname = 'SCHEMA' ORDER BY 1";
    let (new, migrated) = (Backend::new(), Backend::new());
    migrated.run(&conformance::first_format());
    let [new, migrated] = [(new, "reveille"), (migrated, "public")].map(|(backend, schema)| {
        backend.open().map(|_| backend.server.sql(&TABLES.replace("SCHEMA", schema))).unwrap()
    });
    assert!(new.contains("waits|unfinished|bigint"));
    assert_eq!(new, migrated);
}
