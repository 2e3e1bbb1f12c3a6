//! Where a config is, and what the paths in it refer to.

use std::env;
use std::path::{Path, PathBuf};

pub const FILE_NAME: &str = "reveille.toml";
pub const VARIABLE: &str = "REVEILLE_CONFIG";

/// The config that the user means: the one named, or else the first usual one that exists.
pub fn locate(named: Option<&Path>) -> Option<PathBuf> {
    let usual = [Some(PathBuf::from(FILE_NAME)), user_dir().map(|dir| dir.join(FILE_NAME))];
    let found = named
        .map(Path::to_owned)
        .or_else(|| path_in(VARIABLE))
        .or_else(|| usual.into_iter().flatten().find(|path| path.exists()));
    found.map(|path| normalize(&path))
}

/// Reveille's own directory among the user's configs.
pub fn user_dir() -> Option<PathBuf> {
    Some(config_home()?.join("reveille"))
}

/// Where all of the user's programs keep their configs.
pub fn config_home() -> Option<PathBuf> {
    path_in("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(".config")))
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Gives each config one spelling, so that two can be compared. If the file itself is a link, that
/// is not followed, and its relative paths start from where the link is.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let canonical = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    canonical().unwrap_or(path)
}

/// A path that is written in `file`: relative to that file, or with `~/` to the home directory.
pub(crate) fn resolve(file: &Path, written: &str) -> PathBuf {
    let in_home = written.strip_prefix("~/").and_then(|rest| Some(env::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| file.with_file_name("").join(written)).components().collect()
}
