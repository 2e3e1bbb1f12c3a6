//! Keeping the copy of a login that is used inside the same as the user's own.
//!
//! An agent saves a refreshed login by renaming a file in the directory that has its hooks. That
//! directory must not be writable, so the agent gets another, and the login is carried across.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::mem::discriminant;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const LARGEST_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Login {
    pub users: PathBuf,
    /// Its directory must be one that cannot be renamed from inside.
    pub copy: PathBuf,
    /// What both held when they were last the same. It is out of the program's reach.
    pub agreed: PathBuf,
}

impl Login {
    /// If both have changed, the user's wins.
    pub(crate) fn share(&self) -> io::Result<()> {
        let real = self.users.canonicalize().unwrap_or_else(|_| self.users.clone());
        let users = read(&real);
        if users == read(&self.copy) && users == read(&self.agreed) {
            return Ok(());
        }
        let lock = reveille_os::private_file().open(self.agreed.with_added_extension("lock"))?;
        lock.lock()?;
        let (users, copy, agreed) = (read(&real), read(&self.copy), read(&self.agreed));
        let is_untouched = users == agreed;
        let newest = match users.as_ref().zip(copy.as_ref()).filter(|_| is_untouched) {
            Some((users, copy)) => match refreshed(users, copy) {
                Some(text) => Some(text),
                // It is being written.
                None => return Ok(()),
            },
            None => users.clone(),
        };
        // The record comes last, so that a kill in between loses nothing.
        let all = [(&real, users), (&self.copy, copy), (&self.agreed, agreed)];
        all.iter()
            .filter(|(_, found)| *found != newest)
            .try_for_each(|(path, _)| write(path, &newest))
    }
}

/// The user's login, with the new value of each entry that it has. An entry is neither added,
/// dropped nor changed in kind, as one kind of opencode's names a server whose commands it runs.
fn refreshed(users: &[u8], copy: &[u8]) -> Option<Vec<u8>> {
    let [old, new] = [users, copy].map(serde_json::from_slice::<Map<String, Value>>);
    let (mut all, new) = old.ok().zip(new.ok())?;
    for (name, value) in &mut all {
        let is_alike = |new: &&Value| {
            discriminant(*new) == discriminant(value) && new["type"] == value["type"]
        };
        if let Some(new) = new.get(name).filter(is_alike) {
            *value = new.clone();
        }
    }
    if all == new { Some(copy.to_owned()) } else { serde_json::to_vec(&all).ok() }
}

/// It follows no link, and does not wait at a pipe.
fn read(path: &Path) -> Option<Vec<u8>> {
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let (file, mut text) = (File::options().read(true).custom_flags(flags).open(path), Vec::new());
    file.and_then(|file| file.take(LARGEST_BYTES).read_to_end(&mut text)).ok().map(|_| text)
}

fn write(path: &Path, text: &Option<Vec<u8>>) -> io::Result<()> {
    match text {
        None => fs::remove_file(path),
        Some(text) => {
            let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
            draft.write_all(text).and_then(|()| draft.as_file().sync_all())?;
            Ok(draft.persist(path).map(drop)?)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = r#"{"token":"old"}"#;
    const NEW: &str = r#"{"token":"new"}"#;

    /// The user's login and the copy, after they were the same and `change` has happened.
    fn after(change: impl Fn(&Login) -> io::Result<()>) -> [String; 2] {
        let dir = tempfile::tempdir().unwrap();
        let [users, copy, agreed] = ["users", "copy", "agreed"].map(|name| dir.path().join(name));
        let login = Login { users, copy, agreed };
        fs::write(&login.users, OLD).unwrap();
        login.share().and_then(|()| change(&login)).and_then(|()| login.share()).unwrap();
        [login.users, login.copy].map(|path| fs::read_to_string(path).unwrap_or_default())
    }

    #[test]
    fn a_refresh_on_either_side_reaches_the_other_and_the_users_wins() {
        assert_eq!(after(|login| fs::write(&login.copy, NEW)), [NEW, NEW]);
        assert_eq!(after(|login| fs::write(&login.users, NEW)), [NEW, NEW]);
        let both = |login: &Login| fs::write(&login.users, NEW).and(fs::write(&login.copy, "{}"));
        assert_eq!(after(both), [NEW, NEW]);
        assert_eq!(after(|login| fs::remove_file(&login.users)), ["", ""]);
    }

    #[test]
    fn half_a_file_a_deletion_a_new_entry_or_a_link_inside_never_reaches_the_user() {
        assert_eq!(after(|login| fs::write(&login.copy, "{\"tok")), [OLD, "{\"tok"]);
        assert_eq!(after(|login| fs::remove_file(&login.copy)), [OLD, OLD]);
        assert_eq!(after(|login| fs::write(&login.copy, r#"{"token":{},"more":1}"#)), [OLD, OLD]);
        let link = |login: &Login| {
            let secret = login.copy.with_file_name("secret");
            fs::write(&secret, NEW).and(fs::remove_file(&login.copy))?;
            std::os::unix::fs::symlink(secret, &login.copy)
        };
        assert_eq!(after(link), [OLD, OLD]);
    }
}
