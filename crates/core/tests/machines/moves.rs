//! All that can happen to the fleet next.

use reveille_core::action::Grounds;
use reveille_core::errand::Purpose;
use reveille_core::observation::{Fault, Obstacle, Outcome};
use reveille_core::task::{Decision, Question};
use reveille_core::time::HOUR;
use reveille_core::worker::Message;
use reveille_core::{ConversationId, Log, Observation, Task, TaskState, Timestamp};

use crate::agent::{Agent, Around};
use crate::fleet::{BOUND, Fleet, Member, Run, START, Setup};
use crate::hosts::Who;
use crate::repository::Setback;

/// Workers and tasks are named by their place, from 0.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Move {
    /// The agent does what it was going to.
    Step(usize),
    /// The runner's errand ends as it should.
    Errand(Who),
    /// Time passes, until the next timer.
    Wait,
    /// The lasting trouble ends.
    Mend,
    Decide(usize, Decision),
    DecideFor(usize, Decision),
    Resume(usize),
    // The rest are disturbances, of which there is a budget.
    Suffer(usize, Mishap),
    Botch(Who, Setback),
    /// Other hosts give this worker's up, and it comes back at once.
    GiveUp(usize),
    Begin(Trouble),
    Cancel(usize),
    Retry(usize),
    Tell(usize),
    Pause(usize),
    Restart {
        worker: usize,
        now: bool,
    },
    Reload,
    Sleep,
}

impl Move {
    pub(crate) fn is_routine(&self) -> bool {
        matches!(self, Self::Step(_) | Self::Errand(_) | Self::Wait)
    }
}

/// What befalls one agent, once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mishap {
    Dies,
    LosesItsHolder,
    Hangs,
    HangsDeaf,
    Spins,
    IsSuspended,
    Dawdles,
    Meets(Fault),
    LoginGoesStale,
    RefusesToResume,
    FailsToCompact,
    AsksLeave,
    WithdrawsItsRequest,
    IsDeniedATool,
    IsWarned,
    Asks,
    Fails,
    DoesNotReport,
    ReportsEarly,
    ReportsLate,
    GoesToBackground,
    LeavesAServer,
}

/// What goes on until it is mended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Trouble {
    Api(Fault),
    Always(Mishap),
    Errands(Setback),
    CannotStart,
    OutOfTouch,
    Obstructed(Obstacle),
    Down { now: bool },
}

const MISHAPS: &[Mishap] = &[
    Mishap::Dies,
    Mishap::LosesItsHolder,
    Mishap::Hangs,
    Mishap::HangsDeaf,
    Mishap::Spins,
    Mishap::IsSuspended,
    Mishap::Dawdles,
    Mishap::Meets(Fault::ContextFull),
    Mishap::Meets(Fault::Overloaded),
    Mishap::Meets(Fault::UsageLimit { resets_at: None }),
    Mishap::Meets(Fault::ModelLimit { resets_at: None }),
    Mishap::Meets(Fault::Refused),
    Mishap::LoginGoesStale,
    Mishap::RefusesToResume,
    Mishap::FailsToCompact,
    Mishap::AsksLeave,
    Mishap::WithdrawsItsRequest,
    Mishap::IsDeniedATool,
    Mishap::Asks,
    Mishap::Fails,
    Mishap::DoesNotReport,
    Mishap::ReportsEarly,
    Mishap::ReportsLate,
    Mishap::GoesToBackground,
    Mishap::LeavesAServer,
];

pub(crate) fn limit_resetting_in(minutes: i64) -> Trouble {
    Trouble::Api(Fault::UsageLimit {
        resets_at: Some(Timestamp::from_millis(START + minutes * 60_000)),
    })
}

fn troubles() -> impl Iterator<Item = Trouble> {
    let faults = [
        Fault::StaleLogin,
        Fault::NoCredential,
        Fault::NoCredit,
        Fault::Overloaded,
        Fault::ContextFull,
        Fault::UnknownModel,
        Fault::Other,
    ];
    let always = [Mishap::Dies, Mishap::Hangs, Mishap::DoesNotReport].map(Trouble::Always);
    let others = [
        limit_resetting_in(3),
        Trouble::CannotStart,
        Trouble::OutOfTouch,
        Trouble::Obstructed(Obstacle::Unreadable),
        Trouble::Down { now: false },
        Trouble::Down { now: true },
    ];
    faults.map(Trouble::Api).into_iter().chain(always).chain(others)
}

impl Fleet {
    /// What can happen without a disturbance, with what usually would first.
    pub(crate) fn free_moves(&self) -> Vec<Move> {
        let heard = |member: usize| member > 0 || self.trouble != Some(Trouble::OutOfTouch);
        let has_step = |member: &usize| {
            heard(*member)
                && self.members[*member]
                    .agent
                    .as_ref()
                    .is_some_and(|agent| agent.has_step(self.now))
        };
        let mut moves: Vec<Move> =
            (0..self.members.len()).filter(has_step).map(Move::Step).collect();
        moves.extend(self.errands().into_iter().map(|(who, _)| Move::Errand(who)));
        // Agents are quicker than any timer, unless they dawdle or hang.
        if moves.is_empty() {
            moves.extend(
                (!self.is_at_rest() && self.now < self.news_at + BOUND).then_some(Move::Wait),
            );
            moves.extend(self.trouble.map(|_| Move::Mend));
        }
        let decisions = || {
            [
                Decision::Answer("8080".to_owned()),
                Decision::Approve,
                Decision::Reject(String::new()),
            ]
        };
        for (index, task) in self.tasks.iter().enumerate() {
            // A question that always comes back would be answered for ever.
            let endless =
                [Trouble::Always(Mishap::DoesNotReport), Trouble::Errands(Setback::CommandFails)];
            let Some(question) = task
                .question()
                .filter(|_| !self.trouble.is_some_and(|trouble| endless.contains(&trouble)))
            else {
                continue;
            };
            let yes_or_no = matches!(question, Question::Review(_) | Question::Unannounced(_));
            moves.extend(
                decisions()
                    .into_iter()
                    .skip(yes_or_no.into())
                    .map(|decision| Move::Decide(index, decision)),
            );
        }
        for (index, Member { worker, .. }) in self.members.iter().enumerate() {
            if worker.question().is_some() {
                moves.extend(decisions().map(|decision| Move::DecideFor(index, decision)));
            }
            moves.extend(worker.is_paused().then_some(Move::Resume(index)));
        }
        moves
    }

    pub(crate) fn disturbances(&self) -> Vec<Move> {
        let mut moves = vec![Move::Reload, Move::Sleep];
        moves.extend(troubles().filter(|_| self.trouble.is_none()).map(Move::Begin));
        for (worker, member) in self.members.iter().enumerate() {
            let heard = worker > 0 || self.trouble != Some(Trouble::OutOfTouch);
            let possible = |mishap: &&Mishap| {
                heard && member.agent.as_ref().is_some_and(|agent| agent.can_suffer(**mishap))
            };
            moves.extend(
                MISHAPS.iter().filter(possible).map(|mishap| Move::Suffer(worker, *mishap)),
            );
            moves.extend((self.hosts.len() > 1).then_some(Move::GiveUp(worker)));
            moves.extend([Move::Tell(worker), Move::Pause(worker)]);
            moves.extend([false, true].map(|now| Move::Restart { worker, now }));
        }
        let errands = self.errands();
        for (who, errand) in &errands {
            let possible =
                Setback::PASSING.into_iter().filter(|each| each.can_befall(&errand.purpose));
            moves.extend(possible.map(|setback| Move::Botch(who.clone(), setback)));
        }
        if !errands.is_empty() && self.trouble.is_none() {
            moves.extend(Setback::LASTING.map(Trouble::Errands).map(Move::Begin));
        }
        for (index, task) in self.tasks.iter().enumerate() {
            moves.extend((!task.state().is_finished()).then_some(Move::Cancel(index)));
            let retriable = [TaskState::Failed, TaskState::Cancelled, TaskState::NeedsHuman];
            moves.extend(
                (retriable.contains(&task.state()) || task.obstacle().is_some())
                    .then_some(Move::Retry(index)),
            );
        }
        moves
    }

    pub(crate) fn after<'a>(&self, next: &Move, setup: &'a Setup) -> Run<'a> {
        let mut fleet = self.clone();
        fleet.now = match next {
            Move::Wait => self.next_timer(),
            Move::Sleep => self.now + HOUR,
            _ => self.now,
        };
        if !next.is_routine() {
            fleet.news_at = fleet.now;
        }
        let mut run =
            Run { log: Log::at(fleet.now), fleet, setup, happened: Vec::new(), silent: None };
        run.make(next, self.now);
        run.settle();
        while let Some(who) = run.fleet.inspector().filter(|_| setup.inspects_at_once) {
            run.end_errand(&who, None);
            run.settle();
        }
        run
    }

    fn inspector(&self) -> Option<Who> {
        let mut errands = self.errands().into_iter();
        errands
            .find(|(_, errand)| matches!(errand.purpose, Purpose::Inspect(_)))
            .map(|(who, _)| who)
    }

    fn next_timer(&self) -> Timestamp {
        let agents = self
            .members
            .iter()
            .filter_map(|member| member.agent.as_ref().map(|agent| agent.busy_until));
        let timers = self
            .members
            .iter()
            .filter_map(|member| member.alarm)
            .chain(self.hosts.iter().filter_map(|host| host.alarm))
            .chain(self.tasks.iter().filter_map(Task::not_before));
        timers.chain(agents).filter(|time| *time > self.now).fold(self.news_at + BOUND, Ord::min)
    }
}

impl Run<'_> {
    fn make(&mut self, next: &Move, then: Timestamp) {
        let (fleet, log) = (&mut self.fleet, &mut self.log);
        match next.clone() {
            Move::Wait => {}
            Move::Step(member) => self.act(member, Agent::step),
            Move::Suffer(member, mishap) => {
                self.act(member, |agent, around| agent.suffer(mishap, around))
            }
            Move::Errand(who) => match fleet.trouble {
                Some(Trouble::Errands(setback)) => self.end_errand(&who, Some(setback)),
                Some(_) | None => self.end_errand(&who, None),
            },
            Move::Botch(who, setback) => self.end_errand(&who, Some(setback)),
            Move::GiveUp(member) => {
                let worker = &mut fleet.members[member].worker;
                fleet.ordered.insert(Grounds::Cancelled);
                fleet
                    .tasks
                    .iter_mut()
                    .filter(|task| task.lease().is_some() && task.lease() == worker.lease())
                    .for_each(|task| task.expire(log));
                worker.fall_silent(log);
                self.silent = self.setup.hosts.then_some(member);
            }
            Move::Begin(trouble) => self.set_trouble(trouble, true),
            Move::Mend => {
                fleet.trouble.into_iter().for_each(|trouble| self.set_trouble(trouble, false))
            }
            Move::Decide(task, decision) => {
                let dependencies = fleet.dependencies(&fleet.tasks[task]);
                let shown = fleet.tasks[task].work.as_ref().and_then(|work| work.commit.as_ref());
                let is_review = matches!(fleet.tasks[task].question(), Some(Question::Review(_)));
                if is_review && decision == Decision::Approve {
                    fleet.repository.approved.extend(shown.map(ToString::to_string));
                }
                fleet.tasks[task].decide(decision, dependencies, log).unwrap();
            }
            Move::DecideFor(member, decision) => {
                fleet.members[member].worker.decide_for(decision, "someone", log).unwrap()
            }
            Move::Cancel(task) => {
                fleet.ordered.insert(Grounds::Cancelled);
                fleet.tasks[task].cancel(log).ok();
            }
            Move::Retry(task) => {
                fleet.ordered.insert(Grounds::Cancelled);
                let dependencies = fleet.dependencies(&fleet.tasks[task]);
                fleet.tasks[task].retry(dependencies, log).ok();
            }
            Move::Tell(member) => {
                let (worker, text) =
                    (&mut fleet.members[member].worker, format!("note {}", fleet.budget));
                // A command reads its messages with its next task, which may never come.
                let reads = !self.setup.settings.workers[worker.name()].one_shot;
                fleet.unread.extend(reads.then(|| text.clone()));
                worker.tell(Message::new("someone", text), log).unwrap();
            }
            Move::Pause(member) => fleet.members[member].worker.pause(log),
            Move::Resume(member) => fleet.members[member].worker.resume(log),
            Move::Restart { worker, now } => {
                fleet.ordered.extend(now.then_some(Grounds::RestartNow));
                fleet.members[worker].worker.restart(now, log);
            }
            Move::Reload => fleet.reloads += 1,
            Move::Sleep => {
                fleet.up_at = fleet.now;
                fleet
                    .members
                    .iter_mut()
                    .for_each(|member| member.worker.skip_time(then, fleet.now));
            }
        }
    }

    fn act(&mut self, index: usize, act: impl FnOnce(&mut Agent, &mut Around) -> Vec<Observation>) {
        let fleet = &mut self.fleet;
        let Member { worker, agent: Some(agent), conversations, .. } = &mut fleet.members[index]
        else {
            return;
        };
        let mut new_conversation = || {
            *conversations += 1;
            ConversationId::from(format!("{}{conversations}", worker.name()).as_str())
        };
        let mut around = Around {
            now: fleet.now,
            trouble: fleet.trouble,
            new_conversation: &mut new_conversation,
        };
        for observation in act(agent, &mut around) {
            let agent = &mut self.fleet.members[index].agent;
            match (&observation, &mut *agent) {
                (Observation::Exited { .. }, _) => *agent = None,
                (
                    Observation::Replied
                    | Observation::TurnEnded {
                        // A model can refuse only what it has read.
                        outcome:
                            Outcome::Completed { .. } | Outcome::Fault { fault: Fault::Refused, .. },
                        ..
                    },
                    Some(agent),
                ) => {
                    let read = std::mem::take(&mut agent.mail);
                    self.fleet.unread.retain(|text| !read.contains(text));
                }
                (Observation::TurnEnded { .. }, Some(agent)) => agent.mail.clear(),
                (_, _) => {}
            }
            self.step(index, None, |worker, step| worker.observe(observation, step));
        }
    }

    fn set_trouble(&mut self, trouble: Trouble, on: bool) {
        let (fleet, log) = (&mut self.fleet, &mut self.log);
        fleet.trouble = on.then_some(trouble);
        match trouble {
            Trouble::Errands(Setback::BaseIsRed) => fleet.repository.set_red(on),
            Trouble::Api(_) | Trouble::Always(_) | Trouble::Errands(_) | Trouble::CannotStart => {}
            Trouble::OutOfTouch if on => fleet.members[0].worker.lose_contact(fleet.now),
            Trouble::OutOfTouch => fleet.members[0].worker.regain_contact(fleet.now),
            Trouble::Obstructed(obstacle) => {
                let seen = Observation::Obstructed(
                    on.then(|| (obstacle, "something is in the way".to_owned())),
                );
                self.step(0, None, |worker, step| worker.observe(seen, step));
            }
            Trouble::Down { now } if on => {
                fleet.ordered.extend(now.then_some(Grounds::DownNow));
                fleet.members.iter_mut().for_each(|member| member.worker.stop(now));
                fleet.hosts.iter_mut().for_each(|host| host.dispatcher.stop(now));
            }
            Trouble::Down { .. } => {
                fleet.up_at = fleet.now;
                fleet.members.iter_mut().for_each(|member| member.worker.serve(log));
                fleet.hosts.iter_mut().for_each(|host| host.dispatcher.serve());
            }
        }
    }
}
