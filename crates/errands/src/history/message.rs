//! The messages of the commits that Reveille makes. They are bytes, as a commit may have any encoding.

use reveille_core::TaskId;
use reveille_core::errand::Brief;
use reveille_core::text::{clip, counted, quote};

use crate::git::Commit;

const SUBJECT_BYTES: usize = 72;
const TRAILER: &str = "Reveille-Task:";

/// For what an agent has left uncommitted.
pub(crate) fn for_task(task: TaskId, brief: &Brief) -> String {
    // A rebase that stops at this commit would take a Markdown heading for a comment, and drop it.
    let title = brief.title.trim_start_matches(['#', ' ']).replace('\0', " ");
    let title = Some(title).filter(|title| !title.trim().is_empty());
    let title = title.unwrap_or_else(|| format!("Task {task}"));
    let message = format!("{}\n\n{}", clip(&title, SUBJECT_BYTES), quote(&brief.result));
    format!("{}\n", message.replace('\0', " ").trim_end())
}

/// In git's own form, which hooks and changelog tools know. `commits` are oldest first.
pub(crate) fn for_revert(commits: &[Commit]) -> String {
    let first = commits.first().map(Commit::subject).unwrap_or_default();
    let more = match commits.len() {
        0 | 1 => String::new(),
        count => format!(" and {}", counted(count - 1, "more commit")),
    };
    let lines = commits.iter().rev().map(|commit| format!("This reverts commit {}.\n", commit.id));
    format!("Revert \"{first}\"{more}\n\n{}", String::from_iter(lines))
}

/// For one commit that stands for several. That of a merge says nothing about the work.
pub(crate) fn combined(commits: &[Commit]) -> Vec<u8> {
    let has_others = commits.iter().any(|commit| commit.parents.len() < 2);
    let telling = commits.iter().filter(|commit| commit.parents.len() < 2 || !has_others);
    let mut messages: Vec<&[u8]> = telling.map(|commit| commit.message.trim_ascii()).collect();
    messages.dedup();
    [messages.join(&b"\n\n"[..]), b"\n".to_vec()].concat()
}

/// The message with a trailer that names this task, and no other.
pub(crate) fn with_trailer(message: &[u8], task: TaskId) -> Vec<u8> {
    let lines = message.trim_ascii().split(|byte| *byte == b'\n').enumerate();
    let kept = lines.filter(|(index, line)| *index == 0 || !line.starts_with(TRAILER.as_bytes()));
    let mut text = kept.map(|(_, line)| line).collect::<Vec<_>>().join(&b'\n');
    text.truncate(text.trim_ascii_end().len());
    if text.is_empty() {
        text = format!("Task {task}").into();
    }
    let last_paragraph =
        text.windows(2).rposition(|pair| pair == b"\n\n").map(|at| &text[at + 2..]);
    let ends_in_trailers =
        last_paragraph.is_some_and(|last| last.split(|byte| *byte == b'\n').all(is_trailer));
    let gap = if ends_in_trailers { "\n" } else { "\n\n" };
    [text, format!("{gap}{TRAILER} {task}\n").into()].concat()
}

fn is_trailer(line: &[u8]) -> bool {
    let key = line.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'-').count();
    key > 0 && line[key..].starts_with(b": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heading_does_not_become_a_subject_that_git_takes_for_a_comment() {
        let message =
            |title: &str| for_task(TaskId(7), &Brief { title: title.into(), ..Brief::default() });
        assert_eq!([message("## Fix #12"), message("#")], ["Fix #12\n", "Task 7\n"]);
    }

    #[test]
    fn the_trailer_is_added_once_and_joins_any_others() {
        for (message, expected) in [
            ("fix: a bug\n", "fix: a bug\n\nReveille-Task: 7\n"),
            ("One\n\nWhy.\n", "One\n\nWhy.\n\nReveille-Task: 7\n"),
            ("One\n\nAcked-by: A\n", "One\n\nAcked-by: A\nReveille-Task: 7\n"),
            ("One\n\nReveille-Task: 3\nReveille-Task: 7\n", "One\n\nReveille-Task: 7\n"),
            ("", "Task 7\n\nReveille-Task: 7\n"),
        ] {
            assert_eq!(with_trailer(message.as_bytes(), TaskId(7)), expected.as_bytes());
        }
    }
}
