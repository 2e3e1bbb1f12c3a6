//! What every back end must do. The target that includes this says how to make one.

use std::path::Path;

use reveille_core::concern::ConcernKind;
use reveille_core::delivery::{Check, CheckVerdict};
use reveille_core::errand::Checked;
use reveille_core::task::{Dependencies, Terms};
use reveille_core::transcript::{Line, Speaker};
use reveille_core::{
    Account, Kind, Log, QueueName, Task, TaskId, TaskState, Timestamp, Worker, WorkerName,
};
use reveille_store::{
    EventFilter, FORMAT, Key, News, Page, Read, Sqlite, Store, TRANSCRIPT_LINES, TaskFilter, Write,
    backup_path,
};

use crate::Backend;

/// Runs `test` on a new store. The function that it is given opens the same store again.
fn with_store(test: impl Fn(&dyn Fn() -> Box<dyn Store + Send>)) {
    let backend = Backend::new();
    test(&|| Box::new(backend.open().unwrap()));
}

/// The statements that make the store of the fleet that release 0.1.0 left, on this back end.
pub(crate) fn first_format() -> String {
    let fleets = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/frozen/0.1.0/fleet");
    std::fs::read_to_string(fleets.join(Backend::NAME).join("store.sql")).unwrap()
}

fn log() -> Log {
    Log::at(Timestamp::from_millis(1000))
}

fn add(write: &mut dyn Write, text: &str, terms: Terms) -> Task {
    let id = write.new_task(text, Some(text), &terms.after).unwrap();
    let task = Task::add(id, terms, Dependencies::Pending, &mut log());
    write.save_task(&task).unwrap();
    task
}

#[test]
fn a_commit_is_kept_and_anything_less_is_undone() {
    with_store(|open| {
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
fn an_edit_moves_a_task_in_every_count_and_index() {
    with_store(|open| {
        let mut store = open();
        let mut write = store.write().unwrap();
        let [old, new] = ["old", "new"].map(|text| add(&mut *write, text, Terms::default()));
        let task = add(&mut *write, "first", Terms { after: vec![old.id], ..Terms::default() });
        let terms = Terms { queue: "other".into(), after: vec![new.id], ..Terms::default() };

        write.edit_task(&task, &terms, Some("second")).unwrap();

        assert_eq!(write.task(task.id).unwrap().unwrap().terms, terms);
        assert_eq!(write.task_text(task.id, usize::MAX).unwrap(), "second");
        assert_eq!(write.task_with_key("first").unwrap(), Some(task.id));
        let counts = write.counts().unwrap();
        assert_eq!(["default", "other"].map(|queue| counts[queue].values().sum::<u64>()), [2, 1]);
        let wakes = [old, new].map(|needed| {
            write
                .save_task(&in_state(&needed, TaskState::Done))
                .unwrap()
                .affected
                .contains(&task.id)
        });
        assert_eq!(wakes, [false, true]);
    });
}

#[test]
fn a_pass_is_found_by_its_tree_and_command_for_as_long_as_its_task_is_kept() {
    with_store(|open| {
        let mut store = open();
        let mut write = store.write().unwrap();
        let task = add(&mut *write, "checked", Terms::default());
        let check = |tree: &str, verdict| Check {
            command: "test".to_owned(),
            of: Checked::Work,
            commit: None,
            tree: Some(tree.into()),
            verdict,
            flaky: false,
            ended_at: Timestamp::default(),
            took: Default::default(),
            output: "nul\0".to_owned(),
        };
        let checks = [check("red", CheckVerdict::Fail), check("green", CheckVerdict::Pass)];
        checks.iter().for_each(|check| write.add_check(task.id, check).unwrap());

        let asked = [("green", "test"), ("green", "other"), ("red", "test")];
        let passed =
            asked.map(|(tree, command)| write.last_pass(&tree.into(), command).unwrap().is_some());
        assert_eq!((passed, write.checks(task.id).unwrap()), ([true, false, false], checks.into()));
        write.delete_task(&task).unwrap();
        assert_eq!(write.checks(task.id).unwrap(), []);
    });
}

#[test]
fn a_reader_neither_sees_nor_waits_for_a_write_under_way() {
    with_store(|open| {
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
    with_store(|open| {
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
        assert_eq!([low.id, blocked.id].map(|id| write.has_dependents(id).unwrap()), [true, false]);
        assert_eq!(write.reserved_for(&worker).unwrap(), []);
        assert_eq!(write.awaited_workers().unwrap(), [worker]);
        high.cancel(&mut log()).unwrap();
        write.save_task(&high).unwrap();
        assert_eq!(write.next_task(&queue, None).unwrap(), Some(later));
        let counts = [(TaskState::Blocked, 1), (TaskState::Queued, 3), (TaskState::Cancelled, 1)];
        assert_eq!(write.counts().unwrap()[&queue], counts.into());
        write.commit(News::None).unwrap();
        assert_eq!(store.read().unwrap().counts().unwrap()[&queue], counts.into());
    });
}

#[test]
fn events_are_numbered_in_order_and_can_be_paged_and_filtered() {
    with_store(|open| {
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
    with_store(|open| {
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
fn there_is_one_writer_at_a_time_so_that_the_log_is_in_the_order_of_commits() {
    with_store(|open| {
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
    with_store(|open| {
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
                write.task_transcript(first.id, at(0), 9).unwrap().len()
            ),
            (Some(3), 1)
        );
        assert_eq!((sums(&*write), write.totals().unwrap()["done"]), (vec![2], 6));
        assert_eq!(write.counts().unwrap()[&second.terms.queue], [(TaskState::Queued, 1)].into());
        assert_eq!(write.task_with_key("first").unwrap(), None);
    });
}

/// The same task in another state, which is all that the store looks at.
fn in_state(task: &Task, state: TaskState) -> Task {
    match state {
        TaskState::Queued => Task::add(task.id, task.terms.clone(), Dependencies::Done, &mut log()),
        _ => Task::stand_in(task.id, task.terms.clone(), state, task.since),
    }
}

#[test]
fn a_task_is_affected_only_when_the_last_dependency_is_done_or_the_first_breaks() {
    use TaskState::{Cancelled, Done, Failed, Queued};
    with_store(|open| {
        let mut store = open();
        let mut write = store.write().unwrap();
        let [a, b, c] = ["a", "b", "c"].map(|text| add(&mut *write, text, Terms::default()));
        write.save_task(&in_state(&c, Done)).unwrap();
        let after = vec![a.id, b.id, a.id, c.id];
        let waiting = add(&mut *write, "waiting", Terms { after, ..Terms::default() }).id;
        write.commit(News::None).unwrap();

        let moves =
            [(&a, Failed), (&b, Cancelled), (&a, Queued), (&b, Queued), (&a, Done), (&b, Done)];
        let affects = moves.map(|(task, state)| {
            let mut write = store.write().unwrap();
            let saved = write.save_task(&in_state(task, state)).unwrap();
            write.commit(News::None).unwrap();
            saved.affected == [waiting]
        });
        assert_eq!(affects, [true, false, false, true, false, true]);
        let dependents = [a.id, waiting].map(|id| store.read().unwrap().dependents(id).unwrap());
        assert_eq!(dependents, [vec![waiting], Vec::new()]);
    });
}

#[test]
fn ids_that_are_skipped_are_never_given() {
    with_store(|open| {
        let mut store = open();
        let mut write = store.write().unwrap();
        add(&mut *write, "first", Terms::default());
        write.skip_ids(TaskId(9)).unwrap();
        write.commit(News::None).unwrap();
        assert_eq!(add(&mut *store.write().unwrap(), "next", Terms::default()).id, TaskId(10));
    });
}

#[test]
fn a_record_that_cannot_be_read_fails_no_query_and_is_noted() {
    let backend = Backend::new();
    let mut store = backend.open().unwrap();
    let mut write = store.write().unwrap();
    let first = add(&mut *write, "first", Terms::default());
    let terms = Terms { priority: 7, after: vec![first.id], ..Terms::default() };
    let bad = add(&mut *write, "bad", terms.clone());
    write.save_task(&in_state(&bad, TaskState::Queued)).unwrap();
    for name in ["bad", "good"] {
        write.save_worker(&Worker::new(name.into(), log().now()), "{}").unwrap();
        write.save_account(&Account::new(name.into())).unwrap();
    }
    write.append_events(&[log().record(Kind::TaskDone, "x").clone()]).unwrap();
    write.commit(News::None).unwrap();
    backend.run(
        "UPDATE tasks SET record = '{\"v\":99}' WHERE id = 2; UPDATE events SET record = '';
         UPDATE workers SET record = 'x' WHERE name = 'bad'; UPDATE accounts SET record = '[]' WHERE name = 'bad';",
    );

    // Looking for the next task locks it, which a reader may not do.
    let read = store.write().unwrap();
    assert_eq!(read.next_task(&QueueName::default(), None).unwrap(), Some(first));
    let stand_in = read.tasks(None, TaskId(1), 9).unwrap().pop().unwrap();
    assert_eq!((stand_in.id, stand_in.state(), stand_in.terms), (bad.id, TaskState::Failed, terms));
    assert_eq!((read.workers().unwrap().len(), read.accounts().unwrap().len()), (1, 1));
    assert_eq!(read.events(&Page::Last(9).into()).unwrap()[0].1.kind, Kind::TaskDone);
    let noted: Vec<_> =
        read.take_unreadable().into_iter().map(|record| (record.key, record.text)).collect();
    let expected = [
        (Key::Task(bad.id), "{\"v\":99}"),
        (Key::Worker("bad".into()), "x"),
        (Key::Account("bad".into()), "[]"),
    ];
    assert_eq!(noted, expected.map(|(key, text)| (key, text.to_owned())));
}

/// All that can be read of a store, in a form that can be compared.
pub(crate) fn contents(read: &dyn Read) -> String {
    let (tasks, workers) =
        (read.tasks(None, TaskId(0), usize::MAX).unwrap(), read.workers().unwrap());
    let texts: Vec<_> =
        tasks.iter().map(|task| read.task_text(task.id, usize::MAX).unwrap()).collect();
    let of_worker = |worker: &Worker| {
        (
            read.link(worker.name()).unwrap(),
            read.transcript(worker.name(), Page::Last(usize::MAX)).unwrap(),
        )
    };
    let of_workers: Vec<_> = workers.iter().map(of_worker).collect();
    let mut facts = read.facts("").unwrap();
    facts.retain(|(name, _)| name != "proposed");
    let (accounts, events) =
        (read.accounts().unwrap(), read.events(&Page::Last(usize::MAX).into()).unwrap());
    assert!(tasks.len() > 20 && workers.len() > 10 && read.take_unreadable().is_empty());
    format!(
        "{:?}",
        (
            tasks,
            texts,
            workers,
            of_workers,
            facts,
            accounts,
            events,
            read.counts().unwrap(),
            read.totals().unwrap()
        )
    )
}

#[test]
fn a_store_of_the_first_format_is_backed_up_and_migrated_whole() {
    let backend = Backend::new();
    backend.run(&first_format());
    let before = contents(&*backend.open_to_read().read().unwrap());

    let mut store = backend.open().unwrap();

    let mut backup = Sqlite::open_existing(&backup_path(&backend.file(), 1)).unwrap().unwrap();
    let (old, mut new) = (backup.read().unwrap(), store.write().unwrap());
    assert_eq!((old.format(), new.format()), (1, FORMAT));
    assert!(contents(&*old) == before && contents(&*new) == before);
    let blocked = new.tasks(Some(TaskState::Blocked), TaskId(0), 1).unwrap().remove(0);
    let [needed] = blocked.terms.after[..] else { panic!("{blocked:?}") };
    let needed = in_state(&new.task(needed).unwrap().unwrap(), TaskState::Done);
    assert!(new.save_task(&needed).unwrap().affected.contains(&blocked.id));
}

#[test]
fn a_store_whose_backup_fails_is_not_migrated() {
    let backend = Backend::new();
    backend.run(&first_format());
    std::fs::create_dir(backup_path(&backend.file(), 1)).unwrap();

    let error = backend.open().err().unwrap().to_string();

    assert!(error.contains("was not migrated, because its backup"), "{error}");
    assert_eq!(backend.open_to_read().read().unwrap().format(), 1);
}

#[test]
fn a_migration_that_fails_part_way_changes_nothing() {
    let backend = Backend::new();
    backend.run(&first_format());
    backend.run("CREATE TABLE set_aside (in_the_way INTEGER)");
    assert!(backend.open().is_err());
    assert_eq!(backend.open_to_read().read().unwrap().format(), 1);

    // This would fail too if the first try had left its tables.
    backend.run("DROP TABLE set_aside");
    assert_eq!(backend.open().unwrap().read().unwrap().format(), FORMAT);
}

#[test]
fn a_search_takes_its_words_as_they_are_and_in_any_case() {
    with_store(|open| {
        let mut store = open();
        let mut write = store.write().unwrap();
        let elsewhere = Terms { queue: "other".into(), ..Terms::default() };
        let texts = ["Fix the PARSER", "100% of a_b!", "100 of axb", "Über the parser"];
        texts.into_iter().for_each(|text| drop(add(&mut *write, text, Terms::default())));
        let mut flagged = add(&mut *write, "parser, it's leaking", elsewhere);
        let found = |read: &dyn Read, words: &str, filter: TaskFilter| {
            let words = words.split_whitespace().map(str::to_owned).collect();
            let tasks = read.search(&TaskFilter { words, limit: 9, ..filter }).unwrap();
            Vec::from_iter(tasks.iter().map(|task| task.id.0))
        };
        let any = TaskFilter::default;

        for (words, ids) in [
            ("parser", &[5, 4, 1][..]),
            ("parser fix", &[1]),
            ("0%", &[2]),
            ("a_b!", &[2]),
            ("über", &[4]),
            ("'s", &[5]),
        ] {
            assert_eq!(found(&*write, words, any()), ids, "{words}");
        }
        assert_eq!(found(&*write, "parser", TaskFilter { before: Some(TaskId(4)), ..any() }), [1]);
        assert_eq!(
            found(&*write, "", TaskFilter { queues: Some(vec!["other".into()]), ..any() }),
            [5]
        );

        let mut record: serde_json::Value =
            serde_json::from_str(&flagged.to_record().unwrap()).unwrap();
        let findings = serde_json::json!({"concerns": [{"kind": "secret", "detail": ""}], "is_inspected": true, "accepted": []});
        record["assessment"] =
            serde_json::json!({"findings": findings, "told": [], "explanation": "unasked"});
        write.save_task(&Task::from_record(&record.to_string()).unwrap()).unwrap();
        let of = |kind| TaskFilter { concerns: Some(vec![kind]), ..any() };
        assert_eq!(
            [ConcernKind::Secret, ConcernKind::Flaky].map(|kind| found(&*write, "", of(kind))),
            [vec![5], vec![]]
        );
        flagged.cancel(&mut log()).unwrap();
        write.save_task(&flagged).unwrap();
        assert_eq!(found(&*write, "", of(ConcernKind::Secret)), [0; 0]);
        assert_eq!(
            found(&*write, "parser", TaskFilter { state: Some(TaskState::Cancelled), ..any() }),
            [5]
        );
    });
}
