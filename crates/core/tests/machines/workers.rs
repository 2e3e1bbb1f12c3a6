//! A worker's edges: what it records, what a person orders, and what only some agents do.

use std::time::Duration;

use reveille_core::action::Grounds;
use reveille_core::money::Price;
use reveille_core::observation::{
    Call, Exit, Fault, Obstacle, Outcome, Remains, Report, Request, Vitals,
};
use reveille_core::remedy::{Reason, Wake};
use reveille_core::settings::{Context, Finish, PaneSpec, WorkerSpec};
use reveille_core::task::{Decision, Dependencies, Note};
use reveille_core::time::{HOUR, MINUTE, SECOND};
use reveille_core::worker::{Duty, Message};
use reveille_core::{
    Action, Kind, Log, Observation, TaskState, Timestamp, Tokens, Worker, WorkerState,
};

use crate::fleet::START;
use crate::solo::{Solo, completed};

const SWEPT: [Observation; 1] = [Observation::Swept { ended: 0 }];

fn now() -> Timestamp {
    Timestamp::from_millis(START)
}

fn usual(_: &mut WorkerSpec) {}

fn keeping(spec: &mut WorkerSpec) {
    spec.context = Context::Keep;
}

fn resident(spec: &mut WorkerSpec) {
    spec.queues.clear();
}

fn in_a_pane(spec: &mut WorkerSpec) {
    (spec.pane, spec.context) = (Some(PaneSpec::default()), Context::Keep);
}

fn asks(id: impl ToString) -> Observation {
    let call = Call { tool: "Bash".into(), input: id.to_string() };
    Observation::PermissionAsked(Request { id: id.to_string(), call })
}

fn obstructed(obstacle: Obstacle) -> [Observation; 1] {
    [Observation::Obstructed(Some((obstacle, String::new())))]
}

impl Solo {
    fn retires(&self) -> bool {
        self.actions.iter().any(|action| matches!(action, Action::Retire { .. }))
    }

    fn kills(&self) -> Option<Grounds> {
        self.actions.iter().find_map(|action| {
            if let Action::Kill(warrant) = action { Some(warrant.grounds()) } else { None }
        })
    }

    fn mail(&self) -> Vec<&str> {
        self.said()
            .iter()
            .flat_map(|prompt| &prompt.messages)
            .map(|message| message.text.as_str())
            .collect()
    }

    /// An idle worker, with a copy of this one's account.
    fn colleague(&self) -> Self {
        let mut other = Self { worker: Worker::new("b".into(), now()), task: None, ..self.clone() };
        other.wait(Duration::ZERO).see([Observation::Ready]);
        other
    }

    fn held_for(&self) -> Option<Reason> {
        self.worker.hold().map(|hold| hold.kind)
    }
}

#[test]
fn an_agents_budget_is_for_an_hour() {
    let mut worker = Worker::new("w".into(), now());
    let tries = [now(), now(), now() + HOUR / 2, now() + HOUR, now() + HOUR, now() + HOUR, now()];
    let allowed = tries.map(|at| worker.spend_budget(2, at).is_ok());
    assert_eq!(allowed, [true, true, false, true, true, false, true]);
    assert!(
        worker.spend_budget(1, now()).unwrap_err().ends_with("try again at Jan 15 13:00:00 UTC")
    );
}

#[test]
fn an_inbox_is_bounded_by_count_and_by_size() {
    for (bytes, fit) in [(1, 100), (32 * 1024 - 2, 3)] {
        let (mut worker, mut log) = (Worker::new("w".into(), now()), Log::at(now()));
        while worker.tell(Message { from: "me".into(), text: "x".repeat(bytes) }, &mut log).is_ok()
        {
        }
        assert_eq!(worker.messages_waiting(), fit);
    }
}

#[test]
fn what_an_agent_tells_of_itself_is_kept() {
    let mut solo =
        Solo::starting(|spec| spec.price = Some(Price { input: 1.0.into(), output: 2.0.into() }));
    let (launch, tokens) =
        (solo.worker.launch().unwrap(), Tokens { input: 1_000_000, output: 1_000_000 });
    assert!(matches!(solo.actions[..], [Action::Launch { launch: its, .. }] if its == launch));
    solo.wait(SECOND).see([
        Observation::Started { pid: 7 },
        Observation::Version("2.0".into()),
        Observation::Ready,
    ]);
    solo.add_task().see([
        Observation::Unrecognised,
        Observation::Unrecognised,
        Observation::Used(tokens),
        Observation::Used(tokens),
    ]);
    let worker = &solo.worker;
    assert_eq!(
        (worker.agent_pid(), worker.version(), worker.unrecognised(), worker.since()),
        (Some(7), Some("2.0"), 2, solo.now)
    );
    assert_eq!((solo.task().tokens.input, solo.task().cost), (2_000_000, 6.0.into()));
    assert_eq!(solo.complete().logged(Kind::TurnEnded).unwrap().details["cost_usd"], 6.0);
    assert_eq!(
        solo.see([Observation::Swept { ended: 2 }]).logged(Kind::LeftoversEnded).unwrap().message,
        "ended what was left running: 2 programs"
    );
}

#[test]
fn a_stop_outlasts_up_and_a_start_waits_for_it() {
    let mut solo = Solo::idle(usual);
    assert!(solo.order(|worker, log| worker.switch(true, false, log)).events.is_empty());
    solo.order(|worker, log| worker.switch(false, false, log)).exit(Exit::Code(0));
    assert!(!solo.order(Worker::serve).worker.is_dependable());
    assert_eq!(
        solo.order(|worker, log| worker.switch(true, true, log)).worker.state(),
        WorkerState::Stopped
    );
    assert!(solo.worker.is_dependable());
    assert_eq!(solo.order(Worker::serve).worker.state(), WorkerState::Starting);
}

#[test]
fn a_worker_that_has_left_the_config_takes_no_order() {
    let mut solo = Solo::idle(usual);
    assert!(solo.order(|worker, _| worker.leave()).retires());
    solo.order(|worker, log| worker.switch(false, false, log))
        .order(|worker, _| worker.stop(false));
    assert_eq!((solo.worker.duty(), solo.worker.is_dependable()), (Duty::Leave, false));
}

#[test]
fn a_silent_hosts_workers_are_unknown_unless_they_had_stopped() {
    let (mut idle, mut stopped) = (Solo::idle(usual), Solo::idle(usual));
    stopped.order(|worker, _| worker.stop(false)).exit(Exit::Code(0));
    for (solo, state) in [(&mut idle, WorkerState::Unknown), (&mut stopped, WorkerState::Stopped)] {
        solo.worker.fall_silent(&mut Log::at(now()));
        assert_eq!(
            (solo.worker.state(), solo.worker.is_dependable()),
            (state, state == WorkerState::Stopped)
        );
    }
}

#[test]
fn a_worker_with_no_agent_stops_without_its_holder() {
    for (one_shot, state) in [(true, WorkerState::Stopped), (false, WorkerState::Unknown)] {
        let mut solo = Solo::idle(|spec| spec.one_shot = one_shot);
        assert_eq!(
            solo.order(|worker, _| worker.lose_contact(now())).wait(MINUTE).worker.state(),
            WorkerState::Unknown
        );
        assert_eq!(solo.order(|worker, _| worker.stop(false)).worker.state(), state);
    }
}

#[test]
fn a_restart_and_a_reload_wait_for_background_work() {
    let restart: fn(&mut Solo) = |solo| solo.worker.restart(false, &mut Log::at(now()));
    for change in [restart, |solo| solo.spec.digest = 1] {
        let mut solo = Solo::idle(usual);
        change(solo.see([Observation::Background(1)]));
        assert!(!solo.wait(MINUTE).retires() && !solo.see([Observation::Background(0)]).retires());
        assert!(solo.wait(SECOND * 2).retires());
        assert_eq!(solo.worker.is_restarting(), solo.spec.digest == 0);
        assert!(!solo.replace_agent().worker.is_restarting());
    }
}

#[test]
fn an_idle_agent_is_parked_and_woken_on_demand() {
    let parked = |spec: &mut WorkerSpec| spec.heal.idle_timeout = Some(HOUR);
    let mut solo = Solo::idle(parked);
    solo.wait(MINUTE).tell("Hello.").reply().complete();
    assert!(!solo.wait(HOUR - SECOND).retires() && solo.wait(SECOND).retires());
    assert_eq!(
        (solo.exit(Exit::Code(0)).wait(HOUR).worker.state(), solo.worker.launch()),
        (WorkerState::Idle, None)
    );
    let mut unparked = solo.clone();
    unparked.spec.heal.idle_timeout = None;
    assert!(
        unparked.wait(SECOND).worker.launch().is_some()
            && solo.add_task().worker.launch().is_some()
    );

    assert!(!Solo::idle(parked).see([Observation::Background(1)]).wait(HOUR).retires());
    assert!(
        !Solo::idle(|spec| [parked, in_a_pane].iter().for_each(|change| change(spec)))
            .wait(HOUR)
            .retires()
    );
}

#[test]
fn only_a_resident_is_told_to_continue() {
    let mut solo = Solo::idle(resident);
    solo.tell("Begin.").reply().complete().spec.heal.continue_after = Some(HOUR);
    assert_eq!(solo.wait(HOUR - SECOND).said(), None);
    assert_eq!(solo.wait(SECOND).said().unwrap().notes, [Note::Continue]);
    assert_eq!(Solo::idle(|spec| spec.heal.continue_after = Some(HOUR)).wait(HOUR).said(), None);
}

#[test]
fn a_resident_command_is_run_for_a_message() {
    let mut solo = Solo::idle(|spec| (spec.one_shot, spec.queues) = (true, Vec::new()));
    assert!(matches!(solo.tell("Go.").actions[..], [Action::Launch { prompt: Some(_), .. }]));
}

#[test]
fn a_message_is_sent_again_unless_the_model_has_certainly_read_it() {
    let mut solo = Solo::idle(resident);
    solo.tell("opening").reply().tell("later").see([Observation::Replied]);
    assert_eq!(solo.clone().replace_agent().mail(), ["later"]);
    let more = Observation::TurnEnded { outcome: completed(), more: true };
    assert_eq!(solo.clone().see([more]).replace_agent().mail(), ["later"]);
    assert_eq!(solo.complete().tell("next").replace_agent().mail(), ["next"]);
    assert_eq!(
        Solo::idle(resident).tell("unanswered").tell("too").replace_agent().mail(),
        ["unanswered", "too"]
    );
}

#[test]
fn a_message_waits_while_the_worker_stops_and_its_delay_is_logged_once() {
    let mut solo = Solo::working(usual);
    assert_eq!(
        solo.tell("sent")
            .order(|worker, _| worker.stop(false))
            .tell("kept")
            .worker
            .messages_waiting(),
        1
    );

    assert!(solo.logged(Kind::MessageDelayed).is_none());

    let mut solo = Solo::idle(resident);
    solo.order(Worker::pause);
    for text in ["one", "two"] {
        assert!(
            solo.tell(text).logged(Kind::MessageDelayed).is_some()
                && solo.wait(SECOND).events.is_empty()
        );
    }
    assert!(
        solo.order(Worker::resume)
            .reply()
            .complete()
            .order(Worker::pause)
            .tell("three")
            .logged(Kind::MessageDelayed)
            .is_some()
    );
}

#[test]
fn a_question_outside_a_task_needs_a_turn_of_chat() {
    let ask = || Report::Ask("Which?".into());
    assert!(Solo::idle(usual).report(ask()).logged(Kind::ReportRefused).is_some());
    let mut solo = Solo::idle(usual);
    assert!(
        solo.see([Observation::TurnStarted]).report(ask()).complete().worker.question().is_some()
    );
    assert_eq!(solo.wait(SECOND * 30).worker.question(), None);

    let mut solo = Solo::working(usual);
    solo.finish().see([Observation::TurnStarted, Observation::Conversation("old".into())]);
    assert!(
        solo.report(ask()).logged(Kind::ReportRefused).is_some(),
        "what the last task left has asked"
    );
    assert!(matches!(solo.exit(Exit::Lost).actions[..], [Action::Launch { resume: None, .. }]));
}

#[test]
fn requests_are_put_to_a_person_one_at_a_time_and_are_bounded() {
    let mut solo = Solo::working(keeping);
    assert!(solo.see((0..64).map(asks)).actions.is_empty());
    assert!(matches!(solo.see([asks(64)]).actions[..], [Action::Deny { stop: false, .. }]));
    let withdrawn = |id: &str| [Observation::PermissionWithdrawn { id: id.into() }];
    assert!(solo.see(withdrawn("1")).events.is_empty());
    assert!(solo.see(withdrawn("0")).task().question().unwrap().to_string().ends_with("Bash: 2"));

    let task = solo.task.as_mut().unwrap();
    task.decide(Decision::Approve, Dependencies::Done, &mut Log::at(now())).unwrap();
    assert_eq!(solo.wait(SECOND).actions, [Action::Allow { request: "2".into() }]);
    assert_eq!(solo.complete().said().unwrap().notes, [Note::Nudge], "the approval has been used");
}

#[test]
fn a_turn_that_is_being_stopped_gets_no_leave_and_no_further_turn() {
    let mut solo = Solo::working(usual);
    solo.task.as_mut().unwrap().cancel(&mut Log::at(now())).unwrap();
    assert!(matches!(solo.wait(SECOND).see([asks(1)]).actions[..], [Action::Deny { .. }]));
    assert_eq!(
        solo.see([Observation::TurnEnded { outcome: Outcome::Interrupted, more: true }]).actions,
        [Action::Interrupt]
    );
    assert_eq!(
        [29, 1].map(|seconds| solo.wait(SECOND * seconds).kills()),
        [None, Some(Grounds::Cancelled)]
    );
}

#[test]
fn a_residents_request_is_refused_with_the_reason_or_lapses_with_its_turn() {
    let mut solo = Solo::idle(resident);
    solo.tell("Go.").reply().see([asks(1)]);
    assert_eq!(solo.clone().complete().worker.question(), None);
    assert!(solo.clone().tell("No answer.").worker.question().is_some());
    solo.order(|worker, log| {
        worker.decide_for(Decision::Reject("Unsafe.".into()), "p", log).unwrap()
    });
    assert!(matches!(&solo.actions[..], [Action::Deny { why, .. }] if why.ends_with("Unsafe.")));
}

#[test]
fn a_turn_that_nobody_of_ours_stopped_is_a_fault_unless_a_person_shares_the_agent() {
    assert_eq!(
        Solo::working(usual).end_turn(Outcome::Interrupted).held_for(),
        Some(Reason::Overloaded)
    );
    let interrupted = Note::Interrupted { by: "it was interrupted".into() };
    assert_eq!(
        Solo::working(in_a_pane).end_turn(Outcome::Interrupted).said().unwrap().notes,
        [interrupted]
    );
    assert_eq!(Solo::idle(in_a_pane).reply().end_turn(Outcome::Interrupted).said(), None);
}

#[test]
fn a_turn_with_another_behind_it_finishes_nothing() {
    let mut solo = Solo::working(|spec| spec.finish = Finish::Turn);
    solo.see([Observation::TurnEnded { outcome: completed(), more: true }]).meet(Fault::Overloaded);
    assert_eq!(solo.task().state(), TaskState::Running);
    assert_eq!(
        Solo::working(usual).report(Report::Done(String::new())).complete().task().result(),
        Some("That is all.")
    );
}

#[test]
fn an_obstacle_keeps_its_start_and_gives_way_to_an_order_unless_it_may_hide_work() {
    let mut solo = Solo::working(in_a_pane);
    let since = |solo: &mut Solo, obstacle| {
        solo.wait(SECOND)
            .see(obstructed(obstacle))
            .worker
            .hold()
            .unwrap()
            .since
            .since(now())
            .as_secs()
    };
    assert_eq!(
        [Obstacle::Dialog, Obstacle::Dialog, Obstacle::Person]
            .map(|obstacle| since(&mut solo, obstacle)),
        [1, 1, 3]
    );

    let restart: fn(&mut Worker, &mut Log) = |worker, log| worker.restart(false, log);
    for order in [restart, |worker, _| worker.stop(false)] {
        assert!(Solo::working(in_a_pane).see(obstructed(Obstacle::Dialog)).order(order).retires());
        assert!(Solo::idle(in_a_pane).see(obstructed(Obstacle::Unreadable)).order(order).retires());
        assert!(
            !Solo::working(in_a_pane).see(obstructed(Obstacle::Unreadable)).order(order).retires()
        );
    }
}

#[test]
fn a_pane_shows_what_is_left_of_its_agent() {
    for (remains, state) in [
        (Remains::Shell, WorkerState::DeadShell),
        (Remains::Nothing, WorkerState::Absent),
        (Remains::DeadPane, WorkerState::Dead),
    ] {
        assert_eq!(
            Solo::working(in_a_pane).replace_agent().exit(Exit::Left(remains)).worker.state(),
            state
        );
    }
}

#[test]
fn a_kept_conversation_is_briefed_again_only_if_it_died_just_after_the_task_began() {
    let brief =
        |change, wait| Solo::working(change).wait(wait).replace_agent().said().unwrap().brief;
    assert_eq!(
        [SECOND, SECOND * 2].map(|wait| brief(keeping as fn(&mut WorkerSpec), wait)),
        [true, false]
    );
}

#[test]
fn a_conversation_stays_with_its_account() {
    let mut solo = Solo::working(usual);
    solo.order(|worker, _| worker.stop(true)).exit(Exit::Signal(15)).spec.account = "other".into();
    assert!(solo.order(Worker::serve).see([Observation::Ready]).said().unwrap().brief);
}

#[test]
fn a_clock_that_is_set_back_costs_a_task_nothing_and_delays_no_remedy() {
    let skip_back = |solo: &mut Solo| {
        let then = std::mem::replace(&mut solo.now, now() - HOUR);
        solo.order(|worker, log| worker.skip_time(then, log.now())).alarm
    };
    let mut solo = Solo::working(usual);
    solo.queue.max_time = Some(MINUTE * 3);
    assert_eq!(skip_back(solo.wait(MINUTE)), Some(now() - HOUR + MINUTE * 2));
    skip_back(solo.meet(Fault::Overloaded));
    assert!(solo.said().is_none(), "the clock has not moved");
    solo.now = now();
    skip_back(&mut solo);
    assert!(solo.said().is_some());
    assert_eq!(
        skip_back(Solo::idle(usual).see([1, 0].map(Observation::Background))),
        Some(now() - HOUR + SECOND * 2)
    );
}

#[test]
fn a_tenth_of_a_core_is_not_work() {
    for (cpu, stalled) in [(30_000, true), (30_001, false)] {
        let vitals =
            |ms| [Observation::Vitals(Vitals { cpu: Duration::from_millis(ms), suspended: false })];
        let mut solo = Solo::working(usual);
        solo.wait_for_alarm().see(vitals(0)).wait_for_alarm().see(vitals(cpu));
        assert_eq!(solo.actions.contains(&Action::Interrupt), stalled);
    }
}

#[test]
fn a_suspended_command_is_killed_at_its_first_stall() {
    let vitals = || [Observation::Vitals(Vitals { cpu: Duration::ZERO, suspended: true })];
    let mut solo = Solo::working(|spec| spec.one_shot = true);
    solo.wait_for_alarm().see(vitals()).wait_for_alarm().see(vitals());
    assert!(
        solo.kills().is_some()
            && solo.logged(Kind::WorkerRemedy).unwrap().message.starts_with("relaunching")
    );
}

#[test]
fn a_conversation_that_went_on_after_compacting_is_compacted_again() {
    for (replies, compacts) in [(19, false), (20, true)] {
        let mut solo = Solo::working(usual);
        solo.meet(Fault::ContextFull).complete().see(vec![Observation::Replied; replies]);
        assert_eq!(solo.meet(Fault::ContextFull).actions.contains(&Action::Compact), compacts);
    }
}

#[test]
fn an_answer_ends_the_backoff_of_an_overload_and_not_of_another_error() {
    for (fault, wait, since) in [(Fault::Overloaded, 2, 2), (Fault::Other, 4, 2)] {
        let mut solo = Solo::working(usual);
        let hold =
            solo.meet(fault).wait_for_alarm().reply().meet(fault).worker.hold().unwrap().clone();
        assert_eq!(
            (hold.wake, hold.since),
            (Wake::At(solo.now + SECOND * wait), now() + SECOND * since)
        );
    }
}

#[test]
fn a_task_that_has_not_begun_is_not_kept_through_a_long_wait() {
    for (seconds, state) in [(5, TaskState::Running), (6, TaskState::Queued)] {
        let mut solo = Solo::idle(|spec| spec.heal.backoff = SECOND * seconds);
        assert_eq!(solo.add_task().meet(Fault::Overloaded).task().state(), state);
    }
}

#[test]
fn background_work_is_waited_for_so_long_and_then_stopped() {
    let mut solo = Solo::working(usual);
    solo.see([Observation::Background(1)]).complete();
    assert_eq!(
        solo.clone()
            .tell("Hello.")
            .said()
            .map(|prompt| (prompt.notes.len(), prompt.messages.len())),
        Some((0, 1))
    );
    assert_eq!(solo.wait(HOUR - SECOND).said(), None);
    assert_eq!(solo.wait(SECOND).said().unwrap().notes, [Note::Nudge]);

    assert_eq!(solo.finish().wait(SECOND * 5).actions, [Action::StopBackground]);
    assert_eq!(solo.alarm, Some(solo.now + SECOND * 5));
    assert!(solo.wait_for_alarm().retires());
}

#[test]
fn leftovers_have_a_grace_unless_their_task_was_taken_away() {
    let sweep = |grace| Action::Sweep { grace };
    assert_eq!(Solo::working(usual).finish().actions, [Action::Lease(None), sweep(SECOND * 5)]);
    let mut solo = Solo::working(usual);
    solo.task.as_mut().unwrap().cancel(&mut Log::at(now())).unwrap();
    assert!(solo.end_turn(Outcome::Interrupted).actions.contains(&sweep(Duration::ZERO)));
}

#[test]
fn an_agent_that_cannot_clear_is_replaced() {
    assert!(
        Solo::working(usual)
            .finish()
            .see(SWEPT)
            .end_turn(Outcome::Failed { reason: String::new() })
            .retires()
    );
}

#[test]
fn a_gate_says_who_tries_and_whether_credentials_could_open_it() {
    for (fault, credentials) in
        [(Fault::NoCredit, true), (Fault::UsageLimit { resets_at: None }, false)]
    {
        let mut solo = Solo::working(usual);
        let open = solo.account.clone();
        assert!(
            !solo.see([Observation::Spent(1.0.into())]).account.gate_differs(&open)
                && !open.is_closed()
        );
        let closed = solo.meet(fault).account.clone();
        assert_eq!(
            (closed.is_closed(), closed.awaits_credentials(), closed.canary()),
            (true, credentials, None)
        );
        solo.account.try_now(now());
        assert_eq!(solo.wait(Duration::ZERO).account.canary(), Some(&"a".into()));
        assert!(closed.gate_differs(&open) && solo.account.gate_differs(&closed));
    }
}

#[test]
fn a_reset_within_six_hours_is_not_told_at_once() {
    for (ahead, told_in) in
        [(HOUR * 6, HOUR * 6 + MINUTE * 30), (HOUR * 6 + SECOND, Duration::ZERO)]
    {
        let mut solo = Solo::working(usual);
        solo.meet(Fault::UsageLimit { resets_at: Some(now() + ahead) });
        assert_eq!(solo.worker.hold().unwrap().escalates_at, now() + told_in);
    }
}

#[test]
fn a_warning_is_logged_again_once_its_window_has_reset() {
    let mut solo = Solo::working(usual);
    let warned = [0, 1, 60].map(|minutes| {
        let warning = Observation::NearLimit { used_percent: None, resets_at: Some(now() + HOUR) };
        solo.now = now() + MINUTE * minutes;
        solo.see([warning]).logged(Kind::AccountWarning).is_some()
    });
    assert_eq!(warned, [true, false, true]);
}

#[test]
fn a_warnings_reset_is_believed_within_reason() {
    for (stated, taken) in [(HOUR * 5, HOUR * 5), (HOUR * 24 * 40, HOUR)] {
        let warning =
            Observation::NearLimit { used_percent: None, resets_at: Some(now() + stated) };
        assert_eq!(
            Solo::working(usual).see([warning]).account.warning.unwrap().resets_at,
            now() + taken
        );
    }
}

#[test]
fn a_worker_that_mends_its_login_waits_for_a_limit_that_another_has_met() {
    let mut solo = Solo::working(usual);
    assert!(
        solo.meet(Fault::StaleLogin).worker.awaits_credentials()
            && !Solo::idle(usual).worker.awaits_credentials()
    );
    let mut other = solo.colleague();
    other.add_task().meet(Fault::UsageLimit { resets_at: Some(now() + HOUR) });
    solo.account = other.account;
    assert_eq!(solo.replace_agent().said(), None);
}

#[test]
fn logins_are_mended_one_at_a_time() {
    let mut solo = Solo::working(usual);
    let mut other = solo.meet(Fault::StaleLogin).colleague();
    assert_eq!(other.add_task().meet(Fault::StaleLogin).kills(), None);
    assert!(
        other
            .worker
            .hold()
            .unwrap()
            .detail
            .ends_with("another worker of its account is trying first")
    );
}

#[test]
fn a_canary_that_is_paused_stands_down() {
    for fault in [Fault::NoCredit, Fault::StaleLogin] {
        let mut solo = Solo::idle(resident);
        solo.tell("Go.").meet(fault).account.try_now(now());
        assert!(solo.wait(SECOND).account.canary().is_some());
        assert_eq!(
            solo.order(Worker::pause).exit(Exit::Signal(15)).account.canary(),
            None,
            "{fault:?}"
        );
    }
}

#[test]
fn a_conversation_with_no_name_cannot_be_compacted() {
    let mut solo = Solo::idle(usual);
    assert!(
        solo.add_task()
            .meet(Fault::ContextFull)
            .logged(Kind::WorkerRemedy)
            .unwrap()
            .message
            .starts_with("starting a fresh")
    );
}

#[test]
fn a_hold_never_names_a_time_that_has_passed() {
    let mut solo = Solo::working(|spec| spec.heal.max_relaunches = 0);
    assert_eq!(solo.exit(Exit::Lost).worker.hold().unwrap().wake, Wake::At(now() + MINUTE * 15));
    let mut solo = Solo::working(usual);
    solo.meet(Fault::Overloaded).see([Observation::TurnStarted]);
    assert_eq!(
        [1, 1].map(|seconds| solo.wait(SECOND * seconds).worker.hold().unwrap().wake),
        [Wake::At(now() + SECOND * 2), Wake::OnEvent]
    );
}

#[test]
fn a_kept_conversation_takes_its_task_back_after_a_down() {
    let mut solo = Solo::working(keeping);
    solo.order(|worker, _| worker.stop(true)).exit(Exit::Signal(15));
    assert!(!solo.order(Worker::serve).see([Observation::Ready]).said().unwrap().brief);
}

#[test]
fn limits_run_from_the_first_word_to_the_report() {
    let mut solo = Solo::idle(usual);
    (solo.queue.max_time, solo.queue.max_cost) = (Some(MINUTE), Some(1.0.into()));
    assert_eq!(solo.add_task().alarm, Some(now() + MINUTE));
    solo.report(Report::Done("built".into())).see([Observation::Spent(2.0.into())]).wait(HOUR);
    assert_eq!(solo.complete().task().state(), TaskState::Done);
}

#[test]
fn a_worker_that_has_started_is_not_started_again() {
    let mut solo = Solo::working(usual);
    assert!(solo.order(Worker::serve).events.is_empty());
}

#[test]
fn only_the_end_of_background_work_is_followed_by_a_calm() {
    for (counts, state) in
        [([0, 0], WorkerState::Idle), ([2, 1], WorkerState::Idle), ([1, 0], WorkerState::Working)]
    {
        assert_eq!(
            Solo::idle(usual).see(counts.map(Observation::Background)).worker.state(),
            state
        );
    }
}

#[test]
fn a_death_between_turns_is_the_tasks_only_if_its_background_work_was_running() {
    for (background, state) in [(0, TaskState::Running), (1, TaskState::Failed)] {
        let mut solo = Solo::working(usual);
        solo.queue.max_attempts = 1;
        solo.see([Observation::Background(background)])
            .meet(Fault::Overloaded)
            .exit(Exit::Signal(9));
        assert_eq!(solo.task().state(), state);
    }
}

#[test]
fn a_task_pays_for_the_time_to_its_agents_death_unless_nobody_knows_when_that_was() {
    for (exit, left) in [(Exit::Signal(9), 1), (Exit::Lost, 3)] {
        let mut solo = Solo::working(usual);
        (solo.queue.max_time, solo.now) = (Some(MINUTE * 3), now() + MINUTE * 2);
        assert_eq!(
            solo.exit(exit).see([Observation::Ready]).alarm,
            Some(now() + MINUTE * (2 + left))
        );
    }
}

#[test]
fn a_conversation_that_an_agent_names_between_turns_is_not_its_tasks() {
    let mut solo = Solo::idle(usual);
    solo.add_task().meet(Fault::Overloaded).see([Observation::Conversation("other".into())]);
    assert_eq!(solo.task().conversation, None);
}

#[test]
fn a_late_reply_does_not_pass_for_the_next_attempts() {
    let mut solo = Solo::idle(keeping);
    let (task, mut log) = (solo.add_task().task.as_mut().unwrap(), Log::at(now()));
    task.cancel(&mut log).and(task.retry(Dependencies::Done, &mut log)).unwrap();
    solo.see([Observation::Replied]).end_turn(Outcome::Interrupted).see(SWEPT);
    assert!(matches!(solo.said().unwrap().notes[..], [Note::Retry { .. }]));
}
