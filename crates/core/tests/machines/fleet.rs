//! A fleet of the production state machines, and what must always be true of it.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use reveille_core::action::Grounds;
use reveille_core::breaker::Breaker;
use reveille_core::delivery::Opinion;
use reveille_core::health::{self, Alert, Finding, Host, QueueSurvey, Survey};
use reveille_core::settings::{Heal, Land, QueueSpec, Repo, Route, WorkerSpec};
use reveille_core::source::Item;
use reveille_core::task::{Dependencies, Terms};
use reveille_core::time::MINUTE;
use reveille_core::worker::{Next, Step};
use reveille_core::{
    Account, Action, Alarm, Event, Kind, Log, QueueName, Settings, Task, TaskId, TaskState,
    Timestamp, Worker, WorkerName, WorkerState,
};

use crate::agent::Agent;
use crate::hosts;
use crate::moves::Trouble;
use crate::records::{
    assert_account_survives, assert_dispatcher_survives, assert_task_survives,
    assert_worker_survives,
};
use crate::repository::Repository;
use crate::solo::offer_unless_limited;

/// After the last disturbance, a task finishes or a person has been told within this long.
pub(crate) const BOUND: Duration = MINUTE.saturating_mul(12);
/// Noon on a day, in UTC.
pub(crate) const START: i64 = 1_800_014_400_000;

/// What does not change: the config, and the tasks that are queued at the start.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) settings: Settings,
    pub(crate) tasks: Vec<Terms>,
    /// Whether a worker on another account is always ready to take a task over.
    pub(crate) relief: bool,
    /// Whether each worker has a host of its own.
    pub(crate) hosts: bool,
    /// Whether the work of the first two tasks fails when it is put together.
    pub(crate) clash: bool,
    /// Whether an inspection ends as it begins, which leaves far fewer orders of events.
    pub(crate) inspects_at_once: bool,
}

impl Setup {
    /// Workers `a` and `b`, on one account. Counters and timers are small, so that each runs out.
    pub(crate) fn of(agents: &[&str], tasks: usize) -> Self {
        let heal = Heal {
            stall_after: MINUTE,
            cooldown: MINUTE,
            max_relaunches: 2,
            backoff: MINUTE / 2,
            probe_every: MINUTE * 5,
            escalate_after: MINUTE * 6,
            ..Heal::default()
        };
        let mut settings = Settings { routes: vec![Route::Command], ..Settings::default() };
        for (name, agent) in ["a", "b"].into_iter().zip(agents) {
            let spec = WorkerSpec {
                account: "main".into(),
                workdir: name.to_owned(),
                heal,
                one_shot: *agent == "command",
                ..WorkerSpec::new(agent)
            };
            settings.workers.insert(name.into(), spec);
        }
        settings.accounts.insert("main".into(), Default::default());
        for queue in settings.queues.values_mut() {
            (queue.max_attempts, queue.progress_within) = (2, BOUND - MINUTE);
        }
        Self {
            settings,
            tasks: vec![Terms::default(); tasks],
            relief: false,
            hosts: false,
            clash: false,
            inspects_at_once: false,
        }
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub(crate) fn with_queue(mut self, change: impl FnOnce(&mut QueueSpec)) -> Self {
        change(self.settings.queues.values_mut().next().unwrap());
        self
    }

    /// Work is verified, merged and announced.
    pub(crate) fn landing(self) -> Self {
        self.with_queue(|queue| {
            (queue.repo, queue.land, queue.max_fixes) = (Some(Repo::default()), Land::Merge, 1);
            (queue.verify, queue.on_done) = (Some("test".to_owned()), Some("tell".to_owned()));
        })
    }

    pub(crate) fn tracked(mut self) -> Self {
        self.tasks[0].item = Some(Item { source: "beads".into(), id: "x-1".to_owned() });
        self
    }

    pub(crate) fn worker(&mut self, name: &str) -> &mut WorkerSpec {
        self.settings.workers.get_mut(name).unwrap()
    }
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Fleet {
    pub(crate) now: Timestamp,
    pub(crate) members: Vec<Member>,
    pub(crate) hosts: Vec<hosts::Host>,
    pub(crate) account: Account,
    pub(crate) tasks: Vec<Task>,
    pub(crate) repository: Repository,
    pub(crate) trouble: Option<Trouble>,
    /// How many more disturbances there may be.
    pub(crate) budget: u8,
    /// When there was last a disturbance, an end to one, or a finished task.
    pub(crate) news_at: Timestamp,
    pub(crate) up_at: Timestamp,
    pub(crate) reloads: u64,
    pub(crate) ordered: BTreeSet<Grounds>,
    pub(crate) unread: BTreeSet<String>,
    pub(crate) breach: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Member {
    pub(crate) worker: Worker,
    pub(crate) agent: Option<Agent>,
    pub(crate) alarm: Option<Timestamp>,
    pub(crate) conversations: u8,
}

/// What one move made happen, in order.
pub(crate) enum Happening {
    Event(Event),
    Action(String, Box<Action>),
}

/// A fleet in the middle of a move.
pub(crate) struct Run<'a> {
    pub(crate) fleet: Fleet,
    pub(crate) setup: &'a Setup,
    pub(crate) log: Log,
    pub(crate) happened: Vec<Happening>,
    /// The host that the others have given up in this move.
    pub(crate) silent: Option<usize>,
}

impl Fleet {
    pub(crate) fn start(setup: &Setup, budget: u8) -> Run<'_> {
        let now = Timestamp::from_millis(START);
        let mut log = Log::at(now);
        let member = |name: &WorkerName| {
            let mut worker = Worker::new(name.clone(), now);
            worker.host.extend(setup.hosts.then_some(name.as_str()));
            Member { worker, agent: None, alarm: None, conversations: 0 }
        };
        let add = |(terms, id): (&Terms, u64)| {
            Task::add(TaskId(id), terms.clone(), Dependencies::Pending, &mut log)
        };
        let host = |name: &WorkerName| hosts::Host { name: name.to_string(), ..Default::default() };
        let hosts = match setup.hosts {
            true => setup.settings.workers.keys().map(host).collect(),
            false => vec![hosts::Host::default()],
        };
        let fleet = Self {
            now,
            hosts,
            members: setup.settings.workers.keys().map(member).collect(),
            account: Account::new("main".into()),
            tasks: setup.tasks.iter().zip(1..).map(add).collect(),
            repository: Repository::new(setup.clash, &setup.settings.queue(&QueueName::default())),
            trouble: None,
            budget,
            news_at: now,
            up_at: now,
            reloads: 0,
            ordered: [Grounds::TimeLimit, Grounds::CostLimit].into(),
            unread: BTreeSet::new(),
            breach: None,
        };
        let mut run = Run { fleet, setup, log, happened: Vec::new(), silent: None };
        run.settle();
        run
    }

    pub(crate) fn dependencies(&self, task: &Task) -> Dependencies {
        let earlier = || self.tasks.iter().filter(|each| task.terms.after.contains(&each.id));
        match earlier().find(|each| each.state() != TaskState::Done) {
            Some(other) if other.state().is_finished() => {
                Dependencies::Broken { id: other.id, by_order: other.ended_by_order() }
            }
            Some(_) => Dependencies::Pending,
            None => Dependencies::Done,
        }
    }

    /// Nothing is left to do, and nothing is held.
    pub(crate) fn is_at_rest(&self) -> bool {
        let idle =
            |member: &Member| member.worker.state() == WorkerState::Idle && member.alarm.is_none();
        self.tasks.iter().all(|task| task.state().is_finished())
            && self.members.iter().all(idle)
            && self.hosts.iter().all(|host| host.dispatcher.is_idle() && host.alarm.is_none())
            && self.unread.is_empty()
            && !self.account.is_closed()
            && self.account.canary().is_none()
    }

    pub(crate) fn awaits_person(&self) -> bool {
        self.tasks
            .iter()
            .any(|task| task.question().is_some() || task.state() == TaskState::Proposed)
            || self
                .members
                .iter()
                .any(|member| member.worker.is_paused() || member.worker.question().is_some())
    }

    pub(crate) fn findings(&self, setup: &Setup, heals: Vec<Event>) -> Vec<Finding> {
        let in_state = |state| self.tasks.iter().filter(move |task| task.state() == state);
        let mut counts = BTreeMap::new();
        self.tasks.iter().for_each(|task| *counts.entry(task.state()).or_default() += 1);
        let queue = QueueSurvey {
            name: QueueName::default(),
            counts,
            due_since: in_state(TaskState::Queued)
                .chain(in_state(TaskState::Running))
                .chain(in_state(TaskState::Verifying))
                .map(|task| task.due_since)
                .min(),
            last_done: in_state(TaskState::Done).map(|task| task.since).max(),
            failures: in_state(TaskState::Failed)
                .rev()
                .filter(|task| !task.ended_by_order())
                .cloned()
                .collect(),
            trip: None,
        };
        let survey = Survey {
            settings: setup.settings.clone(),
            workers: self.members.iter().map(|member| member.worker.clone()).collect(),
            accounts: vec![self.account.clone()],
            queues: vec![queue],
            waiting: in_state(TaskState::NeedsHuman).cloned().collect(),
            obstructed: self
                .tasks
                .iter()
                .filter(|task| task.obstacle().is_some())
                .cloned()
                .collect(),
            awaited: in_state(TaskState::Queued)
                .filter_map(|task| task.only_for().cloned())
                .collect(),
            heals,
            up_at: self.up_at,
            host: Host { daemon_running: true, service: true, ..Host::default() },
            ..Survey::default()
        };
        health::examine(&survey, &mut Alarm::at(self.now))
    }

    /// The promise that no hold is a dead end, judged once [`BOUND`] has passed without news.
    fn check_liveness(&self, setup: &Setup) -> Result<(), String> {
        // Launches are numbered from the clock, and only a loop gets far ahead of it.
        if self
            .members
            .iter()
            .filter_map(|member| member.worker.launch())
            .any(|launch| launch.0 > self.now.as_millis() as u64 + 100)
        {
            return Err("agents are launched in a loop".to_owned());
        }
        if self.now < self.news_at + BOUND || self.is_at_rest() {
            return Ok(());
        }
        let findings = self.findings(setup, Vec::new());
        let mut told = findings.iter().filter(|finding| finding.alert != Alert::None);
        let has_work = !self.tasks.iter().all(|task| task.state().is_finished());
        let kept = match self.trouble {
            // Whoever ordered it knows.
            Some(Trouble::Down { .. }) => {
                self.members.iter().all(|member| member.worker.state() == WorkerState::Stopped)
                    && self.errands().is_empty()
            }
            _ if self.awaits_person() => !has_work || told.next().is_some(),
            // The queue's own alarm would hide a hold that never escalates.
            Some(_) => !has_work || told.any(|finding| finding.check != "no-progress"),
            // Only a task can show that a command works again, and a person has been told that it did not.
            None if !has_work
                && self.members.iter().all(|member| is_idle_or_untried(member, setup)) =>
            {
                self.account.canary().is_none()
                    && !self.account.is_closed()
                    && self.unread.is_empty()
            }
            None => {
                self.account
                    .hold(&setup.settings.account(&self.account.name), self.now)
                    .is_some_and(|hold| hold.escalates_at <= self.now)
                    && !self.account.is_closed()
            }
        };
        kept.then_some(())
            .ok_or_else(|| "no task has finished, and nobody has been told why".to_owned())
    }

    /// Checks that each worker, task and account comes back from its record. `is_new` is given the
    /// hash of each, so that a caller can skip those that it has seen.
    pub(crate) fn assert_records_survive(&self, mut is_new: impl FnMut(u64) -> bool) {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let workers = self.members.iter().map(|member| &member.worker);
        workers.filter(|each| is_new(hasher.hash_one(each))).for_each(assert_worker_survives);
        self.tasks
            .iter()
            .filter(|each| is_new(hasher.hash_one(each)))
            .for_each(assert_task_survives);
        let dispatchers = self.hosts.iter().map(|host| &host.dispatcher);
        dispatchers
            .filter(|each| is_new(hasher.hash_one(each)))
            .for_each(assert_dispatcher_survives);
        if is_new(hasher.hash_one(&self.account)) {
            assert_account_survives(&self.account);
        }
    }

    fn check_landings(&self, setup: &Setup) -> Result<(), String> {
        let queue = setup.settings.queue(&QueueName::default());
        for task in
            self.tasks.iter().filter(|task| task.state() == TaskState::Done && !task.is_review())
        {
            let is_on_base = self.repository.has_landed(task.id);
            if task.work.as_ref().is_some_and(|work| work.landed != is_on_base) {
                return Err(format!("task {} and git disagree about its landing", task.id));
            }
            if queue.land == Land::Merge && !is_on_base && !self.repository.empty.contains(&task.id)
            {
                return Err(format!("task {} is done, and has not landed", task.id));
            }
        }
        let is_waiting = |task: &Task| task.work.is_some() && task.delivery.is_some();
        let is_kept_waiting = |worker: &Worker| {
            let task = worker.lease().map(|lease| &self.tasks[lease.task.0 as usize - 1]);
            task.is_some_and(is_waiting)
                && worker.state() == WorkerState::Working
                && worker.launch().is_none()
                && worker.errand().is_none()
        };
        let is_heard = self.trouble != Some(Trouble::OutOfTouch);
        if is_heard && self.members.iter().any(|member| is_kept_waiting(&member.worker)) {
            return Err("a task that waits for its delivery holds a worker".to_owned());
        }
        if queue.checks.is_some_and(|most| self.checks_running() > most as usize) {
            return Err("more checks are running than `checks` allows".to_owned());
        }
        Ok(())
    }

    fn check_leases(&self) -> Result<(), String> {
        for task in &self.tasks {
            let holders = self
                .members
                .iter()
                .filter(|member| member.worker.lease().is_some_and(|lease| lease.task == task.id));
            if !holders.map(|member| member.worker.lease()).eq(task.lease().map(Some)) {
                return Err(format!("task {} and the workers disagree about its lease", task.id));
            }
            if task.result() == Some("stale") {
                return Err(format!("task {} was finished under a lease that had ended", task.id));
            }
        }
        Ok(())
    }
}

fn is_idle_or_untried(Member { worker, alarm, .. }: &Member, setup: &Setup) -> bool {
    let one_shot = setup.settings.workers[worker.name()].one_shot;
    alarm.is_none()
        && (worker.state() == WorkerState::Idle || one_shot && worker.gave_up_on().is_some())
}

impl Run<'_> {
    /// Does what the engine does after any input: advances each worker until none has more to do.
    pub(crate) fn settle(&mut self) {
        for _ in 0..20 {
            let before = self.happened.len();
            self.follow_tasks();
            let mut order: Vec<usize> = (0..self.fleet.members.len()).collect();
            order.sort_by_key(|member| self.fleet.members[*member].worker.lease().is_none());
            order.into_iter().for_each(|member| self.advance(member));
            (0..self.fleet.hosts.len()).for_each(|host| self.advance_dispatcher(host));
            self.follow_reviews();
            if self.happened.len() == before {
                let (fleet, setup) = (&self.fleet, self.setup);
                let breach = fleet
                    .check_leases()
                    .and(fleet.check_landings(setup))
                    .and_then(|()| fleet.check_liveness(setup));
                return self.judge(breach);
            }
        }
        self.judge(Err("the fleet is spinning".to_owned()));
    }

    fn follow_tasks(&mut self) {
        for index in 0..self.fleet.tasks.len() {
            let dependencies = self.fleet.dependencies(&self.fleet.tasks[index]);
            let task = &mut self.fleet.tasks[index];
            task.follow(dependencies, &mut self.log);
            task.end_backoff(self.fleet.now);
            let lost = |member: &Member| {
                task.reserved_for() == Some(member.worker.name()) && !member.worker.is_dependable()
            };
            if task.state() == TaskState::Queued && self.fleet.members.iter().any(lost) {
                task.unreserve(&mut self.log);
            }
        }
        self.take_events();
    }

    /// Adds the reviews that are wanted, passes on their verdicts, and drops those that nobody awaits.
    fn follow_reviews(&mut self) {
        let (fleet, log) = (&mut self.fleet, &mut self.log);
        let rules = &self.setup.settings.queues[&QueueName::default()];
        for index in 0..fleet.tasks.len() {
            let next = TaskId(fleet.tasks.len() as u64 + 1);
            if let Some((terms, _)) = fleet.tasks[index].wanted_review(rules) {
                fleet.tasks.push(Task::add(next, terms, Dependencies::Done, log));
                fleet.tasks[index].review_added(next, log);
            }
            let review = &fleet.tasks[index];
            let Some(subject) = review.terms.review_of.clone() else { continue };
            let author = subject.task.0 as usize - 1;
            match (fleet.tasks[author].awaited_review() == Some(review.id), review.opinion()) {
                (true, Some(opinion)) => {
                    let approves = opinion == Opinion::Approves;
                    fleet.repository.endorsed.extend(approves.then(|| subject.commit.to_string()));
                    fleet.tasks[author].review_ended(opinion, log);
                }
                (false, None) => fleet.tasks[index].drop_review(log),
                (true, None) | (false, Some(_)) => {}
            }
        }
        self.take_events();
    }

    fn advance(&mut self, member: usize) {
        let name = self.fleet.members[member].worker.name().clone();
        let serves = !self.setup.settings.workers[&name].is_resident();
        let claimable = |task: &Task| {
            let free = task.state() == TaskState::Queued && task.not_before().is_none();
            serves && free && task.only_for().is_none_or(|only| *only == name)
        };
        let mut next =
            self.step(member, None, |worker, step| (worker.advance(step), step.alarm.next()));
        while next.0 == Next::Offer {
            let offered = self.fleet.tasks.iter().position(claimable);
            next = self.step(member, offered, |worker, step| {
                (offer_unless_limited(worker, step), step.alarm.next())
            });
        }
        self.fleet.members[member].alarm = next.1;
    }

    pub(crate) fn step<T>(
        &mut self,
        member: usize,
        offered: Option<usize>,
        run: impl FnOnce(&mut Worker, &mut Step) -> T,
    ) -> T {
        let (fleet, settings) = (&mut self.fleet, &self.setup.settings);
        let queue = &settings.queues[&QueueName::default()];
        let may_check = queue.allows_check(fleet.checks_running());
        let Member { worker, agent, .. } = &mut fleet.members[member];
        let task = worker.lease().map(|lease| lease.task.0 as usize - 1).or(offered);
        let of_review = task.and_then(|index| fleet.tasks[index].rules_of_review(settings));
        let mut step = Step {
            spec: &WorkerSpec { digest: fleet.reloads, ..settings.workers[worker.name()].clone() },
            account_spec: &settings.account(&fleet.account.name),
            account: &mut fleet.account,
            task: task.map(|index| &mut fleet.tasks[index]),
            queue: of_review.as_ref().unwrap_or(queue),
            breaker: &Breaker::default(),
            relief: self.setup.relief,
            may_check,
            history: &fleet.repository.passed,
            awaits_push: false,
            is_project_held: false,
            night: None,
            log: &mut self.log,
            alarm: Alarm::at(fleet.now),
            noise: 0,
            actions: Vec::new(),
        };
        let (outcome, mut verdict) = (run(worker, &mut step), Ok(()));
        let (name, actions) = (worker.name().to_string(), step.actions);
        for action in &actions {
            match (&mut *agent, action) {
                (Some(agent), _) => {
                    verdict =
                        verdict.and(agent.obey(action, |grounds| fleet.ordered.contains(&grounds)))
                }
                (None, Action::Launch { resume, prompt, lease, .. }) => {
                    *agent = Some(Agent::launch(resume.clone(), prompt.as_ref(), *lease))
                }
                (None, _) => {}
            }
        }
        self.judge(verdict);
        self.take_events();
        self.happened.extend(
            actions.into_iter().map(|action| Happening::Action(name.clone(), action.into())),
        );
        outcome
    }

    pub(crate) fn take_events(&mut self) {
        for event in self.log.take() {
            if matches!(event.kind, Kind::TaskDone | Kind::TaskFailed | Kind::TaskNeedsHuman) {
                self.fleet.news_at = self.fleet.now;
            }
            let deserved = ["no such target", "2 tests fail", "main.rs", "no tabs"]
                .iter()
                .any(|why| event.message.ends_with(why));
            let deserved = deserved || event.message.contains("neither `done` nor `fail`");
            if event.kind == Kind::TaskAttemptFailed && !deserved {
                self.judge(Err("a fault cost a task an attempt".to_owned()));
            }
            self.happened.push(Happening::Event(event));
        }
    }

    pub(crate) fn judge(&mut self, verdict: Result<(), String>) {
        self.fleet.breach = self.fleet.breach.take().or(verdict.err());
    }
}
