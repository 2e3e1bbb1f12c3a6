//! A plain command, run once for each task: text on stdin, result on stdout, verdict in its status.

use reveille_core::Observation;
use reveille_core::limits::RESULT_BYTES;
use reveille_core::observation::{Exit, NO_SANDBOX, Outcome, had_no_sandbox};
use reveille_core::task::Note;
use reveille_core::text::clip;
use reveille_core::transcript::Speaker;
use serde::{Deserialize, Serialize};

use crate::{Codec, Input, Invocation, Launch, Out, Profile, Session, Speech, Tail, prompt};

pub(crate) const PROFILE: Profile =
    Profile { one_shot: true, ..Profile::new("command", |_| Session::Command(Command::default())) };

/// Linux refuses to start a program with a variable longer than 128 KiB.
const VARIABLE_BYTES: usize = 120 * 1024;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Command {
    stdout: String,
    /// How much of stdout did not fit in the result.
    dropped: u64,
    stderr: Tail,
}

impl Codec for Command {
    fn launch(&mut self, launch: &Launch, out: &mut Out) -> Invocation {
        let mut env = vec![("REVEILLE_INSTRUCTIONS", launch.spec.instructions.clone())];
        if let Some(Speech { prompt, task, .. }) = launch.speech {
            if let Some((task, text)) = task {
                env.push(("REVEILLE_TASK", task.id.to_string()));
                env.push(("REVEILLE_QUEUE", task.terms.queue.short().to_string()));
                env.push(("REVEILLE_ATTEMPT", task.attempts.to_string()));
                out.written.push_str(text);
                out.show(Speaker::Prompt, text);
            }
            let answer = prompt.notes.iter().rev().find_map(|note| {
                if let Note::Answer(text) | Note::Correction { answer: text, .. } = note {
                    Some(text)
                } else {
                    None
                }
            });
            let mut notes: Vec<String> = prompt.notes.iter().map(prompt::note).collect();
            if let Some((task, _)) = task {
                notes.extend(task.terms.is_plan.then(|| prompt::PLANNING.to_owned()));
                notes.extend(prompt::follow_up(task, prompt));
            }
            let for_task = prompt.notes.iter().filter_map(|note| {
                if let Note::Message { from, text } = note { Some((from, text)) } else { None }
            });
            let for_worker = prompt.messages.iter().map(|message| (&message.from, &message.text));
            let messages: Vec<String> =
                for_task.chain(for_worker).map(|(from, text)| format!("{from}: {text}")).collect();
            env.extend(launch.model.map(|model| ("REVEILLE_MODEL", model.to_string())));
            env.push(("REVEILLE_ANSWER", answer.cloned().unwrap_or_default()));
            env.push(("REVEILLE_NOTES", notes.join("\n\n")));
            env.push(("REVEILLE_MESSAGES", messages.join("\n")));
        }
        out.close_input = true;
        let fit = |(name, value): (&str, String)| {
            (name.to_owned(), clip(&value.replace('\0', " "), VARIABLE_BYTES).into_owned())
        };
        Invocation { args: Vec::new(), env: env.into_iter().map(fit).collect() }
    }

    /// A command has had all of its input by the time that it starts.
    fn send(&mut self, _input: Input, _out: &mut Out) {}

    /// From here on it may have had effects, just as a model may once it has answered.
    fn started(&mut self, pid: u32, out: &mut Out) {
        out.observe(Observation::Started { pid });
        out.observe(Observation::Replied);
    }

    fn stdout(&mut self, line: &str, out: &mut Out) {
        let room =
            if self.dropped > 0 { 0 } else { RESULT_BYTES.saturating_sub(self.stdout.len()) };
        let (kept, dropped) = line.split_at(line.floor_char_boundary(room));
        self.stdout.push_str(kept);
        self.dropped += dropped.len() as u64;
        out.show(Speaker::Agent, line);
        out.observe(Observation::Activity);
    }

    fn stderr(&mut self, text: &str, out: &mut Out) {
        self.stderr.push(text);
        out.show(Speaker::System, text);
    }

    fn exited(&mut self, exit: Exit, out: &mut Out) {
        let mut result = std::mem::take(&mut self.stdout);
        if self.dropped > 0 {
            result.push_str(&format!("\n[{} more bytes of output were not kept]\n", self.dropped));
        }
        if self.stderr.text().is_empty() {
            self.stderr.push(&result);
        }
        let last_words = self.stderr.text().to_owned();
        let exit = match exit {
            Exit::Code(code) if had_no_sandbox(Some(code), &last_words) => {
                Exit::NotStarted(NO_SANDBOX.to_owned())
            }
            exit => exit,
        };
        let outcome = match exit {
            Exit::Code(0) => Some(Outcome::Completed { last_words: result }),
            Exit::Code(_) if last_words.is_empty() => {
                Some(Outcome::Failed { reason: format!("the command {exit}") })
            }
            Exit::Code(_) => {
                Some(Outcome::Failed { reason: format!("the command {exit}: {last_words}") })
            }
            Exit::Signal(_) | Exit::Lost | Exit::NotStarted(_) | Exit::Left(_) => None,
        };
        out.observations
            .extend(outcome.map(|outcome| Observation::TurnEnded { outcome, more: false }));
        out.observe(Observation::Exited { exit, last_words });
    }
}
