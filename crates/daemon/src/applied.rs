//! The copy of the config that was last applied.
//!
//! A daemon that replaces a dead one runs from it. A file that someone is half-way through editing
//! then neither takes effect unasked nor keeps the fleet from healing.

use std::path::{Path, PathBuf};

use reveille_api::{Error, Home};
use reveille_config::Config;

use crate::projects;

pub fn load(home: &Home) -> Option<Config> {
    let mut config = as_saved(home)?;
    if !is_of_first_release(&config) {
        return Some(config);
    }
    config.notify.upgrade_from_first_release();
    // Its tasks are in the project of the config which it last ran.
    Some(projects::serve(home, config, Default::default()))
}

/// If none has been applied, the config at `draft`, and failing that an empty one.
pub fn or_draft(home: &Home, draft: Option<&Path>) -> Config {
    load(home).or_else(|| crate::offline::draft(draft)).unwrap_or_default()
}

fn as_saved(home: &Home) -> Option<Config> {
    serde_json::from_slice(&std::fs::read(home.applied_config()).ok()?).ok()
}

/// Release 0.1.0 knew no projects.
fn is_of_first_release(config: &Config) -> bool {
    config.settings.projects.all.is_empty()
}

/// The URL of the shared store that release 0.1.0 used from this state directory, if it did.
///
/// That release checked a server's certificate in full, whatever the `sslmode`. An upgrade must not
/// make the same URL less safe, so it is remembered for as long as the state directory lasts.
pub(crate) fn first_release_store(home: &Home) -> Option<String> {
    applied_by_first_release(home).or_else(|| std::fs::read_to_string(verified_store(home)).ok())
}

fn applied_by_first_release(home: &Home) -> Option<String> {
    Some(as_saved(home).filter(is_of_first_release)?.store?.url)
}

/// Where [`first_release_store`] is kept once the release's own copy of the config has gone.
pub(crate) fn verified_store(home: &Home) -> PathBuf {
    home.path().join("verified-store")
}

/// Call it before anything can replace or remove the release's copy of the config.
pub(crate) fn keep_first_release_store(home: &Home) -> Result<(), Error> {
    applied_by_first_release(home)
        .map_or(Ok(()), |url| write(&verified_store(home), url.as_bytes()))
}

pub fn save(home: &Home, config: &Config) -> Result<(), Error> {
    // A config that is fresh from its file has no projects either, and must not pass for the release's.
    let served = is_of_first_release(config)
        .then(|| projects::serve(home, config.clone(), Default::default()));
    let config = served.as_ref().unwrap_or(config);
    if as_saved(home).as_ref() == Some(config) {
        return Ok(());
    }
    keep_first_release_store(home)?;
    write(&home.applied_config(), &serde_json::to_vec(config).map_err(Error::invalid)?)
}

fn write(path: &Path, contents: &[u8]) -> Result<(), Error> {
    reveille_os::replace_file(path, contents).map(drop).map_err(|error| {
        Error::unavailable(format!("{} cannot be written: {error}", path.display()))
    })
}

/// The path of the config that this state directory last ran.
pub fn recorded_config(home: &Home) -> Option<PathBuf> {
    load(home).map(|config| config.path)
}
