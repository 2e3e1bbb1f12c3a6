//! A program written against `reveille-api` 0.2.0, which must go on compiling and working.
//!
//! It names the fields, orders and queries that are new since 0.1.0. It needs a new fleet with a
//! worker `w` that runs `sh`, and a queue `default` that merges into a `repo` once work is approved.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use reveille_api::view::*;
use reveille_api::{self as api, Caller, Client, Command, Home, NewTask, Order, Query, Request, Subject, view};
use reveille_core::delivery::CheckVerdict;
use reveille_core::errand::{Brief, Change, Checked, Landing, Site};
use reveille_core::remedy::Reason;
use reveille_core::task::Decision;
use reveille_core::{
    AccountName, ConversationId, ModelName, ProjectName, QueueName, TaskId, TaskState, Timestamp, Tokens, Usd,
    WorkerName, WorkerState, night,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(180);

/// Lands the file `colour`, and takes it back.
pub fn main(state: &Path) {
    let mut fleet = Fleet(Client::connect(&Home::at(state)).unwrap());
    let new = NewTask { text: "echo red > colour".into(), verify: Some("test -e colour".into()), ..NewTask::default() };
    assert_eq!(fleet.order::<Vec<usize>>(Command::CheckAdd(vec![new.clone()])), [0]);
    fleet.order::<Value>(Command::Pause("w".into()));
    let task = fleet.order::<Vec<TaskId>>(Command::Add(vec![new]))[0];
    let changes = api::Changes { text: Some("echo blue > colour".into()), ..Default::default() };
    fleet.order::<Value>(Command::Edit { task, changes });
    fleet.order::<Value>(Command::TellTask { task, text: "Take care.".into() });
    fleet.order::<Value>(Command::Resume("w".into()));

    let read = fleet.await_state(task, TaskState::NeedsHuman);
    assert!(read.choices.iter().any(|choice| choice.verb == Verb::Approve));
    assert_eq!(read.task.checks[0].verdict, CheckVerdict::Pass);
    let approve = || Command::Decide { subject: Subject::Task(task), decision: Decision::Approve };
    let stale = approve().if_unchanged(Subject::Task(task), "another".into());
    assert!(fleet.call(order(stale)).is_err());
    fleet.order::<Value>(approve().if_unchanged(Subject::Task(task), read.task.version));
    fleet.await_state(task, TaskState::Done);

    fleet.order::<Value>(Command::Revert(task));
    let revert = fleet.query::<Details>(Query::Details(task)).task.reverted_in.unwrap();
    assert_eq!(fleet.await_state(revert, TaskState::Done).task.reverts, Some(task));

    let search = api::Search { text: "blue".into(), ..Default::default() };
    assert!(fleet.query::<Search>(Query::Search(search)).tasks.iter().any(|found| found.id == task));
    let project = fleet.query::<Vec<Project>>(Query::Projects).remove(0).name;
    let since = Timestamp::from(SystemTime::now() - PATIENCE * 9);
    assert_eq!(fleet.query::<Report>(Query::ProjectReport { since, project }).done, 2);
    fleet.query::<Vec<LaterTask>>(Query::LaterTasks(task));
    fleet.order::<Value>(Command::RetryQueue("default".into()));
}

fn order(command: Command) -> Request {
    Request::Command(Order::new(Caller::Person { name: "a program".into() }, command))
}

struct Fleet(Client);

impl Fleet {
    fn call(&mut self, request: Request) -> api::Reply {
        self.0.call(&request, PATIENCE).unwrap()
    }

    fn order<T: DeserializeOwned>(&mut self, command: Command) -> T {
        serde_json::from_value(self.call(order(command)).unwrap()).unwrap()
    }

    fn query<T: DeserializeOwned>(&mut self, query: Query) -> T {
        serde_json::from_value(self.call(Request::Query(query)).unwrap()).unwrap()
    }

    fn await_state(&mut self, task: TaskId, state: TaskState) -> Details {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let details: Details = self.query(Query::Details(task));
            if details.task.state == state {
                return details;
            }
            assert!(Instant::now() < deadline, "task {task} is not {state}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

/// The rest of what is new compiles.
const _: fn(TaskId, Subject, Timestamp, night::NightTerms, Caller) = |task, subject, since, terms, caller| {
    let _ = [
        Command::RetryWith { task, note: None, model: None },
        Command::TakeOver { task, now: false },
        Command::HandBack { task, committed: None },
        Command::HandBackToAgent { task, note: None },
        Command::ApproveCommit { task, commit: String::new() },
        Command::ApproveWith { subject, text: String::new() },
        Command::BeginNight { terms, usage: BTreeMap::new() },
        Command::EndNight,
    ];
    let _ = [Query::TaskLines { task, since, last: 1 }, Query::Takeover(task), Query::ReportItems { since, project: None }];
    let _ = [api::ProjectChange::Add { config: PathBuf::new(), name: None }, api::ProjectChange::Remove("p".into())]
        .map(|change| Request::ChangeProjects { caller: caller.clone(), change });
    let _ = [
        Reason::Looping, Reason::TakenOver, Reason::Project, Reason::Check, Reason::MergeQueue, Reason::Reviewer,
        Reason::Breaker, Reason::ModelLimit, Reason::UnknownError, Reason::MachineShort, Reason::RedBase, Reason::Reserve,
        Reason::OffHours, Reason::NightCost, Reason::Night, Reason::Stack, Reason::PullRequest, Reason::CiSilent,
        Reason::ForgeDown,
    ];
};

/// Compiles only if each field is there, with this type.
macro_rules! fields {
    ($($type:ty { $($field:ident: $of:ty),+ $(,)? })+) => {
        $(const _: fn($type) = |value| { $(let _: $of = value.$field;)+ };)+
    };
}

fields! {
    api::NewTask {
        verify: Option<String>, project: Option<String>, model: Option<ModelName>,
        base: Option<String>, after_entries: Vec<usize>, follows: Option<TaskId>, is_plan: bool,
    }
    api::Changes {
        text: Option<String>, priority: Option<i32>, after: Option<Vec<TaskId>>,
        queue: Option<QueueName>, model: Option<ModelName>, verify: Option<String>,
    }
    api::Search {
        text: String, state: Option<TaskState>, project: Option<ProjectName>,
        concerns: Vec<view::ConcernKind>, before: Option<TaskId>,
    }
    api::EventQuery { since: Option<Timestamp> }
    Status { projects: Vec<Project>, night: Option<Night>, left_for_later: u64 }
    Night {
        since: Timestamp, until: Timestamp, leave_percent: Option<u8>, spend_usd: Option<Usd>,
        spent_usd: Usd,
    }
    Project {
        name: ProjectName, dir: PathBuf, config: Option<PathBuf>, repos: Vec<PathBuf>,
        has_workers: bool, leads: bool, added: bool, served: bool, hold: Option<Hold>,
        tasks: Progress,
    }
    Worker { sandboxed: bool, project: Option<ProjectName>, question: Option<WorkerQuestion> }
    WorkerQuestion { question: Question, version: String, choices: Vec<Choice> }
    Queue { hold: Option<Hold>, project: ProjectName, full_name: QueueName }
    Account { usage: Vec<Usage>, leave_percent: Option<u8>, model_limits: Vec<ModelLimit> }
    ModelLimit { model: String, resets_at: Option<Timestamp>, hold: Hold }
    Usage { window: String, window_secs: u64, used_percent: u8, resets_at: Timestamp }
    Task {
        checks: Vec<Check>, verify: Option<String>, concerns: Vec<Concern>,
        explanation: Option<String>, reviewed_in: Option<TaskId>, review: Option<Review>,
        project: ProjectName, model: Option<ModelName>, conversation: Option<ConversationId>,
        base: Option<String>, follows: Option<Follows>, plan: Option<Vec<Task>>,
        messages_waiting: usize, assumptions: Vec<Assumption>, stands_on: Vec<TaskId>,
        pull_request: Option<PullRequest>, version: String, reverts: Option<TaskId>,
        reverted_in: Option<TaskId>,
    }
    Details {
        task: Task, choices: Vec<Choice>, summary: Option<String>, change: Option<Change>,
        sent_back: Option<Landing>, reviews: Vec<Task>,
    }
    LaterTask {
        id: TaskId, state: TaskState, title: String, comes_after: bool,
        landing: Option<Landing>,
    }
    Search { tasks: Vec<Task>, next: Option<TaskId> }
    PullRequest {
        number: u64, url: String, state: PullRequestState, base: String, head: String,
        checks: Vec<CiCheck>, rounds: u32,
    }
    CiCheck { name: String, state: CiState, url: String }
    Follows { task: TaskId, resumed: Option<bool> }
    TakenWork {
        site: Option<Site>, workdir: Option<PathBuf>, brief: Brief,
        timeout: std::time::Duration, worker: Option<WorkerName>,
        conversation: Option<ConversationId>, model: Option<ModelName>,
    }
    Review { of: TaskId, commit: String, approves: Option<bool> }
    Check {
        command: String, of: Checked, commit: Option<String>, tree: Option<String>,
        verdict: CheckVerdict, flaky: bool, time: Timestamp, took_secs: f64, output: String,
    }
    Work { start: Option<String>, approved: Option<String> }
    InboxItem { project: Option<ProjectName> }
    Doctor { tonight: Option<Tonight> }
    Tonight { until: Timestamp, passed: Vec<Passed>, queues: Vec<QueueForecast> }
    Passed { check: String, subject: String, detail: String }
    Report {
        reviews: u64, left_for_later: u64, done_with_concerns: Vec<Task>,
        pull_requests: Vec<Task>, unpriced_turns: u64, projects: Vec<ProjectReport>,
        items: Vec<ReportItem>, spent: Vec<Spent>, costliest: Vec<TaskSpent>,
        accounts: Vec<AccountReport>,
    }
    ReportItem {
        section: Section, subject: String, tasks: Vec<ReportedTask>, text: String,
        concerns: Vec<Concern>, is_in_review: bool, command: String,
        project: Option<ProjectName>,
    }
    ReportedTask { id: TaskId, state: TaskState, title: String, version: String }
    Spent { on: SpentOn, tasks: u64, secs: f64, cost_usd: Usd }
    TaskSpent { id: TaskId, title: String, secs: f64, cost_usd: Usd }
    AccountReport { name: AccountName, turns: u64, cost_usd: Usd, usage: Vec<Usage> }
    ProjectReport { name: ProjectName, done: u64, failed: u64, open: u64, cost_usd: Usd }
    Span { to_be_ended_by: Option<String>, began: Option<Timestamp> }
}
