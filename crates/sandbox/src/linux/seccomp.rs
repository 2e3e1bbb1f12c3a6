//! The calls that reach outside with no file, signal or socket.

use std::collections::BTreeMap;

use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::SeccompCmpOp::{Eq, Ne};
use seccompiler::{BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule};

/// The requests of `ioctl` that type into a terminal, where the user's shell would read it.
const TIOCSTI: u64 = 0x5412;
const TIOCLINUX: u64 = 0x541C;

/// A program for another architecture, such as a 32-bit one, is killed at its first call.
pub(super) fn restrict() -> Result<(), seccompiler::Error> {
    let request = |number| SeccompRule::new(vec![SeccompCondition::new(1, Dword, Eq, number)?]);
    // A limit that is set on another process can end it.
    let on_another =
        vec![SeccompCondition::new(0, Dword, Ne, 0)?, SeccompCondition::new(2, Qword, Ne, 0)?];
    let refused = BTreeMap::from([
        (libc::SYS_ioctl, vec![request(TIOCSTI)?, request(TIOCLINUX)?]),
        (libc::SYS_prlimit64, vec![SeccompRule::new(on_another)?]),
        // The kernel's keyrings hold the user's tickets and passphrases.
        (libc::SYS_keyctl, Vec::new()),
        (libc::SYS_add_key, Vec::new()),
        (libc::SYS_request_key, Vec::new()),
    ]);
    let (refusal, machine) =
        (SeccompAction::Errno(libc::EPERM.cast_unsigned()), std::env::consts::ARCH);
    let filter = SeccompFilter::new(refused, SeccompAction::Allow, refusal, machine.try_into()?)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
