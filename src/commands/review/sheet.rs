//! All that a person reads about one task or one worker's question, as lines of text.

use reveille_api::view::{Check, Choice, Details, Status, Task, Verb};
use reveille_api::{Error, Query, Subject};
use reveille_core::delivery::CheckVerdict;
use reveille_core::errand::Landing;
use reveille_core::text::{counted, harmless};
use reveille_core::{TaskState, WorkerName};

use crate::change::{Change, Dependent, choices_unread};
use crate::commands::show;
use crate::fleet::Fleet;
use crate::print;

/// Of the last check's output.
const OUTPUT_LINES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tone {
    Plain,
    Heading,
    Good,
    Bad,
    Faint,
}

pub(super) struct Sheet {
    pub(super) subject: Subject,
    pub(super) title: String,
    /// That of just what the lines show.
    pub(super) version: String,
    pub(super) choices: Vec<Choice>,
    pub(super) lines: Vec<(Tone, String)>,
    pub(super) change: Option<Change>,
}

impl Sheet {
    /// `earlier` is its work as the person last saw it here, if they have.
    pub(super) fn read(
        fleet: &mut Fleet,
        subject: &Subject,
        earlier: Option<&Landing>,
    ) -> Result<Self, Error> {
        let id = match subject {
            Subject::Task(id) => *id,
            Subject::Worker(name) => return Self::of_worker(fleet, name),
        };
        let details: Details = fleet.query(Query::Details(id))?;
        let task = &details.task;
        let first_line = task.text.trim().lines().next().unwrap_or_default();
        let title = format!("task {id} ({}): {}", task.state, print::one_line(first_line, 200));
        let (version, choices) = (task.version.clone(), details.choices.clone());
        let mut sheet = Self {
            subject: subject.clone(),
            title,
            version,
            choices,
            lines: Vec::new(),
            change: None,
        };
        sheet.describe(&details);
        if let Err(error) =
            sheet.add_change(fleet, &details, earlier.or(details.sent_back.as_ref()))
        {
            let rest = std::mem::take(&mut sheet.lines);
            sheet.section("Diff", Tone::Bad, &format!("It cannot be read: {error}"));
            sheet.lines.extend(rest);
            sheet.choices = choices_unread(&details);
        }
        sheet.choices.retain(|choice| choice.verb != Verb::Edit);
        Ok(sheet)
    }

    fn of_worker(fleet: &mut Fleet, name: &WorkerName) -> Result<Self, Error> {
        let worker =
            fleet.query::<Status>(Query::Status)?.workers.into_iter().find(|its| its.name == *name);
        let asked = worker.and_then(|worker| worker.question);
        let asked =
            asked.ok_or_else(|| Error::refused(format!("no worker named {name} asks anything")))?;
        let (subject, title) = (Subject::Worker(name.clone()), format!("worker {name}"));
        let mut sheet = Self {
            subject,
            title,
            version: asked.version,
            choices: asked.choices,
            lines: Vec::new(),
            change: None,
        };
        sheet.section("It asks", Tone::Plain, &asked.question.text);
        Ok(sheet)
    }

    fn describe(&mut self, details: &Details) {
        let (task, lines) = (&details.task, |all: Vec<String>| all.join("\n"));
        self.section("Task", Tone::Plain, &task.text);
        self.section("Proposed by", Tone::Plain, &show::proposer(task).unwrap_or_default());
        self.section("Its own verify", Tone::Plain, task.verify.as_deref().unwrap_or_default());
        let proposed = task.plan.iter().flatten().filter(|its| its.state == TaskState::Proposed);
        for Task { id, text, verify, .. } in proposed {
            let verify =
                verify.as_ref().map_or(String::new(), |command| format!("\nverify: {command}"));
            self.section(&format!("Its task {id}"), Tone::Plain, &format!("{text}{verify}"));
        }
        match (details.asked(), &task.hold) {
            (Some(question), _) => self.section("It asks", Tone::Plain, question),
            (None, Some(hold)) if task.question.is_none() => {
                self.section("It waits", Tone::Plain, &hold.reason)
            }
            (None, _) => {}
        }
        let assumed = task
            .assumptions
            .iter()
            .map(|its| format!("{}\nIts agent chose: {}", its.question, its.choice));
        self.section("Assumed", Tone::Bad, &lines(assumed.collect()));
        self.section("Result", Tone::Plain, details.result().unwrap_or_default());
        self.section(
            "Concerns",
            Tone::Bad,
            &lines(details.found_concerns().map(ToString::to_string).collect()),
        );
        let explanation = task.explanation.as_deref().filter(|it| Some(*it) != details.result());
        self.section("Its agent explains", Tone::Plain, explanation.unwrap_or_default());
        for review in &details.reviews {
            let (tone, verdict) = match review.review.as_ref().and_then(|its| its.approves) {
                Some(true) => (Tone::Good, "approves"),
                Some(false) => (Tone::Bad, "objects"),
                None => (Tone::Faint, "gave no verdict"),
            };
            self.section(
                &format!("Review {} {verdict}", review.id),
                tone,
                review.result.as_deref().unwrap_or("-"),
            );
        }
        self.add_checks(&task.checks);
    }

    fn add_checks(&mut self, checks: &[Check]) {
        self.lines.extend(checks.first().map(|_| (Tone::Heading, "Checks".to_owned())));
        let shown = checks.iter().rposition(Check::judges_the_work);
        for (index, check) in checks.iter().enumerate() {
            let tone = match check.verdict {
                _ if !check.judges_the_work() => Tone::Faint,
                CheckVerdict::Pass => Tone::Good,
                CheckVerdict::Fail => Tone::Bad,
            };
            self.add(tone, &format!("{}: {}", show::describe(check), check.command));
            if Some(index) == shown {
                let output = Vec::from_iter(check.output.lines().map(|line| format!("  {line}")));
                let left_out = output.len().saturating_sub(OUTPUT_LINES);
                self.lines.extend(
                    (left_out > 0).then(|| {
                        (Tone::Faint, format!("    [after {}]", counted(left_out, "line")))
                    }),
                );
                self.add(Tone::Faint, &output[left_out..].join("\n"));
            }
        }
        self.lines.extend(checks.first().map(|_| (Tone::Plain, String::new())));
    }

    fn add_change(
        &mut self,
        fleet: &mut Fleet,
        details: &Details,
        earlier: Option<&Landing>,
    ) -> Result<(), Error> {
        let dependents = Dependent::all_of(details, fleet)?.into_iter();
        let dependents =
            dependents.map(|its| format!("task {} ({}) {}", its.id, its.state, its.why()));
        self.section("May depend on it", Tone::Plain, &Vec::from_iter(dependents).join("\n"));
        let Some(change) = Change::of(details, &fleet.home)? else { return Ok(()) };
        let whole = format!("Diff, up to {:.12}", change.found.commits.new);
        let since = change
            .since(earlier)?
            .map(|commits| ("Changed since you last looked".to_owned(), commits));
        for (title, commits) in since.into_iter().chain([(whole, change.found.commits.clone())]) {
            self.lines.push((Tone::Heading, title));
            for line in harmless(&change.reader.text(&commits).map_err(Error::refused)?).lines() {
                let tone = match line.chars().next() {
                    Some('+') => Tone::Good,
                    Some('-') => Tone::Bad,
                    Some(' ') => Tone::Plain,
                    Some('d') => Tone::Heading,
                    Some(_) | None => Tone::Faint,
                };
                self.lines.push((tone, line.replace('\t', "    ")));
            }
            self.lines.push((Tone::Plain, String::new()));
        }
        self.change = Some(change);
        Ok(())
    }

    fn section(&mut self, title: &str, tone: Tone, text: &str) {
        if !text.trim().is_empty() {
            self.lines.push((Tone::Heading, title.to_owned()));
            self.add(tone, text.trim_end());
            self.lines.push((Tone::Plain, String::new()));
        }
    }

    /// It is indented, so that no line of it can pass for a heading.
    fn add(&mut self, tone: Tone, text: &str) {
        // Colours are dropped only from what a command has printed. Elsewhere an escape is worth seeing.
        let text = if tone == Tone::Plain {
            text.to_owned()
        } else {
            anstream::adapter::strip_str(text).to_string()
        };
        self.lines.extend(
            harmless(&text).lines().map(|line| (tone, format!("  {}", line.replace('\t', "    ")))),
        );
    }
}
