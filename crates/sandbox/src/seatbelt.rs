//! The sandbox on macOS: a layout as a Seatbelt profile. It has never been run there.
#![cfg_attr(target_os = "linux", allow(dead_code, unreachable_pub))]

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::layout::{Layout, Shown};
use crate::{Error, Policy};

pub(crate) const WHEN_REFUSED: &str = "run Reveille outside any other sandbox";
const PROGRAM: &str = "/usr/bin/sandbox-exec";
/// Of two rules that match, the later wins. The services are those for names, certificates and
/// logs. The Keychain's are not among them, nor those that open other programs.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty sysctl-read ipc-posix* user-preference-read file-read*)
(allow signal process-info* (target same-sandbox))
(allow system-socket network-bind network-inbound)
(allow network-outbound (remote ip))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+)$"))
(allow mach-lookup
  (global-name-prefix "com.apple.system.opendirectoryd.")
  (global-name-prefix "com.apple.SystemConfiguration.")
  (global-name-prefix "com.apple.trustd")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.FSEvents")
  (global-name "com.apple.logd")
  (global-name "com.apple.networkd")
  (global-name "com.apple.system.notification_center"))
"#;

/// Nothing can be put in the place of `/tmp` here.
pub(crate) fn temporary_dir(own: PathBuf) -> PathBuf {
    own
}

pub(crate) fn trial() -> Result<Command, Error> {
    let mut command = Command::new(PROGRAM);
    command.args(["-p", BASE, "/bin/sh", "-c", ":"]);
    Ok(command)
}

/// It needs only the program and its arguments.
pub(crate) fn command(
    policy: &Policy,
    layout: &Layout,
    scratch: &Path,
    _temporary: &Path,
) -> Result<Command, Error> {
    let sockets = policy.sockets.iter().map(PathBuf::as_path).chain([scratch]);
    let sockets = Vec::from_iter(sockets.filter_map(|path| path.canonicalize().ok()));
    let mut command = Command::new(PROGRAM);
    command.arg("-p").arg(profile(layout, &sockets));
    Ok(command)
}

/// The profile has done it all.
pub(crate) fn restrict(_layout: &Layout, _sockets: &[PathBuf]) -> Result<(), Error> {
    Ok(())
}

/// Seatbelt binds whole processes, so here the work is not fenced.
pub fn fenced<T: Send>(_: &[&Path], _: &[&Path], work: impl FnOnce() -> T + Send) -> io::Result<T> {
    Ok(work())
}

fn profile(layout: &Layout, sockets: &[PathBuf]) -> String {
    let quoted = |path: &Path| path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
    let connect = |path: &Path| {
        format!("(allow network-outbound (remote unix-socket (subpath \"{}\")))\n", quoted(path))
    };
    let unborn = layout.unborn.iter().map(|path| (path, &Shown::Hidden));
    let mut profile = BASE.to_owned();
    for (path, shown) in layout.places.iter().chain(unborn) {
        let under = format!("(subpath \"{}\")", quoted(path));
        profile += &match shown {
            // Its names can still be looked up, on the way to a place that is opened again.
            Shown::Hidden | Shown::Temporary => {
                format!("(deny file-read-data file-write* {under})\n")
            }
            Shown::Read => format!("(allow file-read-data {under})\n(deny file-write* {under})\n"),
            Shown::Write => format!(
                "(allow file-read-data file-write* {under})\n(deny file-write-unlink (literal \"{}\"))\n{}",
                quoted(path),
                connect(path)
            ),
        };
    }
    profile + &sockets.iter().map(|path| connect(path)).collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deeper_place_comes_later_and_a_path_stays_a_string() {
        let places = [("/state/a\")(allow default", Shown::Read), ("/state", Shown::Hidden)];
        let places = places.map(|(path, shown)| (path.into(), shown)).into();
        let expected = r#"(deny file-read-data file-write* (subpath "/state"))
(allow file-read-data (subpath "/state/a\")(allow default"))
(deny file-write* (subpath "/state/a\")(allow default"))
"#;
        assert_eq!(
            profile(&Layout { places, ..Layout::default() }, &[]),
            [BASE, expected].concat()
        );
    }
}
