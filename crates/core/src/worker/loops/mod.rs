//! What a worker does about an agent that repeats its tool calls and gets nowhere.
//!
//! `recent` tells whether calls repeat, and `watch` decides whether that is a loop. This file carries
//! out what the watch needs: the agent is warned, and if it goes on it is stopped and a person is asked.

mod recent;
mod watch;

pub(super) use watch::LoopWatch;
use watch::Need;

use super::{Step, Worker};
use crate::action::{Grounds, Prompt};
use crate::observation::{EndedCall, Fingerprint};
use crate::task::{Note, Question};
use crate::{Action, Kind, LaunchId, TaskState};

impl Worker {
    /// Takes in the answer to an [`Action::Fingerprint`]. `None` means that it could not be taken.
    pub fn fingerprint_taken(&mut self, id: LaunchId, found: Option<Fingerprint>) {
        self.loops.fingerprint_taken(id, found);
    }

    fn is_in_running_turn(&self) -> bool {
        self.slot.turn().is_some_and(|turn| turn.interrupted_for().is_none())
    }

    /// Once a turn has been interrupted, its calls end in ways that say nothing about the loop.
    pub(super) fn with_loops(&mut self, change: impl FnOnce(&mut LoopWatch)) {
        if self.is_in_running_turn() {
            change(&mut self.loops);
        }
    }

    pub(super) fn call_ended(&mut self, call: EndedCall, step: &Step) {
        // The agent in an adopted pane may be working in any directory, so nothing could be confirmed.
        let is_adopted = step.spec.pane.as_ref().is_some_and(|pane| pane.target.is_some());
        if step.spec.heal.max_repeats > 0 && !is_adopted {
            let task = self.owner().task;
            self.with_loops(|loops| loops.call_ended(call, task));
        }
    }

    /// An agent's own check looks at neither results nor files, so it stops polls and real work too.
    /// The task goes on for long enough that the watch can judge it.
    pub(super) fn stopped_for_repeats(&mut self, step: &mut Step) {
        const WHY: &str = "the agent's own check for repeated tool calls stopped it";
        let (Some(job), Some(task)) = (&mut self.job, &mut step.task) else { return };
        if step.spec.heal.max_repeats > 0 && self.loops.overrule_own_stop(task.id) {
            task.notes.add(Note::Interrupted { by: WHY.to_owned() });
        } else {
            job.turn_failed(WHY.to_owned());
        }
    }

    pub(super) fn check_for_loop(&mut self, step: &mut Step) {
        let max_repeats = step.spec.heal.max_repeats;
        if max_repeats == 0 || !self.is_in_running_turn() {
            return;
        }
        let Some(need) = self.loops.next_need(max_repeats) else { return };
        let remedy = match need {
            Need::Fingerprint => return self.ask_for_fingerprint(step),
            // The holder writes the vitals into its journal, behind all the output that it has so far.
            Need::Mark => return step.actions.push(Action::MeasureVitals),
            Need::Warn => {
                let warning = Prompt { loop_seen: Some(self.loops.show()), ..Prompt::default() };
                step.actions.extend([Action::Say(warning), Action::MeasureVitals]);
                "telling the agent that it is in a loop"
            }
            Need::InterruptToWarn => {
                self.interrupt(Grounds::Loop, step);
                "interrupting the agent, as it cannot hear of its loop in mid-turn"
            }
            Need::Stop => {
                self.interrupt(Grounds::Loop, step);
                "stopping the agent, as it has gone on with its loop"
            }
        };
        self.record(Kind::WorkerRemedy, format!("{remedy}:\n{}", self.loops.show()), step.log);
    }

    fn ask_for_fingerprint(&mut self, step: &mut Step) {
        let place = self.slot.agent().and_then(|agent| agent.launch().place.clone());
        let dir = place.unwrap_or_else(|| step.spec.workdir.clone());
        let id = self.last_launch.advance(step.now());
        self.loops.asked(id);
        step.actions.push(Action::Fingerprint { id, dir });
    }

    /// The count runs on from one turn to the next, unless the agent has a new reason to make its
    /// calls. Returns the loop, if the turn that `prompt` opens must begin with a warning of it.
    pub(super) fn carry_loop_into_turn(&mut self, prompt: &Prompt) -> Option<String> {
        let has_note = |is_it: fn(&Note) -> bool| prompt.notes.iter().any(is_it);
        let task = self.owner().task;
        let runs_on = match task {
            Some(_) => !prompt.brief && !has_note(|note| matches!(note, Note::Answer(_))),
            None => has_note(|note| matches!(note, Note::Interrupted { .. })),
        };
        if !runs_on || self.loops.task() != task {
            self.loops.reset();
        }
        self.loops.caught_up();
        self.loops.input_read().then(|| self.loops.show())
    }

    /// Asks a person about a loop whose turn has ended. A task is parked at once, with its work.
    pub(super) fn ask_about_loop(&mut self, step: &mut Step) {
        if !self.loops.has_stopped_agent() {
            return;
        }
        let stopped = std::mem::take(&mut self.loops);
        let question = Question::Looping(format!(
            "it went on after a warning, with no change to its workspace \
             (max_repeats = 0 under [heal] turns this off)\n{}",
            stopped.show()
        ));
        match self.leased(&mut step.task) {
            // A report that came before the turn ended has settled the task already.
            Some(task) if task.state() == TaskState::Running => {
                task.ask(question, step.log);
                self.park("its agent is in a loop", step);
            }
            None if stopped.task().is_none() => {
                self.chat.mark_resumed();
                self.chat.ask(question, &self.owner(), step.log);
            }
            Some(_) | None => {}
        }
    }
}
