//! The tools of a person's own agent, which acts as that person.

use std::path::Path;

use reveille_api::view::Task;
use reveille_api::{Changes, Command, NewTask, Query, Subject};
use reveille_core::TaskId;
use reveille_core::task::Decision;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, tool, tool_handler, tool_router};
use serde_json::{Value, json};

use super::arguments::{
    About, Add, AddList, Directory, Edit, List, More, One, Only, Since, Take, Words,
};
use super::{Answer, SharedFleet, task_id, task_ids};
use crate::commands::add::list::Batch;
use crate::commands::takeover::{self, Onward};
use crate::commands::{add, inbox, place, project, report, workers};
use crate::exit::Exit;
use crate::when::parse_since;

const TRANSCRIPT_LINES: usize = 200;
/// No other call is answered while one waits.
const LONGEST_WAIT: std::time::Duration = std::time::Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct PersonTools(pub(super) SharedFleet);

#[tool_router]
impl PersonTools {
    #[tool(description = "Queue a task for the fleet of coding agents. Returns its id.")]
    fn add(&self, Parameters(task): Parameters<Add>) -> Answer {
        self.submit(task.task()?)
    }

    #[tool(description = "Queue all of a list of tasks, or none of it. Returns their ids.")]
    fn add_list(
        &self,
        Parameters(AddList { list, project, dry_run }): Parameters<AddList>,
    ) -> Answer {
        self.0.with(|fleet| {
            let text =
                reveille_config::text_file::read_from(list.as_bytes()).map_err(Exit::usage)?;
            let batch =
                Batch::parse(fleet, "list", &text, &NewTask { project, ..NewTask::default() })?;
            if dry_run {
                return Ok(json!(batch.try_out(fleet)?).to_string());
            }
            let added = batch.add(fleet)?;
            Ok(with_notes(json!(added.ids), added.notes))
        })
    }

    #[tool(
        description = "Have one of the fleet's agents read the repository, and split a goal into tasks. \
        Returns the plan's id. Once that is done, `show` lists its tasks, and `approve` queues them all."
    )]
    fn plan(&self, Parameters(goal): Parameters<Add>) -> Answer {
        self.submit(NewTask { is_plan: true, ..goal.task()? })
    }

    #[tool(
        description = "Queue a task that goes on in a finished one's conversation, on top of its work. Returns its id."
    )]
    fn followup(&self, Parameters(More { id, text, model }): Parameters<More>) -> Answer {
        let (text, model) = (text.unwrap_or_default(), model.as_deref().map(Into::into));
        self.submit(NewTask { text, model, follows: Some(task_id(&id)?), ..NewTask::default() })
    }

    #[tool(description = "Change a task that has not started. What is left out stays as it is.")]
    fn edit(&self, Parameters(edit): Parameters<Edit>) -> Answer {
        let Edit { id, text, priority, after, queue, model, verify } = edit;
        let (queue, model) = (queue.as_deref().map(Into::into), model.as_deref().map(Into::into));
        let changes = Changes {
            text,
            priority,
            after: after.as_deref().map(task_ids).transpose()?,
            queue,
            model,
            verify,
        };
        self.order(Command::Edit { task: task_id(&id)?, changes })
    }

    #[tool(
        description = "Run a failed, cancelled or stuck task again, with a note or another model if you like."
    )]
    fn retry(&self, Parameters(More { id, text, model }): Parameters<More>) -> Answer {
        let model = model.as_deref().map(Into::into);
        self.order(Command::RetryWith { task: task_id(&id)?, note: text, model })
    }

    #[tool(description = "Cancel a task, stopping its turn if it has one.")]
    fn cancel(&self, Parameters(One { id }): Parameters<One>) -> Answer {
        self.order(Command::Cancel(task_id(&id)?))
    }

    #[tool(
        description = "Send a message to a task's agent, or to a worker, without interrupting it."
    )]
    fn tell(&self, Parameters(Words { id, text }): Parameters<Words>) -> Answer {
        self.order(workers::message(id.as_str().into(), text))
    }

    #[tool(
        description = "List all that waits for the user: questions, reviews, plans, proposals, failures and incidents."
    )]
    fn inbox(&self, Parameters(Only { project }): Parameters<Only>) -> Answer {
        self.0.with(|fleet| Ok(json!(inbox::items(fleet, project.as_deref())?).to_string()))
    }

    #[tool(
        description = "Approve a review, a request for permission, a proposal or a plan. Use it only when the user says to."
    )]
    fn approve(&self, Parameters(One { id }): Parameters<One>) -> Answer {
        self.decide(&id, Decision::Approve)
    }

    #[tool(
        description = "Reject a review, a request for permission, a proposal or a plan, with the user's reason."
    )]
    fn reject(&self, Parameters(Words { id, text }): Parameters<Words>) -> Answer {
        self.decide(&id, Decision::Reject(text))
    }

    #[tool(
        description = "Give the user's answer to a question, or the changes that they want to work in review."
    )]
    fn answer(&self, Parameters(Words { id, text }): Parameters<Words>) -> Answer {
        self.decide(&id, Decision::Answer(text))
    }

    #[tool(
        description = "Take a task from its agent. Returns the directory that then has its work, until `handback`."
    )]
    fn takeover(&self, Parameters(Take { id, now }): Parameters<Take>) -> Answer {
        self.0.with(|fleet| {
            Ok(json!(takeover::take(fleet, task_id(&id)?, now, Some(LONGEST_WAIT))?).to_string())
        })
    }

    #[tool(
        description = "Have work that was taken over checked and delivered. With a text, an agent goes on with it instead."
    )]
    fn handback(&self, Parameters(Words { id, text }): Parameters<Words>) -> Answer {
        let onward = if text.trim().is_empty() {
            Onward::Delivery
        } else {
            Onward::Agent { note: Some(text) }
        };
        self.0.with(|fleet| {
            Ok(with_notes("Handed back.", takeover::give_back(fleet, task_id(&id)?, onward)?))
        })
    }

    #[tool(
        description = "List a page of the fleet's tasks, oldest first, with their texts and results cut short."
    )]
    fn list(&self, Parameters(List { state, after, project }): Parameters<List>) -> Answer {
        let state = state.map(|state| state.parse()).transpose().map_err(Exit::usage)?;
        let mut after = after.map_or(Ok(TaskId(0)), |id| task_id(&id))?;
        let row = |Task { id, state, project, text, result, .. }: &Task| json!({"id": id, "state": state, "project": project, "text": text, "result": result});
        self.0.with(|fleet| {
            let only = place::filter(fleet, project.as_deref())?;
            // An empty page means the end, so one that has only other projects' tasks is passed over.
            loop {
                let page: Vec<Task> = fleet.query(Query::Tasks { state, after, brief: true })?;
                let wanted = page
                    .iter()
                    .filter(|task| only.as_ref().is_none_or(|only| *only == task.project));
                let rows: Vec<Value> = wanted.map(row).collect();
                match page.last() {
                    Some(last) if rows.is_empty() => after = last.id,
                    Some(_) | None => return Ok(json!(rows).to_string()),
                }
            }
        })
    }

    #[tool(description = "Show all about one task. For a plan, that includes its tasks.")]
    fn show(&self, Parameters(One { id }): Parameters<One>) -> Answer {
        self.0.query(Query::Task(task_id(&id)?))
    }

    #[tool(description = "Show the last of what was said and done in a task.")]
    fn logs(&self, Parameters(One { id }): Parameters<One>) -> Answer {
        self.0.query(Query::TaskLines {
            task: task_id(&id)?,
            since: Default::default(),
            last: TRANSCRIPT_LINES,
        })
    }

    #[tool(description = "Show each project, worker, queue and account, with whatever holds it.")]
    fn status(&self) -> Answer {
        self.0.query(Query::Status)
    }

    #[tool(description = "Explain what a task or a worker is waiting for, and what ends the wait.")]
    fn why(&self, Parameters(About { subject }): Parameters<About>) -> Answer {
        self.0.query(Query::Why(subject.as_str().into()))
    }

    #[tool(description = "Sum up what has finished, what it cost, and what needs the user.")]
    fn report(&self, Parameters(Since { since, project }): Parameters<Since>) -> Answer {
        let since = parse_since(since.as_deref().unwrap_or("24h")).map_err(Exit::usage)?;
        self.0.with(|fleet| {
            let query = report::query(fleet, since, project.as_deref())?;
            Ok(fleet.query::<Value>(query)?.to_string())
        })
    }

    #[tool(description = "List the fleet's projects, each with its directory.")]
    fn projects(&self) -> Answer {
        self.0.query(Query::Projects)
    }

    #[tool(description = "Have the fleet serve another directory as a project. Returns its name.")]
    fn add_project(&self, Parameters(Directory { dir }): Parameters<Directory>) -> Answer {
        self.0.with(|fleet| {
            Ok(project::register(fleet, dir.as_deref().map(Path::new), None)?.name.to_string())
        })
    }

    fn submit(&self, task: NewTask) -> Answer {
        self.0.with(|fleet| add::submit(fleet, task).map(|(id, added)| with_notes(id, added.notes)))
    }

    fn decide(&self, subject: &str, decision: Decision) -> Answer {
        self.order(Command::Decide { subject: Subject::from(subject), decision })
    }

    fn order(&self, command: Command) -> Answer {
        self.0.with(|fleet| Ok(fleet.order::<Value>(command).map(|_| "Done.".to_owned())?))
    }
}

#[tool_handler(name = "reveille")]
impl ServerHandler for PersonTools {}

fn with_notes(answer: impl ToString, notes: Vec<String>) -> String {
    notes.iter().fold(answer.to_string(), |all, note| format!("{all}\nNote: {note}"))
}
