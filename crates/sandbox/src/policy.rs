//! What a program may reach.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Environment, Error, Furnishing, Login, places};

/// What no rule covers can be read, and not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Hidden,
    /// The program's own temporary directory takes its place.
    Temporary,
    Read,
    Write,
    /// It stays in sight if it is in a temporary directory. Unlike `Read`, this opens nothing hidden.
    Needed,
    /// It cannot be written, though what is around it can. This opens nothing hidden either.
    Protected,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Policy {
    /// Each covers all that is under its path. The deepest wins, and of two for one path the later.
    pub(crate) rules: Vec<(PathBuf, Access)>,
    /// The places in which a socket that was made outside may be connected to.
    pub sockets: Vec<PathBuf>,
    /// Directories that are made first, if they are missing.
    pub made: Vec<PathBuf>,
    /// Files that are then written with this text, if they are missing from a directory that exists.
    pub written: Vec<(PathBuf, String)>,
    pub furnishings: Vec<Furnishing>,
    pub environment: Environment,
    pub login: Option<Login>,
    /// A link to the door is put here, if this is in a hidden directory.
    pub door_link: Option<PathBuf>,
    /// The user's own, of which the program gets a copy without the tokens.
    pub(crate) npmrc: Option<PathBuf>,
    /// Where each launch gets a directory. Its parent's parent must exist.
    pub(crate) launches: PathBuf,
    home: PathBuf,
}

impl Policy {
    /// Nothing can be written, and the usual homes of credentials and of sockets are hidden.
    pub fn new(home: &Path, launches: PathBuf) -> Self {
        let mut policy = Self {
            rules: Vec::new(),
            sockets: places::name_services(),
            made: Vec::new(),
            written: Vec::new(),
            furnishings: Vec::new(),
            environment: Environment::default(),
            login: None,
            door_link: None,
            npmrc: None,
            launches,
            home: home.to_owned(),
        };
        policy.set(Access::Hidden, places::sockets());
        policy.set(Access::Temporary, places::temporary().into_iter().filter(|dir| dir != home));
        policy.set(Access::Read, places::system_files());
        policy.set(Access::Needed, [home]);
        policy.hide_credentials_in(home);
        policy.set(Access::Hidden, places::named_credentials());
        policy
    }

    pub fn set(&mut self, access: Access, paths: impl IntoIterator<Item = impl Into<PathBuf>>) {
        for rule in paths.into_iter().map(|path| (path.into(), access)) {
            self.rules.retain(|earlier| *earlier != rule);
            self.rules.push(rule);
        }
    }

    pub fn hide_credentials_in(&mut self, home: &Path) {
        self.set(Access::Hidden, places::credentials(home));
    }

    /// A directory that is made for the program to write to.
    pub fn provide(&mut self, dir: &Path) {
        self.made.push(dir.to_owned());
        self.set(Access::Write, [dir]);
    }

    /// Lets it work in a directory that the user works in too. What is there for the user's git,
    /// editor or shell to run stays as it is.
    pub fn share(&mut self, dir: &Path) -> Result<(), Error> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut wide = places::temporary().into_iter().chain([self.home.clone()]);
        if wide.any(|path| real(&path).starts_with(real(dir))) {
            return Err(Error::TooWide(dir.to_owned()));
        }
        self.set(Access::Write, [dir]);
        self.set(Access::Protected, places::RUN_FROM_A_PROJECT.map(|name| dir.join(name)));
        Ok(())
    }

    /// What is hidden, exists, and has nothing in it that is opened again.
    pub fn wholly_hidden(&self) -> Vec<PathBuf> {
        crate::layout::Layout::of(&self.rules).wholly_hidden()
    }

    pub(crate) fn home(&self) -> &Path {
        &self.home
    }
}
