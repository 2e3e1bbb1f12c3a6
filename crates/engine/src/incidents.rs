//! Which incidents people have been told of. All hosts share this, so the first to see one tells it.

use std::collections::BTreeMap;

use reveille_core::health::{Alert, Finding};
use reveille_core::time::span_in_words;
use reveille_core::{Event, Kind, Log, Settings, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Incidents(BTreeMap<String, Incident>);

#[derive(Debug, Serialize, Deserialize)]
struct Incident {
    finding: Finding,
    alert: Alert,
    since: Timestamp,
    /// The only host that can see it, if it is about one.
    host: Option<String>,
}

impl Incidents {
    /// Logs an incident for each finding that a person must now hear of, and the end of each that
    /// has gone. Returns whether there was either.
    pub(crate) fn review(
        &mut self,
        findings: &[Finding],
        host: &str,
        settings: &Settings,
        log: &mut Log,
    ) -> bool {
        let (now, owner, mut changed) = (log.now(), &settings.owner, false);
        let key = |finding: &Finding| {
            format!("{} {}", finding.key(), if finding.local { host } else { "" })
        };
        let present: BTreeMap<String, &Finding> =
            findings.iter().map(|finding| (key(finding), finding)).collect();
        let is_gone = |key: &String, incident: &mut Incident| {
            !present.contains_key(key) && incident.host.as_ref().is_none_or(|its| its == host)
        };
        for (_, Incident { finding, alert, since, .. }) in self.0.extract_if(.., is_gone) {
            changed = true;
            if alert == Alert::Incident {
                let lasted = span_in_words(now.since(since));
                let message = format!(
                    "{}: cleared after {lasted}. It was: {}",
                    finding.subject, finding.problem
                );
                describe(log.record(Kind::IncidentCleared, message), &finding, settings);
            }
        }
        for (key, finding) in
            present.into_iter().filter(|(_, finding)| finding.alert != Alert::None)
        {
            self.0.entry(key).or_insert_with(|| {
                changed = true;
                let Finding { subject, problem, fix, .. } = finding;
                let message = format!("{subject}: {problem}\nFix (for {owner}): {fix}");
                describe(log.record(Kind::IncidentOpened, message), finding, settings);
                Incident {
                    finding: finding.clone(),
                    alert: finding.alert,
                    since: now,
                    host: finding.local.then(|| host.to_owned()),
                }
            });
        }
        changed
    }
}

fn describe(event: &mut Event, finding: &Finding, settings: &Settings) {
    event.task(finding.subject.strip_prefix("task ").and_then(|id| id.parse().ok()));
    event.worker = finding.subject.strip_prefix("worker ").map(Into::into);
    event
        .with("owner", &settings.owner)
        .with("host", &settings.host)
        .with("severity", finding.severity);
    event.with("check", &finding.check).with("subject", &finding.subject);
    event.with("problem", &finding.problem).with("fix", &finding.fix);
}
