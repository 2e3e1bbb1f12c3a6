//! What a policy's rules come to among the files that exist now, with every link followed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Access;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Shown {
    Hidden,
    Temporary,
    Read,
    Write,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// A directory comes before what is in it.
    pub(crate) places: BTreeMap<PathBuf, Shown>,
    /// What is to be hidden, and does not exist yet.
    pub(crate) unborn: BTreeSet<PathBuf>,
}

impl Layout {
    pub(crate) fn of(rules: &[(PathBuf, Access)]) -> Self {
        let writable = rules.iter().filter(|(_, access)| *access == Access::Write);
        let writable = Vec::from_iter(writable.filter_map(|(path, _)| path.canonicalize().ok()));
        let (mut wanted, mut unborn) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (path, access) in rules {
            match path.canonicalize() {
                Ok(real) if *access == Access::Hidden || !leads_out(path, &real, &writable) => {
                    wanted.entry(real).or_default().push(*access);
                }
                Err(_) if *access == Access::Hidden => unborn.extend(where_it_would_be(path)),
                Ok(_) | Err(_) => {}
            }
        }
        let mut layout = Self::default();
        wanted.into_iter().for_each(|(path, accesses)| layout.add(path, &accesses));
        unborn.retain(|path| matches!(layout.around(path).1, Shown::Read | Shown::Write));
        Self { unborn: unborn.into_iter().collect(), ..layout }
    }

    /// The deepest place that has `path` in it.
    pub(crate) fn around<'a>(&self, path: &'a Path) -> (&'a Path, Shown) {
        let mut above = path.ancestors().skip(1);
        let found = above.find_map(|dir| Some((dir, *self.places.get(dir)?)));
        found.unwrap_or((Path::new("/"), Shown::Read))
    }

    pub(crate) fn wholly_hidden(&self) -> Vec<PathBuf> {
        let is_opened = |dir: &Path| self.places.keys().any(|it| it != dir && it.starts_with(dir));
        let hidden = self.places.iter().filter(|(_, shown)| **shown == Shown::Hidden);
        hidden.map(|(path, _)| path.clone()).filter(|path| !is_opened(path)).collect()
    }

    /// All that is above `path` must have been added.
    fn add(&mut self, path: PathBuf, accesses: &[Access]) {
        let (outer, around) = self.around(&path);
        let stated = accesses.iter().rev().find_map(|access| match access {
            Access::Hidden => Some(Shown::Hidden),
            Access::Temporary => Some(Shown::Temporary),
            Access::Read => Some(Shown::Read),
            Access::Write => Some(Shown::Write),
            Access::Needed | Access::Protected => None,
        });
        let shown = match (stated, around) {
            (Some(Shown::Hidden), Shown::Hidden) | (Some(Shown::Read), Shown::Read) => return,
            (Some(shown), _) => shown,
            (None, Shown::Temporary) if accesses.contains(&Access::Needed) => Shown::Read,
            (None, Shown::Write) if accesses.contains(&Access::Protected) => Shown::Read,
            (None, _) => return,
        };
        // A place cannot be renamed. Nor must a directory on the way to it be, or something else
        // could be put at its path.
        if around == Shown::Write {
            let on_the_way = path.ancestors().skip(1).take_while(|dir| *dir != outer);
            self.places.extend(on_the_way.map(|dir| (dir.to_owned(), Shown::Write)));
        }
        self.places.insert(path, shown);
    }
}

/// Whether `path` goes through a link that the program could have made, to somewhere else.
fn leads_out(path: &Path, real: &Path, writable: &[PathBuf]) -> bool {
    let above = || path.ancestors().skip(1).filter_map(|dir| dir.canonicalize().ok());
    let is_through = |root: &PathBuf| above().any(|dir| dir.starts_with(root));
    // A directory that is named through a link is among the writable ones itself.
    path != real && writable.iter().any(|root| !real.starts_with(root) && is_through(root))
}

fn where_it_would_be(path: &Path) -> Option<PathBuf> {
    let real = |dir: &Path| Some(dir.canonicalize().ok()?.join(path.strip_prefix(dir).ok()?));
    path.ancestors().skip(1).find_map(real)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    /// The places that these rules make, in a directory that has all of their paths but `unborn`.
    fn places(prepare: impl Fn(&Path), rules: &[(&str, Access)]) -> Vec<String> {
        let temporary = tempfile::tempdir().unwrap();
        let top = temporary.path().canonicalize().unwrap();
        prepare(&top);
        for (path, _) in rules.iter().filter(|(path, _)| !path.contains("unborn")) {
            fs::create_dir_all(top.join(path)).unwrap();
        }
        let Layout { places, unborn } =
            Layout::of(&Vec::from_iter(rules.iter().map(|(path, it)| (top.join(path), *it))));
        let name = |path: &Path| path.strip_prefix(&top).unwrap().display().to_string();
        let places = places.iter().map(|(path, shown)| format!("{} {shown:?}", name(path)));
        places.chain(unborn.iter().map(|path| name(path))).collect()
    }

    #[test]
    fn the_deepest_rule_wins_and_of_two_for_one_path_the_later() {
        use Access::{Hidden, Read, Write};
        let rules = [
            ("home/.ssh", Hidden),
            ("home/.aws", Hidden),
            ("home/.ssh/known", Read),
            ("home/.ssh/unborn", Hidden),
            ("home/unborn", Hidden),
            ("home/.aws", Write),
        ];
        let expected =
            ["home/.aws Write", "home/.ssh Hidden", "home/.ssh/known Read", "home/unborn"];
        assert_eq!(places(|_| {}, &rules), expected);
    }

    #[test]
    fn what_is_needed_or_protected_opens_nothing_hidden() {
        use Access::{Hidden, Needed, Protected, Temporary};
        let rules = [
            ("keys", Hidden),
            ("keys", Needed),
            ("keys/bin", Needed),
            ("keys/.git", Protected),
            ("tmp", Temporary),
            ("tmp/repo", Needed),
        ];
        assert_eq!(places(|_| {}, &rules), ["keys Hidden", "tmp Temporary", "tmp/repo Read"]);
    }

    #[test]
    fn no_directory_on_the_way_to_a_protected_one_can_be_renamed() {
        let rules = [("work", Access::Write), ("work/a/b/.git", Access::Protected)];
        let expected = ["work Write", "work/a Write", "work/a/b Write", "work/a/b/.git Read"];
        assert_eq!(places(|_| {}, &rules), expected);
    }

    #[test]
    fn a_link_that_the_program_could_have_made_opens_nothing() {
        let plant = |top: &Path| {
            ["work", "keys"].iter().for_each(|dir| fs::create_dir(top.join(dir)).unwrap());
            symlink("../keys", top.join("work/build")).unwrap();
            symlink("work", top.join("alias")).unwrap();
        };
        let rules =
            [("keys", Access::Hidden), ("alias", Access::Write), ("alias/build", Access::Write)];
        assert_eq!(places(plant, &rules), ["keys Hidden", "work Write"]);
    }
}
