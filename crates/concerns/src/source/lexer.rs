//! Cutting a text into tokens.

use super::{Kind, Language, Token, is_in_word};

/// The one kind of comment that decides whether a file is compiled.
const GO_CONSTRAINTS: [&str; 2] = ["//go:build", "// +build"];
/// A regular expression of JavaScript is looked for no further than this.
const LONGEST_PATTERN: usize = 500;

pub(crate) fn tokenize(text: &str, language: Language) -> Vec<Token<'_>> {
    let mut lexer = Lexer { text, language, at: 0, tokens: Vec::new(), heredoc_end: None };
    let (mut line, mut line_start) = (1, Some(0));
    while let Some(first) = text[lexer.at..].chars().next() {
        let (offset, (kind, length)) = (lexer.at, lexer.next(first));
        let piece = &text[offset..text.ceil_char_boundary(offset + length)];
        if let Some(kind) = kind {
            let indent = line_start.take().map(|start| offset - start);
            lexer.tokens.push(Token { text: piece, kind, offset, line, indent });
        } else if first == '\n' {
            line_start = Some(offset + 1);
        }
        line += piece.bytes().filter(|byte| *byte == b'\n').count();
        lexer.at += piece.len();
    }
    lexer.tokens
}

struct Lexer<'a> {
    text: &'a str,
    language: Language,
    at: usize,
    tokens: Vec<Token<'a>>,
    /// The word that will end the here-document which begins on the next line.
    heredoc_end: Option<&'a str>,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// The kind and the length of what comes next. Space and comments have no kind.
    fn next(&mut self, first: char) -> (Option<Kind>, usize) {
        let rest = self.rest();
        if first == '\n'
            && let Some(end) = self.heredoc_end.take()
        {
            return (Some(Kind::Literal), heredoc(rest, end));
        }
        if first.is_whitespace() {
            return (None, first.len_utf8());
        }
        if self.language == Language::Go
            && let Some(mark) = GO_CONSTRAINTS.iter().find(|mark| rest.starts_with(**mark))
        {
            return (Some(Kind::Word), mark.len());
        }
        if let Some(length) = self.comment() {
            return (None, length);
        }
        if let Some(length) = self.string(first) {
            return (Some(Kind::Literal), length);
        }
        if is_in_word(first) {
            let kind = if first.is_ascii_digit() { Kind::Literal } else { Kind::Word };
            return (Some(kind), rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()));
        }
        if self.language == Language::Shell && !self.text[..self.at].ends_with('<') {
            self.heredoc_end = self.heredoc_end.or_else(|| heredoc_end(rest));
        }
        // A backslash takes the meaning from a quote, and joins two lines.
        match first {
            '\\' if rest[1..].starts_with('\n') => (None, 2),
            '\\' => (Some(Kind::Symbol), 2),
            _ => (Some(Kind::Symbol), first.len_utf8()),
        }
    }

    fn comment(&self) -> Option<usize> {
        let rest = self.rest();
        let to_line_end = || rest.find('\n').unwrap_or(rest.len());
        match self.language {
            Language::Python | Language::LikeRuby => rest.starts_with('#').then(to_line_end),
            Language::Shell => {
                let before = self.text[..self.at].chars().next_back();
                (rest.starts_with('#') && before.is_none_or(char::is_whitespace)).then(to_line_end)
            }
            Language::Rust | Language::JavaScript | Language::Go | Language::LikeC => {
                let block = rest.starts_with("/*").then(|| through(rest, 2, "*/"));
                block.or_else(|| rest.starts_with("//").then(to_line_end))
            }
        }
    }

    fn string(&self, first: char) -> Option<usize> {
        let rest = self.rest();
        let triple = || ["\"\"\"", "'''"].into_iter().find(|quotes| rest.starts_with(quotes));
        match (self.language, first) {
            (Language::Rust, 'r' | 'b' | 'c') => raw_string(rest),
            // Anything else after an apostrophe is a lifetime.
            (Language::Rust, '\'') => (rest.starts_with("'\\")
                || rest.chars().nth(2) == Some('\''))
            .then(|| quoted(rest, "'")),
            (Language::Rust | Language::Shell, '"') => Some(quoted(rest, "\"")),
            (Language::Shell, '\'') | (Language::Go, '`') => Some(through(rest, 1, &rest[..1])),
            (Language::JavaScript, '`') => Some(quoted(rest, "`")),
            (Language::JavaScript, '/') if self.expects_value() => pattern(rest),
            (Language::Python | Language::LikeC, '"' | '\'') if triple().is_some() => {
                triple().map(|quotes| quoted(rest, quotes))
            }
            // A quote that is never closed, as in the text of JSX, spoils only its own line.
            (_, '"' | '\'') => Some(quoted_on_line(rest)),
            _ => None,
        }
    }

    /// Whether a slash here would begin a regular expression, and not divide.
    fn expects_value(&self) -> bool {
        self.tokens.last().is_none_or(|last| match last.kind {
            Kind::Symbol => !matches!(last.text, ")" | "]" | "}" | "<"),
            Kind::Word => last.text == "return",
            Kind::Literal => false,
        })
    }
}

/// The length up to the end of the first `close` after `skipped` bytes, or else of all the text.
fn through(text: &str, skipped: usize, close: &str) -> usize {
    text[skipped..].find(close).map_or(text.len(), |at| skipped + at + close.len())
}

/// The length of a string in which a backslash escapes.
fn quoted(text: &str, quote: &str) -> usize {
    let (bytes, mut at) = (text.as_bytes(), quote.len());
    while at < bytes.len() && !bytes[at..].starts_with(quote.as_bytes()) {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + quote.len())
}

fn quoted_on_line(text: &str) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while at < bytes.len() && bytes[at] != bytes[0] && bytes[at] != b'\n' {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + usize::from(bytes.get(at) != Some(&b'\n')))
}

fn raw_string(text: &str) -> Option<usize> {
    let after_r = text.strip_prefix(['b', 'c']).unwrap_or(text).strip_prefix('r')?;
    let body = after_r.trim_start_matches('#').strip_prefix('"')?;
    let hashes = &after_r[..after_r.len() - body.len() - 1];
    Some(through(text, text.len() - body.len(), &format!("\"{hashes}")))
}

fn pattern(text: &str) -> Option<usize> {
    let (mut bytes, mut is_in_class) =
        (text.bytes().enumerate().take(LONGEST_PATTERN).skip(1), false);
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'[' | b']' => is_in_class = byte == b'[',
            b'/' if !is_in_class => return Some(at + 1),
            b'\n' => break,
            _ => {}
        }
    }
    None
}

/// The `WORD` of `<<WORD`, `<<-WORD` or `<< 'WORD'`.
fn heredoc_end(text: &str) -> Option<&str> {
    let word = text.strip_prefix("<<")?.trim_start_matches(['-', ' ', '\'', '"', '\\']);
    let word = &word[..word.find(|c| !is_in_word(c))?];
    word.starts_with(char::is_alphabetic).then_some(word)
}

/// `text` begins with the newline before the document.
fn heredoc(text: &str, end: &str) -> usize {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        if line.trim() == end {
            return length + line.trim_end().len();
        }
        length += line.len();
    }
    length
}
