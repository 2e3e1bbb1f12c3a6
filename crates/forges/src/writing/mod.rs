//! All that Reveille writes on a forge.
//!
//! What a user, an agent or a check has written goes in a block of code. There a name notifies
//! nobody, "closes #5" closes nothing, and a command to a bot is not at the start of a line.

mod template;

use reveille_core::concern::{Concern, ConcernKind};
use reveille_core::delivery::{Check, CheckVerdict};
use reveille_core::errand::Checked;
use reveille_core::forge::{Description, Prompt, Reply, Request};
use reveille_core::text::{clip, harmless};
use reveille_core::{CommitId, TaskId, Usd};
use reveille_secrets::redact;

use self::template::Section;

const MARK: &str = "<!-- reveille ";
const TITLE_BYTES: usize = 120;
/// A body may have 65,536 characters. Five parts of this size and a template fit in that.
const PART_BYTES: usize = 8 << 10;
const WIDTH: usize = 100;
const INDENT: &str = "    ";

/// The first line of a comment of ours. It is not shown.
pub(crate) fn mark(id: u64) -> String {
    format!("{MARK}{id:016x} -->")
}

/// The token is often a person's own, so the author does not tell.
pub(crate) fn is_ours(comment: &str) -> bool {
    comment.starts_with(MARK)
}

pub(crate) fn title(task: TaskId, description: &Description) -> String {
    let first =
        description.asked.trim().lines().next().unwrap_or_default().trim_start_matches(['#', ' ']);
    let title = clip(&harmless(&redact(first)), TITLE_BYTES).into_owned();
    if title.is_empty() { format!("Task {task}") } else { title }
}

pub(crate) fn body(request: &Request, description: &Description, closes: Option<&str>) -> String {
    let Description { asked, done, checks, concerns, explanation, item, stands_on, .. } =
        description;
    let (assumed, others): (Vec<_>, Vec<_>) =
        concerns.iter().partition(|its| its.kind == ConcernKind::Assumed);
    let explanation = explanation.iter().map(|words| format!("The agent's explanation: {words}"));
    let others = Vec::from_iter(others.iter().map(ToString::to_string).chain(explanation));
    let assumed = Vec::from_iter(assumed.iter().map(|concern| concern.detail.clone()));
    let item = item
        .as_ref()
        .map(|item| format!("It is for this item in the tracker:\n\n{}", quoted(&item.id)));
    let below = stands_on
        .map(|number| format!("It is built on #{number}, and is to be merged after that."));
    let links = Vec::from_iter(
        closes.map(|issue| format!("Closes {issue}")).or(item).into_iter().chain(below),
    );
    let sections = [
        (Section::Asked, quoted(asked)),
        (Section::Done, quoted(done)),
        (Section::Checks, verdicts(checks)),
        (
            Section::Concerns,
            if others.is_empty() {
                "Reveille found none.".to_owned()
            } else {
                quoted(&others.join("\n\n"))
            },
        ),
        (Section::Assumptions, quoted(&assumed.join("\n\n"))),
        (Section::Links, links.join("\n\n")),
    ];
    let text = template::fill(
        &description.template,
        sections.into_iter().filter(|(_, text)| !text.is_empty()),
    );
    format!("{text}\n\n---\n\n{}\n", footer(request, description))
}

fn footer(request: &Request, Description { cost, model, .. }: &Description) -> String {
    let model = model
        .as_ref()
        .map_or(String::new(), |model| format!(" on `{}`", model.as_str().replace('`', "")));
    let cost = if *cost > Usd::ZERO {
        format!("It cost {cost}.")
    } else {
        "Its agent reports no cost.".to_owned()
    };
    format!(
        "An agent did this{model} as task {} of Reveille, up to commit {}. {cost} The agent is given failed checks, and the \
         comments of people who may write to this repository. Commits that you push to this branch are kept.",
        request.task, request.pushed
    )
}

/// The last run of each command on the work.
fn verdicts(checks: &[Check]) -> String {
    let mut lines: Vec<(&str, String)> = Vec::new();
    for check in
        checks.iter().filter(|check| matches!(check.of, Checked::Work | Checked::Candidate))
    {
        let verdict = match check.verdict {
            CheckVerdict::Pass if check.flaky => "passed on a rerun",
            CheckVerdict::Pass => "passed",
            CheckVerdict::Fail => "failed",
        };
        lines.retain(|(command, _)| *command != check.command);
        lines.push((
            &check.command,
            format!("{verdict} in {:.1} s: {}", check.took.as_secs_f64(), check.command),
        ));
    }
    match lines.is_empty() {
        true => "Reveille ran no check for this task.".to_owned(),
        false => quoted(&Vec::from_iter(lines.into_iter().map(|(_, line)| line)).join("\n")),
    }
}

pub(crate) fn reply(
    Reply { prompt: Prompt { failed, remarks }, answer, commit, is_new_commit, concerns, .. }: &Reply,
) -> String {
    let is_plain = |url: &&String| {
        url.starts_with("http") && !url.contains(|c: char| c.is_whitespace() || "<>()".contains(c))
    };
    let links = Vec::from_iter(
        remarks
            .iter()
            .filter(is_plain)
            .zip(1..)
            .map(|(url, n): (_, usize)| format!("[{n}]({url})")),
    );
    let lead = match (links.is_empty(), failed.is_empty()) {
        (false, _) => format!("In answer to the remarks above ({})", links.join(", ")),
        (true, false) => "In answer".to_owned(),
        (true, true) => "What has changed".to_owned(),
    };
    let mut parts = Vec::new();
    parts.extend(
        (!failed.is_empty())
            .then(|| format!("These checks failed:\n\n{}", quoted(&failed.join("\n")))),
    );
    parts.extend((!answer.trim().is_empty()).then(|| format!("{lead}:\n\n{}", quoted(answer))));
    parts.push(match is_new_commit {
        true => {
            format!("The work is now at {commit}, and has been through Reveille's checks again.")
        }
        false => "It made no new commit.".to_owned(),
    });
    let concerns = Vec::from_iter(concerns.iter().map(Concern::to_string));
    parts.extend(
        (!concerns.is_empty()).then(|| format!("Concerns:\n\n{}", quoted(&concerns.join("\n\n")))),
    );
    parts.join("\n\n")
}

/// It gives no reason, as that may quote what its owner would not publish.
pub(crate) fn stopped(task: TaskId) -> String {
    format!(
        "The agent has stopped work on this, and task {task} waits for the person who runs Reveille. Until then, comments get no answer."
    )
}

pub(crate) fn farewell(task: TaskId) -> String {
    format!(
        "A person has cancelled or rejected task {task} in Reveille, so this is closed. Its branch is kept."
    )
}

pub(crate) fn merged_in_git(commit: &CommitId) -> String {
    format!(
        "The base has had all of this since {commit}, though that was not recorded here as its merge. So this is closed, and its task is done."
    )
}

/// Someone else's text, as a block of code that nothing in it can end. Empty if the text is.
fn quoted(text: &str) -> String {
    let text = harmless(&redact(text.trim_matches('\n').trim_end()));
    let options = textwrap::Options::new(WIDTH)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let block = textwrap::indent(&textwrap::fill(&text, options), INDENT);
    match block.len() > PART_BYTES {
        true => format!(
            "{}\n\nThe rest was cut. `reveille show` has all of it.",
            block[..block.floor_char_boundary(PART_BYTES)].trim_end()
        ),
        false => block,
    }
}

#[cfg(test)]
mod tests;
