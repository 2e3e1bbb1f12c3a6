//! Files of `NAME=value` lines.
//!
//! The usual crates expand `$name`, which would silently corrupt a secret that holds a dollar sign.

use std::path::Path;

use crate::{Error, text_file};

/// None of these quotes the line, which may hold a secret.
#[derive(Debug, thiserror::Error)]
enum SyntaxError {
    #[error("this line has no `=`")]
    NoEquals,
    #[error("this is not a variable's name")]
    BadName,
    #[error("this value is in curly quotes; use straight ones")]
    CurlyQuotes,
    #[error("this value's quote is never closed")]
    UnclosedQuote,
    #[error("something follows this value's closing quote")]
    AfterQuote,
}

pub(crate) fn read(path: &Path) -> Result<Vec<(String, String)>, Error> {
    let text = text_file::read(path)
        .map_err(|error| Error::unreadable(path, error, "create it, or correct env_file"))?;
    let (mut variables, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        if rest.starts_with('#') {
            rest = split_line(rest).1.trim_start();
            continue;
        }
        let (name, value, after) = assignment(rest).map_err(|error| {
            Error::at(path, &text, text.len() - rest.len(), error.to_string())
                .caused_by(error)
                .help("write each variable as NAME=value or NAME=\"value\"")
        })?;
        variables.push((name.to_owned(), value));
        rest = after.trim_start();
    }
    Ok(variables)
}

pub(crate) fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The name and the value at the start of `text`, and the lines that follow them.
fn assignment(text: &str) -> Result<(&str, String, &str), SyntaxError> {
    let (left, _) = split_line(text).0.split_once('=').ok_or(SyntaxError::NoEquals)?;
    let exported = left.strip_prefix("export").filter(|name| name.starts_with([' ', '\t']));
    let name = exported.unwrap_or(left).trim();
    if !is_name(name) {
        return Err(SyntaxError::BadName);
    }
    let right = &text[left.len() + 1..];
    let mut chars = right.trim_start_matches([' ', '\t']).chars();
    let (value, after) = match chars.next() {
        Some(quote @ ('"' | '\'')) => quoted_value(chars.as_str(), quote)?,
        Some('“' | '‘') => return Err(SyntaxError::CurlyQuotes),
        _ => bare_value(right),
    };
    Ok((name, value, after))
}

/// A `#` begins a comment only after a space, so that a password can hold one.
fn bare_value(text: &str) -> (String, &str) {
    let (line, after) = split_line(text);
    let comment = [" #", "\t#"].iter().filter_map(|mark| line.find(mark)).min();
    (line[..comment.unwrap_or(line.len())].trim().to_owned(), after)
}

/// `text` begins after the opening quote. The value may run over several lines.
fn quoted_value(text: &str, quote: char) -> Result<(String, &str), SyntaxError> {
    let (mut value, mut chars) = (String::new(), text.chars());
    loop {
        match chars.next().ok_or(SyntaxError::UnclosedQuote)? {
            c if c == quote => break,
            '\\' if quote == '"' => match chars.next() {
                Some('n') => value.push('\n'),
                Some(c @ ('"' | '\\' | '$' | '`')) => value.push(c),
                other => value.extend(['\\'].into_iter().chain(other)),
            },
            c => value.push(c),
        }
    }
    let (tail, after) = split_line(chars.as_str());
    let only_comment = tail.trim().is_empty() || tail.trim().starts_with('#');
    if only_comment { Ok((value, after)) } else { Err(SyntaxError::AfterQuote) }
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}
