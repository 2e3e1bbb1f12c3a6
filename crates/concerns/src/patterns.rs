//! Patterns for paths, which are read as in a `.gitignore`.
//!
//! One with no `/` but at its end matches at any depth, and one that matches a directory matches
//! all that is in it.

use glob::{MatchOptions, Pattern};

const OPTIONS: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("a pattern cannot be empty; \"**\" matches every file")]
    Empty,
    #[error("a pattern cannot leave the repository; write it without \"..\"")]
    Outside,
    #[error("a pattern cannot begin with \"!\"; list what is to match")]
    Negated,
    #[error("a pattern cannot have alternatives in braces; write one pattern for each")]
    Braces,
    #[error("{}", .0.msg)]
    Syntax(#[from] glob::PatternError),
}

/// Whether this can be one of a queue's `tests` or `protect`.
pub fn check_pattern(pattern: &str) -> Result<(), PatternError> {
    compile(pattern).map(drop)
}

pub(crate) struct Patterns(Vec<Compiled>);

enum Compiled {
    /// For the name of a file, or of any directory above it.
    Name(Pattern),
    FromTop(Pattern),
}

impl Patterns {
    /// One that [`check_pattern`] refuses matches nothing.
    pub(crate) fn new(patterns: &[impl AsRef<str>]) -> Self {
        Self(patterns.iter().filter_map(|pattern| compile(pattern.as_ref()).ok()).collect())
    }

    pub(crate) fn matches(&self, path: &str) -> bool {
        let ancestors = || path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
        self.0.iter().any(|compiled| match compiled {
            Compiled::Name(glob) => path.split('/').any(|name| glob.matches_with(name, OPTIONS)),
            Compiled::FromTop(glob) => ancestors().any(|path| glob.matches_with(path, OPTIONS)),
        })
    }
}

fn compile(pattern: &str) -> Result<Compiled, PatternError> {
    let pattern = pattern.trim_end_matches('/');
    let relative = pattern.trim_start_matches("./").trim_start_matches('/');
    if relative.is_empty() || relative == "." {
        Err(PatternError::Empty)
    } else if relative.split('/').any(|part| part == "..") {
        Err(PatternError::Outside)
    } else if pattern.starts_with('!') {
        Err(PatternError::Negated)
    } else if pattern.split_once('{').is_some_and(|(_, rest)| rest.contains(',')) {
        Err(PatternError::Braces)
    } else if pattern.contains('/') {
        Ok(Compiled::FromTop(Pattern::new(relative)?))
    } else {
        Ok(Compiled::Name(Pattern::new(relative)?))
    }
}
