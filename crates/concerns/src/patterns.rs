//! Patterns for paths, which are the lines of a `.gitignore` at the top of the repository.

use std::path::{Component, Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("a pattern cannot be empty; \"**\" matches every file")]
    Empty,
    #[error("a pattern cannot leave the repository; write it without \"..\"")]
    Outside,
    #[error("a pattern that begins with \"#\" is a comment; write \"\\#\" for the character")]
    Comment,
    #[error(transparent)]
    Syntax(#[from] ignore::Error),
}

/// Whether this can be one of a queue's `tests` or `protect`.
pub fn check_pattern(pattern: &str) -> Result<(), PatternError> {
    add(&mut builder(), pattern)
}

pub(crate) struct Patterns(Gitignore);

impl Patterns {
    /// One that [`check_pattern`] refuses matches nothing.
    pub(crate) fn new(patterns: &[impl AsRef<str>]) -> Self {
        let mut builder = builder();
        for pattern in patterns {
            add(&mut builder, pattern.as_ref()).ok();
        }
        Self(builder.build().expect("each pattern was checked as it was added"))
    }

    pub(crate) fn matches(&self, path: &str) -> bool {
        // A tree that is made without git can have a path such as `/a` or `.//a`, at which `ignore` panics.
        let names = Path::new(path).components().filter(|it| matches!(it, Component::Normal(_)));
        self.0.matched_path_or_any_parents(PathBuf::from_iter(names), false).is_ignore()
    }
}

fn builder() -> GitignoreBuilder {
    let mut builder = GitignoreBuilder::new(".");
    builder.allow_unclosed_class(false);
    builder
}

fn add(builder: &mut GitignoreBuilder, pattern: &str) -> Result<(), PatternError> {
    // People write `./ci` for what git calls `/ci`.
    let pattern = if pattern.starts_with("./") { &pattern[1..] } else { pattern };
    if matches!(pattern.trim().trim_matches('/'), "" | ".") {
        return Err(PatternError::Empty);
    }
    if pattern.split('/').any(|part| part == "..") {
        return Err(PatternError::Outside);
    }
    if pattern.starts_with('#') {
        return Err(PatternError::Comment);
    }
    builder.add_line(None, pattern)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_with_a_root_is_matched_as_one_in_the_repository() {
        let patterns = Patterns::new(&["ci/**"]);
        assert!(patterns.matches("//ci/run") && patterns.matches(".//ci/run"));
        assert!(!patterns.matches("/"));
    }
}
