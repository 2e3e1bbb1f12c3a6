//! A `[schedule.NAME]` table.

use std::time::SystemTime;

use reveille_core::Settings;
use reveille_core::limits::{self, TASK_BYTES};
use reveille_core::schedule::{ScheduleError, ScheduleSpec};
use reveille_core::task::Terms;

use crate::parse;
use crate::section::{Result, Section};

pub(crate) fn read(name: &str, mut section: Section, settings: &Settings) -> Result<ScheduleSpec> {
    let queue = parse::fed_queue(&mut section, settings)?;
    let (cron, zone, text) =
        (section.string("cron")?, section.string("zone")?, section.string("text")?);
    let priority = section.signed("priority")?.unwrap_or(0);
    section.finish()?;
    let terms = Terms { queue, priority, schedule: Some(name.to_owned()), ..Terms::default() };
    let spec = ScheduleSpec {
        cron: cron.unwrap_or_default(),
        zone,
        text: text.unwrap_or_default(),
        terms,
    };
    limits::check("text of its task", &spec.text, TASK_BYTES).map_err(|why| {
        section.error("text", why.to_string()).help("say what to do, as in text = \"…\"")
    })?;
    spec.next(SystemTime::now().into()).map_err(|why| {
        let error = section.error(
            if matches!(why, ScheduleError::UnknownZone { .. }) { "zone" } else { "cron" },
            format!("schedule {name}: {why}"),
        );
        error.help("write it like cron = \"30 2 * * MON-FRI\" and zone = \"Europe/Paris\"")
    })?;
    Ok(spec)
}
