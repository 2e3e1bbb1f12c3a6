//! The small types that the state machines count with.

use reveille_core::errand::Branch;
use reveille_core::limits::{self, KEY_BYTES, TASK_BYTES};
use reveille_core::money::Price;
use reveille_core::proposal::Gist;
use reveille_core::remedy::{Reason, Wake};
use reveille_core::settings::{
    Heal, QueueSpec, Retention, Route, Settings, SourceSpec, WorkerSpec,
};
use reveille_core::text::{counted, digest, suggest};
use reveille_core::time::{DAY, HOUR, MINUTE, SECOND, parse_span, span_in_words};
use reveille_core::transcript::{Line, Speaker};
use reveille_core::{Hold, TaskId, Timestamp, Tokens, Usd};

#[test]
fn costs_add_up_exactly_and_small_ones_show() {
    let mut tokens = Tokens { input: 1000, output: 10 };
    tokens += Tokens { input: 1000, output: 20 };
    let cost = Price { input: 2.0.into(), output: 100.0.into(), cached_input: None }.of(tokens, 0);
    assert_eq!((cost.to_string(), Usd::from(1.5).to_string()), ("$0.0070".into(), "$1.50".into()));
    assert_eq!(cost.millionths(), 7000);
    assert_eq!(f64::from(cost.saturating_sub(0.002.into())), 0.005);
}

#[test]
fn a_text_at_its_limit_is_taken_and_one_over_it_is_told_the_limit() {
    assert_eq!(limits::check("key", &"k".repeat(1024), KEY_BYTES), Ok(()));
    assert!(
        limits::check("key", &"k".repeat(1025), KEY_BYTES)
            .is_err_and(|why| why.to_string().contains(" 1 KiB"))
    );
    assert!(
        limits::check("text", &"t".repeat(3 << 20), TASK_BYTES)
            .is_err_and(|why| why.to_string().contains(" 2 MiB"))
    );
    assert!(limits::check("key", " \n", KEY_BYTES).is_err());
}

#[test]
fn an_id_is_a_number_that_a_store_can_hold() {
    assert_eq!("7".parse(), Ok(TaskId(7)));
    assert!(["-1", "9223372036854775808", "w"].iter().all(|id| id.parse::<TaskId>().is_err()));
}

#[test]
fn the_limits_and_defaults_are_those_in_the_manual() {
    let kib = [limits::MESSAGE_BYTES, limits::QUOTE_BYTES, limits::REQUEST_BYTES]
        .map(|bytes| bytes >> 10);
    assert_eq!(kib, [64, 2, 64 << 10]);
    let (heal, queue, kept) = (Heal::default(), QueueSpec::default(), Retention::default());
    let spans = [
        heal.stall_after,
        heal.confirm_after,
        heal.cooldown,
        heal.backoff,
        heal.probe_every,
        heal.escalate_after,
        heal.park_after,
        heal.tidy_after,
        queue.backoff,
        queue.spill_after,
        queue.verify_timeout,
        kept.events,
        kept.transcripts,
        kept.tasks,
        WorkerSpec::new("a").exit_within,
        SourceSpec::default().every,
    ];
    assert_eq!(
        spans.map(span_in_words).join(" "),
        "10m 30s 2m 2s 15m 30m 30s 5s 2s 5m 30m 30d 14d 30d 10s 1m"
    );
}

#[test]
fn the_settings_of_two_hosts_join() {
    let host = |route| Settings { routes: vec![route], ..Settings::default() };
    assert_eq!(
        host(Route::Command).join(host(Route::Desktop)).routes,
        [Route::Command, Route::Desktop]
    );
}

#[test]
fn a_branch_is_named_by_numbers_alone() {
    let branch = Branch::of(TaskId(7), 0xab);
    assert_eq!(
        [branch.name(), branch.shared_refs(), branch.saved_ref()],
        ["reveille/7-00ab", "refs/reveille/shared/7-00ab", "refs/reveille/saved/7-00ab"]
    );
}

#[test]
fn a_task_id_is_a_string_in_json() {
    assert_eq!(serde_json::to_string(&TaskId(7)).unwrap(), "\"7\"");
    assert_eq!(serde_json::from_str::<TaskId>("\"7\"").unwrap(), TaskId(7));
}

#[test]
fn times_are_counted_in_utc_and_read_back() {
    let time: Timestamp = serde_json::from_str("\"2027-01-15T12:30:00+01:00\"").unwrap();
    assert_eq!(serde_json::to_string(&time.midnight()).unwrap(), "\"2027-01-15T00:00:00.000Z\"");
    assert_eq!(Timestamp::from(std::time::UNIX_EPOCH + DAY).as_millis(), 86_400_000);
    assert_eq!([parse_span("366d").is_ok(), parse_span("366d1s").is_ok()], [true, false]);
    assert_eq!(
        [Default::default(), MINUTE * 10 + SECOND, HOUR, DAY].map(span_in_words),
        ["0s", "10m", "1h", "1d"]
    );
}

#[test]
fn a_hold_that_waits_for_an_event_is_still_looked_at_each_minute() {
    let now = Timestamp::default() + DAY;
    let hold = |wake| Hold {
        kind: Reason::Queued,
        detail: String::new(),
        since: now,
        wake,
        escalates_at: now,
    };
    assert_eq!(
        [Wake::OnEvent, Wake::At(now + HOUR)].map(|wake| hold(wake).wakes_at(now)),
        [now + MINUTE, now + HOUR]
    );
}

#[test]
fn a_stored_digest_never_changes() {
    // The test vector of FNV-1a.
    assert_eq!(digest(b"foobar"), 0x8594_4171_f739_67e8);
}

#[test]
fn counts_and_hints_read_as_english() {
    assert_eq!(
        [counted(1, "task"), counted(2, "task"), counted(2, "relaunch")],
        ["1 task", "2 tasks", "2 relaunches"]
    );
    assert_eq!(suggest("bilderx", ["builder"]), "did you mean \"builder\"?");
    let names: Vec<String> = (0..25).map(|n| format!("w{n}")).collect();
    let hint = |count: usize| suggest("other", names[..count].iter().map(String::as_str));
    assert!(hint(24).ends_with("w23") && hint(25).ends_with("w23, …"));
}

#[test]
fn a_repeat_shares_four_words_in_five_whatever_their_endings() {
    let repeats = |one, other| Gist::of(one).repeats(&Gist::of(other));
    assert!(
        repeats("red green blue pink grey", "red green blue pink")
            && !repeats("red green blue pink", "red green blue")
    );
    assert!(
        repeats("fix it, please", "fix")
            && repeats("fixes", "fixing")
            && !repeats("doing", "does")
            && !repeats("step 1 a b c d e f g h i j", "step 2 a b c d e f g h i j")
    );
}

#[test]
fn a_long_utterance_is_clipped() {
    let line = Line::new(Timestamp::default(), None, Speaker::Agent, &"x".repeat(9000));
    assert_eq!(line.text.chars().count(), 8193);
}
