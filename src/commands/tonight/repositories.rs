//! `setup` and `verify` on each base, and the right to push.

use std::collections::BTreeMap;
use std::time::Duration;

use reveille_api::view::QueueForecast;
use reveille_config::Config;
use reveille_core::QueueName;
use reveille_core::errand::Rehearsal;
use reveille_core::health::{Finding, Severity};
use reveille_core::settings::{Land, QueueSpec};
use reveille_core::text::ends_of;
use reveille_core::time::span_in_words;
use reveille_daemon::tonight::Rehearser;

use super::super::scratch::Scratch;
use super::Results;
use crate::exit::Result;

const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Returns a checkout of the base for each queue that has one.
pub(super) fn check(
    config: &Config,
    with_work: &[QueueForecast],
    scratch: &Scratch,
    results: &mut Results,
) -> Result<BTreeMap<QueueName, String>> {
    let (settings, mut checkouts) = (&config.settings, BTreeMap::new());
    let mut alike: Vec<(&QueueSpec, Vec<&QueueName>)> = Vec::new();
    for (name, rules) in &settings.queues {
        let key = |rules: &QueueSpec| {
            (rules.repo.clone(), rules.verify.clone(), rules.land, rules.wait_for_base)
        };
        match alike.iter_mut().find(|(other, _)| key(other) == key(rules)) {
            _ if rules.repo.is_none() || settings.projects.holds(name.as_str()) => {}
            Some((_, names)) => names.push(name),
            None => alike.push((rules, vec![name])),
        }
    }
    for ((rules, names), number) in alike.into_iter().zip(1..) {
        let addresses: Vec<String> =
            names.iter().map(|name| settings.projects.address_of(name)).collect();
        let subject = format!("queue {}", addresses.join(", "));
        results.begin(format!("the base of {subject}"));
        let worker = settings
            .workers
            .iter()
            .find(|(_, spec)| spec.queues.contains(names[0]))
            .map(|(name, _)| name);
        let rehearsal =
            rehearse(&Rehearser { scratch: &scratch.home, config, rules, worker, number }, scratch);
        scratch.check_interrupted()?;
        // A repository with nothing to do must not keep the others from their night.
        let is_fed = |name: &&QueueName| {
            settings.sources.values().any(|source| source.queue == **name)
                || settings.schedules.values().any(|schedule| schedule.terms.queue == **name)
        };
        let is_needed = with_work.is_empty()
            || with_work.iter().any(|its| addresses.contains(&its.queue))
            || names.iter().any(is_fed);
        let severity = if is_needed { Severity::Error } else { Severity::Warning };
        match rehearsal {
            Ok(rehearsal) => {
                checkouts
                    .extend(names.into_iter().map(|name| (name.clone(), rehearsal.dir.clone())));
                judge(rehearsal, rules, &subject, severity, results);
            }
            Err(why) => results.findings.push(
                Finding::new(
                    severity,
                    "checkout",
                    subject,
                    format!("its base cannot be checked out: {why}"),
                )
                .fix("clear the way, or correct its repo and base"),
            ),
        }
    }
    Ok(checkouts)
}

/// The errand has a session of its own, so a Ctrl-C does not reach it.
fn rehearse(rehearser: &Rehearser, scratch: &Scratch) -> std::result::Result<Rehearsal, String> {
    std::thread::scope(|scope| {
        let running = scope.spawn(|| rehearser.run(|| !scratch.is_interrupted()));
        while !running.is_finished() {
            if scratch.is_interrupted() {
                rehearser.stop();
            }
            std::thread::sleep(LOOK_EVERY);
        }
        running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn judge(
    rehearsal: Rehearsal,
    rules: &QueueSpec,
    subject: &str,
    severity: Severity,
    results: &mut Results,
) {
    let Rehearsal { base, setup, verify, push, .. } = rehearsal;
    let failure = |check, problem: String, fix: String| {
        Finding::new(severity, check, subject, problem).fix(fix)
    };
    match setup {
        Some(Ok(())) => results.pass("setup", subject, format!("setup works on {base}")),
        Some(Err(why)) => results.findings.push(failure(
            "setup",
            format!("setup fails on {base}: {}", ends_of(&why)),
            "mend it; an ignored file that it needs from your checkout goes in copy".to_owned(),
        )),
        None => {}
    }
    match verify {
        Some(Ok(took)) => results.pass("verify", subject, format!("verify passes on {base}, in {}", span_in_words(took))),
        Some(Err(_)) if !rules.wait_for_base => {
            results.pass("verify", subject, format!("verify fails on {base}, as wait_for_base = false allows"))
        }
        Some(Err(why)) => results.findings.push(failure(
            "red-base",
            format!("verify fails on {base}: {}", ends_of(&why)),
            format!("mend {base}; or, if the tasks are meant to make verify pass, set wait_for_base = false"),
        )),
        None => {}
    }
    let remote = rules.repo.as_ref().and_then(|repo| repo.push.as_deref()).unwrap_or_default();
    let (target, otherwise) = match rules.land {
        Land::Merge => (
            base.as_str(),
            format!(
                ". If {base} is protected, set land = \"pr\". If only new branches are refused, which the trial needs, use night --no-check"
            ),
        ),
        Land::Branch | Land::PullRequest => ("a task's branch", String::new()),
    };
    match push {
        Some(Ok(true)) => results.pass("push", subject, format!("{remote} would take a push to {target}")),
        Some(Ok(false)) => results.findings.push(
            Finding::new(Severity::Warning, "push", subject, format!("{remote} lets you in, but cannot be asked about {target} without being changed"))
                .fix("see that its rules let you push there"),
        ),
        Some(Err(why)) => results.findings.push(failure(
            "push",
            format!("{remote} refused a trial push for {target}: {}", ends_of(&why)),
            format!("get the right to push to {remote}, with a login that asks for no password{otherwise}"),
        )),
        None => {}
    }
}
