//! The files that have systemd or launchd run the daemon.

use std::env;
use std::path::{Path, PathBuf};

use reveille_api::{Error, Home};
use reveille_core::text::digest;

const LAUNCHD_LABEL: &str = "dev.reveille.daemon";

reveille_core::words! {
    pub enum Manager {
        Systemd = "systemd",
        Launchd = "launchd",
    }
}

impl Manager {
    pub const NATIVE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };

    /// The file of this state directory's service. The first to be installed has the plain name, and
    /// any other has a digest of its path too, so that none overwrites another.
    pub fn path(self, state: &Home) -> Result<PathBuf, Error> {
        let (home, config) = env::home_dir()
            .zip(reveille_config::config_home())
            .ok_or_else(|| Error::invalid("there is no home directory; set HOME"))?;
        let named = |suffix: &str| match self {
            Self::Systemd => config.join(format!("systemd/user/reveille{suffix}.service")),
            Self::Launchd => {
                home.join(format!("Library/LaunchAgents/{LAUNCHD_LABEL}{suffix}.plist"))
            }
        };
        let suffix = format!("-{:06x}", digest(state.path().as_os_str().as_encoded_bytes()) >> 40);
        let (plain, own) = (named(""), named(&suffix));
        let is_free = !plain.exists() || self.is_for(&plain, state);
        Ok(if is_free && !own.exists() { plain } else { own })
    }

    /// What the manager's own commands call the service.
    pub fn name(self, state: &Home) -> Result<String, Error> {
        Ok(self.path(state)?.file_stem().unwrap_or_default().to_string_lossy().into_owned())
    }

    /// What has the manager start the service with the machine.
    pub fn enabling_path(self, state: &Home) -> Result<PathBuf, Error> {
        let path = self.path(state)?;
        Ok(match self {
            Self::Systemd => path
                .with_file_name("default.target.wants")
                .join(path.file_name().unwrap_or_default()),
            Self::Launchd => path,
        })
    }

    fn is_for(self, file: &Path, state: &Home) -> bool {
        std::fs::read_to_string(file).is_ok_and(|text| text.contains(&self.home_line(state)))
    }

    pub fn render(self, home: &Home, config: &Path) -> Result<String, Error> {
        let program = reveille_os::own_path().map_err(Error::unavailable)?;
        let [program, config] = [&program, config].map(|path| path.display().to_string());
        let words = [&program, "daemon", "--config", &config, "--supervisor", "service"];
        let variables = self.inherited();
        let (state, log) = (self.home_line(home), xml(&home.log().display().to_string()));
        Ok(match self {
            Self::Systemd => {
                let command = words.map(|word| quoted(word).replace('$', "$$")).join(" ");
                format!(
                    include_str!("service/unit.service"),
                    command = command,
                    state = state,
                    variables = variables
                )
            }
            Self::Launchd => {
                let command = words.map(|word| format!("<string>{}</string>", xml(word))).join("");
                format!(
                    include_str!("service/agent.plist"),
                    label = self.name(home)?,
                    command = command,
                    state = state,
                    variables = variables,
                    log = log
                )
            }
        })
    }

    /// A service starts with a bare environment, in which it would find no agent, and would not
    /// trust the authorities that this shell does. It also starts in another directory.
    fn inherited(self) -> String {
        let authorities = reveille_tls::VARIABLES.into_iter().filter_map(|name| {
            let paths = reveille_tls::paths_in(name).into_iter().flat_map(std::path::absolute);
            let value = env::join_paths(paths).ok().filter(|value| !value.is_empty())?;
            Some(self.variable(name, &value.to_string_lossy()))
        });
        let path = self.variable("PATH", &env::var("PATH").unwrap_or_default());
        [path].into_iter().chain(authorities).collect::<Vec<_>>().join("\n")
    }

    fn home_line(self, home: &Home) -> String {
        self.variable(Home::VARIABLE, &home.path().display().to_string())
    }

    fn variable(self, name: &str, value: &str) -> String {
        match self {
            Self::Systemd => format!("Environment={}", quoted(&format!("{name}={value}"))),
            Self::Launchd => format!("<key>{name}</key><string>{}</string>", xml(value)),
        }
    }
}

/// Whether a service for this state directory starts with the machine.
pub(crate) fn is_installed(home: &Home) -> bool {
    Manager::NATIVE.enabling_path(home).is_ok_and(|path| Manager::NATIVE.is_for(&path, home))
}

fn quoted(word: &str) -> String {
    format!(
        "\"{}\"",
        word.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('%', "%%")
    )
}

fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
