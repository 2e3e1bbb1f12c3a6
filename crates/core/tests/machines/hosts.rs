//! Each host's dispatcher in the searched world, and the errands of all runners.

use std::collections::BTreeMap;

use reveille_core::dispatch::{Dispatcher, HostState, Round};
use reveille_core::errand::{Errand, Outcome, Purpose, Runner};
use reveille_core::{Action, Alarm, Task, TaskState, Timestamp};

use crate::fleet::{Fleet, Happening, Run};
use crate::repository::Setback;

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub(crate) struct Host {
    pub(crate) name: String,
    pub(crate) dispatcher: Dispatcher,
    pub(crate) alarm: Option<Timestamp>,
}

/// A runner, by its place among the fleet's members or by that of its host.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Who {
    Worker(usize),
    Checker(usize, Runner),
}

impl Fleet {
    pub(crate) fn errands(&self) -> Vec<(Who, &Errand)> {
        let members = self.members.iter().enumerate();
        let mut all: Vec<_> = members
            .filter_map(|(at, member)| Some((Who::Worker(at), member.worker.errand()?)))
            .collect();
        for (at, Host { dispatcher, .. }) in self.hosts.iter().enumerate() {
            for runner in dispatcher.busy_checkers() {
                let errand = &dispatcher.assignment(&runner).unwrap().errand;
                all.push((Who::Checker(at, runner), errand));
            }
        }
        all
    }

    pub(crate) fn checks_running(&self) -> usize {
        self.errands()
            .iter()
            .filter(|(_, errand)| matches!(errand.purpose, Purpose::Check(_)))
            .count()
    }
}

impl Run<'_> {
    pub(crate) fn advance_dispatcher(&mut self, host: usize) {
        let (started, alarm) = self
            .in_round(host, |dispatcher, round| (dispatcher.advance(round), round.alarm.next()));
        self.fleet.hosts[host].alarm = alarm;
        for runner in started {
            let errand =
                self.fleet.hosts[host].dispatcher.assignment(&runner).unwrap().errand.clone();
            let name = format!("{}{runner}", self.fleet.hosts[host].name);
            self.happened.push(Happening::Action(name, Action::Errand(errand).into()));
        }
    }

    pub(crate) fn end_errand(&mut self, who: &Who, setback: Option<Setback>) {
        let errand =
            self.fleet.errands().into_iter().find(|(each, _)| each == who).unwrap().1.clone();
        let dir = match who {
            Who::Worker(member) => self.fleet.members[*member].worker.name().to_string(),
            Who::Checker(..) => String::new(),
        };
        let outcome = match self.fleet.repository.run(&errand, &dir, setback, self.fleet.now) {
            Ok(outcome) => outcome,
            Err(breach) => return self.judge(Err(breach)),
        };
        if let Outcome::Shelved { commit, dirty } = &outcome {
            let task = &mut self.fleet.tasks[errand.task.0 as usize - 1];
            task.shelved(commit.clone(), *dirty, &mut self.log);
        }
        match who {
            Who::Worker(member) => self
                .step(*member, None, |worker, step| worker.errand_ended(errand.id, outcome, step)),
            Who::Checker(host, runner) => self.in_round(*host, |dispatcher, round| {
                dispatcher.errand_ended(runner, errand.id, outcome, round)
            }),
        }
    }

    fn in_round<T>(
        &mut self,
        host: usize,
        run: impl FnOnce(&mut Dispatcher, &mut Round) -> T,
    ) -> T {
        let fleet = &mut self.fleet;
        let checks_by_workers = fleet.checks_running()
            - fleet.hosts.iter().map(|host| host.dispatcher.checks_running()).sum::<usize>();
        let others = fleet
            .hosts
            .iter()
            .enumerate()
            .filter(|(at, _)| ![Some(host), self.silent].contains(&Some(*at)));
        let other_hosts: BTreeMap<_, _> =
            others.map(|(_, host)| (host.name.clone(), HostState::Up)).collect();
        let mut tasks: Vec<Task> = fleet
            .tasks
            .iter()
            .filter(|task| task.state() == TaskState::Verifying)
            .cloned()
            .collect();
        let Host { name, dispatcher, .. } = &mut fleet.hosts[host];
        let mut round = Round {
            settings: &self.setup.settings,
            host: name,
            other_hosts: &other_hosts,
            tasks: &mut tasks,
            history: &fleet.repository.passed,
            breakers: &Default::default(),
            checks_by_workers,
            log: &mut self.log,
            alarm: Alarm::at(fleet.now),
            noise: 0,
        };
        let outcome = run(dispatcher, &mut round);
        for task in tasks {
            let index = task.id.0 as usize - 1;
            fleet.tasks[index] = task;
        }
        self.take_events();
        outcome
    }
}
