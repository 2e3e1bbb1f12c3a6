//! What every back end must do. Each test sees its store only through the traits.
#![allow(clippy::unwrap_used)]

use reveille_core::task::{Dependencies, Terms};
use reveille_core::transcript::{Line, Speaker};
use reveille_core::{Kind, Log, QueueName, Task, TaskId, TaskState, Timestamp, WorkerName};
use reveille_store::{
    Address, Error, EventFilter, News, Page, Postgres, Sqlite, Store, TRANSCRIPT_LINES, Write,
};

/// Runs `test` on each back end. The function that it is given opens the same store again.
fn on_each(test: impl Fn(&dyn Fn() -> Box<dyn Store + Send>)) {
    let dir = tempfile::tempdir().unwrap();
    test(&|| Box::new(Sqlite::open(&dir.path().join("db")).unwrap()));
    let server = reveille_testkit::Postgres::start();
    test(&|| Box::new(Postgres::open(address(&server), "test").unwrap()));
}

fn address(server: &reveille_testkit::Postgres) -> Address {
    Address {
        url: server.url(),
        password: Some(reveille_testkit::Postgres::PASSWORD.to_owned()),
        ca_file: None,
    }
}

fn log() -> Log {
    Log::at(Timestamp::from_millis(1000))
}

fn add(write: &mut dyn Write, text: &str, terms: Terms) -> Task {
    let id = write.new_task(text, Some(text), &terms.after).unwrap();
    let task = Task::add(id, terms, Dependencies::Pending, &mut log());
    write.save_task(&task, None).unwrap();
    task
}

#[test]
fn a_commit_is_kept_and_anything_less_is_undone() {
    on_each(|open| {
        let mut store = open();
        let mut write = store.write().unwrap();
        let kept = add(&mut *write, "nul\0 and é\u{1}0", Terms::default());
        write.commit(News::None).unwrap();
        add(&mut *store.write().unwrap(), "dropped", Terms::default());

        let mut reopened = open();
        let read = reopened.read().unwrap();
        assert_eq!(read.task_text(kept.id, usize::MAX).unwrap(), "nul\0 and é\u{1}0");
        assert_eq!(read.task_text(kept.id, 5).unwrap(), "nul\0 ");
        assert_eq!(read.task_with_key("dropped").unwrap(), None);
        assert_eq!(read.tasks(None, TaskId(0), 9).unwrap(), [kept]);
    });
}

#[test]
fn a_reader_neither_sees_nor_waits_for_a_write_under_way() {
    on_each(|open| {
        let (mut writer, mut reader) = (open(), open());
        let mut write = writer.write().unwrap();
        write.set_fact("name", "new").unwrap();
        assert_eq!(reader.read().unwrap().fact("name").unwrap(), None);
        write.commit(News::None).unwrap();
        assert_eq!(reader.read().unwrap().fact("name").unwrap().as_deref(), Some("new"));
    });
}

#[test]
fn the_next_task_is_the_most_urgent_and_then_the_oldest_that_the_worker_may_take() {
    on_each(|open| {
        let (mut store, queue, worker) = (open(), QueueName::default(), WorkerName::from("w"));
        let mut write = store.write().unwrap();
        let at = |priority| Terms { priority, ..Terms::default() };
        let low = add(&mut *write, "low", at(0));
        let mut high = add(&mut *write, "high", at(1));
        let later = add(&mut *write, "later", at(1));
        let pinned = add(&mut *write, "pinned", Terms { pinned_to: Some(worker.clone()), ..at(9) });
        let blocked = add(&mut *write, "blocked", Terms { after: vec![low.id], ..at(9) });
        add(&mut *write, "elsewhere", Terms { queue: "other".into(), ..at(9) });

        assert_eq!(write.next_task(&queue, None).unwrap().as_ref(), Some(&high));
        assert_eq!(write.next_task(&queue, Some(&worker)).unwrap(), Some(pinned));
        assert_eq!(write.dependents(low.id).unwrap(), [blocked.id]);
        assert_eq!(write.reserved_for(&worker).unwrap(), []);
        assert_eq!(write.awaited_workers().unwrap(), [worker]);
        high.cancel(&mut log()).unwrap();
        write.save_task(&high, Some(TaskState::Queued)).unwrap();
        assert_eq!(write.next_task(&queue, None).unwrap(), Some(later));
        let counts = [(TaskState::Blocked, 1), (TaskState::Queued, 3), (TaskState::Cancelled, 1)];
        assert_eq!(write.counts().unwrap()[&queue], counts.into());
        write.commit(News::None).unwrap();
        assert_eq!(store.read().unwrap().counts().unwrap()[&queue], counts.into());
    });
}

#[test]
fn events_are_numbered_in_order_and_can_be_paged_and_filtered() {
    on_each(|open| {
        let (mut store, mut log) = (open(), log());
        let mut write = store.write().unwrap();
        for (kind, task) in [(Kind::Post, 1), (Kind::TaskDone, 1), (Kind::Post, 2), (Kind::Post, 1)]
        {
            log.record(kind, "").task(TaskId(task));
            write.append_events(&log.take()).unwrap();
        }
        let seqs = |filter: EventFilter| {
            write.events(&filter).unwrap().iter().map(|(seq, _)| *seq).collect::<Vec<_>>()
        };
        assert_eq!(seqs(Page::After { seq: 1, limit: 2 }.into()), [2, 3]);
        assert_eq!(seqs(Page::Last(2).into()), [3, 4]);
        assert_eq!(
            seqs(EventFilter {
                kind: Some(Kind::Post),
                task: Some(TaskId(1)),
                ..Page::Last(9).into()
            }),
            [1, 4]
        );
    });
}

#[test]
fn a_transcript_keeps_only_its_newest_lines() {
    on_each(|open| {
        let (mut store, worker) = (open(), WorkerName::from("w"));
        let mut write = store.write().unwrap();
        for number in 1..=TRANSCRIPT_LINES + 2 {
            write
                .append_transcript(
                    &worker,
                    &Line::new(Timestamp::default(), None, Speaker::Agent, &number.to_string()),
                )
                .unwrap();
        }
        write.commit(News::None).unwrap();
        let oldest =
            store.read().unwrap().transcript(&worker, Page::After { seq: 0, limit: 1 }).unwrap();
        assert_eq!(oldest[0].1.text, "3");
    });
}

#[test]
fn writers_take_turns_so_that_the_log_is_in_the_order_of_commits() {
    on_each(|open| {
        let mut reader = open();
        std::thread::scope(|scope| {
            for _ in 0..3 {
                let mut store = open();
                scope.spawn(move || {
                    for _ in 0..30 {
                        let mut write = store.write().unwrap();
                        let count = write
                            .fact("count")
                            .unwrap()
                            .map_or(1, |count| count.parse::<u64>().unwrap() + 1);
                        write.set_fact("count", &count.to_string()).unwrap();
                        write
                            .append_events(&[log().record(Kind::Post, count.to_string()).clone()])
                            .unwrap();
                        write.commit(News::None).unwrap();
                    }
                });
            }
            let mut seq = 0;
            reveille_testkit::until("all are followed", || {
                for (next, event) in
                    reader.read().unwrap().events(&Page::After { seq, limit: 99 }.into()).unwrap()
                {
                    seq += 1;
                    assert_eq!((next, event.message), (seq, seq.to_string()));
                }
                seq == 90
            });
        });
    });
}

#[test]
fn what_is_pruned_leaves_the_newest_and_the_totals() {
    on_each(|open| {
        let (mut store, worker, at) = (open(), WorkerName::from("w"), Timestamp::from_millis);
        let mut write = store.write().unwrap();
        let [first, second] =
            ["first", "second"].map(|text| add(&mut *write, text, Terms::default()));
        for time in [1000, 2000, 3000] {
            write.append_events(&[Log::at(at(time)).record(Kind::Post, "").clone()]).unwrap();
            write
                .append_transcript(
                    &worker,
                    &Line::new(at(time), Some(first.id), Speaker::Agent, ""),
                )
                .unwrap();
            [0, time].into_iter().for_each(|time| write.tally("done", at(time), 2).unwrap());
        }
        assert_eq!(write.first_event_since(at(1500)).unwrap(), Some(2));
        let sums = |write: &dyn Write| {
            write
                .tallies(at(0), std::time::Duration::from_secs(2))
                .unwrap()
                .iter()
                .map(|row| row.2)
                .collect::<Vec<_>>()
        };
        assert_eq!(sums(&*write), [2, 4]);

        assert!(
            !write.prune_events(99, at(2500)).unwrap()
                && !write.prune_transcripts(at(9999)).unwrap()
        );
        write.delete_task(&first).unwrap();
        assert_eq!(
            (
                write.first_event_since(at(0)).unwrap(),
                write.task_transcript(first.id, 9).unwrap().len()
            ),
            (Some(3), 1)
        );
        assert_eq!((sums(&*write), write.totals().unwrap()["done"]), (vec![2], 6));
        assert_eq!(write.counts().unwrap()[&second.terms.queue], [(TaskState::Queued, 1)].into());
        assert_eq!(write.task_with_key("first").unwrap(), None);
    });
}

#[test]
fn daemons_can_migrate_together_and_a_newer_format_is_refused() {
    let server = reveille_testkit::Postgres::start();
    let open = |_| Postgres::open(address(&server), "test");
    let mut stores = std::thread::scope(|scope| {
        [1, 2, 3, 4]
            .map(|n| scope.spawn(move || open(n)))
            .map(|thread| thread.join().unwrap().unwrap())
    });
    server.sql("UPDATE format SET format = 99");
    assert!(matches!(open(5), Err(Error::TooNew { found: 99, known: 1 })));
    assert!(matches!(stores[0].write(), Err(Error::TooNew { .. })));
}
