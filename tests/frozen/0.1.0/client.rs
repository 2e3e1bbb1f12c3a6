//! A program written against `reveille-api` 0.1.0, which must go on compiling and working.
//!
//! It names every public item of that crate, and the parts of `reveille-core` that those expose.
//! As the crate's docs say that fields and variants get added, it relies on no list of them being
//! complete. It needs a new fleet with a worker `w` that runs `sh`, and a queue `default` that
//! merges into a `repo` and gives each task one attempt.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use reveille_api::view::{self, Measure, QuestionKind};
use reveille_api::{
    Caller, Client, Command, Error, ErrorKind, EventQuery, Home, NewTask, Order, Query, Reply,
    Request, Subject, Unreachable,
};
use reveille_core::health::{Finding, Severity};
use reveille_core::remedy::{Reason, Wake};
use reveille_core::source::Item;
use reveille_core::task::Decision;
use reveille_core::transcript::{Line, Speaker};
use reveille_core::{
    AccountName, AgentName, Kind, QueueName, SourceName, TaskId, TaskState, Timestamp, Tokens, Usd,
    WorkerName, WorkerState,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

const PATIENCE: Duration = Duration::from_secs(180);

/// Leaves the fleet going down.
pub fn main(state: &Path) {
    let home = Home::at(state);
    paths(&home);
    values();
    words();
    let mut fleet = Fleet(Client::connect(&home).unwrap());
    let landed = orders(&mut fleet);
    queries(&mut fleet, landed);
    errors(&mut fleet, &home);
    the_daemon(fleet, &home);
}

/// Compiles only if each field is there, with this type.
macro_rules! fields {
    ($($type:ty { $($field:ident: $of:ty),+ $(,)? })+) => {$({
        fn traits<T: Clone + std::fmt::Debug + Serialize + DeserializeOwned + Send + Sync>() {}
        traits::<$type>();
        let _ = |value: $type| { $(let _: $of = value.$field;)+ };
    })+};
}

/// Each variant is there, and is this word in text and in JSON.
macro_rules! words {
    ($($type:ident { $($variant:ident $word:literal)+ })+) => {$($({
        let parsed: Result<$type, String> = $word.parse();
        assert!(matches!(parsed, Ok($type::$variant)));
        assert!($type::ALL.contains(&$type::$variant));
        assert_eq!([$type::$variant.as_str(), &$type::$variant.to_string()], [$word; 2]);
        assert_eq!(serde_json::to_value($type::$variant).unwrap(), $word);
    })+)+};
}

const _: fn() = || {
    fields! {
        Order { id: String, caller: Caller, command: Command }
        NewTask {
            text: String, queue: Option<QueueName>, key: Option<String>, priority: Option<i32>,
            after: Vec<TaskId>, worker: Option<WorkerName>,
        }
        EventQuery {
            after: u64, last: Option<usize>, kind: Option<Kind>, worker: Option<WorkerName>,
            task: Option<TaskId>,
        }
        Error { kind: ErrorKind, message: String, item: Option<usize> }
        view::Status {
            daemon: view::Daemon, workers: Vec<view::Worker>, queues: Vec<view::Queue>,
            accounts: Vec<view::Account>, hosts: Vec<view::Host>,
        }
        view::Daemon {
            pid: Option<u32>, guardian_pid: Option<u32>, version: Option<String>,
            since: Option<Timestamp>, config: Option<PathBuf>,
        }
        view::Worker {
            name: WorkerName, state: WorkerState, since: Timestamp, task: Option<TaskId>,
            agent_pid: Option<u32>, account: AccountName, hold: Option<view::Hold>, host: String,
            agent: AgentName, in_pane: bool, queues: Vec<QueueName>, paused: bool, restarting: bool,
            messages_waiting: usize, unrecognised_messages: u64,
        }
        view::Hold {
            kind: Reason, reason: String, ended_by: String, woken_by: String, wakes_at: Timestamp,
            escalates_at: Timestamp,
        }
        view::Queue {
            name: QueueName, workers: usize, tasks: BTreeMap<TaskState, u64>,
            queued_since: Option<Timestamp>,
        }
        view::Account {
            name: AccountName, hold: Option<view::Hold>, canary: Option<WorkerName>,
            resets_at: Option<Timestamp>, near_limit: bool, used_percent: Option<u8>,
            cost_today_usd: Usd,
        }
        view::Task {
            id: TaskId, state: TaskState, text: String, queue: QueueName,
            worker: Option<WorkerName>, attempts: u32, result: Option<String>, priority: i32,
            key: Option<String>, after: Vec<TaskId>, pinned_to: Option<WorkerName>,
            proposed_by: Option<WorkerName>, proposed_in: Option<TaskId>, item: Option<Item>,
            schedule: Option<String>, work: Option<view::Work>, question: Option<view::Question>,
            hold: Option<view::Hold>, cost_usd: Usd, tokens: Tokens, added_at: Timestamp,
            since: Timestamp,
        }
        view::Work {
            repo: String, branch: String, commit: Option<String>, saved: Option<String>,
            landed: bool,
        }
        view::InboxItem { kind: QuestionKind, subject: String, text: String, fix: String }
        view::Question { kind: QuestionKind, text: String, fix: String }
        view::Event { seq: u64, event: reveille_core::Event }
        view::Events { events: Vec<view::Event>, next: u64 }
        view::TranscriptLine { seq: u64, line: Line }
        view::Why { chain: Vec<view::Link> }
        view::Link { subject: String, state: String, explanation: String, hold: Option<view::Hold> }
        view::Doctor { healthy: bool, findings: Vec<Finding>, probes: Vec<view::Probe> }
        view::Overview { status: view::Status, doctor: view::Doctor, inbox: Vec<view::InboxItem> }
        view::Probe { account: AccountName, worker: WorkerName, error: Option<String> }
        view::Report {
            since: Timestamp, until: Timestamp, done: u64, failed: u64, open: u64, cost_usd: Usd,
            done_tasks: Vec<view::Task>, failed_tasks: Vec<view::Task>, needs_person: Vec<Finding>,
            working_secs: f64, idle_secs: f64, lost_secs: BTreeMap<WorkerState, f64>, heals: u64,
        }
        view::Pong { daemon: view::Daemon, going_down: bool, down: bool }
        view::Host { name: String, heard_at: Timestamp, silent: bool, down: bool }
        view::Lane { worker: WorkerName, spans: Vec<view::Span> }
        view::Span {
            state: WorkerState, from: Timestamp, to: Timestamp, seq: Option<u64>,
            ended_by: Option<String>,
        }
        view::Series { since: Timestamp, until: Timestamp, step_ms: u64, points: Vec<view::Point> }
        view::Point { at: Timestamp, done: u64, failed: u64, cost_usd: Usd }
        view::Total { of: Measure, label: String, value: f64 }
        reveille_core::Event {
            at: Timestamp, kind: Kind, worker: Option<WorkerName>, task: Option<TaskId>,
            message: String, details: Map<String, Value>,
        }
        reveille_core::Hold {
            kind: Reason, detail: String, since: Timestamp, wake: Wake, escalates_at: Timestamp,
        }
        Finding { severity: Severity, check: String, subject: String, problem: String, fix: String }
        Item { source: SourceName, id: String }
        Line { at: Timestamp, task: Option<TaskId>, speaker: Speaker, text: String }
        Tokens { input: u64, output: u64 }
    }
    let _: fn(&reveille_core::Hold, Timestamp) -> view::Hold = view::Hold::new;
    let _: fn() -> Result<Home, Error> = Home::from_env;
    let _: (view::Daemon, view::Point) = Default::default();
};

fn words() {
    words! {
        TaskState {
            Proposed "proposed" Blocked "blocked" Queued "queued" Running "running"
            NeedsHuman "needs-human" Verifying "verifying" Done "done" Failed "failed"
            Cancelled "cancelled"
        }
        QuestionKind {
            Question "question" Permission "permission" NoReport "no-report" Review "review"
            OnDone "on-done" Proposal "proposal" Incident "incident"
        }
        Measure {
            Done "done" Failed "failed" Cancelled "cancelled" StateSeconds "state-seconds"
            Heals "heals" Refusals "refusals" CostUsd "cost-usd"
        }
        Severity { Error "error" Warning "warning" }
        Speaker { Prompt "prompt" Agent "agent" Tool "tool" Output "output" System "system" }
        WorkerState {
            Starting "starting" Idle "idle" Working "working" NeedsInput "needs-input"
            RateLimited "rate-limited" OverBudget "over-budget" NoCredit "no-credit"
            AuthDead "auth-dead" Retrying "retrying" Blocked "blocked" ContextFull "context-full"
            Stalled "stalled" Dead "dead" DeadShell "dead-shell" Absent "absent" Unknown "unknown"
            Paused "paused" GaveUp "gave-up" Stopping "stopping" Stopped "stopped"
        }
        Reason {
            Starting "starting" Replacing "replacing" Crashed "crashed" StaleLogin "stale-login"
            Overloaded "overloaded" ContextFull "context-full" Stalled "stalled" GaveUp "gave-up"
            Question "question" Paused "paused" Unreachable "unreachable" Stopped "stopped"
            DeadShell "dead-shell" Absent "absent" Dialog "dialog" InUse "in-use"
            Unreadable "unreadable" Worktree "worktree" CannotLand "cannot-land"
            TrackerDown "tracker-down" HostSilent "host-silent" UsageLimit "usage-limit"
            LoginLost "login-lost" NoCredential "no-credential" NoCredit "no-credit"
            DailyCost "daily-cost" Proposed "proposed" Dependency "dependency" Backoff "backoff"
            Queued "queued" NeedsHuman "needs-human"
        }
        Kind {
            DaemonStarted "daemon.started" DaemonStopping "daemon.stopping"
            ClockJumped "daemon.clock-jumped" DaemonAbsent "daemon.absent"
            StoreRecovered "daemon.store-recovered" GuardianReplaced "daemon.guardian-replaced"
            HostSilent "host.silent" HostBack "host.back" HostForgotten "host.forgotten"
            ConfigApplied "config.applied" ConfigRefused "config.refused"
            RequestRefused "request.refused" TaskAdded "task.added" TaskQueued "task.queued"
            TaskBlocked "task.blocked" TaskClaimed "task.claimed" TaskReleased "task.released"
            TaskNudged "task.nudged" TaskPrepared "task.prepared" TaskVerifying "task.verifying"
            TaskSentBack "task.sent-back" TaskLanding "task.landing" TaskLanded "task.landed"
            TaskSaved "task.saved" TaskNeedsHuman "task.needs-human" TaskParked "task.parked"
            TaskSettled "task.settled" TaskAttemptFailed "task.attempt-failed" TaskDone "task.done"
            TaskFailed "task.failed" TaskCancelled "task.cancelled" ReportRefused "report.refused"
            WorkerState "worker.state" WorkerOrdered "worker.ordered"
            WorkerReported "worker.reported" WorkerFault "worker.fault" WorkerRemedy "worker.remedy"
            WorkerHealed "worker.healed" WorkerGaveUp "worker.gave-up" AgentStarted "agent.started"
            AgentRetired "agent.retired" AgentKilled "agent.killed" AgentExited "agent.exited"
            LeftoversEnded "agent.leftovers-ended" OutputCut "agent.output-cut"
            ModelFallback "agent.model-fallback" PermissionDenied "agent.permission-denied"
            TurnEnded "turn.ended" AccountWarning "account.warning" AccountClosed "account.closed"
            AccountCanary "account.canary" AccountOpened "account.opened"
            MessageStored "message.stored" MessageDelayed "message.delayed"
            MessageDelivered "message.delivered" MessageRefused "message.refused" Post "post"
            SourceDown "source.down" SourceBack "source.back" SourceSettled "source.settled"
            ScheduleSkipped "schedule.skipped" IncidentOpened "incident.opened"
            IncidentCleared "incident.cleared" NotificationSent "notification.sent"
            NotificationFailed "notification.failed"
        }
    }
}

fn paths(home: &Home) {
    home.create().unwrap();
    assert_eq!((Home::VARIABLE, home), ("REVEILLE_HOME", &home.clone()));
    let paths: [(PathBuf, &str); 11] = [
        (home.socket(), "socket"),
        (home.daemon_lock(), "daemon.lock"),
        (home.guardian_lock(), "guardian.lock"),
        (home.database(), "reveille.db"),
        (home.applied_config(), "applied.json"),
        (home.last_seen(), "daemon.seen"),
        (home.log(), "daemon.log"),
        (home.bin(), "bin"),
        (home.worktrees(), "worktrees"),
        (home.workers(), "workers"),
        (home.worker(&w()), "workers/w"),
    ];
    for (path, name) in paths {
        assert_eq!(path, home.path().join(name));
    }
}

fn values() {
    let id: Result<TaskId, String> = "7".parse();
    assert_eq!((id, TaskId::try_from("7".to_owned())), (Ok(TaskId(7)), Ok(TaskId(7))));
    assert_eq!((TaskId(7).0, TaskId(7).to_string(), String::from(TaskId(7))), (7, "7".into(), "7".into()));
    assert!("seven".parse::<TaskId>().is_err());
    assert_eq!([Subject::from("7"), Subject::from("w")], [Subject::Task(TaskId(7)), Subject::Worker(w())]);
    assert_eq!((w().as_str(), w().to_string(), QueueName::default()), ("w", "w".into(), "default".into()));
    assert_eq!([AccountName::from("a").as_str(), AgentName::from("a").as_str(), SourceName::from("a").as_str()], ["a"; 3]);
    assert!(TaskState::Done.is_finished() && !TaskState::Queued.is_finished());
    assert_eq!([Command::Pause(w()).worker(), Command::Retry(TaskId(7)).worker()], [Some(w()), None]);

    let (time, second) = (Timestamp::from_millis(2000), Duration::from_secs(1));
    assert_eq!(((time + second).as_millis(), time.since(time - second)), (3000, second));
    assert_eq!(time.to_string(), "1970-01-01T00:00:02.000Z");
    let mut cost = Usd::ZERO;
    cost += Usd::from(1.5);
    assert_eq!((f64::from(cost), cost.millionths(), cost.to_string()), (1.5, 1_500_000, "$1.50".into()));

    let errors = [Error::invalid("no"), Error::refused("no"), Error::unavailable("no")];
    let kinds = [ErrorKind::Invalid, ErrorKind::Refused, ErrorKind::Unavailable];
    assert_eq!(errors.clone().map(|error| error.kind), kinds);
    let boxed: Box<dyn std::error::Error + Send + Sync> = errors[0].clone().into();
    assert_eq!((boxed.to_string(), reveille_api::reply(1)), ("no".into(), Ok(Value::from(1))));
}

/// Returns a task that has landed.
fn orders(fleet: &mut Fleet) -> TaskId {
    let seen: u64 = fleet.ask(Request::Watch { seen: None });
    fleet.order::<()>(Command::Pause(w()));
    assert_ne!(fleet.ask::<u64>(Request::Watch { seen: Some(seen) }), seen);
    let elsewhere: Option<String> = fleet.order(Command::Tell { worker: w(), text: "Hello.".into() });
    assert_eq!(elsewhere, None);
    fleet.order::<()>(Command::Post { text: "A post.".into() });
    let (target, state, evidence) = ("pane".into(), "working".into(), "a spinner".into());
    fleet.order::<()>(Command::NoteRefusal { target, state, evidence });

    let asks = "if test -z \"$REVEILLE_ANSWER\"; then reveille ask Which; else echo $REVEILLE_ANSWER | tee file; fi";
    let first = NewTask {
        text: asks.into(),
        queue: Some("default".into()),
        key: Some("first".into()),
        priority: Some(1),
        after: Vec::new(),
        worker: Some(w()),
        ..NewTask::default()
    };
    let second = NewTask { text: "reveille propose 'An idea'; false".into(), ..NewTask::default() };
    let ids: Vec<TaskId> = fleet.order(Command::Add(vec![first, second]));
    fleet.order::<()>(Command::Cancel(ids[1]));
    fleet.await_task(ids[1], TaskState::Cancelled);
    fleet.order::<()>(Command::Retry(ids[1]));
    let why: view::Why = fleet.query(Query::Why(Subject::Worker(w())));
    assert_eq!(why.chain[0].hold.as_ref().map(|hold| hold.kind), Some(Reason::Paused));
    fleet.order::<()>(Command::Resume(w()));

    let question = fleet.await_task(ids[0], TaskState::NeedsHuman).question.unwrap();
    assert_eq!((question.kind, question.text.as_str()), (QuestionKind::Question, "Which"));
    let inbox: Vec<view::InboxItem> = fleet.query(Query::Inbox);
    assert!(inbox.iter().any(|item| Subject::from(item.subject.as_str()) == Subject::Task(ids[0])));
    fleet.order::<()>(decide(ids[0], Decision::Answer("blue".into())));
    assert!(fleet.await_task(ids[0], TaskState::Done).work.unwrap().landed);
    fleet.await_task(ids[1], TaskState::Failed);

    let query = Query::Tasks { state: Some(TaskState::Proposed), after: TaskId(0), brief: true };
    let proposed: Vec<view::Task> = fleet.query(query);
    assert_eq!((proposed[0].proposed_by.clone(), proposed[0].proposed_in), (Some(w()), Some(ids[1])));
    fleet.order::<()>(decide(proposed[0].id, Decision::Reject("No.".into())));

    for on in [false, true] {
        let names: Vec<WorkerName> = fleet.order(Command::Switch { name: "w".into(), on, only: false });
        assert_eq!(names, [w()]);
    }
    fleet.order::<()>(Command::Restart { worker: w(), now: false });
    ids[0]
}

fn queries(fleet: &mut Fleet, landed: TaskId) {
    let since = Timestamp::from(SystemTime::now()) - Duration::from_secs(3600);
    let status: view::Status = fleet.query(Query::Status);
    assert_eq!((&status.workers[0].name, status.queues[0].tasks[&TaskState::Done]), (&w(), 1));
    let progress: view::Progress = fleet.query(Query::Progress { ids: vec![landed] });
    assert_eq!(progress[&TaskState::Done], 1);
    assert_eq!(fleet.query::<Vec<view::Task>>(Query::Latest { count: 2 }).len(), 2);

    let all: view::Events = fleet.query(Query::Events(EventQuery::default()));
    let post = all.events.iter().find(|each| each.event.kind == Kind::Post).unwrap();
    assert_eq!(post.event.detail::<&str>("from"), Some("tester"));
    let query = EventQuery {
        after: 0,
        last: Some(5),
        kind: Some(Kind::TaskDone),
        worker: Some(w()),
        task: Some(landed),
        ..EventQuery::default()
    };
    assert_eq!(fleet.query::<view::Events>(Query::Events(query)).events.len(), 1);

    let is_answer = |line: &Line| line.speaker == Speaker::Agent && line.text == "blue";
    let query = Query::Transcript { worker: w(), after: None, last: 99 };
    assert!(fleet.query::<Vec<view::TranscriptLine>>(query).iter().any(|each| is_answer(&each.line)));
    assert!(fleet.query::<Vec<Line>>(Query::TaskTranscript(landed)).iter().any(is_answer));
    assert!(fleet.query::<String>(Query::Diff(landed)).contains("+blue"));
    let lanes: Vec<view::Lane> = fleet.query(Query::Timeline { since, workers: vec![w()] });
    assert!(lanes[0].worker == w() && !lanes[0].spans.is_empty());
    let series: view::Series = fleet.query(Query::Series { since });
    assert_eq!(series.points.iter().map(|point| point.done).sum::<u64>(), 1);
    let totals: Vec<view::Total> = fleet.query(Query::Totals);
    assert!(totals.iter().any(|total| total.of == Measure::Done && total.value == 1.0));
    let doctor: view::Doctor = fleet.query(Query::Doctor);
    assert!(doctor.findings.iter().any(|finding| finding.check == "failed"));
    assert_eq!(fleet.query::<view::Overview>(Query::Overview).status.daemon.pid, status.daemon.pid);
    let report: view::Report = fleet.query(Query::Report { since });
    assert_eq!((report.done, report.failed, report.done_tasks[0].id), (1, 1, landed));
}

fn errors(fleet: &mut Fleet, home: &Home) {
    let mut refuse = |caller, command| fleet.call(Request::Command(Order::new(caller, command))).unwrap_err();
    let empty = refuse(person(), Command::Add(vec![NewTask::default()]));
    assert_eq!((empty.kind, empty.item), (ErrorKind::Invalid, Some(0)));
    assert!(refuse(person(), Command::ForgetHost("nobody".into())).message.contains("nobody"));
    assert_eq!(refuse(person(), decide(TaskId(1), Decision::Approve)).kind, ErrorKind::Refused);
    let agent = Caller::Agent { token: "made-up".into() };
    assert_eq!(refuse(agent, Command::Pause(w())).kind, ErrorKind::Refused);

    assert!(matches!(Client::connect(&Home::at(&home.path().join("none"))), Err(Unreachable::Gone)));
    assert!(matches!(std::io::Error::from(std::io::ErrorKind::TimedOut).into(), Unreachable::Silent));
}

fn the_daemon(mut fleet: Fleet, home: &Home) {
    // A pulse is answered at the next tick, which is seldom within a millisecond.
    let pulse = match fleet.0.call(&Request::Pulse, Duration::from_millis(1)) {
        Err(Unreachable::Silent) => fleet.0.await_reply(PATIENCE),
        other => other,
    };
    let old: view::Pong = serde_json::from_value(pulse.unwrap().unwrap()).unwrap();
    assert!(!old.going_down && !old.down);
    fleet.call(Request::Reload { caller: person() }).unwrap();
    fleet.ask::<view::Pong>(Request::Restart { caller: person() });

    let mut fleet = wait_for(|| {
        let mut client = Client::connect(home).ok()?;
        let pong = client.call(&Request::Ping, PATIENCE).ok()?.ok()?;
        let new: view::Pong = serde_json::from_value(pong).unwrap();
        (new.daemon.since != old.daemon.since).then_some(Fleet(client))
    });
    fleet.order::<()>(Command::Down { now: true });
}

struct Fleet(Client);

impl Fleet {
    fn call(&mut self, request: Request) -> Reply {
        self.0.call(&request, PATIENCE).unwrap()
    }

    #[track_caller]
    fn ask<T: DeserializeOwned>(&mut self, request: Request) -> T {
        serde_json::from_value(self.call(request).unwrap()).unwrap()
    }

    #[track_caller]
    fn order<T: DeserializeOwned>(&mut self, command: Command) -> T {
        self.ask(Request::Command(Order::new(person(), command)))
    }

    #[track_caller]
    fn query<T: DeserializeOwned>(&mut self, query: Query) -> T {
        self.ask(Request::Query(query))
    }

    #[track_caller]
    fn await_task(&mut self, id: TaskId, state: TaskState) -> view::Task {
        wait_for(|| Some(self.query::<view::Task>(Query::Task(id))).filter(|task| task.state == state))
    }
}

#[track_caller]
fn wait_for<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "timed out");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn decide(task: TaskId, decision: Decision) -> Command {
    Command::Decide { subject: Subject::Task(task), decision }
}

fn person() -> Caller {
    Caller::Person { name: "tester".into() }
}

fn w() -> WorkerName {
    "w".into()
}
