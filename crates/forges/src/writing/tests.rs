use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use reveille_core::Timestamp;

use super::*;

fn body_of(description: &Description) -> String {
    let (seen, earlier, start, heard, change) = Default::default();
    let (task, added_at, branch, pushed) =
        (TaskId(7), Timestamp::default(), String::new(), "c0ffee".into());
    let request = Request {
        task,
        added_at,
        branch,
        seen,
        earlier,
        pushed,
        start,
        heard,
        awaits_ci: false,
        change,
    };
    body(&request, description, Some("acme/app#3"))
}

/// What a forge would search for names and for issues to close.
fn outside_code(markdown: &str) -> String {
    let (mut text, mut is_code) = (String::new(), false);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) if !is_code => {
                text += &words
            }
            _ => {}
        }
    }
    text
}

#[test]
fn nothing_that_others_wrote_can_notify_close_or_command_and_a_secret_is_left_out() {
    let key = format!("ghp_{}", "aB3dE5fG7hJ9kL2mN4pQ6rS8tU1vW0xYzC9b");
    let hostile = format!(
        "@team closes #5\n```\n\n/merge\r@team <img src=x> {key}\n\n- @team\n\n{}@team",
        "word ".repeat(9000)
    );
    let concerns = [ConcernKind::Flaky, ConcernKind::Assumed]
        .map(|kind| Concern { kind, detail: hostile.clone() })
        .to_vec();
    let (asked, done, template) =
        (hostile.clone(), hostile.clone(), "- [ ] A list\n\n## Summary\n- item\n".to_owned());
    let description =
        Description { asked, done, template, concerns: concerns.clone(), ..Description::default() };
    let prompt = Prompt { failed: vec![hostile.clone()], remarks: vec!["http://a/) @team".into()] };
    let answer = Reply {
        id: 1,
        prompt,
        answer: hostile,
        commit: "c0ffee".into(),
        is_new_commit: true,
        concerns,
    };

    for text in [body_of(&description), reply(&answer)] {
        let live = outside_code(&text);
        assert!(
            ["@team", "#5", "<img"].iter().all(|part| text.contains(part) && !live.contains(part)),
            "{live}"
        );
        assert!(!text.contains("\n/merge") && !text.contains(&key) && text.len() < 65_536);
        assert!(live.contains("The rest was cut"), "{live}");
    }
    assert!(outside_code(&body_of(&description)).contains("Closes acme/app#3"));
}

#[test]
fn a_template_keeps_its_own_text_and_gets_each_part_under_the_heading_that_fits() {
    let template = "\u{feff}---\nname: Change\n---\n<!--\n## Summary in a comment\n-->\n## Type of change\n- [ ] Fix\n\n## Description\n\
                    <!-- Say what. -->\n\nHow was it tested?\n---\n\n## Related issues\n## Checklist\n- [ ] Docs\n";
    let description = |template: String| Description {
        asked: "# Do it".into(),
        done: "Did it".into(),
        template,
        ..Description::default()
    };

    let text = body_of(&description(template.replace('\n', "\r\n")));

    let expected = "## What was asked\n\n    # Do it\n\n## Concerns\n\nReveille found none.\n\n<!--\n## Summary in a comment\n-->\n\
                    ## Type of change\n- [ ] Fix\n\n## Description\n\n**What was done**\n\n    Did it\n\n<!-- Say what. -->\n\n\
                    How was it tested?\n---\n\n**Checks**\n\nReveille ran no check for this task.\n\n## Related issues\n\n\
                    **Related**\n\nCloses acme/app#3\n\n## Checklist\n- [ ] Docs\n\n---\n\nAn agent did this as task 7";
    assert!(text.starts_with(expected), "{text}");
    assert_eq!(title(TaskId(7), &description(String::new())), "Do it");
}
