//! `doctor --tonight`: trying all that a night depends on, and saying how much of the queue it will finish.

mod agents;
pub(super) mod environment;
mod machine;
mod repositories;

use std::collections::BTreeMap;
use std::time::Duration;

use reveille_api::Query;
use reveille_api::view::{self, Doctor, Limit, Passed, QueueForecast};
use reveille_core::health::{self, Finding, Severity};
use reveille_core::night::NightTerms;
use reveille_core::text::counted;
use reveille_core::time::span_in_words;
use reveille_core::usage::Reading;
use reveille_core::{AccountName, Usd};
use reveille_daemon::tonight;

use super::scratch::Scratch;
use crate::exit::Result;
use crate::fleet::Fleet;
use crate::print::{self, say};
use crate::progress::Progress;

/// What a running fleet's `doctor` may find that is tried here, or that is about earlier work.
const TRIED_HERE: [&str; 5] = ["unserved", "low-disk", "no-progress", "failing", "notify-failing"];

/// What it only warns of at first, and that would stay so with nobody there.
const UNTIL_MORNING: [&str; 4] = ["config-drift", "dialog", "dead-shell", "absent"];

pub(super) struct Check {
    pub(super) doctor: Doctor,
    /// What each account's turn reported.
    pub(super) usage: BTreeMap<AccountName, Vec<Reading>>,
}

/// What has been found so far.
#[derive(Default)]
struct Results {
    passed: Vec<Passed>,
    findings: Vec<Finding>,
    line: Progress,
}

impl Results {
    fn begin(&mut self, what: String) {
        self.line.show(|| format!("trying {what}"));
    }

    fn pass(&mut self, check: &str, subject: impl Into<String>, detail: impl Into<String>) {
        self.passed.push(Passed {
            check: check.to_owned(),
            subject: subject.into(),
            detail: detail.into(),
        });
    }
}

pub(super) fn check(fleet: &mut Fleet, terms: NightTerms) -> Result<Check> {
    let (path, is_up) = (super::lifecycle::config_path(fleet)?, fleet.is_up());
    let config = tonight::config(&fleet.home, &path, is_up)?;
    let mut results = Results::default();
    if is_up {
        let found = fleet.query::<Doctor>(Query::Doctor)?.findings;
        results.findings.extend(found.into_iter().filter_map(spoiling_the_night));
    }
    if environment::is_the_daemons() {
        let detail = "all is tried as the fleet was started; it gets this shell's variables only by `down` and `up`";
        results.pass("environment", "environment", detail);
    }
    machine::check(&config, &fleet.home, &mut results)?;
    let with_work = tonight::forecast(&fleet.home, &config, terms, &BTreeMap::new())?.queues;
    let scratch = Scratch::beside(&fleet.home)?;
    let checkouts = repositories::check(&config, &with_work, &scratch, &mut results)?;
    let (probes, usage) = agents::check(&config, terms, &checkouts, &scratch, &mut results)?;
    let forecast = tonight::forecast(&fleet.home, &config, terms, &usage)?;

    let Results { passed, mut findings, .. } = results;
    findings.extend(forecast.obstacles);
    findings.sort_by_key(|finding| finding.severity);
    let tonight = Some(view::Tonight { until: terms.until, passed, queues: forecast.queues });
    Ok(Check {
        doctor: Doctor { healthy: health::is_healthy(&findings), findings, probes, tonight },
        usage,
    })
}

fn spoiling_the_night(mut found: Finding) -> Option<Finding> {
    if UNTIL_MORNING.contains(&found.check.as_str()) {
        found.severity = Severity::Error;
    }
    (found.severity == Severity::Error && !TRIED_HERE.contains(&found.check.as_str()))
        .then_some(found)
}

pub(super) fn show(doctor: &Doctor) {
    let Some(view::Tonight { until, passed, queues }) = &doctor.tonight else { return };
    passed
        .iter()
        .for_each(|Passed { subject, detail, .. }| say(format!("ok: {subject}: {detail}")));
    super::health::show_findings(&doctor.findings);
    say(format!("\nUntil {}:", print::clock_and_wait(*until)));
    if queues.is_empty() {
        say("  no task is queued");
    }
    queues.iter().for_each(|queue| say(format!("  queue {}: {}", queue.queue, in_words(queue))));
    say(if doctor.healthy { "\nready for the night" } else { "\nNOT ready for the night" });
}

fn in_words(queue: &QueueForecast) -> String {
    let tasks = counted(queue.tasks, "task");
    let stuck = if queue.cannot_run > 0 {
        format!("; {} cannot run", queue.cannot_run)
    } else {
        String::new()
    };
    let (Some(likely), Some(secs)) = (queue.likely_to_finish, queue.typical_secs) else {
        return format!(
            "{tasks}{stuck}. None has finished here before, so there is no telling how many will"
        );
    };
    let time = span_in_words(Duration::try_from_secs_f64(secs).unwrap_or_default());
    let cost = queue
        .typical_cost_usd
        .filter(|cost| *cost > Usd::ZERO)
        .map_or(String::new(), |cost| format!(" and {cost}"));
    let limit = match queue.limited_by {
        None => "",
        Some(Limit::Time) => "; there is no time for more",
        Some(Limit::Usage) => "; the accounts' usage windows have no room for more",
        Some(Limit::Spend) => "; --spend has no room for more",
        Some(Limit::UnknownDependency) => "; some come after tasks of a queue with no history",
    };
    format!(
        "about {likely} of {tasks} should finish{stuck}{limit}. Going by its last {}, one takes {time}{cost}",
        counted(queue.history, "task")
    )
}
