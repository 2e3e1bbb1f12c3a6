//! Checking new tasks, and settling their terms.

use reveille_api::{Error, NewTask};
use reveille_core::limits::{DEPENDENCIES, KEY_BYTES, TASK_BYTES};
use reveille_core::task::Terms;
use reveille_core::text::{clip, suggest};
use reveille_core::{QueueName, TaskId};

use super::Batch;
use super::orders::{Result, Sender, Stop, check_size};
use crate::presence::whole_fleet;
use crate::view::no_task;

impl Batch<'_> {
    pub(super) fn add(&mut self, tasks: Vec<NewTask>, sender: &Sender) -> Result<Vec<TaskId>> {
        let mut all_terms = Vec::new();
        for (index, task) in tasks.iter().enumerate() {
            all_terms.push(self.terms(task, sender).map_err(|stop| match stop {
                Stop::Refused(error) => Stop::Refused(Error { item: Some(index), ..error }),
                Stop::Store(_) => stop,
            })?);
        }
        if let Some(worker) = &sender.worker {
            self.admit_proposals(worker, &tasks, &mut all_terms)?;
        }
        let add = |(task, terms): (&NewTask, Terms)| {
            self.add_task(&task.text, task.key.as_deref(), terms)
        };
        Ok(tasks.iter().zip(all_terms).map(add).collect::<reveille_store::Result<_>>()?)
    }

    fn terms(&self, task: &NewTask, sender: &Sender) -> Result<Terms> {
        check_size("task's text", &task.text, TASK_BYTES)?;
        task.key.iter().try_for_each(|key| check_size("key", key, KEY_BYTES))?;
        if task.after.len() > DEPENDENCIES {
            return Err(Error::invalid(format!(
                "a task can come after at most {DEPENDENCIES} others"
            ))
            .into());
        }
        for id in &task.after {
            self.store.task(*id)?.ok_or_else(|| no_task(*id))?;
        }
        let is_known = task.worker.as_ref().is_none_or(|name| self.known_worker(name).is_ok())
            && task.queue.as_ref().is_none_or(|queue| {
                self.configs().any(|settings| settings.queues.contains_key(queue))
            });
        let elsewhere =
            (!is_known).then(|| whole_fleet(&*self.store)).transpose()?.unwrap_or_default();
        let spec = |name| elsewhere.workers.get(name).map_or_else(|| self.known_worker(name), Ok);
        let served = task
            .worker
            .as_ref()
            .map(|name| spec(name).map(|spec| (name, &spec.queues)))
            .transpose()?;
        let own = served.and_then(|(_, queues)| {
            queues.first().filter(|_| !queues.contains(&QueueName::default()))
        });
        // What an agent comes across most likely belongs where its own task came from.
        let proposers = sender
            .worker
            .as_ref()
            .map(|name| self.task_of(name))
            .transpose()?
            .flatten()
            .map(|task| task.terms.queue);
        let queue = task.queue.as_ref().or(own).cloned().or(proposers).unwrap_or_default();
        if !self.configs().chain([&elsewhere]).any(|settings| settings.queues.contains_key(&queue))
        {
            let hint = suggest(
                queue.as_str(),
                self.configs()
                    .take(1)
                    .flat_map(|settings| settings.queues.keys())
                    .map(QueueName::as_str),
            );
            let name = clip(queue.as_str(), 64);
            return Err(Error::invalid(format!(
                "there is no queue {name:?}; {hint} A new one goes in the config first."
            ))
            .into());
        }
        if let Some((name, _)) = served.filter(|(_, queues)| !queues.contains(&queue)) {
            return Err(Error::invalid(format!(
                "{name} does not serve queue {queue}; to have it act now, use `reveille tell`"
            ))
            .into());
        }
        let (priority, after, pinned_to) =
            (task.priority.unwrap_or(0), task.after.clone(), task.worker.clone());
        Ok(Terms {
            queue,
            priority,
            after,
            pinned_to,
            proposed_by: sender.worker.clone(),
            ..Terms::default()
        })
    }
}
