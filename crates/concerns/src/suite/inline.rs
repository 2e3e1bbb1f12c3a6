//! The tests that a file of Rust has among its code.

use std::ops::Range;

use crate::source::{
    Language, Token, after_group, after_item, begins_with, begins_with_any, span, text_at, tokenize,
};

/// The last part of the path of an attribute that makes a function a test.
const TEST_ATTRIBUTES: [&str; 5] = ["test", "rstest", "test_case", "quickcheck", "proptest"];

/// An item that is compiled only for tests, with its attributes.
pub(super) struct TestItem {
    pub(super) tokens: Range<usize>,
    is_nested: bool,
}

pub(super) fn test_items(tokens: &[Token]) -> Vec<TestItem> {
    let (mut items, mut at, mut depth) = (Vec::new(), 0, 0);
    while let Some(token) = tokens.get(at) {
        let (attributes, item) = attributes_at(tokens, at);
        let is_for_tests = |attribute: &&[Token]| {
            begins_with_any(attribute, &["cfg ( test )", "cfg ( all ( test"]) || is_test(attribute)
        };
        // Inside another item, only a module is sure to end with a block or a semicolon.
        if attributes.iter().any(is_for_tests) && (depth == 0 || text_at(tokens, item) == "mod") {
            let end = after_item(tokens, item);
            items.push(TestItem { tokens: at..end, is_nested: depth != 0 });
            at = end;
        } else {
            depth += token.nesting();
            at = item.max(at + 1);
        }
    }
    items
}

/// What is in each `#[…]` from `start` on, and the index after the last.
pub(super) fn attributes_at<'t, 'a>(
    tokens: &'t [Token<'a>],
    start: usize,
) -> (Vec<&'t [Token<'a>]>, usize) {
    let (mut attributes, mut at) = (Vec::new(), start);
    while begins_with(&tokens[at..], "# [") {
        let end = after_group(tokens, at + 1);
        attributes.push(&tokens[at + 2..end]);
        at = end;
    }
    (attributes, at)
}

pub(super) fn is_test(attribute: &[Token]) -> bool {
    let path = attribute.iter().take_while(|token| token.nesting() == 0 && token.text != "=");
    path.last().is_some_and(|name| TEST_ATTRIBUTES.contains(&name.text))
}

/// The code of one version of a file, with the tests of another. It is `None` if any test is
/// inside another item, as there is then no telling where it belongs.
pub(crate) fn splice(code_from: &str, tests_from: &str) -> Option<String> {
    let (mut spliced, mut done) = (String::new(), 0);
    let mut tests = test_spans(tests_from)?.into_iter().map(|span| &tests_from[span]);
    // Each takes the place of one that goes, so that its doc comment still has an item under it.
    for gone in test_spans(code_from)? {
        spliced.extend([&code_from[done..gone.start], tests.next().unwrap_or("const _: () = ();")]);
        done = gone.end;
    }
    spliced.push_str(&code_from[done..]);
    spliced.extend(tests.flat_map(|item| ["\n", item, "\n"]));
    Some(spliced)
}

fn test_spans(text: &str) -> Option<Vec<Range<usize>>> {
    let tokens = tokenize(text, Language::Rust);
    let items = test_items(&tokens).into_iter();
    items.map(|item| (!item.is_nested).then(|| span(&tokens[item.tokens]))).collect()
}
