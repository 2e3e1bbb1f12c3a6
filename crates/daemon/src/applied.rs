//! The copy of the config that was last applied.
//!
//! A daemon that replaces a dead one runs from it. A file that someone is half-way through editing
//! then neither takes effect unasked nor keeps the fleet from healing.

use std::path::PathBuf;

use reveille_api::{Error, Home};
use reveille_config::Config;

use crate::projects;

pub fn load(home: &Home) -> Option<Config> {
    let config: Config =
        serde_json::from_slice(&std::fs::read(home.applied_config()).ok()?).ok()?;
    // Release 0.1.0 knew no projects. Its tasks are in that of the config which it last ran.
    let is_alone = config.settings.projects.all.is_empty();
    Some(if is_alone { projects::serve(home, config, Default::default()) } else { config })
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
