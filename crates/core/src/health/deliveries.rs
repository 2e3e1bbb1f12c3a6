//! Findings about deliveries. The tasks of one queue that are held for one cause make one finding,
//! and so one notification.

use std::collections::BTreeMap;

use super::Severity::{Error, Warning};
use super::{Alert, Finding, Survey};
use crate::remedy::{Hold, Reason};
use crate::text::counted;
use crate::{Alarm, QueueName, TaskId};

pub(super) fn examine(survey: &Survey, alarm: &mut Alarm) -> Vec<Finding> {
    let mut groups: BTreeMap<(&QueueName, Reason), Vec<(TaskId, Hold)>> = BTreeMap::new();
    for task in &survey.obstructed {
        if let Some(hold) = task.obstacle() {
            groups.entry((&task.terms.queue, hold.kind)).or_default().push((task.id, hold));
        }
    }
    let finding = |((queue, kind), held): ((&QueueName, Reason), Vec<(TaskId, Hold)>)| {
        let (id, hold) = held.iter().min_by_key(|(_, hold)| hold.escalates_at)?;
        let problem =
            format!("{} cannot land; task {id}: {}", counted(held.len(), "task"), hold.detail);
        let fix = if kind == Reason::RedBase {
            "mend the base, or add a task that does, and the work goes on by itself. If the tasks are meant to \
             make verify pass, set wait_for_base = false"
                .to_owned()
        } else {
            format!(
                "clear the way; it is tried again within a minute, or at once by reveille retry {id}"
            )
        };
        let (severity, alert) = match alarm.reached(hold.escalates_at) {
            true => (Error, Alert::Incident),
            false => (Warning, Alert::None),
        };
        Some(
            Finding::new(severity, kind.as_str(), format!("queue {queue}"), problem)
                .fix(fix)
                .alert(alert),
        )
    };
    groups.into_iter().filter_map(finding).collect()
}
