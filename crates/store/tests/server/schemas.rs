//! Sharing a database with a user's own tables, and with other fleets.

use super::add;
use crate::{Backend, conformance};

#[test]
fn a_new_store_keeps_clear_of_the_users_tables_and_of_other_stores() {
    let backend = Backend::new();
    let url = backend.server.url();
    backend.run(
        "CREATE TABLE tasks (title TEXT); INSERT INTO tasks VALUES ('mine');
         CREATE TABLE format (format TEXT, size INT); INSERT INTO format VALUES ('A4', 4);
         CREATE SCHEMA \"Second; fleet\"; CREATE USER guest PASSWORD 'made-up'",
    );
    let guest = url.replace("tester", "guest");
    let refusal = backend.open_at(&guest).err().unwrap().to_string();
    assert!(refusal.contains("CREATE SCHEMA reveille AUTHORIZATION"), "{refusal}");
    backend.run("CREATE SCHEMA reveille AUTHORIZATION guest");

    assert_eq!([(); 2].map(|()| add(&mut backend.open_at(&guest).unwrap())), [1, 2]);

    let second = format!("{url}?options=-csearch_path=%22Second;%5C%20fleet%22");
    assert_eq!(add(&mut backend.open_at(&second).unwrap()), 1);
    let all = "TABLE public.tasks; TABLE public.format; SELECT count(*) FROM reveille.tasks";
    assert_eq!(backend.server.sql(all), "mine\nA4|4\n2");
    let nowhere = backend.open_at(&format!("{url}?options=-csearch_path=typo")).err().unwrap();
    assert!(nowhere.to_string().contains("no schema in its search_path"), "{nowhere}");
}

#[test]
fn a_store_of_the_first_release_stays_where_it_is() {
    let backend = Backend::new();
    backend.run(&conformance::first_format());
    let count = || backend.server.sql("SELECT count(*) FROM public.tasks").parse::<u64>().unwrap();
    let before = count();

    add(&mut backend.open().unwrap());

    assert_eq!(count(), before + 1);
    assert_eq!(backend.server.sql("SELECT to_regnamespace('reveille') IS NULL"), "t");
}
