//! `night`: checking, setting the terms, and bringing the fleet up.

use reveille_api::view::{Doctor, Night, Status};
use reveille_api::{Caller, Command, Query};
use reveille_core::TaskId;
use reveille_core::night::NightTerms;
use reveille_core::text::counted;
use reveille_core::time::HOUR;
use serde_json::json;

use super::tonight::{self, Check};
use super::{lifecycle, present};
use crate::cli::NightArgs;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{self, say};

/// What `doctor --tonight` is for, if it is given no end and no night is under way.
const USUAL_NIGHT: std::time::Duration = HOUR.saturating_mul(8);

/// Each that is not given is that of the night under way, if there is one.
fn terms(fleet: &mut Fleet, NightArgs { until, leave, spend }: NightArgs) -> Result<NightTerms> {
    let night = fleet.query::<Status>(Query::Status)?.night;
    Ok(NightTerms {
        until: until
            .or(night.as_ref().map(|night| night.until))
            .unwrap_or(print::now() + USUAL_NIGHT),
        leave: leave.or_else(|| night.as_ref()?.leave_percent?.try_into().ok()),
        spend: spend.or_else(|| night.as_ref()?.spend_usd),
    })
}

pub(super) fn begin(fleet: &mut Fleet, given: NightArgs, with_check: bool, json: bool) -> Result {
    // The engine would refuse too, but only after the check.
    if matches!(fleet.caller(), Caller::Agent { .. }) {
        return Err(Exit::failure("only a person may set a night's terms"));
    }
    if with_check {
        tonight::environment::adopt_the_daemons(fleet)?;
    }
    let path = lifecycle::config_path(fleet)?;
    if fleet.is_up() {
        lifecycle::ensure_up(fleet)?;
    } else if !with_check {
        // A fleet that could not come up with this config is to get no terms. The check reads it too.
        reveille_daemon::tonight::config(&fleet.home, &path, false)?;
    }
    let terms = terms(fleet, given)?;
    let check = with_check.then(|| tonight::check(fleet, terms)).transpose()?;
    let (doctor, usage) = check.map(|Check { doctor, usage }| (doctor, usage)).unzip();
    doctor.iter().filter(|_| !json).for_each(tonight::show);
    if doctor.as_ref().is_some_and(|doctor| !doctor.healthy) {
        present(&json!({"doctor": doctor, "night": null}), json, |_| {});
        return Err(Exit::failure(
            "these terms are not set; mend the errors above, or set them anyway with --no-check",
        ));
    }
    // The terms are stored first, so that no task starts outside them.
    fleet.order::<()>(Command::BeginNight { terms, usage: usage.unwrap_or_default() })?;
    lifecycle::ensure_up(fleet)?;
    let night = fleet.query::<Status>(Query::Status)?.night;
    present(&json!({"doctor": doctor, "night": night}), json, |_| {
        night.iter().for_each(|night| say(format!("the fleet is up, {}", in_words(night))));
    });
    Ok(())
}

pub(super) fn end(fleet: &mut Fleet, json: bool) -> Result {
    let was = fleet.query::<Status>(Query::Status)?.night;
    let ids: Vec<TaskId> = fleet.order(Command::EndNight)?;
    present(&json!({"was_night": was.is_some(), "taken_up": ids}), json, |_| {
        say(if was.is_some() { "the night's terms are lifted" } else { "no night is under way" });
        say_taken_up(&ids);
    });
    Ok(())
}

/// For `up`. Returns the tasks that a night which is over had left for later.
pub(super) fn take_up_left_tasks(fleet: &mut Fleet, status: &Status) -> Result<Vec<TaskId>> {
    let Status { night, left_for_later, .. } = status;
    let is_due =
        night.is_none() && *left_for_later > 0 && matches!(fleet.caller(), Caller::Person { .. });
    Ok(if is_due { fleet.order(Command::EndNight)? } else { Vec::new() })
}

pub(super) fn say_taken_up(ids: &[TaskId]) {
    if !ids.is_empty() {
        say(format!("{} that the night left for later may now start", counted(ids.len(), "task")));
    }
}

pub(super) fn doctor(fleet: &mut Fleet, given: NightArgs, json: bool) -> Result {
    tonight::environment::adopt_the_daemons(fleet)?;
    let terms = terms(fleet, given)?;
    let doctor: Doctor = tonight::check(fleet, terms)?.doctor;
    present(&doctor, json, tonight::show);
    if doctor.healthy { Ok(()) } else { Err(Exit::FAILED) }
}

pub(super) fn in_words(Night { until, leave_percent, spend_usd, spent_usd, .. }: &Night) -> String {
    let leave = leave_percent.map(|percent| format!("leaving {percent}% of each usage window"));
    let spend = spend_usd.map(|most| format!("{spent_usd} of {most} spent"));
    let parts =
        [format!("until {}", print::clock_and_wait(*until))].into_iter().chain(leave).chain(spend);
    parts.collect::<Vec<_>>().join("; ")
}
