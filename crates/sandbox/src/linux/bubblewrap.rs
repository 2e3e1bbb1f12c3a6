//! A layout as bubblewrap's arguments.

use std::path::Path;
use std::process::Command;

use crate::layout::{Layout, Shown};
use crate::{DOOR_VARIABLE, Error, Policy};

/// NixOS keeps its programs behind these links, in the hidden `/run`.
const SYSTEM_LINKS: [&str; 2] = ["/run/current-system", "/run/opengl-driver"];

/// With everything in sight, and nothing writable.
pub(super) fn bare() -> Result<Command, Error> {
    // A relative entry of PATH would be looked for among the program's own files.
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = reveille_os::find_program("bwrap", &path, Path::new("/"));
    let mut command = Command::new(found.ok_or(Error::NoBubblewrap)?);
    // Root gets a user namespace too, and loses its capabilities. `/proc` is read-only with the
    // rest, because root can change the kernel's settings there with none.
    command.args(["--unshare-user", "--unshare-ipc", "--cap-drop", "ALL"]);
    command.args(["--ro-bind", "/", "/", "--dev", "/dev"]);
    Ok(command)
}

/// It needs only the program and its arguments.
pub(crate) fn command(
    policy: &Policy,
    layout: &Layout,
    _scratch: &Path,
    temporary: &Path,
) -> Result<Command, Error> {
    let (mut command, mut emptied) = (bare()?, Vec::new());
    for (path, shown) in &layout.places {
        let (option, source) = match shown {
            Shown::Hidden if path.is_dir() => {
                command.arg("--tmpfs").arg(path);
                emptied.push(path);
                continue;
            }
            // A device cannot be opened where it is bound in this way.
            Shown::Hidden => ("--ro-bind", Path::new("/dev/null")),
            Shown::Temporary => ("--bind", temporary),
            Shown::Read => ("--ro-bind", path.as_path()),
            Shown::Write if path.starts_with("/dev") => ("--dev-bind", path.as_path()),
            Shown::Write => ("--bind", path.as_path()),
        };
        command.arg(option).arg(source).arg(path);
    }
    let to_door = policy.door_link.as_ref().and_then(|link| {
        let link = link.parent()?.canonicalize().ok()?.join(link.file_name()?);
        Some((link, policy.environment.set.get(DOOR_VARIABLE)?.into()))
    });
    let of_system = SYSTEM_LINKS.map(Path::new).into_iter();
    let of_system = of_system.filter_map(|link| Some((link.to_owned(), link.read_link().ok()?)));
    for (link, target) in of_system.chain(to_door) {
        if layout.around(&link).1 == Shown::Hidden {
            command.arg("--symlink").arg(target).arg(link);
        }
    }
    // This comes last, as the places that are opened again need directories to be made for them.
    emptied.iter().for_each(|dir| _ = command.arg("--remount-ro").arg(dir));
    command.arg("--chdir").arg(std::env::current_dir()?).arg("--");
    Ok(command)
}
