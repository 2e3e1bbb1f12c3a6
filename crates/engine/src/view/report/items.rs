//! The lines of a report: what needs a person, riskiest first, each with the command that deals with it.

use std::cmp::Reverse;

use reveille_api::view::{ConcernKind, ReportItem, ReportedTask, Section};
use reveille_core::breaker::Symptom;
use reveille_core::health::{Alert, Finding, Severity, Survey};
use reveille_core::remedy::Reason;
use reveille_core::task::Question;
use reveille_core::text::{counted, quote};
use reveille_core::{ProjectName, Task, TaskId, TaskState, Timestamp};

use super::LISTED;
use crate::fleet::night::NightRecord;
use crate::fleet::plans::proposals_of;
use crate::version;
use crate::view::tasks::with_link;
use crate::view::{Reader, Result, standing_revert, title_of};

/// A failure is compared with this many causes. One that is like none of them stands alone.
const COMPARED_CAUSES: usize = 200;
/// The checks of those findings whose tasks have items of their own.
const LISTED_APART: [&str; 7] = [
    Reason::NeedsHuman.as_str(),
    Reason::PullRequest.as_str(),
    Reason::Proposed.as_str(),
    Reason::RedBase.as_str(),
    Reason::CannotLand.as_str(),
    Reason::CiSilent.as_str(),
    Reason::ForgeDown.as_str(),
];

/// What it would cost to let work with this concern pass unread.
fn risk(kind: ConcernKind) -> u8 {
    match kind {
        ConcernKind::Secret => 9,
        ConcernKind::Protected => 8,
        ConcernKind::TestsBent => 7,
        ConcernKind::Assumed => 6,
        ConcernKind::Unreviewed | ConcernKind::MergedEarly => 5,
        ConcernKind::TestsProveNothing => 4,
        ConcernKind::Flaky => 3,
        ConcernKind::Bulky => 2,
        ConcernKind::NoChange => 1,
    }
}

pub(super) struct Items<'a> {
    reader: &'a Reader<'a>,
    only: Option<&'a ProjectName>,
    all: Vec<ReportItem>,
}

impl<'a> Items<'a> {
    /// What waits is listed however old it is, and what has finished only from `since`.
    pub(super) fn list(
        reader: &'a Reader<'a>,
        (survey, findings): (&Survey, &[Finding]),
        since: Timestamp,
        only: Option<&'a ProjectName>,
    ) -> Result<Vec<ReportItem>> {
        let mut items = Self { reader, only, all: Vec::new() };
        items.waiting(survey)?;
        items.under_way()?;
        items.incidents(findings)?;
        items.failures(survey, since)?;
        items.proposals()?;
        items.done(survey, since)?;
        items.all.sort_by_key(|item| {
            let risk = item.concerns.iter().map(|concern| risk(concern.kind)).max();
            (item.section, Reverse((risk, item.tasks.len())))
        });
        Ok(items.all)
    }

    fn waiting(&mut self, survey: &Survey) -> Result<()> {
        for worker in &survey.workers {
            let (Some(question), name) = (worker.question(), worker.name()) else { continue };
            let (text, command) = (question.to_string(), command_for(question, name));
            self.add_about(Section::Questions, format!("worker {name}"), &text, command, None);
        }
        for task in self.in_state(TaskState::NeedsHuman)? {
            let Some(question) = task.question() else { continue };
            let assumed = assumptions(&task);
            let (section, text) = match question {
                Question::Review(_) if !assumed.is_empty() => (Section::Questions, assumed),
                Question::Review(_) => {
                    let summary = task.delivery.as_ref().map_or("", |its| &its.result);
                    (Section::Held, format!("waits for review: {summary}"))
                }
                Question::Asked(_)
                | Question::Permission(_)
                | Question::Unreported(_)
                | Question::Looping(_)
                | Question::Refused(_) => (Section::Questions, question.to_string()),
                Question::TakenOver => (Section::Held, "you have taken it over".to_owned()),
                Question::Unannounced(_)
                | Question::Stranded(_)
                | Question::OutOfRounds(_)
                | Question::CiFails(_) => (Section::Held, question.to_string()),
            };
            self.add(section, &task, text, command_for(question, task.id))?;
        }
        Ok(())
    }

    fn under_way(&mut self) -> Result<()> {
        let [running, verifying] =
            [TaskState::Running, TaskState::Verifying].map(|it| self.in_state(it));
        for task in running?.iter().chain(&verifying?) {
            let (id, hold) = (task.id, self.reader.hold_of(task)?);
            let (section, text, verb) = match task.obstacle().or_else(|| task.awaited_merge()) {
                _ if task.goes_on_assuming() => (Section::Questions, assumptions(task), "review"),
                Some(hold) => (Section::Held, hold.detail, "why"),
                None => {
                    let text = hold.map_or(format!("is {}", task.state()), |hold| hold.detail);
                    (Section::Rest, text, "why")
                }
            };
            self.add(section, task, text, format!("reveille {verb} {id}"))?;
        }
        for task in
            NightRecord::read(self.reader.store)?.left_tasks(self.reader.store)?.iter().take(LISTED)
        {
            let text = "was left for later".to_owned();
            self.add(Section::Rest, task, text, format!("reveille retry {}", task.id))?;
        }
        Ok(())
    }

    fn incidents(&mut self, findings: &[Finding]) -> Result<()> {
        let is_incident =
            |its: &&Finding| its.alert == Alert::Incident || its.severity == Severity::Error;
        for finding in findings.iter().filter(is_incident) {
            let project = self.reader.project_of_finding(finding)?;
            if !LISTED_APART.contains(&&*finding.check)
                && project.as_ref().is_none_or(|it| self.counts(it))
            {
                let Finding { subject, problem, fix, .. } = finding.clone();
                self.add_about(Section::Incidents, subject, &problem, fix, project);
            }
        }
        Ok(())
    }

    fn failures(&mut self, survey: &Survey, since: Timestamp) -> Result<()> {
        let mut causes: Vec<(Symptom, Vec<Task>)> = Vec::new();
        // The work that a failed review was of is listed in its place.
        for task in self
            .finished(survey, TaskState::Failed, since, usize::MAX)?
            .into_iter()
            .filter(|it| !it.is_review())
        {
            let reason = task.result().unwrap_or_default();
            if task.ended_by_order() || task.failed_with_dependency() {
                let verb = if task.ended_by_order() { "show" } else { "why" };
                self.add(
                    Section::Rest,
                    &task,
                    reason.to_owned(),
                    format!("reveille {verb} {}", task.id),
                )?;
                continue;
            }
            let symptom = Symptom::of(&quote(reason));
            match causes.iter_mut().take(COMPARED_CAUSES).find(|(known, _)| known.is_like(&symptom))
            {
                Some((_, alike)) => alike.push(task),
                None => causes.push((symptom, vec![task])),
            }
        }
        for (_, mut tasks) in causes {
            tasks.sort_by_key(|task| task.id);
            let ids = Vec::from_iter(tasks.iter().map(|task| task.id.to_string())).join(" ");
            let (first, command) = (&tasks[0], format!("reveille retry {ids}"));
            let mut item = self.item(
                Section::Failures,
                first,
                first.result().unwrap_or_default().to_owned(),
                command,
            )?;
            if tasks.len() > 1 {
                (item.subject, item.concerns) = (counted(tasks.len(), "task"), Vec::new());
                item.tasks = tasks.iter().map(|task| self.reported(task)).collect::<Result<_>>()?;
            }
            self.all.push(item);
        }
        Ok(())
    }

    /// Those of one plan are one item, once the plan is done.
    fn proposals(&mut self) -> Result<()> {
        for task in self.reader.awaiting_approval()? {
            let text = match (&task.terms.proposed_by, task.terms.proposed_in) {
                _ if task.state() == TaskState::Done => {
                    format!(
                        "is a plan of {}",
                        counted(proposals_of(task.id, self.reader.store)?.len(), "task")
                    )
                }
                (Some(worker), Some(origin)) => {
                    format!("proposed by {worker}, during task {origin}")
                }
                (Some(worker), None) => format!("proposed by {worker}"),
                (None, _) => "proposed".to_owned(),
            };
            self.add(Section::Proposals, &task, text, format!("reveille review {}", task.id))?;
        }
        Ok(())
    }

    /// A long night cannot hide one with a concern, as all of those are listed.
    fn done(&mut self, survey: &Survey, since: Timestamp) -> Result<()> {
        let mut done = self.reader.done_with_remark(since)?;
        done.extend(self.finished(survey, TaskState::Done, since, LISTED)?);
        done.sort_by_key(|task| task.id);
        done.dedup_by_key(|task| task.id);
        let is_listed = |task: &Task| {
            self.all
                .iter()
                .any(|item| item.section == Section::Proposals && item.tasks[0].id == task.id)
        };
        done.retain(|task| !(task.is_review() || task.terms.is_plan && is_listed(task)));
        for task in done {
            let (id, result) = (task.id, task.result().unwrap_or_default());
            let verb = if task.change().is_some() { "diff" } else { "show" };
            let section = if task.assessment.concerns().is_empty() {
                Section::Done
            } else {
                Section::Concerns
            };
            let (section, text) = match standing_revert(&task, self.reader.store)? {
                Some(revert) if revert.landing().is_some() => {
                    (Section::Done, format!("taken back in task {}", revert.id))
                }
                Some(revert) => (
                    section,
                    format!("is still on the base; task {} is to take it back", revert.id),
                ),
                None => (section, result.to_owned()),
            };
            let verb = if section == Section::Concerns { "review" } else { verb };
            self.add(section, &task, text, format!("reveille {verb} {id}"))?;
        }
        Ok(())
    }

    fn counts(&self, project: &ProjectName) -> bool {
        self.only.is_none_or(|only| only == project)
    }

    fn in_state(&self, state: TaskState) -> Result<Vec<Task>> {
        Ok(self.reader.store.tasks(Some(state), TaskId(0), usize::MAX)?)
    }

    /// The latest, up to `most` of each queue.
    fn finished(
        &self,
        survey: &Survey,
        state: TaskState,
        since: Timestamp,
        most: usize,
    ) -> Result<Vec<Task>> {
        let (store, projects, mut tasks) =
            (self.reader.store, &survey.settings.projects, Vec::new());
        for queue in
            survey.queues.iter().filter(|queue| self.counts(&projects.name_of(&queue.name)))
        {
            let count = store.count_finished(&queue.name, state, since)?.try_into().unwrap_or(most);
            tasks.extend(store.latest_finished(&queue.name, state, most.min(count))?);
        }
        tasks.sort_by_key(|task| task.id);
        Ok(tasks)
    }

    fn add(&mut self, section: Section, task: &Task, text: String, command: String) -> Result<()> {
        if self.counts(&self.reader.project_of(task)?) {
            self.all.push(self.item(section, task, text, command)?);
        }
        Ok(())
    }

    fn add_about(
        &mut self,
        section: Section,
        subject: String,
        text: &str,
        command: String,
        project: Option<ProjectName>,
    ) {
        let (text, tasks, concerns) = (quote(text), Vec::new(), Vec::new());
        self.all.push(ReportItem {
            section,
            subject,
            tasks,
            text,
            concerns,
            is_in_review: false,
            command,
            project,
        });
    }

    fn item(
        &self,
        section: Section,
        task: &Task,
        text: String,
        command: String,
    ) -> Result<ReportItem> {
        let mut concerns = task.assessment.concerns().to_vec();
        concerns.sort_by_key(|concern| Reverse(risk(concern.kind)));
        Ok(ReportItem {
            section,
            subject: format!("task {}", task.id),
            tasks: vec![self.reported(task)?],
            text: with_link(quote(&text), task),
            concerns,
            is_in_review: task.is_in_review(),
            command,
            project: Some(self.reader.project_of(task)?),
        })
    }

    fn reported(&self, task: &Task) -> Result<ReportedTask> {
        let (id, store) = (task.id, self.reader.store);
        let version = version::of_task(task, &store.task_text(id, usize::MAX)?, store)?;
        Ok(ReportedTask { id, state: task.state(), title: title_of(id, store)?, version })
    }
}

fn assumptions(task: &Task) -> String {
    Vec::from_iter(task.assessment.assumptions().iter().map(ToString::to_string)).join("\n")
}

/// What has to be read first is dealt with by `review`.
fn command_for(question: &Question, subject: impl std::fmt::Display) -> String {
    match question {
        Question::Asked(_) | Question::Looping(_) | Question::Refused(_) => {
            format!("reveille answer {subject} \"…\"")
        }
        Question::TakenOver => format!("reveille handback {subject}"),
        Question::Permission(_)
        | Question::Unreported(_)
        | Question::Review(_)
        | Question::Unannounced(_)
        | Question::Stranded(_)
        | Question::OutOfRounds(_)
        | Question::CiFails(_) => format!("reveille review {subject}"),
    }
}
