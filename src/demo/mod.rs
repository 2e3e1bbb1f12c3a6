//! `demo`: scripted agents under the real daemon, with a narration of the real log.

pub(crate) mod agent;
mod shop;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use reveille_api::view::{Doctor, Event, Events, Progress, Status};
use reveille_api::{Command, EventQuery, Home, NewTask, Query, Subject};
use reveille_core::task::Decision;
use reveille_core::{Kind, TaskId, TaskState, Timestamp, WorkerState};
use reveille_os::{Lock, Signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::commands::wait::Pace;
use crate::commands::{lifecycle, report};
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print;

const SCENE_WITHIN: Duration = Duration::from_secs(60);

struct Demo<'a> {
    fleet: Fleet,
    dir: &'a Path,
    started: Timestamp,
    narrated: u64,
    /// Set by Ctrl-C, or when nobody is reading any more.
    stopped: Arc<AtomicBool>,
}

pub(crate) fn run(stay: bool) -> Result {
    let dir = tempfile::Builder::new().prefix("reveille-demo-").tempdir()?;
    let (config, program) =
        (dir.path().join(reveille_config::FILE_NAME), serde_json::json!(reveille_os::own_path()?));
    // The login that is watched for changes must be the demo's, and not the user's own.
    let account = format!(
        "[account.demo]\nenv = {{ CLAUDE_CONFIG_DIR = {} }}",
        serde_json::json!(dir.path())
    );
    let worker = |name: &str, flags: &str, keys: &str| {
        format!(
            "[worker.{name}]\nagent = \"claude\"\ncommand = [{program}, \"scripted-agent\"{flags}]\n\
             account = \"demo\"\nworkdir = \"{{name}}\"\n{keys}\n"
        )
    };
    let no_shop = shop::create(dir.path()).err();
    let workers = match no_shop {
        Some(_) => worker("scripted", "", "count = 3"),
        None => {
            let writers = worker(
                "scripted",
                "",
                "count = 3\nqueues = [\"default\", \"shop\"]\npark_after = \"0s\"",
            );
            writers
                + &worker("reviewer", ", \"--reviewer\"", "queues = [\"reviews\"]")
                + shop::CONFIG
        }
    };
    std::fs::write(&config, workers + &account)?;
    let stopped = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, stopped.clone())?;
    }
    let fleet =
        Fleet::new(Home::at(&dir.path().join("state")), reveille_config::locate(Some(&config)));
    let mut demo = Demo { fleet, dir: dir.path(), started: print::now(), narrated: 0, stopped };
    let played = demo
        .play()
        .and_then(|()| demo.reach_morning(no_shop))
        .and_then(|()| if stay { demo.stay() } else { Ok(()) });
    lifecycle::stop(&mut demo.fleet, true)?;
    played?;
    demo.say("The fleet has stopped, and its files are removed. `demo --stay` keeps them for a look.\nFor a real agent: reveille run \"a task\"");
    Ok(())
}

impl Demo<'_> {
    fn play(&mut self) -> Result {
        self.say("SCRIPTED agents, which call no model, under the real daemon. The lines with times are its log.");
        lifecycle::ensure_up(&mut self.fleet)?;

        self.say("\n1. Work is pushed to living agents. Nothing is restarted to wake it.");
        let before = self.agents()?;
        self.add(&[
            "Fix the flaky test (takes 500ms)",
            "Update the changelog (takes 300ms)",
            "Bump the dependencies (takes 700ms)",
        ])?;
        self.add(&["Tidy the imports (takes 300ms)"])?;
        self.until_all_done()?;
        self.compare_agents(&before)?;

        self.say("\n2. An agent asks a question. The demo answers for you.");
        let [id] = self.add(&["Rename the flag (asks May the old name go?)"])?;
        self.until(|counts, _| counts.contains_key(&TaskState::NeedsHuman))?;
        let decision = Decision::Answer("Keep it as an alias.".to_owned());
        self.fleet.order::<()>(Command::Decide { subject: Subject::Task(id), decision })?;
        self.until_all_done()?;

        self.say("\n3. The account hits its usage limit. Everyone waits; at the reset one canary tries first.");
        self.script(agent::LIMIT_FILE, print::now() + Duration::from_secs(2))?;
        self.add(&[
            "Port the parser (takes 300ms)",
            "Write its tests (takes 300ms)",
            "Document it (takes 300ms)",
        ])?;
        self.until_all_done()?;

        self.say("\n4. A login goes stale. The agent is relaunched, and is healed only once a real turn succeeds.");
        self.script(agent::LOGIN_FILE, print::now())?;
        self.add(&["Review the release notes (takes 300ms)"])?;
        self.until_all_done()?;
        std::fs::remove_file(self.dir.join(agent::LOGIN_FILE))?;

        self.say("\n5. The daemon is killed with SIGKILL in mid-turn. Its guardian starts another; the turns go on.");
        let before = self.agents()?;
        self.add(&["Migrate the schema (takes 1200ms)", "Rebuild the index (takes 1200ms)"])?;
        self.until(|counts, _| counts.get(&TaskState::Running) == Some(&2))?;
        Lock::owner(&self.fleet.home.daemon_lock())
            .ok_or(Exit::failure("the daemon has gone"))?
            .signal(Signal::KILL);
        self.until_all_done()?;
        self.compare_agents(&before)?;

        let done = self
            .fleet
            .query::<Progress>(Query::Progress { ids: Vec::new() })?
            .into_values()
            .sum::<u64>();
        let healthy = self.fleet.query::<Doctor>(Query::Doctor)?.healthy;
        self.say(&format!(
            "\nAll {done} tasks are done, and doctor says: {}.",
            if healthy { "healthy" } else { "NOT healthy" }
        ));
        Ok(())
    }

    /// `no_shop` is why the shop's repository could not be made, if it could not.
    fn reach_morning(&mut self, no_shop: Option<std::io::Error>) -> Result {
        if let Some(why) = no_shop {
            self.say(&format!(
                "\nThe last scene, a night's work in a repository, needs git and sh: {why}"
            ));
            return Ok(());
        }
        self.say("\n6. A night's work in a small repository. Each change is checked, inspected and reviewed before it lands.");
        let evening = print::now();
        let task = |task: &shop::Task| NewTask {
            text: task.text.to_owned(),
            queue: Some("shop".into()),
            ..NewTask::default()
        };
        self.fleet.order::<Vec<TaskId>>(Command::Add(shop::TASKS.iter().map(task).collect()))?;
        let under_way = [TaskState::Queued, TaskState::Running, TaskState::Verifying];
        self.until(|counts, _| !under_way.iter().any(|state| counts.contains_key(state)))?;

        self.say("\nIn the morning, `reveille report` says:\n");
        let morning = self.fleet.query(Query::Report { since: evening })?;
        self.say(&report::in_words(&morning));
        Ok(())
    }

    /// Keeps the fleet about half busy, with a limit now and then.
    fn stay(&mut self) -> Result {
        const CHORES: [&str; 5] = [
            "Fix a flaky test",
            "Split the parser module",
            "Speed up the importer",
            "Document the retry rules",
            "Remove a dead flag",
        ];
        self.say(&format!("\nIt works on until Ctrl-C. In another terminal:\n   REVEILLE_HOME={} reveille review   # or web, or top", self.fleet.home.path().display()));
        for round in 1.. {
            let text = format!("{} (takes {}s)", CHORES[round % CHORES.len()], 2 + round * 7 % 9);
            self.add(&[&text])?;
            if round % 20 == 14 {
                self.script(agent::LIMIT_FILE, print::now() + Duration::from_secs(16))?;
            }
            let mut pace = Pace::new(Some(Duration::from_secs(3)));
            while pace.next(&mut self.fleet) {}
            if self.stopped.load(Ordering::Relaxed) {
                break;
            }
        }
        Ok(())
    }

    fn add<const N: usize>(&mut self, texts: &[&str; N]) -> Result<[TaskId; N]> {
        let tasks = texts.map(|text| NewTask { text: text.to_owned(), ..NewTask::default() });
        let ids: Vec<TaskId> = self.fleet.order(Command::Add(tasks.into()))?;
        ids.try_into().map_err(|_| Exit::failure("the daemon did not take every task"))
    }

    fn script(&self, file: &str, time: Timestamp) -> Result {
        Ok(std::fs::write(self.dir.join(file), time.as_millis().to_string())?)
    }

    fn agents(&mut self) -> Result<Vec<u32>> {
        Ok(self
            .fleet
            .query::<Status>(Query::Status)?
            .workers
            .iter()
            .filter_map(|worker| worker.agent_pid)
            .collect())
    }

    fn compare_agents(&mut self, before: &[u32]) -> Result {
        let after = self.agents()?;
        self.say(&format!("   Agents' process ids before: {before:?}, after: {after:?}"));
        Ok(())
    }

    fn until_all_done(&mut self) -> Result {
        let idle = |status: &Status| {
            status.daemon.pid.is_some()
                && status.workers.iter().all(|worker| worker.state == WorkerState::Idle)
        };
        self.until(|counts, status| counts.keys().eq([&TaskState::Done]) && idle(status))
    }

    /// Narrates until the scene is over.
    fn until(&mut self, is_over: impl Fn(&Progress, &Status) -> bool) -> Result {
        let started = Instant::now();
        while started.elapsed() < SCENE_WITHIN {
            let mut pace = Pace::new(Some(Duration::from_millis(200)));
            while pace.next(&mut self.fleet) {
                if self.stopped.load(Ordering::Relaxed) {
                    return Err(Exit::failure("the demo was stopped"));
                }
                let over = is_over(
                    &self.fleet.query(Query::Progress { ids: Vec::new() })?,
                    &self.fleet.query(Query::Status)?,
                );
                let Events { events, next } = self.fleet.query(Query::Events(EventQuery {
                    after: self.narrated,
                    ..EventQuery::default()
                }))?;
                events.iter().for_each(|event| self.narrate(event));
                self.narrated = next;
                if over {
                    return Ok(());
                }
            }
        }
        Err(Exit::timeout("the demo did not go as scripted"))
    }

    fn narrate(&self, Event { event, seq }: &Event) {
        let (task, message) =
            (event.task.map_or(String::new(), |id| format!("task {id}")), &event.message);
        let text = match event.kind {
            Kind::TaskClaimed => format!("takes {task}"),
            Kind::TaskDone => format!("{task} is done"),
            Kind::TaskLanded
            | Kind::TaskSentBack
            | Kind::TaskNeedsHuman
            | Kind::TaskSettled
            | Kind::TaskReleased => {
                format!("{task} {}", print::one_line(message, 90))
            }
            Kind::DaemonStarted if *seq > 1 => "a new daemon has taken over".to_owned(),
            Kind::WorkerFault if event.detail("cause") != Some("account") => message.clone(),
            Kind::AccountClosed
            | Kind::AccountCanary
            | Kind::AccountOpened
            | Kind::AgentKilled
            | Kind::WorkerHealed => message.clone(),
            _ => return,
        };
        let who = event.worker.as_ref().map_or("daemon", |worker| worker.as_str());
        self.say(&format!(
            "   {:>5.1}s  {who:<11} {text}",
            event.at.since(self.started).as_secs_f64()
        ));
    }

    /// Unlike other commands, this one has cleaning up to do if its reader leaves.
    fn say(&self, text: &str) {
        if std::io::Write::write_all(&mut std::io::stdout(), format!("{text}\n").as_bytes())
            .is_err()
        {
            self.stopped.store(true, Ordering::Relaxed);
        }
    }
}
