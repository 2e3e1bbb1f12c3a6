//! `why`, `doctor` and `report`.

use std::time::Duration;

use reveille_api::view::{Doctor, ProjectReport, Report, Task, Why};
use reveille_api::{Query, Subject};
use reveille_core::health::Finding;
use reveille_core::remedy::Reason;
use reveille_core::text::counted;
use reveille_core::time::span_in_words;
use reveille_core::{Timestamp, Usd};

use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{self, hanging, say};

/// How many of the tasks that were done a report lists for a person.
const LISTED: usize = 20;

pub(super) fn why(fleet: &mut Fleet, subject: Subject, json: bool) -> Result {
    super::present(&fleet.query(Query::Why(subject))?, json, |Why { chain }| {
        for (index, link) in chain.iter().enumerate() {
            let arrow = if index == 0 { "" } else { "→ " };
            say(format!(
                "{arrow}{} ({}): {}",
                link.subject,
                link.state,
                hanging(&link.explanation, 4)
            ));
        }
        // The last hold is the one that all the others wait on.
        if let Some(hold) = chain.iter().rev().find_map(|link| link.hold.as_ref()) {
            let told = if hold.kind == Reason::TakenOver {
                "never, as a person has it".to_owned()
            } else if hold.escalates_at == Timestamp::NEVER {
                hold.kind.remedy().escalates.to_owned()
            } else if hold.escalates_at <= print::now() {
                "already".to_owned()
            } else {
                format!("at {}", print::clock(hold.escalates_at))
            };
            say(format!("\nEnded by:   {}\nWoken by:   {}", hold.ended_by, hold.woken_by));
            say(format!("Looked at:  by {}\nEscalates:  {told}", print::clock(hold.wakes_at)));
        }
    });
    Ok(())
}

pub(super) fn doctor(fleet: &mut Fleet, probe: bool, json: bool) -> Result {
    let probes = if probe { super::probe::each_account(fleet)? } else { Vec::new() };
    let mut doctor: Doctor = fleet.query(Query::Doctor)?;
    doctor.findings.splice(..0, probes.iter().filter_map(super::probe::finding));
    doctor.healthy &= probes.iter().all(|probe| probe.error.is_none());
    doctor.probes = probes;
    let (holding, breaches) = super::sandbox::try_walls(fleet);
    doctor.healthy &= breaches.is_empty();
    doctor.findings.splice(..0, breaches);
    super::present(&doctor, json, |doctor| {
        say(if doctor.healthy { "healthy" } else { "NOT healthy" });
        for probe in doctor.probes.iter().filter(|probe| probe.error.is_none()) {
            say(format!("account {}: {} ran a real turn", probe.account, probe.worker));
        }
        holding.iter().for_each(|worker| say(format!("worker {worker}: its sandbox holds")));
        show_findings(&doctor.findings);
    });
    if doctor.healthy { Ok(()) } else { Err(Exit::FAILED) }
}

pub(super) fn show_findings(findings: &[Finding]) {
    findings
        .iter()
        .for_each(|finding| say(format!("\n{}: {}", finding.severity, in_words(finding))));
}

fn in_words(Finding { subject, problem, fix, .. }: &Finding) -> String {
    format!("{subject}: {}\n    fix: {fix}", hanging(problem, 4))
}

pub(super) fn report_query(
    fleet: &mut Fleet,
    since: Timestamp,
    project: Option<&str>,
) -> Result<Query> {
    let project = super::place::filter(fleet, project)?;
    Ok(project.map_or(Query::Report { since }, |project| Query::ProjectReport { since, project }))
}

pub(super) fn report(
    fleet: &mut Fleet,
    since: Timestamp,
    project: Option<&str>,
    json: bool,
) -> Result {
    let query = report_query(fleet, since, project)?;
    super::present(&fleet.query(query)?, json, |report: &Report| {
        let Report { done, failed, open, reviews, .. } = report;
        let reviews = Some(counted(*reviews, "review")).filter(|_| *reviews > 0);
        let among = reviews.map_or(String::new(), |reviews| format!(" ({reviews} among them)"));
        say(format!(
            "Since {}: {done} done{among}, {failed} failed, {open} still to do. Cost: {}.",
            print::clock(report.since),
            cost(report)
        ));
        let has_many = report.projects.len() > 1;
        let row = |ProjectReport { name, done, failed, open, cost_usd }: &ProjectReport| {
            let cost = if *cost_usd > Usd::ZERO { cost_usd.to_string() } else { String::new() };
            [format!("  {name}"), format!("{done} done, {failed} failed, {open} still to do"), cost]
        };
        print::table(&report.projects.iter().filter(|_| has_many).map(row).collect::<Vec<_>>());
        if report.left_for_later > 0 {
            say(format!(
                "Left for later: {}.",
                super::status::left_for_later(report.left_for_later)
            ));
        }
        if !report.needs_person.is_empty() {
            say("\nNeeds you");
            report.needs_person.iter().for_each(|finding| say(format!("  {}", in_words(finding))));
        }
        tasks("Failed", &report.failed_tasks, *failed, has_many);
        pull_requests(report);
        concerns(&report.done_with_concerns);
        tasks(
            "Done",
            &report.done_tasks[report.done_tasks.len().saturating_sub(LISTED)..],
            *done,
            has_many,
        );

        say(format!("\nWorker time ({})", counted(report.heals, "heal")));
        let row = |label: String, secs: f64| {
            [
                format!("  {label}"),
                span_in_words(Duration::try_from_secs_f64(secs).unwrap_or_default()),
            ]
        };
        let used = [
            row("working".to_owned(), report.working_secs),
            row("idle".to_owned(), report.idle_secs),
        ];
        let lost =
            report.lost_secs.iter().map(|(state, secs)| row(format!("lost: {state}"), *secs));
        print::table(&used.into_iter().chain(lost).collect::<Vec<_>>());
    });
    Ok(())
}

fn cost(Report { cost_usd, unpriced_turns, .. }: &Report) -> String {
    let unpriced = format!(
        "{} with no reported cost; a worker's `price` gives one",
        counted(*unpriced_turns, "turn")
    );
    match (*unpriced_turns, *cost_usd > Usd::ZERO) {
        (0, _) => cost_usd.to_string(),
        (_, true) => format!("{cost_usd}, and {unpriced}"),
        (_, false) => format!("unknown, for {unpriced}"),
    }
}

/// Those that wait for a person have been listed already.
fn pull_requests(Report { pull_requests, needs_person, .. }: &Report) {
    let line = |task: &Task| {
        let url = &task.pull_request.as_ref()?.url;
        let is_listed =
            needs_person.iter().any(|finding| finding.subject == format!("task {}", task.id));
        let status = match &task.hold {
            Some(hold) if hold.reason.starts_with(url) => hold.reason.clone(),
            Some(hold) => format!("{url}: {}", hold.reason),
            None => format!("{url}: its task is {}", task.state),
        };
        (!is_listed).then(|| format!("  {}  {}", task.id, print::one_line(&status, 200)))
    };
    let lines: Vec<String> = pull_requests.iter().filter_map(line).collect();
    if !lines.is_empty() {
        say(format!("\nPull requests under way\n{}", lines.join("\n")));
    }
}

/// These come before the rest of what was done, so that a long night cannot hide one.
fn concerns(done: &[Task]) {
    if !done.is_empty() {
        say("\nDone, with concerns");
    }
    for task in done {
        say(format!("  {}  {}", task.id, print::one_line(&task.text, 72)));
        for concern in &task.concerns {
            say(format!("      {}", print::one_line(&concern.to_string(), 110)));
        }
    }
}

fn tasks(title: &str, tasks: &[Task], count: u64, with_project: bool) {
    if tasks.is_empty() {
        return;
    }
    say(if count > tasks.len() as u64 {
        format!("\n{title} (the last {})", tasks.len())
    } else {
        format!("\n{title}")
    });
    let row = |task: &Task| {
        let result = print::one_line(task.result.as_deref().unwrap_or_default(), 60);
        [
            if with_project {
                format!("  {}  {}", task.id, task.project)
            } else {
                format!("  {}", task.id)
            },
            super::show::cost(task),
            super::tasks::marked(task, 36),
            result,
            task.pull_request.as_ref().map(|pull| pull.url.clone()).unwrap_or_default(),
        ]
    };
    print::table(&tasks.iter().map(row).collect::<Vec<_>>());
}
