//! An agent's requests to make a tool call, from its asking to the answer.

use super::stall::Watch;
use super::{Standing, Step, Worker};
use crate::action::Grounds;
use crate::observation::Request;
use crate::settings::Permissions;
use crate::task::Question;
use crate::text::quote;
use crate::{Action, Kind};

/// Requests beyond this many at once are declined.
const PENDING_REQUESTS: usize = 64;

/// What a person says to a request for permission.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(super) enum Ruling {
    #[serde(alias = "Ok")]
    Allow,
    #[serde(alias = "Err")]
    Deny(String),
}

impl Worker {
    pub(super) fn permission_asked(&mut self, request: Request, step: &mut Step) {
        let room = self
            .turn_mut()
            .filter(|turn| turn.interrupted.is_none() && turn.requests.len() < PENDING_REQUESTS);
        match room {
            Some(turn) => turn.requests.push_back(request),
            None => step.actions.push(Action::Deny {
                request: request.id,
                why: "Not now.".to_owned(),
                stop: false,
            }),
        }
    }

    pub(super) fn permission_withdrawn(&mut self, id: &str, step: &mut Step) {
        let Some(turn) = self.turn_mut() else { return };
        let was_first = turn.requests.front().is_some_and(|request| request.id == id);
        turn.requests.retain(|request| request.id != id);
        if was_first && std::mem::take(&mut turn.asked) {
            self.withdraw_question(step);
        }
    }

    /// Answers what can be answered. Returns the hold if a person must be waited for.
    pub(super) fn settle_requests(&mut self, step: &mut Step) -> Option<Standing> {
        while let Some(request) = self.turn()?.requests.front().cloned() {
            let answer = match self.answer_for(&request, step) {
                Ok(answer) => answer,
                Err(standing) => return Some(standing),
            };
            let now = step.now();
            let turn = self.turn_mut()?;
            turn.requests.pop_front();
            turn.asked = false;
            turn.watch = Watch::from(now);
            if let Action::Deny { why, stop, .. } = &answer {
                turn.tool_denied = true;
                if *stop {
                    turn.requests.clear();
                    turn.interrupted = Some((now, Grounds::Stall));
                }
                self.record(
                    Kind::PermissionDenied,
                    quote(&format!("{why} ({})", request.call)),
                    step.log,
                );
            }
            step.actions.push(answer);
        }
        None
    }

    fn answer_for(&mut self, request: &Request, step: &mut Step) -> Result<Action, Standing> {
        let allow = Action::Allow { request: request.id.clone() };
        let deny = |why: &str, stop| Action::Deny {
            request: request.id.clone(),
            why: why.to_owned(),
            stop,
        };
        let mut task = step.task.as_deref_mut().filter(|_| self.job.is_some());
        if let Some(task) = &mut task
            && task.approved.take_if(|call| *call == request.call).is_some()
        {
            task.notes.remove_approval();
            return Ok(allow);
        }
        match step.spec.permissions {
            Permissions::Allow => return Ok(allow),
            Permissions::Deny => {
                return Ok(deny("This tool call is not allowed here. Find another way.", false));
            }
            Permissions::Ask => {}
        }
        if self.turn_mut().is_some_and(|turn| !std::mem::replace(&mut turn.asked, true)) {
            let question = Question::Permission(request.call.clone());
            match task {
                Some(task) => task.ask(question, step.log),
                None => self.ask_outside_task(question, step),
            }
        }
        let Some((question, since)) = self.open_question(step) else {
            return Ok(match self.take_ruling(request, step) {
                Ruling::Allow => allow,
                Ruling::Deny(why) => {
                    deny(format!("A person declined this tool call. {why}").trim_end(), false)
                }
            });
        };
        match self.patience(since, step) {
            Some(wake) => Err(self.needs_input(&question, since, wake)),
            None => {
                // The turn is about to end, and the agent has long since saved how it began.
                step.task.iter_mut().for_each(|task| task.notes.mark_saved());
                self.release("its worker has moved on", true, step);
                Ok(deny("Nobody has answered yet. Stop here; you will be told the decision.", true))
            }
        }
    }

    /// What a person said to the pending request. A task's approval never gets here.
    fn take_ruling(&mut self, request: &Request, step: &mut Step) -> Ruling {
        let Some(task) = step.task.as_mut().filter(|_| self.job.is_some()) else {
            return self.inbox.take_ruling();
        };
        Ruling::Deny(task.notes.take_rejection(&request.call).unwrap_or_default())
    }

    pub(super) fn ask_outside_task(&mut self, question: Question, step: &mut Step) {
        self.record(Kind::WorkerReported, quote(&question.to_string()), step.log);
        self.chat.question = Some((question, step.now()));
    }

    pub(super) fn withdraw_question(&mut self, step: &mut Step) {
        self.chat.question.take_if(|(question, _)| matches!(question, Question::Permission(_)));
        if let Some(task) = step.task.as_mut().filter(|_| self.job.is_some()) {
            task.withdraw_request(step.log);
        }
    }
}
