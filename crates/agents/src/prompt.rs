//! What Reveille says to a model around a task's text.
//!
//! A message always opens with words of ours. An agent runs text that begins with `/` as a command,
//! and a user's text must stay text.

use reveille_core::Task;
use reveille_core::WorkerName;
use reveille_core::action::Prompt;
use reveille_core::concern::ConcernKind;
use reveille_core::errand::Feedback;
use reveille_core::settings::{Finish, WorkerSpec};
use reveille_core::task::Assumption;
use reveille_core::task::{Note, Recap};
use reveille_core::text::clip;
use reveille_core::transcript::{Line, Speaker};
use reveille_core::worker::Message;

use crate::Speech;

/// The least that shows whether a turn can run.
pub const PROBE: &str =
    "This is Reveille checking that a turn can run. Use no tools, and reply with: OK";

/// How a prompt begins if it states the task.
const TASK_OPENING: &str = "Your task is task ";
const REMINDER: &str = " It is repeated here in case this conversation has lost it. If you have already begun, \
                        do not start over: check what is done, and carry on from there.";
const REPEATED_MESSAGE: &str = "The next message is repeated in case this conversation has lost it. Do not do \
                                again what you have already done about it.\n";
const REMOVING_A_SECRET: &str = " A secret must be taken out of every commit that has it, so rewrite those \
                                 commits, and do not repeat it in anything that you say.";

const WRITING_TO_OTHERS: &str = "`reveille tell WORKER TEXT` sends another worker a message, and `reveille post TEXT` \
    writes to the shared log.";
const IN_A_SANDBOX: &str = "You are in a sandbox: you can write only to your working directory and $TMPDIR, and the \
    user's credentials are hidden. Do not try to get round that. If it stops your work, `ask`.";
/// When to go on with a choice, and when to stop.
const ASSUMING: &str = "\
A question stops the task until a person is back, which may be hours. So if it has a sensible default, and the work \
could be changed afterwards, give that default as `assume` (`reveille ask --assume CHOICE QUESTION`) and carry on. \
A person confirms or corrects it later. Never assume for something that cannot be undone, such as deleting data, \
spending money, sending a message or deploying: ask with no `assume`, and end your turn.";

pub(crate) const PLANNING: &str = "\
That is a goal to plan for, and not to carry out. Read the repository, and change nothing. Split the goal into \
tasks that can each be finished and landed alone, by an agent that has nothing but the repository and that task's \
text. File each with the reveille `propose` tool, or with `reveille propose TEXT --verify COMMAND --after ID`, \
which gives you its id. Give each a `verify`: a shell command that fails now, and passes once that task is done. \
Give it an `after` only for the tasks whose work it needs, so that the rest can run at once. Then report `done`, \
with the plan's outline. A person will approve the tasks as one.";

const REPLANNING: &str = " The tasks that you propose now replace all those of the earlier plan that have not \
been approved, so propose again any that should stay.";

/// The least that shows whether an agent may write a file and run a command unasked.
pub fn trial(file: &str, command: &str) -> String {
    format!(
        "This is Reveille trying whether you can work here with nobody watching. Do these two things, with one tool \
         call each. If one is refused, do not look for another way, and go on to the next. Then reply with: OK\n\n\
         With your tool for writing files, create this file, with the text OK:\n<file>{file}</file>\n\n\
         Run this shell command:\n<command>{command}</command>"
    )
}

/// Whether a prompt states the task. An agent that is only told its role is told it again then,
/// since it may have compacted its conversation unasked.
pub fn states_task(prompt: &str) -> bool {
    prompt.starts_with(TASK_OPENING)
}

/// The standing role, which the agent keeps through clears, compactions and relaunches.
pub(crate) fn role(worker: &WorkerName, spec: &WorkerSpec) -> String {
    let duty = match (spec.is_resident(), spec.finish) {
        (true, _) => {
            "If you need a decision from a person, call the reveille `ask` tool and end your turn."
        }
        (false, Finish::Report) => {
            "You are given one task at a time. End each by calling one of the reveille tools, and then end your turn: \
             `done` with a summary of the result, `fail` if you cannot do it, or `ask` if only a person can decide \
             something. A question in a plain reply reaches nobody. Do not look for other work."
        }
        (false, Finish::Turn) => {
            "You are given one task at a time, and your final reply is its result. If you cannot do it, call the \
             reveille `fail` tool; if only a person can decide something, call `ask`. Do not look for other work."
        }
    };
    let assuming = if spec.is_resident() { "" } else { ASSUMING };
    let reach = if spec.is_sandboxed { IN_A_SANDBOX } else { WRITING_TO_OTHERS };
    let role = format!(
        "You are {worker}, a worker in a fleet that Reveille runs. Nobody is watching this conversation. {duty} \
         {reach} If you come across other work that is worth doing, do not do it: `propose` it, and a person will decide. {assuming}\n\n{}",
        spec.instructions
    );
    role.trim_end().to_owned()
}

pub(crate) fn render(Speech { prompt, task, trail }: Speech) -> String {
    let mut parts = Vec::new();
    if let Some((task, text)) = task.filter(|_| prompt.brief || prompt.reminder) {
        let reminder = if prompt.brief { "" } else { REMINDER };
        parts.push(format!("{TASK_OPENING}{}.{reminder}\n\n<task>\n{text}\n</task>", task.id));
        parts.extend(task.work.as_ref().filter(|_| !task.only_reads()).map(|work| {
            let branch = work.site.branch.name();
            format!("You are on branch {branch} in a clone of your own. Commit there. Do not switch branches or push: Reveille lands your work.")
        }));
        parts.extend(task.terms.verify.as_ref().map(|command| {
            format!("The task is done only if this command passes. Do not change what it runs.\n\n<verify>\n{command}\n</verify>")
        }));
        parts.extend(task.terms.is_plan.then(|| PLANNING.to_owned()));
        parts.extend(follow_up(task, prompt));
    }
    parts.extend(prompt.notes.iter().map(note));
    parts.extend(prompt.loop_seen.as_deref().map(loop_warning));
    parts.extend(steps_so_far(trail));
    parts.extend(prompt.messages.iter().map(message));
    if parts.is_empty() {
        parts.push("Carry on with your task from where you stopped.".to_owned());
    }
    parts.join("\n\n")
}

/// What a follow-up is told of the task that it follows.
pub(crate) fn follow_up(task: &Task, prompt: &Prompt) -> Option<String> {
    let earlier = task.follow_up.as_ref()?.of();
    let work =
        if task.terms.is_plan { REPLANNING } else { " That work is already in your directory." };
    let Some(Recap { text, result, diff, .. }) = &prompt.recap else {
        return Some(format!("This follows up task {earlier}, which you did above.{work}"));
    };
    let material = [("earlier-task", text), ("earlier-result", result), ("earlier-diff", diff)];
    let tagged = material.iter().filter_map(|(tag, content)| tagged(tag, content));
    let opening =
        format!("This follows up task {earlier}, whose conversation you do not have.{work}");
    Some(Vec::from_iter([opening].into_iter().chain(tagged)).join("\n\n"))
}

/// Someone else's words, which must not be able to speak from outside their tag. `None` if there are none.
pub(crate) fn tagged(tag: &str, content: &str) -> Option<String> {
    let content = content.trim_end().replace(&format!("</{tag}>"), &format!("<\\/{tag}>"));
    (!content.is_empty()).then(|| format!("<{tag}>\n{content}\n</{tag}>"))
}

fn loop_warning(calls: &str) -> String {
    format!(
        "Reveille has noticed that you are in a loop. You keep making these tool calls, with the same results and \
         no change to your workspace:\n\n<calls>\n{calls}\n</calls>\n\nTry something different. If you are \
         waiting for something, put a `sleep` of some seconds in the command. If you are stuck, call the reveille \
         `ask` tool. If you go on like this, you will be stopped."
    )
}

/// Short enough for a conversation that is fresh because the last one overflowed.
fn steps_so_far(trail: &[Line]) -> Option<String> {
    const STEPS: usize = 20;
    const STEP_BYTES: usize = 300;
    let own = trail.iter().filter(|line| matches!(line.speaker, Speaker::Agent | Speaker::Tool));
    let steps: Vec<String> =
        own.map(|line| format!("{}: {}", line.speaker, clip(&line.text, STEP_BYTES))).collect();
    let last = steps[steps.len().saturating_sub(STEPS)..].join("\n");
    (!last.is_empty())
        .then(|| format!("The last that was said and done there:\n\n<earlier>\n{last}\n</earlier>"))
}

pub(crate) fn message(Message { from, text, is_repeat }: &Message) -> String {
    let caution = if *is_repeat { REPEATED_MESSAGE } else { "" };
    format!("{caution}A message from {from}:\n\n<message>\n{text}\n</message>")
}

pub(crate) fn note(note: &Note) -> String {
    let place = |workdir: &Option<String>| {
        workdir.as_ref().map_or(String::new(), |dir| format!(" in {dir}"))
    };
    match note {
        Note::Retry { reason, workdir } => format!(
            "This is a retry. The earlier attempt may have left changes{}, so look before you repeat anything. \
             It ended like this:\n{reason}",
            place(workdir)
        ),
        Note::HandOver { last_words, workdir, from: _ } => format!(
            "Hand-over: this task was begun in a conversation that cannot go on. Its changes so far are still{}; \
             look before you repeat anything.{}",
            Some(place(workdir)).filter(|place| !place.is_empty()).unwrap_or(" there".to_owned()),
            if last_words.is_empty() { String::new() } else { format!(" Its last words were:\n{last_words}") }
        ),
        Note::Interrupted { by } => format!(
            "Your last turn was cut short: {by}. Anything that you were running may have been stopped part-way. \
             Check where things stand, and continue."
        ),
        Note::Nudge => "Your turn ended without a report, so the task is still open. If there is more to do, do it. \
                        Then call the reveille `done`, `fail` or `ask` tool."
            .to_owned(),
        Note::Answer(answer) => format!("A person answered:\n\n<answer>\n{answer}\n</answer>\n\nContinue the task."),
        Note::Message { from, text } => message(&Message::new(from, text)),
        Note::Correction { assumptions, answer } => {
            let line = |Assumption { question, choice }: &Assumption| format!("You asked: {question}\nYou assumed: {choice}");
            let assumed = tagged("assumed", &Vec::from_iter(assumptions.iter().map(line)).join("\n\n"));
            format!(
                "A person has answered what you assumed. Change your work wherever it does not fit their answer. \
                 An assumption that they say nothing of stands. When the task is finished, report again.\n\n{}\n\n<answer>\n{answer}\n</answer>",
                assumed.unwrap_or_default()
            )
        }
        Note::Approved(call) => {
            format!("A person has approved the tool call that was declined. Make it again, exactly, and continue:\n{call}")
        }
        Note::Rejected { call, why } => {
            format!("A person has rejected this tool call, so continue without it:\n{call}\n{why}").trim_end().to_owned()
        }
        Note::Caveat(caveat) => caveat.clone(),
        Note::Feedback(why) => feedback(why),
        Note::SameFailure => "It failed in the same way before the last fix, so that fix changed nothing. Find the \
                              cause before you change more, and try something different. If you are stuck, call the \
                              reveille `ask` tool."
            .to_owned(),
        Note::Continue => "Continue with your standing instructions. If there is nothing to do, say so.".to_owned(),
        Note::Probe => PROBE.to_owned(),
    }
}

fn feedback(feedback: &Feedback) -> String {
    let quoted = |words: &str| format!("\n\n<output>\n{words}\n</output>");
    match feedback {
        Feedback::CheckFailed(output) => format!(
            "Your work failed its check, so the task is still open. Mend it, and report again.{}",
            quoted(output)
        ),
        Feedback::RedBase(output) => format!(
            "Your work failed its check, and the base fails it too, without your work. If mending that is part \
             of your task, mend it. If not, change nothing for it, and your work will wait for the base. Either \
             way, report again.{}",
            quoted(output)
        ),
        Feedback::Conflict { onto, start, files } => {
            let target = start.as_ref().map_or(onto.to_string(), |start| format!("--onto {onto} {start}"));
            format!(
                "The work that yours goes on top of has changed, and yours conflicts with it in: {files}\nRun `git rebase {target}`, resolve \
                 the conflicts so that both that work as it now is and your own changes are kept, finish the rebase, and report again."
            )
        }
        Feedback::MergeConflict { with, files } => format!(
            "Your work conflicts with other people's in: {files}\nIt is on a pull request, so do not rebase it. Run `git merge {with}`, \
             resolve the conflicts so that both their changes and your own are kept, commit the merge, and report again."
        ),
        Feedback::PullRequest { failures, remarks } => crate::pull_request::feedback(failures, remarks),
        Feedback::CommitRefused(words) => format!(
            "Your work cannot be committed as it is, so the task is still open. Put that right without \
             bypassing any hook, commit the work, and report again.{}",
            quoted(words)
        ),
        Feedback::PushRefused(words) => format!(
            "The push of your work was refused, so the task is still open. Change your commits so that they \
             are accepted, rewriting them if need be, and report again. Do not push.{}",
            quoted(words)
        ),
        Feedback::WorkLost => "Your workspace or its commits were deleted, and it has been made again from what was \
                               left. Look at what is there, do again what is missing, and report again."
            .to_owned(),
        Feedback::ChangesRequested(changes) => format!(
            "A person has reviewed your work, and wants changes. Make them, and report again.\n\n<answer>\n{changes}\n</answer>"
        ),
        Feedback::Concerns(concerns) => {
            let lines: Vec<String> = concerns.iter().map(ToString::to_string).collect();
            let has_secret = concerns.iter().any(|concern| concern.kind == ConcernKind::Secret);
            format!(
                "Your work would be held for a person, because of the concerns below. You have one chance to mend \
                 them.{} If one is as it should be, leave it, and say why in your summary, which that person will \
                 read. Then report again.{}",
                if has_secret { REMOVING_A_SECRET } else { "" },
                quoted(&lines.join("\n\n"))
            )
        }
        Feedback::Objection(objection) => format!(
            "Another agent has reviewed your work, and objects. Mend what it has found. Where it is wrong, say why \
             in your summary, which its next review will see. Then report again.\n\n<objection>\n{objection}\n</objection>"
        ),
    }
}

pub(crate) fn tools_as_commands(reveille: &str) -> String {
    format!(
        "The reveille tools are shell commands here: {reveille} done \"summary\", and likewise fail, ask and propose."
    )
}
