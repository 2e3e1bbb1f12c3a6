//! The `.git` of a private clone: its own refs, config and hooks, and the objects of its source.
//!
//! It is written as files. That starts no process, and can be done over whatever an agent has left.

use std::fs::{self, Permissions};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use reveille_core::CommitId;

use crate::error::{Error, Result};
use crate::git::{Config, Layout, Refs, Setting, read_id};
use crate::{disk, walls};

/// A file that only our clones have. It names the commit that was checked out.
const MARKER: &str = "reveille";
/// Settings that describe how the source's own files are laid out, or that have been followed.
const NOT_PASSED_ON: [&str; 12] = [
    "include.",
    "includeif.",
    "extensions.",
    "core.repositoryformatversion",
    "core.bare",
    "core.worktree",
    "core.sparsecheckout",
    "core.splitindex",
    "core.ignorestat",
    "core.fsmonitor",
    "core.logallrefupdates",
    "index.sparse",
];
/// What git keeps while each kind of operation is half done.
const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply/applying", "`git am`"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick or revert"),
];

/// The user's repository, or one of its submodules.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) layout: &'a Layout,
    pub(super) config: &'a Config,
}

pub(super) struct PrivateClone<'a> {
    pub(super) top: &'a Path,
    pub(super) git_dir: PathBuf,
    pub(super) source: Option<Source<'a>>,
}

impl PrivateClone<'_> {
    /// Starts afresh at a commit, and on a branch of `refs` if one is named. Only the objects stay,
    /// and the index, which lets a checkout leave alone the files that need no change.
    pub(super) fn reset(
        &self,
        head: &CommitId,
        branch: Option<&str>,
        refs: &Refs,
        extra: &[Setting],
    ) -> Result<()> {
        let is_ours = is_ours(&self.git_dir);
        disk::make_dir(&self.git_dir)?;
        let is_kept = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            matches!(&*name, "objects" | "index" | MARKER) || name.starts_with("sharedindex.")
        };
        let mut stale = disk::entries(&self.git_dir);
        stale.retain(|path| !is_ours || !is_kept(path));
        stale.push(self.git_dir.join("objects/info"));
        stale.iter().try_for_each(|path| disk::remove(path))?;

        let mut packed = String::new();
        for (name, id) in refs.iter() {
            match refs.target(name) {
                Some(target) => self.write(name, format!("ref: {target}\n"))?,
                None => packed += &format!("{id} {name}\n"),
            }
        }
        self.write("packed-refs", packed)?;
        self.write("HEAD", branch.map_or(format!("{head}\n"), |name| format!("ref: {name}\n")))?;
        self.write(MARKER, format!("{head}\n"))?;
        for name in ["info/exclude", "info/attributes"] {
            self.write(name, self.read_source(name).unwrap_or_default())?;
        }
        self.refresh(extra)
    }

    /// Gives it the source's config and hooks as they are now, and clears what a killed git left.
    /// Its refs, and any operation that is half done, stay.
    pub(super) fn refresh(&self, extra: &[Setting]) -> Result<()> {
        remove_locks(&self.git_dir)?;
        for dir in ["objects/info", "objects/pack", "refs/heads", "refs/tags", "hooks"] {
            self.make_dir(dir)?;
        }
        disk::remove(&self.git_dir.join("info/grafts"))?;
        match self.read_source("shallow") {
            Some(shallow) => self.write("shallow", shallow)?,
            None => disk::remove(&self.git_dir.join("shallow"))?,
        }
        if let Some(Source { layout, .. }) = self.source {
            let objects = layout.common.join("objects");
            self.write(
                "objects/info/alternates",
                [objects.as_os_str().as_bytes(), b"\n"].concat(),
            )?;
            let hooks = disk::entries(&layout.common.join("hooks"));
            hooks.iter().try_for_each(|hook| self.copy_hook(hook))?;
        }
        self.write_config(extra)
    }

    pub(super) fn write_config(&self, extra: &[Setting]) -> Result<()> {
        self.write("config", self.config_file(extra))
    }

    pub(super) fn config_file(&self, extra: &[Setting]) -> Vec<u8> {
        let all = [&self.settings(), extra].concat();
        // `git config` will not set a key that is in the file twice.
        let is_overridden = |index: usize| {
            has_one_value(&all[index].key)
                && all[index + 1..].iter().any(|later| later.key == all[index].key)
        };
        (0..all.len())
            .filter(|index| !is_overridden(*index))
            .flat_map(|index| all[index].to_bytes())
            .collect()
    }

    pub(super) fn settings(&self) -> Vec<Setting> {
        let is_sha256 = given_commit(&self.git_dir).is_some_and(|id| id.as_str().len() == 64);
        let promisor = self.source.and_then(|source| source.config.text("extensions.partialclone"));
        let version = if is_sha256 || promisor.is_some() { "1" } else { "0" };
        let mut settings = vec![
            Setting::new("core.repositoryformatversion", version),
            Setting::new("core.bare", "false"),
            Setting::new("core.logallrefupdates", "true"),
            Setting::new("core.sparsecheckout", "false"),
        ];
        settings.extend(is_sha256.then(|| Setting::new("extensions.objectformat", "sha256")));
        settings.extend(promisor.map(|remote| Setting::new("extensions.partialclone", remote)));
        let Some(Source { layout, config }) = self.source else { return settings };
        let is_passed_on = |setting: &&Setting| {
            setting.is_particular && !NOT_PASSED_ON.iter().any(|key| setting.key.starts_with(key))
        };
        let passed_on = config.settings().iter().filter(is_passed_on);
        settings.extend(passed_on.map(|setting| with_absolute_path(setting, &layout.top)));
        let path = |key, path: PathBuf| Setting::new(key, path.into_os_string().into_vec());
        let large_files = config.path("lfs.storage").unwrap_or_else(|| "lfs".into());
        // A sandbox cannot write there. LFS reads the user's files by way of the borrowed objects.
        let storage = if walls::are_up() { "lfs".into() } else { layout.common.join(large_files) };
        settings.push(path("lfs.storage", storage));
        // Hooks that are tracked are run from the workspace. Others are only in the user's checkout.
        if let Some(hooks) =
            config.path("core.hookspath").filter(|dir| !self.top.join(dir).is_dir())
        {
            settings.push(path("core.hookspath", layout.top.join(hooks)));
        }
        settings
    }

    fn copy_hook(&self, hook: &Path) -> Result<()> {
        let copy = self.git_dir.join("hooks").join(hook.file_name().unwrap_or_default());
        if hook.extension().is_some_and(|extension| extension == "sample") {
            return Ok(());
        }
        let is_program =
            |file: fs::Metadata| file.is_file() && file.permissions().mode() & 0o100 != 0;
        if !hook.is_symlink() || !hook.metadata().is_ok_and(is_program) {
            return match self.may_copy(hook) {
                true => disk::mirror(&hook.canonicalize().unwrap_or_else(|_| hook.into()), &copy),
                false => disk::link(hook, &copy),
            };
        }
        // A linked hook may look for files beside its target, so it is run where it is.
        let quoted = hook.to_string_lossy().replace('\'', r"'\''");
        disk::write(&copy, format!("#!/bin/sh\nexec '{quoted}' \"$@\"\n"))?;
        disk::open(&copy)?
            .set_permissions(Permissions::from_mode(0o755))
            .map_err(Error::in_file(&copy))
    }

    fn read_source(&self, name: &str) -> Option<Vec<u8>> {
        let file = self.source?.layout.common.join(name);
        fs::read(&file).ok().filter(|_| self.may_copy(&file))
    }

    /// A link of the user's may lead to a tracked file, which work that has landed can turn into a
    /// link to anything. So nothing is copied into a sandbox from outside the source's `.git`.
    fn may_copy(&self, file: &Path) -> bool {
        let is_inside = |source: Source| {
            file.canonicalize().is_ok_and(|it| it.starts_with(&source.layout.common))
        };
        !walls::are_up() || self.source.is_some_and(is_inside)
    }

    fn make_dir(&self, name: &str) -> Result<()> {
        let mut dir = self.git_dir.clone();
        name.split('/').try_for_each(|part| {
            dir.push(part);
            disk::make_dir(&dir)
        })
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        disk::write(&self.git_dir.join(name), contents)
    }
}

pub(super) fn is_ours(git_dir: &Path) -> bool {
    disk::is_dir(git_dir) && git_dir.join(MARKER).is_file()
}

/// The commit at which the clone was last started afresh.
pub(super) fn given_commit(git_dir: &Path) -> Option<CommitId> {
    read_id(git_dir, MARKER)
}

pub(crate) fn unfinished_operation(git_dir: &Path) -> Option<&'static str> {
    OPERATIONS.iter().find(|(file, _)| git_dir.join(file).exists()).map(|(_, name)| *name)
}

/// Forgets the stash, and any operation that is half done.
pub(super) fn abandon_operations(git_dir: &Path) -> Result<()> {
    let others = ["MERGE_MSG", "MERGE_AUTOSTASH", "refs/stash", "logs/refs/stash"];
    let mut names = OPERATIONS.iter().map(|(file, _)| *file).chain(others);
    names.try_for_each(|name| disk::remove(&git_dir.join(name)))
}

/// No git may be running in the clone.
pub(super) fn remove_locks(git_dir: &Path) -> Result<()> {
    for path in disk::entries(git_dir) {
        let name = path.file_name().unwrap_or_default().as_bytes();
        // Directories of loose objects have names of two digits, and are many.
        let holds_objects = name.len() == 2 && git_dir.ends_with("objects");
        if name.ends_with(b".lock") || name == b"packed-refs.new" {
            disk::remove(&path)?;
        } else if !holds_objects && disk::is_dir(&path) {
            remove_locks(&path)?;
        }
    }
    Ok(())
}

/// Whether it has as many objects as would make git collect its garbage.
pub(super) fn is_bloated(git_dir: &Path) -> bool {
    let count = |dir| disk::entries(&git_dir.join("objects").join(dir)).len();
    count("17") > 27 || count("pack") > 150
}

fn has_one_value(key: &str) -> bool {
    let is_in = |section: &&str| key.starts_with(section);
    ["core.", "user.", "commit.", "gpg.", "lfs.", "submodule."].iter().any(is_in)
        && !matches!(key, "core.gitproxy" | "submodule.active")
}

/// A remote's address, or a key's file, can be relative to the user's checkout.
fn with_absolute_path(setting: &Setting, top: &Path) -> Setting {
    let (key, path) = (&setting.key, Path::new(std::ffi::OsStr::from_bytes(&setting.value)));
    let is_address = key.starts_with("remote.") && key.ends_with("url");
    let is_file = matches!(key.as_str(), "user.signingkey" | "gpg.ssh.allowedsignersfile");
    let full = top.join(path);
    let exists = full.exists() || full.with_added_extension("git").exists();
    if is_address && (exists || path.starts_with("..")) || is_file && full.is_file() {
        return Setting::new(key, full.into_os_string().into_vec());
    }
    setting.clone()
}
