//! Source code as tokens, so that neither a comment nor a string is taken for code.
//!
//! Nothing is parsed. Code that does not compile gives odd tokens, and never an error.

mod lexer;

use std::ops::Range;

pub(crate) use lexer::tokenize;

use crate::work::extension;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Rust,
    Python,
    /// Also TypeScript.
    JavaScript,
    Go,
    Shell,
    /// Another with the comments and strings of C.
    LikeC,
    /// Another whose comments begin with `#`.
    LikeRuby,
}

impl Language {
    pub(crate) fn of(path: &str, text: &str) -> Option<Self> {
        let Some(extension) = extension(path) else { return Self::of_script(text) };
        Some(match extension {
            "rs" => Self::Rust,
            "py" => Self::Python,
            "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => Self::JavaScript,
            "go" => Self::Go,
            "sh" | "bash" | "zsh" | "bats" => Self::Shell,
            "c" | "h" | "cc" | "cpp" | "hpp" | "java" | "kt" | "scala" | "cs" | "swift" | "php"
            | "dart" | "zig" => Self::LikeC,
            "rb" | "ex" | "exs" | "pl" => Self::LikeRuby,
            _ => return None,
        })
    }

    fn of_script(text: &str) -> Option<Self> {
        let first = text.strip_prefix("#!")?.lines().next()?;
        let known = [
            ("python", Self::Python),
            ("node", Self::JavaScript),
            ("sh", Self::Shell),
            ("bats", Self::Shell),
        ];
        known.into_iter().find(|(name, _)| first.contains(name)).map(|(_, language)| language)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Word,
    /// A number, or a string with its quotes.
    Literal,
    /// One character of any other sort.
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub(crate) text: &'a str,
    pub(crate) kind: Kind,
    /// Where it begins, in bytes.
    pub(crate) offset: usize,
    pub(crate) line: usize,
    /// How far it is indented, if it is the first of its line.
    pub(crate) indent: Option<usize>,
}

impl<'a> Token<'a> {
    /// 1 for a bracket that opens, and -1 for one that closes.
    pub(crate) fn nesting(&self) -> isize {
        match self.text {
            "(" | "[" | "{" => 1,
            ")" | "]" | "}" => -1,
            _ => 0,
        }
    }

    /// The names in it. A string may have several.
    pub(crate) fn words(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty())
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Whether the tokens begin with those of `phrase`, which has a space between each two.
pub(crate) fn begins_with(tokens: &[Token], phrase: &str) -> bool {
    let mut texts = tokens.iter().map(|token| token.text);
    // Most tokens fail the first test, which is much the cheaper.
    tokens.first().is_some_and(|first| phrase.starts_with(first.text))
        && phrase.split(' ').all(|wanted| texts.next() == Some(wanted))
}

pub(crate) fn begins_with_any(tokens: &[Token], phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| begins_with(tokens, phrase))
}

/// The text of the token at `index`, or nothing if there is none.
pub(crate) fn text_at<'a>(tokens: &[Token<'a>], index: usize) -> &'a str {
    tokens.get(index).map_or("", |token| token.text)
}

/// The index after the bracket that closes the one at `open`, or else the end.
pub(crate) fn after_group(tokens: &[Token], open: usize) -> usize {
    let mut depth = 0;
    let closes = |token: &Token| {
        depth += token.nesting();
        depth <= 0
    };
    tokens.iter().skip(open).position(closes).map_or(tokens.len(), |length| open + length + 1)
}

/// The index after the item that begins at `start`, which ends with a block or a semicolon.
pub(crate) fn after_item(tokens: &[Token], start: usize) -> usize {
    let mut at = start;
    while let Some(token) = tokens.get(at) {
        at = after_group(tokens, at);
        if matches!(token.text, "{" | ";") {
            return at + usize::from(token.text == "{" && text_at(tokens, at) == ";");
        }
    }
    tokens.len()
}

/// The bytes from the first of these tokens to the last.
pub(crate) fn span(tokens: &[Token]) -> Range<usize> {
    let ends = tokens.first().zip(tokens.last());
    ends.map_or(0..0, |(first, last)| first.offset..last.offset + last.text.len())
}

pub(crate) fn lines<'t, 'a>(
    tokens: &'t [Token<'a>],
) -> impl Iterator<Item = &'t [Token<'a>]> + Clone {
    tokens.chunk_by(|_, next| next.indent.is_none())
}

pub(crate) fn texts<'a>(tokens: &[Token<'a>]) -> Vec<&'a str> {
    tokens.iter().map(|token| token.text).collect()
}
