//! What a night needs of this machine, and of the services around it.

use std::collections::BTreeSet;
use std::path::Path;

use reveille_api::Home;
use reveille_config::Config;
use reveille_core::health::Finding;
use reveille_core::health::Severity::{Error, Warning};
use reveille_core::text::{counted, quote};
use reveille_daemon::{awake, tonight};

use super::Results;
use crate::exit::Result;

const MIB: u64 = 1 << 20;
/// Each worker and each check has a clone and a build of its own.
const LEAST_FREE: u64 = 1024 * MIB;

pub(super) fn check(config: &Config, home: &Home, results: &mut Results) -> Result {
    disks(config, home, results);
    match awake::check() {
        Ok(()) => results.pass("sleep", "this machine", "it can be kept awake"),
        Err(error) => results.findings.push(
            Finding::new(
                Warning,
                "sleep",
                "this machine",
                format!("it cannot be kept awake, because {error}"),
            )
            .fix("none is needed on a server; else turn off its automatic sleep for tonight"),
        ),
    }
    forges(config, results);
    results.begin("the trackers".to_owned());
    for (source, ready) in tonight::trackers(config) {
        let subject = format!("source {source}");
        match ready {
            Ok(count) => results.pass(
                "tracker",
                subject,
                format!("its tracker has {} ready", counted(count, "item")),
            ),
            Err(why) => results.findings.push(
                Finding::new(
                    Error,
                    "tracker",
                    subject,
                    format!("its tracker cannot be read: {}", quote(&why)),
                )
                .fix("bring the tracker back, or correct its address and its token"),
            ),
        }
    }
    routes(config, results)
}

fn disks(config: &Config, home: &Home, results: &mut Results) {
    let repos = config
        .settings
        .queues
        .values()
        .filter_map(|queue| Some(Path::new(&queue.repo.as_ref()?.path)));
    // The state directory may have yet to be made.
    let state = home.path().ancestors().find(|dir| dir.exists());
    let places = BTreeSet::from_iter(state.into_iter().chain(repos));
    let free = places.into_iter().filter_map(|dir| Some((reveille_os::free_bytes(dir).ok()?, dir)));
    match free.min() {
        Some((free, dir)) if free < LEAST_FREE => results.findings.push(
            Finding::new(
                Error,
                "low-disk",
                "disk",
                format!("only {} MiB are free in {}", free / MIB, dir.display()),
            )
            .fix("free at least 1 GiB there, and more for large builds"),
        ),
        Some((free, _)) => {
            results.pass("disk", "disk", format!("{} GiB are free", free / LEAST_FREE))
        }
        None => {}
    }
}

fn forges(config: &Config, results: &mut Results) {
    results.begin("the forges".to_owned());
    for (queue, tried) in tonight::forges(config) {
        let subject = format!("queue {}", config.settings.projects.address_of(queue));
        match tried {
            Ok(repo) => {
                results.pass("forge", subject, format!("the token may use {repo} on its forge"))
            }
            Err(why) => {
                let finding = Finding::new(
                    Error,
                    "forge-down",
                    subject,
                    format!("it cannot open pull requests: {why}"),
                );
                results.findings.push(finding.fix("mend that, and try again"));
            }
        }
    }
}

fn routes(config: &Config, results: &mut Results) -> Result {
    if config.settings.routes.is_empty() {
        let problem = "there is no way to notify a person, so the night's report will reach nobody";
        let finding = Finding::new(Warning, "no-route", "notify", problem);
        results.findings.push(finding.fix("set command, webhook or desktop under [notify]"));
    }
    results.begin("the notifications".to_owned());
    for (route, sent) in tonight::notify(config)? {
        let subject = format!("notify.{route}");
        match sent {
            Ok(()) => results.pass("notify", subject, "a test was sent"),
            Err(why) => results.findings.push(
                Finding::new(
                    Error,
                    "notify-failing",
                    subject,
                    format!("a test could not be sent: {}", quote(&why)),
                )
                .fix(format!("correct {route} under [notify], or bring back what it names")),
            ),
        }
    }
    Ok(())
}
