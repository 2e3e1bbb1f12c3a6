//! What a real server and its surroundings ask of the PostgreSQL back end.

mod pooler;
mod schemas;
mod tls;

use reveille_core::task::{Dependencies, Terms};
use reveille_core::{Log, Task, Timestamp};
use reveille_store::{Address, News, Postgres, Result, Store};

use crate::Backend;

impl Backend {
    fn open_at(&self, url: &str) -> Result<Postgres> {
        let address = Address { url: url.to_owned(), ..self.address() };
        Postgres::open(address, "test", &self.file(), |_| Ok(()))
    }
}

/// Returns the number of the task.
fn add(store: &mut Postgres) -> u64 {
    let mut write = store.write().unwrap();
    let id = write.new_task("text", None, &[]).unwrap();
    let mut log = Log::at(Timestamp::from_millis(1000));
    write.save_task(&Task::add(id, Terms::default(), Dependencies::Pending, &mut log)).unwrap();
    write.commit(News::Urgent).unwrap();
    id.0
}
