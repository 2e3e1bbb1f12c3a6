//! Letting builds work inside with no more config.
//!
//! The user's own caches stay read-only, because their builds outside run what is in them: a
//! crate's `build.rs`, a wheel, a compiled Go package.

use std::path::{Path, PathBuf};

use crate::environment::is_secret;
use crate::places::named_by;
use crate::{Access, Furnishing, Policy};

/// Each variable, and its directory in the cache.
const CACHES: [(&str, &str); 11] = [
    ("XDG_CACHE_HOME", "xdg"),
    ("XDG_STATE_HOME", "state"),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("NPM_CONFIG_CACHE", "npm"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("GOPATH", "go"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOCACHE", "go-build"),
];
/// Browsers that test tools keep among their caches, and do not fetch again by themselves.
const INSTALLED_AMONG_CACHES: [&str; 3] = ["ms-playwright", "puppeteer", "Cypress"];
pub(crate) const NPMRC_VARIABLES: [&str; 2] = ["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"];

impl Policy {
    /// Has build tools that run in `workdir` keep their caches in `cache`. A variable that is the
    /// program's own by now is left as it is.
    pub fn build_in(&mut self, workdir: &Path, cache: &Path) {
        self.provide(cache);
        let home = self.home().to_owned();
        let environment = &mut self.environment;
        let is_own = |name: &str| environment.own.iter().any(|own| own.eq_ignore_ascii_case(name));
        let moved = CACHES.iter().filter(|(name, _)| !is_own(name));
        let moved =
            moved.map(|(name, dir)| (name.to_string(), cache.join(dir).display().to_string()));
        environment.set.extend(moved);
        // The keys are out of reach. Commits are signed when they leave the workspace.
        let unsigned = "'commit.gpgsign=false' 'tag.gpgsign=false'";
        environment.set.insert("GIT_CONFIG_PARAMETERS".to_owned(), unsigned.to_owned());
        if !is_own(NPMRC_VARIABLES[0]) {
            let named = NPMRC_VARIABLES.into_iter().find_map(named_by);
            self.npmrc = Some(named.unwrap_or_else(|| home.join(".npmrc")));
            self.set(Access::Hidden, self.npmrc.clone());
        }

        let cargo = named_by("CARGO_HOME").unwrap_or_else(|| home.join(".cargo"));
        // Cargo also reads each `.cargo` above where it runs, and would add its flags up twice.
        let is_above = workdir.ancestors().any(|dir| dir.join(".cargo") == cargo);
        let config = Some(cargo.join("config.toml")).filter(|_| !is_above);
        self.link(cache.join("cargo/config.toml"), config);
        let users = named_by("XDG_CACHE_HOME").unwrap_or_else(|| home.join(".cache"));
        for name in INSTALLED_AMONG_CACHES.into_iter().filter(|name| users.join(name).is_dir()) {
            self.link(cache.join("xdg").join(name), Some(users.join(name)));
        }
    }

    fn link(&mut self, at: PathBuf, to: Option<PathBuf>) {
        self.furnishings.push(match to.filter(|to| to.exists()) {
            Some(to) => Furnishing::Link { at, to },
            None => Furnishing::Nothing { at },
        });
    }
}

/// An `.npmrc` names the registry, and has the token for it too.
pub(crate) fn without_tokens(npmrc: &str) -> String {
    let is_setting = |line: &&str| {
        let (name, value) = line.split_once('=').unwrap_or((line, ""));
        // A token's name begins with its registry's address, and a comment may be an old token.
        !name.trim_start().starts_with(['/', '_', '#', ';'])
            && !is_secret(&name.to_uppercase(), value)
    };
    npmrc
        .trim_start_matches('\u{feff}')
        .lines()
        .filter(is_setting)
        .map(|line| format!("{line}\n"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_npmrc_keeps_its_registries_and_loses_its_tokens() {
        let npmrc = "\u{feff}//mirror.example/:_authToken=made-up\r\nregistry=https://mirror.example/\r\n\
                     _auth = made-up\r\n; old: made-up\r\n@me:registry=https://me:made-up@other.example\r\n";
        assert_eq!(without_tokens(npmrc), "registry=https://mirror.example/\n");
    }
}
