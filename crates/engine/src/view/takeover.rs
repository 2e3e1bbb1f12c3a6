//! Whether a task's work is ready for the person who is taking it over, and where it is.

use reveille_api::view::{TakenWork, Takeover};
use reveille_core::TaskId;

use super::{Reader, Result};
use crate::fleet::errands;

impl Reader<'_> {
    pub(super) fn takeover(&self, id: TaskId) -> Result<Takeover> {
        let (task, settings) = (self.find(id)?, self.settings()?);
        if !task.is_taken_over() {
            return Ok(if task.is_wanted_by_person() {
                Takeover::AwaitingTurn
            } else {
                Takeover::Unasked
            });
        }
        let worker =
            task.worker.as_ref().map(|name| self.store.worker(name)).transpose()?.flatten();
        if worker.is_some_and(|worker| worker.is_busy_with(id)) {
            return Ok(Takeover::Saving);
        }
        let spec = task.worker.as_ref().and_then(|name| settings.workers.get(name));
        // A conversation that its worker keeps has other tasks in it, and goes on meanwhile.
        let is_its_own = task.is_briefed() && spec.is_some_and(|spec| !spec.keeps_context());
        Ok(Takeover::Ready(Box::new(TakenWork {
            site: task.work.as_ref().map(|work| work.site.clone()),
            workdir: task.workdir.clone().map(Into::into),
            timeout: task.rules_under(settings).verify_timeout,
            worker: task.worker.clone(),
            conversation: task.conversation.clone().filter(|_| is_its_own).map(|its| its.id),
            model: self.model_of(&task)?,
            brief: errands::brief(task, settings, self.store)?,
        })))
    }
}
