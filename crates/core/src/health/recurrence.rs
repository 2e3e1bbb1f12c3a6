//! Faults that keep coming back. Each one was healed, so no other check would report the pattern.

use std::collections::BTreeMap;

use super::Severity::Warning;
use super::{Alert, Finding, RECURRENCE_WINDOW, Survey};
use crate::time::span_in_words;
use crate::worker::Cause;
use crate::{AccountName, Alarm, Timestamp};

const RECURRENCES: usize = 3;

pub(super) fn examine(survey: &Survey, alarm: &mut Alarm) -> Vec<Finding> {
    [heals(survey, alarm), refusals(survey, alarm)].concat()
}

fn heals(survey: &Survey, alarm: &mut Alarm) -> Vec<Finding> {
    let mut episodes: BTreeMap<(AccountName, Cause), (usize, Option<Timestamp>)> = BTreeMap::new();
    for heal in survey.heals.iter().filter(|heal| !alarm.reached(heal.at + RECURRENCE_WINDOW)) {
        if let (Some(account), Some(cause)) = (heal.detail("account"), heal.detail("cause")) {
            // Workers that were down together had one fault between them.
            let (count, last_healed) = episodes.entry((account, cause)).or_default();
            *count += usize::from(heal.detail("since") >= last_healed.replace(heal.at));
        }
    }
    let recurring = episodes.into_iter().filter(|(_, (count, _))| *count >= RECURRENCES);
    let findings = recurring.map(|((account, cause), (count, _))| {
        let problem = format!(
            "a {cause} fault came back {count} times in {}",
            span_in_words(RECURRENCE_WINDOW)
        );
        let (fix, alert) = match cause {
            Cause::Login => (
                "give the account an API key, or a long-lived token such as `claude setup-token` makes",
                Alert::Once,
            ),
            Cause::Crash | Cause::Stall | Cause::Error | Cause::Model => {
                ("look for what they share in reveille events --kind worker.fault", Alert::Once)
            }
            Cause::Overload => ("none is needed, unless it is your network", Alert::None),
            Cause::Context => ("split the tasks into smaller ones", Alert::None),
        };
        Finding::new(Warning, &format!("recurring-{cause}"), format!("account {account}"), problem)
            .fix(fix)
            .alert(alert)
    });
    findings.collect()
}

/// Panes that no worker has adopted are seen only through the messages that they refuse.
fn refusals(survey: &Survey, alarm: &mut Alarm) -> Vec<Finding> {
    let mut counts: BTreeMap<&str, (usize, &str)> = BTreeMap::new();
    for refusal in
        survey.refusals.iter().filter(|refusal| !alarm.reached(refusal.at + RECURRENCE_WINDOW))
    {
        // A person at the keyboard is no fault.
        if let Some((state, pane)) = refusal
            .detail("state")
            .zip(refusal.detail("pane"))
            .filter(|(state, _)| *state != "needs-input")
        {
            counts.insert(state, (counts.get(state).map_or(0, |(count, _)| *count) + 1, pane));
        }
    }
    let findings = counts.into_iter().filter(|(_, (count, _))| *count >= RECURRENCES).map(
        |(state, (count, pane))| {
            let problem = format!(
                "{count} messages were refused in {}, the last for {pane}",
                span_in_words(RECURRENCE_WINDOW)
            );
            let finding = Finding::new(
                Warning,
                "recurring-refusal",
                format!("panes that are {state}"),
                problem,
            );
            finding
                .fix("adopt them with driver = \"pane\", so that they are healed")
                .alert(Alert::Once)
        },
    );
    findings.collect()
}
