//! Where a config is, and what the paths in it refer to.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub const FILE_NAME: &str = "reveille.toml";
pub const VARIABLE: &str = "REVEILLE_CONFIG";

/// The config that the user means: the one named, or else the nearest, or else their own.
pub fn locate(named: Option<&Path>) -> Option<PathBuf> {
    let here = || Some(PathBuf::from(FILE_NAME)).filter(|path| path.exists());
    let above = || env::current_dir().ok()?.ancestors().find_map(config_in);
    let users = || Some(user_dir()?.join(FILE_NAME)).filter(|path| path.exists());
    named_config(named).or_else(|| Some(normalize(&here().or_else(above).or_else(users)?)))
}

/// By a flag, or else by the environment.
pub fn named_config(flag: Option<&Path>) -> Option<PathBuf> {
    flag.map(Path::to_owned).or_else(|| path_in(VARIABLE)).map(|path| normalize(&path))
}

/// A config runs commands as the user, and anyone can put one in a directory such as `/tmp`. So one
/// that is come across counts only if it is theirs, or has the same owner as the current directory.
pub fn config_in(dir: &Path) -> Option<PathBuf> {
    let path = dir.join(FILE_NAME);
    let owner = |path: &Path| path.symlink_metadata().ok().map(|file| file.uid());
    let found = owner(&path)?;
    (found == reveille_os::user_id() || Some(found) == owner(Path::new("."))).then_some(path)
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
