//! Turning a harness's `schedule`, which is in the dialect of Go's robfig/cron, into one of ours.

use std::time::{Duration, SystemTime};

use reveille_core::schedule::ScheduleSpec;
use reveille_core::task::Terms;
use reveille_core::time::parse_span;

pub(super) struct Timing {
    pub(super) cron: String,
    pub(super) zone: Option<String>,
    /// Whether it was an interval, which harness counts from its own start.
    pub(super) was_interval: bool,
}

/// `None` if no cron expression of ours says the same.
pub(super) fn translate(theirs: &str) -> Option<Timing> {
    let theirs = theirs.trim();
    let zoned =
        ["CRON_TZ=", "TZ="].iter().find_map(|prefix| theirs.strip_prefix(prefix)?.split_once(' '));
    let (zone, rest) = zoned.map_or((None, theirs), |(zone, rest)| (Some(zone), rest.trim()));
    let interval = rest.strip_prefix("@every ");
    let cron = match interval {
        Some(span) => every(parse_span(span.trim()).ok()?)?,
        None => rest.to_owned(),
    };
    // Whether the zone is installed is a matter for the machine that runs the config.
    let spec = ScheduleSpec { cron, zone: None, text: String::new(), terms: Terms::default() };
    spec.next(SystemTime::now().into()).ok()?;
    Some(Timing {
        cron: spec.cron,
        zone: zone.map(str::to_owned),
        was_interval: interval.is_some(),
    })
}

/// A step keeps an even pace only if it divides its field.
fn every(interval: Duration) -> Option<String> {
    let step = |unit: u64, field: u64| {
        let count = interval.as_secs() / unit;
        let is_whole = Duration::from_secs(count * unit) == interval;
        (is_whole && count < field && field.is_multiple_of(count)).then_some(count)
    };
    let long = match interval.as_secs() {
        86_400 => Some("@daily".to_owned()),
        604_800 => Some("@weekly".to_owned()),
        _ => None,
    };
    long.or_else(|| step(3600, 24).map(|hours| format!("0 */{hours} * * *")))
        .or_else(|| step(60, 60).map(|minutes| format!("*/{minutes} * * * *")))
        .or_else(|| step(1, 60).map(|seconds| format!("*/{seconds} * * * * *")))
}
