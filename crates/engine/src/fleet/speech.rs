//! Putting a worker's actions into its agent's protocol, as instructions for its holder.

use reveille_agents::{Input, Launch, Out, ProcessAction, Session, Speech};
use reveille_core::action::Prompt;
use reveille_core::settings::WorkerSpec;
use reveille_core::task::Note;
use reveille_core::transcript::Line;
use reveille_core::{Action, Task, TaskId, WorkerName};
use reveille_store::{Page, Read, Result};

use super::link::{Instruction, Link};
use crate::Effect;
use crate::transaction::Transaction;

/// How far back in a worker's transcript a hand-over looks.
const TRAIL_LINES: usize = 200;

pub(super) struct Translator {
    /// The path by which agents run this program.
    program: String,
    /// For tokens, and the ids of messages.
    rng: fastrand::Rng,
}

impl Translator {
    pub(super) fn new(program: &str, rng: fastrand::Rng) -> Self {
        Self { program: program.to_owned(), rng }
    }

    /// `task` is the one that the worker holds.
    pub(super) fn perform(
        &mut self,
        action: &Action,
        worker: &WorkerName,
        spec: &WorkerSpec,
        task: Option<&Task>,
        link: &mut Link,
        tx: &mut Transaction,
    ) -> Result<()> {
        let (text, trail) = match (action, task) {
            (Action::Say(prompt) | Action::Launch { prompt: Some(prompt), .. }, Some(task))
                if prompt.brief || prompt.reminder =>
            {
                (tx.store.task_text(task.id, usize::MAX)?, trail(tx.read(), prompt, task.id)?)
            }
            (_, _) => Default::default(),
        };
        let speech =
            |prompt| Speech { prompt, task: task.map(|task| (task, &*text)), trail: &trail };
        let mut out = Out::default();
        let (input, instruction) = match action {
            Action::Launch { launch, place, resume, model, prompt, lease } => {
                let mut session = Session::new(spec, self.rng.u64(..));
                let token = format!("{:032x}", self.rng.u128(..));
                let invocation = session.codec().launch(
                    &Launch {
                        worker,
                        spec,
                        workdir: place.as_ref().unwrap_or(&spec.workdir),
                        reveille: &self.program,
                        token: &token,
                        resume: resume.as_ref(),
                        model: model.as_ref(),
                        speech: prompt.as_ref().map(speech),
                    },
                    &mut out,
                );
                link.begin_launch(*launch, token.clone(), session);
                let (place, lease, linger) = (place.clone(), *lease, spec.heal.tidy_after);
                (None, Some(Instruction::Spawn { invocation, place, token, lease, linger }))
            }
            Action::Say(prompt) => (Some(Input::Say(speech(prompt))), None),
            Action::Allow { request } => (Some(Input::Allow { request }), None),
            Action::Deny { request, why, stop } => {
                (Some(Input::Deny { request, why, stop: *stop }), None)
            }
            Action::Interrupt => (Some(Input::Interrupt), None),
            Action::Clear => (Some(Input::Clear), None),
            Action::Compact => (Some(Input::Compact), None),
            Action::StopBackground => (Some(Input::StopBackground), None),
            Action::Lease(lease) => (None, Some(Instruction::Lease(*lease))),
            &Action::Sweep { grace } => (
                None,
                unless_codec_does(
                    ProcessAction::Sweep,
                    Instruction::Sweep { grace },
                    link,
                    &mut out,
                ),
            ),
            Action::MeasureVitals => (
                None,
                unless_codec_does(ProcessAction::Measure, Instruction::Measure, link, &mut out),
            ),
            &Action::Retire { for_good } => (
                None,
                unless_codec_does(
                    ProcessAction::Retire { for_good },
                    Instruction::CloseInput,
                    link,
                    &mut out,
                ),
            ),
            &Action::Kill(warrant) => (
                None,
                unless_codec_does(
                    ProcessAction::Kill(warrant),
                    Instruction::Kill(warrant),
                    link,
                    &mut out,
                ),
            ),
            Action::Fingerprint { id, dir } => {
                tx.emit(Effect::Fingerprint { worker: worker.clone(), id: *id, dir: dir.clone() });
                (None, None)
            }
            Action::Errand(_) => (None, None),
        };
        if let (Some(input), Some(codec)) = (input, link.codec()) {
            codec.send(input, &mut out);
        }
        instruction.into_iter().for_each(|instruction| link.instruct(instruction));
        link.keep_output(&mut out, worker, task.map(|task| task.id), tx)
    }
}

/// An agent in a pane is not the holder's child, so its codec has the bridge see to its processes.
fn unless_codec_does(
    action: ProcessAction,
    instruction: Instruction,
    link: &mut Link,
    out: &mut Out,
) -> Option<Instruction> {
    (!link.codec()?.act_on_process(action, out)).then_some(instruction)
}

/// For a hand-over, the last of what the earlier conversation did about the task.
fn trail(store: &dyn Read, prompt: &Prompt, task: TaskId) -> Result<Vec<Line>> {
    let from = prompt.notes.iter().find_map(|note| match note {
        Note::HandOver { from, .. } => from.as_ref(),
        _ => None,
    });
    let Some(from) = from else { return Ok(Vec::new()) };
    let lines = store.transcript(from, Page::Last(TRAIL_LINES))?.into_iter().map(|(_, line)| line);
    Ok(lines.filter(|line| line.task == Some(task)).collect())
}
