//! Letting builds work inside with no more config.
//!
//! The user's own caches stay read-only, because their builds outside run what is in them: a
//! crate's `build.rs`, a wheel, a compiled Go package.

use std::fs;
use std::path::{Path, PathBuf};

use crate::environment::is_secret;
use crate::places::named_by;
use crate::{Access, Error, Furnishing, Policy};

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
const GIT_VARIABLE: &str = "GIT_CONFIG_GLOBAL";
const NPMRC_VARIABLES: [&str; 2] = ["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"];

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

    /// Gives the program its own copies of the user's settings for npm and for git.
    pub(crate) fn copy_settings(&mut self, dir: &Path) -> Result<(), Error> {
        let read =
            |path: &Path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        let npmrc = self.npmrc.as_ref().map(|it| (&NPMRC_VARIABLES[..], without_tokens(&read(it))));
        // Git saves its config by a rename, after which it could not be read from inside.
        let xdg = named_by("XDG_CONFIG_HOME").unwrap_or_else(|| self.home().join(".config"));
        let files = [xdg.join("git/config"), self.home().join(".gitconfig")];
        let joined = || files.iter().map(|file| with_full_includes(&read(file), file)).collect();
        let git = std::env::var_os(GIT_VARIABLE).is_none().then(|| (&[GIT_VARIABLE][..], joined()));
        for (variables, text) in npmrc.into_iter().chain(git) {
            let copy = dir.join(variables[0].to_lowercase());
            fs::write(&copy, text).map_err(Error::in_file(&copy))?;
            let named = variables.iter().map(|name| (name.to_string(), copy.display().to_string()));
            self.environment.set.extend(named);
        }
        Ok(())
    }

    fn link(&mut self, at: PathBuf, to: Option<PathBuf>) {
        self.furnishings.push(match to.filter(|to| to.exists()) {
            Some(to) => Furnishing::Link { at, to },
            None => Furnishing::Nothing { at },
        });
    }
}

/// A git config that means the same wherever it is put.
fn with_full_includes(config: &str, file: &Path) -> String {
    let dir =
        file.with_file_name("").display().to_string().replace('\\', "\\\\").replace('"', "\\\"");
    let mut is_include = false;
    let line = |line: &str| {
        if let Some(section) = line.trim_start().strip_prefix('[') {
            is_include = section.to_lowercase().starts_with("include");
        }
        let setting =
            line.split_once('=').filter(|(key, _)| is_include && key.trim_end().ends_with("path"));
        match setting.map(|(key, path)| (key, path.trim_start())) {
            Some((key, path)) if !path.trim_start_matches('"').starts_with(['/', '~']) => {
                format!("{key}= \"{dir}\"{path}\n")
            }
            Some(_) | None => format!("{line}\n"),
        }
    };
    config.trim_start_matches('\u{feff}').lines().map(line).collect()
}

/// An `.npmrc` names the registry, and has the token for it too.
fn without_tokens(npmrc: &str) -> String {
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
    fn a_git_config_that_is_moved_includes_the_same_files() {
        let config = "[include]\n\tpath = local\n\tpath = ~/other\n[tool]\n\tpath = kept";
        let moved =
            "[include]\n\tpath = \"/home/\"local\n\tpath = ~/other\n[tool]\n\tpath = kept\n";
        assert_eq!(with_full_includes(config, Path::new("/home/.gitconfig")), moved);
    }

    #[test]
    fn an_npmrc_keeps_its_registries_and_loses_its_tokens() {
        let npmrc = "\u{feff}//mirror.example/:_authToken=made-up\r\nregistry=https://mirror.example/\r\n\
                     _auth = made-up\r\n; old: made-up\r\n@me:registry=https://me:made-up@other.example\r\n";
        assert_eq!(without_tokens(npmrc), "registry=https://mirror.example/\n");
    }
}
