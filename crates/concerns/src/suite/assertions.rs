//! The statements by which a test can fail.

use crate::source::{Kind, Language, Token, after_group, begins_with, lines, text_at, texts};

/// A function whose name is one of these, or begins with one as a word, is taken to assert.
const STEMS: [&str; 8] =
    ["assert", "expect", "check", "verify", "should", "must", "raises", "warns"];
/// The commands by which a shell script checks something, or runs other tests.
const SHELL_CHECKS: [&str; 19] = [
    "[",
    "test",
    "grep",
    "diff",
    "cmp",
    "exit 1",
    "return 1",
    "set - e",
    "set - eu",
    "set - euo",
    "fail",
    "die",
    "pytest",
    "unittest",
    "make",
    "node",
    "bats",
    "sh",
    "bash",
];
const CONSTANTS: [&str; 6] = ["true", "false", "True", "False", "None", "nil"];
/// An assertion is read no further than this, so that a long one does not slow the search.
const LONGEST_TOKENS: usize = 400;

pub(crate) struct Assertion<'a> {
    pub(crate) tokens: Vec<Token<'a>>,
    pub(crate) line: usize,
    /// Whether it holds whatever the code does.
    pub(crate) is_trivial: bool,
}

pub(super) fn find<'a>(tokens: &[Token<'a>], language: Language) -> Vec<Assertion<'a>> {
    let assertion = |tokens: &[Token<'a>], is_trivial| {
        Some(Assertion { tokens: tokens.to_vec(), line: tokens.first()?.line, is_trivial })
    };
    if language == Language::Shell {
        let checks = lines(tokens).filter(|line| is_shell_check(line));
        return checks.filter_map(|line| assertion(line, is_trivial_in_shell(line))).collect();
    }
    let starts = (0..tokens.len()).filter(|at| begins_assertion(tokens, *at, language));
    let statements = starts.map(|at| statement(&tokens[at..tokens.len().min(at + LONGEST_TOKENS)]));
    statements.filter_map(|tokens| assertion(tokens, is_trivial(tokens))).collect()
}

fn begins_assertion(tokens: &[Token], at: usize, language: Language) -> bool {
    if tokens[at].kind != Kind::Word {
        return false;
    }
    let (word, next) = (tokens[at].text, text_at(tokens, at + 1));
    let before = at.checked_sub(1).map_or("", |before| tokens[before].text);
    if matches!(before, "fn" | "def" | "func" | "function" | "[") {
        return false;
    }
    let is_called = matches!(next, "(" | "!" | ".");
    match language {
        Language::Rust if word == "expect" && before == "." => false,
        Language::Rust if next == "!" => {
            word.contains("assert") || word == "panic" || has_stem(word)
        }
        Language::Python if matches!(word, "assert" | "raise" | "fail") => true,
        Language::JavaScript if word == "t" && next == "." || word == "throw" => true,
        Language::Go if before == "." => {
            ["Error", "Fatal", "Fail"].iter().any(|stem| word.starts_with(stem))
                && at
                    .checked_sub(2)
                    .is_some_and(|at| matches!(tokens[at].text, "t" | "b" | "f" | "tb"))
                || begins_with(&tokens[at + 1..], "( t ,")
        }
        // A function that is handed the test can fail it.
        Language::Go => begins_with(&tokens[at + 1..], "( t ,"),
        Language::LikeRuby => has_stem(word),
        Language::Rust
        | Language::Python
        | Language::JavaScript
        | Language::LikeC
        | Language::Shell => is_called && has_stem(word),
    }
}

/// True of `assert`, `assert_eq`, `assertEqual` and `ASSERT_EQ`, and not of `expected`.
fn has_stem(word: &str) -> bool {
    let word = word.trim_start_matches('_');
    STEMS.iter().filter_map(|stem| Some((stem, word.split_at_checked(stem.len())?))).any(
        |(stem, (start, rest))| {
            start.eq_ignore_ascii_case(stem) && !rest.starts_with(char::is_lowercase)
        },
    )
}

/// The tokens up to the end of the statement with which these begin.
fn statement<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let goes_on = |token: &Token| {
        token.nesting() >= 0 && token.text != ";" && (token.indent.is_none() || token.text == ".")
    };
    let mut end = 1;
    while tokens.get(end).is_some_and(goes_on) {
        end = after_group(tokens, end);
    }
    &tokens[..end]
}

fn is_trivial(assertion: &[Token]) -> bool {
    // What is left without the names of the assertion itself, as in `expect(…).to.equal(…)`.
    let mut depth = 0;
    let is_keyword = assertion[0].text == "assert" && !matches!(text_at(assertion, 1), "." | "!");
    let operands: Vec<Token> = (assertion[1..].iter().copied())
        .filter(|token| {
            depth += token.nesting();
            is_keyword || depth > 0
        })
        .collect();
    let all = texts(&operands);
    let inner = match &all[..] {
        ["(", inner @ .., ")"] if is_keyword => inner,
        ["(", inner @ ..] | inner => inner,
    };
    let has_only_constants =
        operands.iter().all(|token| token.kind != Kind::Word || CONSTANTS.contains(&token.text));
    let begins_true = matches!(inner.first(), Some(&("true" | "True" | "1")));
    let is_shorted =
        [&["or", "True"][..], &["True", "or"], &["|", "|", "true"], &["true", "|", "|"]]
            .iter()
            .any(|phrase| inner.windows(phrase.len()).any(|found| found == *phrase));
    let is_plain = ["assert", "expect"].iter().any(|stem| assertion[0].text.starts_with(stem));
    is_plain && (has_only_constants && begins_true || is_shorted || compares_with_itself(inner))
}

/// True of `x, x` and `x == x`, and of the `x ( x` that is left of `expect(x).toBe(x)`.
fn compares_with_itself(operands: &[&str]) -> bool {
    [&[","][..], &["("], &["=", "="], &["=", "=", "="]].iter().any(|between| {
        let (left, rest) = operands.split_at(operands.len().saturating_sub(between.len()) / 2);
        !left.is_empty() && rest.strip_prefix(*between) == Some(left)
    })
}

fn is_shell_check(line: &[Token]) -> bool {
    let is_output =
        matches!(line[0].text, "echo" | "printf") && !line.iter().any(|t| t.text == "|");
    let is_check = |at: usize| {
        let is_in_path = at > 0
            && matches!(line[at - 1].text, "." | "/" | "$" | "{" | "@")
            && line[at - 1].offset + 1 == line[at].offset;
        let is_named = line[at].kind == Kind::Word
            && (has_stem(line[at].text) || line[at].text.starts_with("test_"));
        !is_in_path
            && !matches!(text_at(line, at + 1), "=" | "(" | "/")
            && (is_named || SHELL_CHECKS.iter().any(|check| begins_with(&line[at..], check)))
    };
    !is_output && (begins_with(line, ". /") || (0..line.len()).any(is_check))
}

fn is_trivial_in_shell(line: &[Token]) -> bool {
    let all = texts(line);
    let compared = all.strip_prefix(&["["]).and_then(|rest| rest.strip_suffix(&["]"]));
    let compared = compared.or(all.strip_prefix(&["test"])).unwrap_or_default();
    matches!(all[..], [.., "|", "|", "true" | ":"] | [.., "|", "|", "exit", "0"])
        || matches!(compared, [left, "=", right] | [left, "-", "eq", right] if left == right)
}
