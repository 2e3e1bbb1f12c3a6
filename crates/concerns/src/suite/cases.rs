//! Where each test is in a file, by the rules of its language's usual runners.

use std::ops::Range;

use super::inline;
use crate::source::{
    Kind, Language, Token, after_group, after_item, begins_with, begins_with_any, text_at,
};
use crate::work::file_name;

/// A test's name, and its tokens with any attributes.
pub(super) type Found<'a> = (&'a str, Range<usize>);

/// Whether a runner would look for tests in a file at this path.
pub(super) fn is_searched(path: &str, language: Language) -> bool {
    let name = file_name(path);
    match language {
        Language::Python => name.starts_with("test") || name.ends_with("_test.py"),
        Language::Go => {
            let is_hidden = |part: &str| part == "testdata" || part.starts_with(['_', '.']);
            name.ends_with("_test.go") && !path.split('/').any(is_hidden)
        }
        Language::Rust
        | Language::JavaScript
        | Language::Shell
        | Language::LikeC
        | Language::LikeRuby => true,
    }
}

pub(super) fn find<'a>(tokens: &[Token<'a>], language: Language) -> Vec<Found<'a>> {
    let case_at = match language {
        Language::Rust => rust,
        Language::Python => python,
        Language::JavaScript => javascript,
        Language::Go => go,
        Language::Shell => shell,
        Language::LikeC | Language::LikeRuby => return Vec::new(),
    };
    let (mut cases, mut at) = (Vec::new(), 0);
    while at < tokens.len() {
        at = match case_at(tokens, at) {
            Step::Case(name, end) => {
                cases.push((name, at..end));
                end
            }
            Step::SkipTo(end) => end,
            Step::Next => at,
        }
        .max(at + 1);
    }
    cases
}

/// What begins at one token.
enum Step<'a> {
    /// A test of this name, which ends before this index.
    Case(&'a str, usize),
    /// Something in which no runner would find a test.
    SkipTo(usize),
    Next,
}

fn rust<'a>(tokens: &[Token<'a>], at: usize) -> Step<'a> {
    let (attributes, item) = inline::attributes_at(tokens, at);
    if !attributes.into_iter().any(inline::is_test) {
        return Step::SkipTo(item);
    }
    let end = after_item(tokens, item);
    let name = tokens[item..end].iter().skip_while(|token| token.text != "fn").nth(1);
    name.map_or(Step::SkipTo(end), |name| Step::Case(name.text, end))
}

fn go<'a>(tokens: &[Token<'a>], at: usize) -> Step<'a> {
    if tokens[at].text != "func" || tokens[at].indent != Some(0) {
        return Step::Next;
    }
    let after_receiver =
        if text_at(tokens, at + 1) == "(" { after_group(tokens, at + 1) } else { at + 1 };
    let name = text_at(tokens, after_receiver);
    let rest = ["Test", "Fuzz", "Example"].iter().find_map(|prefix| name.strip_prefix(prefix));
    match rest {
        Some(rest) if rest != "Main" && !rest.starts_with(char::is_lowercase) => {
            Step::Case(name, after_item(tokens, at))
        }
        Some(_) | None => Step::Next,
    }
}

fn python<'a>(tokens: &[Token<'a>], at: usize) -> Step<'a> {
    let Some(indent) = tokens[at].indent else { return Step::Next };
    let mut header = at;
    while text_at(tokens, header) == "@" {
        header = next_statement(tokens, header, indent);
    }
    let keyword = header + usize::from(text_at(tokens, header) == "async");
    let (name, end) = (text_at(tokens, keyword + 1), || next_statement(tokens, header, indent));
    match text_at(tokens, keyword) {
        "def" if name.starts_with("test") => Step::Case(name, end()),
        "def" => Step::SkipTo(end()),
        "class" if !name.contains("Test") && text_at(tokens, keyword + 2) != "(" => {
            Step::SkipTo(end())
        }
        _ => Step::SkipTo(header),
    }
}

/// The index of the next line of Python that is indented no further than `indent`.
fn next_statement(tokens: &[Token], start: usize, indent: usize) -> usize {
    let mut at = after_group(tokens, start);
    while tokens.get(at).is_some_and(|token| token.indent.is_none_or(|found| found > indent)) {
        at = after_group(tokens, at);
    }
    at
}

fn javascript<'a>(tokens: &[Token<'a>], at: usize) -> Step<'a> {
    const NOT_TESTS: [&str; 6] = ["describe", "step", "use", "extend", "before", "after"];
    let is_method = at > 0 && tokens[at - 1].text == ".";
    if is_method || !matches!(tokens[at].text, "it" | "test" | "xit" | "xtest" | "fit" | "specify")
    {
        return Step::Next;
    }
    // As in `test.skip.each(table)("name", …)`.
    let mut open = at + 1;
    while text_at(tokens, open) == "." {
        if NOT_TESTS.iter().any(|word| text_at(tokens, open + 1).starts_with(word)) {
            return Step::Next;
        }
        open += 2;
    }
    if text_at(tokens, open) != "(" {
        return Step::Next;
    }
    if text_at(tokens, after_group(tokens, open)) == "(" {
        open = after_group(tokens, open);
    }
    match tokens.get(open + 1) {
        Some(name) if name.kind == Kind::Literal || tokens[at].indent.is_some() => {
            Step::Case(name.text.trim_matches(['"', '\'', '`']), after_group(tokens, open))
        }
        Some(_) | None => Step::Next,
    }
}

fn shell<'a>(tokens: &[Token<'a>], at: usize) -> Step<'a> {
    let (name, after_name) = (tokens[at].text, &tokens[at + 1..]);
    if begins_with(&tokens[at..], "@ test") {
        Step::Case(text_at(tokens, at + 2).trim_matches(['"', '\'']), after_item(tokens, at))
    } else if name.starts_with("test") && name != "test" && begins_with_any(after_name, &["( ) {"])
    {
        Step::Case(name, after_item(tokens, at))
    } else {
        Step::Next
    }
}
