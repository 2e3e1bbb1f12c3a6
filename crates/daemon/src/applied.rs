//! The copy of the config that was last applied.
//!
//! A daemon that replaces a dead one runs from it. A file that someone is half-way through editing
//! then neither takes effect unasked nor keeps the fleet from healing.

use std::path::PathBuf;

use reveille_api::{Error, Home};
use reveille_config::Config;

pub(crate) fn load(home: &Home) -> Option<Config> {
    serde_json::from_slice(&std::fs::read(home.applied_config()).ok()?).ok()
}

pub fn save(home: &Home, config: &Config) -> Result<(), Error> {
    if load(home).as_ref() == Some(config) {
        return Ok(());
    }
    let (path, json) = (home.applied_config(), serde_json::to_vec(config).map_err(Error::invalid)?);
    let saved = reveille_os::replace_file(&path, &json);
    saved.map(drop).map_err(|error| {
        Error::unavailable(format!("{} cannot be written: {error}", path.display()))
    })
}

/// The path of the config that this state directory last ran.
pub fn recorded_config(home: &Home) -> Option<PathBuf> {
    load(home).map(|config| config.path)
}
