//! Queuing a plan that a person has written, and having an agent write one.

use reveille_testkit::Ran;
use serde_json::json;

use crate::*;

const PLAN: &str = "# Tonight

Notes for myself, which are no task.

1. Port the lexer
   - keep `naïve` tokens
   - [x] strings are done
2. [x] Port the parser
3. Fix the build, which prints:
   ```
   - not a task
   1. nor this
   ```

## Whenever

- [ ] Tidy the docs
- [x] Done yesterday
  - with all that is under it
";

fn down_with_a_worker() -> Sandbox {
    let fleet = sandbox();
    fleet.write("reveille.toml", SHELL);
    fleet
}

/// Each task's text, and what it comes after.
fn queued(fleet: &Sandbox) -> Vec<Value> {
    let tasks = fleet.json(&["tasks"]);
    tasks.as_array().unwrap().iter().map(|task| json!([task["text"], task["after"]])).collect()
}

#[test]
fn a_markdown_plan_is_queued_as_its_author_meant_however_it_was_saved() {
    let crlf = PLAN.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let forms: [Vec<u8>; 6] = [
        PLAN.into(),
        PLAN.trim_end().replace('\n', "\r").into(),
        crlf.into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ];
    for form in forms {
        let fleet = down_with_a_worker();
        fleet.write("plan.md", form);

        assert_eq!(fleet.ok(&["add", "--from", "plan.md"]), "1\n2\n3");

        let meant = [
            json!(["Port the lexer\n- keep `naïve` tokens\n- [x] strings are done", []]),
            json!(["Fix the build, which prints:\n```\n- not a task\n1. nor this\n```", ["1"]]),
            json!(["Tidy the docs", []]),
        ];
        assert_eq!(queued(&fleet), meant);
    }
}

#[test]
fn a_dry_run_shows_the_order_and_a_bad_entry_queues_nothing() {
    let fleet = down_with_a_worker();
    fleet.write("plan.md", PLAN);
    let shown = fleet.ok(&["add", "--from", "plan.md", "--dry-run"]);
    assert_says(
        &shown,
        &["line 9, after line 5\n    Fix the build", "3 tasks to add, and 2 ticked items"],
    );

    let list = |last: &str| {
        format!(
            "[\n{{\"text\": \"b\", \"key\": \"b\", \"after\": [\"a\"]}},\n{{\"text\": \"a\", \"key\": \"a\"{last}}}\n]"
        )
    };
    let add = |list: String, more: &[&str]| {
        Ran::of(&mut fleet.command(&[&["add", "--from", "-"], more].concat()), list.as_bytes())
    };
    for more in [&[][..], &["--dry-run"]] {
        add(list(", \"queue\": \"defualt\""), more)
            .fails(2, &["line 3", "did you mean", "Nothing was added"]);
        add(list(", \"after\": [\"b\"]"), more).fails(2, &["line 3", "cycle"]);
    }
    assert_eq!(queued(&fleet), [Value::Null; 0]);

    assert_eq!(add(list(""), &[]).ok(), "2\n1\n");
    assert_eq!(queued(&fleet), [json!(["a", []]), json!(["b", ["1"]])]);
}

#[test]
fn a_file_goes_with_a_task_as_it_was_when_the_task_was_added() {
    let fleet = down_with_a_worker();
    fleet.write("task.md", "\u{feff}Mend it.\r\n");
    fleet.write("error.log", "it broke\n");
    fleet.write("shot.png", b"\x89PNG\0\xff");

    let id = fleet.ok(&["add", "--file", "task.md", "--file", "error.log", "--file", "shot.png"]);
    fleet.sh("rm error.log shot.png");

    let task = fleet.json(&["show", &id]);
    assert_says(text(&task["text"]), &["Mend it.\n", "error.log:\n\n<file>\nit broke\n</file>"]);
    let copy = text(&task["text"]).rsplit(": ").next().unwrap();
    assert_eq!(std::fs::read(copy).unwrap(), b"\x89PNG\0\xff");
    fleet.run(&["add", "x", "--file", "shot.png"]).fails(2, &["shot.png"]);
}

/// A step of the model's script that proposes a task, whose own script is hidden from this one.
fn proposal(file: &str, command: &str, after: &[&str]) -> String {
    let text = format!("[[sh {command} > {file}]] [[done]]");
    let input = json!({"text": text, "verify": format!("test -s {file} && echo {file} >> ~/verified"), "after": after});
    let input = input.to_string().replace("[[", r"\u005b[").replace("]]", r"]\u005d");
    format!("[[call mcp__reveille__propose {input}]]")
}

#[test]
fn a_goal_becomes_tasks_that_a_person_edits_and_approves_as_one_and_they_land() {
    let fleet = with_repo(with_api_key());
    fleet.up(&format!("{CLAUDE}[queue.default]\nrepo = 'repo'\nland = 'merge'"));
    let steps = [
        "[[sh cat shared; echo scribble > notes]]".to_owned(),
        proposal("lexer", "echo tokens", &[]),
        proposal("parser", "cat lexer", &["2"]),
        proposal("docs", "echo draft", &[]),
        "[[done A lexer, a parser and docs.]]".to_owned(),
    ];

    let shown = fleet.ok(&["plan", &format!("Write a compiler. {}", steps.join(" ")), "--wait"]);

    assert!(fleet.model.heard("That is a goal to plan for"));
    assert_says(
        &shown,
        &["task 3 (proposed, after 2)", "verify: test -s parser", "reveille approve 1"],
    );
    let inbox = fleet.json(&["inbox"]);
    assert_eq!((inbox.as_array().unwrap().len(), text(&inbox[0]["subject"])), (1, "1"));
    assert_eq!(files(&fleet, "repo", "main"), "shared");

    fleet.ok(&["edit", "4", "--text", "[[sh cat parser > docs]] [[done]]", "--after", "3"]);
    fleet.ok(&["approve", "1"]);

    fleet.ok(&["wait", "2", "3", "4"]);
    assert_eq!(files(&fleet, "repo", "main"), "docs lexer parser shared");
    assert_eq!(in_repo(&fleet, "git show main:docs"), "tokens");
    assert_eq!(fleet.sh("uniq ~/verified | xargs"), "lexer parser docs");
    assert_eq!(fleet.json(&["inbox"]), json!([]));
}
