//! Findings about deliveries. The tasks of one queue that are held for one cause make one finding,
//! and so one notification.

use std::collections::BTreeMap;

use super::Severity::{Error, Warning};
use super::{Alert, Finding, Survey};
use crate::remedy::{Hold, Reason};
use crate::text::counted;
use crate::{Alarm, QueueName, Task, TaskId};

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
        let fix = fix(kind, *id);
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
    groups
        .into_iter()
        .filter_map(finding)
        .chain(survey.unmerged.iter().filter_map(unmerged))
        .collect()
}

fn fix(kind: Reason, id: TaskId) -> String {
    match kind {
        Reason::RedBase => "mend the base, or add a task that does, and the work goes on by itself. If the tasks are \
                            meant to make it pass, set wait_for_base = false"
            .to_owned(),
        Reason::CiSilent => format!(
            "have CI run, and the work goes on by itself; or reveille approve {id} to go on without it. For slow \
             checks raise ci_timeout, and with no CI at all set wait_for_ci = false"
        ),
        Reason::ForgeDown => {
            format!("clear the way; the forge is asked again at each poll, or at once by reveille retry {id}")
        }
        _ => format!("clear the way; it is tried again within a minute, or at once by reveille retry {id}"),
    }
}

/// The forge tells its reviewers, so nobody is notified of this.
fn unmerged(task: &Task) -> Option<Finding> {
    let (id, hold) = (task.id, task.awaited_merge()?);
    let fix = format!(
        "review it there; or reveille answer {id} \"what to change\", or reveille reject {id}"
    );
    Some(Finding::new(Warning, hold.kind.as_str(), format!("task {id}"), hold.detail).fix(fix))
}
