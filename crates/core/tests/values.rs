//! The small types that the state machines count with.

use reveille_core::health::{self, Host, Severity, Survey};
use reveille_core::limits::{self, KEY_BYTES, TASK_BYTES};
use reveille_core::money::Price;
use reveille_core::settings::Route;
use reveille_core::time::{DAY, HOUR};
use reveille_core::worker::Message;
use reveille_core::{Alarm, Kind, Log, TaskId, Timestamp, Tokens, Usd, Worker};

fn now() -> Timestamp {
    Timestamp::default() + DAY * 100
}

#[test]
fn costs_add_up_exactly_and_small_ones_show() {
    let mut tokens = Tokens { input: 1000, output: 10 };
    tokens += Tokens { input: 1000, output: 20 };
    let cost = Price { input: 2.0.into(), output: 100.0.into() }.of(tokens);
    assert_eq!((cost.to_string(), Usd::from(1.5).to_string()), ("$0.0070".into(), "$1.50".into()));
    assert_eq!(f64::from(cost.saturating_sub(0.002.into())), 0.005);
}

#[test]
fn a_text_at_its_limit_is_taken_and_one_over_it_is_told_the_limit() {
    assert_eq!(limits::check("key", &"k".repeat(1024), KEY_BYTES), Ok(()));
    assert!(
        limits::check("key", &"k".repeat(1025), KEY_BYTES).is_err_and(|why| why.contains(" 1 KiB"))
    );
    assert!(
        limits::check("text", &"t".repeat(3 << 20), TASK_BYTES)
            .is_err_and(|why| why.contains(" 2 MiB"))
    );
    assert!(limits::check("key", " \n", KEY_BYTES).is_err());
}

#[test]
fn an_id_is_a_number_that_a_store_can_hold() {
    assert_eq!("7".parse(), Ok(TaskId(7)));
    assert!(["-1", "9223372036854775808", "w"].iter().all(|id| id.parse::<TaskId>().is_err()));
}

#[test]
fn an_agents_budget_is_for_an_hour() {
    let mut worker = Worker::new("w".into(), now());
    let tries = [now(), now(), now() + HOUR / 2, now() + HOUR, now() + HOUR, now() + HOUR, now()];
    let allowed = tries.map(|at| worker.spend_budget(2, at).is_ok());
    assert_eq!(allowed, [true, true, false, true, true, false, true]);
}

#[test]
fn an_inbox_is_bounded_by_count_and_by_size() {
    for (bytes, fit) in [(1, 100), (32 * 1024 - 1, 3)] {
        let (mut worker, mut log) = (Worker::new("w".into(), now()), Log::at(now()));
        while worker.tell(Message { from: "p".into(), text: "x".repeat(bytes) }, &mut log).is_ok() {
        }
        assert_eq!(worker.messages_waiting(), fit);
    }
}

fn findings(mut survey: Survey) -> Vec<(String, Severity)> {
    survey.settings.routes = vec![Route::Desktop];
    let found = health::examine(&survey, &mut Alarm::at(now()));
    found.into_iter().map(|finding| (finding.check, finding.severity)).collect()
}

fn sound() -> Host {
    Host { daemon_running: true, service: true, ..Host::default() }
}

#[test]
fn each_fault_of_the_machine_is_one_finding() {
    let free = |mib: u64| Host { free_bytes: Some(mib << 20), ..sound() };
    let cases = [
        (free(1024), None),
        (free(1023), Some(("low-disk", Severity::Warning))),
        (free(64), Some(("low-disk", Severity::Warning))),
        (free(63), Some(("low-disk", Severity::Error))),
        (Host::default(), Some(("daemon-down", Severity::Error))),
        (Host { service: false, ..sound() }, Some(("unsupervised", Severity::Warning))),
    ];
    for (host, expected) in cases {
        let expected = expected.map(|(check, severity)| (check.to_owned(), severity));
        assert_eq!(findings(Survey { host, ..Survey::default() }), Vec::from_iter(expected));
    }
}

#[test]
fn a_fault_recurs_at_its_third_episode_within_a_week() {
    let recurs = |episodes: &[(u32, u32)]| {
        let heal = |(began, healed): &(u32, u32)| {
            let mut log = Log::at(now() - HOUR * *healed);
            let event =
                log.record(Kind::WorkerHealed, "").account(&"a".into()).with("cause", "login");
            event.with("since", now() - HOUR * *began).clone()
        };
        let heals = episodes.iter().map(heal).collect();
        !findings(Survey { host: sound(), heals, ..Survey::default() }).is_empty()
    };
    assert!(recurs(&[(9, 8), (7, 6), (5, 4)]));
    assert!(!recurs(&[(9, 8), (9, 6), (5, 4)]), "two workers were down together");
    assert!(!recurs(&[(200, 199), (7, 6), (5, 4)]));
}

#[test]
fn refused_messages_recur_unless_a_person_was_at_the_keyboard() {
    for (state, count, found) in [("dead-shell", 3, 1), ("dead-shell", 2, 0), ("needs-input", 3, 0)]
    {
        let mut log = Log::at(now());
        let refusal =
            log.record(Kind::MessageRefused, "").with("state", state).with("pane", "p").clone();
        let survey = Survey { host: sound(), refusals: vec![refusal; count], ..Survey::default() };
        assert_eq!(findings(survey).len(), found, "{count} {state}");
    }
}
