//! Reading and moving refs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use reveille_core::CommitId;

use super::Git;
use super::call::{path_of, text_of};
use crate::error::Result;

/// Some of a repository's refs at one moment, by their full names.
#[derive(Clone, Debug, Default)]
pub(crate) struct Refs(BTreeMap<String, Ref>);

#[derive(Clone, Debug)]
struct Ref {
    id: CommitId,
    /// The ref that it stands for, if it is symbolic.
    target: Option<String>,
    checkout: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub(crate) struct RefUpdate {
    pub(crate) name: String,
    /// `None` deletes it.
    pub(crate) new: Option<CommitId>,
    /// If this is given, the update fails unless the ref is there.
    pub(crate) old: Option<CommitId>,
}

impl RefUpdate {
    pub(crate) fn set(name: impl Into<String>, new: &CommitId) -> Self {
        Self { name: name.into(), new: Some(new.clone()), old: None }
    }
}

impl Refs {
    pub(crate) fn get(&self, name: &str) -> Option<&CommitId> {
        self.0.get(name).map(|found| &found.id)
    }

    pub(crate) fn target(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.target.as_deref()
    }

    /// The directory in which a branch is checked out.
    pub(crate) fn checkout(&self, name: &str) -> Option<&PathBuf> {
        self.0.get(name)?.checkout.as_ref()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &CommitId)> {
        self.0.iter().map(|(name, found)| (name.as_str(), &found.id))
    }

    pub(crate) fn insert(&mut self, name: impl Into<String>, id: &CommitId) {
        self.0.insert(name.into(), Ref { id: id.clone(), target: None, checkout: None });
    }

    /// What takes a ref from where it is here to `new`, unless it is there already.
    pub(crate) fn update(&self, name: &str, new: Option<&CommitId>) -> Option<RefUpdate> {
        let old = self.get(name);
        (old != new).then(|| RefUpdate { name: name.into(), new: new.cloned(), old: old.cloned() })
    }
}

impl Git {
    /// The refs that have one of these names, or are under one.
    pub(crate) fn refs(&self, names: &[impl AsRef<str>]) -> Result<Refs> {
        let format = "--format=%(objectname)%00%(refname)%00%(symref)%00%(worktreepath)%00";
        let names = names.iter().map(AsRef::as_ref);
        let output = self.call(&["for-each-ref", format, "--"]).args(names).bytes()?;
        let fields: Vec<&[u8]> = output.split(|byte| *byte == 0).collect();
        let refs = fields.as_chunks().0.iter().map(|&[id, name, target, checkout]| {
            // Git also names a bare repository, and a checkout that has been deleted.
            let checkout = Some(path_of(checkout))
                .filter(|dir| !checkout.is_empty() && dir.join(".git").exists());
            let target = Some(text_of(target)).filter(|target| !target.is_empty());
            (text_of(name), Ref { id: text_of(id).as_str().into(), target, checkout })
        });
        Ok(Refs(refs.collect()))
    }

    /// The branch that `HEAD` names, without `refs/heads/`.
    pub(crate) fn current_branch(&self) -> Result<Option<String>> {
        Ok(Some(self.call(&["branch", "--show-current"]).text()?).filter(|name| !name.is_empty()))
    }

    /// All of them are made, or none is.
    pub(crate) fn update_refs(&self, updates: &[RefUpdate]) -> Result<()> {
        if updates.is_empty() {
            return Ok(());
        }
        let line = |RefUpdate { name, new, old }: &RefUpdate| {
            let old = old.as_ref().map(|old| format!(" {old}")).unwrap_or_default();
            match new {
                Some(new) => format!("update {name} {new}{old}\n"),
                None => format!("delete {name}{old}\n"),
            }
        };
        self.call(&["update-ref", "-m", "reveille", "--no-deref", "--stdin"])
            .input(updates.iter().map(line).collect::<String>())
            .run()
    }

    /// Moves a branch that is not checked out, if it is at `old`. The repository's hooks run.
    pub(crate) fn move_branch(&self, name: &str, old: &CommitId, new: &CommitId) -> Result<()> {
        let args = ["update-ref", "-m", "reveille: land", name, new.as_str(), old.as_str()];
        self.call(&args).with_hooks().run()
    }

    /// Moves the branch that is checked out, with its files. The repository's hooks run.
    pub(crate) fn fast_forward(&self, new: &CommitId) -> Result<()> {
        let options = ["--ff-only", "--no-overwrite-ignore", "--no-squash", "--quiet"];
        self.call(&["merge"]).args(options).args([new.as_str()]).with_hooks().run()
    }

    /// Takes the branch that is checked out back, and keeps what is uncommitted.
    pub(crate) fn rewind(&self, commit: &CommitId) -> Result<()> {
        self.call(&["reset", "--quiet", "--keep", commit.as_str()]).run()
    }
}
