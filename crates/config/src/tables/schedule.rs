//! `[schedule.NAME]`.

use std::time::SystemTime;

use reveille_core::Settings;
use reveille_core::limits::{self, TASK_BYTES};
use reveille_core::schedule::ScheduleSpec;
use reveille_core::task::Terms;
use schemars::JsonSchema;
use serde::Deserialize;

use super::references;
use crate::document::Place;
use crate::{Result, text_file};

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct ScheduleTable {
    /// When the task is added: five fields, six with seconds first, or a name such as "@daily". Required.
    cron: Option<String>,
    /// A time zone, such as "Europe/Paris". By default, the machine's.
    zone: Option<String>,
    /// The task. This or `text_file` is required.
    text: Option<String>,
    /// A file that holds the task. It is read when the config is.
    text_file: Option<String>,
    /// The queue that the task is added to.
    queue: Option<String>,
    /// The task's priority. Higher goes first.
    #[serde(default)]
    #[schemars(range(min = i32::MIN, max = i32::MAX))]
    priority: i32,
}

impl ScheduleTable {
    pub(super) fn build(&self, table: &Place, settings: &Settings) -> Result<ScheduleSpec> {
        let spec = ScheduleSpec {
            cron: self.cron.clone().unwrap_or_default(),
            zone: self.zone.clone(),
            text: self.text(table)?,
            terms: Terms {
                queue: references::queue(&table.at("queue"), self.queue.as_deref(), settings)?,
                priority: self.priority,
                schedule: Some(table.key().to_owned()),
                ..Terms::default()
            },
        };
        limits::check("text of its task", &spec.text, TASK_BYTES).map_err(|why| {
            let key = if self.text_file.is_some() { "text_file" } else { "text" };
            let error = table.at(key).error(why.to_string()).caused_by(why);
            error.help("say what to do, as in text = \"…\"")
        })?;
        // The expression is tried without the zone first, to tell which of the two is wrong.
        check_due(&ScheduleSpec { zone: None, ..spec.clone() }, table, "cron")?;
        check_due(&spec, table, "zone")?;
        Ok(spec)
    }

    fn text(&self, table: &Place) -> Result<String> {
        let place = table.at("text_file");
        match (&self.text, &self.text_file) {
            (text, None) => Ok(text.clone().unwrap_or_default()),
            (None, Some(path)) => {
                let path = table.resolve(path);
                text_file::read_prose(&path).map_err(|why| {
                    let error = place.error(format!("{}: {why}", path.display())).caused_by(why);
                    error.help("the path is relative to the config")
                })
            }
            (Some(_), Some(_)) => {
                Err(place.error("the task is given twice").help("keep `text` or `text_file`"))
            }
        }
    }
}

fn check_due(spec: &ScheduleSpec, table: &Place, blamed: &'static str) -> Result<()> {
    spec.next(SystemTime::now().into()).map(drop).map_err(|why| {
        let error = table.at(blamed).error(format!("schedule {}: {why}", table.key()));
        error
            .caused_by(why)
            .help("write it like cron = \"30 2 * * MON-FRI\" and zone = \"Europe/Paris\"")
    })
}
