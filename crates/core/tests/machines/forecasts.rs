//! What is foretold of a night of eight hours, with one worker and tasks that take an hour and cost $2.

use reveille_core::health::Severity;
use reveille_core::hours::Hours;
use reveille_core::night::{Evening, Forecast, History, Limit, Night};
use reveille_core::observation::Fault;
use reveille_core::settings::{AccountSpec, QueueSpec, WorkerSpec};
use reveille_core::task::{Dependencies, Terms};
use reveille_core::time::{DAY, HOUR};
use reveille_core::usage::{FIVE_HOURS, Reading, WEEK};
use reveille_core::{Account, Log, Observation, Settings, Task, TaskId};

use crate::rests::{night, reading};
use crate::solo::{SWEPT, Solo, keeping, now};

struct Plan {
    settings: Settings,
    night: Night,
    terms: Vec<Terms>,
    accounts: Vec<Account>,
    history: Option<History>,
}

impl Plan {
    fn of(tasks: usize) -> Self {
        let mut settings = Settings::default();
        settings.workers.insert("a".into(), WorkerSpec::new("claude"));
        settings.accounts.insert("claude".into(), AccountSpec::default());
        Self {
            settings,
            night: night(HOUR * 8),
            terms: vec![Terms::default(); tasks],
            accounts: Vec::new(),
            history: Some(History { tasks: 10, failed: 0, time: HOUR, cost: 2.0.into() }),
        }
    }

    fn chained(mut self) -> Self {
        for (terms, id) in self.terms.iter_mut().skip(1).zip(1..) {
            terms.after = vec![TaskId(id)];
        }
        self
    }

    fn queue(&mut self) -> &mut QueueSpec {
        self.settings.queues.get_mut("default").unwrap()
    }

    fn forecast(&self) -> Forecast {
        let task = |(terms, id): (&Terms, u64)| {
            Task::add(TaskId(id), terms.clone(), Dependencies::Done, &mut Log::at(now()))
        };
        let Self { settings, night, accounts, .. } = self;
        let tasks = &Vec::from_iter(self.terms.iter().zip(1..).map(task));
        let histories = &self.history.map(|its| ("default".into(), its)).into_iter().collect();
        Evening { settings, night: *night, now: now(), tasks, workers: &[], accounts, histories }
            .forecast()
    }

    fn outlook(&self) -> (Option<u64>, Option<Limit>) {
        let queue = &self.forecast().queues[0];
        (queue.likely_to_finish, queue.limited_by)
    }
}

/// One task has taken a window from 40% to 50%.
fn account_after_a_task(window: Reading) -> Vec<Account> {
    let mut solo = Solo::working(keeping);
    for used_percent in [40, 50] {
        solo.see([Observation::Usage(vec![Reading { used_percent, ..window }])]);
    }
    solo.finish().see(SWEPT).add_task().reply();
    vec![solo.account]
}

#[test]
fn with_no_history_nothing_is_guessed() {
    assert_eq!(Plan { history: None, ..Plan::of(3) }.outlook(), (None, None));
}

#[test]
fn time_limits_it_by_the_workers_the_chains_and_the_hours_that_there_are() {
    let mut plan = Plan::of(20);
    assert_eq!(plan.outlook(), (Some(8), Some(Limit::Time)));
    plan.settings.workers.insert("b".into(), WorkerSpec::new("claude"));
    assert_eq!(plan.outlook().0, Some(16));
    assert_eq!(plan.chained().outlook().0, Some(8));

    let mut plan = Plan::of(20);
    let hour = |later: u32| (now() + HOUR * later).to_jiff().strftime("%H:%M").to_string();
    let hours = Hours::new(&format!("{}-{}", hour(5), hour(12)), Some("UTC")).ok();
    plan.settings.accounts.get_mut("claude").unwrap().hours = hours;
    assert_eq!(plan.outlook().0, Some(3));
}

#[test]
fn as_many_are_taken_to_fail_as_have_failed() {
    let mut plan = Plan::of(5);
    plan.history.as_mut().unwrap().failed = 4;
    assert_eq!(plan.outlook(), (Some(3), None));
}

#[test]
fn money_and_the_reserve_limit_it_but_not_a_window_that_resets_tonight() {
    let mut plan = Plan::of(8);
    plan.night.terms.spend = Some(5.0.into());
    assert_eq!(plan.outlook(), (Some(3), Some(Limit::Spend)));

    (plan.night.terms.spend, plan.night.terms.leave) = (None, "40%".parse().ok());
    plan.accounts = account_after_a_task(reading(WEEK, 0, DAY));
    assert_eq!(plan.outlook(), (Some(2), Some(Limit::Usage)));
    plan.accounts = account_after_a_task(reading(FIVE_HOURS, 0, HOUR * 4));
    assert_eq!(plan.outlook(), (Some(8), None));
}

#[test]
fn a_chain_behind_a_review_cannot_run_unless_it_is_stacked() {
    let mut plan = Plan::of(13).chained();
    plan.queue().review = true;

    let [obstacle] = &plan.forecast().obstacles[..] else { panic!("there should be one") };

    assert_eq!(obstacle.subject, "tasks 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, and 2 more");
    assert!(obstacle.fix.contains("stack = true"));
    assert_eq!((obstacle.severity, plan.outlook().0), (Severity::Warning, Some(1)));
    plan.queue().stack = true;
    assert_eq!((plan.forecast().obstacles.len(), plan.outlook().0), (0, Some(8)));
}

#[test]
fn a_task_that_no_worker_can_start_tonight_is_an_error_that_says_why() {
    type Change = fn(&mut Plan);
    let cases: [(Change, &str); 5] = [
        (|plan| plan.queue().reviewer = Some("reviews".into()), "on duty for queue reviews"),
        (|plan| plan.settings.workers.clear(), "no worker serves queue default"),
        (|plan| plan.terms[0].pinned_to = Some("b".into()), "only b may take it"),
        (
            |plan| plan.settings.workers.get_mut("a").unwrap().autostart = false,
            "a is paused or stopped",
        ),
        (
            |plan| {
                plan.night.terms.leave = "60%".parse().ok();
                plan.accounts = account_after_a_task(reading(WEEK, 0, DAY));
            },
            "has 50% of its weekly window left",
        ),
    ];
    for (change, why) in cases {
        let mut plan = Plan::of(1);
        change(&mut plan);
        let found = plan.forecast().obstacles.remove(0);
        assert!(found.problem.contains(why) && found.severity == Severity::Error, "{found:?}");
    }
}

#[test]
fn a_task_whose_model_is_limited_starts_at_the_reset_or_cannot_run() {
    for (hours, finishing) in [(6, 2), (48, 1)] {
        let mut solo = Solo::working(|spec| spec.model = Some("opus".into()));
        solo.meet(Fault::ModelLimit { resets_at: Some(now() + HOUR * hours) });
        let mut plan = Plan { accounts: vec![solo.account], ..Plan::of(4) };
        plan.night = night(HOUR * 7);
        plan.terms[1..].iter_mut().for_each(|terms| terms.model = Some("opus".into()));
        assert_eq!(plan.outlook().0, Some(finishing));
        assert_eq!(plan.forecast().queues[0].cannot_run, if hours == 48 { 3 } else { 0 });
    }
}
