//! What a report lists, in what order, and where it says that the time went.

use reveille_api::view::{self, ConcernKind::*, Section, SpentOn};
use reveille_api::{Command, Query, Search};
use reveille_core::observation::Report;
use reveille_core::time::MINUTE;
use reveille_core::{TaskId, TaskState, Timestamp};

use crate::rig::{Rig, task};
use crate::work::merging;

fn report(rig: &mut Rig) -> view::Report {
    rig.query(Query::Report { since: Timestamp::default() })
}

#[test]
fn a_report_leads_with_what_is_riskiest_and_ends_each_item_in_its_command() {
    let mut rig = Rig::with(&["w"], |settings| {
        let queue = merging(settings);
        (queue.hold_for, queue.hold_after_failures) = (vec![Bulky, Secret], 0);
    });
    for (commit, kinds) in [("plain", &[][..]), ("flagged", &[Protected])] {
        rig.add(&[]);
        rig.submit(commit, "done", kinds);
        rig.merge(commit);
    }
    for why in ["no disk", "port 41 is refused", "port 77 is refused"] {
        rig.add(&[]);
        rig.prepare();
        rig.report("w", Report::Fail(why.into()));
    }
    for (commit, kind) in [("large", Bulky), ("leaky", Secret)] {
        rig.add(&[]);
        rig.submit(commit, "done", &[kind]);
        // Its agent stands by it.
        rig.commit(commit, "it is as it should be");
    }
    rig.add(&[]);
    rig.prepare();
    rig.report("w", Report::Ask("Which?".into()));
    rig.add(&[TaskId(3)]);

    let items = report(&mut rig).items;

    let expected = [
        (Section::Questions, "reveille answer 8 \"…\""),
        (Section::Held, "reveille review 7"),
        (Section::Held, "reveille review 6"),
        (Section::Failures, "reveille retry 4 5"),
        (Section::Failures, "reveille retry 3"),
        (Section::Concerns, "reveille review 2"),
        (Section::Done, "reveille diff 1"),
        (Section::Rest, "reveille why 9"),
    ];
    assert_eq!(Vec::from_iter(items.iter().map(|item| (item.section, &*item.command))), expected);
    assert_eq!(items[1].gist(), "secret at a.rs:7");
}

#[test]
fn working_time_is_put_down_to_what_became_of_each_task() {
    let mut rig = Rig::new();
    rig.add_all(vec![task(); 3]);
    for (minutes, ending) in
        [(1, Report::Done("".into())), (4, Report::Fail("no".into())), (2, Report::Ask("?".into()))]
    {
        rig.wait(MINUTE * minutes);
        rig.report("w", ending);
    }
    rig.wait(MINUTE);

    let view::Report { spent, costliest, working_secs, .. } = report(&mut rig);

    let expected = [(SpentOn::Done, 60.0), (SpentOn::Waiting, 120.0), (SpentOn::Failed, 240.0)];
    assert_eq!(Vec::from_iter(spent.iter().map(|its| (its.on, its.secs))), expected);
    assert_eq!((costliest[0].id, working_secs), (TaskId(2), 420.0));
}

#[test]
fn a_search_reaches_every_task_a_page_at_a_time_and_knows_an_id() {
    let mut rig = Rig::new();
    rig.add_all(vec![task(); 120]);
    rig.order(Command::Cancel(TaskId(7))).unwrap();
    let mut find = |search| rig.query::<view::Search>(Query::Search(search));

    let (mut all, mut before) = (Vec::new(), None);
    while all.is_empty() || before.is_some() {
        let page = find(Search { text: "WORK".into(), before, ..Search::default() });
        all.extend(page.tasks.iter().map(|task| task.id.0));
        before = page.next;
    }

    assert_eq!(all, Vec::from_iter((1..=120).rev()));
    let mut by_id =
        |state| find(Search { text: "#7".into(), state, ..Search::default() }).tasks.len();
    assert_eq!(
        [None, Some(TaskState::Cancelled), Some(TaskState::Queued)].map(&mut by_id),
        [1, 1, 0]
    );
}
