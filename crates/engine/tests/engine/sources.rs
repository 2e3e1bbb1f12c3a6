//! A queue that is fed from a tracker: edits, renewals, and what the tracker refuses.

use reveille_api::{Changes, Command};
use reveille_core::errand::{Outcome, Purpose};
use reveille_core::observation::Report;
use reveille_core::settings::SourceSpec;
use reveille_core::source::{Claim, Listing, Ready, Settled, Synced, Unapproved, Upkeep};
use reveille_core::time::{HOUR, MINUTE, SECOND};
use reveille_core::{Kind, TaskId, TaskState, Timestamp};

use crate::rig::Rig;

#[derive(Default)]
pub(crate) struct Tracker {
    listing: Listing,
    /// While this is set, it refuses each settlement in these words.
    refusal: Option<&'static str>,
    renewed_at: Vec<Timestamp>,
}

impl Tracker {
    pub(crate) fn sync(&mut self, upkeep: Upkeep, now: Timestamp) -> Synced {
        for renewal in upkeep.renewals {
            self.claim(&renewal.id, renewal.worker.as_str());
            self.renewed_at.push(now);
        }
        let mut settled = Vec::new();
        for settlement in upkeep.settlements {
            self.listing.claims.retain(|claim| claim.id != settlement.id || self.refusal.is_some());
            let refused = self.refusal.map(|why| Settled::Refused(why.to_owned()));
            settled.push((settlement.id, refused.unwrap_or(Settled::Closed)));
        }
        Synced { settled, listing: Some(self.listing.clone()), outage: None }
    }

    /// Makes an item ready and unclaimed, whatever it was.
    fn offer(&mut self, id: &str, text: &str, priority: i32) {
        self.forget(id);
        self.listing.ready.push(Ready { id: id.into(), text: text.into(), priority });
    }

    fn claim(&mut self, id: &str, holder: &str) {
        self.forget(id);
        let (id, holder, release_by) = (id.into(), holder.into(), String::new());
        self.listing.claims.push(Claim { id, holder, updated_at: Timestamp::NEVER, release_by });
    }

    fn forget(&mut self, id: &str) {
        self.listing.ready.retain(|item| item.id != id);
        self.listing.claims.retain(|claim| claim.id != id);
    }
}

/// Its worker has claimed the first of these items, and is running it.
fn running_first_of(items: &[&str], spec: SourceSpec) -> Rig {
    let mut rig = Rig::with(&["w"], |settings| _ = settings.sources.insert("s".into(), spec));
    rig.tracker.listing.renew_every = Some(MINUTE);
    items.iter().for_each(|id| rig.tracker.offer(id, "as it was", 0));
    rig.restart();
    claim(&mut rig);
    rig
}

/// Lets the worker have the item that it asks for, and returns that.
fn claim(rig: &mut Rig) -> String {
    let Purpose::Claim { item, .. } = rig.errand() else { panic!("it is not claiming") };
    rig.tracker.claim(&item.id, "w");
    rig.finish_errand(Outcome::Claimed);
    item.id
}

fn finish(rig: &mut Rig) {
    rig.report("w", Report::Done("done".into()));
}

#[test]
fn an_edit_to_an_item_gives_its_queued_task_a_new_text_and_a_new_place() {
    let mut rig = running_first_of(&["a", "b", "c"], SourceSpec::default());

    rig.tracker.offer("c", "as it is now", 2);
    rig.wait(MINUTE * 3);
    finish(&mut rig);

    assert_eq!((claim(&mut rig), rig.task(TaskId(3)).text), ("c".into(), "as it is now".into()));
    let told = Vec::from_iter(rig.events(Kind::TaskSettled).into_iter().map(|its| its.message));
    assert_eq!(told, ["its item has a new text and priority"]);
}

#[test]
fn a_persons_edit_to_the_task_stays_until_that_part_of_the_item_changes() {
    let (mut rig, task) = (running_first_of(&["a", "b"], SourceSpec::default()), TaskId(2));
    let changes = Changes { text: Some("mine".into()), priority: Some(9), ..Changes::default() };
    rig.order(Command::Edit { task, changes }).unwrap();
    rig.restart();
    let mut after_offer = |text, priority| {
        rig.tracker.offer("b", text, priority);
        rig.wait(MINUTE * 2);
        let task = rig.task(task);
        (task.text, task.priority)
    };

    assert_eq!(after_offer("as it was", 0), ("mine".into(), 9));
    assert_eq!(after_offer("as it was", 1), ("mine".into(), 1));
    assert_eq!(after_offer("theirs", 1), ("theirs".into(), 1));
}

#[test]
fn a_task_that_failed_takes_an_edit_for_its_retry_and_is_not_started_by_it() {
    let mut rig = running_first_of(&["a"], SourceSpec::default());
    rig.report("w", Report::Fail("it is unclear".into()));

    rig.tracker.offer("a", "clearer", 0);
    rig.wait(MINUTE * 2);

    let task = rig.task(TaskId(1));
    assert_eq!((task.state, &*task.text), (TaskState::Failed, "clearer"));
}

#[test]
fn a_claim_is_renewed_each_minute_for_as_long_as_it_is_held_however_rare_the_listings() {
    let mut rig = running_first_of(&["a"], SourceSpec { every: HOUR, ..SourceSpec::default() });
    let claimed_at = rig.now;
    rig.wait(MINUTE * 4);
    rig.report("w", Report::Ask("Which?".into()));
    rig.restart();
    rig.wait(MINUTE * 4);
    rig.order(Command::Cancel(TaskId(1))).unwrap();
    let times = [&[claimed_at][..], &rig.tracker.renewed_at, &[rig.now]].concat();
    rig.wait(HOUR);

    assert!(times.windows(2).all(|pair| pair[1].since(pair[0]) <= MINUTE), "{times:?}");
    assert!(times.len() < 14 && rig.tracker.renewed_at.len() == times.len() - 2, "{times:?}");
}

#[test]
fn a_claim_that_has_lapsed_under_a_running_task_is_made_again_so_that_its_item_is_run_once() {
    let mut rig = running_first_of(&["a"], SourceSpec::default());
    rig.wait(SECOND);

    rig.tracker.offer("a", "as it was", 0);
    rig.restart();

    assert_eq!(rig.tracker.listing.claims.len(), 1);
    finish(&mut rig);
    rig.wait(MINUTE * 2);
    assert_eq!([Kind::TaskAdded, Kind::SourceSettled].map(|kind| rig.events(kind).len()), [1, 1]);
}

#[test]
fn a_close_that_is_refused_is_told_once_and_tried_again_and_is_no_outage() {
    let mut rig = running_first_of(&["a"], SourceSpec::default());
    rig.tracker.refusal = Some("it has an open child");
    finish(&mut rig);
    rig.wait(MINUTE * 10);
    rig.restart();
    rig.wait(MINUTE * 10);

    assert!(rig.finding("item-not-settled").unwrap().problem.contains("an open child"));
    assert_eq!((rig.told_of("item-not-settled").len(), rig.finding("tracker-down")), (1, None));
    assert!(rig.now.since(*rig.tracker.renewed_at.last().unwrap()) <= MINUTE);
    assert_eq!(rig.events(Kind::SourceSettled), []);

    rig.tracker.refusal = None;
    rig.wait(MINUTE * 2);
    assert_eq!((rig.finding("item-not-settled"), rig.events(Kind::SourceSettled).len()), (None, 1));
}

#[test]
fn doctor_shows_the_first_items_that_are_not_approved_and_counts_the_rest() {
    let mut rig = running_first_of(&["a"], SourceSpec::default());
    let item =
        |n| Unapproved { id: format!("a.{n}"), why: "copied".into(), approve_by: "label".into() };
    rig.tracker.listing.unapproved = (1..=25).map(item).collect();
    rig.wait(MINUTE * 2);

    let findings = rig.query::<reveille_api::view::Doctor>(reveille_api::Query::Doctor).findings;

    let found = Vec::from_iter(findings.iter().filter(|its| its.check == "item-not-approved"));
    assert_eq!(found.len(), 11);
    assert!(found.iter().any(|its| its.problem.contains("15 more items")), "{found:?}");
}
