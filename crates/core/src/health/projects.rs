//! Findings about projects whose tasks cannot start.

use super::{Alert, Finding, Severity, Survey};
use crate::TaskState;
use crate::project::Project;
use crate::remedy::Reason;
use crate::text::counted;

pub(super) fn examine(survey: &Survey) -> Vec<Finding> {
    survey.settings.projects.all.iter().filter_map(|project| held(project, survey)).collect()
}

fn held(project: &Project, survey: &Survey) -> Option<Finding> {
    let (why, fix) = project.obstacle()?;
    let queues = survey.queues.iter().filter(|queue| project.has(queue.name.as_str()));
    let waiting: u64 = queues.map(|queue| queue.count(TaskState::Queued)).sum();
    let (severity, problem) = match waiting {
        // Its sources and schedules add nothing meanwhile, which a person would want to know.
        0 if survey.settings.projects.is_in_full_service(project) => (Severity::Warning, why),
        0 => return None,
        _ => (Severity::Error, format!("it has {} queued, and {why}", counted(waiting, "task"))),
    };
    let subject = format!("project {}", project.name);
    let finding = Finding::new(severity, Reason::Project.as_str(), subject, problem);
    Some(finding.fix(fix).alert(Alert::Incident))
}
