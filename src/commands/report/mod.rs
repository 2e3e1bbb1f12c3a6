//! `report`: what needs the person, what was done, and where the time went.

mod markdown;

use std::io;
use std::time::Duration;

use reveille_api::Query;
use reveille_api::view::{
    AccountReport, ProjectReport, Report, ReportItem, Section, Spent, SpentOn,
};
use reveille_core::text::counted;
use reveille_core::time::span_in_words;
use reveille_core::{TaskState, Timestamp, Usd};
use unicode_width::UnicodeWidthStr;

use crate::exit::Result;
use crate::fleet::Fleet;
use crate::print::{self, say};

/// The columns of a title, and of what follows it, where no terminal sets a width.
const TITLE: usize = 48;
const TEXT: usize = 200;

pub(super) fn query(fleet: &mut Fleet, since: Timestamp, project: Option<&str>) -> Result<Query> {
    let project = super::place::filter(fleet, project)?;
    Ok(project.map_or(Query::Report { since }, |project| Query::ProjectReport { since, project }))
}

pub(super) fn report(
    fleet: &mut Fleet,
    since: Timestamp,
    project: Option<&str>,
    markdown: bool,
    json: bool,
) -> Result {
    let query = query(fleet, since, project)?;
    super::present(&fleet.query(query)?, json, |report| {
        say(if markdown { markdown::of(report) } else { in_words(report) })
    });
    Ok(())
}

pub(crate) fn in_words(report: &Report) -> String {
    let mut lines = vec![summary(report)];
    let (columns, mut has_begun) = (print::columns(io::stdout()), false);
    for items in report.items.chunk_by(|one, other| one.section == other.section) {
        let section = items[0].section;
        if section.needs_person() && !std::mem::replace(&mut has_begun, true) {
            lines.push("\nNeeds you (`reveille review` goes through it)".to_owned());
        }
        lines.push(format!("\n{}", heading(section, report)));
        for item in items {
            let (name, ending) =
                (name_of(item, report), format!(" → {}", item.command.replace('\n', " ")));
            let room = columns
                .map_or(TITLE + TEXT, |all| all.saturating_sub(name.width() + ending.width() + 6));
            let title = print::one_line(title_of(item), (room * 2 / 5).clamp(16, TITLE));
            let text = print::one_line(&gist(item), room.saturating_sub(title.width()).max(24));
            let joint = if title.is_empty() || text.is_empty() { "" } else { ": " };
            lines.push(format!("  {name}  {title}{joint}{text}{ending}"));
        }
    }
    for (title, rows) in tables(report) {
        lines.push(format!("\n{title}"));
        lines.extend(print::aligned(&Vec::from_iter(
            rows.into_iter().map(|[a, b, c]| [format!("  {a}"), b, c]),
        )));
    }
    lines.join("\n")
}

fn summary(report: &Report) -> String {
    let Report { done, failed, open, reviews, .. } = report;
    let reviews = Some(counted(*reviews, "review")).filter(|_| *reviews > 0);
    let among = reviews.map_or(String::new(), |reviews| format!(" ({reviews} among them)"));
    let left = (report.left_for_later > 0).then(|| {
        format!(" Left for later: {}.", super::status::left_for_later(report.left_for_later))
    });
    format!(
        "Since {}: {done} done{among}, {failed} failed, {open} still to do. Cost: {}.{}",
        print::clock(report.since),
        cost(report),
        left.unwrap_or_default()
    )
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

/// It says so if not all that was done is listed.
fn heading(section: Section, report: &Report) -> String {
    let tasks = report.items.iter().flat_map(|item| &item.tasks);
    let listed = tasks.filter(|task| task.state == TaskState::Done).count() as u64;
    match (report.done - report.reviews.min(report.done)).saturating_sub(listed) {
        more @ 1.. if section == Section::Done => {
            format!("Done (`reveille tasks --state done` has the {more} before these)")
        }
        _ => section.title().to_owned(),
    }
}

fn name_of(item: &ReportItem, report: &Report) -> String {
    let project =
        item.project.as_ref().filter(|_| report.projects.len() > 1 && item.tasks.len() < 2);
    let subject = item.subject.trim_start_matches("task ");
    project.map_or(subject.to_owned(), |project| format!("{subject} ({project})"))
}

/// Tasks that have failed alike go by their cause.
fn title_of(item: &ReportItem) -> &str {
    if let [task] = &item.tasks[..] { &task.title } else { "" }
}

/// The kinds of its concerns come first, so that no cut hides one.
fn gist(item: &ReportItem) -> String {
    let mut kinds = Vec::from_iter(item.concerns.iter().map(|concern| concern.kind.as_str()));
    kinds.dedup();
    let gist = anstream::adapter::strip_str(item.gist()).to_string();
    if kinds.is_empty() { gist } else { format!("[{}] {gist}", kinds.join(", ")) }
}

/// Where the time and the allowance went. Each table has a title, and none is empty.
pub(crate) fn tables(report: &Report) -> Vec<(String, Vec<[String; 3]>)> {
    let lasting = |secs: f64| span_in_words(Duration::try_from_secs_f64(secs).unwrap_or_default());
    let dollars = |cost: Usd| if cost > Usd::ZERO { cost.to_string() } else { String::new() };
    let project = |ProjectReport { name, done, failed, open, cost_usd }: &ProjectReport| {
        [
            name.to_string(),
            format!("{done} done, {failed} failed, {open} still to do"),
            dollars(*cost_usd),
        ]
    };
    let spent = |Spent { on, tasks, secs, cost_usd }: &Spent| {
        let what = match on {
            SpentOn::Done => format!("{} done", counted(*tasks, "task")),
            SpentOn::Waiting => format!("{} waiting for you", counted(*tasks, "task")),
            SpentOn::Unfinished => format!("{} under way", counted(*tasks, "task")),
            SpentOn::Failed => format!("{} failed or cancelled", counted(*tasks, "task")),
            SpentOn::Reviews => counted(*tasks, "review"),
            SpentOn::NoTask => "messages and probes".to_owned(),
        };
        [format!("working: {what}"), lasting(*secs), dollars(*cost_usd)]
    };
    let lost = report.lost_secs.iter().map(|(state, secs)| (format!("lost: {state}"), *secs));
    let unused = [("idle".to_owned(), report.idle_secs)].into_iter().chain(lost);
    let time = report
        .spent
        .iter()
        .map(spent)
        .chain(unused.map(|(name, secs)| [name, lasting(secs), String::new()]));
    let costliest = report.costliest.iter().map(|task| {
        [
            format!("{}  {}", task.id, print::one_line(&task.title, TITLE)),
            lasting(task.secs),
            dollars(task.cost_usd),
        ]
    });
    let account = |AccountReport { name, turns, cost_usd, usage }: &AccountReport| {
        let windows = usage
            .iter()
            .map(|its| format!(", {}% of its {} window is used", its.used_percent, its.window));
        [
            name.to_string(),
            counted(*turns, "turn") + &String::from_iter(windows),
            dollars(*cost_usd),
        ]
    };
    let all = [
        (
            "Projects".to_owned(),
            report.projects.iter().filter(|_| report.projects.len() > 1).map(project).collect(),
        ),
        (format!("Worker time ({})", counted(report.heals, "heal")), time.collect()),
        ("Most spent on".to_owned(), costliest.collect()),
        ("Allowance".to_owned(), Vec::from_iter(report.accounts.iter().map(account))),
    ];
    all.into_iter().filter(|(_, rows)| !rows.is_empty()).collect()
}
