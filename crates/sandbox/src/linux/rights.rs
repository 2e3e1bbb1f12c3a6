//! Landlock, for what mounts cannot do.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};

use crate::Error;
use crate::layout::{Layout, Shown};

/// No signal leaves it, and no abstract socket outside is reached. Both came with Linux 6.12.
pub(super) fn scoped() -> Result<Ruleset, Error> {
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let scoped = required.scope(Scope::Signal | Scope::AbstractUnixSocket);
    Ok(scoped.map_err(|_| Error::OldKernel)?.set_compatibility(CompatLevel::BestEffort))
}

/// From Linux 7.1 this also refuses every socket that was made outside, but for those in `sockets`.
pub(super) fn restrict(layout: &Layout, sockets: &[PathBuf]) -> Result<(), Error> {
    let rights = AccessFs::ReadFile | AccessFs::ResolveUnix | AccessFs::Refer;
    let restrict = |scoped: Ruleset| {
        let rules =
            allow(scoped.handle_access(rights)?.create()?, readable(layout), AccessFs::ReadFile)?;
        // Once any right is handled, a move between directories needs this one.
        allow(allow(rules, ["/"], AccessFs::Refer)?, sockets, AccessFs::ResolveUnix)?
            .restrict_self()
    };
    Ok(restrict(scoped()?).map(drop).map_err(io::Error::other)?)
}

/// Does `work` on a thread that can reach only what is under these paths, whatever links it meets.
pub fn fenced<T: Send>(
    readable: &[&Path],
    writable: &[&Path],
    work: impl FnOnce() -> T + Send,
) -> io::Result<T> {
    let fence = || {
        let all = AccessFs::from_all(ABI::V3);
        let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let rules =
            required.handle_access(all)?.create()?.set_compatibility(CompatLevel::BestEffort);
        allow(allow(rules, readable, AccessFs::from_read(ABI::V3))?, writable, all)?.restrict_self()
    };
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| fence().map(|_| work()).map_err(io::Error::other));
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn allow(
    rules: RulesetCreated,
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
    rights: impl Into<BitFlags<AccessFs>>,
) -> Result<RulesetCreated, RulesetError> {
    rules.add_rules(path_beneath_rules(paths, rights.into()))
}

/// A mount cannot hide what does not exist yet, and it falls off a file that is saved by a rename.
/// So in a directory that has such a secret, only the other entries that are there now can be read.
fn readable(layout: &Layout) -> Vec<PathBuf> {
    let places = |wanted: &'static [Shown]| {
        layout.places.iter().filter(|(_, shown)| wanted.contains(shown)).map(|(path, _)| path)
    };
    let mut secrets = BTreeSet::from_iter(places(&[Shown::Hidden]).filter(|path| !path.is_dir()));
    secrets.extend(&layout.unborn);
    let above = BTreeSet::from_iter(secrets.iter().flat_map(|path| path.ancestors().skip(1)));
    let beside = above.iter().filter_map(|dir| dir.read_dir().ok()).flatten().flatten();
    let beside = beside.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    let whole = beside.map(|entry| entry.path()).chain(places(&[Shown::Read]).cloned());
    let whole = whole.chain(["/".into()]);
    let whole = whole.filter(|path| !secrets.contains(path) && !above.contains(path.as_path()));
    whole.chain(places(&[Shown::Write, Shown::Temporary]).cloned()).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn fenced_work_follows_no_link_out_and_the_caller_stays_free() {
        let dir = tempfile::tempdir().unwrap();
        let [own, theirs] = ["own", "theirs"].map(|name| dir.path().join(name));
        fs::create_dir(&own).and(fs::write(&theirs, "theirs")).unwrap();
        std::os::unix::fs::symlink(&theirs, own.join("link")).unwrap();
        let work = || ["file", "link"].map(|name| fs::write(own.join(name), "changed").is_ok());

        assert_eq!(fenced(&[], &[&own], work).unwrap(), [true, false]);
        assert!(fenced(&[], &[&own], || fs::read(own.join("link"))).unwrap().is_err());
        assert_eq!(work(), [true, true]);
    }
}
