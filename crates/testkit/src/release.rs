//! Running the program of a past release, and upgrading from it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Sandbox;

/// The program of a past release, which `scripts/install-test-tools` builds from git's history.
#[track_caller]
pub fn release(version: &str) -> PathBuf {
    let releases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/releases");
    let Ok(program) = releases.join(version).join("reveille").canonicalize() else {
        panic!("release {version} is not built; run scripts/install-test-tools");
    };
    program
}

impl Sandbox {
    /// Puts a copy of `program` at one path in the sandbox, and runs commands from there.
    ///
    /// A second call replaces the first copy by a rename, as an upgrade does: what is already
    /// running keeps the old program, and `daemon restart` finds the new one.
    pub fn install(&mut self, program: impl AsRef<Path>) {
        let dir = self.state.with_file_name("installed");
        let (draft, installed) = (dir.join("draft"), dir.join("reveille"));
        fs::create_dir_all(&dir).unwrap();
        // A descriptor of ours could leak into a fork and make the copy "text file busy".
        let copied = self.program_command("cp").arg(program.as_ref()).arg(&draft).status();
        assert!(copied.unwrap().success());
        fs::rename(draft, &installed).unwrap();
        self.program = installed;
    }
}
