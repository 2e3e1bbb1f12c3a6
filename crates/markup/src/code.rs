//! The lines of a diff with the colours of their syntax, and a mark on the part of each that has changed.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use maud::{Markup, html};
use reveille_core::text::{clip, harmless};
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use crate::patch::{Kind, Line};

/// A longer line is probably generated, and could keep a grammar's patterns busy for seconds.
const COLOURED_BYTES: usize = 1000;
const SHOWN_BYTES: usize = 10_000;
/// After this long, the lines that are left go without colour.
const COLOURING_TIME: Duration = Duration::from_millis(400);

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);
/// The class of each scope that has one. The first that fits counts.
static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let all = [
        ("comment", "comment"),
        ("string", "string"),
        ("constant", "constant"),
        ("keyword.operator", ""),
        ("keyword", "keyword"),
        ("storage", "keyword"),
        ("entity.name.tag", "keyword"),
        ("markup.heading", "keyword"),
        ("entity", "name"),
        ("variable.function", "name"),
        ("support", "constant"),
    ];
    all.into_iter().filter_map(|(scope, class)| Some((Scope::new(scope).ok()?, class))).collect()
});

type Pieces = Vec<(Range<usize>, &'static str)>;

/// The text of each line. The file's name tells its language.
pub fn code(path: &Path, lines: &[Line]) -> Vec<Markup> {
    let syntax = [path.file_name(), path.extension()].into_iter().flatten();
    let syntax = syntax.filter_map(|name| SYNTAXES.find_syntax_by_extension(name.to_str()?)).next();
    let (deadline, changed) = (Instant::now() + COLOURING_TIME, changed_parts(lines));
    // The old and the new file are each read as a text of their own.
    let [mut old, mut new] = [(); 2].map(|()| syntax.map(Parser::new));
    let mut show = |(line, changed): (&Line, Range<usize>)| {
        let may_colour = line.text.len() <= COLOURED_BYTES && Instant::now() < deadline;
        let read =
            |parser: &mut Option<Parser>| parser.as_mut().filter(|_| may_colour)?.read(line.text);
        let pieces = match line.kind {
            Kind::Heading => {
                [old, new] = [(); 2].map(|()| syntax.map(Parser::new));
                None
            }
            Kind::Same { .. } => read(&mut old).and(read(&mut new)),
            Kind::Removed { .. } => read(&mut old),
            Kind::Added { .. } => read(&mut new),
            Kind::Remark => None,
        };
        if line.text.len() > SHOWN_BYTES {
            let left = line.text.len() - SHOWN_BYTES;
            return html! { (harmless(&clip(line.text, SHOWN_BYTES))) strong { " [" (left) " more bytes of this line are cut]" } };
        }
        marked(line.text, &pieces.unwrap_or_else(|| vec![(0..line.text.len(), "")]), changed)
    };
    lines.iter().zip(changed).map(&mut show).collect()
}

struct Parser {
    state: ParseState,
    scopes: ScopeStack,
}

impl Parser {
    fn new(syntax: &SyntaxReference) -> Self {
        Self { state: ParseState::new(syntax), scopes: ScopeStack::new() }
    }

    fn read(&mut self, text: &str) -> Option<Pieces> {
        let (steps, mut pieces) = (self.state.parse_line(text, &SYNTAXES).ok()?, Pieces::new());
        for (range, step) in ScopeRangeIterator::new(&steps, text) {
            self.scopes.apply(step).ok()?;
            let class_of =
                |scope: &Scope| CLASSES.iter().find(|(kind, _)| kind.is_prefix_of(*scope));
            let class = self
                .scopes
                .as_slice()
                .iter()
                .rev()
                .find_map(class_of)
                .map_or("", |(_, class)| class);
            match pieces.last_mut() {
                Some((last, same)) if *same == class => last.end = range.end,
                Some(_) | None => pieces.extend((!range.is_empty()).then_some((range, class))),
            }
        }
        // Whatever a grammar does, every byte of the line must be shown, once.
        let end =
            pieces.iter().try_fold(0, |at, (range, _)| (range.start == at).then_some(range.end));
        (end == Some(text.len())).then_some(pieces)
    }
}

fn marked(text: &str, pieces: &Pieces, changed: Range<usize>) -> Markup {
    let part = |within: Range<usize>| {
        let overlap = |range: &Range<usize>| {
            text.get(range.start.max(within.start)..range.end.min(within.end))
        };
        html! {
            @for (range, class) in pieces {
                @if let Some(words) = overlap(range).filter(|words| !words.is_empty()) {
                    @if class.is_empty() { (harmless(words)) } @else { span class=(class) { (harmless(words)) } }
                }
            }
        }
    };
    html! {
        @if changed.is_empty() {
            (part(0..text.len()))
        } @else {
            (part(0..changed.start)) mark { (part(changed.clone())) } (part(changed.end..text.len()))
        }
    }
}

/// Where as many lines are added as have just been removed, each is compared with the one that it replaces.
fn changed_parts(lines: &[Line]) -> Vec<Range<usize>> {
    let (mut parts, mut at) = (vec![0..0; lines.len()], 0);
    let run = |from: usize, fits: fn(Kind) -> bool| {
        lines[from..].iter().take_while(|line| fits(line.kind)).count()
    };
    while at < lines.len() {
        let removed = run(at, |kind| matches!(kind, Kind::Removed { .. }));
        let added = run(at + removed, |kind| matches!(kind, Kind::Added { .. }));
        for old in (at..at + removed).filter(|_| removed == added) {
            (parts[old], parts[old + removed]) =
                difference(lines[old].text, lines[old + removed].text);
        }
        at += (removed + added).max(1);
    }
    parts
}

/// What is left of each without the words that both begin and end with. Nothing, if that is most of both.
fn difference(old: &str, new: &str) -> (Range<usize>, Range<usize>) {
    let words = |text| str::split_inclusive(text, |c: char| !c.is_alphanumeric());
    let common = |(one, other): (&str, &str)| (one == other).then_some(one.len());
    let start: usize = words(old).zip(words(new)).map_while(common).sum();
    let end: usize =
        words(&old[start..]).rev().zip(words(&new[start..]).rev()).map_while(common).sum();
    let is_alike = (start + end) * 3 >= old.len().min(new.len());
    if is_alike { (start..old.len() - end, start..new.len() - end) } else { (0..0, 0..0) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::patch::lines;

    fn shown(file: &str, hunk: &str) -> Vec<String> {
        let patch = format!("@@ -1 +1 @@\n{hunk}");
        code(Path::new(file), &lines(&patch)).into_iter().skip(1).map(Markup::into_string).collect()
    }

    #[test]
    fn code_is_coloured_by_its_language_and_stays_text() {
        for file in ["a.ts", "a.rs", "dir/a.go"] {
            let line = &shown(file, "+const a = \"<b>\";\n")[0];
            assert!(line.contains("<span class=\"keyword\">const</span>"), "{line}");
            assert!(line.contains("<span class=\"string\">&quot;&lt;b&gt;&quot;</span>"), "{line}");
        }
        assert_eq!(shown("a.unheard-of", "+<b>\u{202e}\x1b\n"), ["&lt;b&gt;\\u{202e}\\u{1b}"]);
    }

    #[test]
    fn the_words_that_differ_are_marked() {
        assert_eq!(
            shown("a", "-the total is é1 at last\n+the total is é22 at last\n"),
            ["the total is <mark>é1 </mark>at last", "the total is <mark>é22 </mark>at last"]
        );
        assert_eq!(shown("a", "-one thing\n+another matter\n"), ["one thing", "another matter"]);
    }

    #[test]
    fn a_line_that_is_cut_says_so() {
        let line = &shown("a.js", &format!("+{}\n", "é".repeat(SHOWN_BYTES)))[0];
        assert!(line.ends_with("[10000 more bytes of this line are cut]</strong>"), "{line}");
    }
}
