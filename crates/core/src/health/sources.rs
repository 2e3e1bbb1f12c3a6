//! Findings about the trackers that feed queues.

use super::Severity::{Error, Warning};
use super::{Alert, Finding, Survey};
use crate::Alarm;
use crate::remedy::Reason;
use crate::time::span_in_words;

pub(super) fn examine(survey: &Survey, alarm: &mut Alarm) -> Vec<Finding> {
    let mut found = Vec::new();
    for (name, spec) in &survey.settings.sources {
        let Some(condition) = survey.sources.get(name) else { continue };
        if let Some((since, why)) = &condition.down {
            let escalated = alarm.reached(*since + spec.escalate_after);
            let problem = format!("its tracker has failed since {}: {why}", since.in_words());
            // Work may be waiting there unseen, and "cannot tell" is never green.
            let finding = Finding::new(
                Error,
                Reason::TrackerDown.as_str(),
                format!("source {name}"),
                problem,
            );
            let fix =
                format!("bring the tracker back; it is tried every {}", span_in_words(spec.every));
            found.push(finding.fix(fix).alert(if escalated {
                Alert::Incident
            } else {
                Alert::None
            }));
        }
        for claim in &condition.stale {
            let problem = format!(
                "{} has claimed it, and has not touched it since {}",
                claim.holder,
                claim.updated_at.in_words()
            );
            let finding = Finding::new(
                Warning,
                "stale-claim",
                format!("item {} of {name}", claim.id),
                problem,
            );
            found.push(finding.fix(format!("if nobody is working on it: {}", claim.release_by)));
        }
    }
    found
}
