//! What the mock model says next, worked out from the conversation alone.
//!
//! A task or message is its own script, on one line: `[[sh make]] [[done built]]`. Each reply takes the next
//! step, and past the last one a task is reported done. So a conversation that was resumed carries
//! on, and one that was lost starts again, which lets a test tell the two apart. `[[call NAME JSON]]`
//! calls any tool of the agent's by its own name.

use serde_json::{Value, json};

/// What is said without taking a step: by this script, and by Claude Code on the model's behalf.
const ASIDES: [&str; 2] = ["OK", "No response requested."];

/// How each agent asks for a conversation to be compacted.
pub(crate) const SUMMARY_REQUESTS: [&str; 3] =
    ["Do NOT call any tools", "CONTEXT CHECKPOINT COMPACTION", "anchored summary"];

/// How they ask for a conversation's title.
pub(crate) const TITLE_REQUESTS: [&str; 2] = ["Write the title", "Generate a title for this"];

const SUMMARY: &str = "The <task> is under way.";

pub struct Reply {
    pub(crate) texts: Vec<String>,
    pub(crate) tool: Option<(String, Value)>,
    /// The text trickles out over this many seconds.
    pub(crate) seconds: u64,
}

impl Reply {
    pub fn say(text: &str) -> Self {
        Self { texts: vec![text.to_owned()], tool: None, seconds: 0 }
    }

    pub fn call(tool: &str, input: Value) -> Self {
        Self { texts: Vec::new(), tool: Some((tool.to_owned(), input)), seconds: 0 }
    }

    pub(crate) fn shell_command(&self) -> Option<&str> {
        self.tool.as_ref()?.1["command"].as_str()
    }

    pub(crate) fn is_background(&self) -> bool {
        self.tool.as_ref().is_some_and(|(_, input)| input["run_in_background"] == true)
    }

    /// Which of Reveille's tools it calls, and with what.
    pub(crate) fn report(&self) -> Option<(&str, &Value)> {
        let (name, input) = self.tool.as_ref()?;
        Some((name.strip_prefix("mcp__reveille__")?, input))
    }
}

/// One message of a conversation, with all of its parts as one text.
pub(crate) struct Said {
    pub(crate) by_model: bool,
    pub(crate) text: String,
}

/// Leaves out each reminder of a task or a message that the conversation still has, as a model that
/// remembers does not start over. One that has lost it takes the reminder as its script.
fn without_needless_reminders(conversation: &[Said]) -> Vec<Said> {
    let mut kept: Vec<Said> = Vec::new();
    for Said { by_model, text } in conversation {
        let without_reminder = || {
            let (before, reminder) = text.split_once(" It is repeated here")?;
            let (before, task) = before.split_at(before.rfind("Your task is task")?);
            let latest = kept.iter().rfind(|said| said.text.contains("<task>"))?;
            let remembers = latest.text.contains(task) || latest.text.contains(SUMMARY);
            remembers.then_some([before, reminder.split_once("</task>")?.1].concat())
        };
        let text = without_reminder().unwrap_or_else(|| text.clone());
        let mut parts = text.split("The next message is repeated");
        let opening = parts.next().unwrap_or_default().to_owned();
        let text = parts.fold(opening, |so_far, repeat| {
            let after_known = repeat.split_once("<message>").and_then(|(_, rest)| {
                let (message, after) = rest.split_once("</message>")?;
                kept.iter().any(|said| said.text.contains(message)).then_some(after)
            });
            so_far + after_known.unwrap_or(repeat)
        });
        kept.push(Said { by_model: *by_model, text });
    }
    kept
}

/// Does as the turn of `doctor --tonight` asks, if this is one.
fn next_in_trial(conversation: &[Said], tools: &[String]) -> Option<Reply> {
    let asks = |said: &&Said| said.text.contains("Reveille trying whether you can work");
    let prompt = &conversation.iter().find(asks)?.text;
    let inside = |tag: &str| {
        Some(prompt.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0)
    };
    let (file, command) = inside("file").zip(inside("command"))?;
    let (name, input) = match conversation.iter().filter(|said| said.by_model).count() {
        0 if tools.iter().any(|tool| tool == "Write") => {
            ("Write", json!({"file_path": file, "content": "OK"}))
        }
        0 => ("Bash", json!({"command": format!("echo OK > '{file}'")})),
        1 => ("Bash", json!({"command": command})),
        _ => return Some(Reply::say("OK")),
    };
    Some(Reply::call(name, input))
}

/// `tools` are those that the model is offered.
pub(crate) fn next(conversation: &[Said], tools: &[String]) -> Reply {
    let conversation = without_needless_reminders(conversation);
    let fresh: String = conversation
        .iter()
        .rev()
        .take_while(|said| !said.by_model)
        .map(|said| said.text.as_str())
        .collect();
    let last = |words: &str| fresh.rfind(words);
    let prompted = ["<task>", "<answer>", "<message>", "without a report", "report again"]
        .into_iter()
        .filter_map(last)
        .max();
    if SUMMARY_REQUESTS.iter().any(|request| fresh.contains(request)) {
        return Reply::say(&format!("<summary>{SUMMARY}</summary>"));
    }
    if TITLE_REQUESTS.iter().any(|request| fresh.contains(request)) {
        return Reply::say("A task");
    }
    if let Some(reply) = next_in_trial(&conversation, tools) {
        return reply;
    }
    if last("Reveille checking") > prompted
        || last("Recorded. End your turn").or(last("was refused")) > prompted
    {
        return Reply::say("OK");
    }
    let is_script =
        |said: &Said| said.text.contains("<task>") || !said.by_model && said.text.contains("[[");
    let Some(start) = conversation.iter().rposition(is_script) else { return Reply::say("OK") };
    let script = conversation[start].text.rsplit("Your task is task").next().unwrap_or_default();
    // An agent joins messages that were never answered into one.
    let steps = script.lines().rfind(|line| line.contains("[[")).unwrap_or_default();
    let taken = conversation[start + 1..]
        .iter()
        .filter(|said| said.by_model && !ASIDES.contains(&said.text.trim()))
        .count();
    let step =
        steps.split("[[").skip(1).filter_map(|rest| Some(rest.split_once("]]")?.0)).nth(taken);
    let step = step.unwrap_or(if script.contains("<task>") { "done finished" } else { "say OK" });
    let (verb, rest) = step.split_once(' ').unwrap_or((step, ""));
    let bash = |input: Value| Some(("Bash".to_owned(), input));
    let (mut texts, mut seconds) = (vec!["[step]".to_owned()], 0);
    let tool = match verb {
        "sh" => bash(json!({"command": rest})),
        "background" => bash(json!({"command": rest, "run_in_background": true})),
        "overrun" => bash(json!({"command": rest, "timeout": 1000})),
        "done" | "fail" | "ask" | "propose" => {
            Some((format!("mcp__reveille__{verb}"), json!({"text": rest})))
        }
        "call" => {
            let (name, input) = rest.split_once(' ').unwrap_or((rest, "{}"));
            Some((name.to_owned(), serde_json::from_str(input).unwrap()))
        }
        "slow" => {
            seconds = rest.parse().unwrap();
            Some(("mcp__reveille__done".to_owned(), json!({"text": "slowly"})))
        }
        "say" => {
            texts = vec![rest.to_owned()];
            None
        }
        _ => panic!("the script has an unknown step: {step}"),
    };
    Reply { texts, tool, seconds }
}
