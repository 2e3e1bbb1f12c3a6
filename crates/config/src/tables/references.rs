//! Finding the workers and queues that another table names.

use reveille_core::settings::WorkerSpec;
use reveille_core::text::suggest;
use reveille_core::{QueueName, Settings, WorkerName};

use crate::Result;
use crate::document::Place;

/// The workers that `names` stand for. The name of a table with `count` stands for all that it
/// makes. Only `eligible` workers count, and `condition` says which in words: "serves queue q".
pub(super) fn workers(
    place: &Place,
    names: &[String],
    settings: &Settings,
    eligible: impl Fn(&WorkerSpec) -> bool,
    condition: &str,
) -> Result<Vec<WorkerName>> {
    let candidates =
        || settings.workers.iter().filter(|(_, spec)| eligible(spec)).map(|(worker, _)| worker);
    let mut found = Vec::new();
    for name in names {
        let mut meant = candidates().filter(|worker| worker.is_meant_by(name)).peekable();
        if meant.peek().is_none() {
            let error = place.error(format!("no worker named {name:?} {condition}"));
            return Err(error.help(suggest(name, candidates().map(WorkerName::as_str))));
        }
        found.extend(meant.cloned());
    }
    Ok(found)
}

/// The queue of this name, or with none the default one.
pub(super) fn queue(place: &Place, name: Option<&str>, settings: &Settings) -> Result<QueueName> {
    let queue = name.map_or_else(QueueName::default, Into::into);
    if settings.queues.contains_key(&queue) {
        return Ok(queue);
    }
    let help = suggest(queue.as_str(), settings.queues.keys().map(QueueName::as_str));
    Err(place.error(format!("there is no queue {:?}", queue.as_str())).help(help))
}
