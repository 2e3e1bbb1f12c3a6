//! Why something is waiting: the chain from a task, through its queue and workers, to their account.

use std::collections::BTreeSet;

use reveille_api::Subject;
use reveille_api::view::{Link, Why};
use reveille_core::delivery::Delivery;
use reveille_core::remedy::{self, Reason};
use reveille_core::text::{counted, quote};
use reveille_core::{AccountName, Task, TaskState, Worker, WorkerState};

use super::tasks::with_link;
use super::{Reader, Result, no_worker};

/// How many tasks of a chain, and how many workers of a queue, are shown.
const SHOWN: usize = 12;

impl Reader<'_> {
    pub(super) fn why(&self, subject: &Subject, daemon_running: bool) -> Result<Why> {
        let (mut chain, workers) = (Vec::new(), self.workers()?);
        let involved = match subject {
            Subject::Task(id) => self.follow_task(self.find(*id)?, &workers, &mut chain)?,
            Subject::Worker(name) => {
                let settings = self.settings()?;
                vec![
                    workers
                        .iter()
                        .find(|worker| worker.name() == name)
                        .ok_or_else(|| no_worker(name, settings))?,
                ]
            }
        };
        let mut accounts = BTreeSet::new();
        let unshown = involved.len().saturating_sub(SHOWN);
        for worker in involved.into_iter().take(SHOWN) {
            let Some(spec) = self.settings()?.workers.get(worker.name()) else { continue };
            let queues: Vec<String> = spec.short_queues().iter().map(ToString::to_string).collect();
            let explanation = match (worker.hold(), worker.lease()) {
                (Some(hold), _) => hold.detail.clone(),
                (None, Some(lease)) => format!("it is working on task {}", lease.task),
                (None, None) if worker.state() == WorkerState::Working => {
                    "it is reading messages, or tidying up after a task".to_owned()
                }
                (None, None) if queues.is_empty() => {
                    "it is a resident, and acts when it is told something".to_owned()
                }
                (None, None) => format!("nothing is queued for it in {}", queues.join(", ")),
            };
            let (subject, state) =
                (format!("worker {}", worker.name()), worker.state().to_string());
            // An account's hold is explained once, on the account.
            let own =
                worker.hold().filter(|hold| hold.kind.remedy().subject != remedy::Subject::Account);
            let explanation = match worker.hold().filter(|_| own.is_none()).map(|hold| hold.kind) {
                Some(Reason::ModelLimit) => "its work is for a model that is at a limit".to_owned(),
                Some(_) => format!("account {} is held", spec.account),
                None => explanation,
            };
            chain.push(Link { subject, state, explanation, hold: self.hold(own) });
            accounts.insert(worker.account(spec).clone());
        }
        chain.extend(left_out(unshown, "more worker", "`reveille status` lists them"));
        for account in self.accounts()?.into_iter().filter(|its| accounts.contains(&its.name)) {
            if let Some(worker) = self.gave_up_on_login(&account.name, &workers)?
                && account.hold.as_ref().is_some_and(|hold| hold.kind == Reason::LoginLost)
            {
                chain.push(Link {
                    subject: format!("account {}", account.name),
                    state: Reason::LoginLost.to_string(),
                    explanation: format!(
                        "its login is refused, and {} has given up",
                        worker.name()
                    ),
                    hold: self.hold(worker.hold()),
                });
                continue;
            }
            let of_models = account.model_limits.into_iter().map(|limit| limit.hold);
            chain.extend(account.hold.into_iter().chain(of_models).map(|hold| Link {
                subject: format!("account {}", account.name),
                state: hold.kind.to_string(),
                explanation: hold.reason.clone(),
                hold: Some(hold),
            }));
        }
        if !daemon_running {
            let explanation = "it is not running, so nothing moves until `reveille up`".to_owned();
            chain.push(Link {
                subject: "daemon".to_owned(),
                state: "down".to_owned(),
                explanation,
                hold: None,
            });
        }
        Ok(Why { chain })
    }

    /// An account's own hold says that a worker is trying its login, even once that one has given up.
    fn gave_up_on_login<'w>(
        &self,
        account: &AccountName,
        workers: &'w [Worker],
    ) -> Result<Option<&'w Worker>> {
        let specs = &self.settings()?.workers;
        Ok(workers.iter().find(|worker| {
            worker.state() == WorkerState::GaveUp
                && worker.awaits_credentials()
                && specs.get(worker.name()).is_some_and(|spec| worker.account(spec) == account)
        }))
    }

    /// Returns the workers that the end of the chain waits on.
    fn follow_task<'w>(
        &self,
        mut task: Task,
        workers: &'w [Worker],
        chain: &mut Vec<Link>,
    ) -> Result<Vec<&'w Worker>> {
        let mut unshown = 0;
        loop {
            let hold = self.hold_of(&task)?;
            let explanation = match (&hold, task.question(), &task.worker) {
                (Some(hold), Some(question), _) => {
                    format!("its agent {}; to settle it: {}", hold.detail, question.fix(task.id))
                }
                (Some(hold), None, _) => hold.detail.clone(),
                (None, _, Some(worker)) if task.state() == TaskState::Running => {
                    format!("{worker} has it, in attempt {}", task.attempts)
                }
                (None, _, Some(worker)) if task.state() == TaskState::Verifying => {
                    let who = if task.lease().is_some() { worker.as_str() } else { "Reveille" };
                    format!(
                        "{who} is {}",
                        task.delivery.as_ref().map_or("verifying it", Delivery::activity)
                    )
                }
                (None, _, _) if task.state() == TaskState::Failed => {
                    quote(task.result().unwrap_or_default())
                }
                (None, _, _) => "it waits for nothing".to_owned(),
            };
            let explanation = with_link(explanation, &task);
            let (subject, state) = (format!("task {}", task.id), task.state().to_string());
            if chain.len() >= SHOWN
                && hold
                    .as_ref()
                    .is_some_and(|its| matches!(its.kind, Reason::Dependency | Reason::Stack))
            {
                unshown += 1;
            } else {
                chain.extend(left_out(unshown, "more task", "each waits for the next"));
                chain.push(Link { subject, state, explanation, hold: self.hold(hold.as_ref()) });
            }
            if let Some(other) = task.awaited_lower().or(task.awaited_review()) {
                task = self.find(other)?;
                continue;
            }
            match hold.map(|hold| hold.kind) {
                Some(Reason::Dependency) => {}
                Some(Reason::Queued) => return self.follow_queue(&task, workers, chain),
                Some(_) | None => {
                    let holding = |worker: &&Worker| {
                        task.lease().is_some()
                            && task.question().is_none()
                            && worker.lease() == task.lease()
                    };
                    return Ok(workers.iter().filter(holding).collect());
                }
            }
            // No task can come after one that comes after it, so this ends.
            let mut earlier = task.terms.after.iter().map(|id| self.find(*id));
            match earlier
                .find(|found| !found.as_ref().is_ok_and(|task| task.state() == TaskState::Done))
            {
                Some(unfinished) => task = unfinished?,
                None => return Ok(Vec::new()),
            }
        }
    }

    fn follow_queue<'w>(
        &self,
        task: &Task,
        workers: &'w [Worker],
        chain: &mut Vec<Link>,
    ) -> Result<Vec<&'w Worker>> {
        let (name, settings) = (&task.terms.queue, self.settings()?);
        let serves = |worker: &&Worker| {
            settings.workers.get(worker.name()).is_some_and(|spec| spec.queues.contains(name))
        };
        let allowed = |worker: &&Worker| task.only_for().is_none_or(|only| only == worker.name());
        let serving: Vec<&Worker> = workers.iter().filter(serves).filter(allowed).collect();
        let queued = self
            .store
            .counts()?
            .get(name)
            .and_then(|counts| counts.get(&TaskState::Queued).copied());
        let (state, explanation) = match serving.len() {
            0 => ("unserved", "no worker that may take the task serves it; add one to the config, then `reveille reload`".to_owned()),
            count => ("served", format!("it has {} queued, and {} may take this one", queued.unwrap_or(0), counted(count, "worker"))),
        };
        chain.push(Link {
            subject: format!("queue {name}"),
            state: state.to_owned(),
            explanation,
            hold: None,
        });
        Ok(serving)
    }
}

/// Stands in a chain for the links that are too many to show.
fn left_out(count: usize, what: &str, explanation: &str) -> Option<Link> {
    let (subject, state) = (counted(count, what), "not shown".to_owned());
    (count > 0).then(|| Link { subject, state, explanation: explanation.to_owned(), hold: None })
}
