//! Hours, reserves and a night's money: when no task starts, though nothing is wrong.

use std::time::Duration;

use reveille_core::hours::Hours;
use reveille_core::night::{Night, NightTerms};
use reveille_core::remedy::Reason;
use reveille_core::time::{DAY, HOUR, MINUTE};
use reveille_core::usage::{FIVE_HOURS, Reading, Usage, WEEK};
use reveille_core::{Observation, TaskState, Timestamp};

use crate::solo::{SWEPT, Solo, keeping, now};

fn at(text: &str) -> Timestamp {
    Timestamp::from_millis(text.parse::<jiff::Timestamp>().unwrap().as_millisecond())
}

pub(crate) fn reading(length: Duration, used_percent: u8, resets_in: Duration) -> Reading {
    Reading { length, used_percent, resets_at: Some(now() + resets_in), at: None }
}

pub(crate) fn night(length: Duration) -> Night {
    Night::under(NightTerms { until: now() + length, leave: None, spend: None }, None, now())
}

/// It is to leave 40%, and has heard this in the middle of a task, which it has then finished.
fn after_hearing(night: Option<Night>, readings: &[Reading]) -> Solo {
    let mut solo = Solo::working(keeping);
    (solo.account_spec.leave, solo.night) = ("40%".parse().ok(), night);
    solo.see([Observation::Usage(readings.to_vec())]);
    assert!(solo.actions.is_empty(), "a rest has touched a turn: {:?}", solo.actions);
    assert_eq!(solo.finish().task().state(), TaskState::Done);
    solo.see(SWEPT).add_task();
    solo
}

#[test]
fn hours_follow_the_local_clock_across_midnight_and_daylight_saving() {
    for (hours, time, start, end) in [
        ("22:00-07:30", "2026-01-10T02:00Z", "2026-01-09T21:00Z", "2026-01-10T06:30Z"),
        ("22:00-07:30", "2026-01-10T06:30Z", "2026-01-10T21:00Z", "2026-01-11T06:30Z"),
        ("9:00 – 24:00", "2026-01-10T22:59Z", "2026-01-10T08:00Z", "2026-01-10T23:00Z"),
        // One night is an hour short, and one an hour long.
        ("22:00-07:30", "2026-03-28T12:00Z", "2026-03-28T21:00Z", "2026-03-29T05:30Z"),
        ("22:00-07:30", "2026-10-24T12:00Z", "2026-10-24T20:00Z", "2026-10-25T06:30Z"),
        // The clocks skip 02:30, and then show it twice.
        ("02:30-05:00", "2026-03-28T12:00Z", "2026-03-29T01:30Z", "2026-03-29T03:00Z"),
        ("02:30-05:00", "2026-10-24T12:00Z", "2026-10-25T00:30Z", "2026-10-25T04:00Z"),
        ("02:30-03:00", "2026-03-28T12:00Z", "2026-03-30T00:30Z", "2026-03-30T01:00Z"),
    ] {
        let stretch = Hours::new(hours, Some("Europe/Paris")).unwrap().stretch_at(at(time));
        assert_eq!(stretch, Some(at(start)..at(end)), "{hours} at {time}");
    }
}

#[test]
fn off_its_hours_a_worker_rests_with_nobody_to_be_told_and_then_starts_by_itself() {
    let mut solo = Solo::idle(keeping);
    let hours = Hours::new("22:00-07:30", Some("UTC")).unwrap();
    let stretch = hours.stretch_at(solo.now).unwrap();
    solo.account_spec.hours = Some(hours);
    solo.wait(stretch.end.since(solo.now) - MINUTE).wait_for_alarm();

    let hold = solo.add_task().worker.hold().unwrap().clone();

    assert_eq!((hold.kind, hold.since), (Reason::OffHours, stretch.end));
    assert_eq!((hold.escalates_at, solo.task().attempts), (Timestamp::NEVER, 0));
    while solo.task().state() == TaskState::Queued {
        solo.wait_for_alarm();
    }
    assert_eq!(solo.now, stretch.start + DAY);
}

#[test]
fn no_task_starts_once_less_than_the_reserve_is_left_until_the_last_such_window_resets() {
    assert_eq!(after_hearing(None, &[reading(WEEK, 60, DAY)]).task().state(), TaskState::Running);

    let mut solo = after_hearing(None, &[reading(FIVE_HOURS, 90, HOUR), reading(WEEK, 61, DAY)]);

    assert_eq!((solo.held_for(), solo.task().attempts), (Some(Reason::Reserve), 0));
    assert_eq!(solo.worker.rests_until(), Some(now() + DAY));
    assert_eq!(solo.wait(DAY - MINUTE).task().state(), TaskState::Queued);
    assert_eq!(solo.wait(MINUTE).task().state(), TaskState::Running);
}

#[test]
fn a_window_that_resets_before_the_night_ends_is_used_in_full() {
    let held = |resets_in| {
        after_hearing(Some(night(HOUR * 3)), &[reading(FIVE_HOURS, 95, resets_in)]).held_for()
    };
    assert_eq!([HOUR * 3, HOUR * 4].map(held), [None, Some(Reason::Reserve)]);
}

#[test]
fn a_nights_reserve_and_its_money_count_for_that_night_alone() {
    let mut lenient = night(HOUR);
    lenient.terms.leave = "10%".parse().ok();
    let mut solo = after_hearing(Some(lenient), &[reading(WEEK, 80, DAY)]);
    assert_eq!(solo.reply().finish().task().state(), TaskState::Done);
    assert_eq!(solo.see(SWEPT).wait(HOUR).held_for(), Some(Reason::Reserve));

    let mut spent = Night { spent: 20.0.into(), ..night(HOUR) };
    spent.terms.spend = Some(20.0.into());
    let mut solo = after_hearing(Some(spent), &[]);
    assert_eq!(solo.held_for(), Some(Reason::NightCost));
    assert_eq!(solo.wait(HOUR).held_for(), None);
}

#[test]
fn a_report_that_comes_late_lowers_no_window_and_a_real_fall_does() {
    let mut usage = Usage::default();
    let mut hear = |used_percent, said_after: u32| {
        let at = Some(now() + MINUTE * said_after);
        usage.record(&[Reading { at, ..reading(WEEK, used_percent, DAY) }], now() + HOUR);
        usage.windows(now()).next().unwrap().used_percent
    };
    let heard = [hear(61, 10), hear(59, 11), hear(20, 5), hear(20, 12), hear(250, 13)];
    assert_eq!(heard, [61, 61, 61, 20, 100]);
}

#[test]
fn a_window_with_no_believable_reset_holds_for_its_length_and_no_longer() {
    for resets_at in [None, Some(now() + DAY * 365)] {
        let solo = after_hearing(None, &[Reading { resets_at, ..reading(FIVE_HOURS, 99, HOUR) }]);
        assert_eq!(solo.worker.rests_until(), Some(now() + FIVE_HOURS));
    }
}
