//! Findings about the trackers that feed queues.

use super::Severity::{Error, Warning};
use super::{Alert, Finding, Survey};
use crate::remedy::Reason;
use crate::source::Unapproved;
use crate::text::counted;
use crate::time::span_in_words;
use crate::{Alarm, SourceName};

/// A tracker can hold any number of unapproved items. Past this many, the rest are only counted.
const MOST_UNAPPROVED: usize = 10;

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
        found.extend(condition.refused.iter().map(|(id, why)| refused(name, id, why)));
        found.extend(unapproved(name, &condition.unapproved));
    }
    found
}

fn refused(source: &SourceName, id: &str, why: &str) -> Finding {
    let problem = format!("its task has finished, and its tracker will not settle it: {why}");
    Finding::new(Warning, "item-not-settled", format!("item {id} of {source}"), problem)
        .fix("remove what is in the way, or close it yourself; it is tried again at each listing")
        .alert(Alert::Once)
}

fn unapproved(source: &SourceName, items: &[Unapproved]) -> Vec<Finding> {
    const CHECK: &str = "item-not-approved";
    let (shown, rest) = items.split_at(items.len().min(MOST_UNAPPROVED));
    let one = |Unapproved { id, why, approve_by }: &Unapproved| {
        Finding::new(Warning, CHECK, format!("item {id} of {source}"), why)
            .fix(format!("if it is to run: {approve_by}"))
    };
    let others = (!rest.is_empty()).then(|| {
        let problem = format!("the same holds for {}", counted(rest.len(), "more item"));
        Finding::new(Warning, CHECK, format!("source {source}"), problem)
            .fix("approve those that are shown, or take their label off, to see the next")
    });
    shown.iter().map(one).chain(others).collect()
}
