//! Having a check of a running fleet meet the logins and programs that the fleet has, and not this shell's.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use reveille_api::{Caller, Home};

use crate::exit::{Exit, Result};
use crate::fleet::Fleet;

const MARK: &str = "REVEILLE_IN_DAEMONS_ENVIRONMENT";
/// These say what the command means, and how it is shown.
const OWN: [&str; 5] = [reveille_config::VARIABLE, "USER", "TZ", "TERM", "NO_COLOR"];

pub(super) fn is_the_daemons() -> bool {
    env::var_os(MARK).is_some()
}

/// Starts this command again in the daemon's environment, and returns only if there is no need to.
pub(crate) fn adopt_the_daemons(fleet: &Fleet) -> Result {
    let is_wanted = !is_the_daemons() && matches!(fleet.caller(), Caller::Person { .. });
    let Some(variables) = reveille_daemon::tonight::environment(&fleet.home).filter(|_| is_wanted)
    else {
        return Ok(());
    };
    let mut again = Command::new(env::current_exe()?);
    again.args(env::args_os().skip(1)).env_clear();
    again.envs(variables.into_iter().filter(|(name, _)| !OWN.contains(&name.as_str())));
    again.envs(OWN.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
    Err(Exit::failure(again.env(Home::VARIABLE, fleet.home.path()).env(MARK, "1").exec()))
}
