//! Files of `NAME=value` lines.
//!
//! The usual crates expand `$name`, which would silently corrupt a secret that holds a dollar sign.

use std::path::Path;

use crate::{Error, text_file};

pub(crate) fn read(path: &Path) -> Result<Vec<(String, String)>, Error> {
    let text = text_file::read(path)
        .map_err(|why| Error::in_file(path, why).help("create it, or correct env_file"))?;
    let (mut variables, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let mistake = |why: &str| {
            Error::at(path, &text, text.len() - rest.len(), why)
                .help("write each variable as NAME=value or NAME=\"value\"")
        };
        let line = rest.lines().next().unwrap_or_default();
        if line.starts_with('#') {
            rest = rest[line.len()..].trim_start();
            continue;
        }
        let (left, _) = line.split_once('=').ok_or_else(|| mistake("this line has no `=`"))?;
        let name = left
            .strip_prefix("export")
            .filter(|name| name.starts_with([' ', '\t']))
            .unwrap_or(left)
            .trim();
        if !is_name(name) {
            return Err(mistake("this is not a variable's name"));
        }
        let (value, after) = value(&rest[left.len() + 1..]).map_err(mistake)?;
        if value.contains('\0') {
            return Err(mistake("a value cannot hold a NUL"));
        }
        variables.push((name.to_owned(), value));
        rest = after.trim_start();
    }
    Ok(variables)
}

pub(crate) fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Reads a value from the start of `text`, and returns it with what follows its line.
fn value(text: &str) -> Result<(String, &str), &'static str> {
    let start = text.trim_start_matches([' ', '\t']);
    let Some(quote) = start.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        if start.starts_with(['“', '‘']) {
            return Err("this value is in curly quotes; use straight ones");
        }
        let (line, after) = text.split_once('\n').unwrap_or((text, ""));
        let comment = [" #", "\t#"].iter().filter_map(|mark| line.find(mark)).min();
        return Ok((line[..comment.unwrap_or(line.len())].trim().to_owned(), after));
    };
    let (mut value, mut chars) = (String::new(), start[1..].chars());
    loop {
        match chars.next().ok_or("this value's quote is never closed")? {
            c if c == quote => break,
            '\\' if quote == '"' => match chars.next() {
                Some('n') => value.push('\n'),
                Some(c @ ('"' | '\\' | '$' | '`')) => value.push(c),
                other => value.extend(['\\'].into_iter().chain(other)),
            },
            c => value.push(c),
        }
    }
    let (tail, after) = chars.as_str().split_once('\n').unwrap_or((chars.as_str(), ""));
    let clean = tail.trim().is_empty() || tail.trim().starts_with('#');
    if clean { Ok((value, after)) } else { Err("something follows this value's closing quote") }
}
