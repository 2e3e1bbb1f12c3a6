//! The lines of a unified diff, with their numbers.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    pub kind: Kind,
    /// Without the mark of its kind.
    pub text: &'a str,
}

/// A number is that of the line in the old file, or in the new.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The line that begins a hunk.
    Heading,
    Same {
        old: u64,
        new: u64,
    },
    Removed {
        old: u64,
    },
    Added {
        new: u64,
    },
    /// Such as that the file ends in no newline.
    Remark,
}

/// A carriage return is left at the end of a line only if the lines differ in having one.
pub fn lines(patch: &str) -> Vec<Line<'_>> {
    let (mut lines, mut next) = (Vec::new(), None);
    for line in patch.split_terminator('\n') {
        let (mark, text) = line.split_at_checked(1).unwrap_or_default();
        let count = |number: &mut u64| std::mem::replace(number, number.saturating_add(1));
        let (kind, text) = match (mark, &mut next) {
            ("@", _) => {
                next = first_numbers(line);
                (Kind::Heading, line)
            }
            (" ", Some((old, new))) => (Kind::Same { old: count(old), new: count(new) }, text),
            ("-", Some((old, _))) => (Kind::Removed { old: count(old) }, text),
            ("+", Some((_, new))) => (Kind::Added { new: count(new) }, text),
            ("\\", Some(_)) => (Kind::Remark, text.trim_start()),
            (_, _) => {
                next = None;
                continue;
            }
        };
        lines.push(Line { kind, text });
    }
    // A last line with no newline has no carriage return either.
    let is_ended = |index: usize| lines.get(index + 1).is_none_or(|next| next.kind != Kind::Remark);
    let has_return = |(index, line): (usize, &Line)| {
        !line.is_code() || !is_ended(index) || line.text.ends_with('\r')
    };
    if lines.iter().enumerate().all(has_return) {
        lines
            .iter_mut()
            .for_each(|line| line.text = line.text.strip_suffix('\r').unwrap_or(line.text));
    }
    lines
}

impl Line<'_> {
    pub fn is_code(&self) -> bool {
        !matches!(self.kind, Kind::Heading | Kind::Remark)
    }
}

/// From `@@ -3,7 +3,8 @@`.
fn first_numbers(heading: &str) -> Option<(u64, u64)> {
    let mut ranges =
        heading.split(' ').skip(1).map(|range| range.get(1..)?.split(',').next()?.parse().ok());
    ranges.next()?.zip(ranges.next()?)
}

#[cfg(test)]
mod tests {
    use super::Kind::*;
    use super::*;

    fn read(patch: &str) -> Vec<(Kind, &str)> {
        lines(patch).into_iter().map(|line| (line.kind, line.text)).collect()
    }

    #[test]
    fn a_line_that_looks_like_a_header_is_a_line_of_the_file() {
        let patch = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -7,2 +9 @@ fn f\n--- a/f\n é\n+++ b/f\n\\ No newline\n";
        let expected = [
            (Heading, "@@ -7,2 +9 @@ fn f"),
            (Removed { old: 7 }, "-- a/f"),
            (Same { old: 8, new: 9 }, "é"),
            (Added { new: 10 }, "++ b/f"),
            (Remark, "No newline"),
        ];
        assert_eq!(read(patch), expected);
    }

    #[test]
    fn the_headers_of_a_second_file_are_no_lines_of_the_first() {
        let patch = "@@ -1 +0,0 @@\n-file\ndiff --git a/f b/f\n--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+link\n";
        let code = read(patch).into_iter().filter(|(kind, _)| *kind != Heading);
        assert_eq!(
            Vec::from_iter(code),
            [(Removed { old: 1 }, "file"), (Added { new: 1 }, "link")]
        );
    }

    #[test]
    fn a_carriage_return_shows_only_where_it_is_a_change() {
        assert_eq!(read("@@ -1 +1 @@\n-a\r\n+b\r\n")[2].1, "b");
        assert_eq!(read("@@ -1 +1 @@\n-a\n+a\r\n")[2].1, "a\r");
    }
}
