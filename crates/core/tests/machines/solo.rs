//! One worker, moved by hand: for what no agent in the searched world does.

use std::time::Duration;

use reveille_core::account::Model;
use reveille_core::action::{Grounds, Prompt};
use reveille_core::night::Night;
use reveille_core::observation::{Call, Exit, Fault, Obstacle, Outcome, Report, Request};
use reveille_core::remedy::Reason;
use reveille_core::settings::{AccountSpec, Context, PaneSpec, QueueSpec, WorkerSpec};
use reveille_core::source::Item;
use reveille_core::task::{Decision, Dependencies, Terms};
use reveille_core::worker::{Message, Next, Step};
use reveille_core::{
    Account, Action, Alarm, Event, Kind, Log, Observation, Task, TaskId, TaskState, Timestamp,
    Worker, errand,
};

use crate::fleet::START;
use crate::records::{assert_task_survives, assert_worker_survives};
use crate::repository::{Passed, revision};

#[derive(Clone)]
pub(crate) struct Solo {
    pub(crate) now: Timestamp,
    pub(crate) worker: Worker,
    pub(crate) spec: WorkerSpec,
    pub(crate) queue: QueueSpec,
    pub(crate) account: Account,
    pub(crate) account_spec: AccountSpec,
    pub(crate) night: Option<Night>,
    pub(crate) task: Option<Task>,
    pub(crate) awaits_push: bool,
    pub(crate) may_check: bool,
    pub(crate) alarm: Option<Timestamp>,
    /// Those of the last move.
    pub(crate) actions: Vec<Action>,
    pub(crate) events: Vec<Event>,
}

impl Solo {
    /// Its agent has been launched, and has yet to answer.
    pub(crate) fn starting(change: impl FnOnce(&mut WorkerSpec)) -> Self {
        let (now, mut spec) = (now(), WorkerSpec::new("claude"));
        change(&mut spec);
        let mut solo = Self {
            now,
            worker: Worker::new("a".into(), now),
            account: Account::new(spec.account.clone()),
            account_spec: AccountSpec::default(),
            night: None,
            spec,
            queue: QueueSpec::default(),
            task: None,
            awaits_push: false,
            may_check: true,
            alarm: None,
            actions: Vec::new(),
            events: Vec::new(),
        };
        solo.wait(Duration::ZERO);
        solo
    }

    pub(crate) fn idle(change: impl FnOnce(&mut WorkerSpec)) -> Self {
        let mut solo = Self::starting(change);
        solo.see([Observation::Ready]);
        solo
    }

    /// The model has answered, in the first turn of a task.
    pub(crate) fn working(change: impl FnOnce(&mut WorkerSpec)) -> Self {
        let mut solo = Self::idle(change);
        solo.add_task().reply();
        solo
    }

    /// It is claiming its task's item, in the source `s`.
    pub(crate) fn claiming() -> Self {
        let mut solo = Self::idle(usual);
        solo.order(Worker::pause).add_task().task.as_mut().unwrap().terms.item =
            Some(Item { source: "s".into(), id: "1".into() });
        solo.order(Worker::resume);
        solo
    }

    pub(crate) fn add_task(&mut self) -> &mut Self {
        let id = TaskId(self.task.as_ref().map_or(1, |last| last.id.0 + 1));
        self.task =
            Some(Task::add(id, Terms::default(), Dependencies::Done, &mut Log::at(self.now)));
        self.wait(Duration::ZERO)
    }

    pub(crate) fn task(&self) -> &Task {
        self.task.as_ref().unwrap()
    }

    pub(crate) fn wait(&mut self, span: Duration) -> &mut Self {
        self.now = self.now + span;
        self.order(|_, _| {})
    }

    pub(crate) fn wait_for_alarm(&mut self) -> &mut Self {
        self.wait(self.alarm.unwrap().since(self.now))
    }

    pub(crate) fn order(&mut self, change: impl FnOnce(&mut Worker, &mut Log)) -> &mut Self {
        self.make(|worker, step| change(worker, step.log))
    }

    pub(crate) fn tell(&mut self, text: &str) -> &mut Self {
        self.order(|worker, log| worker.tell(Message::new("p", text), log).unwrap())
    }

    pub(crate) fn decide(&mut self, decision: Decision) -> &mut Self {
        let task = self.task.as_mut().unwrap();
        task.decide(decision, Dependencies::Done, &mut Log::at(self.now)).unwrap();
        self.wait(Duration::ZERO)
    }

    pub(crate) fn see(&mut self, all: impl IntoIterator<Item = Observation>) -> &mut Self {
        self.make(|worker, step| all.into_iter().for_each(|each| worker.observe(each, step)))
    }

    pub(crate) fn reply(&mut self) -> &mut Self {
        self.see([
            Observation::TurnStarted,
            Observation::Conversation("c".into()),
            Observation::Replied,
        ])
    }

    pub(crate) fn report(&mut self, report: Report) -> &mut Self {
        self.see([Observation::Reported { lease: self.worker.lease(), report }])
    }

    pub(crate) fn end_turn(&mut self, outcome: Outcome) -> &mut Self {
        self.see([Observation::TurnEnded { outcome, more: false }])
    }

    pub(crate) fn complete(&mut self) -> &mut Self {
        self.end_turn(completed())
    }

    pub(crate) fn finish(&mut self) -> &mut Self {
        self.report(Report::Done("built".into())).complete()
    }

    pub(crate) fn meet(&mut self, fault: Fault) -> &mut Self {
        self.end_turn(Outcome::Fault { fault, detail: "API Error".into() })
    }

    pub(crate) fn exit(&mut self, exit: Exit) -> &mut Self {
        self.see([Observation::Exited { exit, last_words: String::new() }])
    }

    /// The agent dies, or exits as it was told to, and the next one starts.
    pub(crate) fn replace_agent(&mut self) -> &mut Self {
        self.exit(Exit::Signal(9)).see([Observation::Ready])
    }

    pub(crate) fn end_errand(&mut self, outcome: errand::Outcome) -> &mut Self {
        let id = self.worker.errand().unwrap().id;
        self.make(|worker, step| worker.errand_ended(id, outcome, step))
    }

    pub(crate) fn said(&self) -> Option<&Prompt> {
        self.actions
            .iter()
            .find_map(|action| if let Action::Say(prompt) = action { Some(prompt) } else { None })
    }

    pub(crate) fn logged(&self, kind: Kind) -> Option<&Event> {
        self.events.iter().find(|event| event.kind == kind)
    }

    pub(crate) fn retires(&self) -> bool {
        self.actions.iter().any(|action| matches!(action, Action::Retire { .. }))
    }

    pub(crate) fn kills(&self) -> Option<Grounds> {
        self.actions.iter().find_map(|action| {
            if let Action::Kill(warrant) = action { Some(warrant.grounds()) } else { None }
        })
    }

    pub(crate) fn mail(&self) -> Vec<&str> {
        self.said()
            .iter()
            .flat_map(|prompt| &prompt.messages)
            .map(|message| message.text.as_str())
            .collect()
    }

    /// An idle worker, with a copy of this one's account.
    pub(crate) fn colleague(&self) -> Self {
        let mut other = Self { worker: Worker::new("b".into(), now()), task: None, ..self.clone() };
        other.wait(Duration::ZERO).see([Observation::Ready]);
        other
    }

    pub(crate) fn held_for(&self) -> Option<Reason> {
        self.worker.hold().map(|hold| hold.kind)
    }

    pub(crate) fn make(&mut self, change: impl FnOnce(&mut Worker, &mut Step)) -> &mut Self {
        (self.actions, self.events) = Default::default();
        self.task.iter_mut().for_each(|task| task.end_backoff(self.now));
        self.step(false, change);
        let mut next = self.step(false, Worker::advance);
        while next == Next::Offer {
            let queued = self.task.as_ref().is_some_and(|task| {
                task.state() == TaskState::Queued && task.not_before().is_none()
            });
            next = self.step(queued, offer_unless_limited);
        }
        self
    }

    fn step<T>(&mut self, offered: bool, run: impl FnOnce(&mut Worker, &mut Step) -> T) -> T {
        let mut log = Log::at(self.now);
        let mut step = Step {
            spec: &self.spec,
            account: &mut self.account,
            account_spec: &self.account_spec,
            task: self.task.as_mut().filter(|_| offered || self.worker.lease().is_some()),
            queue: &self.queue,
            breaker: &Default::default(),
            relief: false,
            may_check: self.may_check,
            history: &Passed::default(),
            awaits_push: self.awaits_push,
            is_project_held: false,
            night: self.night.as_ref(),
            log: &mut log,
            alarm: Alarm::at(self.now),
            noise: 0,
            actions: Vec::new(),
        };
        let outcome = run(&mut self.worker, &mut step);
        self.alarm = step.alarm.next();
        self.actions.extend(step.actions);
        self.events.extend(log.take());
        assert_worker_survives(&self.worker);
        self.task.iter().for_each(assert_task_survives);
        outcome
    }
}

/// As the engine does, it offers no task whose model is at a limit.
pub(crate) fn offer_unless_limited(worker: &mut Worker, step: &mut Step) -> Next {
    let named = step.task.as_ref().and_then(|task| task.model_when_claimed(step.queue));
    let model = Model::of(named, worker.name(), step.spec);
    let limit = step.account.model_limits.against(&model, worker.name(), step.alarm.now());
    match step.task.take_if(|task| limit.is_some() && task.delivery.is_none()) {
        Some(_) => worker.wait_for_model(&model, step),
        None => worker.offer(step),
    }
}

pub(crate) fn completed() -> Outcome {
    Outcome::Completed { last_words: "That is all.".to_owned() }
}

pub(crate) fn prepared() -> errand::Outcome {
    let (dir, (caveats, start, strays, followed_diff)) = ("tree".into(), Default::default());
    errand::Outcome::Prepared { dir, caveats, start, is_new: false, strays, followed_diff }
}

pub(crate) fn committed(tip: &str) -> errand::Outcome {
    errand::Outcome::Committed { start: revision("b"), tip: revision(tip), is_shared: false }
}

pub(crate) fn checked(passed: bool) -> errand::Outcome {
    errand::Outcome::Checked { passed, output: "2 tests".into(), took: Duration::ZERO }
}

pub(crate) const SWEPT: [Observation; 1] = [Observation::Swept { ended: 0 }];

pub(crate) fn now() -> Timestamp {
    Timestamp::from_millis(START)
}

pub(crate) fn usual(_: &mut WorkerSpec) {}

pub(crate) fn keeping(spec: &mut WorkerSpec) {
    spec.context = Context::Keep;
}

pub(crate) fn resident(spec: &mut WorkerSpec) {
    spec.queues.clear();
}

pub(crate) fn in_a_pane(spec: &mut WorkerSpec) {
    (spec.pane, spec.context) = (Some(PaneSpec::default()), Context::Keep);
}

pub(crate) fn asks(id: impl ToString) -> Observation {
    let call = Call { tool: "Bash".into(), input: id.to_string() };
    Observation::PermissionAsked(Request { id: id.to_string(), call })
}

pub(crate) fn obstructed(obstacle: Obstacle) -> [Observation; 1] {
    [Observation::Obstructed(Some((obstacle, String::new())))]
}
