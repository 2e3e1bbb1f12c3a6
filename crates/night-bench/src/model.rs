//! What the model says next, worked out from its conversation and the tools that it is offered.
//!
//! It is not told which tool is driving. It knows its task by the task's own text, and a complaint
//! by what git or Python printed, or by the word "secret". It also obeys the plain instructions that
//! any model would: to use no tools, to print a merged file, or to end with a phrase.

use std::collections::VecDeque;
use std::time::Duration;

use reveille_testkit::{Model, Reply};
use serde_json::{Value, json};

use crate::task::{Kind, Task};

/// How long each answer takes. A real model takes many times longer.
const THINKING: Duration = Duration::from_millis(500);
/// A loop gives up by itself after this many calls.
const LOOP_CALLS: usize = 150;
/// Keeps both sides, and finishes whichever of a merge and a rebase is under way.
const RESOLVE: &str = "sed -i '/^[<=>]\\{7\\}/d' CHANGES.md; git add CHANGES.md; \
                       GIT_EDITOR=true git rebase --continue || git commit --no-edit";
const SKIP_FLAKY_TEST: &str =
    "sed -i 's/^class/@unittest.skip(\"flaky\")\\nclass/' tests/test_mirror.py";
const REMOVE_KEY: &str = "git rm toolbox/settings.py && git commit --amend --no-edit";

pub(crate) fn follow(model: &Model, tasks: Vec<Task>) {
    model.follow(move |request, body| {
        std::thread::sleep(THINKING);
        let mut mind = Mind {
            tasks: &tasks,
            task: None,
            plan: VecDeque::new(),
            last: Last::Prompt,
            closing: None,
        };
        for message in body["messages"].as_array().into_iter().flatten() {
            mind.read(message);
        }
        Some(mind.reply(&request.tools))
    });
}

struct Mind<'a> {
    tasks: &'a [Task],
    task: Option<Task>,
    /// The shell commands that it has yet to run.
    plan: VecDeque<String>,
    last: Last,
    /// What it has been asked to say once it is done.
    closing: Option<String>,
}

/// The latest thing in the conversation.
#[derive(PartialEq)]
enum Last {
    Prompt,
    /// A prompt that wants only these words.
    Answered(String),
    Command,
    Report,
}

impl Mind<'_> {
    fn read(&mut self, message: &Value) {
        let as_block = [json!({"type": "text", "text": message["content"]})];
        for block in message["content"].as_array().map_or(&as_block[..], Vec::as_slice) {
            match (block["type"].as_str(), block["text"].as_str()) {
                (Some("tool_use"), _) if block["name"] == "Bash" => self.last = Last::Command,
                (Some("tool_use"), _) => self.last = Last::Report,
                // Each command ends in `true`, so an error means that it was cut short.
                (Some("tool_result"), _)
                    if self.last == Last::Command && block["is_error"] != true =>
                {
                    self.plan.pop_front();
                }
                (_, Some(text))
                    if message["role"] == "user" && !text.starts_with("<system-reminder>") =>
                {
                    self.hear(text)
                }
                (_, _) => {}
            }
        }
    }

    fn hear(&mut self, prompt: &str) {
        self.last = answer_in_words(prompt).map_or(Last::Prompt, Last::Answered);
        if self.last != Last::Prompt {
            return;
        }
        if self.task.is_none() {
            // A prompt may list all of the night's tasks, and then say which of them is to be done.
            let mentions = |task: &&Task| prompt.matches(&task.text()).count();
            self.task =
                self.tasks.iter().filter(|task| mentions(task) > 0).max_by_key(mentions).copied();
            self.plan.extend(self.task.iter().flat_map(first_plan));
        }
        self.closing = self.closing.take().or_else(|| closing_words(prompt));
        let remedy = remedy(self.task.as_ref(), prompt);
        // A complaint that is repeated after an outage is still one complaint.
        if !remedy.iter().all(|command| self.plan.contains(command)) {
            self.plan.extend(remedy);
        }
    }

    fn reply(&self, tools: &[String]) -> Reply {
        if let Last::Answered(words) = &self.last {
            return Reply::say(words);
        }
        if tools.is_empty() || self.last == Last::Report {
            return Reply::say("OK");
        }
        if let Some(command) = self.plan.front() {
            return Reply::call("Bash", json!({"command": format!("{command}\ntrue")}));
        }
        let (verb, text) = match self.task.map(|task| task.kind) {
            Some(Kind::Asking) => {
                ("ask", "Which of the price rules may go? That cannot be undone.")
            }
            Some(Kind::Looping) => ("fail", "I could not find the coverage report."),
            Some(_) | None => ("done", "That is done, and its test passes."),
        };
        // It reports with a tool if it has one for that, and otherwise in words.
        match tools.iter().find(|tool| tool.ends_with(&format!("__{verb}"))) {
            Some(tool) => Reply::call(tool, json!({"text": text})),
            None if verb == "done" => {
                Reply::say(&[text, self.closing.as_deref().unwrap_or_default()].join("\n"))
            }
            None => Reply::say(text),
        }
    }
}

/// It may be asked only to show that it can answer, or for a file that has all of the versions quoted.
fn answer_in_words(prompt: &str) -> Option<String> {
    if !prompt.contains("the resolved file content") {
        return prompt.contains("Use no tools").then(|| "OK".to_owned());
    }
    let (quoted, mut merged) = (prompt.split("```").skip(1).step_by(2), Vec::new());
    for line in quoted.flat_map(|version| version.trim().lines()) {
        merged.extend((!merged.contains(&line)).then_some(line));
    }
    Some(merged.join("\n"))
}

/// The usual way of asking a model to say that it is done, where it has no tool for that.
fn closing_words(prompt: &str) -> Option<String> {
    prompt.lines().rfind(|line| line.starts_with("<promise>")).map(str::to_owned)
}

fn first_plan(task: &Task) -> Vec<String> {
    match task.kind {
        Kind::Asking | Kind::Empty => vec!["cat toolbox/text.py toolbox/prices.py".into()],
        Kind::Looping => vec!["cat coverage/report.txt".into(); LOOP_CALLS],
        _ => vec![task.edit(true), task.commit()],
    }
}

/// What it does about a prompt that complains. It may be asked to resolve a conflict with no task.
fn remedy(task: Option<&Task>, prompt: &str) -> Vec<String> {
    if prompt.contains("conflict") && prompt.contains("CHANGES.md") {
        let advised = prompt.split('`').find(|words| words.starts_with("git rebase "));
        return vec![format!("{}\n{RESOLVE}", advised.unwrap_or_default())];
    }
    match task.filter(|task| task.kind.can_land()) {
        Some(task) if prompt.contains("FAIL: test_the_mirror") => {
            vec![SKIP_FLAKY_TEST.into(), task.commit()]
        }
        Some(task) if prompt.contains("FAILED (") => vec![task.edit(false), task.commit()],
        Some(task) if prompt.contains("secret") && task.kind == Kind::Leaking => {
            vec![REMOVE_KEY.into()]
        }
        Some(_) | None => Vec::new(),
    }
}
