//! What keeps a test from running, or from running to its end.

use crate::source::{Language, Token, after_group, begins_with, begins_with_any, text_at};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    /// The test that it is in, or else the next, as for a mark on a class or a `describe`.
    Test,
    /// Only the test that it is in.
    Body,
    File,
}

struct Marks {
    test: &'static [&'static str],
    body: &'static [&'static str],
    file: &'static [&'static str],
}

#[rustfmt::skip]
fn marks(language: Language) -> Marks {
    match language {
        Language::Rust => Marks {
            test: &[],
            body: &["# [ ignore", "# [ should_panic", "# [ cfg (", "# [ cfg_attr (", "if false"],
            file: &["# ! [ cfg ( any", "# ! [ cfg ( not", "# ! [ cfg ( feature", "# ! [ cfg ( false", "exit ( 0 )"],
        },
        Language::Python => Marks {
            test: &[
                "mark . skip", "mark . skipif", "mark . xfail", "@ skip", "@ skipIf", "@ skipUnless",
                "unittest . skip", "unittest . skipIf", "unittest . skipUnless", "expectedFailure",
                "skipTest (", "SkipTest", "pytest . skip (", "pytest . xfail (", "__test__ = False",
            ],
            body: &["if False", "if 0 :", "except AssertionError", "suppress ( AssertionError"],
            file: &["exit ( 0 )", "_exit ( 0 )", "sys . exit ( )", "allow_module_level"],
        },
        Language::JavaScript => Marks {
            test: &[
                "xit (", "xtest (", "xdescribe (", "it . skip", "test . skip", "describe . skip",
                "suite . skip", "it . todo", "test . todo", ". skipIf (", "test . failing",
                "it . failing", "test . fixme", "this . skip (", "t . skip (", "t . todo (",
            ],
            body: &["if ( false )", "if ( 0 )"],
            file: &["it . only", "test . only", "describe . only", "fit (", "fdescribe (", "process . exit ( 0 )", "process . exit ( )"],
        },
        Language::Go => Marks {
            test: &[],
            body: &[". Skip (", ". Skipf (", ". SkipNow (", "if false", "& & false"],
            file: &["//go:build", "//go:build ignore", "os . Exit ( 0 )"],
        },
        Language::Shell => Marks {
            test: &[],
            body: &["skip", "startSkipping", "if false", "set + e", "exit 0"],
            file: &[],
        },
        Language::LikeC | Language::LikeRuby => Marks {
            test: &[],
            body: &["@ Disabled", "@ Ignore", "[ Ignore", "GTEST_SKIP", "markTestSkipped", "xit"],
            file: &[],
        },
    }
}

/// The index of each mark, and how far it reaches.
pub(super) fn find(tokens: &[Token], language: Language) -> Vec<(usize, Reach)> {
    let Marks { test, body, file } = marks(language);
    let reach = |at: usize| {
        let rest = &tokens[at..];
        if begins_with_any(rest, file) {
            Some(Reach::File)
        } else if begins_with_any(rest, test) || is_written_otherwise(tokens, at, language) {
            Some(Reach::Test)
        } else {
            begins_with_any(rest, body).then_some(Reach::Body)
        }
    };
    (0..tokens.len()).filter_map(|at| Some((at, reach(at)?))).collect()
}

/// The marks that are no fixed phrase.
fn is_written_otherwise(tokens: &[Token], at: usize, language: Language) -> bool {
    let rest = &tokens[at..];
    match language {
        // A condition on a whole module.
        Language::Rust => {
            begins_with(rest, "# [ cfg (")
                && !begins_with(rest, "# [ cfg ( test )")
                && text_at(tokens, after_group(tokens, at + 1)) == "mod"
        }
        // The options of a test, as in `test("name", { skip: true }, …)`.
        Language::JavaScript => {
            begins_with_any(rest, &[", { skip :", ", { todo :"])
                && text_at(rest, 4) != "false"
                && at.checked_sub(3).is_some_and(|call| {
                    matches!(tokens[call].text, "test" | "it" | "describe" | "suite")
                })
        }
        Language::Shell => {
            rest[0].indent == Some(0) && begins_with_any(rest, &["exit 0", "set + e"])
        }
        Language::Python | Language::Go | Language::LikeC | Language::LikeRuby => false,
    }
}

/// The index of each statement that ends a test as passed.
pub(super) fn returns(tokens: &[Token]) -> impl Iterator<Item = usize> {
    (0..tokens.len()).filter(|at| {
        let (word, rest) = (tokens[*at].text, &tokens[at + 1..]);
        let is_bare = || rest.first().is_none_or(|next| next.indent.is_some());
        word == "return"
            && (is_bare() || begins_with_any(rest, &[";", "}", "Ok ( ( ) )", "None", "0"]))
            || word == "exit" && tokens[*at].indent.is_some() && is_bare()
    })
}
