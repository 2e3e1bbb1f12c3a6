//! Playing a night through in advance: which tasks cannot run, and how many of the rest will finish.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{History, Night};
use crate::account::ModelLimit;
use crate::health::{Finding, Severity};
use crate::remedy::Reason;
use crate::rest::Allowance;
use crate::settings::{AccountSpec, Land, WorkerSpec};
use crate::text::{clip, counted};
use crate::usage::Window;
use crate::{
    Account, AccountName, QueueName, Settings, Task, TaskId, TaskState, Timestamp, Usd, Worker,
    WorkerName,
};

/// One finding names this many tasks, and counts the rest.
const NAMED: usize = 10;

/// All that is known as a night begins.
pub struct Evening<'a> {
    pub settings: &'a Settings,
    pub night: Night,
    pub now: Timestamp,
    /// Every task that is unfinished.
    pub tasks: &'a [Task],
    /// A worker or an account that has never run need not be among these.
    pub workers: &'a [Worker],
    pub accounts: &'a [Account],
    pub histories: &'a BTreeMap<QueueName, History>,
}

#[derive(Debug)]
pub struct Forecast {
    pub queues: Vec<QueueForecast>,
    /// The tasks that cannot run, gathered by their cause.
    pub obstacles: Vec<Finding>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QueueForecast {
    /// With its project's name, if there are several.
    pub queue: String,
    /// How many are left to do, and how many of those cannot run at all.
    pub tasks: u64,
    pub cannot_run: u64,
    /// How many earlier tasks it goes by. With none, the next three are null.
    pub history: u64,
    pub typical_secs: Option<f64>,
    pub typical_cost_usd: Option<Usd>,
    /// A task whose work will wait for a person counts as finished.
    pub likely_to_finish: Option<u64>,
    /// What first keeps one of them from starting.
    pub limited_by: Option<Limit>,
}

crate::words! {
    pub enum Limit {
        Time = "time",
        Usage = "usage",
        Spend = "spend",
        /// A task comes after one whose queue has no history.
        UnknownDependency = "unknown-dependency",
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Obstacle {
    severity: Severity,
    why: String,
    fix: String,
}

#[derive(Clone)]
enum Fate {
    /// With `in_review`, its work then waits for a person.
    Finishes {
        at: Timestamp,
        in_review: bool,
    },
    /// It can run, and nothing says for how long.
    Unknown {
        in_review: bool,
    },
    Misses(Limit),
    Cannot(Obstacle),
}

/// A worker that can be counted on, and when it is next free.
struct Seat<'a> {
    name: &'a WorkerName,
    spec: &'a WorkerSpec,
    free_at: Timestamp,
}

struct Play<'a> {
    evening: &'a Evening<'a>,
    accounts: BTreeMap<&'a AccountName, (Account, &'a AccountSpec)>,
    seats: Vec<Seat<'a>>,
    /// How many more tasks each account has room for, if that is known.
    room: BTreeMap<&'a AccountName, u64>,
    /// The evening's, with what the tasks so far will have cost.
    night: Night,
    fates: BTreeMap<TaskId, Fate>,
}

impl Evening<'_> {
    pub fn forecast(&self) -> Forecast {
        let mut play = Play::new(self);
        let (mut queues, mut obstacles) = (BTreeMap::new(), BTreeMap::<_, Vec<TaskId>>::new());
        for task in self.in_order() {
            let fate = play.fate_of(task);
            if !waits_finished(task) {
                let (fitting, queue): &mut (u64, QueueForecast) =
                    queues.entry(&task.terms.queue).or_default();
                queue.tasks += 1;
                match &fate {
                    Fate::Finishes { .. } => *fitting += 1,
                    Fate::Unknown { .. } => {}
                    Fate::Misses(limit) => queue.limited_by = queue.limited_by.or(Some(*limit)),
                    Fate::Cannot(obstacle) => {
                        queue.cannot_run += 1;
                        obstacles.entry(obstacle.clone()).or_default().push(task.id);
                    }
                }
            }
            play.fates.insert(task.id, fate);
        }
        let complete = |(name, (fitting, queue)): (&QueueName, (u64, QueueForecast))| {
            let history = self.histories.get(name);
            let succeeding = |&History { tasks, failed, .. }| {
                (fitting as f64 * (tasks - failed) as f64 / tasks as f64).round() as u64
            };
            QueueForecast {
                queue: self.settings.projects.address_of(name),
                history: history.map_or(0, |history| history.tasks as u64),
                typical_secs: history.map(|history| history.time.as_secs_f64()),
                typical_cost_usd: history.map(|history| history.cost),
                likely_to_finish: history.map(succeeding),
                ..queue
            }
        };
        Forecast {
            queues: queues.into_iter().map(complete).collect(),
            obstacles: obstacles.into_iter().map(finding).collect(),
        }
    }

    /// By priority and age, with each task after those that it comes after.
    fn in_order(&self) -> Vec<&Task> {
        let by_id: BTreeMap<TaskId, &Task> =
            self.tasks.iter().map(|task| (task.id, task)).collect();
        let rank = |task: &Task| (Reverse(task.terms.priority), task.id);
        let (mut ready, mut awaited) = (BTreeSet::new(), BTreeMap::new());
        let mut dependents = BTreeMap::<TaskId, Vec<&Task>>::new();
        for task in self.tasks {
            let needs = task.terms.after.iter().filter(|id| by_id.contains_key(id));
            let count = needs.map(|id| dependents.entry(*id).or_default().push(task)).count();
            awaited.insert(task.id, count);
            ready.extend((count == 0).then(|| rank(task)));
        }
        let mut order = Vec::new();
        while let Some((_, id)) = ready.pop_first() {
            order.push(by_id[&id]);
            for task in dependents.remove(&id).unwrap_or_default() {
                let count = awaited.entry(task.id).or_default();
                *count -= 1;
                ready.extend((*count == 0).then(|| rank(task)));
            }
        }
        order
    }
}

fn finding((Obstacle { severity, why, fix }, mut ids): (Obstacle, Vec<TaskId>)) -> Finding {
    ids.sort();
    let mut names: Vec<String> = ids.iter().take(NAMED).map(TaskId::to_string).collect();
    names.extend((ids.len() > NAMED).then(|| format!("and {} more", ids.len() - NAMED)));
    let subject = format!("{} {}", if ids.len() == 1 { "task" } else { "tasks" }, names.join(", "));
    let problem = format!("{} cannot run tonight, because {why}", counted(ids.len(), "task"));
    Finding::new(severity, "cannot-run", subject, problem).fix(fix)
}

impl<'a> Play<'a> {
    fn new(evening: &'a Evening<'a>) -> Self {
        let Evening { settings, night, now, .. } = evening;
        let with_record = |(name, spec): (&'a AccountName, &'a AccountSpec)| {
            let known = evening.accounts.iter().find(|account| account.name == *name);
            (name, (known.cloned().unwrap_or_else(|| Account::new(name.clone())), spec))
        };
        let seat = |(name, spec): (&'a WorkerName, &'a WorkerSpec)| {
            let known = evening.workers.iter().find(|worker| worker.name() == name);
            let serves = known.map_or(spec.autostart, Worker::is_dependable);
            serves.then_some(Seat { name, spec, free_at: *now })
        };
        let mut play = Self {
            evening,
            accounts: settings.accounts.iter().map(with_record).collect(),
            seats: settings.workers.iter().filter_map(seat).collect(),
            room: BTreeMap::new(),
            night: *night,
            fates: BTreeMap::new(),
        };
        let room = |name| Some((name, play.room_of(name)?));
        play.room = settings.accounts.keys().filter_map(room).collect();
        play
    }

    fn allowance(&self, name: &AccountName) -> Option<Allowance<'_>> {
        let (account, spec) = self.accounts.get(name)?;
        Some(Allowance { account, spec, night: Some(&self.evening.night) })
    }

    /// How many tasks can start before the fullest of an account's windows stops them.
    fn room_of(&self, name: &AccountName) -> Option<u64> {
        let (allowance, now) = (self.allowance(name)?, self.evening.now);
        let (reserve, until) =
            (allowance.reserve(now).unwrap_or_default(), self.evening.night.terms.until);
        let tasks = |window: &Window| {
            let mut points = f64::from(window.room(reserve));
            if window.resets_at <= until {
                // Each window that ends tonight is used in full, and only the last keeps its reserve.
                let further =
                    until.since(window.resets_at.max(now)).div_duration_f64(window.length);
                let unused =
                    if window.resets_at > now { 100.0 } else { window.used_percent.into() };
                points += unused + 100.0 * further.floor();
            }
            // The last task starts while there is still room, and passes the reserve.
            let count = || Some((points / window.points_per_task()?) as u64 + 1);
            if points < 0.0 { Some(0) } else { count() }
        };
        allowance.account.usage.known().iter().filter_map(tasks).min()
    }

    fn fate_of(&mut self, task: &Task) -> Fate {
        let rules = task.rules_under(self.evening.settings);
        let in_review =
            rules.review || rules.land == Land::PullRequest && !rules.pull_requests.auto_merge;
        if waits_finished(task) {
            return Fate::Finishes { at: self.evening.now, in_review: true };
        }
        if task.state() == TaskState::Verifying && task.obstacle().is_none() {
            return Fate::Finishes { at: self.evening.now, in_review };
        }
        if let Some(obstacle) = self.obstacle_to(task) {
            return Fate::Cannot(obstacle);
        }
        let (mut ready_at, mut limit) = (self.evening.now, None);
        for (id, fate) in task.terms.after.iter().filter_map(|id| Some((id, self.fates.get(id)?))) {
            match fate {
                Fate::Cannot(obstacle) => return Fate::Cannot(obstacle.clone()),
                Fate::Finishes { in_review: true, .. } | Fate::Unknown { in_review: true }
                    if !rules.stack =>
                {
                    let queue = task.terms.queue.short();
                    return Fate::Cannot(Obstacle {
                        severity: Severity::Warning,
                        why: format!("the work of task {id} must be approved first"),
                        fix: format!(
                            "with stack = true under [queue.{queue}], a task starts on work that waits for you"
                        ),
                    });
                }
                Fate::Finishes { at, .. } => ready_at = ready_at.max(*at),
                Fate::Unknown { .. } => limit = limit.or(Some(Limit::UnknownDependency)),
                Fate::Misses(its) => limit = Some(*its),
            }
        }
        match (self.evening.histories.get(&task.terms.queue), limit) {
            (None, _) => Fate::Unknown { in_review },
            (Some(_), Some(limit)) => Fate::Misses(limit),
            (Some(history), None) => match self.run(task, history, ready_at) {
                Ok(at) => Fate::Finishes { at, in_review },
                Err(limit) => Fate::Misses(limit),
            },
        }
    }

    fn obstacle_to(&self, task: &Task) -> Option<Obstacle> {
        let (Evening { settings, night, now, .. }, id) = (self.evening, task.id);
        let (queue, short) = (&task.terms.queue, task.terms.queue.short());
        let obstacle = |severity, why, fix| Some(Obstacle { severity, why, fix });
        if let Some(question) = task.question() {
            let why = format!("the agent of task {id} {}", clip(&question.to_string(), 200));
            return obstacle(Severity::Warning, why, question.fix(id));
        }
        if let Some(hold) = task.obstacle() {
            let why = format!("task {id} is held: {}", clip(&hold.detail, 200));
            return obstacle(Severity::Warning, why, format!("see reveille why {id}"));
        }
        if task.state() == TaskState::Proposed {
            let (why, fix) =
                ("nobody has approved the proposal", "reveille inbox, then approve or reject");
            return obstacle(Severity::Warning, why.to_owned(), fix.to_owned());
        }
        if let Some((why, fix)) =
            settings.projects.of(queue.as_str()).and_then(|its| its.obstacle())
        {
            return obstacle(Severity::Error, why, fix);
        }
        let rules = task.rules_under(settings);
        let is_served =
            |queue: &&QueueName| self.seats.iter().any(|seat| seat.spec.queues.contains(queue));
        if let Some(reviews) =
            rules.reviewer.as_ref().filter(|queue| !is_served(queue) && *queue != &task.terms.queue)
        {
            let address = settings.projects.address_of(reviews);
            let why = format!("no worker is on duty for queue {address}, which reviews the work");
            return obstacle(Severity::Error, why, "resume or start one of its workers".to_owned());
        }
        let mut allowed = settings.workers.iter().filter(|(name, spec)| may_take(name, spec, task));
        let Some((first, _)) = allowed.next() else {
            let (pinned, address) =
                (task.terms.pinned_to.as_ref(), settings.projects.address_of(queue));
            let who = pinned.map_or("a worker", WorkerName::as_str);
            let why = match pinned {
                Some(name) => {
                    format!("only {name} may take it, and that does not serve queue {address}")
                }
                None => format!("no worker serves queue {address}"),
            };
            return obstacle(
                Severity::Error,
                why,
                format!("add {:?} to the queues of {who}", short.as_str()),
            );
        };
        let mut seats =
            self.seats.iter().filter(|seat| may_take(seat.name, seat.spec, task)).peekable();
        let Some(seat @ Seat { spec, .. }) = seats.peek().copied() else {
            let why = format!(
                "{first} is paused or stopped, or has given up, and no other worker can stand in"
            );
            return obstacle(
                Severity::Error,
                why,
                format!(
                    "see reveille why {first}; reveille resume {first} or reveille start {first} brings it back"
                ),
            );
        };
        if seats.any(|seat| {
            self.start_on(seat, task, *now).is_some_and(|start| start < night.terms.until)
        }) {
            return None;
        }
        let lasts = |limit: &&ModelLimit| limit.resets_at() >= Some(night.terms.until);
        let of_model = || Some(self.limit_on(seat, task).filter(lasts)?.hold(&spec.account));
        let hold = self.allowance(&spec.account)?.hold(*now).or_else(of_model)?;
        obstacle(Severity::Error, hold.detail, account_fix(hold.kind, &spec.account))
    }

    fn limit_on(&self, seat: &Seat, task: &Task) -> Option<&ModelLimit> {
        let (account, _) = self.accounts.get(&seat.spec.account)?;
        account.model_limits.against_task(task, seat.name, self.evening.settings, self.evening.now)
    }

    fn start_on(&self, seat: &Seat, task: &Task, ready_at: Timestamp) -> Option<Timestamp> {
        let reset = self.limit_on(seat, task).and_then(ModelLimit::resets_at);
        let time = seat.free_at.max(ready_at).max(reset.unwrap_or(ready_at));
        // A login that has been lost is tried by a real turn, which has a finding of its own.
        let allowance =
            self.allowance(&seat.spec.account).filter(|its| !its.account.awaits_credentials());
        allowance.map_or(Some(time), |allowance| allowance.next_start(time))
    }

    /// Gives the task to the worker that can start it first, and returns when it ends.
    fn run(
        &mut self,
        task: &Task,
        history: &History,
        ready_at: Timestamp,
    ) -> Result<Timestamp, Limit> {
        if self.night.is_spent() {
            return Err(Limit::Spend);
        }
        let seats = self.seats.iter().enumerate().filter(|(_, seat)| {
            may_take(seat.name, seat.spec, task) && self.room.get(&seat.spec.account) != Some(&0)
        });
        let starts =
            seats.filter_map(|(index, seat)| Some((self.start_on(seat, task, ready_at)?, index)));
        let (start, index) = starts.min().ok_or(Limit::Usage)?;
        let end = start + history.time.max(Duration::from_millis(1));
        if end > self.night.terms.until {
            return Err(Limit::Time);
        }
        self.seats[index].free_at = end;
        self.room.entry(&self.seats[index].spec.account).and_modify(|room| *room -= 1);
        self.night.spent += history.cost;
        Ok(end)
    }
}

/// Finished work that waits for a person, or for the work below it, is no part of the night's.
fn waits_finished(task: &Task) -> bool {
    task.is_in_review() || task.awaited_lower().is_some() || task.awaited_merge().is_some()
}

fn may_take(name: &WorkerName, spec: &WorkerSpec, task: &Task) -> bool {
    spec.queues.contains(&task.terms.queue)
        && task.terms.pinned_to.as_ref().is_none_or(|only| only == name)
}

fn account_fix(kind: Reason, account: &AccountName) -> String {
    let change = match kind {
        Reason::OffHours => format!("change hours under [account.{account}]"),
        Reason::ModelLimit => "name another model with reveille edit ID --model NAME".to_owned(),
        Reason::Reserve => "give a smaller --leave".to_owned(),
        Reason::NightCost => return "give a larger --spend".to_owned(),
        Reason::DailyCost => format!("raise max_daily_cost under [account.{account}]"),
        _ => "give a later --until".to_owned(),
    };
    format!("{change}, or have a worker on another account serve the queue")
}
