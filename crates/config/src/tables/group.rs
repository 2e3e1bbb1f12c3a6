//! `[group.NAME]`.

use std::collections::BTreeMap;

use reveille_core::{Settings, WorkerName};
use schemars::JsonSchema;
use serde::Deserialize;

use super::references;
use crate::Result;
use crate::document::Place;

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct GroupTable {
    /// The workers, or tables with `count`, that `start` and `stop` take together.
    #[serde(default)]
    workers: Vec<String>,
    /// A new worker whose groups all say false waits for `start`.
    autostart: Option<bool>,
}

/// All at once, because a worker in several groups starts by itself if any of them does.
pub(super) fn add_all(groups: &[(Place, &GroupTable)], settings: &mut Settings) -> Result<()> {
    let mut autostart: BTreeMap<WorkerName, bool> = BTreeMap::new();
    for (table, group) in groups {
        let place = table.at("workers");
        let members =
            references::workers(&place, &group.workers, settings, |_| true, "is in the config")?;
        for member in &members {
            *autostart.entry(member.clone()).or_default() |= group.autostart.unwrap_or(true);
        }
        settings.groups.insert(table.key().to_owned(), members);
    }
    for (name, spec) in &mut settings.workers {
        spec.autostart = autostart.get(name).copied().unwrap_or(true);
    }
    Ok(())
}
