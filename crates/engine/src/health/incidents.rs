//! Which incidents people have been told of. All hosts share this, so the first to see one tells it.

use std::collections::BTreeMap;

use reveille_core::health::{Alert, Finding, Severity};
use reveille_core::record::{Record, Upgrade};
use reveille_core::time::span_in_words;
use reveille_core::{Event, Kind, Log, Settings, Timestamp};
use serde::{Deserialize, Serialize};

use crate::fact;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Incidents {
    open: BTreeMap<String, Incident>,
}

impl Record for Incidents {
    const UPGRADES: &[Upgrade] = &[|fields| fact::nest(fields, "open")];
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Incident {
    finding: Told,
    alert: Alert,
    since: Timestamp,
    /// The only host that can see it, if it is about one.
    host: Option<String>,
}

/// What a person was told of a [`Finding`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Told {
    severity: Severity,
    check: String,
    subject: String,
    problem: String,
    fix: String,
}

impl From<&Finding> for Told {
    fn from(finding: &Finding) -> Self {
        let Finding { severity, check, subject, problem, fix, .. } = finding.clone();
        Self { severity, check, subject, problem, fix }
    }
}

impl Incidents {
    /// Logs an incident for each finding that a person must now hear of, and the end of each that
    /// has gone.
    pub(super) fn review(
        &mut self,
        findings: &[Finding],
        host: &str,
        settings: &Settings,
        log: &mut Log,
    ) {
        let key = |finding: &Finding| {
            format!("{} {}", finding.key(), if finding.local { host } else { "" })
        };
        let present: BTreeMap<String, &Finding> =
            findings.iter().map(|finding| (key(finding), finding)).collect();
        let is_gone = |key: &String, incident: &mut Incident| {
            !present.contains_key(key) && incident.host.as_ref().is_none_or(|its| its == host)
        };
        for (_, Incident { finding, alert, since, .. }) in self.open.extract_if(.., is_gone) {
            if alert == Alert::Incident {
                let lasted = span_in_words(log.now().since(since));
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
            self.open.entry(key).or_insert_with(|| {
                open(finding, settings, log);
                let host = finding.local.then(|| host.to_owned());
                Incident { finding: finding.into(), alert: finding.alert, since: log.now(), host }
            });
        }
    }
}

/// Logs the event that has a person notified of a finding.
pub(super) fn open<'l>(finding: &Finding, settings: &Settings, log: &'l mut Log) -> &'l mut Event {
    let Finding { subject, problem, fix, .. } = finding;
    let message = format!("{subject}: {problem}\nFix (for {}): {fix}", settings.owner);
    describe(log.record(Kind::IncidentOpened, message), &finding.into(), settings)
}

fn describe<'e>(event: &'e mut Event, told: &Told, settings: &Settings) -> &'e mut Event {
    event.worker = told.subject.strip_prefix("worker ").map(Into::into);
    event
        .task(told.subject.strip_prefix("task ").and_then(|id| id.parse().ok()))
        .with("owner", &settings.owner)
        .with("host", &settings.host)
        .with("severity", told.severity)
        .with("check", &told.check)
        .with("subject", &told.subject)
        .with("problem", &told.problem)
        .with("fix", &told.fix)
}
