//! Which variables a program gets. A secret can have any name, so one that is inherited passes
//! only if it is known to be none.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use serde::{Deserialize, Serialize};

/// The names that say how to build and to show things. A `*` stands for any ending.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "PATH", "USER", "LOGNAME", "HOSTNAME", "EMAIL", "EDITOR", "VISUAL", "PAGER", "LESS", "TZ",
    "LANG*", "LC_*", "TERM*", "COLORTERM", "COLUMNS", "LINES", "XDG_*", "REVEILLE_*",
    "GIT_AUTHOR_*", "GIT_COMMITTER_*",
    "CC", "CXX", "AR", "LD", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "MAKEFLAGS", "CMAKE_*",
    "PKG_CONFIG*", "NIX_*", "CARGO_*", "RUST*", "NODE_*", "NPM_CONFIG_*", "YARN_*", "PIP_*", "UV_*",
    "PYTHON*", "PYENV_*", "CONDA_*", "GOFLAGS", "GOPROXY", "GOPRIVATE", "GOSUMDB", "GONO*",
    "GOTOOLCHAIN", "CGO_*", "JAVA_*", "MAVEN_OPTS", "GRADLE_OPTS", "AWS_REGION", "AWS_PROFILE",
];
/// A proxy's address passes even with a password in it, as nothing could be reached without it.
const PROXIES: &[&str] = &["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
/// These name what cannot be reached or written from inside, or are part of what may be a secret.
const USELESS: &[&str] = &[
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "GOTMPDIR",
    "GPG_*",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_VALUE_*",
];
const SECRET_WORDS: &[&str] = &["TOKEN", "SECRET", "PASS", "KEY", "CREDENTIAL", "COOKIE", "AUTH"];
const SWITCHES: &[&str] = &["", "0", "1", "true", "false", "yes", "no", "on", "off", "none"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Environment {
    /// The names that pass whatever they hold, because they are the program's own. A `*` stands
    /// for any ending.
    pub own: Vec<String>,
    /// These replace any that is inherited. None may be a secret.
    pub set: BTreeMap<String, String>,
}

impl Environment {
    pub fn passes(&self, name: &OsStr, value: &OsStr) -> bool {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let capitals = name.to_ascii_uppercase();
        let is_among = |list: &[&str]| list.iter().any(|pattern| fits(&capitals, pattern));
        if is_among(PROXIES) || self.own.iter().any(|pattern| fits(&name, pattern)) {
            return true;
        }
        let is_harmless = is_among(SETTINGS) || SWITCHES.contains(&&*value) || is_paths(&value);
        is_harmless && !is_among(USELESS) && !is_secret(&capitals, &value)
    }

    /// What a program gets of this process's own.
    pub(crate) fn variables(&self) -> Vec<(OsString, OsString)> {
        let inherited = std::env::vars_os().filter(|(name, value)| self.passes(name, value));
        inherited.chain(self.set.iter().map(|(name, value)| (name.into(), value.into()))).collect()
    }
}

fn fits(name: &str, pattern: &str) -> bool {
    pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start))
}

/// A key in base 64 may begin with a slash too, so the first directory must exist.
fn is_paths(value: &str) -> bool {
    let top = value.strip_prefix('/').and_then(|rest| rest.split(['/', ':']).next());
    top.is_some_and(|top| std::path::Path::new("/").join(top).is_dir())
}

pub(crate) fn is_secret(name_in_capitals: &str, value: &str) -> bool {
    let name = name_in_capitals.replace("AUTHOR_", "");
    let mut authorities = value.split("://").skip(1).filter_map(|rest| rest.split('/').next());
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || authorities.any(|authority| authority.contains('@'))
        || reveille_secrets::secrets_in(value).next().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(variable: &str) -> bool {
        let (name, value) = variable.split_once('=').unwrap();
        let own = ["ANTHROPIC_*", "GIVEN_KEY"].map(str::to_owned).into();
        Environment { own, ..Environment::default() }.passes(name.as_ref(), value.as_ref())
    }

    #[test]
    fn settings_paths_and_its_own_secrets_pass() {
        for variable in [
            "ANTHROPIC_API_KEY=made-up",
            "GIVEN_KEY=made-up",
            "RUSTFLAGS=-D warnings",
            "npm_config_registry=https://mirror.example/npm/@scope",
            "https_proxy=http://me:made-up@proxy.example",
            "ANDROID_HOME=/usr/lib/android:/opt",
            "GIT_AUTHOR_NAME=tester",
            "CI=true",
        ] {
            assert!(passes(variable), "{variable}");
        }
    }

    #[test]
    fn no_other_secret_does_whatever_its_name() {
        let token = format!("NODE_FLAVOUR=ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6");
        for variable in [
            "OPENAI_API_KEY=made-up",
            "GIVEN_KEY_2=made-up",
            "FAVOURITE_WORD=made-up",
            "SIGNER=/kq3Made/Up",
            "CARGO_REGISTRY_TOKEN=made-up",
            "npm_config_//registry.example/:_authToken=made-up",
            "PIP_INDEX_URL=https://me:made-up@mirror.example/simple",
            "SSH_AUTH_SOCK=/tmp/agent",
            &token,
        ] {
            assert!(!passes(variable), "{variable}");
        }
    }
}
