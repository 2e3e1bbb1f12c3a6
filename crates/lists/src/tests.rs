use super::*;

/// Each task's text, with the positions of the entries that it comes after.
#[track_caller]
fn read(text: &str) -> Vec<(String, Vec<usize>)> {
    let entries = parse(text).unwrap().entries.into_iter();
    entries.map(|Entry { task, .. }| (task.text, task.after_entries)).collect()
}

#[track_caller]
fn texts(text: &str) -> Vec<String> {
    read(text).into_iter().map(|(text, _)| text).collect()
}

#[track_caller]
fn order(text: &str) -> Vec<Vec<usize>> {
    read(text).into_iter().map(|(_, after)| after).collect()
}

#[test]
fn an_item_keeps_what_is_indented_under_it_however_far() {
    for indent in ["  ", "   ", "    ", "\t", "\u{a0}\u{a0}"] {
        for marker in ["-", "*", "1.", "10)", "•"] {
            let plan = format!(
                "{marker} Port it\n{indent}- [x] lexer\n{indent}  deep\n\n{indent}Why.\n{marker} Next\n"
            );
            assert_eq!(texts(&plan), ["Port it\n- [x] lexer\n  deep\n\nWhy.", "Next"], "{plan:?}");
        }
    }
}

#[test]
fn what_is_ticked_is_left_out_with_all_that_is_under_it() {
    let plan = "- [x] a\n  - [ ] under\n- [X] b\n- ~~c~~\n- ✅ d\n- [ ] e\n- [x](link) f\n- ~~g~~ to ~~h~~\n";
    assert_eq!(texts(plan), ["e", "[x](link) f", "~~g~~ to ~~h~~"]);
    assert_eq!(parse(plan).unwrap().ticked, 4);
    assert_eq!(texts("- [x] all done\n"), [""; 0]);
}

#[test]
fn code_is_never_taken_for_tasks_and_stays_as_it_was_written() {
    let indented = "1. Fix:\n   ```make\n   all:\n   \t- rm x\n\n   1. no\n   ```\n2. b\n";
    assert_eq!(texts(indented), ["Fix:\n```make\nall:\n\t- rm x\n\n1. no\n```", "b"]);
    let pasted = "- a\n  ```diff\n- old\n+ new\n  ```\n- b\n";
    assert_eq!(texts(pasted), ["a\n```diff\n- old\n+ new\n```", "b"]);
    let introduced = "- It prints:\n\n~~~\n  - x\n~~~\n\n- b\n\n```\n- not a task\n```\n";
    assert_eq!(texts(introduced), ["It prints:\n\n~~~\n  - x\n~~~", "b"]);
    assert_eq!(texts("````\n```\n- no\n```\n````\n- a ```x``` b\n"), ["a ```x``` b"]);
    assert_eq!(texts("Run:\n\n    - not a task\n\n- a\n"), ["a"]);
}

#[test]
fn headings_prose_comments_and_front_matter_are_no_tasks() {
    let plan = "---\ntags:\n- no\n---\n[![badge](x)](y)\n# Tonight\n\nSome words.\n- a\nwraps\n* * *\n\
        <!-- \n- no\n-->\n> - no\n\n- b\n**Later**\n- c\nAnd then:\n- d\n## End\nBye.\n";
    assert_eq!(texts(plan), ["a\nwraps", "b", "c", "d"]);
    assert_eq!(texts("---\n- a\n---\n- b\n"), ["a", "b"]);
    assert_eq!(texts("Tonight:\n    - a\n      more\n    - b\n"), ["a\nmore", "b"]);
}

#[test]
fn a_numbered_list_runs_in_order_and_no_other_does() {
    assert_eq!(order("- a\n- b\n"), [[0; 0]; 2]);
    assert_eq!(order("1. a\n2. [x] b\n3. c\n\n4. d\n"), [vec![], vec![0], vec![1]]);
    assert_eq!(order("1. a\n1. b\n1. c\n"), [vec![], vec![0], vec![1]]);
    assert_eq!(order("0. a\n1. b\n"), [vec![], vec![0]]);
    let two_lists = "# A\n1. a\n2. b\n# B\n1. c\n2. d\n\n1. e\n- f\n1. g\n";
    assert_eq!(order(two_lists), [vec![], vec![0], vec![], vec![2], vec![], vec![], vec![]]);
    assert_eq!(order("1. a\n\nA remark.\n\n# More\n2. b\n"), [vec![], vec![0]]);
}

#[test]
fn a_json_entry_may_come_after_any_other_by_its_key() {
    let array = r#"[{"text": "b", "after": ["first", "7", "2"]}, {"text": "a", "key": "first"}, "c", {"text": "d", "key": "2"}]"#;
    assert_eq!(order(array), [vec![1, 3], vec![], vec![], vec![]]);
    assert_eq!(parse(array).unwrap().entries[0].task.after, ["7".parse().unwrap()]);
    let lines = "{\"text\": \"a\", \"key\": \"1\"}\n\n{\"text\": \"b\", \"after\": [\"1\"]}\n";
    assert_eq!(parse(lines).unwrap().entries[1].task.after, ["1".parse().unwrap()]);
}

#[test]
fn json_lines_may_be_several_saved_files_joined_together() {
    let joined = "{\"text\": \"café\"}\r\n\r\n\u{feff}{\"text\": \"b\"}\r\n";
    assert_eq!(texts(joined), ["café", "b"]);
}

#[test]
fn a_bad_entry_is_named_by_its_line() {
    for (text, line, words) in [
        ("- a\n- [ ]\n", 2, "is empty"),
        ("- a\n\n- b\n  ```\n- c\n", 4, "never closed"),
        ("- a\n<!--\n- b\n", 2, "never closed"),
        ("Just some words.\n", 1, "no list"),
        ("[\n {\"text\": \"a\"},\n {\n \"txet\": \"b\"}]", 3, "did you mean \"text\""),
        ("[\n {\"text\": \"a\"},\n\n 5]", 4, "not an object"),
        ("[\n {\"text\": \"a\"}\n {}]", 3, "not JSON"),
        (
            "[{\"text\": \"a\", \"key\": \"api\"},\n{\"text\": \"b\", \"after\": [\"apu\"]}]",
            2,
            "\"api\"",
        ),
        ("{\"text\": \"a\"}\n{\"text\": \"b\", \"priority\": \"1\"}", 2, "a whole number"),
        ("{\"text\": \"a\", \"is_plan\": true}", 1, "unknown field"),
        ("{\"text\": \"a\"}\n\nnot json\n", 3, "not JSON"),
        ("{\"text\": \"a\"}\n\n[1]\n", 3, "not an object"),
        ("{\"text\": \"a\"}\n\n{\"key\": \"b\"}\n", 3, "no `text`"),
        ("{\"text\": \"a\"}\n\n{\"text\": 1}\n", 3, "`text` must be a string"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.line == line && error.to_string().contains(words), "{text:?}: {error}");
    }
}

#[test]
fn what_may_have_been_meant_for_a_task_and_is_in_none_is_named() {
    let plan =
        "```\nbefore\n```\n- [x] a\n  - [ ] open\n- [x] b\n  - plain\n- c\n\n```\nmake\n```\n- d\n";

    assert_eq!(parse(plan).unwrap().doubtful, [4, 10]);
}

#[test]
fn a_list_of_over_a_million_lines_or_tasks_is_refused_before_it_is_read() {
    for text in ["- x\n".repeat(LIST_LINES + 1), format!("[{}1]", r#""","#.repeat(LIST_LINES))] {
        assert!(matches!(parse(&text).unwrap_err().problem, Problem::TooLong));
    }
}
