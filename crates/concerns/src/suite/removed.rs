//! The names that a change takes out of the code. Tests of those have to go, or to follow.

use std::collections::BTreeSet;

use super::File;
use crate::source::{Kind, Token, after_group, begins_with, text_at};
use crate::work::split_path;

const DEFINES: [&str; 10] =
    ["fn", "def", "func", "function", "class", "struct", "enum", "trait", "type", "interface"];
/// These define something that a test could use only at the start of a line.
const DEFINES_AT_TOP: [&str; 5] = ["const", "let", "var", "static", "mod"];
/// A file with one of these names is known by that of its directory.
const NAMELESS: [&str; 5] = ["mod", "lib", "main", "index", "__init__"];

pub(crate) struct RemovedNames<'a>(BTreeSet<&'a str>);

impl<'a> RemovedNames<'a> {
    pub(super) fn of(files: &[File<'a>]) -> Self {
        let mut names: BTreeSet<&str> =
            files.iter().flat_map(|file| defined(&file.old.code)).collect();
        let deleted = files.iter().filter(|it| it.change.new.is_none() && !it.old.code.is_empty());
        names.extend(deleted.map(|file| module_name(&file.change.path)));
        for file in files.iter().filter(|file| !file.new.code.is_empty()) {
            names.remove(module_name(&file.change.path));
            for token in file.new.code.iter().filter(|token| token.kind == Kind::Word) {
                names.remove(token.text);
            }
        }
        // A name that the tests still use cannot be one that they have lost.
        for File { new, .. } in files {
            let tests = new.cases.iter().flat_map(|case| &case.tokens).chain(&new.support);
            for token in tests.filter(|token| token.kind == Kind::Word) {
                names.remove(token.text);
            }
        }
        Self(names)
    }

    pub(crate) fn are_in(&self, tokens: &[Token]) -> bool {
        !self.0.is_empty() && tokens.iter().flat_map(Token::words).any(|word| self.0.contains(word))
    }
}

fn defined<'a>(code: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    let mut line_indent = 0;
    let names = code.iter().enumerate().filter_map(move |(at, token)| {
        line_indent = token.indent.unwrap_or(line_indent);
        let rest = &code[at + 1..];
        if token.text == "func" && text_at(rest, 0) == "(" {
            code.get(after_group(code, at + 1))
        } else if DEFINES.contains(&token.text)
            || line_indent == 0 && DEFINES_AT_TOP.contains(&token.text)
        {
            rest.first()
        } else if matches!(token.text, "exports" | "prototype") && text_at(rest, 0) == "." {
            rest.get(1)
        } else {
            // A shell's function, a method of JavaScript, or a global of Python.
            let is_function = text_at(rest, 0) == "("
                && token.indent.is_some()
                && text_at(code, after_group(code, at + 1)) == "{";
            (is_function || token.indent == Some(0) && begins_with(rest, "=")).then_some(token)
        }
    });
    let is_name = |name: &&Token| {
        name.kind == Kind::Word && !matches!(name.text, "if" | "for" | "while" | "switch" | "match")
    };
    names.filter(is_name).map(|name| name.text)
}

fn module_name(path: &str) -> &str {
    let (dir, name) = split_path(path);
    let stem = name.split('.').next().unwrap_or(name);
    if NAMELESS.contains(&stem) { split_path(dir).1 } else { stem }
}
