//! What `doctor` finds, and whom it tells.

use reveille_core::health::{self, Alert, Finding, Host, QueueSurvey, Severity, Survey};
use reveille_core::observation::{Exit, Fault, Obstacle, Report};
use reveille_core::settings::{Route, SourceSpec};
use reveille_core::source::{Claim, Condition};
use reveille_core::time::{HOUR, MINUTE};
use reveille_core::{Alarm, Kind, Log, Observation, TaskState, Timestamp, Worker, errand};

use crate::solo::{Solo, now, usual};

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

fn survey(solo: &Solo) -> Survey {
    let mut survey = Survey {
        host: sound(),
        workers: vec![solo.worker.clone()],
        accounts: vec![solo.account.clone()],
        ..Survey::default()
    };
    survey.settings.routes = vec![Route::Desktop];
    survey.settings.workers.insert("a".into(), solo.spec.clone());
    survey.settings.accounts.insert(solo.account.name.clone(), Default::default());
    survey
}

/// With a task of each kind that the fleet owes, since the start.
fn with_work(solo: &Solo) -> Survey {
    let counts = [TaskState::Queued, TaskState::Running, TaskState::Verifying]
        .map(|state| (state, 1))
        .into();
    Survey {
        queues: vec![QueueSurvey { counts, due_since: Some(now()), ..QueueSurvey::default() }],
        ..survey(solo)
    }
}

fn found(survey: &Survey, at: Timestamp, check: &str) -> Option<Finding> {
    health::examine(survey, &mut Alarm::at(at)).into_iter().find(|finding| finding.check == check)
}

fn alert(survey: &Survey, at: Timestamp, check: &str) -> Option<Alert> {
    found(survey, at, check).map(|finding| finding.alert)
}

#[test]
fn only_an_error_is_ill_health_and_the_machines_own_findings_are_local() {
    let mut survey = survey(&Solo::idle(usual));
    for (mib, healthy, alert) in [(64, true, Alert::None), (63, false, Alert::Incident)] {
        survey.host.free_bytes = Some(mib << 20);
        let findings = health::examine(&survey, &mut Alarm::at(now()));
        assert_eq!(
            (health::is_healthy(&findings), findings[0].alert, findings[0].local),
            (healthy, alert, true)
        );
        assert!(findings[0].problem.starts_with(&format!("only {mib} MiB")));
    }
}

#[test]
fn an_untested_version_is_named_for_its_own_agent_alone() {
    let mut survey = survey(Solo::idle(usual).see([Observation::Version("2.0".into())]));
    for (agent, tested, warned) in
        [("claude", "1.0", true), ("claude", "2.0", false), ("codex", "1.0", false)]
    {
        survey.host.tested_versions = vec![(agent.into(), tested.to_owned())];
        assert_eq!(found(&survey, now(), "untested-version").is_some(), warned, "{agent} {tested}");
    }
}

#[test]
fn a_timer_that_is_a_minute_late_is_told() {
    let mut solo = Solo::working(usual);
    let (survey, due) = (survey(solo.meet(Fault::Overloaded)), solo.alarm.unwrap());
    assert_eq!(
        [due, due + MINUTE].map(|at| alert(&survey, at, "hold-overdue")),
        [None, Some(Alert::Incident)]
    );
}

#[test]
fn a_warning_of_a_limit_lasts_until_its_reset() {
    let mut solo = Solo::working(usual);
    let survey = survey(solo.see([Observation::NearLimit { used_percent: None, resets_at: None }]));
    let warned = [now(), now() + HOUR, now() + HOUR * 2]
        .map(|at| found(&survey, at, "near-limit").is_some());
    assert_eq!(warned, [true, false, false]);
}

#[test]
fn workers_that_are_held_for_one_cause_are_one_finding_that_names_the_first_few() {
    let solo = Solo::starting(usual);
    for (count, names) in [(8, "w6, w7)"), (10, "w6, w7 and 2 more)")] {
        let mut survey = survey(&solo);
        survey.workers = (0..count)
            .map(|n| {
                Worker::new(format!("w{n}").as_str().into(), now() - MINUTE * u32::from(n == 5))
            })
            .collect();
        survey.settings.workers = survey
            .workers
            .iter()
            .map(|worker| (worker.name().clone(), solo.spec.clone()))
            .collect();
        let Finding { problem, fix, .. } = found(&survey, now(), "starting").unwrap();
        assert!(problem.contains(names) && fix.contains("logs w5"), "{problem} {fix}");
    }
    assert_eq!(found(&survey(&solo), now(), "starting"), None);
}

#[test]
fn an_account_that_holds_no_worker_names_none() {
    let mut survey = survey(Solo::working(usual).meet(Fault::NoCredit));
    survey.workers.clear();
    assert!(
        found(&survey, now(), "no-credit")
            .unwrap()
            .problem
            .starts_with("The account has no credit, or has reached a limit on spending: ")
    );
}

#[test]
fn a_worker_that_cannot_be_seen_is_an_error_at_once() {
    let mut solo = Solo::working(usual);
    solo.see([Observation::Obstructed(Some((Obstacle::Unreadable, String::new())))]);
    assert_eq!(found(&survey(&solo), now(), "unreadable").unwrap().severity, Severity::Error);
}

#[test]
fn a_tracker_that_is_down_is_told_once_and_only_after_a_while() {
    let mut survey = survey(Solo::claiming().end_errand(errand::Outcome::Hindered(String::new())));
    assert_eq!(found(&survey, now(), "tracker-down").unwrap().subject, "account claude");

    let stale =
        Claim { id: "2".into(), holder: "x".into(), updated_at: now(), release_by: "undo".into() };
    survey.settings.sources.insert("s".into(), SourceSpec::default());
    let down = Some((now(), String::new()));
    survey
        .sources
        .insert("s".into(), Condition { down, stale: vec![stale], ..Condition::default() });
    let findings = health::examine(&survey, &mut Alarm::at(now()));
    assert_eq!(
        findings.iter().map(|finding| finding.subject.as_str()).collect::<Vec<_>>(),
        ["source s", "item 2 of s"]
    );
    assert_eq!(
        [now(), now() + MINUTE * 30].map(|at| alert(&survey, at, "tracker-down")),
        [Some(Alert::None), Some(Alert::Incident)]
    );
    assert!(found(&survey, now(), "stale-claim").unwrap().fix.ends_with("undo"));
}

#[test]
fn a_queue_that_finishes_nothing_is_told_unless_the_fleet_is_down() {
    let told = |change: fn(&mut Worker, &mut Log)| {
        let survey = with_work(Solo::idle(usual).order(change).exit(Exit::Code(0)));
        [now(), now() + HOUR].map(|at| alert(&survey, at, "no-progress"))
    };
    let late = [Some(Alert::None), Some(Alert::Incident)];
    assert_eq!(told(|worker, _| worker.stop(false)), [None, None]);
    assert_eq!(told(|worker, log| worker.switch(false, false, log)), late);
    assert_eq!(told(Worker::pause), late);

    let mut survey = with_work(&Solo::working(usual));
    assert!(found(&survey, now() + HOUR, "no-progress").unwrap().problem.contains("3 tasks"));
    survey.queues[0].name = "other".into();
    assert_eq!(alert(&survey, now(), "unserved"), Some(Alert::Incident));
}

#[test]
fn a_queue_starts_afresh_when_its_account_or_its_worker_comes_back() {
    for (fault, lasted) in [(Fault::NoCredit, MINUTE * 15), (Fault::Overloaded, MINUTE * 30)] {
        let mut solo = Solo::working(usual);
        let survey = with_work(solo.meet(fault).wait(lasted).replace_agent().reply());
        let told =
            [now() + HOUR, now() + HOUR + lasted].map(|at| alert(&survey, at, "no-progress"));
        assert_eq!(told, [None, Some(Alert::Incident)], "{fault:?}");
    }
    let mut solo = Solo::working(usual);
    let mut survey = with_work(solo.meet(Fault::Overloaded).wait(MINUTE).reply());
    survey.accounts[0].name = "another".into();
    survey.accounts[0].opened_at = solo.now;
    assert_eq!(alert(&survey, now() + HOUR, "no-progress"), Some(Alert::Incident));
}

#[test]
fn a_task_that_waits_for_a_worker_that_will_not_come_is_told() {
    let problem = |solo: &Solo, name: &str| {
        found(&Survey { awaited: vec![name.into()], ..survey(solo) }, now(), "pinned")
            .map(|finding| finding.problem)
    };
    let mut solo = Solo::idle(usual);
    assert_eq!(problem(&solo, "a"), None);
    assert!(problem(&solo, "b").unwrap().ends_with("not in the config"));
    assert!(
        problem(solo.order(|worker, log| worker.switch(false, false, log)), "a")
            .unwrap()
            .ends_with("is stopped")
    );
}

#[test]
fn five_failures_with_no_success_since_are_an_error_for_half_a_day() {
    let mut solo = Solo::working(usual);
    solo.queue.max_attempts = 1;
    let failed = solo.report(Report::Fail("no".into())).complete().task().clone();
    let check = |count, last_done, at| {
        let queue = QueueSurvey {
            failures: vec![failed.clone(); count],
            last_done,
            ..QueueSurvey::default()
        };
        let findings =
            health::examine(&Survey { queues: vec![queue], ..survey(&solo) }, &mut Alarm::at(at));
        findings.first().map(|finding| finding.check.clone())
    };
    assert_eq!(check(5, Some(now() - MINUTE), now()).unwrap(), "failing");
    assert_eq!(check(5, Some(now()), now()).unwrap(), "failed");
    assert_eq!(check(4, None, now()).unwrap(), "failed");
    assert_eq!(check(5, None, now() + HOUR * 12), None);
}

#[test]
fn each_question_of_a_task_is_a_finding_of_its_own() {
    let key = |wait| {
        let mut solo = Solo::working(usual);
        let waiting =
            vec![solo.wait(wait).report(Report::Ask("Why?".into())).complete().task().clone()];
        found(&Survey { waiting, ..survey(&solo) }, solo.now, "needs-human").unwrap().key()
    };
    assert_ne!(key(MINUTE), key(MINUTE * 2));
}

#[test]
fn proposals_are_told_once() {
    let queues =
        vec![QueueSurvey { counts: [(TaskState::Proposed, 2)].into(), ..QueueSurvey::default() }];
    assert_eq!(
        alert(&Survey { queues, host: sound(), ..Survey::default() }, now(), "proposed"),
        Some(Alert::Once)
    );
}
