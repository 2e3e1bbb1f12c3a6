//! Keeping the copy of a login that is used inside the same as the user's own.
//!
//! An agent saves a refreshed login by renaming a file in the directory that has its hooks. That
//! directory must not be writable, so the agent gets another, and the login is carried across.

use std::fs::{self, File};
use std::io::{self, Read, Write};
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
    /// If both have changed, the user's wins. Nothing inside can log the user out, or in.
    pub(crate) fn share(&self) -> io::Result<()> {
        let real = self.users.canonicalize().unwrap_or_else(|_| self.users.clone());
        if read(&real) == read(&self.copy) && read(&real) == read(&self.agreed) {
            return Ok(());
        }
        let lock = reveille_os::private_file().open(self.agreed.with_added_extension("lock"))?;
        lock.lock()?;
        let (users, copy) = (read(&real), read(&self.copy));
        let is_whole = |text: &&Vec<u8>| serde_json::from_slice::<Map<String, Value>>(text).is_ok();
        let is_untouched = users.is_some() && users == read(&self.agreed);
        let newest = match &copy {
            Some(text) if is_untouched && is_whole(&text) => &copy,
            // It is being written.
            Some(_) if is_untouched => return Ok(()),
            Some(_) | None => &users,
        };
        // The record comes last, so that a kill in between loses nothing.
        [&real, &self.copy, &self.agreed].into_iter().try_for_each(|path| write(path, newest))
    }
}

/// It follows no link, and does not wait at a pipe.
fn read(path: &Path) -> Option<Vec<u8>> {
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let (file, mut text) = (File::options().read(true).custom_flags(flags).open(path), Vec::new());
    file.and_then(|file| file.take(LARGEST_BYTES).read_to_end(&mut text)).ok().map(|_| text)
}

fn write(path: &Path, text: &Option<Vec<u8>>) -> io::Result<()> {
    match text {
        _ if read(path) == *text => Ok(()),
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

    const OLD: &str = r#"{"token": "old"}"#;
    const NEW: &str = r#"{"token": "new"}"#;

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
    fn half_a_file_a_deletion_or_a_link_inside_never_reaches_the_user() {
        assert_eq!(after(|login| fs::write(&login.copy, "{\"tok")), [OLD, "{\"tok"]);
        assert_eq!(after(|login| fs::remove_file(&login.copy)), [OLD, OLD]);
        let link = |login: &Login| {
            let secret = login.copy.with_file_name("secret");
            fs::write(&secret, NEW).and(fs::remove_file(&login.copy))?;
            std::os::unix::fs::symlink(secret, &login.copy)
        };
        assert_eq!(after(link), [OLD, OLD]);
    }
}
