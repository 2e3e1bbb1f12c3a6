//! What the mock model says next, worked out from the conversation alone.
//!
//! A task or message is its own script, on one line: `[[sh make]] [[done built]]`. Each reply takes the next
//! step, and past the last one a task is reported done. So a conversation that was resumed carries
//! on, and one that was lost starts again, which lets a test tell the two apart.

use serde_json::{Value, json};

/// What is said without taking a step: by this script, and by Claude Code on the model's behalf.
const ASIDES: [&str; 2] = ["OK", "No response requested."];

/// How each agent asks for a conversation to be compacted.
pub(crate) const SUMMARY_REQUESTS: [&str; 3] =
    ["Do NOT call any tools", "CONTEXT CHECKPOINT COMPACTION", "anchored summary"];

pub(crate) struct Reply {
    pub(crate) texts: Vec<String>,
    pub(crate) tool: Option<(String, Value)>,
    /// The text trickles out over this many seconds.
    pub(crate) seconds: u64,
}

impl Reply {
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

pub(crate) fn next(conversation: &[Said]) -> Reply {
    let say = |text: &str| Reply { texts: vec![text.to_owned()], tool: None, seconds: 0 };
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
        return say("<summary>The <task> is under way.</summary>");
    }
    if fresh.contains("Write the title") {
        return say("A task");
    }
    if last("Reveille checking") > prompted
        || last("Recorded. End your turn").or(last("was refused")) > prompted
    {
        return say("OK");
    }
    let is_script =
        |said: &Said| said.text.contains("<task>") || !said.by_model && said.text.contains("[[");
    let Some(start) = conversation.iter().rposition(is_script) else { return say("OK") };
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
