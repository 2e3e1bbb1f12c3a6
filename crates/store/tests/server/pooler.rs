//! Behind a real PgBouncer.

use std::path::Path;
use std::sync::mpsc;

use reveille_store::{Address, News, Postgres, Store};
use reveille_testkit::{PATIENCE, Pooler, until};

use super::add;
use crate::Backend;

const SESSION: &str = "SELECT pg_backend_pid() || ' ' || concat_ws(',',
    (SELECT string_agg(name, ',') FROM pg_settings WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding')),
    (SELECT string_agg(name, ',') FROM pg_prepared_statements),
    (SELECT string_agg(name, ',') FROM pg_listening_channels() AS name),
    (SELECT string_agg(mode, ',') FROM pg_locks WHERE locktype = 'advisory'), 'clean');";

#[test]
fn hosts_share_a_pool_of_transactions_hear_each_other_and_leave_nothing_in_its_sessions() {
    let backend = Backend::new();
    let pooler = Pooler::before(&backend.server, "transaction");
    let mut stores = [(); 3].map(|()| backend.open_at(&pooler.url()).unwrap());
    let (address, (tell, heard)) =
        (Address { url: pooler.url(), ..backend.address() }, mpsc::channel());
    std::thread::spawn(move || Postgres::listen(&address, "other", |news| tell.send(news).is_ok()));
    assert_eq!(heard.recv_timeout(PATIENCE), Ok(News::Urgent), "it has connected");

    // Two transactions at once make the pooler open both its sessions.
    let [first, second, _] = &mut stores;
    drop((first.read().unwrap(), second.read().unwrap()));
    let ids: Vec<u64> = (0..9).map(|turn| add(&mut stores[turn % 3])).collect();

    assert_eq!(ids, Vec::from_iter(1..=9));
    assert_eq!(heard.recv_timeout(PATIENCE), Ok(News::Urgent));
    let mut seen = std::collections::BTreeSet::new();
    until("another client has had both sessions", || {
        let session = backend.server.psql(&pooler.url(), Path::new("/"), SESSION).unwrap();
        let (process, state) = session.split_once(' ').unwrap();
        assert_eq!(state, "clean");
        seen.insert(process.to_owned());
        seen.len() == 2
    });

    let by_statement = Pooler::before(&backend.server, "statement");
    let refusal = backend.open_at(&by_statement.url()).err().unwrap().to_string();
    assert!(refusal.contains("set its pool_mode to transaction"), "{refusal}");
}

#[test]
fn with_no_pooler_news_is_pushed_and_not_polled_for() {
    let backend = Backend::new();
    let address = backend.address();
    std::thread::spawn(move || Postgres::listen(&address, "test", |_| true));
    let listeners = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'";
    until("it listens", || backend.server.sql(listeners) == "1");
}
