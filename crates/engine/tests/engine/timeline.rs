//! A hold is one stripe, which knows when it began and what ended it.

use reveille_api::Query;
use reveille_api::view::{Lane, Span};
use reveille_core::WorkerState::{self, RateLimited, Working};
use reveille_core::time::{HOUR, MINUTE, SECOND};
use reveille_core::{Kind, Log, Timestamp};
use reveille_store::{News, Store};

use crate::rig::Rig;

/// The log of a limit that began five hours ago, with a canary each half hour, and lasted for three.
/// With `order`, a person's order came just before the last.
fn after_a_limit(order: Option<&str>) -> (Rig, Timestamp) {
    let mut rig = Rig::new();
    let (began, mut events) = (rig.now + MINUTE, Vec::new());
    let mut last = (Working, rig.now);
    let mut enter = |state: WorkerState, at: Timestamp| {
        let (mut log, is_held) = (Log::at(at), state == RateLimited);
        if let Some(order) = order.filter(|_| at == began + HOUR * 3) {
            log.record(Kind::WorkerOrdered, order).worker(&"w".into());
        }
        let event = log.record(Kind::WorkerState, "").worker(&"w".into());
        event.with("from", last.0).with("from_since", last.1);
        event
            .with("hold", is_held.then_some("usage-limit"))
            .with("hold_since", is_held.then_some(began));
        events.extend(log.take());
        last = (state, at);
    };
    for half_hours in 0..6 {
        enter(RateLimited, began + HOUR / 2 * half_hours + SECOND * half_hours.min(1));
        enter(Working, began + HOUR / 2 * (half_hours + 1));
    }
    let mut write = rig.engine.store().write().unwrap();
    write.append_events(&events).and_then(|_| write.commit(News::None)).unwrap();
    rig.now = began + HOUR * 5;
    (rig, began)
}

fn holds(rig: &mut Rig, since: Timestamp) -> Vec<Span> {
    let mut lanes: Vec<Lane> = rig.query(Query::Timeline { since, workers: vec!["w".into()] });
    lanes.remove(0).spans.into_iter().filter(|span| !span.state.is_available()).collect()
}

#[test]
fn a_limit_with_several_canaries_is_one_stripe_that_keeps_its_start() {
    let (mut rig, began) = after_a_limit(None);

    let [whole] = &holds(&mut rig, began - MINUTE)[..] else { panic!("it is not one stripe") };
    let [cut] = &holds(&mut rig, began + MINUTE * 100)[..] else { panic!("it is not one stripe") };

    assert_eq!((whole.from, whole.to, whole.began), (began, began + HOUR * 3, None));
    assert_eq!((cut.from, cut.began), (began + MINUTE * 100, Some(began)));
    assert!([whole, cut].iter().all(|span| span.ended_by.as_ref().unwrap().contains("canary")));
}

#[test]
fn a_hold_that_a_person_ended_says_so_and_one_that_lasts_has_not_ended() {
    let (mut rig, began) = after_a_limit(Some("resume"));
    rig.order(reveille_api::Command::Pause("w".into())).unwrap();
    rig.wait(MINUTE);

    let [limit, pause] = &holds(&mut rig, began)[..] else { panic!("it is not two stripes") };

    assert_eq!(limit.ended_by.as_deref(), Some("a person, with `reveille resume w`"));
    assert!(pause.ended_by.is_none() && pause.to_be_ended_by.is_some());
}
