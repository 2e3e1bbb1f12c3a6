//! The SQLite back end.
#![allow(clippy::unwrap_used)]

mod conformance;

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use reveille_store::{Error, News, Result, Sqlite, Store};

struct Backend(tempfile::TempDir);

impl Backend {
    const NAME: &str = "sqlite";

    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn file(&self) -> PathBuf {
        self.0.path().join("reveille.db")
    }

    fn open(&self) -> Result<Sqlite> {
        Sqlite::open(&self.file())
    }

    fn open_to_read(&self) -> Sqlite {
        Sqlite::open_existing(&self.file()).unwrap().unwrap()
    }

    fn run(&self, statements: &str) {
        rusqlite::Connection::open(self.file()).unwrap().execute_batch(statements).unwrap();
    }
}

#[test]
fn a_store_whose_files_have_gone_takes_no_write_and_rescues_what_it_held() {
    for name in ["reveille.db", "reveille.db-wal"] {
        let backend = Backend::new();
        let mut store = backend.open().unwrap();
        let mut write = store.write().unwrap();
        write.set_fact("name", "acknowledged").and_then(|()| write.commit(News::None)).unwrap();

        fs::remove_file(backend.0.path().join(name)).unwrap();

        let Err(Error::Lost { rescued, .. }) = store.write() else {
            panic!("{name} was not missed")
        };
        let mut copy = Sqlite::open(&rescued.unwrap()).unwrap();
        assert_eq!(copy.read().unwrap().fact("name").unwrap().unwrap(), "acknowledged");
    }
}

#[test]
fn a_store_that_is_emptied_or_replaced_takes_no_write() {
    let empty = |backend: &Backend| fs::write(backend.file(), "").unwrap();
    let replace = |backend: &Backend| {
        let other = backend.0.path().join("other");
        drop(Sqlite::open(&other).unwrap());
        fs::rename(other, backend.file()).unwrap();
    };
    for mishap in [empty, replace] {
        let backend = Backend::new();
        let mut store = backend.open().unwrap();
        mishap(&backend);
        assert!(matches!(store.write(), Err(Error::Lost { .. })));
    }
}

#[test]
fn pages_that_are_zeroed_are_named_as_damage() {
    let backend = Backend::new();
    backend.run(&conformance::first_format());
    backend.open_to_read().check_pages().unwrap();
    let file = fs::File::options().write(true).open(backend.file()).unwrap();
    file.write_all_at(&[0; 20 * 4096], 10 * 4096).unwrap();

    let found =
        Sqlite::open_existing(&backend.file()).and_then(|store| store.unwrap().check_pages());

    assert!(matches!(found, Err(Error::Damaged(_))), "{found:?}");
}
