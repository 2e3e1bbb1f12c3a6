//! The files that have systemd or launchd run the daemon.

use std::env;
use std::path::{Path, PathBuf};

use reveille_api::{Error, Home};

pub const LAUNCHD_LABEL: &str = "dev.reveille.daemon";

reveille_core::words! {
    pub enum Manager {
        Systemd = "systemd",
        Launchd = "launchd",
    }
}

impl Manager {
    pub const NATIVE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };

    pub fn path(self) -> Result<PathBuf, Error> {
        let (home, config) = env::home_dir()
            .zip(reveille_config::config_home())
            .ok_or_else(|| Error::invalid("there is no home directory; set HOME"))?;

        Ok(match self {
            Self::Systemd => config.join("systemd/user/reveille.service"),
            Self::Launchd => home.join(format!("Library/LaunchAgents/{LAUNCHD_LABEL}.plist")),
        })
    }

    pub fn render(self, home: &Home, config: &Path) -> Result<String, Error> {
        let program = reveille_os::own_path().map_err(Error::unavailable)?;
        let [program, config] = [&program, config].map(|path| path.display().to_string());
        let words = [&program, "daemon", "--config", &config, "--supervisor", "service"];
        // A service starts with a bare PATH, on which no agent would be found.
        let path = self.variable("PATH", &env::var("PATH").unwrap_or_default());
        let (state, log) = (self.home_line(home), xml(&home.log().display().to_string()));
        Ok(match self {
            Self::Systemd => {
                let command = words.map(|word| quoted(word).replace('$', "$$")).join(" ");
                format!(
                    include_str!("service/unit.service"),
                    command = command,
                    state = state,
                    path = path
                )
            }
            Self::Launchd => {
                let command = words.map(|word| format!("<string>{}</string>", xml(word))).join("");
                format!(
                    include_str!("service/agent.plist"),
                    label = LAUNCHD_LABEL,
                    command = command,
                    state = state,
                    path = path,
                    log = log
                )
            }
        })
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
    let Ok(path) = Manager::NATIVE.path() else { return false };
    let enabled = match Manager::NATIVE {
        Manager::Systemd => path.with_file_name("default.target.wants").join("reveille.service"),
        Manager::Launchd => path,
    };
    std::fs::read_to_string(enabled)
        .is_ok_and(|text| text.contains(&Manager::NATIVE.home_line(home)))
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
